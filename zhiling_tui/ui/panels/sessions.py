"""The session list."""

import asyncio
import contextlib
from pathlib import Path

from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding
from textual.message import Message

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.store import Catalog, Summary
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.text.wrap import Row
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.dialogs import ask_filter, set_title
from zhiling_tui.ui.widgets.listing import Listing, spread

_LOOK_EVERY_S = 1.5


def _place(summary: Summary, by_id: dict[str, Summary]) -> tuple[float, str, int]:
    """Newest first, with sub-sessions under their parent."""
    main = by_id.get(summary.parent or "", summary)
    return -(main.last_active or float("inf")), main.id, int(summary.id.partition("-")[2] or 0)


class SessionList(Listing[Summary]):
    """The side panel that lists the project's sessions."""

    BINDINGS = [
        Binding("enter", "choose", tr("open", "打开"), id="sessions.open"),
        Binding("n", "want('new')", tr("new", "新建"), id="sessions.new"),
        Binding("r", "want('rename')", tr("rename", "重命名"), id="sessions.rename"),
        Binding("d,delete", "want('delete')", tr("delete", "删除"), id="sessions.delete"),
        Binding("slash", "filter", tr("filter", "筛选"), id="sessions.filter"),
    ]

    class Wanted(Message):
        """Posted when the user asks for an action on a session, such as opening or deleting it."""

        def __init__(self, action: str, session: Summary | None) -> None:
            super().__init__()
            self.action, self.session = action, session

    class Changed(Message):
        """Posted when the list is refreshed, with the main sessions, newest first."""

        def __init__(self, sessions: list[Summary]) -> None:
            super().__init__()
            self.sessions = sessions

    def __init__(self, project: Path) -> None:
        super().__init__()
        self._catalog = Catalog(project)
        self._stored: list[Summary] | None = None
        self._open: Summary | None = None
        self._filter = ""
        self.total = 0  # whatever the filter

    def on_mount(self) -> None:
        self.run_worker(self._follow_disk())

    async def _follow_disk(self) -> None:
        """By polling, which sees what other hosts write too."""
        while True:
            with contextlib.suppress(OSError):
                if (stored := await asyncio.to_thread(self._catalog.read)) != self._stored:
                    self._stored = stored
                    self._arrange()
            await asyncio.sleep(_LOOK_EVERY_S)

    def mark_open(self, summary: Summary) -> None:
        if summary != self._open:
            switched = self._open is None or self._open.id != summary.id
            if switched and self._open and self._open.title and self._stored is not None:
                self._stored.append(self._open)  # until the disk is read again
            self._open = summary
            self._arrange(summary.id if switched else "")

    def _arrange(self, wanted: str = "") -> None:
        wanted = wanted or (self.current.id if self.current else "")
        by_id = {summary.id: summary for summary in [*(self._stored or ()), self._open] if summary}
        self.total = len(by_id)
        found = [summary for summary in by_id.values() if self._filter.lower() in summary.title.lower()]
        found.sort(key=lambda summary: _place(summary, by_id))
        self.show(found, next((index for index, summary in enumerate(found) if summary.id == wanted), None))
        set_title(self, tr("Sessions", "会话") + (f" /{self._filter}" if self._filter else ""))
        if self._stored is not None:
            main = [each for each in by_id.values() if not each.parent]
            self.post_message(self.Changed(sorted(main, key=lambda summary: _place(summary, by_id))))

    def when_empty(self) -> str:
        key = key_for("sessions.filter")
        return tr(
            f"Nothing matches. Press {key} to change the filter.", f"没有匹配的会话。按 {key} 修改筛选。"
        )

    def draw(self, item: Summary, width: int) -> list[Row]:
        is_open = self._open is not None and item.id == self._open.id
        glyph = {
            "running": Segment("● ", style(f"mode.{item.mode}")),
            "waiting": Segment("? ", style("warning")),
            "idle": Segment("› " if is_open else "  ", style("accent")),
        }[item.state]
        title = ("└ " if item.parent else "") + (one_line(item.title) or tr("New session", "新会话"))
        marks = [Segment(f"±{item.pending}", style("warning"))] if item.pending else []
        if item.elsewhere and not item.parent:
            host = one_line(item.elsewhere.partition(".")[0], 10)
            marks.append(Segment(f"{' ' * len(marks)}@{host}", style("accent")))
        return [
            spread([glyph, Segment(title, Style(bold=True) if is_open else style("muted"))], marks, width)
        ]

    def choose(self, item: Summary) -> None:
        self.post_message(self.Wanted("open", item))

    def action_want(self, action: str) -> None:
        self.post_message(self.Wanted(action, self.current))

    def action_filter(self) -> None:
        async def ask() -> None:
            self._filter = await ask_filter(self.app, tr("Filter sessions", "筛选会话"), self._filter)
            self._arrange()

        self.run_worker(ask())
