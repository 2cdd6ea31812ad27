"""The pending changes as a layer over the project. It is kept, so a command pays only for what changed."""

import contextlib
import os
import stat
import time
from pathlib import Path

import msgspec

from zhiling_tui.base.files import copy_file, remove_tree, write_atomically
from zhiling_tui.base.whiteouts import make_whiteout
from zhiling_tui.changes.layers.foreign import has_foreign_top, writable_foreign
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Version, folder_version, is_folder, is_large
from zhiling_tui.changes.store.disk import Disk
from zhiling_tui.changes.store.identity import keeping_identity
from zhiling_tui.changes.store.overlay_format import DEBUG_FOLDER
from zhiling_tui.changes.store.paths import folders_above, parent_of
from zhiling_tui.changes.store.records import dump, load


class _Shown(msgspec.Struct):
    """What commands last saw at a path. Build tools go by times, so each version keeps its own."""

    version: Version
    time: int


class _Laid(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What stands at one path of a layer."""

    version: Version | None  # None hides what is on disk
    time: int = 0
    from_disk: bool = False  # a copy of the real file, not of a proposal


class PendingLayer:
    """The pending changes written out as a folder, for the sandbox to lay over the project.

    There is one folder for each slot, and commands that run at once have different slots.
    """

    def __init__(self, changeset: Changeset, folder: Path) -> None:
        self._changeset, self._project = changeset, changeset.project
        self._slots, self._times = folder / "pending", folder / "shown.json"
        self._shown = load(self._times, dict[str, _Shown]) or {}
        self._times_changed = False
        self._laid: dict[int, dict[str, _Laid]] = {}
        self._foreign: list[str] | None = None
        self._slots.mkdir(exist_ok=True)
        if has_foreign_top(self._project):
            self.stand_in_for_foreign()

    def build(self, slot: int, instead: dict[str, Version | None] | None = None) -> Path:
        """Call it with the changeset's lock, and `release` afterwards. `instead` replaces the proposals."""
        layer, record = self._slots / str(slot), self._slots / f"{slot}.json"
        laid = self._laid.pop(slot, None) or load(record, dict[str, _Laid])
        if laid is None or not layer.is_dir():
            laid = {}
            remove_tree(layer)
            layer.mkdir()
        wanted = self._wanted(instead or {})
        if wanted != laid:
            record.unlink(missing_ok=True)  # after a kill, the layer is made afresh
            self._update(layer, laid, wanted)
            if not any(each.version and each.version.large for each in wanted.values()):
                write_atomically(record, dump(wanted), durable=False)
        self._laid[slot] = wanted
        self.save_times()
        return layer

    def release(self, slot: int) -> None:
        """A large file is not left linked here, where it would keep its room after it is deleted."""
        laid = self._laid.get(slot, {})
        for path, each in list(laid.items()):
            if each.version and each.version.large:
                with contextlib.suppress(OSError):
                    self._remove_large(self._slots / str(slot) / path, each.version)
                    del laid[path]

    def note_written(self, path: str, version: Version, written_at: int) -> None:
        self._shown[path], self._times_changed = _Shown(version, written_at), True

    def save_times(self) -> None:
        if self._times_changed:
            write_atomically(self._times, dump(self._shown), durable=False)
            self._times_changed = False

    def stand_in_for_foreign(self) -> bool:
        """Files of another owner or group cannot be written through the overlay, but copies of them can.

        Returns whether that changes anything.
        """
        if self._foreign is not None:
            return False
        self._foreign = writable_foreign(self._project)
        return bool(self._foreign)

    # What the layer should hold

    def _wanted(self, instead: dict[str, Version | None]) -> dict[str, _Laid]:
        disk, wanted = self._changeset.disk(), {}
        for change in self._changeset.all_changes():
            version = instead.get(change.path, change.proposed)
            if version and not version.link and not version.folder:
                wanted[change.path] = _Laid(version, self._time(disk, change.path, version))
            else:
                wanted[change.path] = _Laid(version)
        for path in self._shown.keys() - wanted.keys():
            if taken_back := self._taken_back(disk, path):
                wanted[path] = taken_back
        for path in self._foreign or ():
            if path not in wanted and (stand_in := self._stand_in(disk, path)):
                wanted[path] = stand_in
        if disk.is_folder(".zhiling") or not disk.status(".zhiling"):
            wanted.setdefault(DEBUG_FOLDER, self._folder(disk, DEBUG_FOLDER))
        covered = set()  # below a file or a deletion, nothing more can stand
        for folder in sorted(folders_above(wanted)):
            wanted[folder] = wanted.get(folder) or self._folder(disk, folder)
            if parent_of(folder) in covered or not is_folder(wanted[folder].version):
                covered.add(folder)
        return {path: each for path, each in wanted.items() if not covered or parent_of(path) not in covered}

    def _folder(self, disk: Disk, path: str) -> _Laid:
        """Commands see a folder's mode as the uppermost layer has it."""
        status = disk.status(path) if disk.is_folder(path) else None
        return _Laid(folder_version(status.st_mode) if status else self._changeset.new_folder(path))

    def _time(self, disk: Disk, path: str, version: Version) -> int:
        shown = self._shown.get(path)
        if shown and shown.version == version:
            return shown.time
        if path.endswith(".py"):  # Python trusts a compiled file of a source with this size and second
            earlier = [(shown.version.size, shown.time)] if shown else []
            earlier += [(status.st_size, status.st_mtime_ns)] if (status := disk.status(path)) else []
            now = time.time_ns()
            if any(size == version.size and at // 10**9 == now // 10**9 for size, at in earlier):
                time.sleep(1 - now % 10**9 / 1e9)
        self.note_written(path, version, time.time_ns())
        return self._shown[path].time

    def _taken_back(self, disk: Disk, path: str) -> _Laid | None:
        """After a discard, the file on disk is older than what was built, and `make` would not notice."""
        with contextlib.suppress(OSError):
            status = disk.status(path)
            small = status and stat.S_ISREG(status.st_mode) and not is_large(status)
            if status and small and status.st_mtime_ns < self._shown[path].time:
                version = disk.version(path)
                return _Laid(version, self._time(disk, path, version), from_disk=True) if version else None
        del self._shown[path]
        self._times_changed = True
        return None

    def _stand_in(self, disk: Disk, path: str) -> _Laid | None:
        with contextlib.suppress(OSError):
            status = disk.status(path)
            if status and stat.S_ISDIR(status.st_mode):
                return self._folder(disk, path)
            built = os.path.lexists(self._changeset.outputs_folder / path)
            if (
                status
                and stat.S_ISREG(status.st_mode)
                and os.access(self._project / path, os.R_OK)
                and not built
            ):
                copy = Version(
                    f"copy-{status.st_ctime_ns}", status.st_size, stat.S_IMODE(status.st_mode), False
                )
                return _Laid(copy, status.st_mtime_ns, from_disk=True)
        return None

    # Making it so

    def _update(self, layer: Path, laid: dict[str, _Laid], wanted: dict[str, _Laid]) -> None:
        for path in sorted(filter(lambda path: _is_locked(laid[path]), laid)):
            (layer / path).chmod(stat.S_IRWXU)
        for path, each in sorted(laid.items(), reverse=True):
            stays = path in wanted and is_folder(each.version) and is_folder(wanted[path].version)
            if wanted.get(path) != each and not stays:
                remove_tree(layer / path)
        changed = sorted(path for path, each in wanted.items() if laid.get(path) != each or _is_locked(each))
        for path in changed:
            self._place(layer / path, path, wanted[path])
        for path in reversed(changed):
            if (version := wanted[path].version) and version.folder:
                (layer / path).chmod(version.mode)

    def _place(self, target: Path, path: str, laid: _Laid) -> None:
        version = laid.version
        if version is None:
            make_whiteout(target)
        elif version.folder:
            target.mkdir(exist_ok=True)
        elif version.link:
            os.symlink(self._changeset.content(version), target)
        else:
            source = self._project / path if laid.from_disk else self._changeset.blob_path(version)
            if not source.exists() or (version.large and self._link_large(source, target, version)):
                return
            copy_file(source, target)
            os.utime(target, ns=(laid.time, laid.time))
            target.chmod(version.mode)

    def _link_large(self, source: Path, target: Path, version: Version) -> bool:
        """A large file is not copied. If it is the store's alone, it can be given the mode."""
        try:
            if not source.is_symlink() and source.stat().st_nlink == 1:
                source.chmod(version.mode | stat.S_IRUSR)
            if stat.S_IMODE(source.stat().st_mode) != version.mode:
                return False
            with self._keeping_identity(version):
                os.link(source.resolve(), target)
        except OSError:
            return False
        return True

    def _remove_large(self, target: Path, version: Version) -> None:
        with self._keeping_identity(version):
            target.unlink(missing_ok=True)

    def _keeping_identity(self, version: Version) -> contextlib.AbstractContextManager[None]:
        blobs = self._changeset.blobs
        known = blobs.is_pointer(version) and blobs.path(version).exists()
        return keeping_identity(blobs.path(version)) if known else contextlib.nullcontext()


def _is_locked(laid: _Laid) -> bool:
    """Whether it is a folder that even its owner cannot change without a `chmod`."""
    return laid.version is not None and laid.version.folder and ~laid.version.mode & stat.S_IRWXU != 0
