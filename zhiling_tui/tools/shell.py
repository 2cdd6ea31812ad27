"""Running commands, and looking after those in the background."""

import asyncio

from zhiling_tui.base.errors import Refusal, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.keys import child_environment, refuse_hidden_key
from zhiling_tui.shell.prefixes import allowed_prefixes, prefix_of, set_allowed
from zhiling_tui.tools.context import ALLOW, ALWAYS, APPLY, DENY, ToolContext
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
    refuse_hidden_key(command)
    environment = child_environment(context.settings, context.keys)
    asked_before = context.call.id in context.requests.resumed
    sandbox = None if outside or asked_before else await context.jobs.shell.sandbox(environment)
    if sandbox is None:
        if not outside:
            _explain_missing_sandbox(context)
        await _get_approval(context, command)
    job = context.jobs.new(command, sandbox, environment, context.keys)
    job.label, job.background = context.label, background
    job.timeout = timeout if timeout and timeout > 0 else None if background else DEFAULT_TIMEOUT_S
    if sandbox is None and not outside:
        job.remarks.for_model.append("This host has no sandbox, so it ran on the real machine.")
    if background:
        context.start_job(job)
        misses_changes = sandbox is None and await context.count_pending()
        unseen = " It runs WITHOUT your pending changes." if misses_changes else ""
        return Result(
            f"Started job {job.id}.{unseen} You will be told when it ends.",
            summary=tr("in the background", "后台运行"),
        )
    await context.jobs.run(job, context.call.id)
    return Result(job.report, job.ok, job.summary)


def _explain_missing_sandbox(context: ToolContext) -> None:
    probed = context.jobs.shell.probed
    if probed and not probed.on and not context.jobs.shell.explained:
        context.jobs.shell.explained = True
        why = tr(
            f"No sandbox here: {probed.reason}. Commands act on your real files.",
            f"沙箱不可用：{probed.reason}。命令会直接改动项目文件。",
        )
        context.log.record(ev.Notice(why, "warning"))


async def _get_approval(context: ToolContext, command: str) -> None:
    """Returns once the command may run on the real files. A remembered prefix does not cover old files."""
    prefix = "" if context.planning else prefix_of(command)
    resumed = context.call.id in context.requests.resumed
    if not resumed:
        await context.auto_apply()
        if context.shell_allowed and not context.planning:
            return
    pending = await context.count_pending()
    remembered = prefix and prefix in await asyncio.to_thread(allowed_prefixes, context.project)
    if remembered and not (resumed or pending):
        return
    options = [ALLOW, ALWAYS, DENY] if prefix else [ALLOW, DENY]
    answer = await context.request("command", command, [APPLY, *options] if pending else options)
    while True:
        if answer.answer == ALWAYS:
            await asyncio.to_thread(set_allowed, context.project, prefix, True)
        if answer.answer == APPLY:
            await _apply_first(context)
        else:
            await context.auto_apply()
        chose_old_files = pending and answer.answer != APPLY
        if chose_old_files or not (pending := await context.count_pending()):
            return
        held = tr(
            "The command has not run: changes are pending that it would not see.",
            "命令尚未运行：还有它看不到的待审阅更改。",
        )
        context.log.record(ev.Notice(held, "warning"))
        answer = await context.request_again("command", command, [APPLY, *options])


async def _apply_first(context: ToolContext) -> None:
    try:
        await context.apply_all()
    except (UserError, OSError) as error:
        context.log.record(ev.Notice(explain(error), "error"))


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
