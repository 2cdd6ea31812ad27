"""The line that ends a turn. It is made from the log, so it holds whatever the model says it did."""

import itertools

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.wording import listed
from zhiling_tui.checks.ranking import Weight, weight_of
from zhiling_tui.checks.wording import outcome_of
from zhiling_tui.sessions import events as ev


def latest_turn(events: list[ev.Event]) -> list[ev.Event]:
    backwards = itertools.takewhile(lambda event: not isinstance(event, ev.TurnStarted), reversed(events))
    return list(backwards)[::-1]


def receipt(turn: list[ev.Event], unreviewed_tools: set[str]) -> str:
    """What `unreviewed_tools` write cannot be counted, so they are named."""
    first: dict[str, str] = {}
    last: dict[str, str] = {}
    written: set[str] = set()
    runs: list[ev.CommandEnded] = []
    runs_before_last_edit = 0
    for event in turn:
        if isinstance(event, ev.Edited):
            for path, (old, new) in event.paths.items():
                first.setdefault(path, old)
                last[path] = new
            runs_before_last_edit = len(runs)
        elif isinstance(event, ev.CommandEnded) and not event.by_user:
            runs.append(event)
            if event.written:
                written.update(event.written)
                runs_before_last_edit = len(runs)
    changed = sorted(written | {path for path in last if last[path] != first[path]})
    jobs = sum(isinstance(event, ev.JobStarted) and not event.by_user for event in turn)
    parts = [_files(changed, sorted(_tools_used(turn) & unreviewed_tools))]
    if runs or not jobs:
        parts.append(_commands(runs, runs_before_last_edit, edited=bool(last or written)))
    if jobs:
        parts.append(tr(f"{jobs} started in the background", f"启动了 {jobs} 个后台任务"))
    return " · ".join(parts)


def _tools_used(turn: list[ev.Event]) -> set[str]:
    names = {call.id: call.name for event in turn if isinstance(event, ev.Replied) for call in event.calls}
    return {names.get(event.call, "") for event in turn if isinstance(event, ev.ToolFinished) and event.ok}


def _files(changed: list[str], unseen_tools: list[str]) -> str:
    files, names = count_files(len(changed)), listed(changed[:2]) + ("…" if changed[2:] else "")
    line = tr(f"{files} changed ({names})", f"改动了 {files}（{names}）")
    line = line if changed else tr("nothing changed", "没有任何改动")
    if unseen_tools:
        tools = one_line(tr(", ", "、").join(unseen_tools), 60)
        line += tr(f", apart from what {tools} did", f"，{tools} 的操作不计在内")
    return line


def _commands(runs: list[ev.CommandEnded], before_last_edit: int, edited: bool) -> str:
    if not runs:
        return tr("no commands run", "没有运行命令")
    count = tr(f"{len(runs)} command{'s' if runs[1:] else ''} run", f"运行了 {len(runs)} 条命令")
    latest = {run.command: place for place, run in enumerate(runs)}.values()
    place = max(latest, key=lambda n: (weight_of(runs[n].command), n >= before_last_edit, not runs[n].ok, n))
    run, is_after = runs[place], place >= before_last_edit
    if not is_after and before_last_edit == len(runs):
        return count + tr(", none after the last edit", "，最后一次改动之后没有再运行")
    command = one_line(run.command, 40)
    line = f"{command} {outcome_of(run)}"
    if weight_of(run.command) is Weight.NONE:
        line = tr(f"{command} ran", f"运行了 {command}") if run.ok else line
    if run.missed_changes:
        line = tr(f"{line} without the pending changes", f"{line}，但运行时不含待审阅的更改")
    elif edited and is_after:
        line = tr(f"{line} after the last edit", f"最后一次改动之后，{line}")
    elif edited:
        line = tr(f"{line}, but before the last edit", f"{line}，但那是在最后一次改动之前")
    return f"{count}{tr(': ', '：')}{line}"
