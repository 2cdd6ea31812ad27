"""What a session's conversations share, whichever of them is at work."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from zhiling_tui.agent.configuration import Configuration, load_configuration
from zhiling_tui.agent.model import Model
from zhiling_tui.agent.model_in_use import model_in_use
from zhiling_tui.agent.permissions import Allowed, Permissions, ScopedApply
from zhiling_tui.agent.project_context import ProjectContext
from zhiling_tui.agent.review import Review
from zhiling_tui.base.language import choose_language, tr
from zhiling_tui.changes.store import Changeset
from zhiling_tui.cluster.jobs import ClusterJobs
from zhiling_tui.providers.messages import ModelSaid, Request, ToolSaid, UserSaid
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.policy import closed_paths
from zhiling_tui.settings.redaction import redact
from zhiling_tui.settings.schema import Settings
from zhiling_tui.shell.jobs import Shell
from zhiling_tui.shell.setup import ShellSetup
from zhiling_tui.user_hooks.runner import HookRunner


class Runtime:
    """What a session shares with its sub-sessions: configuration, model, MCP, changes, jobs, permissions."""

    def __init__(self, log: SessionLog, configuration: Configuration) -> None:
        self.log = log  # the main conversation's
        self.state = log.state
        self.configuration = configuration
        self.model = Model()
        self.project_context = ProjectContext()
        self.changes = Changeset(log.files.project, log.files.changes)
        self.changes.closed = closed_paths(configuration.rules)
        self.review = Review(self.changes, log)
        setup = ShellSetup(self.changes, lambda: (self.configuration.settings, self.configuration.keys))
        self.permissions = Permissions()
        self.cluster = ClusterJobs(
            log, lambda: self.configuration.environment, self.permissions.add_cluster_job
        )
        self.shell = Shell(self.changes, log, setup, self.cluster.adopt)
        self.hooks = HookRunner(log, self.shell, lambda: self.configuration)
        self.scoped_apply = ScopedApply(self.review, log)
        self.has_started = False  # whether this worker has run the SessionStart hooks
        self._logs: list[SessionLog] = []

    def add_conversation(self, log: SessionLog) -> None:
        self._logs.append(log)
        log.keys = self.configuration.keys

    @property
    def has_sub_sessions(self) -> bool:
        return len(self._logs) > 1

    # The configuration

    async def reload(self) -> Settings:
        project = self.log.files.project
        self.configuration = await asyncio.to_thread(load_configuration, project, self.configuration)
        self.changes.closed = closed_paths(self.configuration.rules)
        choose_language(self.configuration.settings.language)
        for log in self._logs:
            log.keys = self.configuration.keys
        self.leave_lost_mode()
        await self.report_model()
        return self.configuration.settings

    def leave_lost_mode(self) -> None:
        if (gone := self.state.mode) not in self.configuration.modes.by_id:
            self.log.record(ev.ModeSet("ask"))
            notice = tr(
                f"The mode {gone} no longer exists; this is now ask.",
                f"模式 {gone} 已不存在，已改为问答模式。",
            )
            self.log.record(ev.Notice(notice, "warning"))

    # The model

    async def report_model(self) -> ev.ModelInUse:
        """Clients cannot work it out themselves: their environment may not be this process's."""
        in_use = await asyncio.to_thread(model_in_use, self.configuration.settings, self.state.model)
        for log in self._logs:
            if log.state.model_in_use != in_use:
                log.record(in_use)
        return in_use

    async def check_ready(self) -> None:
        """Reload, and raise if there is no model to send a message to. It then stays with its sender."""
        await self.reload()
        await asyncio.to_thread(choose_endpoint, self.configuration.settings, self.state.model)

    async def ask_model(
        self, request: Request, record: Callable[[ev.Event], None], model_name: str = ""
    ) -> ModelSaid:
        """Every request leaves through here, without its keys. With no name, the session's model gets it."""
        request = _redacted(request, self.configuration.keys)
        settings = self.configuration.settings
        return await self.model.ask(settings, model_name or self.state.model, request, record)

    async def ask_aside(self, instructions: str, text: str) -> ModelSaid:
        """Ask the background model, if there is one, with no tools and its reply not on screen."""
        request = Request(instructions, [UserSaid(text)], [])
        model_name = self.configuration.settings.background_agent_model or ""

        def record_notices(event: ev.Event) -> None:
            if isinstance(event, ev.Notice):  # each is given only once, to whichever request comes first
                self.log.record(event)

        reply = await self.ask_model(request, record_notices, model_name)
        return replace(reply, text=reply.text.rpartition("</think>")[2].strip())

    # The pending changes

    async def announce_changes(self) -> None:
        """Tell the clients what is pending, and note that what is new there is this turn's."""
        await self.review.announce()
        await self.shell.recorder.record_edits()
        # A job that has exited may have handed in its changes already, so they could be among these.
        mixed = self.permissions.another_turns_job_has_exited()
        await self.scoped_apply.credit(Allowed() if mixed else self.permissions.turn)

    async def credit_job(self, job_id: str) -> None:
        """Note that what is new among the pending changes is this job's."""
        author = self.permissions.of_job(job_id) or self.permissions.turn
        # A call that is under way may have made changes too, which nothing tells from the job's.
        mixed = author is not self.permissions.turn and self.state.started_calls
        await self.scoped_apply.credit(Allowed() if mixed else author)

    async def count_pending(self) -> int:
        await self.announce_changes()
        return self.state.pending

    async def auto_apply(self) -> None:
        """Apply without a review, if the session's switch or the turn's `--apply` says so."""
        if self.state.auto_apply:
            await self.review.apply_automatically()
        elif self.permissions.turn.apply:
            await self.announce_changes()
            await self.scoped_apply.apply(self.permissions.turn)


def _redacted(request: Request, keys: set[str]) -> Request:
    """Guidance never passes the log, and the log may be older than a key."""
    messages = [
        replace(message, output=redact(message.output, keys))
        if isinstance(message, ToolSaid)
        else replace(message, text=redact(message.text, keys))
        for message in request.messages
    ]
    return replace(request, system=redact(request.system, keys), messages=messages)
