"""Reading order, from where text stands and not from the order in which the file stores it."""

from collections import Counter
from itertools import groupby

from zhiling_tui.research.pdf.runs import Row, Run, rows_of


def regions(runs: list[Run], depth: int = 3) -> list[list[Row]]:
    """The parts of a page that each read from top to bottom, in reading order."""
    rows = rows_of(runs)
    gutter = _gutter(runs) if depth else None
    if gutter is None:
        return [rows] if rows else []
    chunks = _chunks(rows, gutter)
    kinds = [_spans(chunk, gutter, at_edge=i in (0, len(chunks) - 1)) for i, chunk in enumerate(chunks)]
    found = []
    for spans, group in groupby(zip(kinds, chunks, strict=True), key=lambda pair: pair[0]):
        band = [run for _, chunk in group for row in chunk for run in row]
        if spans:
            found.append(rows_of(band))
        else:
            found += regions([run for run in band if run.left < gutter], depth - 1)
            found += regions([run for run in band if run.left >= gutter], depth - 1)
    return found


def _is_prose(run: Run) -> bool:
    return run.width > 10 * run.size


def _gutter(runs: list[Run]) -> float | None:
    """A place just left of where a column starts, with full lines of another column before it."""
    prose = [run for run in runs if _is_prose(run)]
    candidates = []
    for start, _ in Counter(round(run.left) for run in prose).most_common(40):
        x = start - 3.0
        before = [run for run in prose if run.right <= x]
        full = sum(run.width > 2 * (x - run.right) for run in before)
        lines = min(full, sum(x <= run.left < x + 3 * run.size for run in prose))
        crossing = sum(run.left < x < run.right for run in runs)
        if lines - crossing // 4 > 2:
            candidates.append((crossing, x))
    return min(candidates)[1] if candidates else None


def _crosses(row: Row, gutter: float) -> bool:
    """A line that only overruns its column does not count."""
    return any(run.left < gutter < run.right - 0.2 * run.width for run in row)


def _chunks(rows: list[Row], gutter: float) -> list[list[Row]]:
    """Rows, parted at blank space across the page and where they begin or cease to cross the gutter."""
    chunks = [[rows[0]]]
    for row in rows[1:]:
        above = chunks[-1][-1]
        blank = row[0].y - above[0].y > 2 * row[0].size
        if blank or _crosses(row, gutter) != _crosses(above, gutter):
            chunks.append([])
        chunks[-1].append(row)
    return chunks


def _spans(chunk: list[Row], gutter: float, *, at_edge: bool) -> bool:
    """Whether this is a title, a running head or foot, or a table as wide as the page."""
    if _crosses(chunk[0], gutter):
        return True
    if len(chunk) == 1:
        return at_edge and (chunk[0][-1].left >= gutter or not _is_prose(chunk[0][0]))
    cells = [
        row[0].left < gutter <= row[-1].left and len(row) > 2 and not any(map(_is_prose, row[1:]))
        for row in chunk
    ]
    return sum(cells) >= 0.8 * len(chunk)
