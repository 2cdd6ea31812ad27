"""How a todo, a plan's progress and a fault look."""

from rich.segment import Segment
from rich.style import Style

from zhiling_tui.base.text import one_line
from zhiling_tui.plans.plan import GLYPHS, Plan, Todo
from zhiling_tui.ui.text.markdown import hang
from zhiling_tui.ui.text.wrap import Row, fit_row, wrap
from zhiling_tui.ui.theme import style

_ROLES = {"in_progress": "accent", "completed": "success"}


def todo_rows(todo: Todo, text: Row, width: int, most: int = 1000) -> list[Row]:
    look = Style(bold=todo.status == "in_progress" or None)
    if not todo.open:
        look = style("muted") + Style(strike=todo.status == "cancelled")
    rows = clipped(wrap(Segment.apply_style(text, post_style=look), width - 2), most, width - 2)
    return hang(Segment(f"{GLYPHS[todo.status]} ", style(_ROLES.get(todo.status, "muted"))), rows)


def as_picked(row: Row) -> Row:
    """The first row of a todo, with its glyph showing that it is chosen."""
    index = next(index for index, segment in enumerate(row) if segment.text.strip())
    return [*row[:index], Segment("◆ ", style("warning")), *row[index + 1 :]]


def progress_bar(plan: Plan, width: int) -> Row:
    filled = width * plan.closed // max(len(plan.todos), 1)
    return [Segment("━" * filled, style("success")), Segment("─" * (width - filled), style("border"))]


def fault_rows(fault: str, width: int, most: int = 1000) -> list[Row]:
    rows = wrap([Segment(one_line(fault, 400), style("warning"))], width - 2)
    return hang(Segment("! ", style("warning")), clipped(rows, most, width - 2))


def clipped(rows: list[Row], most: int, width: int) -> list[Row]:
    if len(rows) <= most:
        return rows
    return [*rows[: most - 1], fit_row([*rows[most - 1], Segment("…", style("muted"))], width)]
