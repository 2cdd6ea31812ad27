"""Running the calls of one reply, so that each ends with exactly one result."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Iterable
from itertools import groupby, islice

from zhiling_tui.agent.conversation import Conversation
from zhiling_tui.base.errors import Refusal, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.pipeline import run_tool
from zhiling_tui.tools.registry import TOOLS
from zhiling_tui.tools.tool import Effect, Result

WARN_AFTER, STOP_AFTER = 2, 4  # identical failures with no change to any file between them
_AT_ONCE: dict[Effect | None, int] = {Effect.READ: 16, Effect.DELEGATE: 4}
# A new message may well say "don't": what review cannot take back waits until the model has read it.
_NEVER_SKIPPED = (Effect.READ, Effect.WRITE)
SKIPPED = "Not run: the user sent a new message first. Call it again if it is still wanted."


class CallRunner:
    """Runs one turn's tool calls, and stops the turn if the model keeps repeating one that fails."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self._log = conversation, conversation.log
        self._failures: Counter[tuple[str, str]] = Counter()
        self._as_made: dict[str, ev.Call] = {}

    async def run_open_calls(self, as_made: list[ev.Call]) -> None:
        """Run them in order, except that neighbouring reads run at once, and so do neighbouring sub-sessions.

        `as_made` holds the calls before the log redacted them: hiding a key must not alter what is run.
        """
        self._as_made = {call.id: call for call in as_made}
        while calls := list(self._log.state.open_calls.values()):
            if resumed := [call for call in calls if call.id in self._log.state.started_calls]:
                await _together(map(self._run, resumed))
            elif self._conversation.inbox.steering() and self._effect(calls[0]) not in _NEVER_SKIPPED:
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
            return (TOOLS.get(call.name) or self._conversation.toolset.tool(call.name)).effect
        except Refusal:
            return None

    async def _run(self, call: ev.Call) -> None:
        context = _tool_context(self._conversation, self._as_made.get(call.id, call))
        result = await self._result(call, context)
        if self._effect(call) is not Effect.READ:
            await self._conversation.runtime.announce_changes()
        if call.remark:
            result.output += f"\n[{call.remark}]"
        signature = (call.name, "".join(call.arguments.split()))
        if not result.ok:
            self._failures[signature] += 1
            if self._failures[signature] >= WARN_AFTER:
                result.output += "\nThis very call failed before. Do something else, or tell the user."
        elif self._effect(call) is not Effect.READ:
            self._failures.clear()
        finished = ev.ToolFinished(
            call=call.id,
            output=storable(result.output),
            ok=result.ok,
            summary=one_line(storable(result.summary), 100),
            added=result.added,
            removed=result.removed,
            markdown=storable(result.markdown),
            images=result.images,
        )
        self._log.record(finished)

    async def _result(self, call: ev.Call, context: ToolContext) -> Result:
        try:
            if call.id not in self._log.state.started_calls:
                self._log.record(ev.ToolStarted(call.id))
            elif self._effect(call) is not Effect.DELEGATE:  # a sub-session rejoins its own request
                await context.rejoin_request()
            if context.hooks.ends_turn is not None:
                raise Refusal("Not run: the user's hook ended the turn.")
            tool = self._conversation.toolset.tool(call.name)
            # After a kill, only the log can tell that this call must not run again.
            if not await self._log.flush() and tool.effect is Effect.RUN:
                raise Refusal("Not run: the session cannot be saved. Ask the user to free some disk space.")
            await self._conversation.runtime.review.announce()
            return await run_tool(tool, context)
        except Refusal as refusal:
            return Result(str(refusal), False, refusal.summary)
        except Exception as error:
            return Result(explain(error), ok=False)


def _tool_context(conversation: Conversation, call: ev.Call) -> ToolContext:
    toolset, runtime = conversation.toolset, conversation.runtime
    return ToolContext(
        call=call,
        planning=toolset.planning,
        base_mode=toolset.mode.base,
        settings=toolset.settings,
        keys=runtime.configuration.keys,
        log=conversation.log,
        requests=conversation.requests,
        changes=runtime.changes,
        jobs=conversation.jobs,
        cluster=runtime.cluster,
        read_tracker=conversation.read_tracker,
        shared=runtime.has_sub_sessions,
        shell_allowed=runtime.permissions.turn.shell,
        start_job=conversation.start_job,
        count_pending=runtime.count_pending,
        apply_all=lambda: runtime.review.apply(None, None, False),
        auto_apply=runtime.auto_apply,
        reload=runtime.reload,
        remove_hooks=runtime.review.remove_hooks,
        delegate=conversation.delegate,
        rules=runtime.configuration.rules,
        hooks=runtime.hooks,
        unattended=runtime.permissions.turn.unattended,
    )


async def _together(runs: Iterable[Coroutine[None, None, None]]) -> None:
    """Run them at once. Unlike with `gather`, an interruption waits for each of them to wind down."""
    async with asyncio.TaskGroup() as group:
        for run in runs:
            group.create_task(run)
