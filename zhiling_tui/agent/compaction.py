"""Making room in the model's window. What must not be lost is carried over by code, not by the summary."""

import asyncio
import contextlib
from collections.abc import Sequence
from datetime import date

from zhiling_tui.agent.context import messages_from
from zhiling_tui.agent.conversation import Conversation
from zhiling_tui.agent.retries import with_retries
from zhiling_tui.agent.turn_hooks import start_session
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.wording import named
from zhiling_tui.guidance.skills import SKILL_HEADING, invoked
from zhiling_tui.plans.files import read_plan
from zhiling_tui.providers.messages import Message, ModelSaid, TooLarge, ToolSaid, UserSaid
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.skills import use_skill

_BYTES_A_TOKEN = 3  # on the safe side for English, and about right for Chinese
_RESERVE, _MOST_KEPT, _MOST_SUMMED_UP = 16_384, 20_000, 120_000  # tokens
_INSTRUCTIONS = (
    "Summarise this conversation for the agent that must go on with it, in the user's language. Cover the "
    "goal, what was found and decided, the files involved, what is done and checked, what failed, and the "
    "next step. Keep names, paths and numbers exact. Reply with the summary alone."
)


def _tokens(text: str) -> int:
    return len(text.encode()) // _BYTES_A_TOKEN


def _clipped(text: str, tokens: int) -> str:
    data, half = text.encode(), tokens * _BYTES_A_TOKEN // 2
    return (
        text if len(data) <= 2 * half else (data[:half] + b" [...] " + data[-half:]).decode(errors="ignore")
    )


def _as_text(message: Message) -> str:
    if isinstance(message, UserSaid):
        return f"USER: {message.text}"
    if isinstance(message, ToolSaid):
        return f"RESULT: {message.output}"
    return "\n".join(
        [f"AGENT: {message.text}", *(f"CALL: {call.name} {call.arguments}" for call in message.calls)]
    )


def _since(
    events: Sequence[ev.Event], kinds: type[ev.Event] | tuple[type[ev.Event], ...]
) -> Sequence[ev.Event]:
    """The events after the last one of these kinds."""
    for at in reversed(range(len(events))):
        if isinstance(events[at], kinds):
            return events[at + 1 :]
    return events


def is_worth_compacting(events: Sequence[ev.Event]) -> bool:
    """Whether more than one message has been said since the last compaction."""
    recent = _since(events, ev.Compacted)
    return sum(isinstance(event, ev.Replied | ev.UserMessage) for event in recent) > 1


