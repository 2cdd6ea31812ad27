"""The project's real files, read as cheaply as is safe."""

import os
import stat
import time
from pathlib import Path

from zhiling_tui.changes.store.blobs import Content, Version, folder_version, is_large, status_of, version_of
from zhiling_tui.changes.store.paths import parent_of

# A file that is written twice within one tick of its file system's clock keeps its stamp.
_TICK_NS, _COARSE_TICK_NS = 50 * 10**6, 2 * 10**9

Stamp = tuple[int, int, int, int]
Hashed = dict[str, tuple[Stamp, Version]]


def stamp_of(status: os.stat_result) -> Stamp:
    """Differs after any write, also one that keeps the size and puts the mtime back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_settled(status: os.stat_result, now: int) -> bool:
    """Whether the next write is sure to change the stamp."""
    return now - status.st_ctime_ns > (_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS)


def settled_stamps(files: list[str]) -> list[Stamp | None] | None:
    """None if any cannot be read, or is too new to be trusted."""
    now, stamps = time.time_ns(), list[Stamp | None]()
    try:
        for status in map(status_of, files):
            if status and not _is_settled(status, now):
                return None
            stamps.append(stamp_of(status) if status else None)
    except OSError:
        return None
    return stamps


class Disk:
    """A short-lived reader of the project's real files. Make a new one for each use.

    It never follows a link, since what lies behind one belongs to another path. `hashed` is shared between
    readers, and saves reading a file whose stamp has not changed.
    """

    def __init__(self, project: Path, hashed: Hashed) -> None:
        self.project = project
        self._root = os.path.join(project, "")
        self._hashed = hashed
        self._folders = {"": True}

    def status(self, path: str) -> os.stat_result | None:
        return status_of(self._root + path) if self.is_folder(parent_of(path)) else None

    def is_folder(self, path: str) -> bool:
        if path not in self._folders:
            status = self.status(path)
            self._folders[path] = status is not None and stat.S_ISDIR(status.st_mode)
        return self._folders[path]

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(self._root + folder) if self.is_folder(folder) else []

    def read(self, path: str) -> Content | None:
        return Content.at(self.project / path) if self.is_folder(parent_of(path)) else None

    def version(self, path: str) -> Version | None:
        status = self.status(path)
        if status is None:
            return None
        if stat.S_ISDIR(status.st_mode):
            return folder_version(status.st_mode)
        stamp, known = stamp_of(status), self._hashed.get(path)
        if known and known[0] == stamp:
            return known[1]
        settled = _is_settled(status, time.time_ns())
        version = version_of(self.read(path))
        if version and settled and not is_large(status):
            self._hashed[path] = stamp, version
        return version
