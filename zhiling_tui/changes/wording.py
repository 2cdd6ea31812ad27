"""Putting paths, and what was done to them, into sentences."""

import shlex
from collections.abc import Iterable

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line, printable, storable
from zhiling_tui.changes.store.paths import implied_folders
from zhiling_tui.changes.store.records import Step
from zhiling_tui.sessions.results import Applied, Commit, Discarded, Result, Reversed


def listed(paths: list[str], most: int = 3) -> str:
    """A few names for the user."""
    names = tr(", ", "、").join(one_line(path, 80) for path in paths[:most])
    total = count_files(len(paths))
    return names if len(paths) <= most else tr(f"{names}, … ({total})", f"{names} 等 {total}")


def named(paths: list[str], most: int = 50) -> str:
    """Names for the model."""
    rest = f" and {len(paths) - most} more" if len(paths) > most else ""
    return printable(", ".join(paths[:most])) + rest


def worth_naming(steps: list[Step]) -> list[Step]:
    """All but the folders that simply come or go with their files."""
    implied = implied_folders({step.path: (step.before, step.after) for step in steps})
    return [step for step in steps if step.path not in implied]


def storable_paths(paths: Iterable[str]) -> list[str]:
    """For JSON, which cannot hold a name that is not UTF-8."""
    return [storable(path) for path in paths]


def describe(result: Result | None) -> str:
    """A line for the user; empty if the result needs none."""
    match result:
        case Applied():
            return (
                f"{_describe_applied(result)}{job_warning(result)} {describe_commit(result.commit)}".strip()
            )
        case Reversed():
            return _describe_reversed(result)
        case Discarded(paths=[]):
            return tr("Nothing is pending.", "没有待审阅的更改。")
        case Discarded():
            files = count_files(len(result.paths))
            return tr(f"Discarded the changes to {files}.", f"已放弃对 {files}的更改。")
    return ""


def job_warning(applied: Applied) -> str:
    if not applied.job_running:
        return ""
    return tr(
        " A job is still running in the sandbox; what it writes comes for review when it ends.",
        "沙箱中仍有任务在运行，它的更改要等任务结束才能审阅。",
    )


def describe_commit(commit: Commit | None) -> str:
    if commit is None:
        return ""
    if commit.id:
        line = tr(f"Committed as {commit.id}.", f"已提交为 {commit.id}。")
    elif commit.failure:
        line = tr("The changes are applied, but not committed.", "更改已应用，但未提交。")
    else:
        line = tr("Git has nothing to commit.", "git 没有可提交的内容。")
    if names := listed(commit.ignored):
        line += tr(f" Left out, as git ignores it: {names}.", f"{names} 被 git 忽略，未纳入提交。")
    if names := listed(commit.with_earlier):
        line += tr(
            f" It also holds what you applied earlier to {names}, which this change builds on.",
            f"本次更改依赖你先前应用到 {names} 的内容，因此一并提交。",
        )
    if names := listed(commit.changed_by_hooks):
        line += tr(f" Your git hooks changed {names} in it.", f"你的 git 钩子改动了提交中的 {names}。")
    return f"{line} {commit.failure}".strip()


def _describe_applied(applied: Applied) -> str:
    if not applied.taken:
        line = tr("Nothing to apply.", "没有可应用的更改。")
    elif not applied.paths:
        line = tr("No file needed writing.", "没有需要写入的文件。")
    else:
        files = count_files(applied.files)
        line = tr(f"Applied changes to {files}.", f"已应用 {files}的更改。")
    if names := listed(applied.merged):
        line += tr(f" Merged with your edits to {names}.", f"已与你对 {names} 的改动合并。")
    if names := listed(applied.rejected):
        line += tr(f" Dropped what you rejected in {names}.", f"已丢弃 {names} 中被拒绝的部分。")
    if names := listed(applied.without_undo):
        line += tr(f" Too large to undo: {names}.", f"{names} 过大，无法撤销。")
    if names := listed(applied.outputs_left):
        line += tr(
            f" Git-ignored output of commands is not on disk until you apply it too: {names}.",
            f"命令生成的被 git 忽略的文件尚未写入磁盘，需要另行应用：{names}。",
        )
    if rows := printable(shlex.join(applied.environments)):
        line += tr(
            f" The packages installed for it are only in the sandbox; `zhiling apply {rows}` writes them.",
            f"为此安装的软件包尚未写入磁盘，可运行 `zhiling apply {rows}` 写入。",
        )
    if applied.pending:
        files = count_files(applied.pending)
        line += tr(f" {files} still pending.", f"还有 {files}待审阅。")
    return line


def _describe_reversed(result: Reversed) -> str:
    names = listed(result.paths, 6)
    if not result.paths:
        line = tr("No file needed writing.", "没有需要写入的文件。")
    elif result.undone:
        line = tr(f"Undid the changes to {names}.", f"已撤销对 {names} 的更改。")
    else:
        line = tr(f"Redid the changes to {names}.", f"已恢复对 {names} 的更改。")
    if names := listed(result.merged):
        line += tr(f" Kept later edits to {names}.", f"已保留 {names} 中后来的改动。")
    if names := listed(result.lost):
        line += tr(f" No copy to restore: {names}.", f"{names} 没有备份，无法恢复。")
    return line
