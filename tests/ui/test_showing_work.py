"""The chat shows what happened, and has the room to."""

import pytest

from tests.support.driver import until
from tests.support.git import init, sh
from tests.support.model import call
from zhiling_tui.sessions.store import Summary
from zhiling_tui.shell.summary import telling_line
from zhiling_tui.ui.terminal.attention import Attention, notification
from zhiling_tui.ui.text.markdown import render_markdown


def shown(markdown):
    return "\n".join("".join(segment.text for segment in row) for row in render_markdown(markdown, 200))


@pytest.mark.parametrize(
    "text",
    [
        "see pkg/__init__.py and __main__, 或者pkg/__init__.py文件",
        "call obj.__len__() or _private_name_ in _build/a_",
        "2*3*4 and x**2 + y**2 and (a+b)*(c+d)*e",
        "*.py, src/**/*.ts, **/*.md, test_*.py and data/* or logs/*",
        r"C:\Users\_me\*.txt, \\host\share and a\.b",
        "handlers[0](event) takes *args and **kwargs",
        "~/a and ~/b cost $5 to $6",
        "1986. A year",
    ],
)
def test_markdown_eats_no_character_of_a_path_name_or_number(text):
    assert shown(text) == text


def test_markup_around_such_things_still_works():
    assert (
        shown(r"**src/** *a* _b c_ **x*y** **.env** **a**/**b** my\_file")
        == "src/ a b c x*y .env a/b my_file"
    )
    rows = shown("| a | b |\n|---|---|\n| `int | None` | one |\n| `x \\| y` | two | extra |").split("\n")
    assert [row.split("  ")[0] for row in rows[2:]] == ["int | None", "x | y"]
    assert rows[2].rstrip().endswith("one") and rows[3].rstrip().endswith("two | extra")


def test_a_commands_summary_is_its_most_telling_line():
    assert telling_line("== 3 passed in 1s ==\nWarning: old", 9, True) == "3 passed in 1s"
    assert telling_line("a.c:3: error: no x\n   | ^\nmake: *** stop", 3, False) == "a.c:3: error: no x"
    assert (telling_line("a\n}", 40, True), telling_line("v1.2", 1, True)) == ("40 lines", "v1.2")


@pytest.mark.needs("git")
@pytest.mark.parametrize("backend", ["trace"], indirect=True)
async def test_edits_errors_and_jobs_show_inline_and_panels_come_when_needed(
    workspace, project, model, backend
):
    init(project, "printf 'a = 1\\nb = 2\\n' > a.py")
    async with workspace() as user:
        panes = user.app.workspace.panes
        await user.sees("git: main")
        assert panes.chat.outer_size.width == 140
        model.script(
            call("edit_file", path="a.py", old="a = 1\nb = 2", new="a = 1\nb = 3"),
            call("run_shell", command="echo $((6*7)) is wrong; echo noise; false"),
            call("read_file", path="nowhere.txt"),
            call("run_shell", command="sleep 60", background=True),
            "\n\n".join(f"Paragraph {number}." for number in range(3)),
        )
        await user.send("go")
        await user.sees(
            "- b = 2", "+ b = 3", "│ 42 is wrong", "nowhere.txt does not exist", "Pending", "Paragraph 2."
        )
        assert user.screen.count("sleep 60") == 1 and "a = 1" not in user.screen and not panes.plan.display
        sh(project, "git switch -qc 实验")
        await user.sees("git: 实验")
        await user.send("/status")
        await user.sees("1 to review", f"Session {user.app.workspace.session.id}")


async def test_the_chat_rests_against_the_prompt_and_habits_work(workspace, model):
    async with workspace(size=(80, 24)) as user:
        model.script("\n\n".join(f"Line {number}." for number in range(33)))
        await user.send("first")
        await user.idle()
        await until(lambda: "nothing changed" in user.screen.split("\n")[-5], lambda: user.screen)
        await user.send("/clear")
        await user.misses("Line 32.")
        await user.send("/resume")
        await user.sees("first")
        await user.press("enter")
        await user.sees("Line 32.")


async def test_a_long_paste_is_a_label_until_it_is_sent(workspace, model):
    from textual.events import Paste

    text = "\n".join(f"row {number}" for number in range(5000))
    async with workspace() as user:
        model.script("ok")
        user.app.post_message(Paste(text))
        await user.sees(f"⟦text 1: {len(text):,} characters⟧")
        await user.send(" why?")
        await user.idle()
        assert model.said(0) == f"{text} why?"


def test_a_session_that_stops_is_announced_once_and_safely(monkeypatch):
    attention = Attention()
    states = ("idle", "running", "waiting", "waiting", "running", "idle")
    news = [attention.news([Summary("a", "fix\x07 it", "agent", state, None, 0, 0)]) for state in states]
    assert [text.partition(":")[0] for text in news] == ["", "", "needs your answer", "", "", "has finished"]
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("VTE_VERSION", raising=False)
    assert (
        notification(news[-1]).startswith("\x1b]9;Zhiling has") and notification(news[-1]).count("\x07") == 1
    )
    monkeypatch.setenv("TMUX", "1")
    assert notification("x") == "\x1bPtmux;\x1b\x1b]9;Zhiling x\x07\x1b\\\a"
