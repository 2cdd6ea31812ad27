"""The one point that every tool call passes. What must happen before or after a call attaches here."""

import asyncio
from typing import Any

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.patch import parse_patch
from zhiling_tui.changes.operations.spelling import respelled
from zhiling_tui.changes.syntax.remark import syntax_remark
from zhiling_tui.debug.added import vetted
from zhiling_tui.guidance.agents_md import nested_guidance, unheard
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.foreign import ForeignCall
from zhiling_tui.tools.hooking import after_call, before_call, for_model
from zhiling_tui.tools.read_files import read_file
from zhiling_tui.tools.ruling import ask_if_ruled, judged
from zhiling_tui.tools.temporary_files import run_with_shared_tmp
from zhiling_tui.tools.tool import Effect, Result, Tool
from zhiling_tui.tools.write_files import apply_patch, edit_file, write_file


async def run_tool(tool: Tool, context: ToolContext) -> Result:
    """Run the context's call. A `Refusal` raised at any step becomes its result."""
    arguments = tool.parse(context.call.arguments)
    _before(tool, context)
    remark = await asyncio.to_thread(_respell_path, tool, context, arguments)
    calls: list[ForeignCall] = []
    if context.rules or context.hooks.wants("PreToolUse", "PostToolUse"):
        calls = await asyncio.to_thread(judged, tool, context, arguments)
        updated, verdict = await before_call(tool, context, arguments, calls)
        if updated is not arguments:
            calls = await asyncio.to_thread(judged, tool, context, arguments := updated)
        if verdict.permission and context.ruling != "ask":
            context.ruling = "ask" if verdict.permission == "ask" else "allow"
        remark += for_model(verdict)
        await ask_if_ruled(tool, context)
    result = await run_with_shared_tmp(tool, context, arguments)
    result.output += remark
    if result.ok and context.hooks.wants("PostToolUse"):
        await after_call(tool, context, calls, result)
    await _after(tool, context, arguments, result)
    return result


def _before(tool: Tool, context: ToolContext) -> None:
    if context.call.redacted and tool.effect in (Effect.WRITE, Effect.RUN):
        raise Refusal("Not run: the call held an API key, which was not kept when the session restarted.")
    if context.base_mode == "debug":
        context.write_checks.append(vetted)
    context.write_checks.append(lambda path, before, after: (after, syntax_remark(path, before, after)))


def _respell_path(tool: Tool, context: ToolContext, arguments: dict[str, Any]) -> str:
    """Returns a remark. A file is never replaced, moved or deleted under another name than was given."""
    path = arguments.get("path")
    if not (path and tool.is_builtin) or not (tool.effect is Effect.READ or tool in (edit_file, write_file)):
        return ""
    if not (real := respelled(context.changes, path)):
        return ""
    if tool is write_file:
        return f"\n[This is a new file beside {real}, of nearly the same name. To change that, edit it.]"
    arguments["path"] = real
    return f"\n[There is no {path}, so this is {real}. In a command, match its name with a glob.]"


async def _after(tool: Tool, context: ToolContext, arguments: dict[str, Any], result: Result) -> None:
    if tool in (read_file, write_file, edit_file, apply_patch):
        # The AGENTS.md of the folders that lead to the file, the first time. Keep this step last: nothing is
        # awaited from here until a read is logged, so reads that run at once never repeat the guidance.
        texts = await asyncio.to_thread(_guidance, context, arguments)
        result.output += unheard(texts, context.log.events)


def _guidance(context: ToolContext, arguments: dict[str, Any]) -> dict[str, str]:
    if "patch" in arguments:
        paths = [file.move_to or file.path for file in parse_patch(arguments["patch"])]
    else:
        paths = [arguments["path"]]
    return dict(each for path in paths for each in nested_guidance(context.changes, path).items())
