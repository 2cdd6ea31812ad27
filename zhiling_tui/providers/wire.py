"""The three wire formats behind one call, which gives up optional parameters that a server refuses."""

import importlib
from collections.abc import Callable
from dataclasses import replace

from zhiling_tui.providers.fallbacks import PICTURES, fallback_after, fallback_for
from zhiling_tui.providers.messages import ModelSaid, OnPiece, ProviderError, Request
from zhiling_tui.sessions.events import Reasoning, Text
from zhiling_tui.settings.endpoint import Endpoint

_MOST_ATTEMPTS = 8

_accepted: dict[Endpoint, Endpoint] = {}  # each endpoint as configured, and as its server takes it


async def stream_reply(
    endpoint: Endpoint, request: Request, on_piece: OnPiece, warn: Callable[[str], None] = lambda _: None
) -> ModelSaid:
    """One reply; the caller retries faults that will pass. `warn` hears once of each thing given up."""
    tried = [_accepted.get(endpoint, endpoint)]
    notices: dict[str, str] = {}

    def remember() -> None:
        """Only an answer shows that the changes were the right ones."""
        if notices and _accepted.get(endpoint) != tried[-1]:
            _accepted[endpoint] = tried[-1]
            for notice in filter(None, notices.values()):
                warn(notice)
        notices.clear()

    has_begun = False

    def pass_on(piece: Text | Reasoning) -> None:
        nonlocal has_begun
        if not has_begun:
            has_begun = True
            remember()
        on_piece(piece)

    while True:
        try:
            reply = await _attempt(tried[-1], request, pass_on)
            break
        except ProviderError as error:
            fallback = fallback_for(tried, request, error)
            if fallback is None or has_begun or len(tried) == _MOST_ATTEMPTS:
                raise
        tried.append(fallback.endpoint)
        notices[fallback.subject] = fallback.notice
    if fallback := fallback_after(tried[-1], reply):
        tried.append(fallback.endpoint)
        notices[fallback.subject] = fallback.notice
    remember()
    if reply.cut_short and endpoint in _accepted:  # the credit may have been topped up since
        _accepted[endpoint] = replace(_accepted[endpoint], max_output=endpoint.max_output)
    return reply


def forget_refusals(endpoint: Endpoint) -> None:
    _accepted.pop(endpoint, None)


async def _attempt(endpoint: Endpoint, request: Request, on_piece: OnPiece) -> ModelSaid:
    """Each format is the module of its name."""
    if PICTURES in endpoint.omitted:
        request = replace(request, images={})
    wire_format = importlib.import_module(f"{__package__}.{endpoint.api}")
    reply: ModelSaid = await wire_format.stream_reply(endpoint, request, on_piece)
    return reply
