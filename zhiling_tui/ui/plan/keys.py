"""The keys that the plan panel and the plan reader share."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from textual.binding import Binding

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.plans.files import plan_paths, plan_reference, read_plan
from zhiling_tui.plans.plan import Todo, status_label
from zhiling_tui.ui.plan.followed import FollowedPlan
from zhiling_tui.ui.terminal.editor import edit_file
from zhiling_tui.ui.widgets.bars import Flash
from zhiling_tui.ui.widgets.dialogs import Choice, pick
from zhiling_tui.ui.widgets.lines import Lines


class PlanKeys(Lines):
    """The base of the plan panel and the plan reader, with the keys that both have.

    A subclass sets `followed` and `choose_plan`, and gives `todo_at_cursor` and `action_implement`.
    """

    BINDINGS = [
        Binding("i", "implement(False)", tr("implement", "实施"), id="plan.implement"),
        Binding("enter", "read", tr("read", "阅读"), id="plan.read"),
        Binding("space", "tick", tr("tick", "勾选"), id="plan.tick"),
        Binding("v", "pick", tr("choose", "选择"), id="plan.choose"),
        Binding("e", "edit", tr("edit", "编辑"), id="plan.edit"),
        Binding("p", "switch", tr("switch plan", "切换计划"), id="plan.switch"),
        Binding("I", "implement(True)", tr("implement afresh", "在新会话实施"), id="plan.implement_fresh"),
    ]

    followed: FollowedPlan
    choose_plan: Callable[[str], object]

    def todo_at_cursor(self) -> Todo | None:
        raise NotImplementedError

    def attempt(self, work: Awaitable[str | None]) -> None:
        self.screen.query_one(Flash).attempt(work)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("tick", "pick"):
            return bool(self.followed.plan.todos)
        return self.followed.path is not None or action not in ("implement", "edit", "switch", "read")

    def action_tick(self) -> None:
        if todo := self.todo_at_cursor():
            self.attempt(self.followed.tick(todo.id))

    def action_pick(self) -> None:
        if todo := self.todo_at_cursor():
            self.followed.pick(self.followed.picked ^ {todo.id})

    def action_edit(self) -> None:
        self.attempt(edit_file(self.app, self.followed.required_path()))

    def action_switch(self) -> None:
        self.attempt(self._switch())

    async def _switch(self) -> str | None:
        project = self.followed.project
        if not (choices := await asyncio.to_thread(_plan_choices, project)):
            return tr("This project has no other plan.", "本项目没有其他计划。")
        start = next((index for index, each in enumerate(choices) if each.value == self.followed.path), 0)
        if path := await pick(self.app, tr("Plans", "计划"), choices, start=start):
            self.choose_plan(plan_reference(project, path))
        return None


def _plan_choices(project: Path) -> list[Choice[Path]]:
    choices = []
    for path in plan_paths(project):
        with contextlib.suppress(UserError, OSError):
            plan = read_plan(path)
            choices.append(Choice(path, plan.name, path.name, f"{status_label(plan.status)} {plan.progress}"))
    return choices
