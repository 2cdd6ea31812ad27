"""Writing reviewed changes to the project."""

from dataclasses import dataclass

from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.changes.blobs import Version, version_of
from zhiling_tui.changes.decisions import comments_on
from zhiling_tui.changes.diff import WHOLE, diff_of, stale
from zhiling_tui.changes.journal import carry_out, exclusively
from zhiling_tui.changes.merge import Clash, Keep, merge
from zhiling_tui.changes.reconcile import Disk, Intent, Reconciled, intent_of, listed, reconcile
from zhiling_tui.changes.records import Entry
from zhiling_tui.changes.store import Change, Changeset
from zhiling_tui.changes.undo import Outcome, named, remember

_MOST_DETAIL = 12_000  # characters of excerpts for the model


@dataclass(frozen=True)
class _Item:
    change: Change
    now: Intent
    later: Intent | None  # with the undecided units too, if they are to stay pending


def apply(
    changeset: Changeset,
    paths: list[str] | None = None,
    *,
    seen: dict[str, str] | None = None,
    only_accepted: bool = False,
    automatic: bool = False,
) -> Outcome:
    """Write all that is not rejected, or nothing.

    With `only_accepted`, undecided units stay pending. So does a change whose revision is not the one
    in `seen`, and, if `automatic`, one that has a label or was given conflict markers.
    """
    with changeset.lock:
        selected = changeset.select(paths)
        items = [
            _item(changeset, change, only_accepted)
            for change in selected
            if not change.moved_to  # a move is handled at its destination
            and (seen is None or seen.get(change.path) == change.revision)
            and not (automatic and (change.label or change.marked))
            and (not only_accepted or change.accepted or change.rejected)
        ]
        if not items:
            return Outcome(tr("Nothing to apply.", "没有可应用的更改。") + _still_pending(changeset))
        with exclusively(changeset):
            result = reconcile(changeset, [item.now for item in items])
            if result.clashes:
                raise _mark_conflicts(changeset, items, result.clashes)
            for_model = _for_model(changeset, items, result, automatic)

            def note(entry: Entry) -> None:
                for item in items:
                    _leave(
                        changeset,
                        item.change,
                        item.now.path,
                        changeset.blobs.keep(item.now.wanted),
                        item.later,
                    )
                if entry.steps:
                    remember(changeset, entry)

            carry_out(changeset, result.steps, note)
        return Outcome(_for_user(changeset, items, result), for_model)


def rebase(changeset: Changeset, path: str, keep: Keep) -> Change | None:
    """Base a change on the file now on disk. `keep` settles only the places that both sides changed."""
    with changeset.transaction():
        change = changeset.get(path)
        change = change and (changeset.get(change.moved_to or "") or change)
        if change is None:
            raise stale(path)
        intent = intent_of(changeset, change)
        disk = Disk(changeset, [])
        now = disk.read(intent.source)
        try:
            wanted = merge(intent.base, now, intent.wanted, keep)
            if keep != "mine" and not now:
                wanted = wanted or intent.wanted  # a file that was only to be moved has been deleted
            if intent.source != intent.path and (there := disk.read(intent.path)):
                wanted = merge(None, there, wanted or intent.wanted, keep)
                changeset.drop([intent.source])
                change = replace(change, moved_from=None)
                if now and keep != "mine":
                    changeset.put(Change(intent.source, changeset.blobs.keep(now), None, label=change.label))
                intent, now = Intent(intent.path, intent.path, there, wanted), there
        except Clash:
            raise UserError(
                tr(
                    f"{one_line(path)} cannot hold conflict markers. Keep your file or the proposal.",
                    f"{one_line(path)} 无法写入冲突标记，请在你的版本和智能体的版本中二选一。",
                )
            ) from None
        change = replace(change, marked=change.marked or keep == "markers")
        later = Intent(intent.source, intent.path, now, wanted)
        return _leave(changeset, change, intent.source, changeset.blobs.keep(now), later)


