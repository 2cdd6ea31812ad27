"""A request from the agent, above the prompt. It never takes the focus: the prompt's keys drive it."""

import time

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.message import Message
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.sessions.events import Asked
from zhiling_tui.shell.prefixes import prefix_of
from zhiling_tui.ui.dialogs import plain
from zhiling_tui.ui.listing import Listing, Row
from zhiling_tui.ui.text.highlight import highlight
from zhiling_tui.ui.text.wrap import chop, wrap
from zhiling_tui.ui.theme import style

REVIEW_FIRST = "review"
SETTLE_S = 0.6  # keys within this time of a request, or of other typing, were not meant for it


def _heading(asked: Asked) -> str:
    return {
        "question": tr("The agent asks", "智能体提问"),
        "command": tr(
            "Run on your real machine? Only project files can be undone",
            "在真实环境中运行吗？只有项目文件的改动可以撤销",
        ),
        "read": tr("Read outside the project?", "读取项目之外的路径吗？"),
    }[asked.kind]


def _label(asked: Asked, option: str, pending: bool) -> str:
    if asked.kind == "question":
        return one_line(option)
    if option == "always":
        prefix = prefix_of(asked.text)
        return tr(f"Always run `{prefix} …` in this project", f"在本项目中总是运行 `{prefix} …`")
    run = (
        tr("Run it on the files as they are", "按磁盘上的现状运行")
        if pending
        else tr("Run it once", "运行一次")
    )
    return {
        REVIEW_FIRST: tr("Review and apply the pending changes first", "先审阅并应用待审阅的更改"),
        "allow": run if asked.kind == "command" else tr("Allow", "允许"),
        "deny": tr("Deny", "拒绝"),
    }[option]


class RequestBar(Listing[str], can_focus=False):
    DEFAULT_CSS = """
    RequestBar {
        display: none; height: 3; padding: 0 1;
        border: round $warning; border-title-style: bold; border-subtitle-color: $muted;
    }
    """

    class Chosen(Message):
        def __init__(self, asked: Asked, option: str) -> None:
            super().__init__()
            self.asked, self.option = asked, option

    asked: Asked | None = None
    _pending = False
    _shown_at = 0.0
    _text: list[Row] = []
    _first_row = 0
    _room = 0

    @property
    def settled_id(self) -> str:
        """The request's id, once it has been on screen long enough to have been seen."""
        return self.asked.id if self.asked and time.monotonic() - self._shown_at >= SETTLE_S else ""

    def present(self, asked: Asked | None, pending: bool) -> None:
        pending = pending and asked is not None and asked.kind == "command"
        if (asked, pending) == (self.asked, self._pending):
            return
        self._pending = pending
        self.asked, self._shown_at, self._first_row = asked, time.monotonic(), 0
        self.display = asked is not None
        self.show([REVIEW_FIRST] * pending + asked.options if asked else [], 0)
        if asked:
            self.border_title = plain(
                f"{one_line(asked.asker, 30)} › {_heading(asked)}" if asked.asker else _heading(asked)
            )
            typed = (
                tr("type an answer", "直接输入回答")
                if asked.kind == "question"
                else tr("type why not", "输入拒绝的理由")
            )
            picked = tr("↑↓ enter choose · or ", "↑↓ enter 选择 · 或") if asked.options else ""
            self.border_subtitle = plain(picked + typed)
            self._lay_out()

    def choose_if_meant(self, typed_at: float) -> None:
        if self.settled_id and time.monotonic() - typed_at >= SETTLE_S:
            self.action_choose()

    def choose(self, item: str) -> None:
        if self.asked:
            self.post_message(self.Chosen(self.asked, item))

    def page(self, direction: int) -> bool:
        """Scroll a text that is too long to show whole. False if there is none."""
        if not self.asked or len(self._text) <= self._room:
            return False
        self._first_row = max(
            0, min(self._first_row + direction * (self._room - 1), len(self._text) - self._room + 1)
        )
        self.redraw()
        return True

    def on_resize(self, event: events.Resize) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        if asked := self.asked:
            width, height = self.app.size.width - 4, self.app.size.height
            if asked.kind == "command":
                lines = highlight(printable(asked.text), language="bash")
                self._text = [row for line in lines for row in chop(line, width)]
            else:
                self._text = wrap([Segment(printable(asked.text))], width)
            options = min(len(self.items), height // 4)
            self._room = min(len(self._text), max(2, height // 2 - options))
            self.styles.height = self._room + (options and options + 1) + 2
            self.redraw()

    def draw(self, item: str, width: int) -> list[Row]:
        assert self.asked
        if item == self.current:
            return [
                [Segment(f"› {_label(self.asked, item, self._pending)}", style("warning") + Style(bold=True))]
            ]
        return [[Segment(f"  {_label(self.asked, item, self._pending)}")]]

    def rows(self, width: int, height: int) -> list[Strip]:
        text = self._text[self._first_row : self._first_row + self._room]
        if len(self._text) > self._room:
            hidden = len(self._text) - self._room + 1
            more = tr(f"… {hidden} more lines: pgup, pgdn", f"… 另有 {hidden} 行：pgup、pgdn 翻看")
            text = [*text[: self._room - 1], [Segment(more, style("warning"))]]
        options = super().rows(width, height - len(text) - 1) if self.items else []
        self._item_at_row = [-1] * (len(text) + 1) + list(self._item_at_row)
        return [*map(Strip, text), Strip([]), *options]
