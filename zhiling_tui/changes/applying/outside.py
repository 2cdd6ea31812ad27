"""Finding out cheaply what a command outside the sandbox changed, and making that undoable."""

import contextlib
import itertools
import os
import stat
import time
from collections import deque
from dataclasses import dataclass, field

from zhiling_tui.base.paths import state_home
from zhiling_tui.changes.applying import undo
from zhiling_tui.changes.applying.attributes import attributes_of
from zhiling_tui.changes.git import head_of
from zhiling_tui.changes.operations.ignore_rules import Rules, ignored, read_rules
from zhiling_tui.changes.rebuildable import is_cache, is_compiled
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Content, Version, folder_version
from zhiling_tui.changes.store.disk import stamp_of
from zhiling_tui.changes.store.records import Attributes, HistoryEntry, Step
from zhiling_tui.changes.wording import worth_naming

# Folders are taken nearest first, until one of these is reached. The old bytes wait in memory.
MOST_FILES, LARGEST_KEPT, MOST_KEPT_BYTES, LONGEST_S = 5000, 2**20, 32 * 2**20, 1.0
_CLOCK_SLACK_NS = 2 * 10**9
_BEST_COMPRESSION = 100_000
Statuses = dict[str, os.stat_result]


@dataclass
class Difference:
    """The paths that a command outside the sandbox changed on disk."""

    changed: list[str] = field(default_factory=list)
    unsaved: list[str] = field(default_factory=list)  # undo leaves them as they are
    unwatched: list[str] = field(default_factory=list)  # folders that were too much to look through
    moved_head: bool = False


