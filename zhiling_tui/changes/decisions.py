"""What the user does in review: accept, reject, comment and edit."""

import os
from typing import Literal

from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import fenced, one_line, printable, storable
from zhiling_tui.changes.diffing.diff import WHOLE, FileDiff, diff_of, stale
from zhiling_tui.changes.diffing.lines import Block, compare
from zhiling_tui.changes.store.blobs import Content
from zhiling_tui.changes.store.changeset import Change, Changeset, Comment

Verdict = Literal["accept", "reject", "undecided"]
_MOST_EDIT_NOTES = 8000  # characters about one file


def decide(changeset: Changeset, path: str, revision: str, units: list[int] | None, verdict: Verdict) -> None:
    """None stands for every unit of the file. Numbers of unchanged lines are passed over."""
    with changeset.transaction():
        change = _as_shown(changeset, path, revision)
        every = frozenset(diff_of(changeset, change).units())
        chosen = every if units is None else every.intersection(units)
        decided = _decided(change, chosen, verdict)
        changeset.put(decided)
        # Linked changes happen together or not at all, so one that is refused takes the others with it.
        moving = frozenset([WHOLE]) if change.other_half else every
        was_refused, is_refused = moving <= change.rejected, moving <= decided.rejected
        for other in changeset.linked(decided)[1:]:
            units = [WHOLE] if other.other_half else diff_of(changeset, other).units()
            if is_refused or moving <= chosen:
                changeset.put(_decided(other, frozenset(units), verdict if not is_refused else "reject"))
            elif was_refused:
                changeset.put(_decided(other, frozenset(units), "undecided"))


def is_rejected(changeset: Changeset, change: Change) -> bool:
    return bool(change.rejected) and change.rejected.issuperset(diff_of(changeset, change).units())


def rejections(changeset: Changeset, change: Change) -> list[str]:
    """What the model should hear of the parts that the user rejected."""
    if not change.rejected or change.moved_to:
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


def carry_decisions(changeset: Changeset, earlier: FileDiff) -> None:
    """After a merge with the disk, put a file's decisions and comments back on their lines."""
    was = earlier.change
    if (change := changeset.get(was.path)) is None:
        return
    diff = diff_of(changeset, change)
    moved = {WHOLE: WHOLE} | _surviving_lines(earlier.new_lines, diff.new_lines)
    moved |= {-old: -new for old, new in _surviving_lines(earlier.old_lines, diff.old_lines).items()}
    units = frozenset(diff.units())
    comments = tuple(
        replace(comment, first=moved[comment.first], last=moved[comment.last])
        if comment.first in moved and comment.last in moved
        else replace(comment, first=WHOLE, last=WHOLE)
        for comment in was.comments
    )
    accepted = units.intersection(map(moved.get, was.accepted))
    rejected = units.intersection(map(moved.get, was.rejected))
    changeset.put(replace(change, accepted=accepted, rejected=rejected, comments=comments))


def _surviving_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """The new number of each line that both texts have, counted from 1."""
    numbers: dict[int, int] = {}
    old_at = new_at = 0
    for block in [*compare(old, new), Block(len(old), len(old), len(new), len(new))]:
        numbers |= {old_at + n: new_at + n for n in range(1, block.old_start - old_at + 1)}
        old_at, new_at = block.old_end, block.new_end
    return numbers


def add_comment(changeset: Changeset, path: str, revision: str, lines: list[int], text: str) -> Comment:
    """`lines` are numbered as units are, but may be unchanged ones. With none, it is about the file."""
    with changeset.lock:
        change = _as_shown(changeset, path, revision)
        if not text.strip():
            raise UserError(tr("The comment is empty. Type something first.", "评论为空，请先输入内容。"))
        diff = diff_of(changeset, change)
        lines = [line for line in lines if line and -len(diff.old_lines) <= line <= len(diff.new_lines)]
        span = [line for line in lines if line > 0] or lines or [WHOLE]
        first, last = min(span, key=abs), max(span, key=abs)
        comment = Comment(os.urandom(4).hex(), first, last, diff.quote(lines), storable(text.strip()))
        changeset.put(replace(change, comments=(*change.comments, comment)))
        return comment


def remove_comment(changeset: Changeset, path: str, comment_id: str) -> None:
    with changeset.lock:
        if change := changeset.get(path):
            changeset.put(replace(change, comments=tuple(c for c in change.comments if c.id != comment_id)))


def take_comments(changeset: Changeset) -> str:
    """All comments as one message to the agent, after which they are gone. "" if there are none."""
    with changeset.transaction():
        commented = [change for change in changeset.changes() if change.comments]
        for change in commented:
            changeset.put(replace(change, comments=()))
    if not commented:
        return ""
    heading = tr("My comments on the pending changes:", "我对这些更改的评论：")
    return "\n\n".join([heading, *map(comments_on, commented)])


def comments_on(change: Change) -> str:
    parts = []
    for comment in sorted(change.comments, key=lambda comment: abs(comment.first)):
        place = printable(change.path)
        if comment.first:
            place += f":{abs(comment.first)}" + (
                f"-{abs(comment.last)}" if comment.last != comment.first else ""
            )
        excerpt = fenced(comment.excerpt, "diff") + "\n" if comment.excerpt else ""
        parts.append(f"{place}\n{excerpt}{comment.text}")
    return "\n\n".join(parts)


def edit_proposal(changeset: Changeset, path: str, revision: str, data: bytes) -> str:
    """Replace a proposal with the user's own bytes.

    The model hears of it when the change is applied. If the edit leaves no change to apply, what it
    should hear is returned instead.
    """
    with changeset.lock:
        change = _as_shown(changeset, path, revision)
        if change.proposed is None or change.proposed.link or change.proposed.large or change.proposed.folder:
            raise UserError(
                tr(
                    f"{one_line(path)} has no proposed text to edit. Accept or reject it.",
                    f"{one_line(path)} 没有可编辑的内容，请直接接受或拒绝。",
                )
            )
        edited = Content.of(data, change.proposed.mode)
        if edited.version == change.proposed:
            return ""
        diff = FileDiff(change, changeset.blobs.get(change.proposed), edited)
        note = diff.excerpt(diff.units()) or "(not as lines of text)"
        notes = f"{change.user_edits}\nand then:\n{note}" if change.edited else note
        proposed = changeset.blobs.keep(edited)
        if changeset.put(replace(change, proposed=proposed, user_edits=notes[-_MOST_EDIT_NOTES:])):
            return ""
        gone = f"The user edited your change to {printable(path)} away: the file stays as it was."
        return f"{gone}\nThe user commented:\n{comments_on(change)}" if change.comments else gone


def _as_shown(changeset: Changeset, path: str, revision: str) -> Change:
    change = changeset.get(path)
    if change is None or change.revision != revision:
        raise stale(path)
    return change


def _decided(change: Change, units: frozenset[int], verdict: Verdict) -> Change:
    return replace(
        change,
        accepted=change.accepted | units if verdict == "accept" else change.accepted - units,
        rejected=change.rejected | units if verdict == "reject" else change.rejected - units,
    )
