"""Submitting a job exactly once, wherever this process is killed."""

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import Callable

from msgspec.structs import replace

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.cluster import slurm
from zhiling_tui.cluster.receipts import Receipt
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.shell.setup import Prelude

GIVE_UP_S = 180.0  # after this, a submission that the controller does not know will not arrive any more
# Gives the model news of a job: its id, the text, and whether to wake the agent for it.
Tell = Callable[[str, str, bool], None]


class Submitter:
    """Submits jobs. Each attempt is logged first, so one that is cut short is looked for, not repeated."""

    def __init__(self, log: SessionLog, on_begin: Callable[[str, str], None]) -> None:
        self._log, self._on_begin = log, on_begin
        self._awaited: set[str] = set()  # by a tool call, which reports the outcome itself

    def _receipt(self, tag: str) -> Receipt:
        return Receipt(self._log.files.folder / "submissions" / tag)

    async def submit(
        self, submission: slurm.Submission, text: str | None, prelude: Prelude
    ) -> tuple[str, str]:
        """The job's id, and what the scheduler said. `text` is the script, if it is in no file."""
        log, project = self._log, self._log.files.project
        if any(each.command == submission.command for each in log.state.submitting.values()):
            raise Refusal("Not submitted: an earlier attempt may still arrive. You will be told if it does.")
        attempt = ev.Submitting(
            f"zhiling-{os.urandom(6).hex()}", submission.command, submission.handle(project)
        )
        receipt, script = self._receipt(attempt.id), submission.script
        if text is not None:
            script = await asyncio.to_thread(receipt.keep_script, script, text)
        self._awaited.add(attempt.id)
        try:
            log.record(attempt)
            try:
                if not await log.flush():
                    raise Refusal("Not submitted: the session cannot be saved.")
                process = await receipt.start(submission.command_to_run(attempt.id, script), project, prelude)
            except (Refusal, OSError):
                await self._close(attempt)
                raise
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 2 * slurm.PATIENCE_S)
            output, status = await asyncio.to_thread(receipt.read)
            if found := slurm.submitted_as(output):
                self._on_begin(id := self._begin(attempt, *found), "")
                await self._close(attempt)
                id_line = ";".join(filter(None, found))
                return id, "\n".join(line for line in output.splitlines() if line != id_line)
            if status is not None and not slurm.may_have_arrived(output):
                await self._close(attempt)
                raise Refusal(f"{output.strip()[-4000:]}\nNo job was submitted by `{attempt.command}`.")
        finally:
            self._awaited.discard(attempt.id)
        raise Refusal(
            f"{output.strip()[-4000:]}\nThe scheduler did not confirm it, but may have taken it. Do not "
            "submit it again: you will be told."
        )

    async def recover(self, tell: Tell, rows: list[slurm.Row] | None = None) -> None:
        """Settle the attempts that were cut short. `rows` is the queue, if it has just been read."""
        for attempt in list(self._log.state.submitting.values()):
            output, status = await asyncio.to_thread(self._receipt(attempt.id).read)
            if attempt.id in self._awaited or attempt.id not in self._log.state.submitting:
                continue
            tagged = ((row.handle.number, "") for row in rows or () if row.comment == attempt.id)
            command = one_line(attempt.command)
            if found := slurm.submitted_as(output) or next(tagged, None):
                id = self._begin(attempt, *found)
                self._log.record(ev.Note(f"`{command}` was submitted, as {id}. Do not submit it again."))
            elif status is not None and not slurm.may_have_arrived(output):
                self._log.record(ev.Note(f"`{command}` submitted no job: {output.strip()[-4000:]}"))
            elif rows is not None and time.time() - attempt.time > GIVE_UP_S:
                advice = "Look at the queue and for its output before you submit it again."
                tell(attempt.id, f"It is unknown whether `{command}` was submitted. {advice}", True)
                unsure = tr(
                    f"It is unknown whether `{command}` was submitted. It was not repeated.",
                    f"无法确定 `{command}` 是否已提交，也没有重复提交。",
                )
                self._log.record(ev.Notice(unsure, "warning"))
            else:
                continue
            await self._close(attempt)

    def _begin(self, attempt: ev.Submitting, number: str, cluster: str) -> str:
        handle = replace(attempt.handle, number=number, cluster=cluster)
        return begin_job(self._log, attempt.command, handle, attempt.time)

    async def _close(self, attempt: ev.Submitting) -> None:
        self._log.record(ev.SubmissionEnded(attempt.id))
        if await self._log.flush():
            await asyncio.to_thread(shutil.rmtree, self._receipt(attempt.id).folder, ignore_errors=True)


def begin_job(log: SessionLog, command: str, handle: ev.Handle, submitted: float, wakes: bool = True) -> str:
    id = f"{slurm.NAME}-{handle.number}"
    log.record(ev.JobStarted(id, command, False, time=submitted, handle=handle, wakes=wakes))
    return id
