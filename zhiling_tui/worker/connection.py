"""One socket to a worker: commands go out, and their outcomes and the events come back."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable

import msgspec

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.owner import is_stopped
from zhiling_tui.sessions.results import Result
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.errors import Unresponsive, WorkerGone
from zhiling_tui.worker.launch import find_worker

CONNECT_S = 30
# Heartbeats that a worker may miss. One that is not known to be stopped may only be short of CPU.
MISSED_IF_STOPPED, MISSED_AT_MOST = 2, 15
_decode = msgspec.json.Decoder(ev.AnyEvent | do.Done | do.HandedOver).decode


async def _next_line(reader: asyncio.StreamReader) -> bytes:
    try:
        return await reader.readline()
    except ConnectionError:
        return b""


class Connection:
    """An open socket to a worker. Events go to `on_event` in order, until `closed` is set."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        pid: int,
        on_event: Callable[[ev.Event], None],
    ) -> None:
        self.closed = asyncio.Event()
        self.failure: Exception = WorkerGone()  # why, once it is closed
        self.handed_to = ""
        self._writer = writer
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[do.Done | None]] = {}  # by the command's number
        self._reading = asyncio.create_task(self._read(reader, on_event))
        self._missed = 0  # heartbeats, since the worker's last line
        self._watching = asyncio.create_task(self._watch(pid))

    @classmethod
    async def open(
        cls, files: SessionFiles, offset: int, on_event: Callable[[ev.Event], None]
    ) -> "Connection":
        """When this returns, `on_event` has had everything in the log from `offset`."""
        deadline = time.monotonic() + CONNECT_S
        while time.monotonic() < deadline:
            if owner := await asyncio.to_thread(find_worker, files):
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
            done.check()
        except BaseException:
            self.close()
            raise

    async def request(self, command: do.Command) -> Result | None:
        done = await self._exchange(command)
        done.check()
        result: Result | None = done.result
        return result

    async def _exchange(self, command: do.Command) -> do.Done:
        if self.closed.is_set():
            raise self.failure
        line = ev.encode(command)
        answer: asyncio.Future[do.Done | None] = asyncio.get_running_loop().create_future()
        self._waiting[next(self._numbers)] = answer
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

    async def _read(self, reader: asyncio.StreamReader, on_event: Callable[[ev.Event], None]) -> None:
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
                elif not (answer := self._waiting.pop(message.number)).done():
                    answer.set_result(message)
        except Exception as error:
            self.failure = error
        finally:
            self.closed.set()
            self._watching.cancel()
            self._writer.close()
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(None)
