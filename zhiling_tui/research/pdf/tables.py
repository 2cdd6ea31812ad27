"""Rows with gaps in them: a Markdown table where every cell has one clear column, else plain lines."""

from collections.abc import Callable
from itertools import pairwise

from zhiling_tui.research.pdf.graphics import Rule
from zhiling_tui.research.pdf.runs import Row, Run

Span = tuple[float, float]
_MOST_HEAD_ROWS = 5


def markdown(cells: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]
    lines.insert(1, "|" + " --- |" * len(cells[0]))
    return "\n".join(lines)


def table(rows: list[Row]) -> str:
    """Of rows that no rule marks as a table, so it takes more to make them one."""
    for skipped in range(3):  # headings that span columns stay above the table
        if grid := _grid(rows[skipped:]):
            return "\n\n".join([*([plain_lines(rows[:skipped])] if skipped else []), markdown(grid)])
    return plain_lines(rows)


def ruled_table(rows: list[Row], rules: list[Rule], join: Callable[[list[str]], str]) -> str:
    """Of the rows between a table's first and last rule. Empty if they make no table."""
    if sum(len(row) > 1 for row in rows) < 2:
        return ""
    width = max(rule.end - rule.start for rule in rules)
    above = [sum(row[0].y < rule.at for row in rows) for rule in rules if rule.end - rule.start > 0.9 * width]
    count = next((count for count in above if 0 < count < len(rows)), 1)
    count = count if count <= _MOST_HEAD_ROWS else 1
    head, body = rows[:count], rows[count:]
    columns = _columns(body, head)
    if len(columns) < 2:
        return ""
    cells = [_head(head, columns, [rule for rule in rules if rule.end - rule.start <= 0.9 * width], join)]
    for above_row, row in zip([None, *body], body, strict=False):
        texts = [""] * len(columns)
        for run in row:
            first, *others = _under((run.left, run.right), columns)
            if others and len(row) > 1:  # figures too close to be told apart, perhaps
                texts[others[0]] = texts[others[0]] or "←"
            texts[first] = f"{texts[first].removeprefix('←')} {run.text}".strip()
        if (
            above_row
            and _is_rest_of(texts, cells[-1])
            and not any(above_row[0].y < r.at < row[0].y for r in rules)
        ):
            cells[-1] = [join([a, b]) if a and b else a or b for a, b in zip(cells[-1], texts, strict=True)]
        else:
            cells.append(texts)
    return markdown(cells)


def _columns(body: list[Row], head: list[Row]) -> list[Span]:
    """The fullest rows come first, so that a cell which spans columns cannot join them."""
    columns: list[Span] = []
    for row in sorted(body, key=len, reverse=True):
        for run in row:
            hit = [at for at, column in enumerate(columns) if _overlap(column, (run.left, run.right))]
            if not hit and (len(row) > 1 or not columns):
                columns.append((run.left, run.right))
            elif len(hit) == 1 and len(row) > 1:
                left, right = columns[hit[0]]
                columns[hit[0]] = min(left, run.left), max(right, run.right)
    if len(fullest := max(head, key=len)) > len(columns):  # some columns are empty
        return _columns([fullest, *body], [[]])
    return sorted(columns)


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _under(span: Span, columns: list[Span]) -> list[int]:
    """The columns that it overlaps, or else the nearest."""
    hit = [at for at, column in enumerate(columns) if _overlap(column, span)]
    return hit or [min(range(len(columns)), key=lambda at: abs(sum(columns[at]) - sum(span)))]


def _head(
    rows: list[Row], columns: list[Span], rules: list[Rule], join: Callable[[list[str]], str]
) -> list[str]:
    """One row, in which a heading over several columns stands in each."""

    def span_of(run: Run, row: Row) -> Span:
        for rule in rules:
            underlined = [each for each in row if _overlap((rule.start, rule.end), (each.left, each.right))]
            if 0 < rule.at - run.y < 1.2 * run.size and underlined == [run]:
                return rule.start, rule.end
        for before, after in pairwise(columns):  # centred over two columns, it may touch neither
            if row is not rows[-1] and before[1] <= run.left and run.right <= after[0]:
                return before[0], after[1]
        return run.left, run.right

    parts: list[list[str]] = [[] for _ in columns]
    for row in rows:
        for run in row:
            for at in _under(span_of(run, row), columns):
                parts[at].append(run.text)
    return [join(texts) if texts else "" for texts in parts]


def _is_rest_of(texts: list[str], above: list[str]) -> bool:
    """Whether a row only holds the next lines of cells of the row above."""
    filled = [(text, before) for text, before in zip(texts, above, strict=True) if text]
    is_wrapped = all(before and sum(map(str.isalpha, before)) > 4 for _, before in filled)
    return is_wrapped and len(filled) <= len(texts) / 2 and (not texts[0] or texts[0][0].islower())


def plain_lines(rows: list[Row]) -> str:
    """The rows with their text about where it stands, so that a reader can still tell the columns."""
    runs = [run for row in rows for run in row]
    margin = min(run.left for run in runs)
    step = max(sum(run.width for run in runs) / sum(len(run.text) for run in runs), 3)
    lines = []
    for row in rows:
        line = ""
        for run in row:
            line = (line and line + " ").ljust(min(round((run.left - margin) / step), 200)) + run.text
        lines.append(line)
    return "\n".join(["```", *lines, "```"] if len(lines) > 1 or runs[0].mono else lines)


def _grid(rows: list[Row]) -> list[list[str]] | None:
    full = [row for row in rows if len(row) > 1]  # the others continue a cell
    if len(full) < 3:
        return None
    ends: list[float] = []
    for run in sorted((run for row in rows for run in row), key=lambda run: run.left):
        if ends and run.left < ends[-1]:
            ends[-1] = max(ends[-1], run.right)
        else:
            ends.append(run.right)
    if len(ends) < 2 or sum(map(len, full)) < 0.7 * len(full) * len(ends):
        return None
    grid = [[""] * len(ends) for _ in rows]
    for cells, row in zip(grid, rows, strict=True):
        for run in row:
            column = next(index for index, end in enumerate(ends) if run.right <= end)
            if cells[column]:
                return None
            cells[column] = run.text
    # A heading that is set off from its figures would make a column of its own.
    return grid if all(any(column[1:]) for column in zip(*grid, strict=True)) else None
