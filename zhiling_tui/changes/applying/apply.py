"""Writing reviewed changes to the project."""

import os
from dataclasses import dataclass

from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable
from zhiling_tui.changes.applying.journal import NoRoomForUndo, dispatch, exclusively
from zhiling_tui.changes.applying.reconcile import Intent, Reconciled, intents_of, reconcile
from zhiling_tui.changes.applying.undo import Outcome, remember
from zhiling_tui.changes.decisions import comments_on, rejections
from zhiling_tui.changes.follow import News, follow
from zhiling_tui.changes.layers import environments
from zhiling_tui.changes.rebuildable import is_cache
from zhiling_tui.changes.store.blobs import Content, version_of
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.store.paths import folders_above
from zhiling_tui.changes.store.records import HistoryEntry, Step
from zhiling_tui.changes.wording import listed, named, storable_paths, worth_naming
from zhiling_tui.sessions.results import Applied

_MOST_DETAIL = 12_000  # characters of excerpts for the model


@dataclass(frozen=True)
class _Item:
    """One row of the review: what is written now, and what it would be with the undecided units too."""

    change: Change
    now: list[Intent]
    later: list[Intent]


def apply(
    changeset: Changeset,
    paths: list[str] | None = None,
    *,
    seen: dict[str, str] | None = None,
    only_accepted: bool = False,
    automatic: bool = False,
    without_undo: bool = False,
) -> Outcome[Applied]:
    """Write all that is not rejected, or nothing.

    With `only_accepted`, undecided units stay pending. So does a change whose revision is not the one
    in `seen`, and, if `automatic`, one that has a label or was given conflict markers. `without_undo`
    lets large files go although no copy of them can be kept.
    """
    with changeset.lock:
        selected = {change.path for change in changeset.select(paths)}
        ready = {
            change.path
            for change in changeset.changes()
            if change.path in selected
            and (change.moved_to or seen is None or seen.get(change.path) == change.revision)
            and (change.moved_to or not only_accepted or change.accepted or change.rejected)
            and not (automatic and (change.label or change.marked))
        }
        if not ready:
            return Outcome(Applied(pending=_count_pending(changeset)))
        with exclusively(changeset):
            news = follow(changeset)
            items = [_item(changeset, change, only_accepted) for change in _whole_moves(changeset, ready)]
            if not items:
                return Outcome(Applied(pending=_count_pending(changeset)), news.for_model())
            steps = _steps(changeset, items)
            for_model = _for_model(changeset, items, steps, news, automatic)

            def note(entry: HistoryEntry) -> None:
                _leave_the_rest(changeset, items, steps)
                if entry.steps:
                    remember(changeset, replace(entry, is_apply=True))

            try:
                dispatch(changeset, steps, note, without_undo=without_undo)
            except NoRoomForUndo as error:
                raise _mark_no_undo(changeset, error.paths) from None
        return Outcome(_result(changeset, items, steps, news), for_model)


def _whole_moves(changeset: Changeset, ready: set[str]) -> list[Change]:
    """The rows to apply: those whose linked changes are all ready too. A rename is its destination's row."""
    held: set[str] = set()
    for change in changeset.changes():
        if change.path not in ready and change.path not in held:
            held.update(each.path for each in changeset.linked(change))
    return [change for change in changeset.changes() if change.path not in held and not change.moved_to]


def _item(changeset: Changeset, change: Change, only_accepted: bool) -> _Item:
    everything = intents_of(changeset, change)
    now = intents_of(changeset, change, only_accepted=True) if only_accepted else everything
    return _Item(change, now, everything)


def _steps(changeset: Changeset, items: list[_Item]) -> list[Step]:
    """With the folders that come or go with these files."""
    written = [item for item in items if not all(intent.changes_nothing for intent in item.now)]
    intents = [intent for item in written for intent in item.now]
    filled = folders_above(intent.path for intent in intents if intent.wanted)
    emptied = folders_above(intent.path for intent in intents if not intent.wanted)
    rows = {change.path for change in changeset.changes()}
    clashes = [item.change.path for item in written if item.change.conflict]
    for folder in filter(None, map(changeset.get, filled | emptied)):
        if folder.path not in rows and folder.path in (filled if folder.proposed else emptied):
            intents += intents_of(changeset, folder)
        elif folder.conflict and folder.path in filled:
            clashes.append(folder.path)
    result = Reconciled(clashes=clashes) if clashes else reconcile(changeset, intents)
    if result.clashes:
        raise _conflict(changeset, sorted(set(result.clashes)))
    return result.steps


