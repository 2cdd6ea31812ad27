import asyncio
import json
import random

import pytest
from textual.app import App
from textual.events import MouseScrollUp
from textual.geometry import Region

from zhiling_tui.base.language import choose_language
from zhiling_tui.sessions import events as e
from zhiling_tui.ui.chat.transcript import Transcript
from zhiling_tui.ui.theme import load_theme, style, use_theme
from zhiling_tui.ui.widgets.lines import FRAME_SECONDS

NUMBERED = e.Text("".join(f"line {number}\n" for number in range(100)))


@pytest.fixture(autouse=True)
def english(monkeypatch):
    monkeypatch.setenv("ZHILING_LANG", "en")
    choose_language()


class Watched(Transcript):
    def refresh(self, *regions, **options):
        self.app.repaints.append(regions)
        return super().refresh(*regions, **options)


class Chat(App):
    CSS = "Transcript { border: round $border; }"

    def __init__(self, *events, focus=False):
        super().__init__()
        use_theme(self, load_theme("dark"))
        self.AUTO_FOCUS = "*" if focus else ""
        self.events, self.copied, self.repaints = list(events), [], []

    def compose(self):
        self.chat = Watched()
        self.chat.load(self.events)
        yield self.chat

    def on_transcript_copy(self, message):
        self.copied.append(message.text)

    async def add(self, pilot, *events):
        for event in events:
            self.chat.add(event)
        await asyncio.sleep(FRAME_SECONDS * 2)
        await pilot.pause()

    @property
    def lines(self):
        strips = self.chat.render_lines(self.chat.outer_size.region)[1:-1]
        return "\n".join(strip.text[2:-1].rstrip() for strip in strips).rstrip().split("\n")


def call(id, name, **arguments):
    return e.Call(id, name, json.dumps(arguments))


WORK = [
    e.UserMessage("1", "fix x[i] \x1b[2J", "agent"),
    e.Reasoning("Look first."),
    e.Text("\n"),
    e.Replied([call("a", "read_file", path="a.py"), call("b", "search", pattern="gap")]),
    e.ToolFinished("a", "A"),
    e.ToolFinished("b", "B"),
    e.Replied([call("c", "read_file", path="b.py"), call("d", "edit_file", path="a.py", old="1", new="2")]),
    e.ToolFinished("c", "C"),
    e.ToolFinished("d", "Edited.", added=6, removed=2),
    e.Replied([e.Call("e", "odd", "{broken"), call("f", "ask_user", question="Which?")]),
    e.ToolFinished("e", "No such tool.", ok=False),
    e.Asked("q", "f", "question", "Which?"),
    e.Answered("q", "This"),
    e.ToolFinished("f", "This"),
    e.Replied([call("g", "run_shell", command="make")]),
    e.ToolStarted("g"),
    e.ToolOutput("g", "10%\r50%\n"),
    e.Queued("2", "later", "plan"),
]


async def test_a_turn_from_welcome_to_interruption():
    app = Chat()
    async with app.run_test() as pilot:
        assert any("Type a request" in line for line in app.lines)
        await app.add(pilot, *WORK)
        assert app.lines == [
            *("› fix x[i] ␛[2J", "", "▸ thought  Look first.", "▸ read 2 files, 1 search"),
            *("▸ edit  a.py  +6 −2", "  │ - 1", "  │ + 2", "✗ odd  {broken  failed", "  │ No such tool."),
            *("? Which?", "  ↳ This"),
            *("● $ make", "  │ 50%", "", "› later  · queued"),
        ]
        await app.add(pilot, e.Withdrawn("2"), e.TurnEnded("interrupted"))
        assert app.lines[11:] == ["▸ $ make  stopped", "", "· Interrupted."]


