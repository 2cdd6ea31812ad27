"""What a page draws besides text: the rules of its tables, and the parts of its figures."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any, NamedTuple

_MOST_OBJECTS, _MOST_SEGMENTS, _DEEPEST = 20_000, 2000, 8
_THIN, _NEAR = 2.5, 2.0  # in points


class Box(NamedTuple):
    """A rectangle on the page as it is read: `top` is less than `bottom`."""

    left: float
    top: float
    right: float
    bottom: float

    def holds(self, x: float, y: float, margin: float = 0) -> bool:
        inside_x = self.left - margin <= x <= self.right + margin
        return inside_x and self.top - margin <= y <= self.bottom + margin

    def turned(self, turn: int) -> "Box":
        """As seen by text that is turned by so many quarters."""
        box = self
        for _ in range(turn):
            box = Box(-box.bottom, box.left, -box.top, box.right)
        return box


class Rule(NamedTuple):
    """A straight line: where it stands across its direction, and where it starts and ends along it."""

    at: float
    start: float
    end: float


@dataclass
class Graphics:
    """The thin lines of a page, and the boxes of all else that it draws."""

    lines: list[Box] = field(default_factory=list)
    shapes: list[Box] = field(default_factory=list)

    def turned(self, turn: int) -> "Graphics":
        return Graphics([box.turned(turn) for box in self.lines], [box.turned(turn) for box in self.shapes])

    def horizontals(self) -> list[Rule]:
        wide = (b for b in self.lines if b.right - b.left > b.bottom - b.top)
        return _joined([Rule((b.top + b.bottom) / 2, b.left, b.right) for b in wide])

    def verticals(self) -> list[Rule]:
        tall = (b for b in self.lines if b.right - b.left < b.bottom - b.top)
        return _joined([Rule((b.left + b.right) / 2, b.top, b.bottom) for b in tall])


def _joined(pieces: list[Rule]) -> list[Rule]:
    """A table's rule is often drawn cell by cell."""
    levels: list[list[Rule]] = []
    for piece in sorted(pieces):
        if not levels or piece.at - levels[-1][0].at > _NEAR / 2:
            levels.append([])
        levels[-1].append(piece)
    rules: list[Rule] = []
    for level in levels:
        first = len(rules)
        for _, start, end in sorted(level, key=lambda piece: piece.start):
            if len(rules) > first and start <= rules[-1].end + _NEAR:
                rules[-1] = rules[-1]._replace(end=max(end, rules[-1].end))
            else:
                rules.append(Rule(level[0].at, start, end))
    return [rule for rule in rules if rule.end - rule.start > 5]


def read_graphics(page: Any) -> Graphics:
    from pypdfium2 import PdfMatrix, raw

    found = Graphics()
    for drawn, matrix in islice(_objects(page, None, PdfMatrix()), _MOST_OBJECTS):
        box = _box(*matrix.on_rect(*drawn.get_bounds()))
        if drawn.type == raw.FPDF_PAGEOBJ_PATH and (lines := _lines(drawn, matrix)):
            found.lines += lines
        else:
            (found.lines if _is_thin(box) else found.shapes).append(box)
    return found


def _objects(page: Any, form: Any, matrix: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """Paths and pictures, each with the matrix of the forms that it lies in."""
    from pypdfium2 import raw

    for drawn in page.get_objects(max_depth=1, form=form):
        if drawn.type in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE):
            yield drawn, matrix
        elif drawn.type == raw.FPDF_PAGEOBJ_FORM and depth < _DEEPEST:
            yield from _objects(page, drawn, drawn.get_matrix().multiply(matrix), depth + 1)


def _lines(path: Any, outer: Any) -> list[Box]:
    """Nothing unless it is made only of level and upright lines, or of thin filled bars."""
    from pypdfium2 import raw

    if not 2 <= (count := raw.FPDFPath_CountSegments(path)) <= _MOST_SEGMENTS:
        return []
    matrix, x, y = path.get_matrix().multiply(outer), ctypes.c_float(), ctypes.c_float()
    parts: list[list[tuple[float, float]]] = []
    for index in range(count):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        if (kind := raw.FPDFPathSegment_GetType(segment)) == raw.FPDF_SEGMENT_BEZIERTO:
            return []
        if kind == raw.FPDF_SEGMENT_MOVETO or not parts:
            parts.append([])
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        parts[-1].append(matrix.on_point(x.value, y.value))
    filled, stroked = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, filled, stroked)
    if stroked.value:
        boxes = [_box(*start, *end) for part in parts for start, end in pairwise(part)]
    else:
        boxes = [
            _box(min(xs), min(ys), max(xs), max(ys)) for part in parts for xs, ys in [zip(*part, strict=True)]
        ]
    return boxes if all(map(_is_thin, boxes)) else []


def _box(x1: float, y1: float, x2: float, y2: float) -> Box:
    return Box(min(x1, x2), -max(y1, y2), max(x1, x2), -min(y1, y2))


def _is_thin(box: Box) -> bool:
    return min(box.right - box.left, box.bottom - box.top) < _THIN
