"""The user's hooks around a turn: at the session's start, on a message, and when the agent would stop."""

from zhiling_tui.agent.context import messages_from
from zhiling_tui.agent.conversation import Conversation
from zhiling_tui.agent.runtime import Runtime
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.messages import ModelSaid
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.rules import Use
from zhiling_tui.tools.context import OUTSIDE_PLAN
from zhiling_tui.tools.hooking import for_model

MOST_CONTINUATIONS = 8


async def start_session(runtime: Runtime, source: str) -> None:
    verdict = await runtime.hooks.run("SessionStart", {"source": source}, Use((source,)))
    for objection in verdict.objections:
        runtime.log.record(ev.Notice(objection, "warning"))
    for text in verdict.context:
        runtime.log.record(ev.Note(f"The user's SessionStart hook says: {text}"))


async def submit_prompt(runtime: Runtime, text: str) -> str:
    """What to attach to the message. Raises if a hook drops it."""
    verdict = await runtime.hooks.run("UserPromptSubmit", {"prompt": text})
    if verdict.objections or verdict.ends_turn is not None:
        runtime.hooks.ends_turn = None
        reason = " ".join(verdict.objections) or verdict.ends_turn
        raise UserError(
            tr(f"Not sent: your hook refused it. {reason}", f"未发送：你的钩子拒绝了它。{reason}")
        )
    return for_model(verdict).strip()


def end_if_told(runtime: Runtime) -> None:
    if (reason := runtime.hooks.ends_turn) is not None:
        raise UserError(tr(f"Your hook ended the turn. {reason}", f"你的钩子结束了本轮。{reason}").strip())


async def must_go_on(conversation: Conversation, continuations: int) -> bool:
    """Run the Stop hooks. `continuations` is how often they have already sent the agent back."""
    runtime, toolset, record = conversation.runtime, conversation.toolset, conversation.log.record
    if not (conversation.is_main and runtime.hooks.wants("Stop")):
        return False
    last = next(m.text for m in reversed(messages_from(conversation.log.events)) if isinstance(m, ModelSaid))
    given = {"stop_hook_active": continuations > 0, "last_assistant_message": last}
    label = OUTSIDE_PLAN if toolset.planning else ""
    verdict = await runtime.hooks.run("Stop", given, label=label, writes=not toolset.mode.readonly)
    await runtime.announce_changes()
    end_if_told(runtime)
    if note := for_model(verdict).strip():
        record(ev.Note(note[1:-1]))
    if not verdict.objections:
        return False
    if continuations < MOST_CONTINUATIONS:
        heading = tr("Your Stop hook sent the agent back:", "Stop 钩子要求智能体继续：")
    else:
        heading = tr(
            f"Your Stop hook still objects after {MOST_CONTINUATIONS} tries:",
            f"已重试 {MOST_CONTINUATIONS} 次，Stop 钩子仍不同意结束：",
        )
    record(ev.Notice(f"{heading} {one_line(' '.join(verdict.objections), 300)}", "warning"))
    return continuations < MOST_CONTINUATIONS
