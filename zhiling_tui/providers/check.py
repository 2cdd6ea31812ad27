"""A small real request, to see that an endpoint works."""

import asyncio

from zhiling_tui.base.language import tr
from zhiling_tui.providers.messages import ProviderError, Request, ToolSchema, UserSaid
from zhiling_tui.providers.wire import forget_refusals, stream_reply
from zhiling_tui.settings.endpoint import Endpoint

_PATIENCE_S = 90  # a local server may have to load the model first


async def check_endpoint(endpoint: Endpoint) -> None:
    """Hangs up at the first word. The tool is there because a model that takes none is of no use."""
    note = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    request = Request(
        "This is a connection test.", [UserSaid("Say OK.")], [ToolSchema("note", "Not needed now.", note)]
    )
    begun = asyncio.Event()
    reply = asyncio.create_task(stream_reply(endpoint, request, lambda _: begun.set()))
    first_word = asyncio.create_task(begun.wait())
    try:
        await asyncio.wait([reply, first_word], timeout=_PATIENCE_S, return_when=asyncio.FIRST_COMPLETED)
        if reply.done():
            reply.result()
        elif not begun.is_set():
            raise ProviderError(
                tr(
                    f"No answer came in {_PATIENCE_S} s. Try again, or choose another model.",
                    f"{_PATIENCE_S} 秒内没有收到回复。请重试，或换一个模型。",
                )
            )
    finally:
        reply.cancel()
        first_word.cancel()
        await asyncio.gather(reply, first_word, return_exceptions=True)
        forget_refusals(endpoint)  # the session finds them again, and tells the user
