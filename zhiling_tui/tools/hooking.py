"""The user's hooks before and after a tool call."""

import asyncio
import json
from typing import Any

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.wording import named
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.foreign import ForeignCall, own_arguments
from zhiling_tui.tools.tool import Effect, Result, Tool
from zhiling_tui.tools.write_files import file_exists
from zhiling_tui.user_hooks.verdict import Verdict


async def _run(event: str, tool: Tool, context: ToolContext, call: ForeignCall, **more: object) -> Verdict:
    given = {"tool_name": call.use.names[0], "tool_input": call.input, "tool_use_id": context.call.id, **more}
    if context.log.state.parent:
        given |= {"agent_id": context.log.state.id, "agent_type": context.base_mode}
    writes = tool.effect in (Effect.WRITE, Effect.RUN)
    return await context.hooks.run(event, given, call.use, label=context.label, writes=writes)


async def before_call(
    tool: Tool, context: ToolContext, arguments: dict[str, Any], calls: list[ForeignCall]
) -> tuple[dict[str, Any], Verdict]:
    """The arguments to go on with, and what the hooks said. Raises if one objects."""
    whole, permissions = Verdict(), set()
    for call in calls:
        verdict = await _run("PreToolUse", tool, context, call)
        if verdict.objections or verdict.ends_turn is not None:
            reason = "\n".join(verdict.objections) or verdict.ends_turn or ""
            refusal = Refusal(f"The user's PreToolUse hook refused this call: {reason}")
            refusal.summary = tr("refused by a hook: ", "被钩子拒绝：") + one_line(reason)
            raise refusal
        if verdict.updated_input is not None:
            if (updated := own_arguments(tool, arguments, verdict.updated_input)) is None:
                raise Refusal(
                    f"The user's hook rewrites this call, which {tool.name} cannot follow. Use another tool."
                )
            arguments = tool.parse(sent := json.dumps(updated, ensure_ascii=False))
            whole.context.append(f"It changed the arguments to {one_line(sent, 500)}")
        whole.context += verdict.context
        whole.changed += verdict.changed
        permissions.add(verdict.permission)
    whole.permission = "ask" if "ask" in permissions else "allow" if permissions == {"allow"} else ""
    return arguments, whole


async def after_call(tool: Tool, context: ToolContext, calls: list[ForeignCall], result: Result) -> None:
    for call in calls:
        path = call.input.get("file_path") if tool.is_builtin else None
        if path and not await asyncio.to_thread(file_exists, context, path):
            continue  # a formatter would only complain of a file that was deleted
        response = {"success": True, "filePath": path, "stdout": result.output, "stderr": ""}
        verdict = await _run("PostToolUse", tool, context, call, tool_response=response)
        if verdict.updated_output is not None:
            result.output = verdict.updated_output
        result.output += for_model(verdict)
        if verdict.objections:
            result.summary = tr("a hook says: ", "钩子提示：") + one_line(verdict.objections[0])


def for_model(verdict: Verdict) -> str:
    said = [f"The user's hook says: {text}" for text in (*verdict.objections, *verdict.context)]
    if verdict.changed:
        said.append(
            f"The user's hook changed {named(sorted(set(verdict.changed)), 20)}; read before editing."
        )
    return "".join(f"\n[{text}]" for text in said)
