"""Asking before something runs on the real files: a command outside the sandbox, or a cluster job."""

import asyncio

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.sessions import events as ev
from zhiling_tui.shell.prefixes import allowed_prefixes, prefix_of, set_allowed
from zhiling_tui.tools.context import ALLOW, ALWAYS, APPLY, DENY, SESSION, ToolContext
from zhiling_tui.tools.ruling import refuse_closed_words


async def approve_real_files(context: ToolContext, command: str, *, submits: bool = False) -> None:
    """Returns once the command may run on the real files. A remembered answer does not cover old files."""
    await asyncio.to_thread(refuse_closed_words, context.changes, command)
    always_asks = context.planning or context.ruling == "ask"
    never_remembered = always_asks or submits
    prefix = "" if never_remembered else prefix_of(command)
    resumed = context.call.id in context.requests.resumed
    if not resumed:
        await context.auto_apply()
        if context.shell_allowed and not always_asks:
            return
    pending = await context.count_pending()
    if prefix:
        remembered = prefix in await asyncio.to_thread(allowed_prefixes, context.project)
    else:
        remembered = not never_remembered and context.jobs.shell.is_allowed(command)
    remembered |= context.ruling == "allow" and not always_asks
    if remembered and not (resumed or pending):
        return
    if prefix:
        options = [ALLOW, ALWAYS, DENY]
    else:
        options = [ALLOW, DENY] if never_remembered or remembered else [ALLOW, SESSION, DENY]
    answer = await context.request(
        "command", command, [APPLY, *options] if pending else options, submits=submits
    )
    while True:
        if answer.answer == ALWAYS:
            await asyncio.to_thread(set_allowed, context.project, prefix, True)
        if answer.answer == SESSION:
            context.jobs.shell.allow(command)
        if answer.answer == APPLY:
            await _apply_first(context)
        else:
            await context.auto_apply()
        chose_old_files = pending and answer.answer != APPLY
        if chose_old_files or not (pending := await context.count_pending()):
            return
        held = tr(
            "The command has not run: changes are pending that it would not see.",
            "命令尚未运行：还有它看不到的待审阅更改。",
        )
        context.log.record(ev.Notice(held, "warning"))
        answer = await context.request_again("command", command, [APPLY, *options], submits=submits)


async def _apply_first(context: ToolContext) -> None:
    try:
        await context.apply_all()
    except (UserError, OSError) as error:
        context.log.record(ev.Notice(explain(error), "error"))
