"""Talking to a session's worker, starting one if there is none."""

import asyncio
import atexit
import contextlib
import select
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

import msgspec

from zhiling_tui.base.errors import UsageError, UserError, check_install
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.owner import Owner, is_stopped
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.settings.load import load_settings
from zhiling_tui.worker import protocol as do

CONNECT_S = 30
_END_S = 10
# Heartbeats that a worker may miss. One that is not known to be stopped may only be short of CPU.
MISSED_IF_STOPPED, MISSED_AT_MOST = 2, 15
_decode = msgspec.json.Decoder(ev.AnyEvent | do.Done | do.HandedOver).decode
_starting: dict[SessionFiles, subprocess.Popen[bytes]] = {}
tied: dict[SessionFiles, subprocess.Popen[bytes]] = {}  # the foreground workers, which end with this process


class WorkerGone(UserError):
    def __init__(self) -> None:
        super().__init__(
            tr(
                "The session's process stopped. Its log and changes are safe; go on with --continue.",
                "会话进程已停止。记录和更改都还在，可用 --continue 继续。",
            )
        )


class Unresponsive(UserError):
    """The worker lives but serves nobody."""

    def __init__(self, pid: int, command_sent: bool = False) -> None:
        if is_stopped(pid):
            text = tr(
                f"The session's process ({pid}) is stopped and does not answer. "
                f"Resume it with `kill -CONT {pid}`, or end it with `kill -KILL {pid}`.",
                f"会话进程（{pid}）已被暂停，没有响应。"
                f"可用 `kill -CONT {pid}` 恢复，或用 `kill -KILL {pid}` 结束它。",
            )
        else:
            text = tr(
                f"The session's process ({pid}) does not answer. Wait, or end it with `kill -KILL {pid}`.",
                f"会话进程（{pid}）没有响应。请稍后再试，或用 `kill -KILL {pid}` 结束它。",
            )
        if command_sent:
            text += tr(
                " What you just asked for is dropped, unless it had already begun.",
                "刚才的操作如果尚未开始，就不会再执行。",
            )
        super().__init__(text)


class Elsewhere(UserError):
    def __init__(self, files: SessionFiles, host: str) -> None:
        self.host = host = one_line(host, 64)
        super().__init__(
            tr(
                f"Session {files.id} is open on {host}. Go on there, or wait until its work ends.",
                f"会话 {files.id} 正在 {host} 上运行。请到该主机继续，或等任务结束。",
            )
        )


def start_worker(files: SessionFiles) -> None:
    """Calling this early lets the worker start while the caller does."""
    files = files.main
    if files not in _starting and files.owner() is None:
        check_install()
        foreground = load_settings(files.project).settings.foreground
        # -P keeps the project's own `yaml.py` or `random.py` from being imported in place of ours.
        command = [sys.executable, "-P", "-m", "zhiling_tui.worker", str(files.project), files.id]
        process = _starting[files] = subprocess.Popen(
            command + ["foreground"] * foreground,
            cwd=files.project,
            stdin=subprocess.PIPE if foreground else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=not foreground,
            process_group=0 if foreground else None,  # ctrl+c and ctrl+z are for this process alone
        )
        if foreground:
            tied[files] = process
        threading.Thread(target=_reap, args=(files, process), daemon=True).start()


def _reap(files: SessionFiles, process: subprocess.Popen[bytes]) -> None:
    process.wait()
    if process.stdin:
        process.stdin.close()
    if tied.get(files) is process:
        del tied[files]


@atexit.register
def end_tied_workers() -> None:
    """They end by themselves too, however this process does. This waits until they have."""
    processes = list(tied.values())
    for process in processes:
        if process.stdin:
            process.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        for process in processes:
            process.wait(_END_S)


def _checked(done: do.Done) -> str:
    if done.status:
        raise (UsageError if done.status == 2 else UserError)(done.text)
    return done.text


def _find_worker(files: SessionFiles) -> Owner | None:
    start_worker(files)
    if (process := _starting.pop(files.main, None)) and process.stdout:
        with process.stdout:
            while not select.select([process.stdout], [], [], do.HEARTBEAT_S)[0]:
                if is_stopped(process.pid):
                    raise Unresponsive(process.pid)
            report = process.stdout.readline()
        if not report:
            raise WorkerGone
        _checked(msgspec.json.decode(report, type=do.Done))
    owner = files.owner()
    if owner and not owner.here:
        raise Elsewhere(files, owner.host)
    if owner and is_stopped(owner.pid):
        raise Unresponsive(owner.pid)
    return owner


