"""The user's verdicts on the pending changes, carried out and told to both the user and the model."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.changes.apply import Outcome, apply, recover
from zhiling_tui.changes.store import Changeset
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog

T = TypeVar("T")


class Review:
    def __init__(self, changes: Changeset, log: SessionLog) -> None:
        self.changes = changes
        self._log = log
        self._announced: object = None

    async def announce(self) -> None:
        """Tell the clients, if the changeset is not what they last heard."""
        changes = await asyncio.to_thread(self.changes.changes)
        files = sum(not change.moved_to for change in changes)
        if changes != self._announced and (changes or self._log.state.pending):
            self._log.record(ev.PendingChanged(files))
        self._announced = changes

    async def change(self, work: Callable[[Changeset], T]) -> T:
        try:
            return await asyncio.to_thread(work, self.changes)
        finally:
            await self.announce()

    async def write(self, work: Callable[[Changeset], Outcome]) -> str:
        """Apply, undo or redo. It is seen through even if the turn is interrupted meanwhile."""

        async def write_and_tell() -> str:
            outcome = await self.change(work)
            if outcome.for_model:
                self._tell(outcome.for_user, outcome.for_model)
            return outcome.for_user

        return await asyncio.shield(write_and_tell())

    async def apply_automatically(self) -> None:
        if self._log.state.pending:
            await self.write(lambda changes: apply(changes, automatic=True))

    async def discard(self, paths: list[str] | None) -> str:
        dropped = await self.change(lambda changes: changes.discard(paths))
        if not dropped:
            return tr("Nothing is pending.", "没有待审阅的更改。")
        files = count_files(len(dropped))
        for_user = tr(f"Discarded the changes to {files}.", f"已放弃对 {files}的更改。")
        self._tell(for_user, f"The user discarded your changes to: {', '.join(dropped[:50])}.")
        return for_user

    async def recover(self) -> None:
        if report := await self.change(recover):
            self._log.record(ev.Notice(report, "warning"))

    def _tell(self, for_user: str, for_model: str) -> None:
        self._log.record(ev.Notice(for_user))
        self._log.record(ev.Note(for_model))
