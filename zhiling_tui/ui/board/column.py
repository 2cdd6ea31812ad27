"""One column of the board, and the panel that shows the card under the cursor."""

from collections.abc import Mapping

from rich.segment import Segment
from rich.style import Style
from textual.message import Message
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.board.document import Card, State
from zhiling_tui.sessions.store import Summary
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.text.wrap import Row, fit_row, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.dialogs import set_title
from zhiling_tui.ui.widgets.lines import Lines
from zhiling_tui.ui.widgets.listing import Listing, spread

_GLYPHS = {"todo": ("○", "muted"), "in_progress": ("◐", "accent"), "done": ("✓", "success")}
_TITLE_ROWS = 3


def state_name(state: State) -> str:
    return {
        "todo": tr("To do", "待办"),
        "in_progress": tr("In progress", "进行中"),
        "done": tr("Done", "已完成"),
    }[state]


def _session_row(summary: Summary | None) -> Row:
    if summary is None:
        return [Segment(tr("session not found", "未找到会话"), style("muted"))]
    text, role = {
        "running": (tr("● working", "● 运行中"), f"mode.{summary.mode}"),
        "waiting": (tr("? needs you", "? 待答复"), "warning"),
        "idle": (tr("· idle", "· 空闲"), "muted"),
    }[summary.state]
    pending = f"  ±{summary.pending}" if summary.pending else ""
    return [Segment(text, style(role)), Segment(pending, style("warning"))]


class Column(Listing[Card]):
    """One column of the task board, listing the cards in one state."""

    class Moved(Message):
        """Posted when the cursor moves to another card, or the cards change."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.sessions: Mapping[str, Summary] = {}
        self.advice = ""

    def show_cards(self, cards: list[Card], wanted: str = "") -> None:
        mine = [card for card in cards if card.state == self.state]
        ids, here = [card.id for card in mine], self.current.id if self.current else ""
        self.show(mine, next((ids.index(id) for id in (wanted, here) if id in ids), None))
        set_title(self, state_name(self.state) + (f" · {len(mine)}" if mine else ""))

    def action_move(self, steps: int) -> None:
        super().action_move(steps)
        self.post_message(self.Moved())

    def draw(self, item: Card, width: int) -> list[Row]:
        glyph, role = _GLYPHS[item.state]
        quiet = style("text" if self.has_focus and item is self.current else "muted")
        look = quiet if item.state == "done" else Style(bold=True)
        rows = wrap([Segment(one_line(item.title, 400), look)], width - 4)
        if len(rows) > _TITLE_ROWS:
            rows[_TITLE_ROWS - 1 :] = [fit_row([*rows[_TITLE_ROWS - 1], Segment("…", look)], width - 4)]
        if item.notes and item.state != "done":
            rows.append(fit_row([Segment(one_line(item.notes), quiet)], width - 4))
        if item.session:
            rows.append(_session_row(self.sessions.get(item.session)))
        first = [Segment(f" {glyph} ", style(role)), *rows[0]]
        return [first, *([Segment("   "), *row] for row in rows[1:]), []]

    def rows(self, width: int, height: int) -> list[Strip]:
        rows, owners = super().rows(width, height), self._item_at_row
        if not self.items:
            return [
                Strip([Segment(" "), *row]) for row in wrap([Segment(self.advice, style("muted"))], width - 2)
            ]
        # The gap below a card is no part of its highlight.
        return [row if owners[y + 1 : y + 2] == [owners[y]] else Strip([]) for y, row in enumerate(rows)]

    def choose(self, item: Card) -> None:
        """A click only selects: starting a session takes a key."""
        self.post_message(self.Moved())


class Details(Lines):
    """The panel that shows the notes and the session of the card under the cursor."""

    _card: Card | None = None
    _session: Summary | None = None

    def show(self, card: Card | None, session: Summary | None) -> None:
        self._card, self._session = card, session
        set_title(self, tr("Card", "卡片") + (f" {card.id}" if card else ""))
        self.redraw()

    def rows(self, width: int, height: int) -> list[Strip]:
        if not (card := self._card):
            return []
        rows = wrap([Segment(one_line(card.title, 400), Style(bold=True))], width)
        if session := self._session:
            name = tr("Session: ", "会话：") + (one_line(session.title) or session.id)
            rows.append(spread([Segment(name, style("muted"))], _session_row(session), width))
        rows += (
            wrap([Segment(printable(card.notes[: width * height]).expandtabs(4))], width)
            if card.notes
            else []
        )
        if len(rows) > height:
            key = key_for("board.edit")
            rows[height - 1 :] = [
                [Segment(tr(f"… {key} shows it all", f"… 按 {key} 查看全部"), style("muted"))]
            ]
        return [Strip(row) for row in rows]
