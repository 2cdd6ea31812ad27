"""A session's commands: which path they take, and those that go on in the background."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from zhiling_tui.base.diagnostics import logger
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.files import remove_layers, remove_scratch
from zhiling_tui.base.language import tr
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.wording import listed, named
from zhiling_tui.checks.recording import Recorder
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.shell import spool
from zhiling_tui.shell.backend import NoSandbox
from zhiling_tui.shell.choose import open_sandbox
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.output import Output
from zhiling_tui.shell.sandbox import Sandbox
from zhiling_tui.shell.setup import ShellSetup

MOST_JOBS = 16
_NO_SANDBOX = "Commands ask first and act on your real files.", "命令须经你同意，并会直接改动项目文件。"


class Shell:
    """The path that commands take on this host. It is found once, and shared with sub-sessions."""

    def __init__(
        self,
        changes: Changeset,
        log: SessionLog,
        setup: ShellSetup,
        after_outside: Callable[[Job], Awaitable[None]] | None = None,
    ) -> None:
        self.changes, self.setup, self.after_outside = changes, setup, after_outside
        self.recorder = Recorder(changes, log)
        self.probed: ev.SandboxProbed | None = None
        self.made_in_tmp: set[Path] = set()  # by the file tools, in the machine's own
        self._log = log
        self._probe: asyncio.Task[Sandbox | None] | None = None

    def probe(self, environment: dict[str, str]) -> asyncio.Task[Sandbox | None]:
        self._probe = self._probe or asyncio.create_task(self._open(environment))
        return self._probe

    async def sandbox(self, environment: dict[str, str]) -> Sandbox | None:
        return await asyncio.shield(self.probe(environment))

    def new_job(
        self, command: str, sandbox: Sandbox | None, environment: dict[str, str], keys: set[str], spools: Path
    ) -> Job:
        id = os.urandom(3).hex()
        job = Job(id, command, self.changes, self.recorder, sandbox, environment, Output(keys), spools / id)
        job.setup, job.after_outside = self.setup, self.after_outside
        return job

    def warn_of_no_sandbox(self) -> None:
        """Once in a session, however many workers it goes through."""
        if self.probed and not self.probed.on:
            reason = self.probed.reason
            why = tr(*_NO_SANDBOX) + tr(f" There is no sandbox: {reason}.", f"沙箱不可用：{reason}。")
            notices = (event.text for event in self._log.events if isinstance(event, ev.Notice))
            if not any(text.startswith(_NO_SANDBOX) for text in notices):  # whatever its reason or language
                self._log.record(ev.Notice(why, "warning"))

    def is_allowed(self, command: str) -> bool:
        return command in self._log.state.allowed_commands

    def allow(self, command: str) -> None:
        self._log.record(ev.CommandAllowed(command, True))

    @property
    def network_allowed(self) -> bool:
        return self._log.state.network_allowed

    def allow_network(self) -> None:
        self._log.record(ev.NetworkAllowed(True))

    async def close(self) -> None:
        """The layers go, unless something in them may still be wanted."""
        state = self._log.state
        if self._probe:
            await self._probe
        if not (state.pending or state.outputs or state.requests):
            await asyncio.to_thread(remove_layers, self.changes.folder)
        elif not (state.pending or state.requests):
            await asyncio.to_thread(remove_scratch, self.changes.folder)
        await asyncio.to_thread(self.changes.collect)

    async def _open(self, environment: dict[str, str]) -> Sandbox | None:
        sandbox = None
        try:
            sandbox = await open_sandbox(self.changes, environment)
            self.probed = ev.SandboxProbed(True, sandbox.reason, sandbox.backend.name)
        except (NoSandbox, OSError) as error:
            self.probed = ev.SandboxProbed(False, str(error))
        before = self._log.state.sandbox
        logger.info("sandbox: %r", self.probed)
        if before != self.probed:
            self._log.record(self.probed)
        if before and not before.on and sandbox:
            self._log.record(ev.Notice(tr("Commands now run in the sandbox.", "命令现在会在沙箱中运行。")))
        return sandbox


class Jobs:
    """The commands of one conversation: it runs them, and keeps those in the background."""

    def __init__(self, shell: Shell, log: SessionLog, on_end: Callable[[Job, bool], Awaitable[None]]) -> None:
        self.shell = shell
        self.running: dict[str, Job] = {}
        self._log = log
        self._on_end = on_end  # told whether the job ended by itself
        self.tasks: dict[str, asyncio.Task[None]] = {}
        self._stopped: set[str] = set()
        self._spools = log.files.folder / "output"

    def new(self, command: str, sandbox: Sandbox | None, environment: dict[str, str], keys: set[str]) -> Job:
        return self.shell.new_job(command, sandbox, environment, keys, self._spools)

    async def run(self, job: Job, call: str) -> None:
        try:
            await job.run_until_cancelled(lambda text: self._log.record(ev.ToolOutput(call, text)))
        except asyncio.CancelledError:
            self._log.record(ev.ToolFinished(call, job.report, False, job.summary))
            raise
        finally:
            self._tell_user(job)

    def start(self, job: Job, by_user: bool = False) -> None:
        async def run() -> None:
            await job.run(lambda text: self._log.record(ev.ToolOutput(job.id, text)))
            with self._log.reporting():
                await self._on_end(job, not by_user and job.id not in self._stopped)
            self._log.record(ev.JobEnded(job.id, job.report, job.ok, job.summary, job.id in self._stopped))
            self._tell_user(job)
            del self.running[job.id], self.tasks[job.id]

        if len(self.running) >= MOST_JOBS:
            raise Refusal(f"{MOST_JOBS} jobs are running already. Stop one first.")
        job.on_missed = lambda paths: self._tell_of_missed(job, paths)
        job.by_user = by_user
        self._log.record(ev.JobStarted(job.id, job.command, job.sandbox is not None, by_user))
        self.running[job.id], self.tasks[job.id] = job, asyncio.create_task(run())

    async def stop(self, id: str) -> None:
        if job := self.running.get(id):
            self._stopped.add(id)
            job.stop()
            await asyncio.shield(self.tasks[id])

    async def read(self, id: str, first_line: int | None) -> str:
        if job := self.running.get(id):
            if first_line is None:
                return f"{job.output.text().rstrip()}\n[Still running. You will be told when it ends.]"
            await job.save_output()
        ended = (event for event in self._log.events if isinstance(event, ev.JobEnded) and event.id == id)
        if first_line is None and (event := next(ended, None)):
            return event.output
        if not id.isalnum() or not (self._spools / id).exists():
            raise Refusal(f"There is no output of a job {id!r}. list_jobs shows the ids.")
        return await asyncio.to_thread(lambda: spool.page((self._spools / id).read_bytes(), first_line or 1))

    def _tell_of_missed(self, job: Job, paths: list[str]) -> None:
        names = listed(paths)
        for_user = tr(
            f"Job {job.id} does not see the latest {names} until it is restarted.",
            f"任务 {job.id} 重启后才能看到最新的 {names}。",
        )
        for_model = (
            f"Job {job.id} does not see the latest {named(paths, 20)} until it is restarted. That happens "
            "to files that it has changed itself, and to very large ones."
        )
        with self._log.reporting():
            self._log.record(ev.Notice(for_user, "warning"))
            self._log.record(ev.Note(for_model))

    def _tell_user(self, job: Job) -> None:
        if job.remarks.for_user:
            self._log.record(ev.Notice(tr(" ", "").join(job.remarks.for_user)))
