"""Tables whose cells are ruled on all sides."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

from zhiling_tui.research.pdf import tables
from zhiling_tui.research.pdf.graphics import Box, Rule
from zhiling_tui.research.pdf.runs import Run, rows_of

_NEAR, _MOST_RULES = 3.0, 400
_FIGURE = re.compile(r"[-−+<>≤≥(]?\.?\d[\d.,]*\s?[%)]?")
Cell = tuple[int, int]  # row and column


class Grid:
    """Rules that cross each other, and the cells between them."""

    def __init__(self, horizontals: list[Rule], verticals: list[Rule]) -> None:
        self._horizontals, self._verticals = horizontals, verticals
        # A table is often open at its sides.
        self._xs = _places([v.at for v in verticals], horizontals)
        self._ys = _places([h.at for h in horizontals], verticals)
        self.box = Box(self._xs[0], self._ys[0], self._xs[-1], self._ys[-1])

    def markdown(self, runs: list[Run], join: Callable[[list[str]], str]) -> str:
        """Empty if this is a frame or a chart, or if only some of its columns are ruled."""
        corners = self._corners()
        found: dict[Cell, list[Run]] = defaultdict(list)
        for run in runs:
            x, y = run.centre
            row, column = (
                bisect_right(self._ys, y, 1, len(self._ys) - 1),
                bisect_right(self._xs, x, 1, len(self._xs) - 1),
            )
            found[corners[row - 1, column - 1]].append(run)
        lines = {cell: rows_of(inside) for cell, inside in found.items()}
        gapped = sum(
            any(len(row) > 1 and _FIGURE.fullmatch(row[-1].text) for row in rows) for rows in lines.values()
        )
        if len(found) < max(3, 0.25 * len(set(corners.values()))) or gapped > len(found) / 8:
            return ""
        texts = {cell: [" ".join(run.text for run in row) for row in rows] for cell, rows in lines.items()}
        width = len(self._xs) - 1
        rows = [
            [corners[row, column] for column in range(width)] for row in sorted({row for row, _ in found})
        ]
        if len({column for _, column in found}) < 2 or any(
            _holds_several_rows([texts.get(cell, []) for cell in set(row)]) for row in rows
        ):
            return ""
        joined = {cell: join(lines) for cell, lines in texts.items()}
        return "\n\n".join(_section(rows, joined) for rows in _sections(rows))

    def _corners(self) -> dict[Cell, Cell]:
        """For each square, the top left one of the cell that it belongs to."""
        corners: dict[Cell, Cell] = {}
        for row, (top, bottom) in enumerate(pairwise(self._ys)):
            above = [rule for rule in self._horizontals if abs(rule.at - top) <= _NEAR]
            beside = [rule.at for rule in self._verticals if rule.start < (top + bottom) / 2 < rule.end]
            for column, (left, right) in enumerate(pairwise(self._xs)):
                if column and not any(abs(at - left) <= _NEAR for at in beside):
                    corners[row, column] = corners[row, column - 1]
                elif row and not any(rule.start < (left + right) / 2 < rule.end for rule in above):
                    corners[row, column] = corners[row - 1, column]
                else:
                    corners[row, column] = row, column
        return corners


def _sections(rows: list[list[Cell]]) -> list[list[list[Cell]]]:
    """One frame may hold several tables, with notes across it between them."""
    sections: list[list[list[Cell]]] = []
    for is_note, group in groupby(rows, key=lambda row: len(set(row)) == 1):
        part = list(group)
        if sections and (
            is_note or _columns(part) == _columns(sections[-1]) or _columns(sections[-1]) == [0]
        ):
            sections[-1] += part
        else:
            sections.append(part)
    return sections


def _columns(rows: list[list[Cell]]) -> list[int]:
    return sorted({column for row in rows for _, column in row})


def _section(rows: list[list[Cell]], texts: dict[Cell, str]) -> str:
    """A cell over several rows stands in each. So does a heading over several columns."""
    columns = _columns(rows)
    head = next((at for at, row in enumerate(rows) if len(set(row)) > 1), 0)
    cells = [
        [texts.get(row[column], "") if row[column][1] == column or at == head else "" for column in columns]
        for at, row in enumerate(rows)
    ]
    return "\n\n".join([*(row[0] for row in cells[:head]), tables.markdown(cells[head:])])


def _holds_several_rows(cells: list[list[str]]) -> bool:
    """Figures below each other are rows with no rule between them, not a wrapped text."""
    stacked = sum(len(lines) > 1 and all(map(_FIGURE.fullmatch, lines)) for lines in cells)
    return stacked > 1 or (stacked == 1 and len({len(lines) for lines in cells}) == 1)


def _places(given: list[float], crossing: list[Rule]) -> list[float]:
    places: list[float] = []
    for at in sorted([*given, min(rule.start for rule in crossing), max(rule.end for rule in crossing)]):
        if not places or at - places[-1] > _NEAR:
            places.append(at)
    return places


def grids(horizontals: list[Rule], verticals: list[Rule]) -> Iterator[Grid]:
    if max(len(horizontals), len(verticals)) > _MOST_RULES:
        return
    groups: list[tuple[set[Rule], list[Rule]]] = []
    for upright in verticals:
        crossed = {
            level
            for level in horizontals
            if level.start - _NEAR <= upright.at <= level.end + _NEAR
            and upright.start - _NEAR <= level.at <= upright.end + _NEAR
        }
        touched = [group for group in groups if group[0] & crossed]
        groups = [group for group in groups if group not in touched]
        uprights = [upright, *(rule for group in touched for rule in group[1])]
        groups.append((crossed.union(*(group[0] for group in touched)), uprights))
    for levels, uprights in groups:
        if len(levels) > 1:
            grid = Grid(sorted(levels), uprights)
            if min(grid.box.right - grid.box.left, grid.box.bottom - grid.box.top) > 4 * _NEAR:
                yield grid
