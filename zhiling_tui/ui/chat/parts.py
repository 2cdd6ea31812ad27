"""What entries are made of: small values that turn into rows only when they come into view."""

from functools import lru_cache
from typing import Literal, NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from zhiling_tui.base.text import printable
from zhiling_tui.ui.pictures.picture import InlinePicture, TerminalTraits
from zhiling_tui.ui.text.markdown import hang, render_piece
from zhiling_tui.ui.text.pieces import Piece
from zhiling_tui.ui.text.wrap import cells, fit_row, wrap
from zhiling_tui.ui.theme import Palette, palette, style
from zhiling_tui.ui.widgets.lines import BLANK

Span = tuple[str, str]  # text and its theme role, which may follow "bold "
INDENT: Span = ("  ", "text")
BAR: Span = ("  │ ", "border")
_LONGEST_LINE = 3000
_PICTURE_WIDTH, _PICTURE_ROWS = 90, 20
_BOLD = Style(bold=True)


class Line(NamedTuple):
    """A part of an entry that is literal text after a mark, such as a bullet.

    The shape `clip` keeps it to one row, ending in `tail`. The shape `end` shows only its last rows.
    """

    mark: Span
    spans: tuple[Span, ...]
    shape: Literal["wrap", "clip", "end"] = "wrap"
    tail: tuple[Span, ...] = ()
    gap: bool = False


class PicturePart(NamedTuple):
    """A part of an entry that is a picture."""

    picture: InlinePicture
    gap: bool = False


Part = Piece | Line | PicturePart
LIVE_ROWS = 3


def text_lines(text: str, role: str, mark: Span = INDENT) -> list[Line]:
    return [
        Line(mark, ((line[start : start + _LONGEST_LINE], role),))
        for line in text.replace("\r\n", "\n").strip("\n").split("\n")
        for start in range(0, len(line) or 1, _LONGEST_LINE)
    ]


def part_rows(part: Part, width: int, terminal: TerminalTraits) -> list[Strip]:
    """At least one row. The gap before a part is its first."""
    if not isinstance(part, PicturePart):
        return _rows(part, width, palette())
    height = min(max(terminal.height * 9 // 20, 10), _PICTURE_ROWS)
    rows = part.picture.rows(min(width - 2, _PICTURE_WIDTH), height, terminal.colours)
    gap = [BLANK] if part.gap else []
    return gap + [Strip([Segment("  "), *row]) for row in rows or [[]]]


@lru_cache(400)
def _rows(part: Piece | Line, width: int, _: Palette) -> list[Strip]:
    rows = render_piece(part, width) if isinstance(part, Piece) else _line_rows(part, width)
    gap = [BLANK] if part.gap else []
    return gap + [Strip(row) if row else BLANK for row in rows or [[]]]


def _line_rows(line: Line, width: int) -> list[list[Segment]]:
    mark = _segment(line.mark)
    width -= mark.cell_length
    body = [_segment(span) for span in line.spans]
    if line.shape == "clip":
        tail = fit_row(map(_segment, line.tail), max(width // 2, width - cells(body)))
        rows = [fit_row(body, width - cells(tail)) + tail]
    else:
        rows = wrap(body, width)
    if line.shape == "end":
        rows = [row for row in rows if row][-LIVE_ROWS:]
    return [[mark, *row] for row in rows] if line.mark == BAR else hang(mark, rows)


def _segment(span: Span) -> Segment:
    text, role = span
    look = style(role.removeprefix("bold "))
    return Segment(printable(text).replace("\t", "    "), look + _BOLD if role.startswith("bold ") else look)
