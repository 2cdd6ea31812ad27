"""The OpenAI-compatible chat completions format."""

import base64
import json
from contextlib import aclosing
from typing import Any

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable
from zhiling_tui.providers.http import cut_off, post_for_events, rejection
from zhiling_tui.providers.messages import (
    Message,
    ModelSaid,
    OnPiece,
    ProviderError,
    Request,
    ToolSaid,
    UserSaid,
)
from zhiling_tui.sessions.events import Call, Reasoning, Text, Usage
from zhiling_tui.settings.endpoint import Endpoint

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")


async def stream_reply(endpoint: Endpoint, request: Request, on_piece: OnPiece) -> ModelSaid:
    reader = _ReplyReader(endpoint.model, on_piece)
    async with aclosing(post_for_events(endpoint, "/chat/completions", _body(endpoint, request))) as chunks:
        async for chunk in chunks:
            if chunk == "[DONE]":
                reader.finish = reader.finish or "stop"
                break
            if not isinstance(chunk, dict):
                continue
            if chunk.get("error"):
                raise rejection(endpoint, 200, chunk)
            try:
                reader.read(chunk)
            except (AttributeError, TypeError, KeyError, ValueError):
                raise cut_off(
                    tr("it is not in the chat completions format", "不是 chat completions 格式")
                ) from None
    if not reader.finish:
        raise cut_off(tr("the stream just stopped", "数据流意外结束"))
    if reader.finish in ("content_filter", "sensitive"):
        raise ProviderError(
            tr(
                "The provider's filter stopped the reply. Reword the request.",
                "回复被服务商的内容过滤拦截，请换个说法。",
            )
        )
    reader.reply.cut_short = reader.finish == "length"
    return reader.reply


def _body(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    messages = [_message(message, endpoint.model, request) for message in request.messages]
    body: dict[str, Any] = {
        "model": endpoint.model,
        "messages": [{"role": "system", "content": request.system}, *messages],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    return body


def _message(message: Message, model: str, request: Request) -> dict[str, Any]:
    if isinstance(message, UserSaid):
        return {"role": "user", "content": _content(message, request)}
    if isinstance(message, ToolSaid):
        return {"role": "tool", "tool_call_id": _wire_id(message.call), "content": message.output}
    same_model = message.model == model
    wire: dict[str, Any] = {"role": "assistant", "content": message.text}
    if same_model and (field := message.opaque.get("reasoning_field")):
        wire[field] = message.reasoning
    if message.calls:
        wire["tool_calls"] = [
            {
                "id": _wire_id(call),
                "type": "function",
                "function": {"name": call.name, "arguments": _valid_json(call.arguments)},
                **(call.opaque if same_model else {}),
            }
            for call in message.calls
        ]
    return wire


def _content(message: UserSaid, request: Request) -> str | list[dict[str, Any]]:
    images = [request.images[key] for key in message.images if key in request.images]
    text = message.text + "\n[A picture is left out here: you cannot see it.]" * (
        len(images) < len(message.images)
    )
    urls = (f"data:{kind};base64,{base64.b64encode(data).decode()}" for kind, data in images)
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [{"type": "text", "text": text}, *parts] if parts else text


def _wire_id(call: Call) -> str:
    return call.wire_id or call.id


def _valid_json(arguments: str) -> str:
    """Servers that parse the history reject all of it for one broken call."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"


class _ReplyReader:
    def __init__(self, model: str, on_piece: OnPiece) -> None:
        self.reply = ModelSaid(model=model)
        self.finish = ""
        self._on_piece = on_piece
        self._by_index: dict[int, Call] = {}

    def read(self, chunk: dict[str, Any]) -> None:
        choice = (chunk.get("choices") or [{}])[0]
        if usage := chunk.get("usage") or choice.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
            cached = cached or usage.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
            counts = (usage.get("prompt_tokens"), usage.get("completion_tokens"), cached)
            self.reply.usage = Usage(*(int(count or 0) for count in counts))
        self.finish = choice.get("finish_reason") or self.finish
        delta = choice.get("delta") or choice.get("message") or {}
        if field := next((name for name in _REASONING_FIELDS if delta.get(name)), None):
            self.reply.opaque["reasoning_field"] = field
            self.reply.reasoning += storable(delta[field])
            self._on_piece(Reasoning(storable(delta[field])))
        text = delta.get("content") or delta.get("refusal")
        if isinstance(text, list):
            text = "".join(part.get("text") or "" for part in text)
        if text:
            self.reply.text += storable(text)
            self._on_piece(Text(storable(text)))
        for part in delta.get("tool_calls") or []:
            self._read_call(part)

    def _read_call(self, part: dict[str, Any]) -> None:
        calls, index, wire_id = self.reply.calls, part.get("index"), str(part.get("id") or "")
        call = (calls[-1] if calls else None) if index is None else self._by_index.get(index)
        if call is None or (wire_id and call.wire_id and wire_id != call.wire_id):
            call = Call("", "", "")
            calls.append(call)
        if index is not None:
            self._by_index[index] = call
        function = part.get("function") or {}
        arguments = function.get("arguments") or ""
        call.wire_id = call.wire_id or storable(wire_id)
        call.name = call.name or storable(function.get("name") or "")
        call.arguments += storable(arguments) if isinstance(arguments, str) else json.dumps(arguments)
        if part.get("extra_content"):
            call.opaque["extra_content"] = part["extra_content"]
