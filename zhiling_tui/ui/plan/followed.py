"""The plan that the panel and the reader show, kept true to the disk."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.watch import watch_folders
from zhiling_tui.plans.files import (
    plan_paths,
    plan_reference,
    plans_folder,
    read_plan,
    set_todo,
    settle_plan_status,
)
from zhiling_tui.plans.plan import Plan
from zhiling_tui.ui.keymap import key_for


class FollowedPlan:
    """The plan on show, reloaded when its file changes, with the todos that the user has picked."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.path: Path | None = None
        self.plan = Plan()
        self.picked: set[str] = set()  # the ids of the todos to implement
        self.listeners: list[Callable[[], object]] = []
        self._wanted: Path | None = None
        self._turns = asyncio.Lock()

    @property
    def reference(self) -> str:
        return plan_reference(self.project, self.required_path())

    @property
    def picked_ids(self) -> list[str]:
        return [todo.id for todo in self.plan.todos if todo.id in self.picked]

    def required_path(self) -> Path:
        if self.path is None:
            key = key_for("mode.next")
            raise UserError(
                tr(
                    f"There is no plan yet. Switch to plan mode with {key} and ask for one.",
                    f"还没有计划。请按 {key} 切到计划模式，让智能体制定一个。",
                )
            )
        return self.path

    async def follow(self, chosen: str) -> None:
        """That plan, or with "" the most recently changed one, until cancelled."""
        self._wanted = self.project / chosen if chosen else None
        changed = asyncio.Event()
        folder = self._wanted.parent if self._wanted else plans_folder(self.project)
        watching = asyncio.create_task(watch_folders([folder], changed.set))
        try:
            while True:
                await changed.wait()
                changed.clear()
                async with self._turns:
                    await self._reload()
        finally:
            watching.cancel()

    async def tick(self, todo_id: str) -> None:
        path = self.required_path()
        async with self._turns:
            done = any(todo.id == todo_id and not todo.open for todo in self.plan.todos)
            await asyncio.to_thread(set_todo, path, todo_id, "pending" if done else "completed")
            await asyncio.to_thread(settle_plan_status, path)
            await self._reload()

    def pick(self, todo_ids: set[str]) -> None:
        self.picked = todo_ids
        self._announce()

    async def _reload(self) -> None:
        path, plan = await asyncio.to_thread(self._read)
        if path != self.path:
            self.picked = set()
        elif plan == self.plan:
            return
        self.path, self.plan = path, plan
        self._announce()

    def _read(self) -> tuple[Path | None, Plan]:
        path = self._wanted or next(iter(plan_paths(self.project)), None)
        try:
            return path, read_plan(path) if path else Plan()
        except (UserError, OSError) as error:
            return path, Plan(name=path.name if path else "", faults=[explain(error)])

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()
