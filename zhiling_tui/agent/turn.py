"""The turn loop: ask the model, run its calls, and go round until it has nothing more to do."""

import asyncio

from zhiling_tui.agent.calls import CallRunner
from zhiling_tui.agent.compaction import compact
from zhiling_tui.agent.completion import ReplyRequester
from zhiling_tui.agent.conversation import Conversation
from zhiling_tui.agent.environment import record_environment
from zhiling_tui.agent.implement import check_goal
from zhiling_tui.agent.turn_hooks import end_if_told, must_go_on, start_session
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import own_folder
from zhiling_tui.checks.receipt import latest_turn, receipt
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.shell import run_shell
from zhiling_tui.tools.tool import Effect

_WRITE_AT_ONCE = ("write_plan", "update_todo", "update_board")  # past the changeset
_JOBS_LEFT = (
    "Your report is held back while job {} runs. If it will not end by itself, stop it now. "
    "To wait for it, end your turn."
)


async def run_turn(conversation: Conversation) -> None:
    runtime, inbox = conversation.runtime, conversation.inbox
    if run_shell in conversation.toolset.tools:
        runtime.shell.probe(runtime.configuration.environment)  # the first request waits for it
    if conversation.toolset.mode.base == "debug":
        await asyncio.to_thread(own_folder, conversation.log.files.project, "debug")
    if conversation.is_main:
        await runtime.project_context.refresh(conversation.log, runtime.configuration)
        if not runtime.has_started:
            runtime.has_started = True
            await start_session(runtime, "resume" if conversation.state.environment else "startup")
    await record_environment(conversation.log, runtime.configuration)
    requester, runner = ReplyRequester(conversation), CallRunner(conversation)
    calls: list[ev.Call] = []  # a resumed turn finds its calls in the log
    continuations = 0
    while True:
        await runner.run_open_calls(calls)
        end_if_told(runtime)
        for message in inbox.steering():
            await inbox.deliver(message)
        await runtime.review.announce()
        runtime.permissions.turn.take_step()
        calls = await requester.ask()
        if not (calls or await _remind(conversation) or conversation.job_news.unheard or inbox.steering()):
            if not await must_go_on(conversation, continuations):
                break
            continuations += 1
    if conversation.is_main:
        await runtime.auto_apply()


def give_receipt(conversation: Conversation) -> None:
    """Only a turn that could write gets one, and so none in which the model never answered."""
    toolset, log = conversation.toolset, conversation.log
    turn = latest_turn(log.events)
    answered = any(isinstance(event, ev.Text | ev.Replied) for event in turn)
    if answered and any(tool.effect in (Effect.WRITE, Effect.RUN) for tool in toolset.tools):
        unreviewed = {*_WRITE_AT_ONCE, *(tool.name for tool in toolset.extra if tool.effect is Effect.RUN)}
        log.record(ev.Receipt(receipt(turn, unreviewed)))


async def run_compaction(conversation: Conversation) -> None:
    try:
        await compact(conversation)
    except UserError as error:
        conversation.log.record(ev.Notice(str(error), "warning"))


async def _remind(conversation: Conversation) -> bool:
    """Remind the model, once, of a plan's open todos or of a job that keeps its parent waiting."""
    state, reminder = conversation.state, ""
    if state.jobs and not conversation.is_main:
        reminder = _JOBS_LEFT.format(", ".join(state.jobs))
    elif state.goal and not (state.jobs or state.on_cluster or conversation.inbox.steering()):
        reminder = await asyncio.to_thread(check_goal, conversation.log.files.project, state.goal)
    if reminder and not state.reminded:
        conversation.log.record(ev.Note(reminder, reminder=True))
        return True
    return False
