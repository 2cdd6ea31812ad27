"""A request from the agent, above the prompt. It never takes the focus: the prompt's keys drive it."""

import time

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.message import Message
from textual.strip import Strip

from zhiling_tui.agent.request_wording import REPRODUCE
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable
from zhiling_tui.sessions.events import Asked
from zhiling_tui.sessions.requests import option_named
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.prompt import options
from zhiling_tui.ui.text.highlight import highlight
from zhiling_tui.ui.text.wrap import Row, chop, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.dialogs import plain
from zhiling_tui.ui.widgets.listing import Listing

SETTLE_S = 0.6  # keys within this time of a request, or of other typing, were not meant for it


class RequestBar(Listing[str], can_focus=False):
    """The bar above the prompt that shows a question or an approval request, and its options."""

    DEFAULT_CSS = """
    RequestBar {
        display: none; height: 3; padding: 0 1;
        border: round $warning; border-title-style: bold; border-subtitle-color: $muted;
    }
    """

    class Chosen(Message):
        """Posted when the user picks one of a request's options."""

        def __init__(self, asked: Asked, option: str) -> None:
            super().__init__()
            self.asked, self.option = asked, option

    asked: Asked | None = None
    _labels: dict[str, str] = {}
    _shown_at = 0.0
    _text: list[Row] = []
    _first_row = 0
    _room = _gap = 0

    @property
    def settled_id(self) -> str:
        """The request's id, once it has been on screen long enough to have been seen."""
        return self.asked.id if self.asked and time.monotonic() - self._shown_at >= SETTLE_S else ""

    def present(self, state: SessionState) -> None:
        asked = next(iter(state.requests.values()), None)
        labels = options.options(asked, state) if asked else {}
        if (asked, labels) == (self.asked, self._labels):
            return
        self.asked, self._labels, self._shown_at, self._first_row = asked, labels, time.monotonic(), 0
        self.display = asked is not None
        self.show(list(labels), 0)
        if asked:
            self.border_title, self.border_subtitle = (
                plain(options.heading(asked)),
                plain(options.keys(asked)),
            )
            self._lay_out()

    def answer_for(self, asked: Asked, text: str) -> tuple[str, str]:
        """What typed text means: an answer, and a note."""
        if asked.kind == "question" or option_named(asked, text):
            return text, ""
        if asked.kind == "debug":
            return self.current if self.current in asked.options and self.current else "proceed", text
        return "deny", text

    @property
    def offers_apply(self) -> bool:
        """Whether a command waits, with changes pending, and has been on screen long enough."""
        return bool(
            self.asked and self.asked.kind == "command" and "apply" in self._labels and self.settled_id
        )

    def choose_if_meant(self, typed_at: float) -> None:
        if self.settled_id and time.monotonic() - typed_at >= SETTLE_S:
            self.action_choose()

    def choose(self, item: str) -> None:
        if self.asked:
            self.post_message(self.Chosen(self.asked, item))
            self.action_move(int(bool(self.asked.round) and item == REPRODUCE))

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
            if asked.kind in ("command", "network", "debug"):
                command = asked.round.command if asked.round else asked.text
                lines = highlight(printable(command), language="bash") if command else iter(())
                self._text = [row for line in lines for row in chop(line, width)]
            else:
                self._text = wrap([Segment(printable(asked.text))], width)
            offered = min(len(self.items), max(4, height // 4))
            self._gap = 1 if offered and self._text and height >= 30 else 0
            self._room = min(len(self._text), max(2, height // 2 - offered))
            self.styles.height = self._room + offered + self._gap + 2
            self.redraw()

    def draw(self, item: str, width: int) -> list[Row]:
        assert self.asked
        if item == self.current:
            return [[Segment(f"› {self._labels[item]}", style("warning") + Style(bold=True))]]
        return [[Segment(f"  {self._labels[item]}")]]

    def rows(self, width: int, height: int) -> list[Strip]:
        text = self._text[self._first_row : self._first_row + self._room]
        if len(self._text) > self._room:
            hidden = len(self._text) - self._room + 1
            up, down = key_for("scroll.up"), key_for("scroll.down")
            more = tr(f"… {hidden} more lines: {up}, {down}", f"… 另有 {hidden} 行：{up}、{down} 翻看")
            text = [*text[: self._room - 1], [Segment(more, style("warning"))]]
        text += [[]] * self._gap
        offered = super().rows(width, height - len(text)) if self.items else []
        self._item_at_row = [-1] * len(text) + list(self._item_at_row)
        return [*map(Strip, text), *offered]
