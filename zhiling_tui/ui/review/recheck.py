"""Running a check again from review, on just the hunks that an apply would write."""

from typing import Any, cast

from textual.app import App

from zhiling_tui.api import Session
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.checks.summary import Check
from zhiling_tui.checks.wording import outcome_of
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.results import JobBegun
from zhiling_tui.ui.review.checks import running_recheck
from zhiling_tui.ui.review.flows import ask_how_much
from zhiling_tui.ui.review.state import ReviewState
from zhiling_tui.ui.widgets.dialogs import Choice, ask_text, pick
from zhiling_tui.ui.widgets.output import OutputDialog


async def recheck(app: App[Any], review: ReviewState, checks: list[Check], *, choose: bool) -> None:
    """Run the header's first check, or with `choose` the one that the user picks. One that runs is shown."""
    session = review.session
    dialog = RecheckDialog(session)
    session.listeners.append(dialog.hear)  # from now, since a job may end before its id is known
    try:
        if job := running_recheck(session):
            dialog.follow(job.id, job.command)
        elif wish := await _ask_what(app, review, checks, choose):
            dialog.follow(cast(JobBegun, await session.request(wish)).id, wish.command)
        else:
            return
        await app.push_screen_wait(dialog)
    finally:
        session.listeners.remove(dialog.hear)


async def _ask_what(
    app: App[Any], review: ReviewState, checks: list[Check], choose: bool
) -> do.Recheck | None:
    await review.settle()
    commands = dict.fromkeys((check.run.command, check.run.network) for check in checks)
    wishes = [do.Recheck(command, network=network) for command, network in commands]
    wish = wishes[0] if wishes else do.Recheck("")
    # Leave to use the network was given for one run, so it is never repeated unseen.
    if wishes and (choose or wish.network):
        choices = [
            Choice(each, one_line(each.command, 70), hint=tr("with the network", "联网") * each.network)
            for each in wishes
        ]
        choices.append(Choice(do.Recheck(""), tr("Another command…", "其他命令…")))
        if not (picked := await pick(app, tr("Run which check?", "运行哪项检查？"), choices)):
            return None
        wish = picked
    if not wish.command:
        title = tr("Command to run on the accepted hunks", "要在已接受的更改上运行的命令")
        if not (command := await ask_text(app, title, placeholder="pytest -q")):
            return None
        wish.command = command
    changes = review.changes.values()
    if any(change.accepted for change in changes) and not all(map(review.is_decided, changes)):
        title = tr("Some changes are undecided. Check which?", "还有更改未处理，要检查哪些？")
        if (only_accepted := await ask_how_much(app, title)) is None:
            return None
        wish.only_accepted = only_accepted
    return wish


class RecheckDialog(OutputDialog):
    """The output of a check that review started. Closing it leaves the check running."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._job = self._command = self._output = ""
        self._endings: dict[str, ev.JobEnded] = {}

    def follow(self, job: str, command: str) -> None:
        self._job, self._command = job, command

    def on_mount(self) -> None:
        self._show()

    @property
    def has_ended(self) -> bool:
        return self._job in self._endings

    def keys(self) -> str:
        if self.has_ended:
            return tr("↑↓ scroll · esc close", "↑↓ 滚动 · esc 关闭")
        return tr("s stop · esc leave it running", "s 停止 · esc 让它继续运行")

    def hear(self, event: ev.Event) -> None:
        if isinstance(event, ev.JobEnded):
            self._endings[event.id] = event
        elif isinstance(event, ev.ToolOutput) and event.call == self._job:
            self._output = event.text
        else:
            return
        if self.is_mounted and self.is_attached:
            self._show()

    def _show(self) -> None:
        outcome = tr("is running", "运行中")
        if ending := self._endings.get(self._job):
            # The last line is worded for the model.
            self._output = ending.output.rpartition("\n[")[0]
            runs = (run for run in reversed(self._session.state.checks) if run.command == self._command)
            run = next(runs, None)
            outcome = outcome_of(run) if run and run.status is not None else ending.summary
        self.show(f"{one_line(self._command, 50)} {outcome}", self._output)

    async def action_stop(self) -> None:
        try:
            await self._session.request(do.StopJob(self._job))
        except UserError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
