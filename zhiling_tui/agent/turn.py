"""The turn loop: ask the model, run its calls, and go round until it has nothing more to do."""

import asyncio
from typing import TYPE_CHECKING

from zhiling_tui.agent.calls import CallRunner
from zhiling_tui.agent.compaction import compact
from zhiling_tui.agent.completion import ReplyRequester
from zhiling_tui.agent.implement import check_goal
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import own_folder
from zhiling_tui.sessions import events as ev

if TYPE_CHECKING:
    from zhiling_tui.agent.agent import Agent

_JOBS_LEFT = (
    "Your report is held back while job {} runs. If it will not end by itself, stop it now. "
    "To wait for it, end your turn."
)


async def run_turn(agent: "Agent") -> None:
    if agent.toolset.mode.base == "debug":
        await asyncio.to_thread(own_folder, agent.log.files.project, "debug")
    if agent.main is agent:
        await agent.project_context.refresh(agent.log, agent.configuration)
    requester, calls = ReplyRequester(agent), CallRunner(agent)
    while True:
        await calls.run_open_calls()
        for message in agent.steering():
            await agent.deliver(message)
        await agent.review.announce()
        if not (await requester.ask() or await _remind(agent) or agent.has_news or agent.steering()):
            break
    if agent.main is agent:
        await agent.auto_apply()


async def run_compaction(agent: "Agent") -> None:
    try:
        await compact(agent)
    except UserError as error:
        agent.log.record(ev.Notice(str(error), "warning"))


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
