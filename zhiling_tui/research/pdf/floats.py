"""Taking a page's ruled tables and the labels of its figures out of its running text."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise, product

from zhiling_tui.research.pdf import tables
from zhiling_tui.research.pdf.graphics import Box, Graphics, Rule
from zhiling_tui.research.pdf.grids import grids
from zhiling_tui.research.pdf.runs import Row, Run, rows_of, touching_joined, whole

CAPTION = re.compile(r"(?i:fig(ure)?|tab(le)?|图|表)\.? ?([A-Z]\.?)?(\d+|[IVX]+\b)(?![\d.]* ?[a-z,)])")
_SQUARE, _LABEL_MARGIN, _LEAST_FIGURE = 10, 22, 40  # in points
_MOST_CAPTION_LINES = 6


def with_floats(
    runs: list[Run], graphics: Graphics, body: float, join: Callable[[list[str]], str]
) -> list[Run]:
    """The runs, where each table, and the labels of each figure, have become one run that holds Markdown."""
    floats: list[tuple[Box, str]] = []
    horizontals = graphics.horizontals()

    def inside(box: Box) -> list[Run]:
        return [run for run in runs if box.holds(*run.centre)]

    def take(box: Box, taken: list[Run], markdown: str) -> None:
        nonlocal runs
        gone = set(map(id, taken))
        runs = [run for run in runs if id(run) not in gone]
        floats.append((box, markdown))

    def take_table(box: Box, markdown: str) -> None:
        caption = _caption_above(box, runs)
        lines = [whole(touching_joined(row)).text for row in rows_of(caption)]
        take(box, inside(box) + caption, f"{join(lines)}\n\n{markdown}" if lines else markdown)

    for grid in grids(horizontals, graphics.verticals()):
        if not _is_figure(grid.box, runs) and (table := grid.markdown(inside(grid.box), join)):
            take_table(grid.box, table)
    for box, rules in _between_rules(horizontals, lambda: runs):
        rows = [touching_joined(row) for row in rows_of(inside(box))]
        if table := tables.ruled_table(rows, rules, join):
            take_table(box, table)
    tabled = [box for box, _ in floats]
    drawn = [
        b for b in (*graphics.shapes, *graphics.lines) if not any(t.holds(b.left, b.top, 4) for t in tabled)
    ]
    for box in _figures(drawn):
        if len(labels := _labels(box, runs, body)) > 1:
            text = " · ".join(" ".join(run.text for run in row) for row in rows_of(labels))
            take(box, labels, f"[Text in a figure: {text}]")
    return runs + [
        Run(box.left, box.right, box.top + body, body, False, False, text, is_float=True)
        for box, text in floats
    ]


def _caption_above(table: Box, runs: list[Run]) -> list[Run]:
    """Its lines lead down to the table with no gap."""
    above = [run for run in runs if run.y < table.top and run.left < table.right and table.left < run.right]
    taken, below = list[Run](), table.top
    for row in rows_of(above)[: -_MOST_CAPTION_LINES - 1 : -1]:
        if below - row[0].y > (1.7 if taken else 3) * row[0].size:
            break
        taken, below = [*taken, *row], row[0].y
        if CAPTION.match(row[0].text):
            return taken
    return []


def _is_figure(box: Box, runs: list[Run]) -> bool:
    below = Box(box.left - 100, box.bottom, box.right, box.bottom + 35)
    captions = (run for run in runs if below.holds(run.left, run.y) and CAPTION.match(run.text))
    return any(run.text[0] in "Ff图" for run in captions) and not _caption_above(box, runs)


def _between_rules(
    horizontals: list[Rule], runs: Callable[[], list[Run]]
) -> Iterator[tuple[Box, list[Rule]]]:
    """The stretches that hold rows of cells between rules of one width, each with all the rules in it."""
    stacks: list[list[Rule]] = []
    for rule in horizontals:
        if rule.end - rule.start > 50:
            same = (s for s in stacks if abs(s[0].start - rule.start) < 4 and abs(s[0].end - rule.end) < 4)
            if stack := next(same, None):
                stack.append(rule)
            else:
                stacks.append([rule])
    for stack in sorted(stacks, key=lambda stack: stack[0].start - stack[0].end):
        stretches: list[list[Rule]] = [[]]
        for upper, lower in pairwise(stack):
            band = Box(upper.start - 3, upper.at, upper.end + 3, lower.at)
            rows = rows_of([run for run in runs() if band.holds(*run.centre)])
            if _is_tabular([touching_joined(row) for row in rows], band, begun=bool(stretches[-1])):
                stretches[-1] += [upper, lower]
            else:
                stretches.append([])
        for top, *_, bottom in filter(None, stretches):
            box = Box(top.start - 3, top.at, top.end + 3, bottom.at)
            yield box, [rule for rule in horizontals if box.holds(rule.start, rule.at)]


def _is_tabular(rows: list[Row], band: Box, *, begun: bool) -> bool:
    if not rows:
        return band.bottom - band.top < 6  # a double rule
    size = rows[0][0].size
    heights = [band.top, *(row[0].y for row in rows), band.bottom]
    if any(CAPTION.match(row[0].text) for row in rows) or any(
        b - a > 4.5 * size for a, b in pairwise(heights)
    ):
        return False
    if any(run.left < band.left - 10 or run.right > band.right + 10 for row in rows for run in row):
        return False
    width = band.right - band.left
    filled = sum(len(row) < 3 and sum(run.width for run in row) > 0.85 * width for row in rows)
    gapped = sum(len(row) > 1 for row in rows)
    if filled > 0.4 * len(rows) and len(rows) > 2:  # one or two columns of running text
        return False
    return gapped >= 0.3 * len(rows) or (begun and len(rows) == 1)


def _figures(drawn: list[Box]) -> Iterator[Box]:
    """Around what is drawn close together, found on a coarse raster."""
    squares: set[tuple[int, int]] = set()
    for box in drawn:
        xs, ys = (range(int(a // _SQUARE), int(b // _SQUARE) + 1) for a, b in (box[::2], box[1::2]))
        if len(xs) * len(ys) < 3500:  # not the page's background
            squares.update(product(xs, ys))
    while squares:
        group = [squares.pop()]
        for x, y in group:
            near = squares.intersection(product((x - 1, x, x + 1), (y - 1, y, y + 1)))
            squares -= near
            group += near
        columns, rows = zip(*group, strict=True)
        box = Box(*(_SQUARE * at for at in (min(columns), min(rows), max(columns) + 1, max(rows) + 1)))
        if min(box.right - box.left, box.bottom - box.top) > _LEAST_FIGURE:
            yield box


def _labels(figure: Box, runs: list[Run], body: float) -> list[Run]:
    """Only a figure with a caption below it counts: a frame or a shaded box holds running text."""
    below = Box(figure.left - 150, figure.bottom - _SQUARE, figure.right + 50, figure.bottom + 80)
    captions = [run for run in runs if below.holds(run.left, run.y) and CAPTION.match(run.text)]
    if not captions or sum(run.width > 20 * body and figure.holds(*run.centre) for run in runs) > 2:
        return []
    caption = min(run.y - run.size for run in captions)
    return [
        run
        for run in runs
        if run.y < caption
        and (
            (figure.holds(run.left, run.y) and figure.holds(run.right, run.y) and abs(run.size - body) > 0.1)
            or figure.holds(*run.centre, -_SQUARE)
            or (
                run.size < 0.93 * body
                and run.width < 20 * run.size
                and figure.holds(*run.centre, _LABEL_MARGIN)
            )
        )
    ]
