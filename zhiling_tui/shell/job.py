"""One command from its start to its report, in the sandbox or outside it."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from zhiling_tui.base.errors import Refusal, explain
from zhiling_tui.base.language import tr
from zhiling_tui.changes.applying.outside import Watch
from zhiling_tui.changes.applying.preview import preview_apply
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.wording import storable_paths
from zhiling_tui.checks.recording import Observation, Recorder
from zhiling_tui.sessions.events import MOST_PATHS, CommandEnded
from zhiling_tui.shell import spool
from zhiling_tui.shell.exposure import Layout
from zhiling_tui.shell.git_scratch import Dropped
from zhiling_tui.shell.hints import FOREIGN_FILE, WALL, hints_for, hints_for_tmp
from zhiling_tui.shell.output import Output
from zhiling_tui.shell.process import Launch, LaunchFailed, run_process
from zhiling_tui.shell.remarks import Remarks
from zhiling_tui.shell.sandbox import Sandbox, SandboxRun
from zhiling_tui.shell.setup import ShellSetup
from zhiling_tui.shell.summary import LOOKED_AT, telling_line

_SHOW_EVERY_S, _LIVE_LINES, _LEAST_FREE_BYTES = 0.15, 5, 128 * 2**20
_RECHECK_LINES = 40  # review gives its output most of the screen


class Sink(Protocol):
    """Something that takes a copy of a command's output."""

    def add(self, data: bytes) -> None: ...
    def close(self) -> None: ...


