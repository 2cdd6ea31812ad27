"""A client's view of the pending changes."""

import asyncio
from collections.abc import Callable

from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.sessions.store import SessionFiles


class PendingView:
    """A read-only copy of a session's changeset, as of the last `refresh`. Only the worker writes it."""

    def __init__(self, files: SessionFiles) -> None:
        self.changeset: Changeset | None = None
        self.changes: list[Change] = []
        self.outputs: list[OutputRow] = []
        self.listeners: list[Callable[[], None]] = []  # called after each refresh
        self._files = files
        self._in_order = asyncio.Lock()

    def read(self) -> Changeset:
        return Changeset(self._files.project, self._files.changes, read_only=True)

    async def refresh(self) -> Changeset:
        async with self._in_order:
            self.changeset = await asyncio.to_thread(self.read)
            self.changes = self.changeset.changes()
            self.outputs = [output for _, output in sorted(self.changeset.outputs.items())]
            for listener in list(self.listeners):
                listener()
            return self.changeset