async def test_unfolding_by_key_click_and_all_at_once():
    app = Chat(*WORK, focus=True)
    async with app.run_test(size=(80, 50)) as pilot:
        folded = app.lines
        await pilot.press("home", "j", "j", "j", "space")
        assert app.lines[4:9] == [
            "▾ edit  a.py  +6 −2",
            "  │ path: a.py",
            "  │ - 1",
            "  │ + 2",
            "  │ Edited.",
        ]
        await pilot.click(app.chat, offset=(5, 6))
        assert app.lines == folded
        app.chat.toggle_all()
        await pilot.pause()
        assert {"  │ Look first.", "  │ C", "  │ $ make"} <= set(app.lines)


async def test_a_stream_repaints_only_its_row_and_then_nothing():
    app = Chat(e.Text("one\n\ntwo"))
    async with app.run_test() as pilot:
        await app.add(pilot)
        app.repaints.clear()
        await app.add(pilot, *(e.Text(letter) for letter in " three"))
        assert app.repaints == [(Region(0, 2, 78, 1),)]
        await app.add(pilot, e.Replied(), e.TurnEnded("done"))
        assert len(app.repaints) == 1


async def test_following_makes_room_and_a_reader_is_left_alone():
    app = Chat(NUMBERED)
    async with app.run_test(size=(40, 14)) as pilot:
        assert app.lines[11] == "line 99"
        await app.add(pilot, e.Text("next\n"))
        assert app.lines[7:] == ["next"]
        app.chat.post_message(MouseScrollUp(app.chat, 1, 1, 0, 0, 0, False, False, False))
        app.chat.page(-1)
        await pilot.pause()
        before = app.lines
        assert before[0] == "line 80" and before[-1].endswith("more below")
        await app.add(pilot, NUMBERED, e.Text("last"))
        assert app.lines == before
        app.chat.follow()
        await pilot.pause()
        assert app.lines[-1] == "last"


async def test_copying_blocks_and_lines():
    code = "if x:\n    y = '" + "中" * 30 + "'"
    answer = f"Use **this**:\n```py\n{code}\n```"
    app = Chat(e.Text(answer), focus=True)
    async with app.run_test(size=(40, 14)) as pilot:
        await pilot.press("y", "k", "y", "j", "v", "j", "j", "j", "y", "v", "escape")
        await pilot.mouse_down(app.chat, offset=(5, 3))
        await pilot.hover(app.chat, offset=(5, 1))
        await pilot.mouse_up(app.chat, offset=(5, 1))
        await pilot.pause()
        assert app.copied == [code, "Use **this**:", code, "Use this:\n\n  if x:"]
        assert app.chat.last_answer() == answer


async def test_a_long_session_lays_out_only_its_end():
    turn = (e.UserMessage("1", "hi", "ask"), e.Text("An **answer**."), e.Replied())
    app = Chat(*turn * 2500, e.Notice("the end"))
    async with app.run_test() as pilot:
        await pilot.resize_terminal(50, 20)
        assert app.lines[-1] == "· the end"
        assert sum(entry._parts is not None for entry in app.chat._history.entries) < 30


async def test_a_new_theme_restyles_what_is_shown():
    app = Chat(e.Text("`code`"))
    async with app.run_test() as pilot:
        dark = style("code").color
        use_theme(app, load_theme("light"))
        await app.add(pilot)
        assert list(app.chat.render_line(0))[1].style.color == style("code").color != dark
        use_theme(app, load_theme("dark"))


async def test_any_mix_of_events_keys_and_sizes():
    rng = random.Random(4)
    events = [*WORK, NUMBERED, e.Withdrawn("2"), e.TurnEnded("failed"), e.UserMessage("2", "a\n" * 30, "x")]
    actions = ["move(1)", "move(-1)", "unfold", "copy", "select", "page(1)", "page(-1)", "start", "end"]
    app = Chat(focus=True)
    async with app.run_test():
        for step in range(1500):
            if step % 50 == 0:
                app.chat.load([])
                width, height = rng.randint(1, 60), rng.randint(1, 20)
                app.chat.rows(width, height)
            app.chat.add(rng.choice(events))
            await app.chat.run_action(rng.choice(actions))
            if step % 3 == 0:
                assert width < 20 or all(row.cell_length <= width for row in app.chat.rows(width, height))
                app.chat.rows(width, height)
