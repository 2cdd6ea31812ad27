"""The body of a chat completions request."""

import json
from typing import Any
from urllib.parse import urlsplit

from zhiling_tui.providers.chat_vendors import Vendor
from zhiling_tui.providers.messages import ModelSaid, Request, ToolSaid, UserSaid
from zhiling_tui.providers.replay import text_and_pictures
from zhiling_tui.sessions.events import Call
from zhiling_tui.settings.endpoint import Endpoint

THINK_TAGS = "<think>"  # as a reasoning field: it came inside the text
_STAND_IN_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_REFERENCE_LIMIT = 200  # inlined in one schema
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def origin(endpoint: Endpoint) -> str:
    """The tag on a reply's opaque data, which goes back only to where it came from."""
    return endpoint.provider or urlsplit(endpoint.base_url).hostname or ""


def request_body(endpoint: Endpoint, vendor: Vendor, request: Request) -> dict[str, Any]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": request.system}]
    ids: dict[str, str] = {}
    for message in request.messages:
        if isinstance(message, UserSaid):
            messages.append({"role": "user", "content": _content(message, request)})
        elif isinstance(message, ToolSaid):
            answers = ids.get(message.call.id, message.call.id)
            messages.append({"role": "tool", "tool_call_id": answers, "content": message.output})
        elif message.text or message.calls:
            ids = _call_ids(message, endpoint)
            messages.append(_assistant(message, endpoint, vendor, ids))
    if endpoint.vendor == "openrouter" and endpoint.model.removeprefix("~").startswith("anthropic/"):
        for wire in (messages[0], messages[-1]):
            _mark_for_cache(wire)
    body: dict[str, Any] = {
        "model": endpoint.model,
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True},
        **vendor.efforts.get(endpoint.effort, {}),
    }
    if limit := endpoint.max_output or vendor.output_limit:
        body["max_completion_tokens" if vendor.limits_completion else "max_tokens"] = limit
    if request.tools:
        functions = [vars(tool) for tool in request.tools]
        if vendor.plain_schemas:
            functions = [each | {"parameters": _plain_schema(each["parameters"])} for each in functions]
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        if vendor.tool_stream:
            body["tool_stream"] = True
    return body


def _call_ids(message: ModelSaid, endpoint: Endpoint) -> dict[str, str]:
    """Another model's ids may be too long for this one, or repeat, so its calls go by ours."""
    same = message.model == endpoint.model
    return {call.id: (same and call.wire_id) or call.id for call in message.calls}


def _assistant(message: ModelSaid, endpoint: Endpoint, vendor: Vendor, ids: dict[str, str]) -> dict[str, Any]:
    own = message.model == endpoint.model and message.opaque.get("origin") == origin(endpoint)
    opaque = message.opaque if own else {}
    wire: dict[str, Any] = {"role": "assistant", "content": message.text}
    wire |= {name: opaque[name] for name in ("reasoning_details", "encrypted_content") if name in opaque}
    field = opaque.get("reasoning_field")
    if field == THINK_TAGS:
        wire["content"] = f"<think>{message.reasoning}</think>{opaque.get('after_think', '')}{message.text}"
    elif field and (field == "reasoning_content" or "reasoning_details" not in wire):
        wire[field] = message.reasoning
    if vendor.needs_reasoning:
        wire.setdefault("reasoning_content", "")
    if message.calls:
        wire["tool_calls"] = calls = [_call(call, ids[call.id], own) for call in message.calls]
        if vendor.needs_signatures and not any("extra_content" in call for call in calls):
            for call in calls:
                call["extra_content"] = _STAND_IN_SIGNATURE
        if vendor.omits_empty_text and not wire["content"].strip():
            del wire["content"]
    return wire


def _call(call: Call, wire_id: str, own: bool) -> dict[str, Any]:
    function = {"name": call.name, "arguments": _valid_json(call.arguments)}
    signed = {"extra_content": call.opaque["extra_content"]} if own and "extra_content" in call.opaque else {}
    return {"id": wire_id, "type": "function", "function": function, **signed}


def _valid_json(arguments: str) -> str:
    """Servers that parse the history reject all of it for one broken call."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"


def _content(message: UserSaid, request: Request) -> str | list[dict[str, Any]]:
    text, pictures = text_and_pictures(message, request)
    parts = [
        {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}} for kind, data in pictures
    ]
    return [{"type": "text", "text": text}, *parts] if parts else text


def _mark_for_cache(wire: dict[str, Any]) -> None:
    if content := wire.get("content"):
        wire["content"] = [{"type": "text", "text": content}] if isinstance(content, str) else content
        wire["content"][0]["cache_control"] = {"type": "ephemeral"}


def _plain_schema(root: dict[str, Any]) -> Any:
    definitions = {
        f"#/{place}/{name}": schema
        for place in ("$defs", "definitions")
        if isinstance(root.get(place), dict)
        for name, schema in root[place].items()
    }
    inlined = 0

    def plain(schema: Any, inside: tuple[str, ...]) -> Any:
        nonlocal inlined
        if isinstance(schema, list):
            return [plain(each, inside) for each in schema]
        if not isinstance(schema, dict):
            return schema
        schema = {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}
        if reference := str(schema.pop("$ref", "")):
            inlined += 1
            target = definitions.get(reference)
            if reference in inside or inlined > _REFERENCE_LIMIT or not isinstance(target, dict):
                return {"type": "object"} | schema
            return plain(target | schema, (*inside, reference))
        for key in schema.keys() & {"items", "anyOf", "oneOf", "allOf", "additionalProperties"}:
            schema[key] = plain(schema[key], inside)
        if isinstance(properties := schema.get("properties"), dict):
            schema["properties"] = {name: plain(each, inside) for name, each in properties.items()}
        if not schema.keys() & {"type", "anyOf", "oneOf", "allOf"}:
            values = schema.get("enum")
            sample = values[0] if isinstance(values, list) and values else schema.get("const")
            schema["type"] = _JSON_TYPES.get(type(schema.get("properties", sample)), "string")
        return schema

    return plain({"type": "object"} | root, ())
