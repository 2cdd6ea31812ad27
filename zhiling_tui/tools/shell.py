"""Running a command."""

from dataclasses import replace

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.cluster import slurm
from zhiling_tui.providers.messages import ToolSchema
from zhiling_tui.settings.keys import child_environment, refuse_hidden_key
from zhiling_tui.tools.context import ALLOW, DENY, ToolContext
from zhiling_tui.tools.network_approval import approve_network
from zhiling_tui.tools.plotting import describing_figures
from zhiling_tui.tools.real_files_approval import approve_real_files
from zhiling_tui.tools.tool import Effect, Result, tool

DEFAULT_TIMEOUT_S, LONGEST_COMMAND = 120, 100_000
_IN_SANDBOX = (
    "It runs in a sandbox that shows your pending changes, even later ones; what it writes joins them. Only "
    "the project and /tmp can be written. `network` asks the user for the host's network: use it to install "
    "into the project, and for a dev server that the user can open and commands that call it. `outside` asks "
    "and runs on the real machine, without pending changes: use it to commit, install elsewhere, "
    "and for long jobs with large outputs. `git stash; TEST; git stash pop` works in one command."
)
_WHERE_IT_RUNS = {
    "overlay": _IN_SANDBOX,
    "trace": f"{_IN_SANDBOX} Debuggers (gdb, strace, py-spy), setuid and 32-bit programs need `outside` too.",
    None: (
        "This host has no sandbox, so `outside` and `network` change nothing: a command asks the user and "
        "runs on the real machine, and what it writes is not reviewed. It sees your pending changes only "
        "if the user applies them when asked, and its result says if it ran without them. So finish your "
        "edits first, run few commands, repeat one word for word, and read and edit files with the file "
        "tools."
    ),
}


@tool(Effect.RUN)
async def run_shell(
    context: ToolContext,
    command: str,
    timeout: float | None = None,
    background: bool = False,
    outside: bool = False,
    network: bool = False,
) -> Result:
    """Run a bash command in the project, with no input. `timeout` is in seconds (default 120). Use
    `background`, not &, for servers and long jobs: it has no default timeout and you are woken when it ends,
    so end your turn instead of polling."""
    if "\0" in command or not command.strip() or len(command.encode()) > LONGEST_COMMAND:
        raise Refusal("Give a command of at most 100 KB, without NUL characters.")
    refuse_hidden_key(command)
    environment = child_environment(context.settings, context.keys)
    asked = context.requests.resumed.get(context.call.id)
    asked_for_outside = asked is not None and asked.kind == "command"
    asked_for_outside |= slurm.only_calls_scheduler(command)
    sandbox = None if outside or asked_for_outside else await context.jobs.shell.sandbox(environment)
    if sandbox and network:
        await approve_network(context, command)
    elif sandbox and context.ruling == "ask":
        await context.request("tool", f"run_shell\n{command}", [ALLOW, DENY])
    if sandbox is None:
        if asked and not asked_for_outside:  # the answer was about a sandbox, which this worker lacks
            await context.rejoin_request()
            raise Refusal("It did not run, since there is no sandbox any more. Call again.")
        if not outside:
            context.jobs.shell.warn_of_no_sandbox()
        await approve_real_files(context, command)
    job = context.jobs.new(command, sandbox, environment, context.keys)
    job.label, job.background, job.network = context.label, background, network
    job.timeout = timeout if timeout and timeout > 0 else None if background else DEFAULT_TIMEOUT_S
    if sandbox is None and not outside:
        job.remarks.for_model.append("It ran on the real machine.")
    if background:
        context.start_job(job)
        misses_changes = sandbox is None and await context.count_pending()
        unseen = " It runs WITHOUT your pending changes." if misses_changes else ""
        return Result(
            f"Started job {job.id}.{unseen} You will be told when it ends.",
            summary=tr("in the background", "后台运行"),
        )
    async with describing_figures(context, job):
        await context.jobs.run(job, context.call.id)
    return Result(job.report, job.ok, job.summary)


def run_shell_schema(backend: str | None) -> ToolSchema:
    """`run_shell` as it is on this host. `backend` is None where there is no sandbox."""
    schema = run_shell.schema
    return replace(schema, description=f"{schema.description} {_WHERE_IT_RUNS[backend]}")
