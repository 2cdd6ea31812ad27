"""Going back and forth through what a session wrote, without git."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.applying.journal import NoRoomForUndo, dispatch, exclusively
from zhiling_tui.changes.applying.reconcile import Intent, Reconciled, reconcile
from zhiling_tui.changes.git import head_of
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Version
from zhiling_tui.changes.store.records import HistoryEntry, dump
from zhiling_tui.changes.wording import listed, named, storable_paths, worth_naming
from zhiling_tui.sessions.results import Applied, Reversed

# The oldest entries go when there are more, or they take more room. The newest always stays.
MOST_ENTRIES = 100
MOST_BYTES = 512 * 2**20


Did = TypeVar("Did", Applied, Reversed)


@dataclass(frozen=True)
class Outcome(Generic[Did]):
    """What an apply, undo or redo did: as data for the clients, and in words for the model."""

    result: Did
    for_model: str = ""


def undo(changeset: Changeset) -> Outcome[Reversed]:
    return _reverse(changeset, undoing=True)


def redo(changeset: Changeset) -> Outcome[Reversed]:
    return _reverse(changeset, undoing=False)


def record(changeset: Changeset, entry: HistoryEntry) -> None:
    """Make undoable what was written some other way, with versions from `Changeset.snapshot`."""
    with changeset.lock:
        steps = [step for step in entry.steps if step.before != step.after]
        if steps or entry.unsaved:
            with changeset.transaction():
                remember(changeset, replace(entry, steps=steps))
        for step in entry.steps:
            changeset.release(step.before)
            changeset.release(step.after)
        changeset.collect()


def remember(changeset: Changeset, entry: HistoryEntry) -> None:
    """Add new work to the history, inside a transaction."""
    history = [*changeset.undoable, _stored(changeset, entry)][-MOST_ENTRIES:]
    arrived = {step.after.blob for step in entry.steps if step.after and step.after.large}
    counted = set(arrived)  # they lie in the project
    size = 0
    for age, stored in enumerate(reversed(history)):
        for step in changeset.entry(stored).steps:
            for version in (step.before, step.after):
                if version and version.blob not in counted:
                    counted.add(version.blob)
                    size += changeset.blobs.room_taken(version)
        if age and size > MOST_BYTES:
            history = history[-age:]
            break
    changeset.undoable, changeset.redoable = history, []


def _stored(changeset: Changeset, entry: HistoryEntry) -> Version:
    return changeset.blobs.put(dump(entry), 0o600)


def _reverse(changeset: Changeset, undoing: bool) -> Outcome[Reversed]:
    with changeset.lock:
        if not (changeset.undoable if undoing else changeset.redoable):
            raise UserError(
                tr("There is nothing to undo.", "没有可撤销的更改。")
                if undoing
                else tr("There is nothing to redo.", "没有可恢复的更改。")
            )
        with exclusively(changeset):
            entry = changeset.entry((changeset.undoable if undoing else changeset.redoable)[-1])
            _require_same_checkout(changeset, entry)
            intents, lost = _opposite(changeset, entry)
            result = reconcile(changeset, intents)
            if result.clashes:
                names = listed(result.clashes)
                raise UserError(
                    tr(
                        f"Nothing was written: later changes to {names} conflict. Take those back first.",
                        f"未写入任何文件：{names} 后来被改过，存在冲突。请先还原这些改动。",
                    )
                )

            def note(reversal: HistoryEntry) -> None:
                (changeset.undoable if undoing else changeset.redoable).pop()
                if reversal.steps:
                    stored = _stored(changeset, replace(reversal, is_apply=entry.is_apply))
                    history = changeset.redoable if undoing else changeset.undoable
                    history.append(stored)

            try:
                dispatch(changeset, result.steps, note, remembered=entry.attributes)
            except NoRoomForUndo as error:
                names = listed(error.paths)
                raise UserError(
                    tr(
                        f"Nothing was written: that would remove the only copy of {names}. "
                        "Move it out of the project first.",
                        f"未写入任何文件：这会删除 {names} 仅有的一份。请先将它移出项目。",
                    )
                ) from None
    return _outcome(result, lost, undoing)


def _require_same_checkout(changeset: Changeset, entry: HistoryEntry) -> None:
    """A new commit on the same branch, or a new branch at the same commit, leaves the files as they were."""
    then, now = entry.head, head_of(changeset.project)
    if not then or not now or then.commit == now.commit:
        return
    if entry.moved_head or then.branch != now.branch or not now.branch:
        old, new = (then.name, now.name) if then.name != now.name else (then.commit[:8], now.commit[:8])
        raise UserError(
            tr(
                f"Nothing was written: git has moved from {old} to {new}, and this would put the files "
                f"of {old} there. Go back with git first.",
                f"未写入任何文件：git 已从 {old} 切换到 {new}，此操作会把 {old} 的文件写到当前检出中。"
                "请先用 git 切换回去。",
            )
        )


def _opposite(changeset: Changeset, entry: HistoryEntry) -> tuple[list[Intent], list[str]]:
    """What reverses an entry, and the files for which nothing can."""
    blobs = changeset.blobs
    went_to = {step.moved_from: step.path for step in entry.steps}
    gone = [s for s in entry.steps if s.before and not blobs.holds(s.before) and s.path not in went_to]
    gone = [step for step in gone if not (step.after and step.before and step.after.blob == step.before.blob)]
    lost = {step.path for step in gone}
    lost_sizes = {step.before.size for step in gone if step.before and step.before.large}
    intents = []
    for step in entry.steps:
        if step.moved_from:
            wanted = None if step.path in lost else step.before
        elif step.path in lost or (step.after and step.after.size in lost_sizes):
            lost.add(step.path)  # it may be all that is left of a lost file
            continue
        else:
            wanted = step.before
        intents.append(Intent(step.path, blobs.get(step.after), blobs.get(wanted), went_to.get(step.path)))
    return intents, [*entry.unsaved, *sorted(lost)]


def _outcome(result: Reconciled, lost: list[str], undoing: bool) -> Outcome[Reversed]:
    written = [step.path for step in worth_naming(result.steps)]
    if not written:
        for_model = ""
    elif undoing:
        for_model = (
            f"The user undid the last changes written to: {named(written)}. They are no longer on disk."
        )
    else:
        for_model = f"The user redid the undone changes to: {named(written)}. They are on disk again."
    if lost:
        for_model = f"{for_model} An undo could not restore: {named(lost)}.".strip()
    return Outcome(
        Reversed(undoing, storable_paths(written), storable_paths(result.merged), storable_paths(lost)),
        for_model,
    )
