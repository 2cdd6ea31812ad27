"""Whether the view that a check ran on is what an apply would leave now, and if not, why."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from zhiling_tui.changes.applying.preview import Versions, preview_apply
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.paths import folders_above, implied_folders
from zhiling_tui.checks.snapshot import Scanner, Snapshot
from zhiling_tui.checks.views import CheckedView, ViewStore
from zhiling_tui.sessions.events import CommandEnded

State = Literal[
    "current", "accepted", "rejected", "decided", "changed", "disturbed", "conflict", "unwatched", "unknown"
]


@dataclass(frozen=True)
class Standing:
    """How a check's view relates to the present one. docs/checks.md lists the states."""

    state: State
    paths: list[str] = field(default_factory=list)  # that are the cause

    @property
    def current(self) -> bool:
        return self.state == "current"

    @property
    def is_stale(self) -> bool:
        return self.state not in ("current", "accepted", "unwatched")


class Comparison:
    """Holds checks against one moment of a changeset that has followed the disk. Use it from a thread."""

    def __init__(self, changeset: Changeset, store: ViewStore, scanner: Scanner) -> None:
        self._changeset, self._store, self._scanner = changeset, store, scanner
        self._disk = changeset.disk()
        self._standings: dict[str, Standing] = {}
        self._snapshots: dict[str, Snapshot | None] = {}

    def standing(self, check: CommandEnded) -> Standing:
        if check.disturbed:
            return Standing("disturbed")
        if check.view not in self._standings:
            try:
                self._standings[check.view] = self._compare(self._store.view(check.view))
            except OSError:
                self._standings[check.view] = Standing("unknown")
        return self._standings[check.view]

    @cached_property
    def _after_apply(self) -> Versions:
        return preview_apply(self._changeset)

    @cached_property
    def _now(self) -> Snapshot:
        return self._scanner.scan()

    def _compare(self, view: CheckedView | None) -> Standing:
        if view and view.disk not in self._snapshots:
            self._snapshots[view.disk] = self._store.snapshot(view.disk)
        if view is None or (then := self._snapshots[view.disk]) is None:
            return Standing("unknown")
        changes = self._changeset.changes()
        on_disk = then.changed_in(self._now) - view.found.keys()
        differing = self._differing(view, self._after_apply)
        state: State = "current"
        may_be_accepted = differing and not on_disk and any(change.accepted for change in changes)
        if may_be_accepted and not self._differing(view, preview_apply(self._changeset, only_accepted=True)):
            state, differing = "accepted", set()
        if edited := on_disk | {path for path in differing if not self._has_same_proposal(view, path)}:
            return Standing("changed", sorted(edited))
        if differing:
            return Standing("decided" if view.left_out else "rejected", sorted(differing))
        if clashes := [c.path for c in changes if c.conflict and self._after_apply[c.path] != c.base]:
            return Standing("conflict", clashes)
        # A rejected file that is in conflict stays as it is on disk, which is not its base.
        if moved_on := [c.path for c in changes if c.conflict and c.path in view.found]:
            return Standing("changed", moved_on)
        if unwatched := {*then.unwatched, *self._now.unwatched}:
            return Standing("unwatched", sorted(folder or "./" for folder in unwatched))
        return Standing(state)

    def _differing(self, view: CheckedView, wanted: Versions) -> set[str]:
        """Among the paths that were pending then, or are now."""
        pairs = {}
        for path in view.found.keys() | wanted.keys():
            change = self._changeset.get(path)
            then = view.found.get(path, change.base if change else None)
            pairs[path] = then, wanted[path] if path in wanted else self._disk.version(path)
        differing = {path for path, (then, now) in pairs.items() if then != now}
        return differing - (implied_folders(pairs) & folders_above(differing))

    def _has_same_proposal(self, view: CheckedView, path: str) -> bool:
        change = self._changeset.get(path)
        return bool(
            change and path in view.found and view.left_out.get(path, view.found[path]) == change.proposed
        )
