"""OpenAI's Responses format, used without state on the server."""

import hashlib
import re

from zhiling_tui.providers import replay
from zhiling_tui.providers.errors import filtered, rejection, stopped_early
from zhiling_tui.providers.messages import ModelSaid, OnPiece, Request, ToolSaid, UserSaid
from zhiling_tui.providers.reader import Reader
from zhiling_tui.providers.replay import Json
from zhiling_tui.sessions.events import Usage
from zhiling_tui.settings.endpoint import Endpoint

_REASONS = re.compile(r"(gpt-([5-9]|\d\d\b)|o\d)(?!.*chat)")  # OpenAI's other models refuse `reasoning`


async def stream_reply(endpoint: Endpoint, request: Request, on_piece: OnPiece) -> ModelSaid:
    async def attempt(request: Request) -> ModelSaid:
        return await _Reader(endpoint, on_piece).exchange("/responses", _body(endpoint, request))

    return await replay.with_replay(endpoint, request, attempt)


def _body(endpoint: Endpoint, request: Request) -> Json:
    items = _input(request)
    body: Json = {
        "model": endpoint.model,
        "instructions": request.system,
        "input": items,
        "stream": True,
        "store": False,
    }
    if request.tools:
        body["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
    if endpoint.max_output:
        body["max_output_tokens"] = endpoint.max_output
    openai = endpoint.vendor == "openai"
    if openai:
        body["prompt_cache_key"] = hashlib.sha256(ascii((request.system, items[:1])).encode()).hexdigest()
    if openai and not _REASONS.match(endpoint.model):
        return body
    body["include"] = ["reasoning.encrypted_content"]
    if endpoint.effort != "default":
        body["reasoning"] = {"effort": endpoint.effort, "summary": "auto"}
    elif openai:
        body["reasoning"] = {"summary": "auto"}
    return body


def _input(request: Request) -> list[Json]:
    ids = replay.call_ids(request.messages)
    items: list[Json] = []
    for message in request.messages:
        if isinstance(message, UserSaid):
            text, pictures = replay.text_and_pictures(message, request)
            urls = (f"data:{kind};base64,{data}" for kind, data in pictures)
            parts = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
            content = [{"type": "input_text", "text": text}, *parts] if parts else text
            items.append({"role": "user", "content": content})
        elif isinstance(message, ToolSaid):
            call_id = ids[message.call.id]
            items.append({"type": "function_call_output", "call_id": call_id, "output": message.output})
        else:
            items += _assistant(message, ids)
    return items


def _assistant(message: ModelSaid, ids: dict[str, str]) -> list[Json]:
    calls: list[Json] = [
        {
            "type": "function_call",
            "call_id": ids[call.id],
            "name": replay.call_name(call),
            "arguments": call.arguments if replay.call_input(call) else "{}",
        }
        for call in message.calls
    ]
    if parts := message.opaque.get("parts"):
        return [part | calls.pop(0) if part["type"] == "function_call" else part for part in parts]
    if not message.text.strip():
        return calls
    content = [{"type": "output_text", "text": message.text}]
    return [{"type": "message", "role": "assistant", "content": content}, *calls]


class _Reader(Reader):
    """Only finished items count: llama.cpp gives its deltas no index to match them by."""

    wire_format = "Responses"

    def __init__(self, endpoint: Endpoint, on_piece: OnPiece) -> None:
        super().__init__(endpoint, on_piece)
        self._response: Json = {}
        self._has_thought = False
        self._done: list[tuple[int, Json]] = []

    def read(self, event: Json) -> None:
        kind, response = event.get("type"), event.get("response") or event
        if kind in ("error", "response.failed") or response.get("error"):
            raise rejection(self.endpoint, 200, {"error": response.get("error") or event})
        # A server that does not stream sends the response alone.
        if kind in ("response.completed", "response.incomplete") or "output" in event:
            self._response, self.ended = response, True
            self.reply.cut_short = kind == "response.incomplete" or response.get("status") == "incomplete"
        match kind:
            case "response.output_text.delta" | "response.refusal.delta":
                self.say(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.think(event["delta"])
                self._has_thought |= bool(event["delta"])
            case "response.reasoning_summary_part.added" if self._has_thought:
                self.think("\n\n")
                self._has_thought = False
            case "response.function_call_arguments.delta":
                self.count(event.get("delta"))
            case "response.output_item.done":
                self._done.append((event.get("output_index") or 0, event["item"]))
                self.count(event["item"].get("type"))

    def finish(self) -> ModelSaid:
        if not self.ended:
            raise stopped_early()
        reply, response = self.reply, self._response
        if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            raise filtered("content_filter")
        done = [item for _, item in sorted(self._done, key=lambda each: each[0])]
        items = max(done, response.get("output") or [], key=len)
        streamed = has_text = self.has_spoken
        parts: list[Json] = []
        for item in items:
            match item["type"]:
                case "message":
                    text = "".join(p.get("text") or p.get("refusal") or "" for p in item.get("content") or [])
                    self.say("" if streamed else text)
                    has_text |= bool(text)
                    parts += [item] if text else []
                case "reasoning" if item.get("encrypted_content"):
                    parts.append({key: value for key, value in item.items() if key != "status"})
                case "function_call":
                    arguments = item.get("arguments") or ("{" if reply.cut_short else "{}")
                    self.call(item.get("call_id") or item.get("id"), item["name"], arguments)
                    parts.append({key: item[key] for key in ("type", "id") if item.get(key)})
        while parts and parts[-1]["type"] == "reasoning":  # it needs the item that it led to
            parts.pop()
        if any(item["type"] == "reasoning" and not item.get("encrypted_content") for item in items):
            # An id would make the server ask for the reasoning that went with it.
            parts = [{k: v for k, v in p.items() if k != "id"} for p in parts if p["type"] != "reasoning"]
        if parts and (not has_text or any(part["type"] == "message" for part in parts)):
            reply.opaque["parts"] = replay.loggable(parts)
        if usage := response.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            counts = (usage.get("input_tokens"), usage.get("output_tokens"), cached)
            reply.usage = Usage(*(int(count or 0) for count in counts))
        return reply
