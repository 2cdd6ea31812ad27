"""`--apply` and `--allow-shell`: what they permit, and which pending changes they do not cover."""

import asyncio
from dataclasses import dataclass, field

from zhiling_tui.agent.review import Review
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.wording import listed
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.shell.job import Job


@dataclass(eq=False)
class Allowed:
    """The permissions that came with one message or answer. Two are the same only if they came together."""

    apply: bool = False
    shell: bool = False
    unattended: bool = False
    steps_left: int | None = None  # requests to the model
    held: set[str] = field(default_factory=set)  # paths that others changed meanwhile, kept for review

    @property
    def anything(self) -> bool:
        return self.apply or self.shell or self.unattended or self.steps_left is not None

    def shares_turn_with(self, other: "Allowed") -> bool:
        return self is other or not (self.anything or other.anything)

    def revoke(self) -> None:
        self.apply = self.shell = self.unattended = False
        self.steps_left = None

    def take_step(self) -> None:
        if self.steps_left == 0:
            raise UserError(tr("Stopped: --max-steps was reached.", "已停止：达到了 --max-steps 的上限。"))
        if self.steps_left:
            self.steps_left -= 1


class Permissions:
    """Which permissions a conversation's turn has, and which each of its jobs was started with."""

    def __init__(self) -> None:
        self.turn = Allowed()  # of the running turn, or the last
        self._jobs: dict[str, tuple[Job | None, Allowed]] = {}  # a cluster job has no command here

    def replace_turn(self, allowed: Allowed) -> None:
        """Give the turn, and the jobs that it started, other permissions."""
        for job_id, (job, its_own) in list(self._jobs.items()):
            if its_own is self.turn:
                self._jobs[job_id] = job, allowed
        self.turn = allowed

    def add_job(self, job: Job) -> None:
        self._jobs[job.id] = job, self.turn

    def add_cluster_job(self, job_id: str, command_id: str) -> None:
        """It gets those of the background command that submitted it, or else the turn's."""
        self._jobs[job_id] = None, self.of_job(command_id) or self.turn

    def of_job(self, job_id: str) -> Allowed | None:
        return self._jobs[job_id][1] if job_id in self._jobs else None

    def remove_job(self, job_id: str) -> Allowed:
        """Returns its permissions. A command of the user's own has none."""
        allowed = self.of_job(job_id) or Allowed()
        self._jobs.pop(job_id, None)
        return allowed

    def another_turns_job_has_exited(self) -> bool:
        return any(
            job and job.status is not None and allowed is not self.turn
            for job, allowed in self._jobs.values()
        )


class ScopedApply:
    """The auto-apply of `--apply`. It leaves out what others' turns and jobs changed since it was given."""

    def __init__(self, review: Review, log: SessionLog) -> None:
        self._review, self._log = review, log
        self._granted: list[Allowed] = []
        self._revisions: dict[str, str] = {}

    async def admit(self, allowed: Allowed, behind_a_turn: bool) -> None:
        """What is pending already is covered, unless a turn of someone else's is still making it."""
        if allowed.apply:
            if not any(each.apply for each in self._granted):
                self._revisions = await self._read_revisions()
            if behind_a_turn:
                allowed.held |= self._revisions.keys()
            self._granted.append(allowed)

    async def credit(self, author: Allowed) -> None:
        """What changed since the last look is the work of `author`, so nobody else may apply it."""
        self._granted = [each for each in self._granted if each.apply]
        if not self._granted:
            return
        now = await self._read_revisions()
        changed = {path for path, revision in now.items() if self._revisions.get(path) != revision}
        self._revisions = now
        for allowed in self._granted:
            allowed.held &= now.keys()
            if allowed is not author:
                allowed.held |= changed

    async def apply(self, allowed: Allowed) -> None:
        if not allowed.held:
            await self._review.apply_automatically()
            return
        await self._review.write(lambda changes: apply(changes, _own(changes, allowed), automatic=True))
        names = listed(sorted(allowed.held))
        left = tr(
            f"--apply leaves for review what another message changed: {names}.",
            f"其他消息改动的文件不在 --apply 的范围内，仍待审阅：{names}。",
        )
        self._log.record(ev.Notice(left, "warning"))

    async def _read_revisions(self) -> dict[str, str]:
        changes = await asyncio.to_thread(self._review.changes.changes)
        return {change.path: change.revision for change in changes}


def _own(changes: Changeset, allowed: Allowed) -> list[str]:
    """Naming a path also selects the other half of its move, and whatever is below it."""
    paths = [change.path for change in changes.changes()]
    return [path for path in paths if allowed.held.isdisjoint(each.path for each in changes.select([path]))]
