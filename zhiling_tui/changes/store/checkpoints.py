"""How the files stood when a message was sent, so that a branch from it can start there."""

from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.applying.undo import MOST_ENTRIES
from zhiling_tui.changes.store.changeset import Changeset
from zhiling_tui.changes.store.records import Change, Checkpoint, dump

MOST_CHECKPOINTS = 20


def mark(changeset: Changeset) -> str:
    """The checkpoint's name; empty where the session has not changed anything."""
    with changeset.lock:
        if not (changeset.changes() or changeset.undoable):
            return ""
        last_applied = changeset.undoable[-1] if changeset.undoable else None
        with changeset.transaction():
            stored = changeset.blobs.put(dump(Checkpoint(changeset.all_changes(), last_applied)), 0o600)
            others = [each for each in changeset.checkpoints if each != stored]
            changeset.checkpoints = [*others, stored][-MOST_CHECKPOINTS:]
        changeset.collect()
        return stored.blob


def way_back(changeset: Changeset, name: str) -> tuple[int, list[Change]]:
    """How many applies must be undone, and what was pending then."""
    with changeset.lock:
        stored = next((each for each in changeset.checkpoints if each.blob == name), None)
        found = changeset.checkpoint(stored) if stored else None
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
                target.blobs.copy_from(source.blobs, version)
            target.put(replace(change, came_from=None, comments=()))
        for change in changes:
            if change.came_from:
                target.link(change.came_from, change.path)
