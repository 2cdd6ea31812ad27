"""Handing work to a sub-session."""

from typing import Literal

from zhiling_tui.base.errors import Refusal
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool


@tool(Effect.DELEGATE)
async def delegate_to_sub_session(
    context: ToolContext, mode: Literal["agent", "research", "plan"], task: str
) -> Result:
    """Hand a self-contained task to a sub-session and get its report. It sees none of this conversation, so
    say all that it needs. It shares your pending changes. Several in one reply run at once: give each its
    own files."""
    return await _delegate(context, mode, task)


@tool(Effect.DELEGATE)
async def delegate_image(context: ToolContext, task: str) -> Result:
    """Have a picture generated from a description, and shown to the user. Say where to save it."""
    return await _delegate(context, "image", task)


@tool(Effect.DELEGATE)
async def delegate_plot(context: ToolContext, task: str) -> Result:
    """Have data drawn as a chart or a paper's figure, or a picture shown. Name the files and columns."""
    return await _delegate(context, "plot", task)


async def _delegate(context: ToolContext, mode: str, task: str) -> Result:
    if not task.strip():
        raise Refusal("Describe the task.")
    report, ok = await context.delegate(context.call.id, mode, task)
    return Result(report, ok, report)
