"""The prompt's top and bottom border, which carry the mode, the status and the keys."""

from collections.abc import Callable

from rich.segment import Segment
from textual.strip import Strip

from zhiling_tui.ui.text.wrap import Row, cells, fit_row
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.lines import Lines


class Edge(Lines):
    """The prompt's top or bottom border, with a label at each end: `╭ left ─── right ─╮`.

    `labels` is called with the width that the two labels share.
    """

    DEFAULT_CSS = "Edge { height: 1; }"

    role = "border"

    def __init__(self, corners: str, labels: Callable[[int], tuple[Row, Row]]) -> None:
        super().__init__()
        self._corners, self._labels = corners, labels

    def rows(self, width: int, height: int) -> list[Strip]:
        room, line = max(width - 9, 2), style(self.role)
        left, right = self._labels(room)
        left = fit_row(left, room)
        right = fit_row(right, room - cells(left)) if room - cells(left) > 3 else []
        left, right = ([Segment(" "), *side, Segment(" ")] if side else [] for side in (left, right))
        rule = Segment("─" * (width - 4 - cells(left) - cells(right)), line)
        opening, closing = Segment(f"{self._corners[0]}─", line), Segment(f"─{self._corners[1]}", line)
        return [Strip([opening, *left, rule, *right, closing])]
