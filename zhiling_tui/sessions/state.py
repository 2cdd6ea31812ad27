"""What a session's events add up to. The worker and every client fold them with this one class."""

from dataclasses import dataclass, field
from typing import Literal

from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.cluster_job import ClusterJob

Status = Literal["running", "waiting", "idle"]


@dataclass
class SessionState:
    """A session as it stands after the events applied so far."""

    id: str = ""
    parent: str | None = None
    title: str = ""
    mode: str = "agent"
    model: str = ""
    model_in_use: ev.ModelInUse | None = None  # once a worker has said
    auto_apply: bool = False
    environment: ev.Environment | None = None
    plan: str = ""
    todos: list[ev.TodoItem] = field(default_factory=list)
    goal: ev.Goal | None = None
    reminded: bool = False
    pending: int = 0
    outputs: int = 0
    hooks: int = 0
    unapplied_hooks: int = 0
    sandbox: ev.SandboxProbed | None = None
    network_allowed: bool = False
    allowed_commands: set[str] = field(default_factory=set)
    jobs: dict[str, ev.JobStarted] = field(default_factory=dict)  # that run on this host
    cluster_jobs: dict[str, ClusterJob] = field(default_factory=dict)  # ended ones too
    followed: dict[str, ClusterJob] = field(default_factory=dict)  # those of them that have not ended
    submitting: dict[str, ev.Submitting] = field(default_factory=dict)
    scheduler_silent: bool = False
    round_marks: list[ev.LogMark] | None = None  # where the next debug round starts, if not at its call
    checks: list[ev.CommandEnded] = field(default_factory=list)
    usage: ev.Usage | None = None
    total: ev.Usage = field(default_factory=ev.Usage)
    messages: int = 0
    worth_keeping: bool = False
    last_active: float = 0
    turn_mode: str = ""  # of the last user message
    turn_started: float | None = None
    last_turn: ev.TurnEnded | None = None
    activity: str = ""
    queued: dict[str, ev.Queued] = field(default_factory=dict)
    requests: dict[str, ev.Asked] = field(default_factory=dict)
    open_calls: dict[str, ev.Call] = field(default_factory=dict)
    started_calls: set[str] = field(default_factory=set)

    @property
    def status(self) -> Status:
        if self.requests:
            return "waiting"
        return "running" if self.turn_started is not None or self.jobs or self.on_cluster else "idle"

    @property
    def on_cluster(self) -> bool:
        return bool(self.followed or self.submitting)

    @property
    def works_here(self) -> bool:
        """A turn or a command is under way, which would end with the worker."""
        return bool(self.jobs) or (self.turn_started is not None and not self.only_waiting)

    @property
    def only_waiting(self) -> bool:
        """Nothing but the user's answer can move the turn on."""
        return bool(self.requests) and self.started_calls <= {asked.call for asked in self.requests.values()}

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Text() | ev.Reasoning():
                pass
            case ev.Session():
                self.id, self.parent, self.mode = event.id, event.parent, event.mode
                self.last_active = event.time
            case ev.ModeSet():
                self.mode = event.mode.strip().lower()
            case ev.ModelSet():
                self.model = event.model
            case ev.ModelInUse():
                self.model_in_use = event
            case ev.AutoApplySet():
                self.auto_apply = event.on
            case ev.Titled():
                self.title = event.title
            case ev.Environment():
                self.environment = event
            case ev.PlanChosen():
                self.plan, self.todos = event.path, []
            case ev.TodosSet():
                self.todos = event.todos
            case ev.PendingChanged():
                self.pending, self.outputs = event.files, event.outputs
                self.hooks, self.unapplied_hooks = event.hooks, event.unapplied_hooks
                self.worth_keeping |= bool(event.files)
            case ev.SandboxProbed():
                self.sandbox = event
            case ev.NetworkAllowed():
                self.network_allowed = event.on
            case ev.CommandAllowed(on=True):
                self.allowed_commands.add(event.command)
            case ev.CommandAllowed():
                self.allowed_commands.discard(event.command)
            case ev.JobStarted(handle=None):
                self.jobs[event.id] = event
                if event.by_user:
                    self.worth_keeping = True
                    self.title = self.title or one_line(f"!{event.command}", 60)
                    self.last_active = event.time
            case ev.JobEnded() if event.id in self.jobs:
                del self.jobs[event.id]
            case ev.CommandEnded(sandboxed=True):
                self.checks.append(event)
                if event.by_user:
                    self.worth_keeping = True
                    self.title = self.title or one_line(f"exec {event.command}", 60)
            case ev.Note():
                self.reminded |= event.reminder
            case ev.Activity():
                self.activity = event.text
            case ev.Queued():
                self.queued[event.id] = event
            case ev.Withdrawn():
                self.queued.pop(event.id, None)
            case ev.UserMessage():
                self.queued.pop(event.id, None)
                self.messages, self.worth_keeping = self.messages + 1, True
                if event.goal or self.turn_started is None:
                    self.goal, self.reminded = event.goal, False
                self.turn_mode, self.last_active = event.mode, max(self.last_active, event.time)
                self.title = self.title or one_line(event.text, 60)
            case _:
                self._apply_to_turn(event)

    def _count(self, usage: ev.Usage) -> None:
        self.usage, total = usage, self.total
        total.input, total.output = total.input + usage.input, total.output + usage.output
        total.cached += usage.cached
        total.cost = total.cost if usage.cost is None else (total.cost or 0) + usage.cost

    def _apply_to_turn(self, event: ev.Event) -> None:
        match event:
            case ev.TurnStarted():
                self.turn_started, self.last_turn = event.time, None
            case ev.Replied():
                self.open_calls = {call.id: call for call in event.calls}
                if event.usage:
                    self._count(event.usage)
            case ev.Compacted():
                self.usage = ev.Usage(event.tokens, window=self.usage.window if self.usage else 0)
            case ev.ToolStarted():
                self.started_calls.add(event.call)
            case ev.RoundBegun() if self.round_marks is None:
                self.round_marks = event.marks
            case ev.Asked():
                self.requests[event.id] = event
                self.round_marks = None if event.round else self.round_marks
            case ev.Answered():
                self.requests.pop(event.id, None)
            case ev.ToolFinished():
                self.open_calls.pop(event.call, None)
                self.started_calls.discard(event.call)
                self.requests = {id: asked for id, asked in self.requests.items() if asked.call != event.call}
            case ev.TurnEnded():
                self.turn_started, self.last_turn, self.activity = None, event, ""
                self.requests, self.open_calls, self.started_calls = {}, {}, set()
            case _:
                self._apply_to_cluster(event)

    def _apply_to_cluster(self, event: ev.Event) -> None:
        match event:
            case ev.Submitting():
                self.submitting[event.id] = event
            case ev.SubmissionEnded():
                self.submitting.pop(event.id, None)
            case ev.JobStarted() if event.handle:
                begun = ClusterJob(event.id, event.command, event.handle, event.time, event.wakes)
                self.cluster_jobs[event.id] = self.followed[event.id] = begun
            case ev.JobSeen() if job := self.followed.get(event.id):
                job.see(event)
            case ev.JobEnded() if job := self.followed.pop(event.id, None):
                job.ended = event
            case ev.SchedulerSilent():
                self.scheduler_silent = event.on
