"""The pending changes as a layer over the project. Its cost grows with them, never with the project."""

import contextlib
import errno
import hashlib
import os
import shutil
import stat
import time
from collections import deque
from pathlib import Path

import msgspec

from zhiling_tui.base.files import write_atomically
from zhiling_tui.changes.blobs import LARGE, Content, Version, status_of, version_of
from zhiling_tui.changes.layers.folders import is_cache, is_folder, make_whiteout, real_status
from zhiling_tui.changes.records import dump, load
from zhiling_tui.changes.store import Changeset, parents_of

DEBUG_FOLDER = ".zhiling/debug"
# Bounds on the copies that stand in for files of another owner or group.
_MOST_LOOKED_AT, _MOST_STAND_INS, _LARGEST_STAND_IN, _STAND_IN_BYTES = 50_000, 5000, 2**20, 128 * 2**20


class _Shown(msgspec.Struct):
    """What commands last saw at a path. Build tools go by times, so each version keeps its own."""

    version: Version
    time: int


class PendingLayer:
    def __init__(self, changeset: Changeset, folder: Path) -> None:
        self._changeset, self._project = changeset, changeset.project
        self._copies, self._record = folder / "copies", folder / "shown.json"
        self._shown = load(self._record, dict[str, _Shown]) or {}
        self._foreign: list[str] | None = None
        self._copies.mkdir(exist_ok=True)
        with os.scandir(self._project) as top:
            some = [entry.stat(follow_symlinks=False) for entry, _ in zip(top, range(200), strict=False)]
        if any(map(_is_foreign, [self._project.stat(), *some])):
            self.stand_in_for_foreign()

    def build(self, layer: Path) -> None:
        """Call it with the changeset's lock. Each command gets its own layer, of hard links."""
        changes = self._changeset.changes()
        used = {self._place(layer, change.path, change.proposed) for change in changes if change.proposed}
        for folder, count in sorted(self._changeset.removed_folders.items()):
            below = [change for change in changes if change.path.startswith(f"{folder}/")]
            if len(below) == count and not any(change.proposed for change in below):
                self._hide(layer, folder)
        for change in changes:
            if change.proposed is None:
                self._hide(layer, change.path)
        for path in self._shown.keys() - {change.path for change in changes}:
            used.add(self._place_if_taken_back(layer, path))
        used.update(self._place_stand_in(layer, path) for path in self._foreign or ())
        if not status_of(self._project / ".zhiling") or is_folder(self._project, ".zhiling"):
            _make_parents(layer, f"{DEBUG_FOLDER}/log")
        for name in set(os.listdir(self._copies)) - used:
            (self._copies / name).unlink()
        self.save()

    def note_written(self, path: str, version: Version, written_at: int) -> None:
        self._shown[path] = _Shown(version, written_at)

    def save(self) -> None:
        write_atomically(self._record, dump(self._shown), durable=False)

    def stand_in_for_foreign(self) -> bool:
        """Files of another owner or group cannot be written through the overlay, but copies of them can.

        Returns whether that changes anything.
        """
        if self._foreign is not None:
            return False
        self._foreign, looked_at, size, ahead = [], 0, 0, deque([""])
        while ahead and looked_at < _MOST_LOOKED_AT and len(self._foreign) < _MOST_STAND_INS:
            with (
                contextlib.suppress(OSError),
                os.scandir(self._project / (folder := ahead.popleft())) as found,
            ):
                for entry, _ in zip(found, range(_MOST_STAND_INS), strict=False):
                    looked_at += 1
                    path, status = os.path.join(folder, entry.name), entry.stat(follow_symlinks=False)
                    small = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_STAND_IN
                    if stat.S_ISDIR(status.st_mode) and entry.name != ".git":
                        late = is_cache(Path(entry.path), Path(entry.path)) and entry.name != "__pycache__"
                        ahead += [] if late else [path]
                    elif not small or size > _STAND_IN_BYTES:
                        continue
                    if _is_foreign(status) and os.access(entry.path, os.W_OK):
                        self._foreign.append(path)
                        size += status.st_size
        return bool(self._foreign)

    def _hide(self, layer: Path, path: str) -> None:
        if real_status(self._project, path) and _make_parents(layer, path) and not status_of(layer / path):
            make_whiteout(layer / path)

    def _place(self, layer: Path, path: str, version: Version, source: Path | None = None) -> str:
        source = source or self._changeset.blob_path(version)
        if not _make_parents(layer, path) or not source.exists():
            return ""
        if version.link:
            os.symlink(source.read_bytes(), layer / path)
            return ""
        if version.large and _linked_as_it_is(source, layer / path, version.mode):
            return ""
        if path not in self._shown or self._shown[path].version != version:
            self._shown[path] = _Shown(version, self._new_time(path, version))
        return self._link_copy(
            source, layer / path, f"{path} {version}", version.mode, self._shown[path].time
        )

    def _new_time(self, path: str, version: Version) -> int:
        """Python trusts a compiled file if its source has the same size and the same whole second."""
        earlier = [(shown.version.size, shown.time)] if (shown := self._shown.get(path)) else []
        earlier += (
            [(status.st_size, status.st_mtime_ns)] if (status := real_status(self._project, path)) else []
        )
        now = time.time_ns()
        if path.endswith(".py") and any(
            size == version.size and at // 10**9 == now // 10**9 for size, at in earlier
        ):
            time.sleep(1 - now % 10**9 / 1e9)
        return time.time_ns()

    def _place_if_taken_back(self, layer: Path, path: str) -> str:
        """After a discard, the file on disk is older than what was built, and `make` would not notice."""
        status, shown = real_status(self._project, path), self._shown[path]
        if (
            status
            and stat.S_ISREG(status.st_mode)
            and status.st_size <= LARGE
            and status.st_mtime_ns < shown.time
        ):
            with contextlib.suppress(OSError):
                if version := version_of(Content.at(self._project / path)):
                    return self._place(layer, path, version, self._project / path)
        del self._shown[path]
        return ""

    def _place_stand_in(self, layer: Path, path: str) -> str:
        source = self._project / path
        with contextlib.suppress(OSError):
            status = source.lstat()
            built = status_of(self._changeset.outputs_folder / path)
            if built and not stat.S_ISDIR(built.st_mode):
                return ""
            if stat.S_ISDIR(status.st_mode):
                _make_parents(layer, f"{path}/file")
            elif stat.S_ISREG(status.st_mode) and _make_parents(layer, path) and not status_of(layer / path):
                name = f"{path} {status.st_ctime_ns}"
                return self._link_copy(
                    source, layer / path, name, stat.S_IMODE(status.st_mode), status.st_mtime_ns
                )
        return ""

    def _link_copy(self, source: Path, target: Path, identity: str, mode: int, modified: int) -> str:
        name = hashlib.sha256(os.fsencode(f"{identity} {modified}")).hexdigest()[:32]
        if not (copy := self._copies / name).exists():
            shutil.copyfile(source, scratch := self._copies / "new")
            os.utime(scratch, ns=(modified, modified))
            scratch.chmod(mode)
            scratch.rename(copy)
        os.link(copy, target)
        return name


def _is_foreign(status: os.stat_result) -> bool:
    return (status.st_uid, status.st_gid) != (os.getuid(), os.getgid())


def _make_parents(layer: Path, path: str) -> bool:
    """False if a link, a file or a deletion in the layer stands where a folder would be."""
    for parent in parents_of(path):
        if (status := status_of(layer / parent)) is None:
            (layer / parent).mkdir()
        elif not stat.S_ISDIR(status.st_mode):
            return False
    return True


def _linked_as_it_is(source: Path, target: Path, mode: int) -> bool:
    """A large file is not copied. If it is the store's own, it can be given the mode."""
    try:
        if not source.is_symlink():
            source.chmod(mode)
        if stat.S_IMODE(source.stat().st_mode) != mode:
            return False
        os.link(os.path.realpath(source), target)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EPERM):
            raise
        return False
    return True
