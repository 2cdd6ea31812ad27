"""A session's title, written by the background model once the first answer is out."""

import asyncio
import contextlib

from zhiling_tui.agent.model import Model
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.settings.schema import Settings

SHORT_BYTES = 60  # a first message this short is its own title
_PATIENCE_S = 30
_INSTRUCTIONS = (
    "Write a title of at most six words for this request, in its language. Reply with the title alone."
)


async def write_title(log: SessionLog, model: Model, settings: Settings) -> None:
    first = next(event.text for event in log.events if isinstance(event, ev.UserMessage))
    if len(first.encode()) <= SHORT_BYTES:
        return
    with log.reporting(), contextlib.suppress(UserError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            reply = await model.ask_aside(settings, log.state.model, _INSTRUCTIONS, first[:2000])
        title = one_line(reply.text.partition("\n")[0], 60).strip("\"'“”#*《》.。 ")
        if title and not any(isinstance(event, ev.Titled) for event in log.events):
            log.record(ev.Titled(title))
