"""A list with a cursor that draws only its visible rows."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.strip import Strip

from zhiling_tui.ui.text.wrap import Row, cells, fit_row, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.lines import Lines

T = TypeVar("T")


def spread(left: Row, right: Row, width: int) -> Row:
    """`left` at one edge and `right` at the other; `left` gives way."""
    gap = 1 if right else 0
    left = fit_row(left, max(width - cells(right) - gap, 1))
    return [*left, Segment(" " * (width - cells(left) - cells(right))), *right]


def _highlighted(strip: Strip) -> Strip:
    """Reversing a row of several colours would make patches of them."""
    look = style("selection")
    return Strip([Segment(strip.text, look)]) if look.reverse else strip.apply_style(look)


class Listing(Lines, Generic[T], can_focus=True):
    """A scrolling list with a cursor, which draws only its visible rows.

    A subclass gives `draw`, and `choose` for Enter or a click.
    """

    BINDINGS = [
        Binding("up,k", "move(-1)", show=False, id="list.up"),
        Binding("down,j", "move(1)", show=False, id="list.down"),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", "move(-1000000)", show=False),
        Binding("end", "move(1000000)", show=False),
    ]
    always_show_cursor = False

    items: Sequence[T] = ()
    cursor = 0
    _top = 0
    _item_at_row: Sequence[int] = ()

    def draw(self, item: T, width: int) -> list[Row]:
        raise NotImplementedError

    def choose(self, item: T) -> None:
        raise NotImplementedError

    def when_empty(self) -> str:
        return ""

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show(self, items: Sequence[T], cursor: int | None = None) -> None:
        self.items = items
        self.cursor = max(0, min(self.cursor if cursor is None else cursor, len(items) - 1))
        self.redraw()

    def rows(self, width: int, height: int) -> list[Strip]:
        self._item_at_row = owners = []
        if not self.items:
            return [Strip(row) for row in wrap([Segment(self.when_empty(), style("muted"))], width)]
        self._scroll_to_cursor(width, height)
        rows: list[Strip] = []
        for index in range(self._top, min(len(self.items), self._top + height)):
            marked = index == self.cursor and (self.has_focus or self.always_show_cursor)
            for row in self.draw(self.items[index], width):
                strip = Strip(fit_row(row, width))
                rows.append(_highlighted(strip.extend_cell_length(width)) if marked else strip)
                owners.append(index)
        return rows

    def _scroll_to_cursor(self, width: int, height: int) -> None:
        self._top = min(self._top, self.cursor, max(0, len(self.items) - height // 2))
        used = 0
        for index in range(self.cursor, self._top - 1, -1):
            used += len(self.draw(self.items[index], width))
            if used > height:
                self._top = min(index + 1, self.cursor)
                break

    def action_move(self, steps: int) -> None:
        self.show(self.items, self.cursor + steps)

    def action_choose(self) -> None:
        if (item := self.current) is not None:
            self.choose(item)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self._item_at_row) and self._item_at_row[offset.y] >= 0:
            self.show(self.items, self._item_at_row[offset.y])
            self.action_choose()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_focus(self) -> None:
        self.redraw()

    def on_blur(self) -> None:
        self.redraw()
