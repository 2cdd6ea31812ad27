"""Finding out cheaply what a command outside the sandbox changed, and making that undoable."""

import contextlib
import os
import stat
import time
from collections import deque
from dataclasses import dataclass, field

from zhiling_tui.base.paths import state_home
from zhiling_tui.changes import undo
from zhiling_tui.changes.blobs import Content
from zhiling_tui.changes.layers.folders import is_cache
from zhiling_tui.changes.records import Step
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.walk import Rules, ignored, read_rules

# Folders are taken nearest first, until one of these is reached. The old bytes wait in memory.
MOST_FILES, LARGEST_KEPT, MOST_KEPT_BYTES, LONGEST_S = 5000, 2**20, 32 * 2**20, 1.0
_Stamp = tuple[int, int, int, int]


@dataclass
class Difference:
    changed: list[str] = field(default_factory=list)
    unsaved: list[str] = field(default_factory=list)  # changed, with no copy to go back to
    unwatched: list[str] = field(default_factory=list)  # folders that were too much to look through


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ino, status.st_mode


class Watch:
    """Make one before the command. Caches, git-ignored folders and `.git` are not watched."""

    def __init__(self, changeset: Changeset) -> None:
        self._changeset, self._project = changeset, changeset.project
        self._kept: dict[str, Content | None] = {}
        # In a project that is the home, an undo must not reach the sessions' own records.
        self._skipped = {".zhiling/debug/", f"{os.path.relpath(state_home().resolve(), self._project)}/"}
        self._unwatched: list[str] = []
        self._before = self._look(keep=True)

    def _look(self, keep: bool) -> dict[str, _Stamp]:
        stamps: dict[str, _Stamp] = {}
        room, deadline, most = MOST_KEPT_BYTES, time.monotonic() + LONGEST_S, MOST_FILES * (1 if keep else 2)
        ahead = deque([("", read_rules(f"{self._project}/", ".git/info/exclude", {}))])
        while ahead:
            folder, rules = ahead.popleft()
            found = (
                self._entries(folder, most - len(stamps)) if not keep or time.monotonic() < deadline else None
            )
            if found is None:
                self._unwatched.append(folder)
                self._skipped.add(folder)
                continue
            if ".gitignore" in found:
                rules = read_rules(f"{self._project}/{folder}", ".gitignore", {}) + rules
            for name, status in found.items():
                path = folder + name
                if stat.S_ISDIR(status.st_mode):
                    ahead += [] if self._passes_over(f"{path}/", rules) else [(f"{path}/", rules)]
                elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    stamps[path] = _stamp(status)
                    if keep and status.st_size <= min(LARGEST_KEPT, room) and time.monotonic() < deadline:
                        room -= status.st_size
                        with contextlib.suppress(OSError):
                            self._kept[path] = Content.at(self._project / path)
        return stamps

    def _entries(self, folder: str, most: int) -> dict[str, os.stat_result] | None:
        try:
            with os.scandir(self._project / folder) as listing:
                some = [
                    entry for entry, _ in zip(listing, range(most + 1), strict=False) if entry.name != ".git"
                ]
            return (
                None
                if len(some) >= most
                else {entry.name: entry.stat(follow_symlinks=False) for entry in some}
            )
        except OSError:
            return None

    def _passes_over(self, folder: str, rules: Rules) -> bool:
        place = self._project / folder
        if folder in self._skipped:
            return True
        if passed := ignored(f"{self._project}/{folder}", rules) or is_cache(place, place):
            self._skipped.add(folder)
        return passed

    def finish(self) -> Difference:
        after, blobs = self._look(keep=False), self._changeset.blobs
        difference, steps, skipped = Difference(unwatched=self._unwatched), [], tuple(self._skipped)
        with self._changeset.lock:
            for path in sorted(self._before.keys() | after.keys()):
                if self._before.get(path) == after.get(path) or path.startswith(skipped):
                    continue
                old = self._kept.get(path)
                if path in self._before and old is None:
                    difference.unsaved.append(path)
                    continue
                with contextlib.suppress(OSError):
                    steps.append(Step(path, blobs.keep(old), self._changeset.snapshot(path)))
            undo.record(self._changeset, steps, difference.unsaved)
        difference.changed = sorted(
            [step.path for step in steps if step.before != step.after] + difference.unsaved
        )
        return difference
