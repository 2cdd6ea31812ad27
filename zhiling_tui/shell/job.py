"""One command from its start to its report, in the sandbox or outside it."""

import asyncio
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from zhiling_tui.base.errors import Refusal, explain
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.applying.outside import Watch
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.wording import listed, named
from zhiling_tui.shell import spool
from zhiling_tui.shell.output import Output
from zhiling_tui.shell.process import LaunchFailed, run_process
from zhiling_tui.shell.sandbox import Sandbox

_SHOW_EVERY_S, _LIVE_LINES, _LEAST_FREE_BYTES = 0.15, 5, 128 * 2**20
_FOREIGN_FILE = re.compile("Value too large for (defined )?data type|EOVERFLOW|对已?定义的数据类型.*过大")
_WALLED_IN = re.compile(
    "Read-only file system|readonly file|只读文件系统|EROFS|Network is unreachable|网络不可达|"
    "ENETUNREACH|EAI_AGAIN|(Could ?n[o']t|Unable to|Failed to) resolve|name resolution|域名解析|"
    "Name or service not known|ProxyError|"
    "no new privileges|Unable to contact slurm|Cannot connect to the Docker|cross-device link",
    re.IGNORECASE,
)
# Some of these fail on a read-only .git without saying why.
_GIT_WRITES = re.compile(
    r"\bgit (add|am|cherry-pick|checkout|commit|merge|mv|rebase|reset|restore|rm|stash)\b"
)
_GIT_UNDOES = re.compile(r"\bgit (checkout(?! -b)|reset|restore|stash)\b")
_UNDO = (
    "But to take back your own change, edit the file back: outside, git would leave your pending changes "
    "and drop the user's uncommitted ones."
)
_FOREIGN = "A large file of another owner or group cannot be written in the sandbox. Use outside=true."
_WALL = (
    "The sandbox may be the cause: it has no network or credentials, and only the project (not .git) and "
    "/tmp can be written. If so, call again with outside=true, which asks the user."
)


class Sink(Protocol):
    """Something that takes a copy of a command's output as it arrives."""

    def add(self, data: bytes) -> None: ...
    def close(self) -> None: ...


