"""A rectangle of terminal cells to write text and braille dots on."""

import unicodedata
from itertools import groupby

from rich.cells import cell_len, set_cell_size

from zhiling_tui.base.text import one_line

Row = list[tuple[str, str]]  # text and theme role

_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


def clipped(text: str, cells: int) -> str:
    text = one_line(text)
    if cell_len(text) <= cells:
        return text
    return set_cell_size(text, cells - 1).rstrip() + "…" if cells > 0 else ""


class ChartGrid:
    """A rectangle of terminal cells to draw a chart on."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._cells = [[(" ", "text")] * width for _ in range(height)]

    def put(self, column: int, row: int, text: str, role: str) -> None:
        """What does not fit is left out."""
        for character in unicodedata.normalize("NFC", text):
            size = cell_len(character)
            if size and 0 <= row < self.height and 0 <= column <= self.width - size:
                cells = [(character, role)] + [("", role)] * (size - 1)
                self._cells[row][column : column + size] = cells
            column += size

    def dot(self, x: int, y: int, role: str) -> None:
        """A cell is two dots wide and four high."""
        column, row = x // 2, y // 4
        if 0 <= row < self.height and 0 <= column < self.width:
            held = self._cells[row][column][0]
            code = ord(held) if "\u2800" <= held <= "\u28ff" else 0x2800
            self._cells[row][column] = (chr(code | _DOTS[x % 2][y % 4]), role)

    def line(self, start: tuple[int, int], end: tuple[int, int], role: str) -> None:
        across, down = end[0] - start[0], end[1] - start[1]
        steps = max(abs(across), abs(down), 1)
        for step in range(steps + 1):
            self.dot(start[0] + round(across * step / steps), start[1] + round(down * step / steps), role)

    def rows(self) -> list[Row]:
        return [
            [("".join(text for text, _ in run), role) for role, run in groupby(row, lambda cell: cell[1])]
            for row in self._cells
        ]
