"""Rows with gaps in them: a Markdown table where every cell has one clear column, else plain lines."""

from zhiling_tui.research.pdf.runs import Row


def table(rows: list[Row]) -> str:
    for skipped in range(3):  # headings that span columns stay above the table
        if grid := _grid(rows[skipped:]):
            lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in grid]
            lines.insert(1, "|" + " --- |" * len(grid[0]))
            above = [plain_lines(rows[:skipped])] if skipped else []
            return "\n\n".join([*above, "\n".join(lines)])
    return plain_lines(rows)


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
