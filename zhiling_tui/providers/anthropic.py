"""Anthropic's Messages format."""

import json
import re
from collections import defaultdict

from zhiling_tui.providers import replay
from zhiling_tui.providers.errors import filtered, rejection, stopped_early
from zhiling_tui.providers.messages import ModelSaid, OnPiece, Request, ToolSaid, UserSaid
from zhiling_tui.providers.reader import Reader
from zhiling_tui.providers.replay import Json
from zhiling_tui.sessions.events import Usage
from zhiling_tui.settings.endpoint import Endpoint

_CACHED = {"cache_control": {"type": "ephemeral"}}
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384, "max": 24576}
_LEAST_BUDGET = 1024
_THINKING = ("thinking", "redacted_thinking")


async def stream_reply(endpoint: Endpoint, request: Request, on_piece: OnPiece) -> ModelSaid:
    async def attempt(request: Request) -> ModelSaid:
        return await _Reader(endpoint, on_piece).exchange("/messages", _body(endpoint, request))

    return await replay.with_replay(endpoint, request, attempt)


def _claude_version(model: str) -> tuple[int, int] | None:
    found = re.search(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?", model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else None


def _output_limit(version: tuple[int, int] | None) -> int:
    if version is None:
        return 32_000  # other vendors' models count their reasoning against it
    return 64_000 if version >= (4, 5) else 32_000 if version >= (3, 7) else 4096


def _body(endpoint: Endpoint, request: Request) -> Json:
    messages = _messages(request)
    # The turn before the last is where the previous request ended, however many blocks came since.
    for message in [each for each in messages if each["role"] == "user"][-2:]:
        message["content"][-1] |= _CACHED
    limit = endpoint.max_output or _output_limit(_claude_version(endpoint.model))
    body: Json = {"model": endpoint.model, "max_tokens": limit, "messages": messages, "stream": True}
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, **_CACHED}]
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    return body | _thinking(endpoint, messages, limit)


