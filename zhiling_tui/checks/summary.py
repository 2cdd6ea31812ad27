"""A session's checks with their standing: all of them, and the few that review shows."""

from typing import NamedTuple

from zhiling_tui.changes.store import Changeset
from zhiling_tui.checks.ranking import Weight, weight_of
from zhiling_tui.checks.snapshot import Scanner
from zhiling_tui.checks.standing import Comparison, Standing
from zhiling_tui.checks.views import ViewStore
from zhiling_tui.sessions.events import CommandEnded
from zhiling_tui.sessions.store import SessionFiles


class Check(NamedTuple):
    """One run of a command on the view, and whether it still counts."""

    run: CommandEnded
    standing: Standing


class CheckReader:
    """Works out the standing of a session's checks, with no worker. Use it from a thread."""

    def __init__(self, files: SessionFiles) -> None:
        self._store, self._scanner = ViewStore(files), Scanner(files.project)

    def newest_first(self, runs: list[CommandEnded], changeset: Changeset) -> list[Check]:
        comparison = Comparison(changeset, self._store, self._scanner)
        return [Check(run, comparison.standing(run)) for run in reversed(runs)]

    def most_telling(self, runs: list[CommandEnded], changeset: Changeset) -> list[Check]:
        """The runs that try something out: tests first, led by a current failure."""
        telling = [run for run in runs if not run.interactive and weight_of(run.command) > Weight.NONE]
        return sorted(_still_of_use(self.newest_first(telling, changeset)), key=_importance, reverse=True)


def _still_of_use(newest_first: list[Check]) -> list[Check]:
    """For each command, its newest run on each choice that apply offers, or else its newest stale one."""
    counting: dict[tuple[str, str], Check] = {}
    stale: dict[str, Check] = {}
    for check in newest_first:
        if check.standing.is_stale:
            stale.setdefault(check.run.command, check)
        else:
            counting.setdefault((check.run.command, check.standing.state), check)
    for command, _ in counting:
        stale.pop(command, None)
    return [*counting.values(), *stale.values()]


def _importance(check: Check) -> tuple[Weight, bool, bool]:
    counts = not check.standing.is_stale
    return weight_of(check.run.command), counts, counts and not check.run.ok
