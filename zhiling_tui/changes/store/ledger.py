"""The record of a session's changes and their history, and the stored contents that it refers to."""

import bisect
import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from zhiling_tui.base.files import reclaim_layers, write_atomically
from zhiling_tui.base.paths import private_folder
from zhiling_tui.changes.diffing.lines import compare, split_lines
from zhiling_tui.changes.store.blobs import Blobs, ReadOnlyBlobs, Version, is_folder, text_of
from zhiling_tui.changes.store.disk import Disk, Hashed, Stamp
from zhiling_tui.changes.store.migrate import migrate_change, migrate_entry, migrate_index
from zhiling_tui.changes.store.paths import folders_above, implied_folders
from zhiling_tui.changes.store.records import (
    FORMAT,
    Change,
    Checkpoint,
    HistoryEntry,
    Index,
    OutputRow,
    damaged,
    dump,
    load,
    revision_of,
)
from zhiling_tui.sessions.owner import confirm_ownership

CHECKPOINT_BYTES = 32 * 2**20  # of contents that only checkpoints refer to; past it the oldest go


@dataclass
class Followed:
    """A record of the last check against the disk: the changes, and their paths' stamps then."""

    changes: list[Change] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    stamps: list[Stamp | None] | None = None


class Ledger:
    """A session's pending changes and undo history, as stored in its `changes` folder.

    Only the session's worker writes it. With `read_only`, whatever is changed stays in memory.
    """

    def __init__(self, project: Path, folder: Path, *, read_only: bool = False) -> None:
        self.project = Path(os.path.realpath(project))
        self.folder = folder
        self.read_only = read_only
        self.blobs = ReadOnlyBlobs(folder / "blobs") if read_only else Blobs(folder / "blobs")
        self.journal_file = folder / "journal.json"
        self.lock = threading.RLock()
        # For each running command: the version that it found at each path that is or becomes pending.
        self.watchers: list[dict[str, Version | None]] = []
        self.listeners: list[threading.Event] = []  # each is set whenever a change is stored
        self.edits = 0  # goes up whenever a pending path's content does not stay as it was
        # For the turn's receipt: each path that the agent has changed, as it was before and is now.
        self.staged: dict[str, tuple[Version | None, Version | None]] = {}
        self.known_clashes: dict[str, object] = {}  # what each path clashed with, so as not to merge it again
        self.followed = Followed()
        self._changes: dict[str, Change] = {}
        self._destinations: dict[str, str] = {}  # the reverse of `came_from`
        self._sorted: list[Change] | None = None
        self._listed: list[Change] | None = None
        self._hashed: Hashed = {}
        self._referred: dict[str, set[Version]] = {}  # by the blob of an entry or a checkpoint
        self._in_transaction = False
        self._awaited: Counter[str] = Counter()  # blobs handed out but not yet staged or recorded
        self.checkpoints: list[Version] = []
        if not read_only:
            reclaim_layers(folder)
        self.reload()

    @property
    def outputs_folder(self) -> Path:
        return (self.folder / "layers" / "outputs").resolve()

    @property
    def large_folder(self) -> Path:
        """Where large files that commands wrote wait, if the blobs are on another file system."""
        return self.outputs_folder.with_name("large")

    def disk(self) -> Disk:
        return Disk(self.project, self._hashed)

    def reload(self) -> None:
        with self.lock:
            file = self.folder / "index.json"
            index = load(file, Index) if file.exists() else Index()
            if index is None or not 1 <= index.format <= FORMAT:
                raise damaged(file)
            self._stored_format = index.format
            self._take(index if index.format == FORMAT else migrate_index(index, self.project, self.blobs))

    # The changes

    def all_changes(self) -> list[Change]:
        """In the order of their paths."""
        with self.lock:
            if self._sorted is None:
                self._sorted = [self._changes[path] for path in sorted(self._changes)]
            return list(self._sorted)

    def changes(self) -> list[Change]:
        """Those to review: all but the folders that simply come or go with their files."""
        with self.lock:
            if self._listed is None:
                every = self.all_changes()
                implied = implied_folders({change.path: (change.base, change.proposed) for change in every})
                self._listed = [change for change in every if change.conflict or change.path not in implied]
            return list(self._listed)

    def get(self, path: str) -> Change | None:
        with self.lock:
            return self._changes.get(path)

    def below(self, folder: str) -> list[Change]:
        with self.lock:
            every = self._sorted if self._sorted is not None else self.all_changes()
            # "0" is the character after the slash.
            start, end = (bisect.bisect_left(every, folder + c, key=lambda change: change.path) for c in "/0")
            return every[start:end]

    def destination(self, path: str) -> str | None:
        """Where the content that this path has on disk is moving to."""
        return self._destinations.get(path)

    def linked(self, change: Change) -> list[Change]:
        """The change with all that must happen together with it: a move, a chain of moves, or a swap."""
        with self.lock:
            found = {change.path: change}
            ahead = [change]
            for each in ahead:
                for path in (each.came_from, self._destinations.get(each.path)):
                    if path and path not in found and (other := self._changes.get(path)):
                        found[path] = other
                        ahead.append(other)
            return ahead

    def origin(self, change: Change) -> Version | None:
        """What the proposal is compared with: its base, or that of the file it was moved from."""
        return (self.get(change.moved_from or "") or change).base

    def put(self, change: Change) -> Change | None:
        """Store a change. If its content is new, it is counted again and its decisions start afresh."""
        with self.transaction():
            was = self._changes.get(change.path)
            if was and was.came_from and self._destinations.get(was.came_from) == was.path:
                del self._destinations[was.came_from]
            self.edits += was is None or (was.base, was.proposed) != (change.base, change.proposed)
            rival = self._destinations.get(change.came_from or "")
            if change.base == change.proposed:
                self._changes.pop(change.path, None)
            else:
                self._changes[change.path] = change
                if change.came_from:
                    self._destinations[change.came_from] = change.path
            self._sorted = self._listed = None
            neighbours = rival, self._destinations.get(change.path), change.came_from, was and was.came_from
            for path in (change.path, *neighbours):
                if path and path in self._changes:
                    self._changes[path] = self._described(self._changes[path])
            return self._changes.get(change.path)

    def link(self, source: str, destination: str) -> None:
        """Record that what `source` holds on disk arrives at `destination`."""
        with self.lock:
            if source != destination and (change := self._changes.get(destination)):
                self.put(replace(change, came_from=source))

    def drop(self, paths: Iterable[str]) -> None:
        with self.transaction():
            for path in paths:
                self.put(Change(path, None, None))

    def drop_emptied_folders(self, paths: Iterable[str]) -> None:
        """Forget the new folders above these paths that nothing is left in."""
        with self.transaction():
            above = folders_above(paths)
            new = {
                path
                for path in above
                if (change := self._changes.get(path)) and change.base is None and is_folder(change.proposed)
            }
            if new:
                self.drop(new - folders_above(self._changes.keys() - new))

    def _described(self, change: Change) -> Change:
        """With the fields that follow from its content and from the other end of its move."""
        source = self._changes.get(change.came_from or "")
        arrives = change.proposed and self._destinations.get(change.came_from or "") == change.path
        if change.came_from and not (source and source.base and arrives):
            if self._destinations.get(change.came_from) == change.path:
                del self._destinations[change.came_from]
            change, source = replace(change, came_from=None), None
        destination = self._changes.get(self._destinations.get(change.path, ""))
        change = replace(
            change,
            moved_from=source.path if source and _is_rename(source, change) else None,
            moved_to=destination.path if destination and _is_rename(change, destination) else None,
        )
        revision = revision_of(self.origin(change), change.proposed, change.other_half)
        if revision == change.revision:
            return change
        added, removed = self._count(change)
        change = replace(change, revision=revision, added=added, removed=removed)
        return replace(change, accepted=frozenset(), rejected=frozenset())

    def _count(self, change: Change) -> tuple[int, int]:
        origin, proposed = self.origin(change), change.proposed
        if change.moved_to or (origin and proposed and origin.blob == proposed.blob):
            return 0, 0
        old, new = text_of(self.blobs.get(origin)), text_of(self.blobs.get(proposed))
        if old is None or new is None:
            return 0, 0
        blocks = compare(split_lines(old.text), split_lines(new.text))
        return sum(b.new_end - b.new_start for b in blocks), sum(b.old_end - b.old_start for b in blocks)

    # Stored contents

    def blob_path(self, version: Version) -> Path:
        return self.blobs.path(version)

    def content(self, version: Version | None) -> bytes:
        content = self.blobs.get(version)
        return content.read() if content else b""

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
                self._awaited[version.blob] -= 1
                if not self._awaited[version.blob]:
                    del self._awaited[version.blob]

    def entry(self, version: Version) -> HistoryEntry:
        """One that is damaged costs its undo, and not the session."""
        file = self.blob_path(version)
        return migrate_entry(load(file, HistoryEntry) or HistoryEntry([], unsaved=[str(file)]))

    def checkpoint(self, version: Version) -> Checkpoint | None:
        stored = load(self.blob_path(version), Checkpoint)
        return stored and replace(stored, changes=list(map(migrate_change, stored.changes)))

    def collect(self) -> None:
        """Remove the contents that nothing refers to."""
        with self.lock:
            if self._in_transaction or self.journal_file.exists():
                return
            used = {version for c in self._changes.values() for version in (c.base, c.proposed) if version}
            used.update(version for seen in self.watchers for version in seen.values() if version)
            for stored in self.undoable + self.redoable:
                used |= self._referred_by(stored)
            wanted = {version.blob for version in used} | set(self._awaited)
            self._keep_newest_checkpoints(wanted)
            self.blobs.keep_only(wanted)
            self._referred = {blob: versions for blob, versions in self._referred.items() if blob in wanted}
            with contextlib.suppress(OSError):
                if waiting := set(self.large_folder.iterdir()):
                    for file in waiting - {(self.blobs.folder / blob).resolve() for blob in wanted}:
                        file.unlink()

    def _keep_newest_checkpoints(self, wanted: set[str]) -> None:
        """As many as fit in their bound. Their blobs are added to `wanted`."""
        room, kept = CHECKPOINT_BYTES, []
        for stored in reversed(self.checkpoints):
            more = {
                version.blob: version for version in self._referred_by(stored) if version.blob not in wanted
            }
            if (size := sum(map(self.blobs.room_taken, more.values()))) <= room:
                room -= size
                kept.append(stored)
                wanted.update(more)
        with contextlib.suppress(OSError), self.transaction():
            self.checkpoints = kept[::-1]

    def _referred_by(self, stored: Version) -> set[Version]:
        if stored.blob not in self._referred:
            if stored in self.checkpoints:
                checkpoint = self.checkpoint(stored) or Checkpoint([], None)
                pairs = [(change.base, change.proposed) for change in checkpoint.changes]
            else:
                pairs = [(step.before, step.after) for step in self.entry(stored).steps]
            self._referred[stored.blob] = {
                stored,
                *(version for pair in pairs for version in pair if version),
            }
        return self._referred[stored.blob]

    # The index

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is changed inside is stored at once, or, after an error, not at all."""
        with self.lock:
            if self._in_transaction:
                yield
                return
            before, staged = self._index(), dict(self.staged)
            self._in_transaction = True
            try:
                yield
                after = self._index()
                if (after != before or self._stored_format != FORMAT) and not self.read_only:
                    confirm_ownership()
                    write_atomically(private_folder(self.folder) / "index.json", dump(after), mode=0o600)
                    self._stored_format = FORMAT
                    for listener in self.listeners:
                        listener.set()
            except BaseException:
                self._take(before)
                self.staged = staged
                raise
            finally:
                self._in_transaction = False

    def _index(self) -> Index:
        return Index(
            changes=list(self._changes.values()),
            undoable=list(self.undoable),
            redoable=list(self.redoable),
            committed=self.committed,
            outputs=dict(self.outputs),
            checkpoints=list(self.checkpoints),
        )

    def _take(self, index: Index) -> None:
        self._changes = {change.path: change for change in index.changes}
        self._destinations = {change.came_from: change.path for change in index.changes if change.came_from}
        self._sorted = self._listed = None
        self.undoable: list[Version] = index.undoable
        self.redoable: list[Version] = index.redoable
        self.committed: str = index.committed
        self.outputs: dict[str, OutputRow] = index.outputs
        self.checkpoints = index.checkpoints


def _is_rename(source: Change, destination: Change) -> bool:
    """Whether a file leaves nothing behind and arrives where nothing was."""
    arrives = destination.base is None and destination.proposed is not None
    return arrives and source.proposed is None and not is_folder(source.base)
