"""Running commands."""

import time

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.events import ToolOutput
from zhiling_tui.settings.keys import child_environment
from zhiling_tui.shell.output import Output
from zhiling_tui.shell.process import run_command
from zhiling_tui.tools.context import ALLOW, DENY, ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool


@tool(Effect.RUN)
async def run_shell(context: ToolContext, command: str, timeout: float = 120) -> Result:
    """Run a bash command in the project, once the user allows it. `timeout` is in seconds."""
    if "\0" in command or not command.strip() or timeout <= 0:
        raise Refusal("Give a command without NUL characters, and a timeout above 0.")
    if context.planning or not context.shell_allowed:
        await context.request("command", command, [ALLOW, DENY])
    await context.auto_apply()
    output, shown_at = Output(), 0.0

    def on_output(data: bytes) -> None:
        nonlocal shown_at
        output.add(data)
        if time.monotonic() - shown_at > 0.1:
            shown_at = time.monotonic()
            context.log.record(ToolOutput(context.call.id, context.without_keys(output.last_lines(5))))

    environment = child_environment(context.settings, context.keys)
    status = await run_command(command, context.project, environment, timeout, on_output)
    ending = f"Stopped after {timeout:g} s." if status is None else f"Exit status {status}."
    if context.log.state.pending:
        ending += " It ran on the files on disk, without your pending changes."
    summary = tr("timed out", "已超时") if status is None else one_line(output.last_lines(1).strip("= "), 60)
    return Result(f"{output.text().rstrip()}\n[{ending}]".lstrip(), status == 0, summary)
