"""A session as one client has it: the connection, the folded state and the pending changes."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from zhiling_tui.agent.model_in_use import other_model_warning
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.owner import Owner
from zhiling_tui.sessions.results import Result
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.sessions.store import LogContents, SessionFiles
from zhiling_tui.settings.load import load_settings
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.connection import Connection
from zhiling_tui.worker.errors import Elsewhere, Unresponsive, WorkerGone
from zhiling_tui.worker.pending import PendingView

_FOLLOW_S = 1  # as often as streamed text reaches the log
_TAKE_BACK_S = 8


class Client:
    """Keeps a session's state current from its worker's events, and sends it commands.

    Call one of `connect`, which fails when the worker does, and `stay_connected`, which starts another.
    """

    def __init__(self, files: SessionFiles) -> None:
        self.files = files
        self.state = SessionState(files.id)
        self.pending = PendingView(files)
        self.listeners: list[Callable[[ev.Event], None]] = []  # called once `state` includes the event
        self.loaded = asyncio.Event()  # the log has been read
        self.elsewhere = ""  # the other host that has the session, which is read-only meanwhile
        self._wanted = True  # not after it was handed to another host, until the user does something here
        self._failure: Exception | None = None  # why no more events will come
        self._changed = asyncio.Event()
        self._pending_stale = asyncio.Event()
        self._connection: asyncio.Future[Connection]
        self._connecting: asyncio.Task[None] | None = None
        self._following: asyncio.Task[None] | None = None

    async def connect(self, on_load: Callable[[list[ev.Event]], object] = lambda events: None) -> None:
        """Read the log, for `on_load`, and attach to the worker, starting one if there is none."""
        stored = await self._load()
        on_load(stored.events)
        connection = await Connection.open(self.files, stored.end, self._receive)
        self._expect_connection()
        self._connection.set_result(connection)
        self._connecting = asyncio.create_task(self._hold(connection))
        self._connecting.add_done_callback(lambda _: connection.close())

    def stay_connected(self, on_load: Callable[[list[ev.Event]], None], on_move: Callable[[], None]) -> None:
        """Connect in the background, and again after every drop. Faults arrive as `Notice` events.

        `on_load` gets the whole log each time, and `on_move` is called when `elsewhere` changes.
        `pending` is kept current too.
        """
        self._on_load, self._on_move = on_load, on_move
        self.pending.listeners.append(self._count_pending)
        self._following = asyncio.create_task(self._follow_pending())
        self._start_connecting()

    async def request(self, command: do.Command) -> Result | None:
        """Send any command of the protocol. Raises `UserError` if it was refused."""
        if self._failure:
            raise self._failure
        if not self._wanted:
            self._wanted = True
            deadline = time.monotonic() + _TAKE_BACK_S
            while self.elsewhere and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        if self._following and self._connecting and self._connecting.done():
            self._start_connecting()
        return await (await asyncio.shield(self._connection)).request(command)

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for events to make the condition true. Raises `UserError` if the connection ends first."""
        while not condition():
            if self._failure:
                raise self._failure
            await self._changed.wait()

    def give_up(self, failure: Exception) -> None:
        """Hang up at once. The worker drops any command of ours that it has not begun."""
        self._connection.result().give_up(failure)

    def close(self) -> None:
        """Leave the session. Its turn and its jobs go on."""
        self._end(UserError(tr("The session was closed.", "会话已关闭。")))
        for task in (self._connecting, self._following):
            if task:
                task.cancel()

    async def _load(self) -> LogContents:
        stored = await asyncio.to_thread(self.files.read)
        self.state = self.files.fold(stored.events)
        self.loaded.set()
        return stored

    async def _hold(self, connection: Connection) -> None:
        await connection.closed.wait()
        self._end(connection.failure)

    def _end(self, failure: Exception) -> None:
        self._failure = self._failure or failure
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    def _expect_connection(self) -> None:
        self._connection = asyncio.get_running_loop().create_future()

    def _start_connecting(self) -> None:
        self._expect_connection()
        self._connecting = asyncio.create_task(self._keep_connecting())

    async def _keep_connecting(self) -> None:
        """After a drop, or the worker's death, everything is read again from the log."""
        handed_to = ""
        try:
            while True:
                stored = await self._load()
                self._on_load(stored.events)
                self._wake()
                self._pending_stale.set()
                connection = await self._connect_here(stored.end, handed_to)
                self._connection.set_result(connection)
                try:
                    with contextlib.suppress(UserError, OSError):
                        await connection.request(do.Reload())
                        await self._warn_of_other_model()
                    await connection.closed.wait()
                    if not isinstance(connection.failure, WorkerGone | Unresponsive):
                        self._receive(ev.Notice(explain(connection.failure), "error"))
                finally:
                    connection.close()
                self._expect_connection()
                handed_to = connection.handed_to
                await asyncio.sleep(0.2)
        except Exception as error:
            self.loaded.set()
            self._connection.set_exception(UserError(explain(error)))
            self._receive(ev.Notice(str(self._connection.exception()), "error"))

    async def _warn_of_other_model(self) -> None:
        loaded = await asyncio.to_thread(load_settings, self.files.project)
        if await asyncio.to_thread(other_model_warning, loaded.settings, self.state):
            await self.request(do.Reload())  # the settings may only be newer than the worker's copy
        if warning := await asyncio.to_thread(other_model_warning, loaded.settings, self.state):
            self._receive(ev.Notice(warning, "warning"))

    async def _open_once_it_answers(self, offset: int) -> Connection:
        """While the worker does not answer, requests are refused, so that none takes effect much later."""
        try:
            return await Connection.open(self.files, offset, self._receive)
        except Unresponsive as refusal:
            self._connection.set_exception(refusal)
            self._receive(ev.Notice(str(self._connection.exception()), "error"))
        try:
            while True:
                await asyncio.sleep(_FOLLOW_S)
                with contextlib.suppress(Unresponsive):
                    connection = await Connection.open(self.files, offset, self._receive)
                    self._receive(ev.Notice(tr("The session answers again.", "会话已恢复响应。")))
                    return connection
        finally:
            self._expect_connection()

    async def _connect_here(self, offset: int, handed_to: str) -> Connection:
        self._wanted = not handed_to
        while True:
            try:
                if not self._wanted:
                    raise Elsewhere(self.files, handed_to)
                return await self._open_once_it_answers(offset)
            except Elsewhere as refusal:
                self._connection.set_exception(refusal)
                self._connection.exception()  # or asyncio complains, when no request comes
                self.elsewhere = refusal.host
            self._on_move()
            try:
                offset = await self._follow_log(offset)
            finally:
                self._expect_connection()
                self.elsewhere = ""
            self._on_move()

    async def _follow_log(self, offset: int) -> int:
        """Until the other host's worker ends. Returns how far it read."""
        while True:
            await asyncio.sleep(_FOLLOW_S)
            owner, news = await asyncio.to_thread(self._look, offset)
            offset = news.end
            for event in news.events:
                self._receive(event)
            if self._wanted and (owner is None or owner.here):
                return offset

    def _look(self, offset: int) -> tuple[Owner | None, LogContents]:
        if self._wanted:
            self.files.ask_for_hand_over()
        return self.files.owner(), self.files.read(offset)

    def _receive(self, event: ev.Event) -> None:
        self.state.apply(event)
        if isinstance(event, ev.PendingChanged) or (self.state.parent and isinstance(event, ev.ToolFinished)):
            self._pending_stale.set()
        for listener in list(self.listeners):
            listener(event)
        self._wake()

    async def _follow_pending(self) -> None:
        while await self._pending_stale.wait():
            self._pending_stale.clear()
            with contextlib.suppress(UserError, OSError):  # the worker reports it
                await self.pending.refresh()

    def _count_pending(self) -> None:
        if self.state.parent:  # only the parent's log counts the changes that they share
            self.state.pending = sum(not change.moved_to for change in self.pending.changes)
