"""What a change does that its lines do not show, in words."""

import os
import re
from collections.abc import Iterable

from zhiling_tui.base.language import count_hooks, tr
from zhiling_tui.base.text import printable, size_in_words
from zhiling_tui.changes.diffing.diff import FileDiff
from zhiling_tui.changes.layers.harvest import RACED
from zhiling_tui.changes.store.blobs import Version, is_folder
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.debug.hooks import MARKER, find_hooks, hook_lines, without
from zhiling_tui.ui.keymap import key_for

# Characters that take no room, or that reorder their neighbours.
HIDDEN = (
    "\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e\u2060-\u206f"
    "\u3164\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e0fff"
)
_HIDDEN = re.compile(f"[{HIDDEN}]")
_MOST_SQUEEZED = 1_000_000  # characters compared without their whitespace
Note = tuple[str, str]  # a theme role and a sentence


def name_of(path: str) -> str:
    return printable(path).replace("\n", "␊").replace("\t", "␉")


def shown_path(change: Change) -> str:
    return name_of(change.path) + ("/" if is_folder(change.proposed or change.base) else "")


def letter(change: Change) -> Note:
    if change.moved_from:
        return "accent", "R"
    if change.base and change.proposed:
        return "warning", "M"
    return ("added", "A") if change.proposed else ("removed", "D")


def title(change: Change) -> str:
    name = shown_path(change)
    if change.moved_from:
        return f"{name_of(change.moved_from)} → {name}"
    if change.base is None:
        new = change.proposed
        executable = new and not new.link and not new.folder and new.mode & 0o111
        if is_folder(new):
            return f"{name} · {tr('new folder', '新文件夹')}"
        return f"{name} · " + (tr("new, executable", "新文件，可执行") if executable else tr("new", "新文件"))
    return name if change.proposed else f"{name} · {tr('deleted', '已删除')}"


def without_lines(change: Change) -> str:
    """A word for the file list, where there are no lines to count."""
    versions = [version for version in (change.base, change.proposed) if version]
    if change.moved_from:
        return tr("moved", "移动")
    if any(version.link for version in versions):
        return tr("link", "链接")
    if len(versions) == 2 and versions[0].blob == versions[1].blob:
        return tr("mode", "权限")
    return tr("folder", "文件夹") if versions[-1].folder else size_in_words(versions[-1].size)


def as_a_whole(changeset: Changeset, diff: FileDiff) -> list[str]:
    """What the unit for the whole file decides."""
    before, after = diff.before, diff.after
    parts = []
    if moved := diff.change.moved_from:
        parts.append(tr(f"Moved from {name_of(moved)}", f"从 {name_of(moved)} 移动而来"))
    if diff.kind in ("link", "folder", "binary", "large", "empty"):
        was, now = _thing(changeset, diff, before), _thing(changeset, diff, after)
        if before and after:
            parts += (
                []
                if before == after
                else [tr(f"Was: {was}", f"原为：{was}"), tr(f"Now: {now}", f"现为：{now}")]
            )
        else:
            parts.append(
                tr(f"New: {now}", f"新建：{now}") if after else tr(f"Deleted: {was}", f"删除：{was}")
            )
    if before and after and diff.mode_changed and diff.kind not in ("link", "folder"):
        modes = f"{before.mode:o} → {after.mode:o}"
        if bool(before.mode & 0o111) != bool(after.mode & 0o111):
            executable = after.mode & 0o111
            modes += (
                tr(" (executable)", "（可执行）") if executable else tr(" (not executable)", "（不可执行）")
            )
        parts.append(tr(f"Mode {modes}", f"权限 {modes}"))
    if diff.recoded:
        parts.append(tr("Encoding ", "编码 ") + " → ".join(diff.recoded))
    return parts


def warnings_about(diff: FileDiff) -> list[Note]:
    """What is easy to miss in the lines."""
    old = [line for block in diff.blocks for line in diff.old_lines[block.old_start : block.old_end]]
    new = [line for block in diff.blocks for line in diff.new_lines[block.new_start : block.new_end]]
    removed, added = "".join(old), "".join(new)
    notes = []
    was, now = _endings(diff.old_lines), _endings(diff.new_lines)
    if was and now and was != now:
        notes.append(("warning", tr(f"Line endings change: {was} → {now}.", f"换行符改变：{was} → {now}。")))
    elif old and new and len(added) < _MOST_SQUEEZED and "".join(removed.split()) == "".join(added.split()):
        notes.append(("muted", tr("Only whitespace changes.", "只有空白字符改变。")))
    if not added.isascii() and (count := len(_HIDDEN.findall(added))):
        english = f"Invisible or bidirectional characters in added lines: {count}, shown as <U+…>."
        notes.append(("warning", tr(english, f"新增的行中有 {count} 个不可见或双向控制字符，显示为 <U+…>。")))
    if MARKER in added or MARKER in removed:
        notes.append(_about_hooks(diff))
    if diff.change.marked and any(line.startswith("<<<<<<< ") for line in new):
        key = key_for("review.edit")
        english = f"It holds conflict markers. Press {key} to edit them out."
        notes.append(("error", tr(english, f"其中含有冲突标记，请按 {key} 编辑并去除。")))
    return notes


