"""A bounded look at the project's real files, to tell later whether any has changed."""

import contextlib
import itertools
import os
import stat
import threading
import time
from collections import deque
from pathlib import Path

import msgspec

from zhiling_tui.base.paths import state_home
from zhiling_tui.changes.operations.ignore_rules import ignored, read_rules
from zhiling_tui.changes.rebuildable import is_cache
from zhiling_tui.changes.store.disk import Disk, Hashed, Stamp, settled_stamps, stamp_of

MOST_FILES, LONGEST_LISTING_S = 10_000, 2.0  # folders are taken nearest first, until one of these is reached
_LARGEST_HASHED, _LONGEST_HASHING_S = 2**20, 0.1
_OWN_FOLDERS = (".zhiling/", ".md-cache/")
_EDITOR_SCRATCH = (".swp", ".swx", "~", ".DS_Store")


class FileState(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One real file. With a digest, saving it unchanged or taking an edit back does not count as a change."""

    stamp: Stamp
    digest: str = ""

    def same_content(self, other: "FileState") -> bool:
        return self.digest == other.digest if self.digest and other.digest else self.stamp == other.stamp


class Snapshot(msgspec.Struct, frozen=True):
    """The project's files, but for caches and those that git ignores."""

    files: dict[str, FileState]
    unwatched: list[str]  # folders, with their slash, that were too large or could not be read

    def changed_in(self, later: "Snapshot", *, even_if_restored: bool = False) -> set[str]:
        if later is self:
            return set()
        changed = self.files.keys() ^ later.files.keys()
        for path in self.files.keys() & later.files.keys():
            was, now = self.files[path], later.files[path]
            if not was.same_content(now) or (even_if_restored and was.stamp != now.stamp):
                changed.add(path)
        unwatched = (*self.unwatched, *later.unwatched)
        return {path for path in changed if not path.startswith(unwatched)}


class Scanner:
    """Takes snapshots of one project. While nothing changes, another costs one `lstat` for each file."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._hashed: Hashed = {}
        self._last = Snapshot({}, [])
        self._watched: list[str] = []  # the last snapshot's files and folders
        self._stamps: list[Stamp | None] | None = None
        self._lock = threading.Lock()

    def scan(self) -> Snapshot:
        """Call it from a thread."""
        with self._lock:
            if self._stamps is None or settled_stamps(self._watched) != self._stamps:
                statuses, unwatched = self._list()
                self._last = Snapshot(self._states(statuses), unwatched)
                self._watched = [f"{self._project}/{path}" for path in statuses]
                listed: list[Stamp | None] = [stamp_of(status) for status in statuses.values()]
                self._stamps = listed if settled_stamps(self._watched) == listed else None
            return self._last

    def _list(self) -> tuple[dict[str, os.stat_result], list[str]]:
        """Folders have their slash, and the project itself is the empty path."""
        root, deadline = f"{self._project}/", time.monotonic() + LONGEST_LISTING_S
        own = {*_OWN_FOLDERS, f"{os.path.relpath(state_home().resolve(), self._project)}/"}
        statuses, unwatched = {"": self._project.stat()}, []
        ahead = deque([("", read_rules(root, ".git/info/exclude", {}))])
        while ahead:
            folder, rules = ahead.popleft()
            in_time = time.monotonic() < deadline
            found = _entries(root + folder, MOST_FILES - len(statuses)) if in_time else None
            if found is None:
                unwatched.append(folder)
                continue
            if ".gitignore" in found:
                rules = read_rules(root + folder, ".gitignore", {}) + rules
            for name, status in found.items():
                path = folder + name
                if not stat.S_ISDIR(status.st_mode):
                    if not (name.endswith(_EDITOR_SCRATCH) or ignored(root + path, rules)):
                        statuses[path] = status
                    continue
                place, path = self._project / path, f"{path}/"
                if not (path in own or ignored(root + path, rules) or is_cache(place, place)):
                    statuses[path] = status
                    ahead.append((path, rules))
        return statuses, unwatched

    def _states(self, statuses: dict[str, os.stat_result]) -> dict[str, FileState]:
        disk, deadline, files = Disk(self._project, self._hashed), time.monotonic() + _LONGEST_HASHING_S, {}
        for path, status in statuses.items():
            if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                continue
            files[path] = FileState(stamp_of(status))
            if status.st_size <= _LARGEST_HASHED and (path in self._hashed or time.monotonic() < deadline):
                with contextlib.suppress(OSError):
                    if version := disk.version(path):
                        files[path] = FileState(stamp_of(status), f"{version.blob[:20]}-{version.mode:o}")
        return files


def _entries(folder: str, most: int) -> dict[str, os.stat_result] | None:
    """None if there are too many, or they cannot be read."""
    try:
        with os.scandir(folder) as listing:
            some = list(itertools.islice(listing, max(most, 0) + 1))
        if len(some) > most:
            return None
        return {entry.name: entry.stat(follow_symlinks=False) for entry in some if entry.name != ".git"}
    except OSError:
        return None