def _thinking(endpoint: Endpoint, messages: list[Json], limit: int) -> Json:
    version, effort = _claude_version(endpoint.model), endpoint.effort
    if version and version >= (4, 6):
        adaptive: Json = {"thinking": {"type": "adaptive", "display": "summarized"}}
        if effort == "default":
            return adaptive
        # Some of these models refuse `disabled`, so the least effort stands in for none.
        return adaptive | {"output_config": {"effort": effort if effort in _BUDGETS else "low"}}
    if effort == "default" or (version and version < (3, 7)):
        return {}
    if effort not in _BUDGETS:
        return {"thinking": {"type": "disabled"}}
    budget = min(_BUDGETS[effort], limit * 3 // 4)
    if budget < _LEAST_BUDGET or _turn_began_without_thinking(messages):
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _turn_began_without_thinking(messages: list[Json]) -> bool:
    """Thinking on a budget cannot be switched on between a call and the answer."""
    without = False
    for message in reversed(messages):
        first = message["content"][0]["type"]
        if message["role"] == "assistant":
            without = first not in _THINKING
        elif first != "tool_result":
            break
    return without


def _messages(request: Request) -> list[Json]:
    ids = replay.call_ids(request.messages)
    messages: list[Json] = []
    for message in request.messages:
        role = "user"
        blocks: list[Json]
        if isinstance(message, UserSaid):
            text, pictures = replay.text_and_pictures(message, request)
            sources = ({"type": "base64", "media_type": kind, "data": data} for kind, data in pictures)
            blocks = _text(text) + [{"type": "image", "source": source} for source in sources]
            blocks = blocks or _text("[An empty message.]")
        elif isinstance(message, ToolSaid):
            output, use = message.output if message.output.strip() else "[No output.]", ids[message.call.id]
            blocks = [
                {"type": "tool_result", "tool_use_id": use, "content": output, "is_error": not message.ok}
            ]
        else:
            role, blocks = "assistant", _assistant(message, ids)
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    return messages


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _assistant(message: ModelSaid, ids: dict[str, str]) -> list[Json]:
    uses: list[Json] = [
        {"type": "tool_use", "id": ids[c.id], "name": replay.call_name(c), "input": replay.call_input(c)}
        for c in message.calls
    ]
    if parts := message.opaque.get("parts"):
        return [uses.pop(0) if part["type"] == "tool_use" else part for part in parts]
    return _text(message.text) + uses


class _Reader(Reader):
    wire_format = "Messages"

    def __init__(self, endpoint: Endpoint, on_piece: OnPiece) -> None:
        super().__init__(endpoint, on_piece)
        self._blocks: dict[int, Json] = {}
        self._deltas: dict[tuple[int, str], list[str]] = defaultdict(list)  # by block and field
        self._counts: Json = {}
        self._stop = ""

    def read(self, event: Json) -> None:
        if event.get("error"):
            raise rejection(self.endpoint, 200, event)
        match event.get("type"):
            case "message_start":
                self._count(event["message"])
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self._stop = (event.get("delta") or {}).get("stop_reason") or self._stop
                self.finished = bool(self._stop)
                self._count(event)
            case "message_stop":
                self._stop, self.ended = self._stop or "end_turn", True
            case "message":  # from a server that does not stream
                for index, block in enumerate(event["content"]):
                    self._start(index, block)
                self._stop = event.get("stop_reason") or "end_turn"
                self._count(event)

    def _count(self, holder: Json) -> None:
        self._counts |= {key: n for key, n in (holder.get("usage") or {}).items() if isinstance(n, int)}

    def _start(self, index: int, block: Json) -> None:
        self._blocks[index] = block
        self.count(block.get("name") or block.get("data"))
        self.say(block.get("text"))
        self.think(block.get("thinking"))

    def _extend(self, index: int, delta: Json) -> None:
        for key in ("text", "thinking", "signature", "partial_json"):
            if delta.get(key):
                self._deltas[index, key].append(delta[key])
        self.count(delta.get("signature") or delta.get("partial_json"))
        self.say(delta.get("text"))
        self.think(delta.get("thinking"))

    def finish(self) -> ModelSaid:
        if not self._stop:
            raise stopped_early()
        if self._stop == "refusal":
            raise filtered("refusal")
        for (index, key), pieces in self._deltas.items():
            self._blocks[index][key] = (self._blocks[index].get(key) or "") + "".join(pieces)
        reply = self.reply
        reply.cut_short = self._stop in ("max_tokens", "model_context_window_exceeded")
        parts: list[Json] = []
        for block in self._blocks.values():
            match block["type"]:
                case "text":
                    parts += _text(block.get("text") or "")
                case "thinking" if signature := block.get("signature"):
                    thinking = block.get("thinking") or ""
                    parts.append({"type": "thinking", "thinking": thinking, "signature": signature})
                case "redacted_thinking":
                    parts.append(block)
                case "tool_use":
                    # A call that was cut before its first byte must not pass for one without arguments.
                    whole = block.get("input") or not reply.cut_short
                    given = json.dumps(block.get("input") or {}, ensure_ascii=False) if whole else "{"
                    self.call(block.get("id"), block["name"], block.get("partial_json") or given)
                    parts.append({"type": "tool_use"})  # only its place: the call is stored already
        while parts and parts[-1]["type"] in _THINKING:  # a message may not end in thinking
            parts.pop()
        if any(part["type"] in _THINKING for part in parts):
            reply.opaque["parts"] = replay.loggable(parts)
        if counts := self._counts:
            cached = counts.get("cache_read_input_tokens", 0)
            fresh = counts.get("input_tokens", 0) + counts.get("cache_creation_input_tokens", 0)
            reply.usage = Usage(fresh + cached, counts.get("output_tokens", 0), cached)
        return reply
