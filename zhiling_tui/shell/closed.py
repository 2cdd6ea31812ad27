"""Keeping the paths that the user's rules close away from commands on the view."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from zhiling_tui.changes.layers.harvest import Harvest
from zhiling_tui.changes.rebuildable import is_cache
from zhiling_tui.changes.store import Changeset
from zhiling_tui.settings.closed_paths import ClosedPath, closing_rule
from zhiling_tui.shell.exposure import Layout

MOST_FOLDERS = 5000  # looked through for one pattern's root, the shallowest first


@dataclass
class _Listing:
    """What matters in one folder, for as long as its mtime stays."""

    modified: int
    hidden: list[str] = field(default_factory=list)
    frozen: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)


class ClosedFiles:
    """Finds the real files that the rules' patterns cover, since a backend can only cover real paths."""

    def __init__(self, changes: Changeset) -> None:
        self._changes = changes
        self._closed: list[ClosedPath] = []
        self._listings: dict[str, _Listing] = {}
        self.hidden: list[str] = []
        self.is_incomplete = False

    def add_to(self, layout: Layout) -> Layout:
        if not (self._closed or self._changes.closed):
            return layout
        if self._closed != self._changes.closed:
            self._closed, self._listings = self._changes.closed, {}
        self.is_incomplete = False
        listings = [listing for root, deep in self._roots().items() for listing in self._walk(root, deep)]
        self.hidden = sorted({path for listing in listings for path in listing.hidden})
        # The disk's version would cover a pending one. What is written there is dropped afterwards.
        pending = [os.path.join(layout.project, change.path, "") for change in self._changes.all_changes()]
        frozen = {
            path
            for listing in listings
            for path in listing.frozen
            if Path(path).is_relative_to(layout.project)
            and not any(p.startswith(f"{path}/") for p in pending)
        }
        return replace(layout, hidden=layout.hidden + self.hidden, frozen=layout.frozen + sorted(frozen))

    def drop_writes(self, harvest: Harvest, pending_before: set[str]) -> None:
        """No cover stops a command from making a new file of a closed name."""
        changes = self._changes
        for path in harvest.changed if changes.closed else ():
            is_new = path not in pending_before and changes.get(path)
            if is_new and closing_rule(changes.closed, str(changes.project / path), editing=True):
                harvest.denied += changes.discard([path])
        harvest.changed = [path for path in harvest.changed if path not in harvest.denied]

    def _roots(self) -> dict[str, bool]:
        """Each folder to look in, and whether to look below it. Above the project that would take hours."""
        project, roots = self._changes.project, dict[str, bool]()
        for pattern in (each.pattern for each in self._closed):
            is_above = project.is_relative_to(pattern.root) and not pattern.is_shallow
            roots.setdefault(pattern.root, False)
            if not pattern.is_shallow:
                roots[str(project) if is_above else pattern.root] = True
        return roots

    def _walk(self, root: str, deep: bool) -> Iterator[_Listing]:
        ahead = deque([root])
        for _ in range(MOST_FOLDERS if deep else 1):
            if not ahead:
                return
            with contextlib.suppress(OSError):
                modified = os.stat(folder := ahead.popleft()).st_mtime_ns
                if (listing := self._listings.get(folder)) is None or listing.modified != modified:
                    listing = self._listings[folder] = self._list(folder, modified)
                ahead += listing.folders
                yield listing
        self.is_incomplete |= deep and bool(ahead)

    def _list(self, folder: str, modified: int) -> _Listing:
        listing = _Listing(modified)
        with os.scandir(folder) as entries:
            for entry in entries:
                # `dir/**` covers all that is in `dir`, which is as good as the folder itself.
                name = f"{entry.path}/\0" if entry.is_dir() else entry.path
                real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
                if self._changes.project.is_relative_to(real):
                    continue
                if closing_rule(self._closed, name):
                    listing.hidden.append(real)
                    continue
                if closing_rule(self._closed, name, editing=True) and os.path.exists(real):
                    listing.frozen.append(real)
                if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                    place = Path(entry.path)
                    listing.folders += [] if is_cache(place, place) else [entry.path]
        return listing
