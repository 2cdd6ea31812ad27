"""Writing plans and keeping their todos true."""

import asyncio
from typing import Literal

from msgspec import Struct

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line
from zhiling_tui.plans import files
from zhiling_tui.sessions.events import PlanChosen
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool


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
async def update_todo(
    context: ToolContext,
    id: str | int,
    status: Literal["pending", "in_progress", "completed", "cancelled", "done"],
    plan: str | None = None,
) -> Result:
    """Set a todo's status in the current plan or `plan`: in_progress as you start, completed once done."""
    wanted = plan or context.log.state.plan
    if not wanted:
        raise Refusal(
            "No plan yet in this session. Make one with write_plan, or give `plan` if the user named one."
        )
    # Plans are written without review, so only the user may choose one outside their folder.
    find = files.find_plan if wanted == context.log.state.plan else files.find_listed_plan
    path = await asyncio.to_thread(find, context.project, wanted)
    await asyncio.to_thread(files.set_todo, path, str(id), status)
    context.log.record(PlanChosen(files.plan_reference(context.project, path)))
    todos = (await asyncio.to_thread(files.read_plan, path)).todos
    still_open = [todo.id for todo in todos if todo.open]
    content = next((todo.content for todo in todos if todo.id == str(id).strip()), "")
    progress = f"{len(todos) - len(still_open)}/{len(todos)}  {one_line(content, 60)}".rstrip()
    return Result(f"{id} is {status}. Still open: {', '.join(still_open) or 'none'}.", summary=progress)
