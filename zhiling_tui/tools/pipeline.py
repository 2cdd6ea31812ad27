"""The one point that every tool call passes. What must happen before or after a call attaches here."""

import asyncio
from typing import Any

from zhiling_tui.base.errors import Refusal
from zhiling_tui.debug.added import vetted
from zhiling_tui.guidance.agents_md import nested_guidance, unheard
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.read_files import read_file
from zhiling_tui.tools.temporary_files import run_with_shared_tmp
from zhiling_tui.tools.tool import Effect, Result, Tool
from zhiling_tui.tools.write_files import edit_file, write_file


async def run_tool(tool: Tool, context: ToolContext) -> Result:
    """Run the context's call. A `Refusal` raised at any step becomes its result."""
    arguments = tool.parse(context.call.arguments)
    _before(tool, context)
    result = await run_with_shared_tmp(tool, context, arguments)
    await _after(tool, context, arguments, result)
    return result


def _before(tool: Tool, context: ToolContext) -> None:
    if context.call.redacted and tool.effect in (Effect.WRITE, Effect.RUN):
        raise Refusal("Not run: the call held an API key, which was not kept when the session restarted.")
    if context.base_mode == "debug":
        context.write_checks.append(vetted)


async def _after(tool: Tool, context: ToolContext, arguments: dict[str, Any], result: Result) -> None:
    if tool in (read_file, write_file, edit_file):
        # The AGENTS.md of the folders that lead to the file, the first time. Keep this step last: nothing is
        # awaited from here until a read is logged, so reads that run at once never repeat the guidance.
        texts = await asyncio.to_thread(nested_guidance, context.changes, arguments["path"])
        result.output += unheard(texts, context.log.events)
