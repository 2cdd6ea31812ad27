"""Going back and forth through what a session wrote, without git."""

from dataclasses import dataclass

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import printable
from zhiling_tui.changes.blobs import Version, status_of
from zhiling_tui.changes.journal import carry_out, exclusively
from zhiling_tui.changes.reconcile import Intent, listed, reconcile
from zhiling_tui.changes.records import Entry, Step, dump
from zhiling_tui.changes.store import Changeset

# The oldest entries go when there are more, or they take more room. The newest always stays.
MOST_ENTRIES = 100
MOST_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Outcome:
    for_user: str
    for_model: str = ""


def undo(changeset: Changeset) -> Outcome:
    return _reverse(changeset, undoing=True)


def redo(changeset: Changeset) -> Outcome:
    return _reverse(changeset, undoing=False)


def record(changeset: Changeset, steps: list[Step], unsaved: list[str] | None = None) -> None:
    """Make undoable what was written some other way, with versions from `Changeset.snapshot`.

    `unsaved` names changed files of which no copy was taken; undo lists them.
    """
    with changeset.lock:
        entry = Entry([step for step in steps if step.before != step.after], unsaved=unsaved or [])
        if entry.steps or entry.unsaved:
            with changeset.transaction():
                remember(changeset, entry)
        for step in steps:
            changeset.release(step.before)
            changeset.release(step.after)
        changeset.collect()


def remember(changeset: Changeset, entry: Entry) -> None:
    """Add new work to the history, inside a transaction."""
    history = [*changeset.undoable, _stored(changeset, entry)][-MOST_ENTRIES:]
    counted: set[str] = set()
    size = 0
    for age, stored in enumerate(reversed(history)):
        for step in changeset.entry(stored).steps:
            for version in (step.before, step.after):
                if version and version.blob not in counted:
                    counted.add(version.blob)
                    size += _room_taken(changeset, version, gone=version is step.before)
        if age and size > MOST_BYTES:
            history = history[-age:]
            break
    changeset.undoable, changeset.redoable = history, []


def named(paths: list[str], most: int = 50) -> str:
    """Names for the model."""
    rest = f" and {len(paths) - most} more" if len(paths) > most else ""
    return printable(", ".join(paths[:most])) + rest


def _room_taken(changeset: Changeset, version: Version, gone: bool) -> int:
    if not version.large:
        return version.size
    status = status_of(changeset.blob_path(version))
    return status.st_size if status and gone else 0


def _stored(changeset: Changeset, entry: Entry) -> Version:
    return changeset.blobs.put(dump(entry), 0o600)


def _reverse(changeset: Changeset, undoing: bool) -> Outcome:
    with changeset.lock:
        if not (changeset.undoable if undoing else changeset.redoable):
            raise UserError(
                tr("There is nothing to undo.", "没有可撤销的更改。")
                if undoing
                else tr("There is nothing to redo.", "没有可恢复的更改。")
            )
        with exclusively(changeset):
            entry = changeset.entry((changeset.undoable if undoing else changeset.redoable)[-1])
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

            def note(reversal: Entry) -> None:
                (changeset.undoable if undoing else changeset.redoable).pop()
                if reversal.steps:
                    (changeset.redoable if undoing else changeset.undoable).append(
                        _stored(changeset, reversal)
                    )

            carry_out(changeset, result.steps, note, reversing=entry)
    return _outcome(sorted(step.path for step in result.steps), result.merged, lost, undoing)


def _opposite(changeset: Changeset, entry: Entry) -> tuple[list[Intent], list[str]]:
    """What reverses an entry, and the files for which nothing can."""
    blobs = changeset.blobs
    by_path = {step.path: step for step in entry.steps}
    moved = {step.moved_from for step in entry.steps}
    intents, lost = [], list(entry.unsaved)
    for step in entry.steps:
        if step.path in moved:
            continue
        origin = by_path[step.moved_from or step.path]
        before, after = origin.before, step.after
        if before and not blobs.holds(before) and not (after and after.blob == before.blob):
            lost.append(origin.path)
        else:
            intents.append(Intent(step.path, origin.path, blobs.get(after), blobs.get(before)))
    return intents, lost


def _outcome(written: list[str], merged: list[str], lost: list[str], undoing: bool) -> Outcome:
    files = count_files(len(written))
    if undoing:
        for_user = tr(f"Undid the changes to {files}.", f"已撤销 {files}的更改。")
        for_model = (
            f"The user undid the last changes written to: {named(written)}. They are no longer on disk."
        )
    else:
        for_user = tr(f"Redid the changes to {files}.", f"已恢复 {files}的更改。")
        for_model = f"The user redid the undone changes to: {named(written)}. They are on disk again."
    for_model = for_model if written else ""
    if merged:
        for_user += tr(f" Kept later edits to {listed(merged)}.", f"已保留 {listed(merged)} 中后来的改动。")
    if lost:
        for_user += tr(f" No copy to restore: {listed(lost)}.", f"{listed(lost)} 没有备份，无法恢复。")
        for_model = f"{for_model} An undo could not restore: {named(lost)}.".strip()
    return Outcome(for_user, for_model)
