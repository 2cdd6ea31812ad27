"""Carrying a plan out: the message that starts it, and the one reminder."""

import contextlib
from pathlib import Path

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.plans.files import find_plan, plan_reference, read_plan, set_plan_status, settle_plan_status
from zhiling_tui.sessions.events import Goal

_LONGEST_BODY = 60_000
_RULES = (
    "The user approved this plan, and you are in agent mode now. Do these todos in order, and no others: {}. "
    "Call update_todo as you go: in_progress when you start one, completed once it is checked, cancelled "
    "if it proves needless."
)


def choose_goal(project: Path, wanted: str, todo_ids: list[str]) -> tuple[Goal, str]:
    """What is to be done, and the message that the chat shows for it."""
    path = find_plan(project, wanted)
    plan = read_plan(path)
    if unknown := set(todo_ids) - {todo.id for todo in plan.todos}:
        names = ", ".join(sorted(unknown))
        raise UsageError(tr(f"{path.name} has no todo {names}.", f"{path.name} 中没有待办 {names}。"))
    ids = todo_ids or [todo.id for todo in plan.todos if todo.open]
    if plan.todos and not ids:
        raise UserError(
            tr(
                f"No todo of “{plan.name}” is open. Reopen one first.",
                f"“{plan.name}”已没有未完成的待办，请先把其中一项改回未开始。",
            )
        )
    only = tr(f", only {', '.join(ids)}", f"，仅限 {'、'.join(ids)}") if todo_ids else ""
    message = tr(f"Implement the plan “{plan.name}”{only}.", f"实施计划“{plan.name}”{only}。")
    return Goal(plan_reference(project, path), ids), message


def briefing(project: Path, goal: Goal) -> str:
    with contextlib.suppress(UserError, OSError):
        plan = read_plan(project / goal.plan)
        set_plan_status(project / goal.plan, "in_progress")
        todos = "\n".join(f"- {todo.id} ({todo.status}): {todo.content}" for todo in plan.todos)
        text = f"{plan.overview}\n\nTodos:\n{todos}\n\n{plan.body[:_LONGEST_BODY]}".strip()
        rules = _RULES.format(", ".join(goal.todos) or "all of it")
        return f'<plan path="{goal.plan}">\n{text}\n</plan>\n[{rules}]'
    return f"[The plan is in {goal.plan}.]"


def check_goal(project: Path, goal: Goal) -> str:
    """A reminder, if some of the goal's todos are open. A plan with none open becomes completed."""
    with contextlib.suppress(UserError, OSError):
        settle_plan_status(path := project / goal.plan)
        if left := [todo.id for todo in read_plan(path).todos if todo.open and todo.id in goal.todos]:
            return f"Todos still open: {', '.join(left)}. Finish or update them, or say why not."
    return ""
