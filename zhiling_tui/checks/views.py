"""The views that checks ran on, stored once each in the session's `checks` folder."""

import hashlib
from pathlib import Path

import msgspec

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder
from zhiling_tui.changes.applying.preview import Versions
from zhiling_tui.changes.store.records import dump, load
from zhiling_tui.checks.snapshot import Snapshot
from zhiling_tui.sessions.store import SessionFiles

_MOST_KEPT = {"view": 100, "disk": 10}


class CheckedView(msgspec.Struct, frozen=True):
    """What a command found at the pending paths, and the name of the snapshot of all the others."""

    found: Versions
    left_out: Versions  # the whole proposals, where it ran on only a part of them
    disk: str


class ViewStore:
    """Saves and loads checked views and snapshots by name. Only the most recently used are kept."""

    def __init__(self, files: SessionFiles) -> None:
        self._folder = files.folder / "checks"
        self._last_saved: tuple[Snapshot, str] | None = None

    def save(self, found: Versions, proposed: Versions, disk: Snapshot) -> str:
        if not (self._last_saved and self._last_saved[0] is disk):
            self._last_saved = disk, self._save("disk", disk)
        left_out = {path: version for path, version in proposed.items() if found[path] != version}
        return self._save("view", CheckedView(found, left_out, self._last_saved[1]))

    def view(self, name: str) -> CheckedView | None:
        return load(self._file("view", name), CheckedView) if name.isalnum() else None

    def snapshot(self, name: str) -> Snapshot | None:
        return load(self._file("disk", name), Snapshot) if name.isalnum() else None

    def _file(self, kind: str, name: str) -> Path:
        return self._folder / f"{kind}-{name}.json"

    def _save(self, kind: str, record: object) -> str:
        data = dump(record)
        name = hashlib.sha256(data).hexdigest()[:20]
        if (file := self._file(kind, name)).exists():
            file.touch()
            return name
        private_folder(self._folder)
        older = sorted(self._folder.glob(f"{kind}-*"), key=lambda each: each.stat().st_mtime_ns, reverse=True)
        for unwanted in older[_MOST_KEPT[kind] - 1 :]:
            unwanted.unlink()
        write_atomically(file, data, mode=0o600, durable=False)
        return name