async def _next_line(reader: asyncio.StreamReader) -> bytes:
    try:
        return await reader.readline()
    except ConnectionError:
        return b""


class Connection:
    """Events go to `on_event` in the order of the log; `closed` is set when no more will come."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        pid: int,
        on_event: Callable[[ev.AnyEvent], None],
    ) -> None:
        self.closed = asyncio.Event()
        self.failure: Exception = WorkerGone()  # why, once it is closed
        self.handed_to = ""
        self._writer = writer
        self._waiting: deque[asyncio.Future[do.Done | None]] = deque()
        self._reading = asyncio.create_task(self._read(reader, on_event))
        self._missed = 0  # heartbeats, since the worker's last line
        self._watching = asyncio.create_task(self._watch(pid))

    @classmethod
    async def open(
        cls, files: SessionFiles, offset: int, on_event: Callable[[ev.AnyEvent], None]
    ) -> "Connection":
        """When this returns, `on_event` has had everything in the log from `offset`."""
        deadline = time.monotonic() + CONNECT_S
        while time.monotonic() < deadline:
            if owner := await asyncio.to_thread(_find_worker, files):
                # A worker that is just ending refuses or drops us; the next round starts another.
                with contextlib.suppress(OSError, WorkerGone):
                    streams = await asyncio.open_unix_connection(owner.socket, limit=do.LINE_LIMIT)
                    connection = cls(*streams, owner.pid, on_event)
                    await connection._attach(do.Attach(files.id, offset, do.VERSION), owner.pid)
                    return connection
            await asyncio.sleep(0.02)
        raise UserError(
            tr(
                f"The process of session {files.id} does not answer. End it (see {files.owner_file}).",
                f"会话 {files.id} 的进程没有响应。其进程号见 {files.owner_file}，请结束它。",
            )
        )

    async def _attach(self, command: do.Attach, pid: int) -> None:
        try:
            done = await self._exchange(command)
            if done.version != do.VERSION:
                raise do.OtherVersion(pid, worker_is_older=done.version < do.VERSION)
            _checked(done)
        except BaseException:
            self.close()
            raise

    async def request(self, command: do.Command) -> str:
        return _checked(await self._exchange(command))

    async def _exchange(self, command: do.Command) -> do.Done:
        if self.closed.is_set():
            raise self.failure
        line = ev.encode(command)
        answer: asyncio.Future[do.Done | None] = asyncio.get_running_loop().create_future()
        self._waiting.append(answer)
        self._writer.write(line)
        if (done := await answer) is None:
            raise self.failure
        return done

    def close(self) -> None:
        self._writer.close()

    def give_up(self, failure: Exception) -> None:
        """Hang up at once. The worker drops any command of ours that it has not begun."""
        self.failure = failure
        self._writer.transport.abort()

    async def _watch(self, pid: int) -> None:
        """Counts its own wake-ups, not the time, so that being suspended ourselves blames nobody."""
        while self._missed < MISSED_AT_MOST and not (self._missed >= MISSED_IF_STOPPED and is_stopped(pid)):
            await asyncio.sleep(do.HEARTBEAT_S)
            self._missed += 1
        self.give_up(Unresponsive(pid, command_sent=bool(self._waiting)))

    async def _read(self, reader: asyncio.StreamReader, on_event: Callable[[ev.AnyEvent], None]) -> None:
        try:
            while (line := await _next_line(reader)).endswith(b"\n"):
                self._missed = 0
                try:
                    message = _decode(line)
                except msgspec.DecodeError:
                    continue  # a heartbeat, or an event that only a newer worker knows
                if isinstance(message, do.HandedOver):
                    self.handed_to = one_line(message.host, 64)
                elif not isinstance(message, do.Done):
                    on_event(message)
                elif not (answer := self._waiting.popleft()).done():
                    answer.set_result(message)
        except Exception as error:
            self.failure = error
        finally:
            self.closed.set()
            self._watching.cancel()
            self._writer.close()
            for answer in self._waiting:
                if not answer.done():
                    answer.set_result(None)


async def request_once(
    files: SessionFiles, command: do.Command, on_event: Callable[[ev.AnyEvent], None] = lambda _: None
) -> str:
    stored = await asyncio.to_thread(files.read)
    connection = await Connection.open(files, stored.end, on_event)
    try:
        return await connection.request(command)
    finally:
        connection.close()