@dataclass
class Job:
    """One run of a command. With no `sandbox`, it runs on the real machine."""

    id: str
    command: str
    changes: Changeset
    recorder: Recorder
    sandbox: Sandbox | None
    environment: dict[str, str]
    output: Output
    spool_file: Path
    timeout: float | None = None
    label: str = ""
    background: bool = False
    network: bool = False  # in the sandbox, it has the host's network
    setup: ShellSetup | None = None
    first: str = ""  # shell lines that come between the user's set-up and the command
    by_user: bool = False  # outside it has their aliases, and in the sandbox its writes are dropped
    is_aside: bool = False  # a hook or the like: no check, and no part of the turn's receipt
    keeps_writes: bool = True  # in the sandbox
    adjust: Callable[[Layout], Layout] | None = None  # what it sees in the sandbox
    interactive: bool = False
    streams: Sequence[int] = ()  # see `Launch`
    hunks: Literal["all", "not rejected", "accepted"] = "all"  # that it finds in the view
    copy_to: Sink | None = None
    on_missed: Callable[[list[str]], object] = lambda paths: None  # told of edits that cannot reach it
    after_outside: Callable[["Job"], Awaitable[None]] | None = None  # may add to the remarks
    started: float = field(default_factory=time.time)
    pid: int = 0  # of its shell, once that has run outside the sandbox
    status: int | None = None
    changed: list[str] = field(default_factory=list)  # in the pending view
    remarks: Remarks = field(default_factory=Remarks)
    _prelude: str = ""
    _stop: asyncio.Event = field(default_factory=asyncio.Event)
    _why_stopped: tuple[str, str] | None = None

    def stop(self, for_model: str = "Stopped", for_user: str = "") -> None:
        self._why_stopped = self._why_stopped or (for_model, for_user or tr("stopped", "已停止"))
        self._stop.set()

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self._why_stopped

    @property
    def exit_status(self) -> int | None:
        """None unless it ended by itself."""
        return None if self._why_stopped else self.status

    @property
    def summary(self) -> str:
        last = telling_line(self.output.last_lines(LOOKED_AT), self.output.lines, self.ok)
        failed = tr(f"exit {self.status}", f"退出码 {self.status}") + (f" · {last}" if last else "")
        return self._why_stopped[1] if self._why_stopped else last if self.ok else failed

    @property
    def report(self) -> str:
        ending = self._why_stopped[0] if self._why_stopped else f"Exit status {self.status}"
        more = [f"read_job({self.id}) pages through the first 8 MB."] if self.output.clipped else []
        closing = " ".join([f"{ending}.", *self.remarks.for_model, *more])
        return f"{self.output.text().rstrip()}\n[{closing}]".lstrip("\n")

    async def run(self, show: Callable[[str], None]) -> None:
        """Never raises, and is never cancelled: `stop` ends it, and what it wrote is still taken in."""
        await self._set_up()
        watching = asyncio.create_task(self._watch(show))
        timer = self.timeout and asyncio.get_running_loop().call_later(
            self.timeout,
            self.stop,
            f"Timed out after {self.timeout:g} s. If it needs longer, raise `timeout`",
            tr("timed out", "已超时"),
        )
        ending = CommandEnded(
            self.command, None, self.sandbox is not None, self.by_user, self.interactive, self.network
        )
        try:
            await self.recorder.record_edits()
            if self.sandbox:
                await self._run_inside(self.sandbox, ending)
            else:
                await self._run_outside(ending)
        except LaunchFailed as error:
            self.stop(
                f"It could not be started ({error})", tr(f"could not start: {error}", f"无法启动：{error}")
            )
            if self.sandbox:
                self.remarks.for_model.append(WALL)
        except Dropped as refusal:
            self.stop(
                str(refusal).rstrip("."), tr("not kept: git must run outside", "未保留：git 需在沙箱外运行")
            )
        except Refusal as refusal:
            self.stop(str(refusal).rstrip("."), tr("wrote too much to review", "更改过多，无法审阅"))
        except Exception as error:
            self.stop(f"What it wrote may be lost: {(cause := explain(error))}", cause)
        finally:
            watching.cancel()
            if timer:
                timer.cancel()
        if not (self.background or self.is_aside) and (self.sandbox or not self.by_user):
            ending.status = self.exit_status
            self.recorder.log.record(ending)
        self.output.end()
        if self.copy_to:
            await asyncio.to_thread(self.copy_to.close)
        if self.output.clipped or self.background:
            await self.save_output()

    async def run_until_cancelled(self, show: Callable[[str], None]) -> None:
        """Cancelling this stops the command, and waits until what it wrote is taken in."""
        running = asyncio.create_task(self.run(show))
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            self.stop("The user interrupted it")
            await asyncio.shield(running)
            raise

    async def _set_up(self) -> None:
        if not self.setup:
            return
        try:
            with_aliases = self.by_user and not self.sandbox  # a check runs alike for the user and the agent
            prelude = await self.setup.prelude(self.sandbox, self.environment, self._stop, with_aliases)
        except Exception as error:
            self.stop(f"It could not be started ({(cause := explain(error))})", cause)
        else:
            self._prelude = "\n".join(filter(None, (prelude.script, self.first)))
            self.environment = prelude.environment
            self.remarks.for_model += prelude.for_model
            self.remarks.for_user += prelude.for_user

    async def _execute(self, launch: Launch) -> None:
        launch = replace(launch, streams=self.streams)
        if self._stop.is_set():  # during the set-up
            self._prelude = "exit 130"
        self.status = await run_process(
            self.command, self.changes.project, launch, self._take, self._stop, self._prelude, self._note_pid
        )

    def _note_pid(self, pid: int) -> None:
        self.pid = pid

    def _take(self, data: bytes) -> None:
        self.output.add(data)
        if self.copy_to:
            self.copy_to.add(data)

    async def _watch(self, show: Callable[[str], None]) -> None:
        shown, ticks = 0, 0
        while True:
            await asyncio.sleep(_SHOW_EVERY_S * (4 if self.background else 1))
            # Review may open a recheck's output at any time, so that is sent again now and then.
            if shown != self.output.size or (self.hunks != "all" and ticks % 4 == 0):
                shown = self.output.size
                show(self.output.last_lines(_LIVE_LINES if self.hunks == "all" else _RECHECK_LINES))
            if self.sandbox and (ticks := ticks + 1) % 4 == 0:
                space = await asyncio.to_thread(shutil.disk_usage, self.sandbox.folder)
                if space.free < min(_LEAST_FREE_BYTES, space.total // 50):
                    self.stop(
                        "Stopped: the sandbox's disk is full; use outside=true", tr("disk full", "磁盘已满")
                    )

    async def save_output(self) -> None:
        await asyncio.to_thread(spool.append, self.spool_file, self.output.take_unsaved())

    def _enter(self, sandbox: Sandbox, check: Observation | None) -> SandboxRun:
        if check:
            check.look_at_disk()
        with self.changes.lock:
            instead = None
            if self.hunks != "all":
                instead = preview_apply(self.changes, only_accepted=self.hunks == "accepted", store=True)
            if check:
                check.begin(instead)
            return sandbox.enter(self.environment, self.network, self.command, instead, self.adjust)

    async def _run_inside(self, sandbox: Sandbox, ending: CommandEnded) -> None:
        check, again = None if self.background or self.is_aside else Observation(self.recorder), True
        loop = asyncio.get_running_loop()
        while again:
            run = await asyncio.to_thread(self._enter, sandbox, check)
            run.courier.on_missed = lambda paths: loop.call_soon_threadsafe(self.on_missed, paths)
            again = is_whole = False
            try:
                await self._execute(run.launch)
                refusals = await asyncio.to_thread(sandbox.backend.refusals, run.folder)
                is_whole = True
                if check:
                    await asyncio.to_thread(check.end)
                    ending.view, ending.disturbed = check.view, check.disturbed or bool(run.layers.delivered)
                    if self.by_user:
                        rewritten = await asyncio.to_thread(check.rewritten, run.layers.upper)
                        ending.dropped = storable_paths(rewritten[:MOST_PATHS])
                if FOREIGN_FILE.search(self.output.text()) and not self._stop.is_set():
                    again = await asyncio.to_thread(sandbox.layer.stand_in_for_foreign)
            finally:
                keep = is_whole and not again and self.keeps_writes and not self.by_user
                harvest = await asyncio.to_thread(sandbox.leave, run, self.label, keep=keep)
            if again:  # nothing of the first try was kept
                self.output.clear()
        pending = {change.path for change in await asyncio.to_thread(self.changes.changes)}
        self.changed = harvest.changed
        self.remarks.add_harvest(harvest, pending)
        self.remarks.add_closed(sandbox.closed, self.changes.project)
        self.remarks.add_git_revert(self.command, harvest, pending)
        if sandbox.is_in_use and any("cache" not in row for row in harvest.built):
            self.remarks.for_model.append("A job that is already running needs a restart to see that output.")
        self.remarks.for_model += hints_for(
            self.command, self.status, self.output.text(), refusals, self.network
        )
        self.remarks.for_model += await asyncio.to_thread(hints_for_tmp, self.changes, self.output.text())

    async def _run_outside(self, ending: CommandEnded) -> None:
        if self.is_aside:
            await self._execute(Launch(self.environment))
            return
        pending = len(await asyncio.to_thread(self.changes.changes))
        ending.missed_changes = bool(pending)
        self.remarks.add_unseen(pending, sorted(self.changes.outputs))
        if self.background:
            self.remarks.for_user.append(
                tr("What a background job wrote cannot be undone.", "后台任务写入的内容无法撤销。")
            )
            await self._execute(Launch(self.environment))
        else:
            watch = await asyncio.to_thread(Watch, self.changes)
            await self._execute(Launch(self.environment))
            difference = await asyncio.to_thread(watch.finish)
            ending.written = storable_paths(difference.changed)
            self.remarks.add_changed_outside(difference)
        await asyncio.to_thread(outputs.yield_to_disk, self.changes)
        if self.after_outside:
            await self.after_outside(self)
