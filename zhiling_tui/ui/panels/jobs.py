"""The side panel that lists the session's cluster jobs."""

from rich.segment import Segment
from textual.binding import Binding
from textual.message import Message

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.cluster_job import ClusterJob
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.ui.text.wrap import Row, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.dialogs import set_title
from zhiling_tui.ui.widgets.listing import Listing, spread

_MOST_ENDED = 5
_ROLES = {"running": "accent", "completed": "added", "failed": "error", "unknown": "warning"}


def shown_jobs(state: SessionState) -> list[ClusterJob]:
    """The live ones, and then the latest that have ended."""
    ended = [job for job in reversed(state.cluster_jobs.values()) if job.ended]
    return [*state.followed.values(), *ended[:_MOST_ENDED]]


class JobsPanel(Listing[ClusterJob]):
    """The side panel of cluster jobs. It is there only when the session has some."""

    DEFAULT_CSS = "JobsPanel { display: none; height: 2fr; }"
    BINDINGS = [
        Binding("enter", "choose", tr("output", "输出"), id="jobs.output"),
        Binding("s", "stop", tr("stop", "停止"), id="jobs.stop"),
    ]

    class Wanted(Message):
        """Posted when the user wants a job's output, or to stop it."""

        def __init__(self, job: ClusterJob, to_stop: bool = False) -> None:
            super().__init__()
            self.job, self.to_stop = job, to_stop

    def on_mount(self) -> None:
        self._clock = self.set_interval(1, self.redraw, pause=True)

    def present(self, state: SessionState) -> None:
        if not (state.cluster_jobs or self.items):
            return
        jobs, chosen = shown_jobs(state), self.current
        self.display = bool(jobs)
        self.show(jobs, next((at for at, job in enumerate(jobs) if chosen and job.id == chosen.id), None))
        old = tr(" · as last seen", " · 上次的状态") if state.scheduler_silent and state.followed else ""
        set_title(self, tr("Jobs", "作业") + old)
        if any(job.state == "running" for job in jobs):
            self._clock.resume()
        else:
            self._clock.pause()

    def draw(self, item: ClusterJob, width: int) -> list[Row]:
        from zhiling_tui.cluster import wording  # most sessions never need it

        name = Segment(f"{item.handle.number} {one_line(item.handle.name)}")
        state = Segment(wording.state_name(item.state), style(_ROLES.get(item.state, "muted")))
        details = wrap([Segment(" · ".join(wording.details(item)), style("muted"))], width - 2)
        return [spread([name], [state], width), *([Segment("  "), *row] for row in details if row)]

    def choose(self, item: ClusterJob) -> None:
        self.post_message(self.Wanted(item))

    def action_stop(self) -> None:
        if self.current and not self.current.ended:
            self.post_message(self.Wanted(self.current, to_stop=True))
