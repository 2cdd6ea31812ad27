"""What the terminal should show and what it does show, and the fewest bytes from one to the other."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import ne, or_

from rich.cells import split_graphemes
from rich.color import ColorSystem
from rich.segment import Segment
from rich.style import Style

_ATTRIBUTES = {"bold": "1", "dim": "2", "italic": "3", "underline": "4", "reverse": "7", "strike": "9"}
_WORTH_A_JUMP = 8  # so many equal cells cost about as much as moving over them
_RUN = re.compile(b"\1+(?:\0{1,%d}\1+)*" % _WORTH_A_JUMP)
_Row = tuple[list[str], list[str]]  # each cell's text (empty in a wide character's second), and its look


class ScreenGrid:
    """The cells that the terminal shows and those it should show, to send only the difference."""

    def __init__(self, colours: ColorSystem | None) -> None:
        self._colours = colours
        self._wanted: list[_Row] = []
        self._pen = ""
        self.resize(0, 0)

    def resize(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        old, self._wanted = self._wanted, self._blank()
        for new, kept in zip(self._wanted, old, strict=False):
            if len(kept[0]) == width:
                new[0][:], new[1][:] = kept
        self.cleared()

    def cleared(self) -> None:
        self._shown, self._pen = self._blank(), ""
        self.stale = set(range(self.height))

    def put(self, x: int, y: int, segments: Iterable[Segment]) -> None:
        if y >= self.height:
            return
        cells: list[str] = []
        looks: list[str] = []
        for text, style, _ in segments:
            cells += text if text.isascii() else _cells(text)
            look, look_of_space = _looks(style, self._colours)
            looks += [look_of_space if text.isspace() else look] * (len(cells) - len(looks))
        if (room := self.width - x) > 0:
            if cells[room : room + 1] == [""]:
                cells[room - 1] = " "
            end = x + min(room, len(cells))
            self._wanted[y][0][x:end], self._wanted[y][1][x:end] = cells[:room], looks[:room]
            self.stale.add(y)

    def changes(self, rows: Iterable[int]) -> str:
        """What brings these rows up to date. They count as shown from here on."""
        out: list[str] = []
        for y in sorted(self.stale.intersection(rows)):
            self.stale.remove(y)
            cells, looks = wanted = self._wanted[y]
            if wanted != self._shown[y]:
                for start, end in _runs(wanted, self._shown[y]):
                    out.append(f"\x1b[{y + 1};{start + 1}H")
                    self._write(cells, looks, start, end, out)
                self._shown[y] = cells.copy(), looks.copy()
        return "".join(out)

    def _blank(self) -> list[_Row]:
        return [([" "] * self.width, [""] * self.width) for _ in range(self.height)]

    def _write(self, cells: list[str], looks: list[str], start: int, end: int, out: list[str]) -> None:
        last = end
        while last > start and cells[last - 1] == " " and not looks[last - 1]:
            last -= 1
        last = last if end - last > _WORTH_A_JUMP else end
        for x in range(start, last):
            if looks[x] != self._pen:
                self._pen = looks[x]
                out.append(f"\x1b[{self._pen}m")
            if len(cells[x]) > 1:  # terminals differ on how wide joined characters are
                width = 2 if cells[x + 1 : x + 2] == [""] else 1
                out.append(f"{' ' * width}\x1b[{x + 1}G{cells[x]}\x1b[{x + 1 + width}G")
            else:
                out.append(cells[x])
        if last < end:
            out.append(("\x1b[m" if self._pen else "") + f"\x1b[{end - last}X")
            self._pen = ""


def _runs(wanted: _Row, shown: _Row) -> Iterator[tuple[int, int]]:
    """The stretches that differ. None begins or ends inside a wide character."""
    cells = wanted[0]
    differs = bytes(map(or_, map(ne, cells, shown[0]), map(ne, wanted[1], shown[1])))
    for run in _RUN.finditer(differs):
        start, end = run.span()
        # Neither end may cut a wide character in two.
        if start > 0 and not cells[start]:
            start -= 1
        if cells[end : end + 1] == [""]:
            end += 1
        yield start, end


@lru_cache(2048)
def _cells(text: str) -> list[str]:
    cells: list[str] = []
    for start, end, width in split_graphemes(text)[0]:
        cells += [text[start:end], *[""] * (width - 1)] if width else []
    return cells


@lru_cache(4096)
def _looks(style: Style | None, colours: ColorSystem | None) -> tuple[str, str]:
    """The parameters that select this style, and those that a space needs of it."""
    if style is None:
        return "", ""
    codes = [code for name, code in _ATTRIBUTES.items() if getattr(style, name)]
    for colour, foreground in ((style.color, True), (style.bgcolor, False)):
        if colours and colour and not colour.is_default:
            codes += colour.downgrade(colours).get_ansi_codes(foreground)
    look = ";".join(["0", *codes]) if codes else ""
    seen = (
        style.reverse or style.underline or style.strike or (style.bgcolor and not style.bgcolor.is_default)
    )
    return look, look if seen else ""
