"""How the files stood when a message was sent, so that a branch from it can start there."""

from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.blobs import Content
from zhiling_tui.changes.records import Change, Checkpoint, dump, load
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.undo import MOST_ENTRIES

MOST_CHECKPOINTS = 20


def mark(changeset: Changeset) -> str:
    """The checkpoint's name; empty where the session has not changed anything."""
    with changeset.transaction():
        if not (changeset.changes() or changeset.undoable):
            return ""
        checkpoint = Checkpoint(changeset.changes(), changeset.undoable[-1] if changeset.undoable else None)
        stored = changeset.blobs.put(dump(checkpoint), 0o600)
        others = [each for each in changeset.checkpoints if each != stored]
        changeset.checkpoints = [*others, stored][-MOST_CHECKPOINTS:]
        return stored.blob


def way_back(changeset: Changeset, name: str) -> tuple[int, list[Change]]:
    """How many applies must be undone, and what was pending then."""
    with changeset.lock:
        stored = next((each for each in changeset.checkpoints if each.blob == name), None)
        found = load(changeset.blob_path(stored), Checkpoint) if stored else None
        checkpoint = found or Checkpoint([], None)
        history, last = changeset.undoable, checkpoint.last_applied
        if (found or not name) and (last in history if last else len(history) < MOST_ENTRIES):
            return history[::-1].index(last) if last else len(history), checkpoint.changes
    raise UserError(
        tr(
            "The files' history does not reach that message. Branch without the files, or use /undo.",
            "文件已无法回退到那条消息时的状态。请只回退对话，或使用 /undo。",
        )
    )


def copy_changes(changes: list[Change], source: Changeset, target: Changeset) -> None:
    with source.lock, target.transaction():
        for change in changes:
            for version in filter(None, (change.base, change.proposed)):
                content = source.blobs.get(version)
                assert content
                target.blobs.keep(content if version.large else Content(version, content.read()))
        for change in sorted(changes, key=lambda change: bool(change.moved_from)):
            target.put(replace(change, comments=()))
