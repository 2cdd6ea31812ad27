"""What review does after asking the user something: apply, discard, edit, comment, resolve and undo."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, cast

from textual.app import App

from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.changes.diffing.diff import FileDiff, stale
from zhiling_tui.changes.store.blobs import TEXT_LIMIT, Content
from zhiling_tui.changes.store.changeset import Change, Changeset, Comment
from zhiling_tui.changes.wording import describe, job_warning, listed
from zhiling_tui.sessions.results import Applied, Drafted
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.review.facts import name_of
from zhiling_tui.ui.review.state import ReviewState
from zhiling_tui.ui.terminal.editor import edit_bytes
from zhiling_tui.ui.widgets.dialogs import Choice, ask_text_with_draft, confirm, pick
from zhiling_tui.ui.widgets.long_text import ask_lines


async def apply(
    app: App[Any], review: ReviewState, seen: dict[str, str], commit: bool, say: Callable[[str], None]
) -> str | None:
    """`seen` is from the moment of the key: what changes during a question is left out."""
    await review.settle()
    changes = [change for path, change in review.changes.items() if seen.get(path) == change.revision]
    only_accepted: bool | None = False
    if any(change.accepted for change in changes) and not all(map(review.is_decided, changes)):
        only_accepted = await ask_how_much(
            app, tr("Some changes are undecided. Apply which?", "还有更改未处理，要应用哪些？")
        )
    if only_accepted is None:
        return None
    written = [c for c in changes if (c.accepted if only_accepted else review.progress(c) != "rejected")]
    if unopened := [
        change.path for change in written if not (review.is_opened(change) or review.is_decided(change))
    ]:
        files = count_files(len(unopened))
        title = tr(f"Apply {files} that you have not opened?", f"有 {files}尚未查看，仍要应用吗？")
        if not await confirm(app, title, listed(unopened, 8), tr("Apply", "应用"), careful=True):
            return None
    if for_good := [change.path for change in written if change.no_undo]:
        title = tr("Apply without undo?", "应用后无法撤销，仍要应用吗？")
        names = listed(for_good, 8)
        note = tr(f"There is no room to keep a copy of {names}.", f"没有空间为 {names} 保留备份。")
        if not await confirm(app, title, note, tr("Apply", "应用"), careful=True):
            return None
    message = await _ask_commit_message(app, review, only_accepted) if commit and written else ""
    if message is None:
        return None
    if message:
        say(
            tr(
                "Applying and committing. Git's hooks may take a while…",
                "正在应用并提交，git 钩子可能需要一些时间…",
            )
        )
    applied = cast(Applied, await review.send(do.Apply(None, seen, only_accepted, bool(for_good), message)))
    await _offer_environments(app, review, applied)
    back_to_chat = applied.taken and not review.changes  # which shows what was applied
    line = job_warning(applied) if back_to_chat else describe(applied)
    if any(change.comments and change.path not in review.changes for change in changes):
        line += tr(" Your comments go with your next message.", "你的评论会随下一条消息发给智能体。")
    if left_out := [path for path in review.changes if path not in seen]:
        names = listed(left_out)
        line += tr(f" Changed since you looked: {names}.", f"{names} 在你查看之后有变化。")
    return line.strip()


async def _ask_commit_message(app: App[Any], review: ReviewState, only_accepted: bool) -> str | None:
    """The dialog opens at once, and the draft fills it unless the user has begun to type."""

    async def draft() -> str:
        return cast(Drafted, await review.session.request(do.DraftCommitMessage(only_accepted))).message

    title = tr("Apply and commit", "应用并提交")
    note = tr(
        "The commit holds what is applied now, and none of your own uncommitted work.",
        "提交包含本次应用的更改，不含你自己未提交的内容。",
    )
    return await ask_text_with_draft(app, title, note, draft)


async def _offer_environments(app: App[Any], review: ReviewState, applied: Applied) -> None:
    if names := listed(applied.environments):
        title = tr("Write the installed packages too?", "同时写入已安装的软件包？")
        note = tr(
            f"What you applied needs {names}, which so far is only in the sandbox.",
            f"刚应用的更改需要 {names}，它目前只在沙箱中。",
        )
        if await confirm(app, title, note, tr("Apply", "应用")):
            await review.send(do.Apply(applied.environments))
            applied.environments = []


async def ask_how_much(app: App[Any], title: str) -> bool | None:
    """Whether only the accepted changes are meant. None if the user cancels."""
    choices = [
        Choice(
            True,
            tr("Only what I accepted", "仅已接受的"),
            tr("the rest stays pending", "其余继续等待审阅"),
        ),
        Choice(
            False,
            tr("All that I did not reject", "所有未拒绝的"),
            tr("the undecided too", "包括未处理的"),
        ),
    ]
    return await pick(app, title, choices)


async def discard(app: App[Any], review: ReviewState, change: Change) -> str | None:
    title = tr("Discard the changes to this file?", "放弃对此文件的更改？")
    note = tr(
        "The file on disk stays as it is. This cannot be undone.", "磁盘上的文件保持不变。此操作无法撤销。"
    )
    assert review.changeset
    names = listed([each.path for each in review.changeset.linked(change) if not each.moved_to], 8)
    if not await confirm(app, title, f"{names}\n{note}", tr("Discard", "放弃")):
        return None
    if (now := review.changes.get(change.path)) is None or now.revision != change.revision:
        raise stale(change.path)
    return describe(await review.send(do.Discard([change.path])))


async def edit(app: App[Any], review: ReviewState, diff: FileDiff, change: Change) -> str | None:
    """The editor gets the file as an apply would write it: without what is rejected."""
    proposed, name = change.proposed, name_of(change.path)
    data = None
    if proposed and proposed.size <= TEXT_LIMIT and diff.kind not in ("binary", "link", "folder"):
        data = await asyncio.to_thread(diff.bytes_with, set(diff.units()) - change.rejected) or b""
    if data is None:
        raise UserError(
            tr(
                f"{name} has no proposed text to edit. Accept or reject it.",
                f"{name} 没有可编辑的内容，请直接接受或拒绝。",
            )
        )
    edited = await edit_bytes(app, change.path.rpartition("/")[2], data)
    if edited == data:
        return tr("Nothing was edited.", "没有做任何编辑。")
    try:
        await review.revise(do.EditProposal(change.path, change.revision, edited), change.path)
        return None
    except UserError as error:
        kept = await asyncio.to_thread(_keep, review, change, edited)
        raise UserError(tr(f"{error} Your edit is in {kept}", f"{error}你的编辑已保存在 {kept}")) from None


def _keep(review: ReviewState, change: Change, data: bytes) -> str:
    file = review.session.files.folder / f"edit-{change.revision}"
    write_atomically(file, data, mode=0o600)
    return str(file)


async def comment(
    app: App[Any], review: ReviewState, change: Change, lines: list[int], old: Comment | None
) -> None:
    """With `old`, that comment is rewritten, or removed if its text is."""
    span = [line for line in lines if line > 0] or lines or [0]
    first, last = (old.first, old.last) if old else (min(span, key=abs), max(span, key=abs))
    place = (
        name_of(change.path)
        + (f":{abs(first)}" if first else "")
        + (f"-{abs(last)}" if last != first else "")
    )
    title = tr(f"Comment on {place}", f"评论 {place}")
    send = key_for("review.send")
    hint = tr(f"for the agent; {send} sends all comments", f"写给智能体；按 {send} 发送所有评论")
    text = await ask_lines(app, title, old.text if old else "", hint)
    if text is None or (old and text == old.text):
        return
    if text:
        now = review.changes.get(change.path, change)
        if now.revision != change.revision:  # its lines have gone, but the words are not lost
            first, last, lines = 0, 0, []
        quoted = [] if old else lines
        await review.send(do.AddComment(change.path, now.revision, first, last, text, quoted))
    if old:
        await review.send(do.RemoveComment(change.path, old.id))


async def resolve(app: App[Any], review: ReviewState, change: Change) -> bool:
    """Whether the agent now has the conflicts."""
    assert review.changeset
    choices: list[Choice[Literal["mine", "proposal", "markers", "agent"]]] = [
        Choice(
            "mine",
            tr("Keep mine", "保留我的"),
            tr("where both changed, the disk wins", "冲突处以磁盘上的为准"),
        ),
        Choice(
            "proposal",
            tr("Take the proposal", "采用智能体的"),
            tr("where both changed, the agent wins", "冲突处以智能体的为准"),
        ),
        Choice(
            "markers",
            tr("Keep both", "两者都保留"),
            tr("between conflict markers, to edit", "加上冲突标记，供你编辑"),
        ),
        Choice(
            "agent",
            tr("Hand it to the agent", "交给智能体"),
            tr("with all other conflicts", "连同其他所有冲突"),
        ),
    ]
    name = name_of(change.path)
    on_disk = await asyncio.to_thread(_changed_on_disk, review.changeset, change)
    keep = await pick(app, tr(f"Conflict in {name}", f"{name} 有冲突"), choices, on_disk)
    if keep == "agent":
        await review.send(do.HandOverConflicts())
    elif keep:
        await review.revise(do.Resolve(change.path, keep), change.path)
    return keep == "agent"


def _changed_on_disk(changeset: Changeset, change: Change) -> str:
    now = Content.at(changeset.project / (change.moved_from or change.path))
    if now is None:
        return tr("The file is no longer on disk.", "磁盘上已没有此文件。")
    diff = FileDiff(change, changeset.blobs.get(changeset.origin(change)), now)
    lines = diff.excerpt(diff.units())
    return tr("Changed on disk meanwhile:\n", "磁盘上在此期间的改动：\n") + lines if lines else ""


async def step_history(app: App[Any], review: ReviewState, back: bool) -> str | None:
    title = (
        tr("Undo the last apply?", "撤销上次应用的更改？")
        if back
        else tr("Redo the apply?", "恢复已撤销的更改？")
    )
    note = tr(
        "This writes to your files. Your later edits are kept.", "此操作会写入文件；你后来的改动会保留。"
    )
    if await confirm(app, title, note, tr("Undo", "撤销") if back else tr("Redo", "恢复")):
        return describe(await review.send(do.Undo() if back else do.Redo()))
    return None