@dataclass
class Job:
    """One shell command, from its start to its report."""

    id: str
    command: str
    changes: Changeset
    sandbox: Sandbox | None
    environment: dict[str, str]
    output: Output
    spool_file: Path
    timeout: float | None = None
    label: str = ""
    background: bool = False
    copy_to: Sink | None = None
    status: int | None = None
    remarks: list[str] = field(default_factory=list)  # for the model
    notices: list[str] = field(default_factory=list)  # for the user
    _stop: asyncio.Event = field(default_factory=asyncio.Event)
    _why_stopped: tuple[str, str] | None = None

    def stop(self, for_model: str = "Stopped", for_user: str = "") -> None:
        self._why_stopped = self._why_stopped or (for_model, for_user or tr("stopped", "已停止"))
        self._stop.set()

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self._why_stopped

    @property
    def summary(self) -> str:
        last = one_line(self.output.last_lines(1).strip("= "), 60)
        failed = tr(f"exit {self.status}", f"退出码 {self.status}") + (f" · {last}" if last else "")
        return self._why_stopped[1] if self._why_stopped else last if self.ok else failed

    @property
    def report(self) -> str:
        ending = self._why_stopped[0] if self._why_stopped else f"Exit status {self.status}"
        more = [f"read_job({self.id}) pages through the first 8 MB."] if self.output.clipped else []
        return f"{self.output.text().rstrip()}\n[{' '.join([f'{ending}.', *self.remarks, *more])}]".lstrip(
            "\n"
        )

    async def run(self, show: Callable[[str], None]) -> None:
        """Never raises, and is never cancelled: `stop` ends it, and what it wrote is still taken in."""
        watching = asyncio.create_task(self._watch(show))
        timer = self.timeout and asyncio.get_running_loop().call_later(
            self.timeout,
            self.stop,
            f"Timed out after {self.timeout:g} s. If it needs longer, raise `timeout`",
            tr("timed out", "已超时"),
        )
        try:
            if self.sandbox:
                await self._run_inside(self.sandbox)
            else:
                await self._run_outside()
                await asyncio.to_thread(outputs.yield_to_disk, self.changes)
        except LaunchFailed as error:
            self.stop(
                f"It could not be started ({error})", tr(f"could not start: {error}", f"无法启动：{error}")
            )
            self.remarks += [_WALL] if self.sandbox else []
        except Refusal as refusal:
            self.stop(str(refusal).rstrip("."), tr("wrote too much to review", "更改过多，无法审阅"))
        except Exception as error:
            self.stop(f"What it wrote may be lost: {(cause := explain(error))}", cause)
        finally:
            watching.cancel()
            if timer:
                timer.cancel()
        self.output.end()
        if self.copy_to:
            await asyncio.to_thread(self.copy_to.close)
        if self.output.clipped or self.background:
            await self.save_output()

    async def _execute(self, environment: dict[str, str], view: dict[str, Any] | None) -> None:
        self.status = await run_process(
            self.command, self.changes.project, environment, view, self._take, self._stop
        )

    def _take(self, data: bytes) -> None:
        self.output.add(data)
        if self.copy_to:
            self.copy_to.add(data)

    async def _watch(self, show: Callable[[str], None]) -> None:
        shown, ticks = 0, 0
        while True:
            await asyncio.sleep(_SHOW_EVERY_S * (4 if self.background else 1))
            if shown != self.output.size:
                shown = self.output.size
                show(self.output.last_lines(_LIVE_LINES))
            if self.sandbox and (ticks := ticks + 1) % 4 == 0:
                space = await asyncio.to_thread(shutil.disk_usage, self.sandbox.folder)
                if space.free < min(_LEAST_FREE_BYTES, space.total // 50):
                    self.stop(
                        "Stopped: the sandbox's disk is full; use outside=true", tr("disk full", "磁盘已满")
                    )

    async def save_output(self) -> None:
        await asyncio.to_thread(spool.append, self.spool_file, self.output.take_unsaved())

    async def _run_inside(self, sandbox: Sandbox) -> None:
        again = True
        while again:
            run, again = await asyncio.to_thread(sandbox.enter, self.environment), False
            try:
                await self._execute(run.environment, run.view)
                if _FOREIGN_FILE.search(self.output.text()) and not self._stop.is_set():
                    again = await asyncio.to_thread(sandbox.layer.stand_in_for_foreign)
            finally:
                harvest = await asyncio.to_thread(sandbox.leave, run, self.label, keep=not again)
            if again:  # nothing of the first try was kept
                self.output.clear()
        pending = {change.path for change in await asyncio.to_thread(self.changes.changes)}
        told = (
            ([path for path in harvest.changed if path in pending], "Now pending the user's review: {}."),
            ([path for path in harvest.changed if path not in pending], "No longer pending: {}."),
            (harvest.clashed, "Also changed while it ran, so check for conflict markers: {}."),
            (
                [row for row in harvest.built if "cache" not in row],
                "Ignored output, kept for later commands: {}.",
            ),
            (harvest.raced, "Also changed on disk while it ran, so held for the user to check: {}."),
            (harvest.unreadable, "Left as they are, since they cannot be read and so not restored: {}."),
            (harvest.left_out, "Not kept, since .git cannot be changed in the sandbox: {}."),
        )
        self.remarks += [sentence.format(named(paths, 20)) for paths, sentence in told if paths]
        if _FOREIGN_FILE.search(text := self.output.text()):
            self.remarks.append(_FOREIGN)
        elif _WALLED_IN.search(text) or (self.status and _GIT_WRITES.search(self.command)):
            self.remarks += [_WALL, _UNDO] if _GIT_UNDOES.search(self.command) else [_WALL]
        if names := listed(harvest.unreadable):
            self.notices.append(
                tr(f"Left as it is, since it cannot be read: {names}.", f"{names} 无法读取，因此保持原样。")
            )
        if names := listed(harvest.raced):
            self.notices.append(
                tr(
                    f"{names} also changed on disk while the command ran. Check it in review.",
                    f"命令运行期间，磁盘上的 {names} 也有变化，请在审阅中检查。",
                )
            )
        if harvest.clashed:
            names = listed(harvest.clashed)
            self.notices.append(
                tr(
                    f"A command and an edit both changed {names}. Check it in review.",
                    f"命令与编辑同时改动了 {names}，请在审阅中检查。",
                )
            )

    async def _run_outside(self) -> None:
        if pending := len(await asyncio.to_thread(self.changes.changes)):
            self.remarks.append("It ran on the files on disk, WITHOUT your pending changes.")
            files = count_files(pending)
            self.notices.append(
                tr(
                    f"That ran without the pending changes ({files}).",
                    f"该命令运行时不含待审阅的更改（{files}）。",
                )
            )
        if built := [row for row in sorted(self.changes.outputs) if "cache" not in row]:
            self.remarks.append(f"It did not see what was built in the sandbox: {named(built, 20)}.")
        if self.background:
            self.notices.append(
                tr("What a background job wrote cannot be undone.", "后台任务写入的内容无法撤销。")
            )
            return await self._execute(self.environment, None)
        watch = await asyncio.to_thread(Watch, self.changes)
        await self._execute(self.environment, None)
        found = await asyncio.to_thread(watch.finish)
        if found.changed:
            self.remarks.append(f"It changed on disk: {named(found.changed, 20)}.")
            names = listed(found.changed, 6)
            if found.moved_head:
                told = tr(
                    f"It changed {names}; git takes that back.", f"它改动了 {names}，如需还原请用 git。"
                )
            elif found.changed == found.unsaved:
                told = tr(f"It changed {names}.", f"它改动了 {names}。")
            else:
                told = tr(
                    f"It changed {names}; /undo takes that back.", f"它改动了 {names}，可用 /undo 撤销。"
                )
            self.notices.append(told)
        if found.unsaved:
            names = listed(found.unsaved)
            self.notices.append(
                tr(
                    f"Cannot be undone, as no copy was kept: {names}.",
                    f"以下文件没有备份，无法撤销：{names}。",
                )
            )
        if found.unwatched:
            names = listed([folder or os.curdir for folder in found.unwatched])
            self.notices.append(
                tr(f"Too large to watch for changes: {names}.", f"以下文件夹过大，未检查改动：{names}。")
            )
        return None
