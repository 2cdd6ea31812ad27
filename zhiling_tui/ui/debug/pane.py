"""A round's steps, its hypotheses with their counts, and the live tail."""

import asyncio
from functools import lru_cache
from pathlib import Path

from rich.segment import Segment
from textual.binding import Binding
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.debug.records import LogRecord, parse_line
from zhiling_tui.sessions.events import Asked
from zhiling_tui.ui.debug.feed import Feed, NamedLine
from zhiling_tui.ui.debug.source import show_source
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.text.wrap import Row, cells, fit_row, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.bars import Flash
from zhiling_tui.ui.widgets.dialogs import ask_filter, set_title
from zhiling_tui.ui.widgets.listing import Listing, spread

_parse = lru_cache(512)(parse_line)
_FEW = 3  # so few lines are wrapped, to so many rows
_ROLES = ("mode.agent", "mode.plan", "mode.research", "mode.ask", "mode.custom")


class DebugPane(Listing[bytes]):
    """The panel for a debug round: its steps, its hypotheses and the live log."""

    DEFAULT_CSS = "DebugPane { height: 3fr; }"
    BINDINGS = [
        Binding("space", "pause", tr("pause", "暂停"), id="debug.pause"),
        Binding("enter", "choose", tr("source", "源码"), id="debug.source"),
        Binding("slash", "filter", tr("filter", "筛选"), id="debug.filter"),
        Binding("h", "hypothesis", tr("hypothesis", "按假设"), id="debug.hypothesis"),
        Binding("c", "clear", tr("clear", "清屏"), id="debug.clear"),
        Binding("s", "steps", tr("all steps", "全部步骤"), id="debug.steps"),
    ]

    def __init__(self, project: Path, asked: Asked) -> None:
        super().__init__()
        assert asked.round
        self.asked, self._project, self._hypotheses = asked, project, asked.round.hypotheses
        self._feed = Feed(project, asked.round.marks)
        self._paused = self._all_steps = False
        self._text = self._only = ""
        set_title(self, tr("Debug round", "本轮调试"))

    def on_mount(self) -> None:
        self._following = asyncio.create_task(self._feed.follow(self._catch_up))

    def on_unmount(self) -> None:
        self._following.cancel()

    def _catch_up(self, afresh: bool = False) -> None:
        if afresh or not self._paused:
            self.items = self._feed.matching(self._text, self._only)
            self.cursor = max(0, len(self.items) - 1)
        self.redraw(streaming=not afresh)

    def _role(self, name: str) -> str:
        names = [each.upper() for each, _ in self._hypotheses]
        return _ROLES[names.index(name.upper()) % len(_ROLES)] if name.upper() in names else "accent"

    def rows(self, width: int, height: int) -> list[Strip]:
        steps = wrap([Segment(printable(self.asked.text.strip()))], width)
        hypotheses = [
            spread(
                [Segment(f"{one_line(name, 24)} ", style(self._role(name))), Segment(one_line(text))],
                [Segment(f"{count:,}", style(self._role(name) if count else "muted"))],
                width,
            )
            for name, text in self._hypotheses[: max(2, height // 3)]
            for count in [self._feed.counts[name.upper()]]
        ]
        room = height if self._all_steps else max(2, height // 2 - len(hypotheses))
        if len(steps) > room:
            log, show = key_for("log"), key_for("debug.steps")
            more = Segment(tr(f" {log}, {show}: all", f" {log}、{show} 查看全部"), style("muted"))
            steps[room - 1 :] = [[*fit_row([*steps[room - 1], Segment(" …")], width - cells([more])), more]]
        head = [*steps, *([[]] if height > 12 and hypotheses else []), *hypotheses, self._rule(width)]
        tail = super().rows(width, max(1, height - len(head)))
        self._item_at_row = [-1] * len(head) + list(self._item_at_row)
        return [*map(Strip, head), *tail]

    def _rule(self, width: int) -> Row:
        total = f"{self._feed.total:,}{'+' if self._feed.skipped else ''}"
        states = []
        if self._paused:
            states.append(tr("paused", "已暂停"))
        if self._only:
            states.append(self._only)
        if self._text:
            states.append(f"/{one_line(self._text, 30)}")
        label = [
            Segment("── ", style("border")),
            Segment(tr(f"log · {total}", f"日志 · {total}"), style("muted")),
        ]
        label += [Segment(f" · {state}", style("warning")) for state in states]
        return [*label, Segment(" " + "─" * (width - cells(label) - 1), style("border"))]

    def when_empty(self) -> str:
        if self._feed.total:
            return tr("No line matches.", "没有匹配的行。")
        return tr(
            "Nothing yet. Reproduce the fault, here or anywhere else.",
            "还没有日志。请复现问题，在这里或其他终端运行均可。",
        )

    def draw(self, item: bytes, width: int) -> list[Row]:
        writer = one_line(item.writer, 20) if isinstance(item, NamedLine) else ""
        rows = [self._row(record, writer) for record in _parse(item)]
        whole = len(self.items) <= _FEW or (self._paused and item is self.current)
        return [part for row in rows for part in wrap(row, width)[:_FEW]] if whole else rows

    def _row(self, record: LogRecord, writer: str) -> Row:
        fields = (
            (record.time, "muted"),
            (writer, "muted"),
            (record.hypothesis, self._role(record.hypothesis)),
            (record.location, "muted"),
        )
        return [
            *(Segment(f"{text} ", style(role)) for text, role in fields if text),
            Segment(record.text[:400]),
        ]

    def choose(self, item: bytes) -> None:
        self.screen.query_one(Flash).attempt(show_source(self.app, self._project, _parse(item)[-1]))

    def action_move(self, steps: int) -> None:
        super().action_move(steps)
        self._paused = self.cursor < len(self.items) - 1
        self._catch_up()

    def action_pause(self) -> None:
        self._paused = not self._paused
        self._catch_up(afresh=True)

    def action_hypothesis(self) -> None:
        names = ["", *dict.fromkeys([*(name.upper() for name, _ in self._hypotheses), *self._feed.counts])]
        self._only = names[(names.index(self._only) + 1) % len(names)] if self._only in names else ""
        self._catch_up(afresh=True)

    def action_filter(self) -> None:
        async def ask() -> None:
            self._text = await ask_filter(self.app, tr("Filter the log", "筛选日志"), self._text)
            self._catch_up(afresh=True)

        self.run_worker(ask())

    def action_clear(self) -> None:
        self._feed.clear()
        self._catch_up(afresh=True)

    def action_steps(self) -> None:
        self._all_steps = not self._all_steps
        self.redraw()
