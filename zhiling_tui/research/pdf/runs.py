"""A page's characters, gathered into runs of text and rows by where they are drawn."""

import ctypes
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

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

    @property
    def width(self) -> float:
        return self.right - self.left


Row = list[Run]


def read_runs(text_page: Any) -> list[list[Run]]:
    """The runs of each direction of writing, turned upright; the direction with most text is first."""
    from pypdfium2 import raw

    page, box = text_page.raw, raw.FS_RECTF()
    found: dict[int, list[Run]] = defaultdict(list)
    run, script, space, band, votes = None, "", -1, None, 0
    turn, y, size, bold, mono = 0, 0.0, 1.0, False, False
    for index in range(text_page.count_chars()):
        code = raw.FPDFText_GetUnicode(page, index)
        if code in (9, 10, 13, 32, 160):
            space = index
            continue
        if code == 2 and raw.FPDFText_IsHyphen(page, index):
            code = ord("-")
        character = chr(code) if code <= 0x10FFFF else "\ufffd"
        raw.FPDFText_GetLooseCharBox(page, index, box)
        if turn or band != (box.top, box.bottom):  # asking for every character would be slow
            band, before = (box.top, box.bottom), turn
            turn, y, size, bold, mono = _style(raw, page, index)
            if turn != before:
                run = None
        left, right = (box.left, box.right) if turn % 2 == 0 else (box.bottom, box.top)
        if turn > 1:
            left, right = -right, -left
        em = max(size, run.size) if run else size
        if run and abs(y - run.y) < 0.6 * em and -em < left - run.right < _GAP * em:
            gap = (left - run.right) / em
            spaced = gap > 0.2 or (space >= 0 and gap > 0.08)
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
            run, script, votes = Run(left, right, y, size, bold, mono, character), "", 1
            found[turn].append(run)
        space = -1
    for runs in found.values():
        for run in runs:
            run.text = clean(run.text)
    return sorted(found.values(), key=lambda runs: -sum(len(run.text) for run in runs))


def _style(raw: Any, page: Any, index: int) -> tuple[int, float, float, bool, bool]:
    """Quarter turns, baseline, size, and whether the font is bold and monospaced."""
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
    return turn, baseline, size, bool(_BOLD.search(name.value)), bool(_MONO.search(name.value))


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