def is_nearly_full(conversation: Conversation) -> bool:
    usage, events = conversation.state.usage, conversation.log.events
    if not (usage and usage.window and is_worth_compacting(events)):
        return False
    new = _since(events, (ev.Replied, ev.Compacted))
    texts = (getattr(event, name, "") for event in new for name in ("text", "context", "output"))
    used = usage.input + usage.output + sum(map(_tokens, texts))
    return used > usage.window - min(_RESERVE, usage.window // 5)


async def compact(conversation: Conversation, window: int = 0) -> None:
    """Replace all but the latest messages by a summary. A failure changes nothing."""
    record, events, usage = conversation.log.record, list(conversation.log.events), conversation.state.usage
    messages = messages_from(events)
    sizes = [_tokens(_as_text(message)) for message in messages]
    if not any(isinstance(message, ModelSaid) for message in messages) and not is_worth_compacting(events):
        raise UserError(tr("There is nothing to compact yet.", "还没有可压缩的内容。"))
    window = window or (usage.window if usage else 0) or max(sum(sizes), 8000)
    room, keep = min(_MOST_KEPT, window // 5, sum(sizes) // 2), 0
    for count in range(1, len(messages)):  # from a reply on, so that no call is parted from its result
        if (room := room - sizes[-count]) >= 0 and isinstance(messages[-count], ModelSaid):
            keep = count
    if not keep and len(messages) > 1 and isinstance(messages[-1], UserSaid) and sizes[-1] <= window * 2 // 3:
        keep = 1  # the message that is being answered, with what is attached to it
    record(ev.Activity(tr("compacting", "正在压缩")))
    try:
        summary = await _summary(
            conversation, messages[: len(messages) - keep], min(_MOST_SUMMED_UP, window // 2)
        )
    except UserError as error:
        cause = str(error)
        raise UserError(
            tr(f"Could not compact; nothing has changed. {cause}", f"压缩失败，内容未变。{cause}")
        ) from None
    finally:
        record(ev.Activity(""))
    parts = [
        "[The conversation so far was replaced by this, to make room. Read files again as you need.]",
        f"## Summary\n{_clipped(summary, window // 5)}",
        f"## All that the user has said, in their own words. It still holds.\n{_own_words(events, window)}",
        *_started_skills(conversation, messages[len(messages) - keep :], min(_MOST_KEPT, window // 5)),
        f"## Now\n{await asyncio.to_thread(_current_state, conversation)}",
    ]
    text = "\n\n".join(parts)
    record(ev.Compacted(text, keep, _tokens(text) + sum(sizes[len(sizes) - keep :])))
    if conversation.is_main:
        await start_session(conversation.runtime, "compact")


async def _summary(conversation: Conversation, messages: list[Message], room: int) -> str:
    earlier_summary, *others = map(_as_text, messages)
    transcript = "\n\n".join([earlier_summary, *(_clipped(text, 1000) for text in others)])

    async def ask(tokens: int) -> str:
        text = _clipped(transcript, tokens)
        reply = await with_retries(
            conversation.log, lambda: conversation.runtime.ask_aside(_INSTRUCTIONS, text)
        )
        if reply.text and not reply.cut_short:
            return reply.text
        raise UserError(tr("The summary was empty or cut short.", "摘要为空或不完整。"))

    try:
        return await ask(room)
    except TooLarge:  # the background model may have a smaller window
        return await ask(min(room, _tokens(transcript)) // 4)


def _own_words(events: list[ev.Event], window: int) -> str:
    """What the user has said to the model. Long messages are clipped first: a rule is usually short."""
    said, asked = [], {}
    for event in events[: len(events) - len(_since(events, ev.Requested))]:
        if isinstance(event, ev.UserMessage):
            said.append(event.text)
        elif isinstance(event, ev.Asked):
            asked[event.id] = event
        elif isinstance(event, ev.Answered):
            request, words = asked.get(event.id), f"{event.answer} {event.note}".strip()
            if request and (request.kind == "question" or event.note):
                said.append(f"(to: {one_line(request.text, 100)}) {words}")
    sizes = list(map(_tokens, said))
    each = room = min(_MOST_KEPT, window // 4)
    while each > 30 and sum(min(size, each) for size in sizes) > room:
        each = each * 3 // 4
    return _clipped("\n".join(f"- {_clipped(text, each)}" for text in said), room + len(said) * 4)


def _started_skills(conversation: Conversation, kept: list[Message], room: int) -> list[str]:
    """The text of each skill that the user or the model has started, unless a kept message holds it."""
    skills, files = conversation.runtime.configuration.skills, conversation.log.files
    events, loads, texts = conversation.log.events, set(), []
    for event in events[: len(events) - len(_since(events, ev.Requested))]:
        if isinstance(event, ev.UserMessage):
            texts.append(invoked(skills, event.text, files.project, files.id))
    for event in events:
        if isinstance(event, ev.Replied):
            loads |= {call.id for call in event.calls if call.name == use_skill.name}
        elif isinstance(event, ev.ToolFinished) and event.call in loads:
            texts.append(event.output)
    by_heading = {text.partition("\n")[0]: text for text in texts if text.startswith(SKILL_HEADING)}
    still_there = "\n".join(map(_as_text, kept))
    sections, lost = [], sorted((text for text in by_heading.values() if text not in still_there), key=len)
    for done, text in enumerate(lost):  # the shortest first: what they leave of their share goes to the rest
        shown = _clipped(text, max(room // (len(lost) - done), 100))
        room -= _tokens(shown)
        cut = "" if shown == text else '\n[Cut to fit. use_skill with file "SKILL.md" gives all of it.]'
        sections.append(f"## A skill that was started earlier\n{shown}{cut}")
    return sections


def _current_state(conversation: Conversation) -> str:
    state, runtime = conversation.state, conversation.runtime
    lines = [f"Mode: {state.turn_mode}.", f"Date: {date.today()}."]
    with contextlib.suppress(UserError, OSError):
        if state.plan:
            todos = read_plan(conversation.log.files.project / state.plan).todos[:100]
            lines += [
                f"Plan {state.plan}:",
                *(f"- {t.id} ({t.status}): {one_line(t.content)}" for t in todos),
            ]
    if state.todos:
        lines += ["Your todo list:", *(f"- {t.id} ({t.status}): {one_line(t.content)}" for t in state.todos)]
    if pending := [change.path for change in runtime.changes.changes()]:
        lines.append(f"Pending review: {named(pending, 100)}.")
    if runtime.state.hooks:
        lines.append(f"{runtime.state.hooks} ZHILING_DEBUG_HOOK hooks are in the code; search finds them.")
    lines += [f"Job {job.id} is running: {one_line(job.command)}" for job in list(state.jobs.values())]
    lines += [f"Job {j.id} is {j.state}: {one_line(j.command)}" for j in list(state.followed.values())[:100]]
    return "\n".join(lines)
