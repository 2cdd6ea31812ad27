"""A check in words. They name the command and its status, and claim no more."""

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.wording import listed
from zhiling_tui.checks.ranking import can_hide_failure
from zhiling_tui.checks.standing import Standing
from zhiling_tui.sessions.events import CommandEnded


def shows_a_pass(run: CommandEnded) -> bool:
    return run.ok and not (run.interactive or can_hide_failure(run.command))


def outcome_of(run: CommandEnded) -> str:
    if run.status is None:
        return tr("did not finish", "未运行完")
    if not run.ok:
        return tr(f"failed (exit {run.status})", f"失败（退出码 {run.status}）")
    return tr("passed", "已通过") if shows_a_pass(run) else tr("exited 0", "退出码为 0")


def describe_check(run: CommandEnded, standing: Standing, longest_command: int = 60) -> str:
    command, outcome = one_line(run.command, longest_command), outcome_of(run)
    names = listed(standing.paths, 2)
    match standing.state:
        case "current" | "accepted" | "unwatched" if run.dropped:  # as `ruff check --fix` may have
            names = listed(run.dropped, 2)
            return tr(
                f"{command} {outcome}, but with its own edits to {names}, which were dropped",
                f"{command} {outcome}，但它自己改动了 {names}，这些改动已丢弃",
            )
        case "current":
            return tr(f"{command} {outcome} on exactly this", f"{command} {outcome}，运行的正是当前内容")
        case "accepted":
            return tr(
                f"{command} {outcome} on just the accepted hunks",
                f"{command} {outcome}，运行时只含已接受的更改",
            )
        case "unwatched":
            return tr(
                f"{command} {outcome} on these changes; edits in {names} cannot be watched",
                f"{command} {outcome}，运行时含这些更改；无法得知 {names} 中是否另有改动",
            )
        case "rejected":
            why = tr(f"hunks were rejected in {names}", f"{names} 中有更改被拒绝")
        case "decided":
            why = tr(f"other hunks are now chosen in {names}", f"{names} 中选定的更改已不同")
        case "changed":
            why = tr(f"{names} changed since", f"此后 {names} 有改动")
        case "disturbed":
            why = tr("files changed while it ran", "运行期间文件有改动")
        case "conflict":
            why = tr(f"there is a conflict in {names}", f"{names} 有冲突")
        case "unknown":
            why = tr("there is no record of what it ran on", "没有它运行时的文件记录")
    return tr(f"{command} {outcome}, but is stale: {why}", f"{command} {outcome}，但结果已过时：{why}")
