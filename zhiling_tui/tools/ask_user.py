"""Asking the user."""

import asyncio

from zhiling_tui.base.errors import Refusal
from zhiling_tui.settings.save import save_setting
from zhiling_tui.tools.context import ALLOW, DENY, ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool


@tool(Effect.ASK)
async def ask_user(context: ToolContext, question: str, options: list[str] | None = None) -> Result:
    """Ask the user one question and wait. They pick one of `options` or answer freely."""
    answer = await context.request("question", question, options or [])
    return Result(f"The user answered: {answer.answer}\n{answer.note}".strip())


@tool(Effect.WRITE, for_modes=["research"], needs="no web")
async def enable_web_access(context: ToolContext, reason: str) -> Result:
    """Web access is off. Ask the user to switch it on, when the task needs literature or pages online."""
    await context.request("web", reason, [ALLOW, DENY])
    await asyncio.to_thread(save_setting, ["agentAllowWebAccess"], True)
    if not (await context.reload()).web_access:
        raise Refusal("The project's own settings keep web access off. Tell the user.")
    return Result("Web access is on, and its tools are on offer from now.")