def _about_hooks(diff: FileDiff) -> Note:
    sides = [(lines, find_hooks(diff.change.path, lines)) for lines in (diff.old_lines, diff.new_lines)]
    old, new = (without("", lines, hook_lines(hooks), {}) for lines, hooks in sides)
    if not (more := len(sides[1][1]) - len(sides[0][1])):
        return "muted", tr("It mentions debug hooks, or changes one.", "涉及或改动了调试钩子。")
    hooks = count_hooks(abs(more))
    verb = tr(f"Adds {hooks}", f"添加 {hooks}") if more > 0 else tr(f"Removes {hooks}", f"移除 {hooks}")
    rest = (
        tr(", and nothing else.", "，没有其他改动。")
        if old == new
        else tr(", and changes code too.", "，同时改动了代码。")
    )
    return "mode.debug", verb + rest


def when_empty() -> list[Note]:
    english = "Ask the agent for a change. Its edits wait here, and no file is written until you apply them."
    return [
        ("text", ""),
        ("text", tr("Nothing is waiting for review.", "没有待审阅的更改。")),
        ("muted", tr(english, "智能体的更改会先列在这里，应用之后才写入文件。")),
        (
            "muted",
            tr(
                f"Press esc to go back, or {key_for('review.undo')} to undo the last apply.",
                f"按 esc 返回，或按 {key_for('review.undo')} 撤销上次应用的更改。",
            ),
        ),
    ]


def about_output(contents: str) -> list[Note]:
    key = key_for("review.output")
    english = f"Applying the files leaves this out. Press {key} to apply or drop it."
    heading, *lines = contents.split("\n")
    return [
        ("text", heading),
        ("muted", tr(english, f"应用文件时不包含此项。按 {key} 单独应用或丢弃。")),
        *(("text", line) for line in lines),
    ]


def about_change() -> list[Note]:
    english = "This file changed while the review was open. Look at it, and decide afresh."
    return [("warning", tr(english, "此文件在审阅期间有变化，请重新审阅。"))]


def standing(change: Change) -> list[Note]:
    """What has happened to a change since the agent proposed it."""
    notes = []
    if change.conflict:
        key = key_for("review.resolve")
        english = (
            f"Conflict: the file was also changed on disk, in the same place. Press {key} to resolve it."
        )
        notes.append(("error", tr(english, f"冲突：磁盘上的文件在同一处也有改动，请按 {key} 解决。")))
    if change.label == "outside-plan":
        notes.append(
            ("warning", tr("Staged in plan mode, outside the plan.", "这是计划模式下对计划以外文件的更改。"))
        )
    elif change.label == RACED:
        english = "It also changed on disk while the command ran. Check that this does not undo your edit."
        notes.append(
            ("warning", tr(english, "命令运行期间，磁盘上的此文件也有改动。请确认不会覆盖你的改动。"))
        )
    elif change.label:
        notes.append(("warning", printable(change.label)))
    if change.came_from and not change.moved_from:
        source = name_of(change.came_from)
        english = f"Its content was moved here from {source}. The two are applied or rejected together."
        notes.append(("muted", tr(english, f"其内容从 {source} 移动而来，两者会一起应用或拒绝。")))
    if change.no_undo:
        english = "There is no room for a copy of the old file, so this cannot be undone."
        notes.append(("warning", tr(english, "没有空间保留原文件的备份，此更改无法撤销。")))
    if change.edited:
        notes.append(("muted", tr("You edited this proposal.", "你编辑过此更改。")))
    return notes


def _thing(changeset: Changeset, diff: FileDiff, version: Version | None) -> str:
    if version is None:
        return ""
    if version.folder:
        return tr(f"folder, mode {version.mode:o}", f"文件夹，权限 {version.mode:o}")
    if version.link:
        target = name_of(os.fsdecode(changeset.content(version)))
        return tr(f"symbolic link to {target}", f"指向 {target} 的符号链接")
    size = size_in_words(version.size)
    if not version.size:
        return tr("empty file", "空文件")
    if diff.kind == "large":
        return tr(f"file of {size}, too large to compare", f"{size} 的文件，过大，无法比较")
    if diff.kind == "binary":
        return tr(f"binary file, {size}", f"二进制文件，{size}")
    return tr(f"file, {size}", f"文件，{size}")


def _endings(lines: Iterable[str]) -> str:
    text = "".join(lines)
    crlf, every = text.count("\r\n"), text.count("\n")
    return "" if not every else "CRLF" if crlf == every else "CRLF + LF" if crlf else "LF"
