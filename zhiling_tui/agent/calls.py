"""Running the calls of one reply, so that each ends with exactly one result."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from itertools import groupby, islice

from zhiling_tui.base.errors import Refusal, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.registry import TOOLS
from zhiling_tui.tools.tool import Effect, Result, Tool

WARN_AFTER, STOP_AFTER = 2, 4  # identical failures with no change to any file between them
_AT_ONCE: dict[Effect | None, int] = {Effect.READ: 16, Effect.DELEGATE: 4}
SKIPPED = "Not run: the user sent a new message first."


class CallRunner:
    def __init__(
        self,
        log: SessionLog,
        tool_for: Callable[[str], Tool],
        context_for: Callable[[ev.Call], ToolContext],
        after_change: Callable[[], Awaitable[None]],
    ) -> None:
        self._log = log
        self._tool_for = tool_for
        self._context_for = context_for
        self._after_change = after_change
        self._failures: Counter[tuple[str, str]] = Counter()

    async def run_open_calls(self, steered: Callable[[], bool]) -> None:
        """In order, except that neighbouring reads run at once, and so do neighbouring sub-sessions."""
        while calls := list(self._log.state.open_calls.values()):
            if resumed := [call for call in calls if call.id in self._log.state.started_calls]:
                await _together(map(self._run, resumed))
            elif steered():
                self._log.record(ev.ToolFinished(calls[0].id, SKIPPED, False, tr("skipped", "已跳过")))
            else:
                effect, alike = next(groupby(calls, self._effect))
                await _together(map(self._run, islice(alike, _AT_ONCE.get(effect, 1))))
        for (name, _), count in self._failures.items():
            if count >= STOP_AFTER:
                raise UserError(
                    tr(
                        f"Stopped: the model made one failing {name} call {count} times. Give it a hint.",
                        f"已停止：模型连续 {count} 次发出同样失败的 {name} 调用。请给它一些提示。",
                    )
                )

    def _effect(self, call: ev.Call) -> Effect | None:
        try:
            return (TOOLS.get(call.name) or self._tool_for(call.name)).effect
        except Refusal:
            return None

    async def _run(self, call: ev.Call) -> None:
        context = self._context_for(call)
        result = await self._result(call, context)
        if self._effect(call) is not Effect.READ:
            await self._after_change()
        signature = (call.name, "".join(call.arguments.split()))
        if not result.ok:
            self._failures[signature] += 1
            if self._failures[signature] >= WARN_AFTER:
                result.output += "\nThis very call failed before. Do something else, or tell the user."
        elif self._effect(call) is not Effect.READ:
            self._failures.clear()
        output, summary = (context.without_keys(storable(text)) for text in (result.output, result.summary))
        summary = one_line(summary, 100)
        shown = result.added, result.removed, context.without_keys(storable(result.markdown)), result.images
        self._log.record(ev.ToolFinished(call.id, output, result.ok, summary, *shown))

    async def _result(self, call: ev.Call, context: ToolContext) -> Result:
        try:
            if call.id not in self._log.state.started_calls:
                self._log.record(ev.ToolStarted(call.id))
            elif self._effect(call) is not Effect.DELEGATE:  # a sub-session rejoins its own request
                await context.rejoin_request()
            tool = self._tool_for(call.name)
            # After a kill, only the log can tell that this call must not run again.
            if not await self._log.flush() and tool.effect is Effect.RUN:
                raise Refusal("Not run: the session cannot be saved. Ask the user to free some disk space.")
            return await tool.run(context, call.arguments)
        except Refusal as refusal:
            return Result(str(refusal), False, refusal.summary)
        except Exception as error:
            return Result(explain(error), ok=False)


async def _together(runs: Iterable[Coroutine[None, None, None]]) -> None:
    """Unlike `gather`, an interruption waits for each of them to wind down."""
    async with asyncio.TaskGroup() as group:
        for run in runs:
            group.create_task(run)
