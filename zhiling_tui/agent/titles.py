"""A session's title, written by the background model once the first answer is out."""

import asyncio
import contextlib

from zhiling_tui.agent.runtime import Runtime
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev

SHORT_BYTES = 60  # a first message this short is its own title
_PATIENCE_S = 30
_INSTRUCTIONS = (
    "Write a title of at most six words for this request, in its language. Reply with the title alone."
)


async def write_title(runtime: Runtime) -> None:
    log = runtime.log
    first = next(event.text for event in log.events if isinstance(event, ev.UserMessage))
    if len(first.encode()) <= SHORT_BYTES:
        return
    with log.reporting(), contextlib.suppress(UserError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            reply = await runtime.ask_aside(_INSTRUCTIONS, first[:2000])
        title = one_line(reply.text.partition("\n")[0], 60).strip("\"'“”#*《》.。 ")
        if title and not any(isinstance(event, ev.Titled) for event in log.events):
            log.record(ev.Titled(title))
