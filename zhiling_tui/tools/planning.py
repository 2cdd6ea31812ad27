"""Writing plans and plain todo lists, and keeping their todos true."""

import asyncio
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line
from zhiling_tui.plans import files
from zhiling_tui.plans.plan import Todo, plain_state
from zhiling_tui.sessions.events import PlanChosen, TodoItem, TodosSet
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

_MOST_TODOS = 100
Status = Literal["pending", "in_progress", "completed", "cancelled", "done"]


class ListedTodo(Struct):
    """One todo of a plain list, as the model gives it."""

    content: str
    status: Status = "pending"
    id: str | int = ""


class NewTodo(Struct):
    """One todo of a plan, as the model gives it."""

    id: str | int
    content: str


@tool(Effect.WRITE)
async def write_plan(
    context: ToolContext, name: str, overview: str, todos: list[NewTodo], body: str
) -> Result:
    """Save a plan for the user's plan panel, or revise yours of the same name. `body` is Markdown."""
    contents = {str(todo.id).strip(): todo.content.strip() for todo in todos}
    if len(contents) < len(todos) or "" in contents:
        raise Refusal("Each todo needs an id of its own.")
    session = context.log.files.main.id
    path = await asyncio.to_thread(files.write_plan, context.project, session, name, overview, contents, body)
    relative = str(path.relative_to(context.project))
    context.log.record(PlanChosen(relative))
    renamed = path.name != files.file_stem(name) + files.SUFFIX
    remark = " Another session's plan has that name and was left alone." if renamed else ""
    return Result(f"Saved {relative}.{remark}", summary=path.name)


@tool(Effect.WRITE)
async def write_todos(context: ToolContext, todos: list[ListedTodo]) -> Result:
    """Show the user your todo list for work of several steps. Replaces the whole list."""
    if context.log.state.goal:
        raise Refusal("You are implementing a plan, whose todos the user sees. Set them with update_todo.")
    if len(todos) > _MOST_TODOS:
        raise Refusal(f"That is over {_MOST_TODOS} todos. Give fewer, larger ones.")
    items = [
        TodoItem(str(todo.id).strip() or str(number), todo.content.strip(), plain_state(todo.status))
        for number, todo in enumerate(todos, 1)
    ]
    if len({item.id for item in items}) < len(items) or not all(item.content for item in items):
        raise Refusal("Each todo needs content, and an id of its own or none.")
    context.log.record(TodosSet(items))
    if not items:
        return Result("The list is cleared.")
    in_hand = next((item.id for item in items if item.status == "in_progress"), "")
    return _progress("Listed.", [Todo(item.id, item.content, item.status) for item in items], in_hand)


@tool(Effect.WRITE)
async def update_todo(
    context: ToolContext,
    id: str | int,
    status: Status,
    plan: str | None = None,
) -> Result:
    """Set a todo's status in your list or plan, or in `plan`. Mark it as you start and once done."""
    if context.log.state.todos and not plan:
        return _update_listed(context, str(id).strip(), plain_state(status))
    wanted = plan or context.log.state.plan
    if not wanted:
        raise Refusal(
            "No plan yet in this session. List todos with write_todos, or give `plan` if the user named one."
        )
    # Plans are written without review, so only the user may choose one outside their folder.
    find = files.find_plan if wanted == context.log.state.plan else files.find_listed_plan
    path = await asyncio.to_thread(find, context.project, wanted)
    await asyncio.to_thread(files.set_todo, path, str(id), status)
    context.log.record(PlanChosen(files.plan_reference(context.project, path)))
    todos = (await asyncio.to_thread(files.read_plan, path)).todos
    return _progress(f"{id} is {status}.", todos, str(id).strip())


def _update_listed(context: ToolContext, id: str, status: str) -> Result:
    items = context.log.state.todos
    if id not in (ids := [item.id for item in items]):
        raise Refusal(f"Your list has no todo {id}, only {', '.join(ids)}. For one of a plan, give `plan`.")
    items = [replace(item, status=status) if item.id == id else item for item in items]
    context.log.record(TodosSet(items))
    return _progress(f"{id} is {status}.", [Todo(item.id, item.content, item.status) for item in items], id)


def _progress(said: str, todos: list[Todo], shown_id: str) -> Result:
    still_open = [todo.id for todo in todos if todo.open]
    content = next((todo.content for todo in todos if todo.id == shown_id), "")
    progress = f"{len(todos) - len(still_open)}/{len(todos)}  {one_line(content, 60)}".rstrip()
    return Result(f"{said} Still open: {', '.join(still_open) or 'none'}.", summary=progress)
