"""Running commands, and looking after those in the background."""

import asyncio

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.keys import child_environment
from zhiling_tui.shell.prefixes import allowed_prefixes, prefix_of, set_allowed
from zhiling_tui.tools.context import ALLOW, ALWAYS, DENY, ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

DEFAULT_TIMEOUT_S, LONGEST_COMMAND = 120, 100_000


@tool(Effect.RUN)
async def run_shell(
    context: ToolContext,
    command: str,
    timeout: float | None = None,
    background: bool = False,
    outside: bool = False,
) -> Result:
    """Run a bash command in the project, with no input. It runs in a sandbox that shows your pending
    changes, and what it writes joins them. The sandbox has no network but its own loopback, and only the
    project (not .git) and /tmp can be written. `outside` asks the user and runs on the real machine, without
    pending changes: use it to install, commit, submit to a cluster, reach the network, and for long jobs with
    large outputs. `timeout` is in seconds (default 120). Use `background`, not &, for servers and long jobs:
    it has no default timeout and you are woken when it ends, so end your turn instead of polling."""
    if "\0" in command or not command.strip() or len(command.encode()) > LONGEST_COMMAND:
        raise Refusal("Give a command of at most 100 KB, without NUL characters.")
    environment = child_environment(context.settings, context.keys)
    asked_before = context.call.id in context.requests.resumed
    sandbox = None if outside or asked_before else await context.jobs.shell.sandbox(environment)
    if sandbox is None:
        await _get_approval(context, command, outside)
        await context.auto_apply()
    job = context.jobs.new(command, sandbox, environment, context.keys)
    job.label, job.background = context.label, background
    job.timeout = timeout if timeout and timeout > 0 else None if background else DEFAULT_TIMEOUT_S
    if sandbox is None and not outside:
        job.remarks.append("This host has no sandbox, so it ran on the real machine.")
    if background:
        context.jobs.start(job)
        pending = await asyncio.to_thread(context.changes.changes)
        unseen = " It runs WITHOUT your pending changes." if sandbox is None and pending else ""
        return Result(
            f"Started job {job.id}.{unseen} You will be told when it ends.",
            summary=tr("in the background", "后台运行"),
        )
    await context.jobs.run(job, context.call.id)
    return Result(job.report, job.ok, job.summary)


async def _get_approval(context: ToolContext, command: str, outside: bool) -> None:
    probed = context.jobs.shell.probed
    if not outside and probed and not probed.on and not context.jobs.shell.explained:
        context.jobs.shell.explained = True
        why = tr(
            f"No sandbox here: {probed.reason}. Commands act on your real files.",
            f"沙箱不可用：{probed.reason}。命令会直接改动项目文件。",
        )
        context.log.record(ev.Notice(why, "warning"))
    prefix = "" if context.planning else prefix_of(command)
    if context.call.id not in context.requests.resumed:
        remembered = prefix and prefix in await asyncio.to_thread(allowed_prefixes, context.project)
        if remembered or (context.shell_allowed and not context.planning):
            return
    answer = await context.request("command", command, [ALLOW, ALWAYS, DENY] if prefix else [ALLOW, DENY])
    if answer.answer == ALWAYS:
        await asyncio.to_thread(set_allowed, context.project, prefix, True)


@tool(Effect.RUN)
async def list_jobs(context: ToolContext) -> Result:
    """List this session's background jobs."""
    started = [
        event for event in context.log.events if isinstance(event, ev.JobStarted) and not event.by_user
    ]
    running = context.jobs.running
    rows = [
        f"{job.id} {'running' if job.id in running else 'ended'}: {one_line(job.command)}"
        for job in started[-40:]
    ]
    return Result("\n".join(rows) or "No jobs.")


@tool(Effect.RUN)
async def read_job(context: ToolContext, id: str, offset: int | None = None) -> Result:
    """Read a job's latest output, or page through it from line `offset`."""
    return Result(await context.jobs.read(id, offset))


@tool(Effect.RUN)
async def stop_job(context: ToolContext, id: str) -> Result:
    """Stop a background job."""
    if id not in context.jobs.running:
        raise Refusal(f"No job {id!r} is running. list_jobs shows the ids.")
    await context.jobs.stop(id)
    return Result(f"Stopped job {id}.")
