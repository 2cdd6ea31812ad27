"""The side panel with the current plan's todos, or the model's own list."""

import asyncio
from pathlib import Path

from rich.segment import Segment
from rich.style import Style
from textual.message import Message
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.plans.plan import Plan, Todo
from zhiling_tui.sessions.events import TodoItem
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.plan.followed import FollowedPlan
from zhiling_tui.ui.plan.keys import PlanKeys
from zhiling_tui.ui.plan.parts import as_picked, fault_rows, progress_bar, todo_rows
from zhiling_tui.ui.text.wrap import Row, fit
from zhiling_tui.ui.widgets.dialogs import plain, set_title
from zhiling_tui.ui.widgets.listing import Listing


class PlanPanel(PlanKeys, Listing[Todo], can_focus=True):
    """The side panel that lists the current plan's todos, or the model's own while it keeps a list."""

    class Implement(Message):
        """Posted when the user asks for a plan, or some of its todos, to be implemented."""

        def __init__(self, path: str, todos: list[str], fresh: bool) -> None:
            super().__init__()
            self.path, self.todos, self.fresh = path, todos, fresh

    class Chosen(Message):
        """Posted when the user switches to another plan."""

        def __init__(self, path: str) -> None:
            super().__init__()
            self.path = path

    def __init__(self, project: Path) -> None:
        super().__init__()
        self.followed = FollowedPlan(project)
        self.followed.listeners.append(self._present)
        self.choose_plan = self._switch_to
        self.border_title = plain(tr("Plan", "计划"))
        self._following: str | None = None
        self._follower: asyncio.Task[None] | None = None
        self._presented: Path | None = None
        self._listed: Plan | None = None  # the model's own list, which has no file

    def list_todos(self, items: list[TodoItem]) -> None:
        """Show these in place of the plan. With none, the plan comes back."""
        if items or self._listed:
            todos = [Todo(item.id, item.content, item.status) for item in items]
            self._listed = Plan(todos=todos) if todos else None
            self._present()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._listed and action in ("implement", "read", "tick", "pick", "edit"):
            return False
        return super().check_action(action, parameters)

    def follow(self, chosen: str) -> None:
        """The session's plan, or with "" the most recently changed one."""
        if chosen != self._following:
            self._following = chosen
            self._stop_following()
            self._follower = asyncio.create_task(self.followed.follow(chosen))

    def _stop_following(self) -> None:
        if self._follower:
            self._follower.cancel()

    def on_unmount(self) -> None:
        self._stop_following()

    def implement(self, fresh: bool = False) -> None:
        """The chosen todos, or with none chosen the whole plan."""
        self.post_message(self.Implement(self.followed.reference, self.followed.picked_ids, fresh))
        self.followed.pick(set())

    def read(self) -> None:
        from zhiling_tui.ui.plan.reader import PlanReader

        def closed(fresh: bool | None) -> None:
            if fresh is not None:
                self.implement(fresh)

        self.followed.required_path()
        self.app.push_screen(PlanReader(self.followed, self._switch_to), closed)

    def _switch_to(self, path: str) -> None:
        self.follow(path)
        self.post_message(self.Chosen(path))

    def _present(self) -> None:
        if listed := self._listed:
            self._presented = None
            self.show(listed.todos, next((at for at, todo in enumerate(listed.todos) if todo.open), None))
            set_title(self, f"{tr('Todos', '待办')}  {listed.progress}")
            self.border_subtitle = plain("")
            self.refresh_bindings()
        else:
            self._present_plan()

    def _present_plan(self) -> None:
        path, plan = self.followed.path, self.followed.plan
        if path == self._presented and self.has_focus and self.current:
            at = (index for index, todo in enumerate(plan.todos) if todo.id == self.items[self.cursor].id)
        else:  # keep the work in hand in view
            at = (index for index, todo in enumerate(plan.todos) if todo.open)
        self._presented = path
        self.show(plan.todos, next(at, None))
        set_title(self, f"{tr('Plan', '计划')}  {plan.progress}".strip())
        picked = len(self.followed.picked_ids)
        key, unbegun = key_for("implement"), {todo.status for todo in plan.todos} == {"pending"}
        hint = tr(f"{key} implements", f"{key} 开始实施") if unbegun and key else ""
        self.border_subtitle = plain(tr(f"{picked} chosen", f"已选 {picked} 项") if picked else hint)
        self.refresh_bindings()

    def rows(self, width: int, height: int) -> list[Strip]:
        plan, head = self._listed or self.followed.plan, []
        if self._listed:
            head = [progress_bar(plan, width)]
        elif self.followed.path:
            head = [[Segment(fit(one_line(plan.name), width), Style(bold=True))], progress_bar(plan, width)]
        if plan.faults:
            more = f" (+{len(plan.faults) - 1})" if plan.faults[1:] else ""
            head += fault_rows(plan.faults[0] + more, width, 3 if plan.todos else height)
        rows = super().rows(width, max(height - len(head), 1))
        self._item_at_row = [-1] * len(head) + list(self._item_at_row)
        return [*map(Strip, head), *rows]

    def when_empty(self) -> str:
        if self.followed.path:
            return "" if self.followed.plan.faults else tr("This plan has no todos.", "此计划没有待办。")
        key = key_for("mode.next")
        return tr(
            f"No plan yet. For larger work, switch to plan mode with {key}.",
            f"还没有计划。任务较大时，可按 {key} 切到计划模式。",
        )

    def draw(self, item: Todo, width: int) -> list[Row]:
        first, *rest = todo_rows(item, [Segment(one_line(item.content, 400))], width, 3)
        is_picked = item.id in self.followed.picked and not self._listed
        return [as_picked(first) if is_picked else first, *rest]

    def todo_at_cursor(self) -> Todo | None:
        return self.current

    def choose(self, item: Todo) -> None:
        """A click only moves the cursor."""

    def action_read(self) -> None:
        self.read()

    def action_implement(self, fresh: bool) -> None:
        self.implement(fresh)
