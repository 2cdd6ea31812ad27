"""The side panel with the current plan's todos."""

import asyncio
import contextlib
from pathlib import Path

from rich.segment import Segment
from rich.style import Style

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.plans.files import plan_paths, read_plan
from zhiling_tui.plans.parse import Plan, Todo
from zhiling_tui.ui.dialogs import plain
from zhiling_tui.ui.listing import Listing, Row
from zhiling_tui.ui.text.wrap import wrap
from zhiling_tui.ui.theme import style

_LOOKS = {
    "pending": ("○", "muted"),
    "in_progress": ("▸", "accent"),
    "completed": ("✓", "success"),
    "cancelled": ("✗", "muted"),
}


class PlanPanel(Listing[Todo]):
    def __init__(self, project: Path) -> None:
        super().__init__()
        self._project = project
        self.border_title = plain(tr("Plan", "计划"))

    def follow(self, chosen: str) -> None:
        self._loading = asyncio.create_task(self._load(chosen))

    async def _load(self, chosen: str) -> None:
        plan = await asyncio.to_thread(self._read, chosen)
        self.show(plan.todos)
        done = sum(not todo.open for todo in plan.todos)
        self.border_title = plain(tr("Plan", "计划") + (f"  {done}/{len(plan.todos)}" if plan.todos else ""))

    def _read(self, chosen: str) -> Plan:
        for path in [self._project / chosen] if chosen else plan_paths(self._project)[:1]:
            with contextlib.suppress(UserError, OSError):
                return read_plan(path)
        return Plan()

    def when_empty(self) -> str:
        return tr(
            "No plan yet. For larger work, switch to plan mode with shift+tab.",
            "还没有计划。任务较大时，可按 shift+tab 切到计划模式。",
        )

    def draw(self, item: Todo, width: int) -> list[Row]:
        glyph, role = _LOOKS[item.status]
        look = style("text") if item.open else style("muted") + Style(strike=item.status == "cancelled")
        first, *rest = wrap([Segment(one_line(item.content), look)], width - 2)
        return [[Segment(f"{glyph} ", style(role)), *first], *([Segment("  "), *row] for row in rest[:2])]

    def choose(self, item: Todo) -> None:
        pass
