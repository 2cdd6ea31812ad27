"""The three wire formats behind one call."""

import importlib

from zhiling_tui.providers.messages import ModelSaid, OnPiece, Request
from zhiling_tui.settings.endpoint import Endpoint


async def stream_reply(endpoint: Endpoint, request: Request, on_piece: OnPiece) -> ModelSaid:
    """One attempt. Each format is the module of its name."""
    reply: ModelSaid = await importlib.import_module(f"{__package__}.{endpoint.api}").stream_reply(
        endpoint, request, on_piece
    )
    return reply
