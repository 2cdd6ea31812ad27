"""A session's cluster jobs: following them with one query, adopting a command's, and cancelling them."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.cluster import slurm, wording
from zhiling_tui.cluster.submitting import Submitter, Tell, begin_job
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.cluster_job import LIVE, ClusterJob
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.setup import Prelude

FIRST_PAUSE_S, LONGEST_PAUSE_S, _BACK_OFF = 2.0, 60.0, 1.5
BRIEFLY_S = 5.0  # how long the user or the model waits for fresh states
_CLOCK_SKEW_S = 300  # between this host and the controller
_ACCOUNTING_TRIES = 3


class ClusterJobs:
    """The jobs that a session has with the scheduler. They are in the main log, whoever submitted them."""

    tell: Tell  # set by the main agent

    def __init__(
        self, log: SessionLog, environment: Callable[[], dict[str, str]], on_begin: Callable[[str, str], None]
    ) -> None:
        """`on_begin` gets the id of each job of the agent's, and that of the command that made it, if any."""
        self.trouble = ""  # why the last query failed
        self._log, self._state, self._environment, self._on_begin = log, log.state, environment, on_begin
        self._submitter = Submitter(log, on_begin)
        self._pause = FIRST_PAUSE_S
        self._due = 0.0
        self._rescheduled = asyncio.Event()
        self._following: asyncio.Task[None] | None = None
        self._querying: asyncio.Task[None] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._stopping: set[str] = set()
        self._unaccounted: Counter[str] = Counter()

    @property
    def all(self) -> dict[str, ClusterJob]:
        return self._state.cluster_jobs

    async def resume(self) -> None:
        await self._submitter.recover(self.tell)
        self._follow(0)

    def close(self) -> None:
        """The jobs go on, and the next worker finds them."""
        for task in filter(None, (self._following, self._querying)):
            task.cancel()

    async def submit(
        self, submission: slurm.Submission, text: str | None, prelude: Prelude
    ) -> tuple[str, str]:
        try:
            return await self._submitter.submit(submission, text, prelude)
        finally:
            self._follow(FIRST_PAUSE_S / 4)

    async def adopt(self, command: Job) -> None:
        """Follow the jobs that a command submitted, and say so in its report.

        The scheduler notes the process session that each job came from, so printing an id adopts nothing.
        """
        output = command.output.text()
        if not (slurm.may_have_submitted(command.command, output) and slurm.is_available()):
            return
        remarks, announced = command.remarks.for_model, slurm.announced(output)
        try:
            rows = await slurm.queue(self._environment())
        except slurm.NoAnswer as error:
            self._note_trouble(error)
            rows, default = [], [str(self._log.files.project / slurm.DEFAULT_OUTPUT)]
            handles = [ev.Handle(number, origin=str(command.pid), outputs=default) for number in announced]
            remarks.append("The scheduler does not answer, so only the ids that it printed are followed.")
        else:
            since = command.started - _CLOCK_SKEW_S
            rows = [row for row in rows if row.handle.origin == str(command.pid) and row.submitted >= since]
            handles = list({row.handle.number: row.handle for row in rows}.values())
        if foreign := set(announced) - {handle.number for handle in handles}:
            numbers = one_line(", ".join(sorted(foreign)))
            remarks.append(
                f"Not followed, since the scheduler does not list it as this command's: {numbers}."
            )
        waited = slurm.waited(command.command) and not any(row.task.state in LIVE for row in rows)
        ids = [
            begin_job(self._log, command.command, handle, command.started, not (command.by_user or waited))
            for handle in sorted(handles, key=lambda handle: int(handle.number))
            if f"{slurm.NAME}-{handle.number}" not in self._state.followed
        ]
        for id in ids:
            self._on_begin(id, command.id)
        if ids and not waited:
            remarks.append(f"Following {one_line(', '.join(ids), 500)}. You will be told of the end.")
        self._follow(FIRST_PAUSE_S / 4)

    def find(self, name: str) -> tuple[ClusterJob, ev.Task | None] | None:
        """By its id or its bare number. With `_INDEX` after that, one task of an array too."""
        id, _, index = name.strip().partition("_")
        if not (job := self.all.get(id) or self.all.get(f"{slurm.NAME}-{id}")):
            return None
        task = job.tasks.get(int(index)) if index.isdecimal() else None
        return None if index and not task else (job, task)

    async def refresh(self) -> None:
        """Ask the scheduler now. If it is slow, the states stay as they were, and `trouble` says so."""
        if self._state.on_cluster:
            done, _ = await asyncio.wait([self._query_soon()], timeout=BRIEFLY_S)
            self.trouble = self.trouble or ("" if done else f"no answer in {BRIEFLY_S:g} s")

    async def stop(self, id: str) -> None:
        """The queue is read first: by now its number may be another job's."""
        if not (job := self._state.followed.get(id)):
            return
        self._stopping.add(id)
        try:
            async with self._one_at_a_time:
                await self._read_queue()
                if not job.ended:
                    await slurm.cancel(self._environment(), job.handle)
                    live = [task for task in job.tasks.values() if task.state in LIVE]
                    tasks = [replace(task, state="cancelled") for task in live or _only_task(job)]
                    self._log.record(ev.JobSeen(id, job.handle, tasks, "", job.elapsed, _limit(job)))
                    await self._end([job])
        except slurm.NoAnswer as error:
            raise not_cancelled(id, error) from None
        finally:
            self._stopping.discard(id)

    async def stop_all(self) -> None:
        for id in list(self._state.followed):
            await self.stop(id)

    # Following

    def _follow(self, first_in: float) -> None:
        self._pause, self._due = FIRST_PAUSE_S, time.monotonic() + first_in
        self._rescheduled.set()
        if self._state.on_cluster and (not self._following or self._following.done()):
            self._following = asyncio.create_task(self._keep_following())

    async def _keep_following(self) -> None:
        while self._state.on_cluster:
            self._rescheduled.clear()
            try:
                await asyncio.wait_for(self._rescheduled.wait(), max(0, self._due - time.monotonic()))
            except TimeoutError:
                await self._query_soon()
                self._due = time.monotonic() + self._pause
                self._pause = min(self._pause * _BACK_OFF, LONGEST_PAUSE_S)

    def _query_soon(self) -> asyncio.Task[None]:
        """Whoever asks meanwhile shares the query that is under way."""
        if not self._querying or self._querying.done():
            self._querying = asyncio.create_task(self._query())
        return self._querying

    async def _query(self) -> None:
        with self._log.reporting():
            try:
                async with self._one_at_a_time:
                    await self._read_queue()
            except slurm.NoAnswer as error:
                self._note_trouble(error)

    def _note_trouble(self, error: slurm.NoAnswer) -> None:
        cause = one_line(str(error))
        if not self._state.scheduler_silent:
            self._log.record(ev.SchedulerSilent(True))
            notice = tr(
                f"The scheduler does not answer ({cause}). Jobs are shown as last seen, and still followed.",
                f"调度器没有响应（{cause}）。作业显示的是上次的状态，仍会继续跟踪。",
            )
            self._log.record(ev.Notice(notice, "warning"))
        self.trouble = cause

    async def _read_queue(self) -> None:
        jobs = list(
            self._state.followed.values()
        )  # before the query, which a later job would be missing from
        clusters = {job.handle.cluster for job in jobs} | ({""} if self._state.submitting else set())
        for cluster in clusters:
            rows = await slurm.queue(self._environment(), cluster)
            await self._take_in([job for job in jobs if job.handle.cluster == cluster], rows, cluster)
            if not cluster:
                await self._submitter.recover(self.tell, rows)
        self.trouble = ""
        if self._state.scheduler_silent:
            self._log.record(ev.SchedulerSilent(False))
            self._log.record(ev.Notice(tr("The scheduler answers again.", "调度器已恢复响应。")))

    async def _take_in(self, jobs: list[ClusterJob], rows: list[slurm.Row], cluster: str) -> None:
        by_number: dict[str, list[slurm.Row]] = {}
        for row in rows:
            by_number.setdefault(row.handle.number, []).append(row)
        forgotten: dict[str, list[ev.Task]] = {}
        for job in jobs:
            own = [row for row in by_number.get(job.handle.number, ()) if job.handle.is_same(row.handle)]
            if own:
                self._see(job, own)
            listed = {row.task.index for row in own}
            live = [task for task in job.tasks.values() or _only_task(job) if task.state in LIVE]
            if missing := [task for task in live if task.index not in listed]:
                forgotten[job.id] = missing
        if forgotten:
            await self._look_up(forgotten, cluster)
        await self._end([job for job in jobs if job.state not in LIVE])

    def _see(self, job: ClusterJob, rows: list[slurm.Row]) -> None:
        """Only a change is logged."""
        changed = [row.task for row in rows if job.tasks.get(row.task.index) != row.task]
        reason = next((row.reason for row in rows if row.task.state == "queued"), "")
        longest = max(rows, key=lambda row: (row.task.state == "running", row.elapsed))
        before, was_queued = job.seen, job.state == "queued"
        if before and not changed and (before.reason, before.limit) == (reason, longest.limit):
            return
        self._log.record(ev.JobSeen(job.id, longest.handle, changed, reason, longest.elapsed, longest.limit))
        if was_queued and job.state == "running" and not job.is_array:
            self._pause = FIRST_PAUSE_S  # many jobs fail in their first seconds
        if reason in slurm.NEVER_STARTS and not (before and before.reason == reason):
            stuck = tr(
                f"{job.id} cannot start as it is ({reason}). Change it or cancel it.",
                f"{job.id} 无法开始运行（{reason}），请修改或取消它。",
            )
            self._log.record(ev.Notice(stuck, "warning"))

    async def _look_up(self, forgotten: dict[str, list[ev.Task]], cluster: str) -> None:
        """The controller drops what has ended after a few minutes. Accounting may still know."""
        jobs = [self.all[id] for id in forgotten]
        numbers, since = [job.handle.number for job in jobs], min(job.submitted for job in jobs)
        history = None
        with contextlib.suppress(slurm.NoAnswer):
            history = await slurm.history(self._environment(), cluster, numbers, since)
        for job in jobs:
            self._unaccounted[job.id] += history is None
            if (
                history is None
                and self._unaccounted[job.id] < _ACCOUNTING_TRIES
                and job.id not in self._stopping
            ):
                continue
            known = {i: found for (n, i), found in (history or {}).items() if n == job.handle.number}
            # Of a job that was never seen, only accounting can tell that it was an array.
            missing = forgotten[job.id] if job.tasks or not known else [task for task, _ in known.values()]
            tasks, elapsed = [], job.seen.elapsed if job.seen else 0
            for task in missing:
                if (found := known.get(task.index)) and found[0].state not in LIVE:
                    tasks.append(found[0])
                    elapsed = job.elapsed if job.is_array else found[1]
                else:
                    tasks.append(replace(task, state="unknown"))
            self._log.record(ev.JobSeen(job.id, job.handle, tasks, "", elapsed, _limit(job)))

    async def _end(self, jobs: list[ClusterJob]) -> None:
        """Nothing is awaited between the news and the end, so the log gets both or neither."""
        keys = self._log.keys
        reports = [storable(await asyncio.to_thread(wording.report, job, keys)) for job in jobs]
        for job, report in zip(jobs, reports, strict=True):
            news = f"Job {job.id} ended: `{one_line(job.command, 500)}`\n{report}"
            self.tell(job.id, news, job.wakes and job.id not in self._stopping)
            self._log.record(ev.JobEnded(job.id, report, job.state == "completed", wording.summary(job)))


def _only_task(job: ClusterJob) -> list[ev.Task]:
    """Stands for a job that the controller has not shown yet."""
    return [ev.Task(None, job.handle.number, "queued")]


def _limit(job: ClusterJob) -> int:
    return job.seen.limit if job.seen else 0


def not_cancelled(id: str, error: slurm.NoAnswer) -> UserError:
    cause = one_line(str(error))
    return UserError(
        tr(
            f"{id} was not cancelled ({cause}). Try again when the scheduler answers.",
            f"{id} 未能取消（{cause}）。请等调度器恢复后重试。",
        )
    )
