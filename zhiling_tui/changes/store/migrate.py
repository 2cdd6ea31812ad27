"""Reading what format 1 stored: it had no changes for folders, and knew large files without their ctime."""

import contextlib
from pathlib import Path

from msgspec.structs import replace

from zhiling_tui.changes.store.blobs import Blobs, Version, folder_version
from zhiling_tui.changes.store.disk import Disk
from zhiling_tui.changes.store.identity import inode_stamp, note_identity
from zhiling_tui.changes.store.records import FORMAT, Change, HistoryEntry, Index, Step, load


def migrate_index(index: Index, project: Path, blobs: Blobs) -> Index:
    """The new folders above pending files are added when the changeset next follows the disk."""
    changes = {change.path: migrate_change(change) for change in index.changes}
    disk = Disk(project, {})
    for path in {*index.removed_folders, *(path for path, change in changes.items() if not change.base)}:
        with contextlib.suppress(OSError):
            if disk.is_folder(path) and (path in index.removed_folders or _emptied(path, disk, changes)):
                changes[path] = replace(changes.get(path, Change(path, None, None)), base=disk.version(path))
    known = [(change.path, change.base) for change in changes.values()]
    known += [(change.path, change.proposed) for change in changes.values()]
    for stored in index.undoable + index.redoable:
        entry = load(blobs.path(stored), HistoryEntry) or HistoryEntry([])
        known += [(step.path, version) for step in entry.steps for version in (step.before, step.after)]
    for path, version in known:
        if version and version.large:
            _recognise(version, [project / path, blobs.path(version)])
    return replace(index, format=FORMAT, changes=list(changes.values()), removed_folders={})


def migrate_change(change: Change) -> Change:
    return replace(change, came_from=change.moved_from) if change.moved_from else change


def migrate_entry(entry: HistoryEntry) -> HistoryEntry:
    steps = {step.path: step for step in entry.steps}
    for path in entry.made_folders:
        steps[path] = replace(steps.get(path, Step(path, None, None)), after=folder_version(0o755))
    return replace(entry, steps=list(steps.values()), made_folders=[])


def _emptied(folder: str, disk: Disk, changes: dict[str, Change]) -> bool:
    """Whether a proposed file was meant to take the place of this folder."""
    return all(f"{folder}/{name}" in changes for name in disk.names_in(folder))


def _recognise(version: Version, places: list[Path]) -> None:
    for file in places:
        with contextlib.suppress(OSError):
            if inode_stamp(file.stat()) == version.blob:
                note_identity(file, version.blob)
