"""The open session as the screen knows it: its state, kept current by its worker. No widget in here."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable

from zhiling_tui.agent.model_in_use import other_model_warning
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.owner import Owner
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.sessions.store import LogContents, SessionFiles
from zhiling_tui.settings.load import load_settings
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.client import Connection, Elsewhere, Unresponsive, WorkerGone

_FOLLOW_S = 1  # as often as streamed text reaches the log
_TAKE_BACK_S = 8


class Link:
    def __init__(
        self,
        files: SessionFiles,
        on_load: Callable[[list[ev.AnyEvent]], None],
        on_event: Callable[[ev.AnyEvent], None],
        on_move: Callable[[], None],
    ) -> None:
        self.files = files
        self.state = SessionState(files.id)
        self.elsewhere = ""  # the other host that has the session, which is read-only meanwhile
        self.last_notice = ""
        self.changeset: Changeset | None = None  # for reading; only the worker writes
        self.changes: list[Change] = []
        self.outputs: list[OutputRow] = []
        self.change_listeners: list[Callable[[], None]] = []
        self.loaded = asyncio.Event()
        self._wanted = True  # not after it was handed to another host, until the user does something here
        self._on_load = on_load
        self._on_event = on_event
        self._on_move = on_move
        self._connection: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
        self._reading_changes = asyncio.Lock()
        self._changes_stale = asyncio.Event()
        self._tasks = [
            asyncio.create_task(self._stay_connected()),
            asyncio.create_task(self._follow_changes()),
        ]

    async def request(self, command: do.Command) -> str:
        """The worker's line for the user. Raises `UserError` if the command was refused."""
        if not self._wanted:
            self._wanted = True
            deadline = time.monotonic() + _TAKE_BACK_S
            while self.elsewhere and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        if self._tasks[0].done():
            self._connection = asyncio.get_running_loop().create_future()
            self._tasks[0] = asyncio.create_task(self._stay_connected())
        return await (await asyncio.shield(self._connection)).request(command)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _stay_connected(self) -> None:
        """After a drop, or the worker's death, everything is read again from the log."""
        handed_to = ""
        try:
            while True:
                stored = await asyncio.to_thread(self.files.read)
                self.state = self.files.fold(stored.events)
                self._on_load(stored.events)
                self.loaded.set()
                self._changes_stale.set()
                connection = await self._connect(stored.end, handed_to)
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
                self._connection = asyncio.get_running_loop().create_future()
                handed_to = connection.handed_to
                await asyncio.sleep(0.2)
        except Exception as error:
            self.loaded.set()
            self._connection.set_exception(UserError(explain(error)))
            self._receive(ev.Notice(str(self._connection.exception()), "error"))

    async def _warn_of_other_model(self) -> None:
        loaded = await asyncio.to_thread(load_settings, self.files.project)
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
            self._connection = asyncio.get_running_loop().create_future()

    async def _connect(self, offset: int, handed_to: str) -> Connection:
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
                self._connection, self.elsewhere = asyncio.get_running_loop().create_future(), ""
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
        with contextlib.suppress(OSError):
            if self._wanted:
                self.files.wanted_file.write_text(f"{os.uname().nodename} {time.time()}")
        return self.files.owner(), self.files.read(offset)

    def _receive(self, event: ev.AnyEvent) -> None:
        self.state.apply(event)
        if isinstance(event, ev.Notice):
            self.last_notice = event.text
        if isinstance(event, ev.PendingChanged) or (self.state.parent and isinstance(event, ev.ToolFinished)):
            self._changes_stale.set()
        self._on_event(event)

    async def _follow_changes(self) -> None:
        while await self._changes_stale.wait():
            self._changes_stale.clear()
            await self.read_changes()

    async def read_changes(self) -> None:
        async with self._reading_changes:
            try:
                self.changeset = await asyncio.to_thread(
                    Changeset, self.files.project, self.files.changes, read_only=True
                )
            except (UserError, OSError):
                return  # the worker reports it
            self.changes = self.changeset.changes()
            self.outputs = [output for _, output in sorted(self.changeset.outputs.items())]
            if self.state.parent:  # only the parent's log counts the changes that they share
                self.state.pending = sum(not change.moved_to for change in self.changes)
            for listener in list(self.change_listeners):
                listener()