def _item(changeset: Changeset, change: Change, only_accepted: bool) -> _Item:
    everything = intent_of(changeset, change)
    if not only_accepted:
        return _Item(change, everything, None)
    return _Item(change, intent_of(changeset, change, only_accepted=True), everything)


def _leave(
    changeset: Changeset, change: Change, path: str, base: Version | None, later: Intent | None
) -> Change | None:
    """Replace a change by what it takes to get from `base`, at `path`, to `later`."""
    changeset.drop([change.path, change.moved_from or change.path])
    if later is None:
        return None
    proposed = changeset.blobs.keep(later.wanted)
    rest = replace(change, path=later.path, base=base, proposed=proposed, moved_from=None, revision="")
    if later.path == path:
        return changeset.put(rest)
    moves = bool(base and proposed)
    changeset.put(Change(path, base, None, moved_to=later.path if moves else None, label=change.label))
    return changeset.put(replace(rest, base=None, moved_from=path if moves else None))


def _mark_conflicts(changeset: Changeset, items: list[_Item], clashes: list[str]) -> UserError:
    paths = [item.change.path for item in items if item.now.path in clashes]
    with changeset.transaction():
        for item in items:
            changeset.put(replace(item.change, conflict=item.now.path in clashes))
    return UserError(
        tr(
            f"Nothing was written: the changes conflict with edits made since to {listed(paths)}. "
            "Resolve that in review, or discard them.",
            f"未写入任何文件：{listed(paths)} 后来被改过，与这些更改冲突。请在审阅中解决，或放弃这些更改。",
        )
    )


def _for_user(changeset: Changeset, items: list[_Item], result: Reconciled) -> str:
    files = count_files(sum(not step.moved_from for step in result.steps))
    line = tr(f"Applied changes to {files}.", f"已应用 {files}的更改。")
    if not result.steps:
        line = tr("No file needed writing.", "没有需要写入的文件。")
    if result.merged:
        names = listed(result.merged)
        line += tr(f" Merged with your edits to {names}.", f"已与你对 {names} 的改动合并。")
    if rejected := [item.change.path for item in items if item.change.rejected]:
        names = listed(rejected)
        line += tr(f" Dropped what you rejected in {names}.", f"已丢弃 {names} 中被拒绝的部分。")
    if lost := [step.path for step in result.steps if step.before and not changeset.blobs.holds(step.before)]:
        line += tr(f" Too large to undo: {listed(lost)}.", f"{listed(lost)} 过大，无法撤销。")
    return line + _still_pending(changeset)


def _still_pending(changeset: Changeset) -> str:
    count = sum(not change.moved_to for change in changeset.changes())
    return tr(f" {count_files(count)} still pending.", f"还有 {count_files(count)}待审阅。") if count else ""


def _for_model(changeset: Changeset, items: list[_Item], result: Reconciled, automatic: bool) -> str:
    parts = []
    if written := sorted(step.path for step in result.steps):
        who = "Auto-apply wrote" if automatic else "The user applied"
        parts.append(f"{who} your changes to: {named(written)}.")
    if result.merged:
        parts.append(f"Merged with edits made on disk meanwhile, so read again: {named(result.merged)}.")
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
    now, later = item.now, item.later
    if later and (later.path, version_of(later.wanted)) != (now.path, version_of(now.wanted)):
        parts.append(f"The rest of your change to {name} is still pending.")
    elif change.comments:
        parts.append(f"The user commented:\n{comments_on(change)}")
    return "\n".join(parts)


def rejections(changeset: Changeset, change: Change) -> list[str]:
    """What the model should hear of the parts that the user rejected."""
    if not change.rejected:
        return []
    diff, name, parts = diff_of(changeset, change), printable(change.path), []
    if change.rejected.issuperset(diff.units()):
        parts.append(f"The user rejected all of your change to {name}; it was dropped.")
    elif WHOLE in change.rejected:
        what = "move to" if change.moved_from else "change of mode or encoding of"
        parts.append(f"The user rejected the {what} {name}.")
    if excerpt := diff.excerpt(change.rejected):
        parts.append(f"Rejected in {name} (- lines stay, + lines were not added):\n{excerpt}")
    return parts
