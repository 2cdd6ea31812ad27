"""The writing end of a session's log. Listeners hear of a finished thing only once it is on disk."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator

from zhiling_tui.base.diagnostics import logger
from zhiling_tui.base.errors import explain, os_cause
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.owner import confirm_ownership
from zhiling_tui.sessions.redaction import EventRedactor
from zhiling_tui.sessions.store import SessionFiles, Summary

FRAME_S = 0.02  # stream pieces go to listeners together, at most this often
BATCH_S = 1.0  # and to the disk this often
_GATHER_S = 0.004  # pieces that came together are read by then
_LONGEST_JOINED = 2000  # each join copies the text so far
_PIECES = (ev.Text, ev.Reasoning)
_UNLOGGED = (ev.ToolOutput, ev.Activity, ev.ModelInUse)

Listener = Callable[[bytes], None]


def _join(events: list[ev.Event], event: ev.Event) -> None:
    last = events[-1] if events else None
    alike = type(last) is type(event)
    if (
        alike
        and isinstance(event, _PIECES)
        and isinstance(last, _PIECES)
        and len(last.text) < _LONGEST_JOINED
    ):
        events[-1] = type(event)(last.text + event.text)
    else:
        events.append(event)


def _lines(events: Iterable[ev.Event]) -> bytes:
    return b"".join(map(ev.encode, events))


class SessionLog:
    """The worker's writer of a session's log. No file appears before the first message or change."""

    def __init__(self, files: SessionFiles, stored: list[ev.Event]) -> None:
        self.files = files
        self.events: list[ev.Event] = list(stored)
        self.state = files.fold(stored)
        self.keys: set[str] = set()  # the API keys to keep out of it
        self.listeners: set[Listener] = set()
        self._redactor = EventRedactor()
        self._outbox: list[ev.Event] = []
        self._unwritten: list[ev.Event] = []
        self._written_at = 0.0
        self._summary: Summary | None = None
        self.failing = False
        self._torn_at: int | None = None  # the file's size before an append that failed
        self._lock = asyncio.Lock()
        self._wake = asyncio.Event()
        self._pump = asyncio.create_task(self._keep_flushing())

    def record(self, event: ev.Event) -> None:
        """Add an event, without any key in it. The state, the file and the clients all get that copy."""
        for redacted in self._redactor.feed(event, self.keys):
            self._add(redacted)

    def _add(self, event: ev.Event) -> None:
        self._note_for_diagnosis(event)
        self.state.apply(event)
        if not isinstance(event, _UNLOGGED):
            _join(self.events, event)
        _join(self._outbox, event)
        self._wake.set()

    def _note_for_diagnosis(self, event: ev.Event) -> None:
        if not logger.handlers:
            return
        match event:
            case ev.ToolStarted() if call := self.state.open_calls.get(event.call):
                logger.info("tool call %s started: %.80r", call.id, call.name)
            case ev.ToolFinished():
                logger.info("tool call %s ended: %s", event.call, "ok" if event.ok else "failed")
            case ev.Retrying():
                logger.info("retrying the request")
            case ev.TurnEnded():
                logger.info("turn ended: %s", event.outcome)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """For work that nobody awaits. Its error is shown, and what follows still happens."""
        try:
            yield
        except Exception as error:
            self.record(ev.Notice(storable(explain(error)), "error"))

    async def subscribe(self, listener: Listener, offset: int) -> None:
        """Send what follows `offset` in the file, and from then on each new event."""
        async with self._lock:
            stored = await asyncio.to_thread(self.files.read, offset)
            listener(_lines([*stored.events, *self._unwritten]))
            self.listeners.add(listener)

    async def flush(self) -> bool:
        """Whether everything recorded so far is on disk, stream pieces aside."""
        await asyncio.shield(self._flush())
        return not self.failing

    async def close(self) -> None:
        self._pump.cancel()
        for held in self._redactor.finish(self.keys):
            self._add(held)
        self._written_at = 0
        await self.flush()

    async def _keep_flushing(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(BATCH_S if self._unwritten and self.state.worth_keeping else None):
                    await self._wake.wait()
            await asyncio.sleep(_GATHER_S)
            self._wake.clear()
            await self.flush()
            await asyncio.sleep(FRAME_S)

    async def _flush(self) -> None:
        async with self._lock:
            batch, self._outbox = self._outbox, []
            for event in batch:
                if not isinstance(event, _UNLOGGED):
                    _join(self._unwritten, event)
            finished = any(not isinstance(event, _PIECES) for event in self._unwritten)
            overdue = time.monotonic() - self._written_at >= BATCH_S
            if self.state.worth_keeping and self._unwritten and (finished or overdue):
                batch[:0] = await self._write()
            if batch:
                data = _lines(batch)
                for listener in list(self.listeners):
                    listener(data)

    async def _write(self) -> list[ev.Event]:
        """Returns a notice to send ahead of the batch, since a client may leave at the batch's end."""
        try:
            await asyncio.to_thread(self._append, _lines(self._unwritten), Summary.of(self.state))
        except OSError as error:
            with contextlib.suppress(OSError):
                await asyncio.to_thread(self._cut_torn_end)
            if not self.failing:
                cause = f"{self.files.log.parent}: {os_cause(error)}"
                message = tr(
                    f"The session cannot be saved ({cause}). It stays in memory for a day; free some space.",
                    f"会话无法保存（{cause}）。内容会在内存中保留一天，请腾出空间。",
                )
                self.failing = True
                return [ev.Notice(message, "error")]
        else:
            self._unwritten, self._written_at, self.failing = [], time.monotonic(), False
        return []

    def _cut_torn_end(self) -> None:
        if self._torn_at is not None:
            confirm_ownership()
            os.truncate(self.files.log, self._torn_at)

    def _append(self, data: bytes, summary: Summary) -> None:
        confirm_ownership()
        descriptor = os.open(self.files.log, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            if self._torn_at is not None:
                os.ftruncate(descriptor, self._torn_at)
            size = self._torn_at = os.fstat(descriptor).st_size
            if size and os.pread(descriptor, 1, size - 1) != b"\n":
                data = b"\n" + data  # a torn last line must not swallow the next record
            while data:
                data = data[os.write(descriptor, data) :]
        finally:
            os.close(descriptor)  # NFS reports a full quota only here
        self._torn_at = None
        if summary != self._summary:
            self.files.write_summary(summary)
            self._summary = summary


async def open_log(files: SessionFiles, mode: str = "agent", parent: str | None = None) -> SessionLog:
    stored = await asyncio.to_thread(files.read)
    log = SessionLog(files, stored.events)
    if not stored.events:
        log.record(ev.Session(ev.LOG_VERSION, files.id, storable(str(files.project)), mode, parent))
    if stored.torn:
        torn = tr("The log's last record was cut short and is skipped.", "会话的最后一条记录不完整，已跳过。")
        log.record(ev.Notice(torn, "warning"))
    return log
