"""Driving a session from a program. The screen and the command line come in this way too.

docs/python.md describes it.
"""

import asyncio
import contextlib
import os
from collections import deque
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import cast

from zhiling_tui.base.errors import UsageError, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.wording import describe
from zhiling_tui.sessions import events
from zhiling_tui.sessions.events import Event
from zhiling_tui.sessions.results import Applied, Branched, Discarded, Interrupted, Result, Reversed
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.sessions.store import SessionFiles, find_session
from zhiling_tui.worker import protocol as commands
from zhiling_tui.worker.client import Client
from zhiling_tui.worker.launch import ends_with_this_process, start_worker

__all__ = [
    "Session",
    "UserError",
    "commands",
    "describe",
    "ends_with_this_process",
    "events",
    "request_once",
    "start_worker",
]


class Session(Client):
    """One conversation with the agent, and its pending changes.

    The work is done by the session's worker process, so it goes on after this object is closed.
    """

    def __init__(self, files: SessionFiles) -> None:
        super().__init__(files)
        self._unread: deque[Event] = deque(maxlen=0)  # only a session from `open` keeps them

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, project: str | os.PathLike[str] = ".", id: str | None = None
    ) -> AsyncIterator["Session"]:
        """A new session in the project's folder, or the one with this id. Use it with `async with`."""
        session = cls(await asyncio.to_thread(_find, project, id))
        session._unread = deque()
        session.listeners.append(session._unread.append)
        with contextlib.closing(session):
            await session.connect()
            yield session

    @property
    def id(self) -> str:
        return self.files.id

    @property
    def settled(self) -> bool:
        """Nothing more will happen by itself: the work has ended, or it waits for an answer."""
        return self.state.status == "idle" or self.state.only_waiting

    async def send(
        self, text: str, *, mode: str = "", apply: bool = False, allow_shell: bool = False
    ) -> None:
        """Start a turn, or steer the one that runs. A request that waits is cancelled."""
        await self.request(
            commands.Send(text, mode, cancel_request=True, apply=apply, allow_shell=allow_shell)
        )

    async def answer(
        self,
        answer: str,
        note: str = "",
        *,
        request: str = "",
        apply: bool = False,
        allow_shell: bool = False,
    ) -> None:
        """Answer the request that waits. Where several do, `request` is the id of one."""
        await self.request(commands.Answer(answer, note, request, apply=apply, allow_shell=allow_shell))

    async def events(self) -> AsyncIterator[Event]:
        """The events since `open` that were not yet read, and then new ones, until the session settles."""
        while self._unread or not self.settled:
            if self._unread:
                yield self._unread.popleft()
            else:
                await self.until(lambda: self._unread or self.settled)

    async def wait(self) -> SessionState:
        """Until the session settles. The state's `requests` and `last_turn` say how."""
        await self.until(lambda: self.settled)
        return self.state

    async def interrupt(self) -> str:
        """End the turn. Returns the text of the messages that were still queued."""
        return cast(Interrupted, await self.request(commands.Interrupt())).queued

    async def branch(self, message: str, *, with_files: bool = False) -> str:
        """Make a session that starts just before the message with this id, and return the session's id."""
        return cast(Branched, await self.request(commands.Branch(message, with_files))).session

    async def changes(self) -> list[Change]:
        """The pending changes. A rename is listed once, under its new path."""
        changeset = await asyncio.to_thread(self.read_changeset)
        return [change for change in changeset.changes() if not change.moved_to]

    def read_changeset(self) -> Changeset:
        """A read-only changeset, merged with the disk as it is now. It needs no worker."""
        from zhiling_tui.changes.follow import follow

        changeset = self.pending.read()
        follow(changeset)
        return changeset

    async def apply(
        self, paths: list[str] | None = None, *, without_undo: bool = False, commit: str = ""
    ) -> Applied:
        """Write all pending changes, or those to these paths. With a message in `commit`, commit them too."""
        command = commands.Apply(paths, without_undo=without_undo, commit=commit)
        return cast(Applied, await self.request(command))

    async def discard(self, paths: list[str] | None = None) -> Discarded:
        return cast(Discarded, await self.request(commands.Discard(paths)))

    async def undo(self) -> Reversed:
        return cast(Reversed, await self.request(commands.Undo()))

    async def redo(self) -> Reversed:
        return cast(Reversed, await self.request(commands.Redo()))


async def request_once(
    files: SessionFiles, command: commands.Command, *listeners: Callable[[Event], None]
) -> Result | None:
    """Connect for one command. The listeners get the events that it causes."""
    with contextlib.closing(Session(files)) as session:
        session.listeners += listeners
        await session.connect()
        return await session.request(command)


def _find(project: str | os.PathLike[str], id: str | None) -> SessionFiles:
    folder = Path(os.path.realpath(os.path.expanduser(project)))
    if not folder.is_dir():
        raise UsageError(tr(f"{project} is not a folder.", f"{project} 不是文件夹。"))
    return SessionFiles.new(folder) if id is None else find_session(folder, id)
