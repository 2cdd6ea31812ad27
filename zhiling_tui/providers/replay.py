"""What the wire formats share: history, and signed reasoning that goes back unchanged."""

import base64
import hashlib
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from zhiling_tui.base.text import storable
from zhiling_tui.providers.http import api_address
from zhiling_tui.providers.messages import Message, ModelSaid, ProviderError, Request, UserSaid
from zhiling_tui.sessions.events import Call
from zhiling_tui.settings.endpoint import Endpoint

Json = dict[str, Any]

_PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_REFUSED = re.compile(
    "bound to a different conversation|invalid.{0,12}signature|thinking.{0,80}cannot be modified|"
    "encrypted.content|not persisted|without its required",
    re.IGNORECASE,
)


async def with_replay(
    endpoint: Endpoint, request: Request, attempt: Callable[[Request], Awaitable[ModelSaid]]
) -> ModelSaid:
    """`attempt` sees `opaque["parts"]` only where this endpoint made them. Refused, they go for good."""
    # A digest, since an address may hold a password.
    origin = hashlib.sha256(
        ascii((endpoint.api, endpoint.provider, api_address(endpoint), endpoint.model)).encode()
    ).hexdigest()[:16]
    own = [
        (at, message.opaque)
        for at, message in enumerate(request.messages)
        if isinstance(message, ModelSaid) and message.opaque.get("origin") == origin
    ]
    start = max((at for at, opaque in own if opaque.get("restart")), default=0)
    replayed = {at for at, opaque in own if at >= start and opaque.get("parts")}
    try:
        reply = await attempt(_keeping(request, replayed))
    except ProviderError as error:
        if not (replayed and error.status in (400, 404) and _REFUSED.search(str(error))):
            raise
        reply = await attempt(_keeping(request, set()))
        reply.opaque["restart"] = True
    if reply.opaque:
        reply.opaque["origin"] = origin
    return reply


def _keeping(request: Request, replayed: set[int]) -> Request:
    messages = [
        replace(message, opaque={}) if isinstance(message, ModelSaid) and at not in replayed else message
        for at, message in enumerate(request.messages)
    ]
    return replace(request, messages=messages)


def call_ids(messages: list[Message]) -> dict[str, str]:
    """By our id: the provider's, unless it repeats or another provider would refuse its spelling."""
    ids, taken = {}, set()
    for call in (call for message in messages if isinstance(message, ModelSaid) for call in message.calls):
        usable = _PORTABLE_ID.fullmatch(call.wire_id) and call.wire_id not in taken
        ids[call.id] = call.wire_id if usable else call.id
        taken.add(call.wire_id)
    return ids


def call_name(call: Call) -> str:
    """A model may have called a tool by a name that no tool can have."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "_"


def call_input(call: Call) -> Json:
    """Empty if the arguments are broken: a server would refuse the whole history for them."""
    try:
        arguments = json.loads(call.arguments)
        json.dumps(arguments, allow_nan=False)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def text_and_pictures(message: UserSaid, request: Request) -> tuple[str, list[tuple[str, str]]]:
    """Each picture is its media type and base64."""
    found = [request.images[key] for key in message.images if key in request.images]
    note = "\n[A picture is left out here: you cannot see it.]" if len(found) < len(message.images) else ""
    return message.text + note, [(kind, base64.b64encode(data).decode()) for kind, data in found]


def loggable(value: Any) -> Any:
    return json.loads(storable(json.dumps(value, ensure_ascii=False)))