class Watch:
    """A snapshot of the project, taken before a command to find out what it changes.

    Caches, git-ignored folders and `.git` are left out.
    """

    def __init__(self, changeset: Changeset) -> None:
        self._changeset, self._project = changeset, changeset.project
        self._kept: dict[str, Content | None] = {}
        self._attributes: dict[str, Attributes] = {}
        # In a project that is the home, an undo must not reach the sessions' own records.
        self._skipped = {".zhiling/debug/", f"{os.path.relpath(state_home().resolve(), self._project)}/"}
        self._unwatched: list[str] = []
        self._ignored: set[str] = set()
        self._started, self._head = time.time_ns(), head_of(self._project)
        self._before = self._look(keep=True)

    def finish(self) -> Difference:
        before, after, skipped = self._before, self._look(keep=False), tuple(self._skipped)
        changed = [
            path
            for path in sorted(before.keys() | after.keys())
            if _state(before.get(path)) != _state(after.get(path)) and not f"{path}/".startswith(skipped)
        ]
        moves = _renames(changed, before, after)
        vanished = [path for path in changed if path not in after and path not in moves.values()]
        used_up = any(not stat.S_ISDIR(before[path].st_mode) and not is_compiled(path) for path in vanished)
        changed = [p for p in changed if p in moves or not self._is_output(p, after.get(p), used_up)]
        with self._changeset.lock:
            steps, unsaved = self._steps(changed, after, moves)
            now = head_of(self._project)
            moved_head = bool(steps and self._head and now and now.commit != self._head.commit)
            attributes = {path: self._attributes[path] for path in vanished if path in self._attributes}
            undo.record(self._changeset, HistoryEntry(steps, attributes, unsaved, self._head, moved_head))
        written = [step.path for step in worth_naming(steps) if step.before != step.after]
        return Difference(sorted({*written, *unsaved}), unsaved, self._unwatched, moved_head)

    def _is_output(self, path: str, now: os.stat_result | None, used_up: bool) -> bool:
        """An ignored file that was built. `used_up` says that it may be all that is left of a removed one."""
        if path not in self._ignored:
            return False
        if is_compiled(path):
            return True
        if path in self._before:
            old = self._kept.get(path)
            return bool(now and now.st_mode & stat.S_IXUSR and not (old and old.read().startswith(b"#!")))
        return not used_up

    def _steps(
        self, changed: list[str], after: Statuses, moves: dict[str, str]
    ) -> tuple[list[Step], list[str]]:
        arrived: dict[str, Version | None] = {}
        for path in changed:
            with contextlib.suppress(OSError):
                arrived[path] = self._changeset.snapshot(path)
        old = {path: self._changeset.blobs.keep(self._kept.get(path)) for path in changed}
        old |= {source: arrived.get(path) for path, source in moves.items() if not old.get(source)}
        unsaved = [p for p in changed if p not in arrived or (p in self._before and not old[p])]
        # Undo never removes what may be the last copy: a new file while an old one is gone for good,
        # or an old file that came from a place that is not watched.
        lost = [self._before[path].st_size for path in unsaved if path not in after]
        for path in changed:
            new = path not in self._before and path not in moves and not stat.S_ISDIR(after[path].st_mode)
            may_hold_it = new and lost and after[path].st_size * _BEST_COMPRESSION >= min(lost)
            if may_hold_it or (new and after[path].st_mtime_ns < self._started - _CLOCK_SLACK_NS):
                unsaved.append(path)
        for path in unsaved:
            if path not in moves:
                self._changeset.release(arrived.pop(path, None))
        return [Step(p, old[p], version, moves.get(p)) for p, version in arrived.items()], sorted(
            set(unsaved)
        )

    def _look(self, keep: bool) -> Statuses:
        statuses: Statuses = {}
        room, deadline, most = MOST_KEPT_BYTES, time.monotonic() + LONGEST_S, MOST_FILES * (1 if keep else 2)
        ahead = deque([("", read_rules(f"{self._project}/", ".git/info/exclude", {}))])
        while ahead:
            folder, rules = ahead.popleft()
            in_time = not keep or time.monotonic() < deadline
            found = self._entries(folder, most - len(statuses)) if in_time else None
            if found is None:
                self._unwatched.append(folder)
                self._skipped.add(folder)
                continue
            if ".gitignore" in found:
                rules = read_rules(f"{self._project}/{folder}", ".gitignore", {}) + rules
            for name, status in found.items():
                path = folder + name
                if stat.S_ISDIR(status.st_mode) and not self._passes_over(f"{path}/", rules):
                    statuses[path] = status
                    ahead.append((f"{path}/", rules))
                    if keep:
                        self._keep_folder(path, status)
                elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    statuses[path] = status
                    if ignored(f"{self._project}/{path}", rules):
                        self._ignored.add(path)
                    if keep and status.st_size <= min(LARGEST_KEPT, room) and time.monotonic() < deadline:
                        room -= status.st_size
                        with contextlib.suppress(OSError):
                            self._kept[path] = Content.at(self._project / path)
        return statuses

    def _keep_folder(self, path: str, status: os.stat_result) -> None:
        self._kept[path] = Content(folder_version(status.st_mode), b"")
        with contextlib.suppress(OSError):
            self._attributes[path] = attributes_of(self._project / path)

    def _entries(self, folder: str, most: int) -> Statuses | None:
        """None if there are too many, or they cannot be read."""
        try:
            with os.scandir(self._project / folder) as listing:
                some = [
                    entry for entry in itertools.islice(listing, max(most, 0) + 1) if entry.name != ".git"
                ]
            if len(some) >= most:
                return None
            return {entry.name: entry.stat(follow_symlinks=False) for entry in some}
        except OSError:
            return None

    def _passes_over(self, folder: str, rules: Rules) -> bool:
        place = self._project / folder
        if folder in self._skipped:
            return True
        if passed := ignored(f"{self._project}/{folder}", rules) or is_cache(place, place):
            self._skipped.add(folder)
        return passed


def _state(status: os.stat_result | None) -> object:
    if status is None:
        return None
    return status.st_mode if stat.S_ISDIR(status.st_mode) else stamp_of(status)


def _renames(changed: list[str], before: Statuses, after: Statuses) -> dict[str, str]:
    """Where each renamed file was. Undo only renames it back, so its bytes need no copy and no proof."""

    def inode(status: os.stat_result | None) -> tuple[int, int, int] | None:
        return stamp_of(status)[:3] if status and not stat.S_ISDIR(status.st_mode) else None

    left = {
        inode(before.get(path)): path for path in changed if inode(before.get(path)) != inode(after.get(path))
    }
    left.pop(None, None)
    return {path: left.pop(key) for path in changed if (key := inode(after.get(path))) in left}
