"""A debug round: waiting for the user to reproduce the fault, and reporting what was logged."""

import asyncio
from typing import Any

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.debug.digest import digest
from zhiling_tui.debug.records import labelled
from zhiling_tui.debug.tail import begin_round
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

PROCEED, FIXED = "proceed", "mark_as_fixed"


@tool(Effect.RUN, needs="debug")
async def wait_for_debugger_log(
    context: ToolContext,
    steps: str | list[str],
    hypotheses: list[str | dict[str, Any]] | None = None,
    command: str | None = None,
) -> Result:
    """Wait while the user applies your hooks and reproduces the fault, then get their answer (proceed or
    mark_as_fixed) and what was logged under .zhiling/debug/ meanwhile. `steps` tells them what to do; write
    each hypothesis as "H1: ..."; `command`, if one reproduces the fault, is offered to them to run."""
    if earlier := context.requests.resumed.get(context.call.id):
        round = earlier.round
    else:
        texts = [
            each if isinstance(each, str) else ": ".join(map(str, each.values())) for each in hypotheses or []
        ]
        if (marks := context.log.state.round_marks) is None:
            marks = await asyncio.to_thread(begin_round, context.project)
        round = ev.Round(labelled(texts), command or "", marks)
    assert round
    text = (
        steps
        if isinstance(steps, str)
        else "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    )
    answer = await context.request("debug", text, [PROCEED, FIXED], round)
    parts = [f"The user answered: {answer.answer}", *([f"Their note: {answer.note}"] if answer.note else [])]
    if answer.pending:
        parts.append(
            "OLD CODE RAN: hooks or fixes were still pending, so the log below does not reflect them."
        )
        files = count_files(answer.pending)
        old = tr(
            f"Old code ran: changes to {files} were not applied.", f"运行的是旧代码：{files}的更改尚未应用。"
        )
        context.log.record(ev.Notice(old, "warning"))
    await context.cluster.refresh()
    if live := [f"{job.id} is {job.state}" for job in context.cluster.all.values() if not job.ended]:
        parts.append(f"The log may be incomplete: {one_line(', '.join(live), 500)}.")
    names = [name for name, _ in round.hypotheses]
    logged, lines = await asyncio.to_thread(digest, context.project, round.marks, names)
    parts.append(logged)
    if answer.answer == FIXED:
        parts.append(await context.remove_hooks())
        await context.auto_apply()
    return Result(
        "\n".join(parts),
        summary=tr(f"{lines:,} lines", f"{lines:,} 行") if lines else tr("empty log", "日志为空"),
    )
