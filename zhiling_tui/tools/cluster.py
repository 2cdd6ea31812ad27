"""Submitting a job to the cluster."""

import asyncio
import shlex
from pathlib import Path

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.cluster import slurm, wording
from zhiling_tui.debug.tail import begin_round
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.keys import child_environment, refuse_hidden_key
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.real_files_approval import approve_real_files
from zhiling_tui.tools.tool import Effect, Result, tool

LONGEST_SCRIPT = 1_000_000
_INLINE_NAME = "job.sh"


@tool(Effect.RUN, needs="cluster")
async def submit_job(context: ToolContext, script: str, args: list[str] | str | None = None) -> Result:
    """Submit a Slurm script (its path). `args`: sbatch options, `--`, its own. Its end wakes you."""
    words = _words(args)
    if "\0" in (given := " ".join([script, *words])) or not script.strip() or len(given) > LONGEST_SCRIPT:
        raise Refusal("Give the path of a batch script of at most 1 MB, and no NUL characters.")
    refuse_hidden_key(given)
    environment = child_environment(context.settings, context.keys)
    inline = script if "\n" in script.strip() else None
    name = _INLINE_NAME if inline else script.strip()
    proposed = inline or await asyncio.to_thread(lambda: _read(context.changes.source(name)))
    file = None if inline else await asyncio.to_thread(context.changes.locate, name)

    async def on_disk() -> str | None:
        return await asyncio.to_thread(lambda: _read(file) if file.is_file() else None) if file else inline

    def submission(text: str) -> slurm.Submission:
        return slurm.Submission(str(file) if name.startswith("~") else name, text, words, environment)

    if submission(proposed).blocks:
        raise Refusal("Leave --wait out: you are woken when the job ends.")
    shown = _show(submission(proposed), proposed)
    if (old := await on_disk()) not in (None, proposed):
        without = tr("Without the pending changes, this is submitted:", "若不应用更改，提交的将是：")
        shown += f"\n\n# {without}\n{_show(submission(old or ''), old or '')}"
    await approve_real_files(context, shown, submits=True)
    if (text := await on_disk()) is None:
        raise Refusal(
            f"Not submitted: {name} is only pending, and nodes see only the disk. It must be applied."
        )
    prelude = await context.jobs.shell.setup.prelude(None, environment, asyncio.Event())
    if context.base_mode == "debug":  # the job may log before the round that waits for it has begun
        context.log.record(ev.RoundBegun(await asyncio.to_thread(begin_round, context.project)))
    id, said = await context.cluster.submit(submission(text), inline, prelude)
    told = "Your parent session" if context.log.state.parent else "You"
    remarks = [
        f"Submitted {id}: `{submission(text).command}`. {told} will be told when it ends: do not poll."
    ]
    if await context.count_pending():
        remarks.append("It runs WITHOUT your pending changes.")
    return Result("\n".join(filter(None, [*remarks, said, *prelude.for_model])), summary=id)


def _words(args: list[str] | str | None) -> list[str]:
    try:
        return shlex.split(args) if isinstance(args, str) else args or []
    except ValueError as error:
        raise Refusal(f"`args` cannot be read ({error}). Give a list.") from None


def _read(file: Path) -> str:
    if file.stat().st_size > LONGEST_SCRIPT:
        raise Refusal("The script is over 1 MB. Move its data into a file of its own.")
    return read_text(file, LONGEST_SCRIPT)


def _show(submission: slurm.Submission, text: str) -> str:
    return f"{submission.command}\n# {wording.resources(submission.resources())}\n\n{text.rstrip()}"
