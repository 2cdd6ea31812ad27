"""Running the calls of one reply, so that each ends with exactly one result."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Iterable
from itertools import groupby, islice
from typing import TYPE_CHECKING

from zhiling_tui.base.errors import Refusal, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.registry import TOOLS
from zhiling_tui.tools.tool import Effect, Result

if TYPE_CHECKING:
    from zhiling_tui.agent.agent import Agent

WARN_AFTER, STOP_AFTER = 2, 4  # identical failures with no change to any file between them
_AT_ONCE: dict[Effect | None, int] = {Effect.READ: 16, Effect.DELEGATE: 4}
SKIPPED = "Not run: the user sent a new message first."


class CallRunner:
    """One for each turn."""

    def __init__(self, agent: "Agent") -> None:
        self._agent, self._log = agent, agent.log
        self._failures: Counter[tuple[str, str]] = Counter()

    async def run_open_calls(self) -> None:
        """In order, except that neighbouring reads run at once, and so do neighbouring sub-sessions."""
        while calls := list(self._log.state.open_calls.values()):
            if resumed := [call for call in calls if call.id in self._log.state.started_calls]:
                await _together(map(self._run, resumed))
            elif self._agent.steering():
                self._log.record(ev.ToolFinished(calls[0].id, SKIPPED, False, tr("skipped", "已跳过")))
            else:
                effect, alike = next(groupby(calls, self._effect))
                await _together(map(self._run, islice(alike, _AT_ONCE.get(effect, 1))))
        for (name, _), count in self._failures.items():
            if count >= STOP_AFTER:
                raise UserError(
                    tr(
                        f"Stopped: the model made one failing {name} call {count} times. Give it a hint.",
                        f"已停止：模型连续 {count} 次以同样的方式调用 {name}，均告失败。请给它一些提示。",
                    )
                )

    def _effect(self, call: ev.Call) -> Effect | None:
        try:
            return (TOOLS.get(call.name) or self._agent.toolset.tool(call.name)).effect
        except Refusal:
            return None

    async def _run(self, call: ev.Call) -> None:
        context = _tool_context(self._agent, call)
        result = await self._result(call, context)
        if self._effect(call) is not Effect.READ:
            await self._agent.announce_changes()
        signature = (call.name, "".join(call.arguments.split()))
        if not result.ok:
            self._failures[signature] += 1
            if self._failures[signature] >= WARN_AFTER:
                result.output += "\nThis very call failed before. Do something else, or tell the user."
        elif self._effect(call) is not Effect.READ:
            self._failures.clear()
        output, summary = (context.redact(storable(text)) for text in (result.output, result.summary))
        summary = one_line(summary, 100)
        shown = result.added, result.removed, context.redact(storable(result.markdown)), result.images
        self._log.record(ev.ToolFinished(call.id, output, result.ok, summary, *shown))

    async def _result(self, call: ev.Call, context: ToolContext) -> Result:
        try:
            if call.id not in self._log.state.started_calls:
                self._log.record(ev.ToolStarted(call.id))
            elif self._effect(call) is not Effect.DELEGATE:  # a sub-session rejoins its own request
                await context.rejoin_request()
            tool = self._agent.toolset.tool(call.name)
            # After a kill, only the log can tell that this call must not run again.
            if not await self._log.flush() and tool.effect is Effect.RUN:
                raise Refusal("Not run: the session cannot be saved. Ask the user to free some disk space.")
            await self._agent.review.announce()
            return await tool.run(context, call.arguments)
        except Refusal as refusal:
            return Result(str(refusal), False, refusal.summary)
        except Exception as error:
            return Result(explain(error), ok=False)


def _tool_context(agent: "Agent", call: ev.Call) -> ToolContext:
    toolset, main = agent.toolset, agent.main
    return ToolContext(
        call=call,
        planning=toolset.planning,
        base_mode=toolset.mode.base,
        settings=toolset.settings,
        keys=main.configuration.keys,
        log=agent.log,
        requests=agent.requests,
        changes=agent.review.changes,
        jobs=agent.jobs,
        read_tracker=agent.read_tracker,
        shared=bool(main.sub_sessions.open),
        shell_allowed=main.allowed.shell,
        start_job=agent.start_job,
        count_pending=agent.count_pending,
        apply_all=lambda: main.review.apply(None, None, False),
        auto_apply=main.auto_apply,
        reload=agent.reload,
        remove_hooks=main.review.remove_hooks,
        delegate=main.sub_sessions.run,
    )


async def _together(runs: Iterable[Coroutine[None, None, None]]) -> None:
    """Unlike `gather`, an interruption waits for each of them to wind down."""
    async with asyncio.TaskGroup() as group:
        for run in runs:
            group.create_task(run)
