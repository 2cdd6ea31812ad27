"""A session's sub-sessions. They live in its worker and share its changeset, each with a log of its own."""

import asyncio
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from zhiling_tui.agent.context import messages_from
from zhiling_tui.agent.review import Review
from zhiling_tui.base.paths import private_folder
from zhiling_tui.providers.messages import ModelSaid
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog, open_log
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.sessions.store import SessionFiles

_LONGEST_REPORT = 30_000


class SubSession(Protocol):
    """What a parent needs of a sub-session's `Agent`."""

    log: SessionLog
    state: SessionState

    async def resume(self, wanted: bool) -> None: ...
    async def send(self, text: str, mode_id: str) -> None: ...
    async def finished(self) -> None: ...
    async def stop_all(self) -> None: ...


Child = TypeVar("Child", bound=SubSession)


class SubSessions(Generic[Child]):
    """The sub-sessions that one conversation has started: opens them, runs them and collects reports."""

    def __init__(
        self, log: SessionLog, review: Review, new_child: Callable[[SessionLog, str], Child]
    ) -> None:
        """`new_child` is given the child's log and the id of the call that started it."""
        self._log = log
        self._review = review
        self._new_child = new_child
        self._opening: dict[str, asyncio.Task[Child]] = {}
        self.open: dict[str, Child] = {}

    def _started(self) -> list[ev.Delegated]:
        return [event for event in self._log.events if isinstance(event, ev.Delegated)]

    async def get(self, id: str) -> Child:
        if id not in self._opening:
            self._opening[id] = asyncio.create_task(self._open(id))
        return await asyncio.shield(self._opening[id])

    async def _open(self, id: str) -> Child:
        started = next(event for event in self._started() if event.session == id)
        files = SessionFiles(self._log.files.project, id)
        await asyncio.to_thread(private_folder, files.folder)
        log = await open_log(files, started.mode, self._log.state.id)
        child = self.open[id] = self._new_child(log, started.call)
        await child.resume(wanted=started.call in self._log.state.open_calls)
        return child

    async def end_abandoned(self) -> None:
        """After a kill, a child may be left waiting in its log for a parent that has moved on."""
        for started in self._started():
            if started.session not in self._opening and started.call not in self._log.state.open_calls:
                files = SessionFiles(self._log.files.project, started.session)
                if files.log.exists() and (await asyncio.to_thread(files.read_summary)).state != "idle":
                    await self.get(started.session)

    async def run(self, call: str, mode: str, task: str) -> tuple[str, bool]:
        """The report, and whether the child succeeded. After a restart this joins the call's child again."""
        earlier = self._started()
        if (started := next((event for event in earlier if event.call == call), None)) is None:
            started = ev.Delegated(call, f"{self._log.state.id}-{len(earlier) + 1}", mode)
            self._log.record(started)
        child = await self.get(started.session)
        self._review.sub_session_logs.append(child.log)
        try:
            if not child.state.messages:
                if plan := self._log.state.plan:
                    child.log.record(ev.PlanChosen(plan))
                await child.send(task, mode)
            await child.finished()
        except asyncio.CancelledError:
            await child.stop_all()
            raise
        finally:
            self._review.sub_session_logs.remove(child.log)
        if child.state.plan not in ("", self._log.state.plan):
            self._log.record(ev.PlanChosen(child.state.plan))
        for picture in (event for event in child.log.events if isinstance(event, ev.Picture)):
            self._log.record(picture)
        return _report(child)


def _report(child: SubSession) -> tuple[str, bool]:
    # Each time that it stopped calling tools: a job's end may have woken it after its real report.
    said = [m.text for m in messages_from(child.log.events) if isinstance(m, ModelSaid) and not m.calls]
    text = "\n\n".join(said).strip()
    if len(text) > _LONGEST_REPORT:
        text = f"{text[:_LONGEST_REPORT]}\n[The report is cut here.]"
    ending = child.state.last_turn
    if ending and ending.outcome == "done":
        return text, True
    why = f"failed: {ending.error}" if ending and ending.error else "was stopped by the user."
    return f"The sub-session {why} Any changes that it made are still pending.\n{text}".strip(), False
