"""The record of a session's changes and their history, and the stored contents that it refers to."""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder
from zhiling_tui.changes.blobs import Blobs, Version, text_of
from zhiling_tui.changes.lines import compare, split_lines
from zhiling_tui.changes.records import (
    FORMAT,
    Change,
    Checkpoint,
    Entry,
    Index,
    Output,
    damaged,
    dump,
    load,
    revision_of,
)
from zhiling_tui.sessions.owner import confirm_ownership


class Ledger:
    def __init__(self, project: Path, folder: Path) -> None:
        self.project = Path(os.path.realpath(project))
        self.folder = folder
        self.blobs = Blobs(folder / "blobs")
        self.journal_file = folder / "journal.json"
        self.lock = threading.RLock()
        self._changes: dict[str, Change] = {}
        self._in_transaction = False
        self._awaited: Counter[str] = Counter()  # blobs handed out but not yet staged or recorded
        # For each running command: the version that it found at each path that is or becomes pending.
        self.watchers: list[dict[str, Version | None]] = []
        self.reload()

    @property
    def outputs_folder(self) -> Path:
        return (self.folder / "layers" / "outputs").resolve()

    def reload(self) -> None:
        with self.lock:
            self._take(self._read_index())

    def changes(self) -> list[Change]:
        with self.lock:
            return [self._changes[path] for path in sorted(self._changes)]

    def get(self, path: str) -> Change | None:
        with self.lock:
            return self._changes.get(path)

    def origin(self, change: Change) -> Version | None:
        """What the proposal is compared with: its base, or that of the file it was moved from."""
        return (self.get(change.moved_from or "") or change).base

    def blob_path(self, version: Version) -> Path:
        return self.blobs.path(version)

    def content(self, version: Version | None) -> bytes:
        return self.blobs.path(version).read_bytes() if version else b""

    # Stored contents

    def adopt(self, file: Path) -> Version:
        """Move a scratch file or link into the store, for `stage`. It is never loaded."""
        with self.lock:
            version = self.blobs.adopt(file)
            self._awaited[version.blob] += 1
            return version

    def snapshot(self, path: str) -> Version | None:
        """Store what the project holds at a real path now, for `undo.record`."""
        with self.lock:
            version = self.blobs.snapshot(self.project / path)
            if version:
                self._awaited[version.blob] += 1
            return version

    def release(self, version: Version | None) -> None:
        """Let go of a version from `adopt` or `snapshot`. Staging or recording it does so too."""
        with self.lock:
            if version and version.blob in self._awaited:
                self._awaited -= Counter([version.blob])

    def entry(self, version: Version) -> Entry:
        """One that is damaged costs its undo, and not the session."""
        file = self.blob_path(version)
        return load(file, Entry) or Entry([], unsaved=[str(file)])

    def collect(self) -> None:
        """Remove the blobs that nothing refers to."""
        with self.lock:
            if self._in_transaction or self.journal_file.exists():
                return
            used = [
                version for change in self._changes.values() for version in (change.base, change.proposed)
            ]
            used += [version for seen in self.watchers for version in seen.values()]
            for stored in self.checkpoints:
                then = (load(self.blob_path(stored), Checkpoint) or Checkpoint([], None)).changes
                used += [stored, *(version for change in then for version in (change.base, change.proposed))]
            for stored in self.undoable + self.redoable:
                used.append(stored)
                used += [
                    version for step in self.entry(stored).steps for version in (step.before, step.after)
                ]
            self.blobs.keep_only({version.blob for version in used if version} | set(self._awaited))

    # The index

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is changed inside is stored at once, or, after an error, not at all."""
        with self.lock:
            if self._in_transaction:
                yield
                return
            before = self._index()
            self._in_transaction = True
            try:
                yield
                if (after := self._index()) != before:
                    confirm_ownership()
                    write_atomically(private_folder(self.folder) / "index.json", dump(after), mode=0o600)
            except BaseException:
                self._take(before)
                raise
            finally:
                self._in_transaction = False

    def put(self, change: Change) -> Change | None:
        """Store a change. If its content is new, it is counted again and its decisions start afresh."""
        with self.transaction():
            if change.other_half and (change.base if change.moved_from else change.proposed):
                change = self._unpair(change)
            if change.base == change.proposed:
                self._unpair(change)
                self._changes.pop(change.path, None)
                return None
            revision = revision_of(self.origin(change), change.proposed, change.other_half)
            if revision != change.revision:
                added, removed = self._count(change)
                change = replace(change, revision=revision, added=added, removed=removed, conflict=False)
                change = replace(change, accepted=frozenset(), rejected=frozenset())
            self._changes[change.path] = change
            return change

    def pair(self, old: str, new: str) -> None:
        """Let a deletion and a creation read as one move."""
        left, arrived = self.get(old), self.get(new)
        if left and arrived and not (left.proposed or left.moved_to or arrived.base or arrived.moved_from):
            with self.transaction():
                self.put(replace(left, moved_to=new))
                self.put(replace(arrived, moved_from=old))

    def drop(self, paths: list[str]) -> None:
        """Forget changes. Both halves of a move must be named."""
        with self.transaction():
            for path in paths:
                self._changes.pop(path, None)

    def _read_index(self) -> Index:
        file = self.folder / "index.json"
        index = load(file, Index) if file.exists() else Index()
        if index is None or index.format != FORMAT:
            raise damaged(file)
        return index

    def _index(self) -> Index:
        history = [*self.undoable], [*self.redoable], self.committed
        return Index(
            FORMAT,
            [*self._changes.values()],
            *history,
            {**self.outputs},
            {**self.removed_folders},
            [*self.checkpoints],
        )

    def _take(self, index: Index) -> None:
        self._changes = {change.path: change for change in index.changes}
        self.undoable: list[Version] = index.undoable
        self.redoable: list[Version] = index.redoable
        self.committed: str = index.committed
        self.outputs: dict[str, Output] = index.outputs
        self.removed_folders: dict[str, int] = index.removed_folders
        self.checkpoints: list[Version] = index.checkpoints

    def _unpair(self, change: Change) -> Change:
        other = self._changes.get(change.other_half or "")
        if other:
            self.put(replace(other, moved_from=None, moved_to=None))
        return replace(change, moved_from=None, moved_to=None)

    def _count(self, change: Change) -> tuple[int, int]:
        old, new = text_of(self.blobs.get(self.origin(change))), text_of(self.blobs.get(change.proposed))
        if old is None or new is None or change.moved_to:
            return 0, 0
        blocks = compare(split_lines(old.text), split_lines(new.text))
        return sum(b.new_end - b.new_start for b in blocks), sum(b.old_end - b.old_start for b in blocks)
