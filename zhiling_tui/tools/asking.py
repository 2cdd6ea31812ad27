"""Asking the user."""

from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool


@tool(Effect.ASK)
async def ask_user(context: ToolContext, question: str, options: list[str] | None = None) -> Result:
    """Ask the user one question and wait. They pick one of `options` or answer freely."""
    answer = await context.request("question", question, options or [])
    return Result(f"The user answered: {answer.answer}\n{answer.note}".strip())
