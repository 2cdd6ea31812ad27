"""A session's sub-sessions. They live in its worker and share its changeset, each with a log of its own."""

import asyncio
from typing import TYPE_CHECKING

from zhiling_tui.base.paths import private_folder
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import open_log
from zhiling_tui.sessions.store import SessionFiles

if TYPE_CHECKING:
    from zhiling_tui.agent.agent import Agent

_LONGEST_REPORT = 30_000


class SubSessions:
    def __init__(self, parent: "Agent") -> None:
        self._parent = parent
        self._opening: dict[str, asyncio.Task[Agent]] = {}
        self.open: dict[str, Agent] = {}

    def _started(self) -> list[ev.Delegated]:
        return [event for event in self._parent.log.events if isinstance(event, ev.Delegated)]

    async def get(self, id: str) -> "Agent":
        if id not in self._opening:
            self._opening[id] = asyncio.create_task(self._open(id))
        return await asyncio.shield(self._opening[id])

    async def _open(self, id: str) -> "Agent":
        parent = self._parent
        started = next(event for event in self._started() if event.session == id)
        files = SessionFiles(parent.log.files.project, id)
        await asyncio.to_thread(private_folder, files.folder)
        log = await open_log(files, started.mode, parent.state.id)
        child = self.open[id] = type(parent)(
            log, parent.review, parent.jobs.shell, parent.configuration, (parent, started.call)
        )
        await child.resume(wanted=started.call in parent.state.open_calls)
        return child

    async def run(self, call: str, mode: str, task: str) -> tuple[str, bool]:
        """The report, and whether the child succeeded. After a restart this joins the call's child again."""
        earlier = self._started()
        if (started := next((event for event in earlier if event.call == call), None)) is None:
            started = ev.Delegated(call, f"{self._parent.state.id}-{len(earlier) + 1}", mode)
            self._parent.log.record(started)
        child = await self.get(started.session)
        try:
            if not child.state.messages:
                await child.send(task, mode)
            await child.finished()
        except asyncio.CancelledError:
            await child.stop_all()
            raise
        if child.state.plan:
            self._parent.log.record(ev.PlanChosen(child.state.plan))
        return _report(child)


def _report(child: "Agent") -> tuple[str, bool]:
    events = child.log.events
    last_request = max((at for at, event in enumerate(events) if isinstance(event, ev.Requested)), default=0)
    text = "".join(event.text for event in events[last_request:] if isinstance(event, ev.Text)).strip()
    if len(text) > _LONGEST_REPORT:
        text = f"{text[:_LONGEST_REPORT]}\n[The report is cut here.]"
    ending = child.state.last_turn
    if ending and ending.outcome == "done":
        return text, True
    why = f"failed: {ending.error}" if ending and ending.error else "was stopped by the user."
    return f"The sub-session {why} Any changes that it made are still pending.\n{text}".strip(), False
