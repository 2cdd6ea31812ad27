"""Talking to a session's worker, starting one if there is none."""

import asyncio
import atexit
import contextlib
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

import msgspec

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.settings.load import load_settings
from zhiling_tui.worker import protocol as do

CONNECT_S = 30
_END_S = 10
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


def _find_socket(files: SessionFiles) -> str | None:
    start_worker(files)
    if (process := _starting.pop(files.main, None)) and process.stdout:
        with process.stdout:
            report = process.stdout.readline()
        if not report:
            raise WorkerGone
        _checked(msgspec.json.decode(report, type=do.Done))
    owner = files.owner()
    if owner and not owner.here:
        raise Elsewhere(files, owner.host)
    return owner.socket if owner else None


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
        on_event: Callable[[ev.AnyEvent], None],
    ) -> None:
        self.closed = asyncio.Event()
        self.failure: Exception = WorkerGone()  # why, once it is closed
        self.handed_to = ""
        self._writer = writer
        self._waiting: deque[asyncio.Future[do.Done | None]] = deque()
        self._reading = asyncio.create_task(self._read(reader, on_event))

    @classmethod
    async def open(
        cls, files: SessionFiles, offset: int, on_event: Callable[[ev.AnyEvent], None]
    ) -> "Connection":
        """When this returns, `on_event` has had everything in the log from `offset`."""
        deadline = time.monotonic() + CONNECT_S
        while time.monotonic() < deadline:
            if socket := await asyncio.to_thread(_find_socket, files):
                # A worker that is just ending refuses or drops us; the next round starts another.
                with contextlib.suppress(OSError, WorkerGone):
                    streams = await asyncio.open_unix_connection(socket, limit=do.LINE_LIMIT)
                    connection = cls(*streams, on_event)
                    await connection.request(do.Attach(files.id, offset))
                    return connection
            await asyncio.sleep(0.02)
        raise UserError(
            tr(
                f"The process of session {files.id} does not answer. End it (see {files.owner_file}).",
                f"会话 {files.id} 的进程没有响应。其进程号见 {files.owner_file}，请结束它。",
            )
        )

    async def request(self, command: do.Command) -> str:
        if self.closed.is_set():
            raise self.failure
        line = ev.encode(command)
        self._waiting.append(answer := asyncio.get_running_loop().create_future())
        self._writer.write(line)
        if (done := await answer) is None:
            raise self.failure
        return _checked(done)

    def close(self) -> None:
        self._writer.close()

    async def _read(self, reader: asyncio.StreamReader, on_event: Callable[[ev.AnyEvent], None]) -> None:
        try:
            while (line := await _next_line(reader)).endswith(b"\n"):
                try:
                    message = _decode(line)
                except msgspec.DecodeError:
                    continue  # from a newer worker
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
