"""A cluster job as the log tells it."""

import time
from collections import Counter
from dataclasses import dataclass, field

from zhiling_tui.sessions import events as ev

LIVE = ("queued", "running")


@dataclass
class ClusterJob:
    """What is known of one job of the scheduler's. A job that is no array has one task, with no index."""

    id: str
    command: str
    handle: ev.Handle
    submitted: float
    wakes: bool
    tasks: dict[int | None, ev.Task] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)  # of the tasks, by state
    seen: ev.JobSeen | None = None
    ended: ev.JobEnded | None = None

    def see(self, seen: ev.JobSeen) -> None:
        self.seen, self.handle = seen, seen.handle
        self.tasks |= {task.index: task for task in seen.tasks}
        self.counts = Counter(task.state for task in self.tasks.values())

    @property
    def is_array(self) -> bool:
        return bool(self.tasks) and None not in self.tasks

    @property
    def state(self) -> ev.JobState:
        """An array has completed only if every task has."""
        order: tuple[ev.JobState, ...] = ("running", "queued", "failed", "cancelled", "unknown", "completed")
        return next((state for state in order if self.counts[state]), "queued")

    @property
    def elapsed(self) -> int:
        """In seconds. The log has it only as of the last change, so the clock adds the rest."""
        if not self.seen:
            return 0
        since = max(0, time.time() - self.seen.time) if self.state == "running" else 0
        return self.seen.elapsed + int(since)
