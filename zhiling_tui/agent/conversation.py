"""What a turn works on."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from zhiling_tui.agent.inbox import Inbox
from zhiling_tui.agent.job_news import JobNews
from zhiling_tui.agent.permissions import Permissions
from zhiling_tui.agent.runtime import Runtime
from zhiling_tui.changes.git import repository_top
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.sessions.requests import Requests
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.jobs import Jobs
from zhiling_tui.tools.read_tracker import ReadTracker
from zhiling_tui.tools.registry import Toolset


@dataclass(frozen=True)
class Conversation:
    """One exchange with the model, the main one or a sub-session's: its log, and all that only it has."""

    runtime: Runtime
    log: SessionLog
    inbox: Inbox
    requests: Requests
    jobs: Jobs
    job_news: JobNews
    permissions: Permissions
    read_tracker: ReadTracker
    delegate: Callable[[str, str, str], Awaitable[tuple[str, bool]]]

    @property
    def state(self) -> SessionState:
        return self.log.state

    @property
    def is_main(self) -> bool:
        return self.log is self.runtime.log

    @property
    def toolset(self) -> Toolset:
        configuration = self.runtime.configuration
        modes, in_use = configuration.modes, self.runtime.state.model_in_use
        return Toolset(
            mode=modes.stored(self.state.turn_mode),
            settings=configuration.settings,
            parent_mode=None if self.is_main else modes.stored(self.runtime.state.turn_mode),
            model=in_use.model if in_use else "",
            extra=self.runtime.project_context.mcp.tools,
            has_skills=bool(configuration.skills),
            in_repository=repository_top(self.log.files.project) is not None,
            on_cluster=self.runtime.configuration.on_cluster,
            rules=configuration.rules,
        )

    def start_job(self, job: Job) -> None:
        """Run it in the background. Its end wakes the agent with the permissions of this turn."""
        self.jobs.start(job)
        self.permissions.add_job(job)
