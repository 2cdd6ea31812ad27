"""The pane that shows one file's diff, with its cursor, selection and scrolling."""

import asyncio
import re

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.ui.pictures.picture import terminal_of
from zhiling_tui.ui.review.document import CONTEXT, DiffDocument, DiffRow
from zhiling_tui.ui.review.facts import Note
from zhiling_tui.ui.review.painter import Painter
from zhiling_tui.ui.review.pictures import side_by_side
from zhiling_tui.ui.text.wrap import Row, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.lines import Lines

_FAR = 10**9


class DiffView(Lines, can_focus=True):
    """The pane that shows one file's diff, with a cursor and a selection."""

    BINDINGS = [
        Binding("down,j", "move(1)", tr("next line", "下一行"), False, id="review.down"),
        Binding("up,k", "move(-1)", tr("previous line", "上一行"), False, id="review.up"),
        Binding("pagedown,ctrl+d", "page(1)", tr("next page", "下一页"), False, id="review.page_down"),
        Binding("pageup,ctrl+u", "page(-1)", tr("previous page", "上一页"), False, id="review.page_up"),
        Binding("home,g", f"move(-{_FAR})", tr("top of the file", "文件开头"), False, id="review.top"),
        Binding("end,G", f"move({_FAR})", tr("end of the file", "文件末尾"), False, id="review.end"),
        Binding("v", "select", tr("select lines", "选择多行"), False, id="review.select"),
        Binding("shift+down", "extend(1)", show=False),
        Binding("shift+up", "extend(-1)", show=False),
        Binding(
            "space",
            "unfold",
            tr("unfold context or a long line", "展开上下文或长行"),
            False,
            id="review.unfold",
        ),
        Binding(
            "z",
            "whole_file",
            tr("show or fold the whole file", "展开或折叠整个文件"),
            False,
            id="review.whole",
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[Note] = []  # held above the rows
        self.search: re.Pattern[str] | None = None
        self.cursor = 0
        self.anchor_row: int | None = None  # where a selection began
        self._painter: Painter | None = None
        self._colouring: asyncio.Task[None] | None = None
        self._top = 0
        self._skip = 0  # lines scrolled off a row that is taller than the pane
        self._show_through: int | None = None
        self._room = (80, 24)
        self._row_at: list[int | None] = []
        self._position_shown = ""

    @property
    def document(self) -> DiffDocument | None:
        return self._painter.document if self._painter else None

    @property
    def selection(self) -> range:
        """The selected rows, or else the cursor's."""
        ends = self.cursor, self.cursor if self.anchor_row is None else self.anchor_row
        return range(min(ends), max(ends) + 1)

    def show(self, document: DiffDocument | None) -> None:
        self._stop_colouring()
        self._painter = Painter(document) if document else None
        self.cursor = self._top = self._skip = 0
        self.anchor_row = None
        self._moved()

    def on_unmount(self) -> None:
        self._stop_colouring()

    def _stop_colouring(self) -> None:
        if self._colouring:
            self._colouring.cancel()
        self._colouring = None

    def go(self, index: int) -> None:
        """Jump to a row, and bring as much of its hunk into view as fits."""
        if document := self.document:
            hunk = document.hunk_at(index)
            self.cursor, self._skip, self.anchor_row = index, 0, None
            self._show_through = min(max(index, hunk.last + 1 if hunk else 0), len(document.rows) - 1)
            self._moved()

    def lay_out(self, split: bool, go_to: DiffRow | None = None) -> None:
        """Make the rows again. Without `go_to`, the cursor's line stays where it is on screen."""
        if document := self.document:
            row, below_top = document.rows[self.cursor], self.cursor - self._top
            top = document.rows[min(self._top, self.cursor)]
            document.lay_out(split)
            self.cursor, self.anchor_row = document.index_of(go_to or row), None
            self._top = document.index_of(top) if go_to else max(0, self.cursor - below_top)
            self._skip = 0
            self._moved()

    def action_move(self, steps: int) -> None:
        if self._painter is None:
            return
        width, height = self._room
        hidden = len(self._painter.draw(self.cursor, width)) - height
        if abs(steps) <= height and (self._skip < hidden if steps > 0 else self._skip):
            self._skip = max(0, min(self._skip + (height - 1) * (1 if steps > 0 else -1), hidden))
        else:
            last = len(self._painter.document.rows) - 1
            if (index := max(0, min(self.cursor + steps, last))) != self.cursor or steps < 0:
                self.cursor, self._skip = index, 0
        self._moved()

    def action_page(self, way: int) -> None:
        before = self.cursor
        self.action_move(way * max(1, len(set(self._row_at) - {None}) - 1))
        self._top = max(0, self._top + self.cursor - before)

    def action_select(self) -> None:
        self.anchor_row = self.cursor if self.anchor_row is None else None
        self._moved()

    def action_extend(self, steps: int) -> None:
        self.anchor_row = self.cursor if self.anchor_row is None else self.anchor_row
        self.action_move(steps)

    def action_unfold(self) -> None:
        if painter := self._painter:
            document = painter.document
            row = document.rows[self.cursor]
            if painter.is_long(row):
                painter.unfolded ^= {row}
                self._skip = 0
                self.redraw()
                return
            document.unfold(self.cursor)
            # The cursor stays with what is left of a fold, so that the key can be pressed again.
            middle = DiffRow("same", None, (row.new or 0) + row.size // 2) if row.kind == "fold" else None
            self.lay_out(document.split, middle)

    def action_whole_file(self) -> None:
        if document := self.document:
            document.whole_file = not document.whole_file
            self.lay_out(document.split)

    def on_click(self, event: events.Click) -> None:
        offset, document = event.get_content_offset(self), self.document
        index = self._row_at[offset.y] if offset and offset.y < len(self._row_at) else None
        if document and index is not None:
            self.cursor, self._skip = index, self._skip if index == self.cursor else 0
            self._moved()
            if document.rows[index].kind == "fold":
                self.action_unfold()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def _moved(self) -> None:
        self.redraw()
        if (position := self._position()) != self._position_shown:
            self.border_subtitle = self._position_shown = position

    def rows(self, width: int, height: int) -> list[Strip]:
        lines = [line for role, text in self.notes for line in self._note(role, text, width)]
        if document := self.document:
            room = height - len(lines)
            room = room * 2 // 3 if document.diff.blocks else room - len(document.as_a_whole) - 1
            lines += side_by_side(document.pictures, width - 1, room, terminal_of(self.app).colours)
        self._row_at = [None] * len(lines)
        if painter := self._painter:
            painter.new_frame(self.search)
            self._room = width - 1, max(height - len(lines), 1)
            self._scroll(painter)
            hunk, selection = painter.document.hunk_at(self.cursor), self.selection
            target = range(hunk.first, hunk.last + 1) if hunk and self.anchor_row is None else selection
            for index in range(self._top, len(painter.document.rows)):
                if len(lines) >= height:
                    break
                skip = self._skip if index == self._top else 0
                drawn = painter.draw(index, width - 1, index in selection)[skip : skip + height]
                for number, line in enumerate(drawn):
                    bar = "▶" if index == self.cursor and not number else "▎" if index in target else " "
                    lines.append([Segment(bar, style("accent")), *line])
                self._row_at += [index] * len(drawn)
            self._stop_colouring()
            self._colouring = asyncio.create_task(painter.document.colours.catch_up(self.redraw))
        return [Strip(line) for line in lines]

    def _note(self, role: str, text: str, width: int) -> list[Row]:
        look = style(role) + Style(bold=role == "error")
        sign = "! " if role in ("error", "warning") else "  "
        lines = wrap([Segment(text, look)], width - 3)
        return [[Segment(" " + ("  " if n else sign), look), *line] for n, line in enumerate(lines)]

    def _scroll(self, painter: Painter) -> None:
        """Far at a time or not at all: every scroll repaints the whole pane."""
        height = self._room[1]
        through, self._show_through = self._show_through, None
        if self._skip:
            self._top = self.cursor
            return
        if through is not None and not self._on_screen(painter, through):
            self._top = self._top_above(painter, self.cursor, min(CONTEXT + 1, height // 3))
        elif self.cursor < self._top:
            self._top = self._top_above(painter, self.cursor, height // 3)
        elif not self._on_screen(painter, self.cursor):
            self._top = self._top_above(painter, self.cursor, height * 2 // 3)
        if not self._on_screen(painter, self.cursor):
            own = len(painter.draw(self.cursor, self._room[0]))
            self._top = self._top_above(painter, self.cursor, height - own)
        if (end := len(painter.document.rows)) - self._top < height:
            self._top = min(self._top, self._top_above(painter, end, height))

    def _on_screen(self, painter: Painter, last: int) -> bool:
        """Whether the rows from the cursor through `last` are."""
        width, height = self._room
        if self.cursor < self._top or last - self._top >= height:
            return False
        return sum(len(painter.draw(index, width)) for index in range(self._top, last + 1)) <= height

    def _top_above(self, painter: Painter, index: int, lines: int) -> int:
        """The first of the rows just before `index` that fit in so many lines."""
        while index and (lines := lines - len(painter.draw(index - 1, self._room[0]))) >= 0:
            index -= 1
        return index

    def _position(self) -> str:
        document = self.document
        if self.anchor_row is not None:
            count = len(self.selection)
            return tr(f"{count} selected · esc clears", f"已选 {count} 行 · esc 取消")
        if not document or not (hunk := document.hunk_at(self.cursor)):
            return ""
        place = f"{document.hunks.index(hunk) + 1}/{len(document.hunks)}"
        return tr(f"hunk {place}", f"第 {place} 处")
