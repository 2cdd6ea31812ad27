"""A session's checks with their standing: all of them, and the few that review shows."""

from collections.abc import Iterable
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
        """One run of each command that tries something out: tests first, led by a current failure."""
        telling = [run for run in runs if not run.interactive and weight_of(run.command) > Weight.NONE]
        return sorted(_one_each(self.newest_first(telling, changeset)), key=_importance, reverse=True)


def _one_each(newest_first: list[Check]) -> Iterable[Check]:
    """The newest run, unless only an older one is current, as after a rejection was taken back."""
    chosen: dict[str, Check] = {}
    for check in newest_first:
        newer = chosen.get(check.run.command)
        if newer is None or (check.standing.current and not newer.standing.current):
            chosen[check.run.command] = check
    return chosen.values()


def _importance(check: Check) -> tuple[Weight, bool, bool]:
    counts = check.standing.state in ("current", "accepted", "unwatched")
    return weight_of(check.run.command), counts, counts and not check.run.ok
