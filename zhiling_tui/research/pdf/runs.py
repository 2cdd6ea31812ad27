"""A page's characters, gathered into runs of text and rows by where they are drawn."""

import ctypes
import math
import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from zhiling_tui.research.pdf.graphics import Graphics, Rule
from zhiling_tui.research.pdf.text import clean, is_cjk

_BOLD = re.compile(rb"bold|black|demi|-medi|bx\d|cmb\d|simhei|heiti|(?-i:TB$)", re.IGNORECASE)
_MONO = re.compile(rb"mono|courier|consol|nimbusmon|tt\d{1,4}$|typewriter", re.IGNORECASE)
_GAP = 0.8  # in ems: wider than a space, narrower than what parts columns


@dataclass(slots=True)
class Run:
    """Text on one line with no wide gap in it. `y` is the baseline and grows downwards."""

    left: float
    right: float
    y: float
    size: float
    bold: bool
    mono: bool
    text: str
    font: bytes = b""  # of its first character
    is_float: bool = False  # it stands for a whole table or figure, and its text is Markdown

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.y - 0.3 * self.size

    @property
    def width(self) -> float:
        return self.right - self.left


Row = list[Run]


@dataclass
class Direction:
    """What a page has in one direction of writing, turned upright."""

    runs: list[Run]
    graphics: Graphics


def read_runs(text_page: Any, graphics: Graphics, corrections: dict[int, str]) -> list[Direction]:
    """The direction with most text is first."""
    from pypdfium2 import raw

    page, box = text_page.raw, raw.FS_RECTF()
    found: dict[int, list[Run]] = defaultdict(list)
    run, script, space, band, votes = None, "", -1, None, 0
    turn, y, size, bold, mono, font = 0, 0.0, 1.0, False, False, b""
    verticals, last_middle = graphics.verticals(), 0.0
    for index in range(text_page.count_chars()):
        code = raw.FPDFText_GetUnicode(page, index)
        if code in (9, 10, 13, 32, 160):
            space = index
            continue
        if code == 2 and raw.FPDFText_IsHyphen(page, index):
            code = ord("-")
        if not (character := corrections.get(index, chr(min(code, 0x10FFFF)))):
            continue
        raw.FPDFText_GetLooseCharBox(page, index, box)
        if turn or band != (box.top, box.bottom):  # asking for every character would be slow
            band, before = (box.top, box.bottom), turn
            turn, y, size, font = _style(raw, page, index)
            bold, mono = bool(_BOLD.search(font)), bool(_MONO.search(font))
            if turn != before:
                run, verticals = None, graphics.turned(turn).verticals()
        left, right = (box.left, box.right) if turn % 2 == 0 else (box.bottom, box.top)
        if turn > 1:
            left, right = -right, -left
        if verticals and _is_ruled_between(verticals, last_middle, (left + right) / 2, y - 0.3 * size):
            run = None
        last_middle = (left + right) / 2
        em = max(size, run.size) if run else size
        if run and abs(y - run.y) < 0.6 * em and -em < left - run.right < _GAP * em:
            gap = (left - run.right) / em
            spaced = gap > 0.2 or (
                space >= 0 and gap > (-0.2 if run.text[-1] == "f" else 0.08)
            )  # f overhangs
            if spaced and is_cjk(character) and is_cjk(run.text[-1]):
                spaced = space >= 0 and not raw.FPDFText_IsGenerated(page, space)
            # Unmarked, ten cubed would read as 103.
            shifted = size < 0.9 * run.size and abs(y - run.y) > 0.1 * em
            now = ("^" if y < run.y else "_") if shifted else ""
            if 0.9 * size > run.size and abs(y - run.y) > 0.1 * em:  # it began with a mark or an index
                run.text = ("^{" if run.y < y else "_{") + run.text + "}"
                run.size, run.y, votes = size, y, 0
            if not now:  # a run has the size of most of its letters, found by a running vote
                votes += 1 if size == run.size else -1
                if votes < 0:
                    run.size, votes = size, 1
            if now and now == script:
                run.text = run.text[:-1] + " " * spaced + character + "}"
            else:
                run.text += " " * spaced + (f"{now}{{{character}}}" if now else character)
            script = now
            run.right = max(run.right, right)
            if character.isalpha():
                run.bold &= bold
                run.mono &= mono
        else:
            run, script, votes = Run(left, right, y, size, bold, mono, character, font), "", 1
            found[turn].append(run)
        space = -1
    for runs in found.values():
        for run in runs:
            run.text = clean(run.text)
    directions = [Direction(runs, graphics.turned(turn)) for turn, runs in found.items()]
    return sorted(directions, key=lambda direction: -sum(len(run.text) for run in direction.runs))


def _is_ruled_between(verticals: list[Rule], left: float, right: float, y: float) -> bool:
    between = verticals[bisect_left(verticals, (left,)) : bisect_left(verticals, (right,))]
    return any(rule.start < y < rule.end for rule in between)


def _style(raw: Any, page: Any, index: int) -> tuple[int, float, float, bytes]:
    """Quarter turns, baseline, size, and the font's name."""
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(page, index, matrix)
    raw.FPDFText_GetCharOrigin(page, index, x, y)
    raw.FPDFText_GetFontInfo(page, index, name, len(name), None)
    turn = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
    size = abs(raw.FPDFText_GetFontSize(page, index)) * math.hypot(matrix.c, matrix.d)
    if size < 2:  # a bitmap font has no size of its own
        box = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(page, index, box)
        size = max(10.0 if size < 1.01 else size, box.top - box.bottom)
    baseline = (-y.value, x.value, y.value, -x.value)[turn]
    return turn, baseline, size, name.value


def rows_of(runs: list[Run]) -> list[Row]:
    """From top to bottom, each from left to right."""
    rows: list[Row] = []
    main = None
    for run in sorted(runs, key=lambda run: run.y):
        if main and run.y - main.y < 0.5 * min(max(run.size, main.size), 1.5 * min(run.size, main.size)):
            rows[-1].append(run)
            main = max(main, run, key=lambda run: run.size)
        else:
            rows.append([run])
            main = run
    return [sorted(row, key=lambda run: run.left) for row in rows]


def whole(row: Row) -> Run:
    """The row as one run."""
    main = max(row, key=lambda run: run.width)
    text = " ".join(run.text for run in row)
    return replace(main, left=row[0].left, right=max(run.right for run in row), text=text)


def touching_joined(row: Row) -> Row:
    """Neighbours that the file stores apart."""
    joined = [row[0]]
    for run in row[1:]:
        last = joined[-1]
        gap = (run.left - last.right) / last.size
        if gap > 0.5:
            joined.append(run)
            continue
        level = abs(run.y - last.y) < 0.1 * last.size
        tight = (level and abs(gap) < 0.1) or (is_cjk(last.text[-1]) and is_cjk(run.text[0]))
        joined[-1] = replace(whole([last, run]), text=last.text + ("" if tight else " ") + run.text)
    return joined
