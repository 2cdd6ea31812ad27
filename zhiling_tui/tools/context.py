"""What a tool may reach while it runs."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import project_state
from zhiling_tui.changes.store import Changeset
from zhiling_tui.cluster.jobs import ClusterJobs
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.sessions.requests import Requests
from zhiling_tui.settings.folders import remember_folder
from zhiling_tui.settings.redaction import redact
from zhiling_tui.settings.rules import Kind, Rule
from zhiling_tui.settings.schema import Settings
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.jobs import Jobs
from zhiling_tui.tools.outside_reads import folder_to_offer, may_read, touches_credentials
from zhiling_tui.tools.read_tracker import ReadTracker
from zhiling_tui.user_hooks.runner import HookRunner

APPLY, ALLOW, SESSION, ALWAYS, DENY = "apply", "allow", "session", "always", "deny"
OUTSIDE_PLAN = "outside-plan"
# Given a path with its old and new bytes, returns the bytes to stage and a remark, or raises `Refusal`.
WriteCheck = Callable[[str, bytes, bytes], tuple[bytes, str]]


@dataclass
class ToolContext:
    """The first argument of every tool: its call, and the parts of the session that it may use."""

    call: ev.Call
    planning: bool
    base_mode: str
    settings: Settings
    keys: set[str]
    log: SessionLog
    requests: Requests
    changes: Changeset
    jobs: Jobs
    cluster: ClusterJobs
    read_tracker: ReadTracker
    shared: bool  # other sessions write to this changeset too
    shell_allowed: bool
    start_job: Callable[[Job], None]
    count_pending: Callable[[], Awaitable[int]]
    apply_all: Callable[[], Awaitable[object]]
    auto_apply: Callable[[], Awaitable[None]]
    reload: Callable[[], Awaitable[Settings]]
    remove_hooks: Callable[[], Awaitable[str]]
    delegate: Callable[[str, str, str], Awaitable[tuple[str, bool]]]
    rules: list[Rule]
    hooks: HookRunner
    unattended: bool  # nobody is there to answer a request
    ruling: Kind | None = None  # what the user's rules and hooks say of this call
    write_checks: list[WriteCheck] = field(default_factory=list)  # attached in pipeline.py

    @property
    def project(self) -> Path:
        return self.changes.project

    @property
    def label(self) -> str:
        return OUTSIDE_PLAN if self.planning else ""

    @property
    def is_ruled_allowed(self) -> bool:
        """A request that was made before a restart still gets its answer."""
        return self.ruling == "allow" and self.call.id not in self.requests.resumed

    def redact(self, text: str) -> str:
        return redact(text, self.keys)

    async def request(
        self,
        kind: ev.RequestKind,
        text: str,
        options: list[str],
        round: ev.Round | None = None,
        *,
        submits: bool = False,
    ) -> ev.Answered:
        """A restart runs a waiting call again from its start, so a tool asks before it acts."""
        if self.call.id not in self.requests.resumed:
            await self.auto_apply()
        return await self._ask(
            ev.Asked(self.call.id, self.call.id, kind, text, options, round=round, submits=submits)
        )

    async def request_again(
        self, kind: ev.RequestKind, text: str, options: list[str], *, submits: bool = False
    ) -> ev.Answered:
        """A new request, when the answer to this call's last one could not be followed."""
        self.requests.resumed.pop(self.call.id, None)
        request_id = f"{self.call.id}_{os.urandom(2).hex()}"
        return await self._ask(ev.Asked(request_id, self.call.id, kind, text, options, submits=submits))

    async def _ask(self, asked: ev.Asked) -> ev.Answered:
        if self.unattended and asked.call not in self.requests.resumed:
            refusal = Refusal(
                "Declined: this run is unattended, so nobody can answer. Go on without it, and say at the "
                "end what you assumed or left undone."
            )
            refusal.summary = tr("declined: unattended", "已拒绝：无人值守")
            raise refusal
        kind = "elicitation_dialog" if asked.kind in ("question", "debug") else "permission_prompt"
        self.hooks.notify(kind, tr("Zhiling needs your answer", "智灵在等你答复"))
        answer = await self.requests.ask(asked)
        if asked.kind != "question" and answer.answer == DENY:
            reason = f"They said: {answer.note}" if answer.note else "Do not try to get round that."
            refusal = Refusal(f"The user denied this, so it was not done. {reason}")
            refusal.summary = tr("not done", "未执行")
            raise refusal
        await self.log.flush()
        return answer

    async def ask_if_outside(self, path: str) -> None:
        """Reading outside the project needs the user's leave."""
        place = await asyncio.to_thread(self.changes.locate, path)
        if place.is_relative_to(self.project):
            return
        # A bare `Read`, or a hook that allows all reads, was not written with the user's keys in mind.
        if self.is_ruled_allowed and not await asyncio.to_thread(touches_credentials, place, self.changes):
            return
        probed, began = self.jobs.shell.probed, self.log.events[0]
        since = began.time if isinstance(began, ev.Session) and probed and not probed.on else None
        if self.call.id not in self.requests.resumed and await asyncio.to_thread(
            may_read, place, self.changes, self.settings, since
        ):
            return
        folder = await asyncio.to_thread(folder_to_offer, place, self.changes)
        answer = await self.request("read", str(place), [ALLOW, ALWAYS, DENY] if folder else [ALLOW, DENY])
        if folder and answer.answer == ALWAYS:
            await asyncio.to_thread(remember_folder, project_state(self.project), str(folder))

    async def rejoin_request(self) -> None:
        """Wait for the answer to what this call asked before a restart, even if it need not ask now."""
        asked = self.requests.resumed[self.call.id]
        await self.request(asked.kind, asked.text, asked.options)
