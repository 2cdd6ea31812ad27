"""The turn loop: ask the model, run its calls, and go round until it has nothing more to do."""

import asyncio
import os
from typing import TYPE_CHECKING

from zhiling_tui.agent.calls import CallRunner
from zhiling_tui.agent.context import conversation, instructions, is_trimmable, since_trimmed
from zhiling_tui.agent.implement import check_goal
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import own_folder
from zhiling_tui.base.language import tr
from zhiling_tui.media.store import for_model
from zhiling_tui.providers.messages import ModelSaid, Request, TooLarge, UserSaid
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.context import ToolContext

if TYPE_CHECKING:
    from zhiling_tui.agent.agent import Agent

_MOST_IMAGES = 8
_JOBS_LEFT = (
    "Your report is held back while job {} runs. If it will not end by itself, stop it now. "
    "To wait for it, end your turn."
)


async def run_turn(agent: "Agent") -> None:
    calls = CallRunner(
        agent.log,
        lambda name: agent.offer.tool(name),
        lambda call: _tool_context(agent, call),
        agent.review.announce,
    )
    if agent.offer.mode.base == "debug":
        await asyncio.to_thread(own_folder, agent.log.files.project, "debug")
    while True:
        await calls.run_open_calls(steered=lambda: bool(agent.steering()))
        for message in agent.steering():
            await agent.deliver(message)
        if not (await _ask_model(agent) or await _remind(agent) or agent.has_news or agent.steering()):
            break
    if agent.main is agent:
        await agent.auto_apply()


async def _ask_model(agent: "Agent") -> bool:
    """Whether it made calls."""
    record = agent.log.record
    try:
        reply = await _request(agent)
    except TooLarge:
        if not any(map(is_trimmable, since_trimmed(agent.log.events))):
            raise
        record(ev.Trimmed())
        cut = tr(
            "The request was too large, so long earlier results were cut.", "请求过大，已截短先前较长的结果。"
        )
        record(ev.Notice(cut, "warning"))
        reply = await _request(agent)
    if not (reply.text.strip() or reply.calls):
        raise UserError(tr("The model gave an empty reply. Try again.", "模型返回了空回复，请重试。"))
    for call in reply.calls:
        call.id = f"call_{os.urandom(6).hex()}"
    record(ev.Replied(reply.calls, reply.usage, reply.model, reply.opaque))
    if reply.cut_short:
        record(
            ev.Notice(tr("The reply hit the model's output limit.", "回复达到了模型的输出上限。"), "warning")
        )
    return bool(reply.calls)


async def _request(agent: "Agent") -> ModelSaid:
    offer, main, files = agent.offer, agent.main, agent.log.files
    agent.log.record(ev.Requested())
    agent.has_news = False
    messages = conversation(agent.log.events)
    request = Request(instructions(offer, files.project), messages, [tool.schema for tool in offer.tools])
    if keys := [key for message in messages if isinstance(message, UserSaid) for key in message.images]:
        found = {key: await asyncio.to_thread(for_model, files.media, key) for key in keys[-_MOST_IMAGES:]}
        request.images = {key: image for key, image in found.items() if image}
    return await main.model.ask(offer.settings, main.state.model, request, agent.log.record)


async def _remind(agent: "Agent") -> bool:
    """Once: of a plan's open todos, or of a job that would keep a sub-session's parent waiting."""
    state, reminder = agent.state, ""
    if state.jobs and agent.main is not agent:
        reminder = _JOBS_LEFT.format(", ".join(state.jobs))
    elif state.goal and not (state.jobs or agent.steering()):
        reminder = await asyncio.to_thread(check_goal, agent.log.files.project, state.goal)
    if reminder and not state.reminded:
        agent.log.record(ev.Note(reminder, reminder=True))
        return True
    return False


def _tool_context(agent: "Agent", call: ev.Call) -> ToolContext:
    offer, main = agent.offer, agent.main
    return ToolContext(
        call=call,
        planning=offer.planning,
        base_mode=offer.mode.base,
        settings=offer.settings,
        keys=main.configuration.keys,
        log=agent.log,
        requests=agent.requests,
        changes=agent.review.changes,
        jobs=agent.jobs,
        reading=agent.reading,
        shared=bool(main.sub_sessions.open),
        shell_allowed=main.allowed.shell,
        auto_apply=main.auto_apply,
        reload=agent.reload,
        remove_hooks=main.review.remove_hooks,
        delegate=main.sub_sessions.run,
    )