def _conflict(changeset: Changeset, paths: list[str]) -> UserError:
    names, first, cause = listed(paths), listed(paths[:1]), ""
    if os.path.islink(file := changeset.project / paths[0]):
        cause = tr(f"{first} is now a link. ", f"{first} 现在是链接。")
    elif os.path.isdir(file):
        cause = tr(f"{first} is a folder on disk. ", f"磁盘上的 {first} 是文件夹。")
    return UserError(
        tr(
            f"Nothing was written: the changes conflict with edits made since to {names}. {cause}"
            "Resolve that in review, or discard them.",
            f"未写入任何文件：{names} 后来被改过，与这些更改冲突。{cause}请在审阅中解决，或放弃这些更改。",
        )
    )


def _leave_the_rest(changeset: Changeset, items: list[_Item], steps: list[Step]) -> None:
    """Replace the applied changes by what it takes to get from what was written to what is undecided."""
    keep = changeset.blobs.keep
    applied = {path for item in items for path in (item.change.path, item.change.moved_from) if path}
    changeset.drop(applied | {step.path for step in steps})
    for item in items:
        written: dict[str, Content | None] = {intent.path: intent.wanted for intent in item.now}
        for intent in item.later:
            like = (
                item.change if intent is item.later[-1] else Change("", None, None, label=item.change.label)
            )
            base, proposed = keep(written.get(intent.path)), keep(intent.wanted)
            changeset.put(replace(like, path=intent.path, base=base, proposed=proposed, came_from=None))
    for intent in (intent for item in items for intent in item.later):
        if intent.came_from:
            changeset.link(intent.came_from, intent.path)
    changeset.drop_emptied_folders(applied)


def _mark_no_undo(changeset: Changeset, paths: list[str]) -> UserError:
    with changeset.transaction():
        for change in filter(None, map(changeset.get, paths)):
            changeset.put(replace(change, no_undo=True))
    names = listed(paths)
    return UserError(
        tr(
            f"Nothing was written: there is no room to keep {names} for undo. To go on without undo, "
            "apply again in review, or run `zhiling apply --no-undo`.",
            f"未写入任何文件：没有空间为 {names} 保留撤销用的备份。如不需要撤销，"
            "请在审阅中再次应用，或运行 `zhiling apply --no-undo`。",
        )
    )


def _result(changeset: Changeset, items: list[_Item], steps: list[Step], news: News) -> Applied:
    written, moved = {step.path for step in steps}, {step.moved_from for step in steps}
    notable = worth_naming(steps)
    removes = any(step.before and not step.after and step.path not in moved for step in notable)
    return Applied(
        paths=storable_paths(step.path for step in notable),
        taken=len(items),
        files=sum(any(intent.path in written for intent in item.now) for item in items),
        merged=storable_paths(news.merged),
        rejected=storable_paths(item.change.path for item in items if item.change.rejected),
        without_undo=storable_paths(
            step.path for step in steps if step.before and not changeset.blobs.holds(step.before)
        ),
        outputs_left=_outputs_left(changeset) if removes else [],
        environments=storable_paths(environments.needed_by(changeset, [step.path for step in steps])),
        pending=_count_pending(changeset),
    )


def _outputs_left(changeset: Changeset) -> list[str]:
    """After `tar czf data.tgz data` and a later `rm -r data`, an ignored archive is all that is left."""
    return storable_paths(
        row
        for row in sorted(changeset.outputs)
        if not is_cache(changeset.outputs_folder / row, changeset.project / row)
    )


def _count_pending(changeset: Changeset) -> int:
    return sum(not change.moved_to for change in changeset.changes())


def _for_model(
    changeset: Changeset, items: list[_Item], steps: list[Step], news: News, automatic: bool
) -> str:
    parts = []
    if steps:
        who = "Auto-apply wrote" if automatic else "The user applied"
        parts.append(f"{who} your changes to: {named([step.path for step in worth_naming(steps)])}.")
    parts += filter(None, [news.for_model()])
    room = _MOST_DETAIL
    untold = []
    for item in items:
        detail = _detail(changeset, item)
        if detail and room <= 0 and not item.change.comments:
            untold.append(item.change.path)
        elif detail:
            parts.append(detail)
            room -= len(detail)
    if untold:
        parts.append(f"The user also rejected, edited or left pending parts of: {named(untold)}.")
    return "\n\n".join(parts)


def _detail(changeset: Changeset, item: _Item) -> str:
    change, name = item.change, printable(item.change.path)
    parts = []
    if change.edited:
        parts.append(f"The user edited your proposal for {name} (- yours, + theirs):\n{change.user_edits}")
    parts += rejections(changeset, change)
    now, later = item.now[-1], item.later[-1]
    if (later.path, version_of(later.wanted)) != (now.path, version_of(now.wanted)):
        parts.append(f"The rest of your change to {name} is still pending.")
    elif change.comments:
        parts.append(f"The user commented:\n{comments_on(change)}")
    return "\n".join(parts)
