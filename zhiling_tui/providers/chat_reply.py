"""Putting a reply together from the chunks of a chat completions stream."""

import json
from dataclasses import dataclass, field
from typing import Any

from zhiling_tui.base.text import storable
from zhiling_tui.providers.chat_request import THINK_TAGS
from zhiling_tui.providers.errors import cut_off, filtered, rejection, stopped_early, too_large
from zhiling_tui.providers.messages import ModelSaid, OnPiece
from zhiling_tui.providers.reader import Reader
from zhiling_tui.providers.replay import Json, loggable
from zhiling_tui.sessions.events import Call, Usage
from zhiling_tui.settings.endpoint import Endpoint

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_OPEN, _CLOSE = "<think>", "</think>"
_DETAIL_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


@dataclass
class _OpenCall:
    """A tool call whose arguments are still arriving."""

    name: str = ""
    wire_id: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)


class ReplyReader(Reader):
    """Builds a reply from the chunks of a chat completions stream."""

    wire_format = "chat completions"

    def __init__(self, endpoint: Endpoint, on_piece: OnPiece) -> None:
        super().__init__(endpoint, on_piece)
        self._reason = ""  # the server's, for finishing
        self._chunks = 0
        self._is_whole = False  # it came as one message, not as a stream
        self._calls: list[_OpenCall] = []
        self._by_index: dict[int, _OpenCall] = {}
        self._details: list[tuple[Json, list[str]]] = []  # blocks of reasoning, with their text
        self._sealed: list[str] = []
        self._blank: list[str] = []  # white space before the text, or between </think> and the text
        self._place = "start"  # then "thinking" and "after" if the text opens with <think>; then "text"
        self._held = ""  # what may yet turn out to be a tag

    def read(self, chunk: dict[str, Any]) -> None:
        choice = (chunk.get("choices") or [{}])[0]
        self._raise_if_error(chunk, choice)
        self._chunks += 1
        self._is_whole = self._chunks == 1 and "message" in choice and "delta" not in choice
        if usage := chunk.get("usage") or choice.get("usage"):
            self.reply.usage = _usage(usage)
        self._reason = str(choice.get("finish_reason") or self._reason)
        self.finished = bool(self._reason)
        delta = choice.get("delta") or choice.get("message") or {}
        self._read_reasoning(delta)
        text = delta.get("content") or delta.get("refusal")
        if isinstance(text, list):
            text = "".join(part.get("text") or "" for part in text)
        if text:
            self._read_text(storable(text))
        for part in delta.get("tool_calls") or []:
            self._read_call(part)
        if legacy := delta.get("function_call"):
            self._read_call({"function": legacy})

    def _raise_if_error(self, chunk: Json, choice: Json) -> None:
        if error := chunk.get("error") or choice.get("error"):
            raise rejection(self.endpoint, 200, {"error": error})
        if (chunk.get("base_resp") or {}).get("status_code"):
            raise rejection(self.endpoint, 200, chunk["base_resp"])
        if "choices" not in chunk and chunk.get("code") and (chunk.get("message") or chunk.get("msg")):
            raise rejection(self.endpoint, 200, chunk)

    def read_done(self) -> None:
        self._reason, self.ended = self._reason or "stop", True

    def flush(self) -> None:
        held, self._held = self._held, ""
        if self._place == "start":
            held = "".join(self._blank) + held
        (self.think if self._place == "thinking" else self.say)(held)

    def finish(self) -> ModelSaid:
        if not (self._reason or self._is_whole):
            raise stopped_early()
        if self._reason in ("content_filter", "sensitive"):
            raise filtered(self._reason)
        if self._reason in ("error", "network_error", "insufficient_system_resource", "abort"):
            raise cut_off(self._reason)
        if self._reason == "model_context_window_exceeded":
            raise too_large(self._reason)
        reply = self.reply
        reply.cut_short = self._reason == "length"
        reply.calls = self._whole_calls()
        if self._details:
            reply.opaque["reasoning_details"] = [
                detail | {_DETAIL_TEXT[detail["type"]]: "".join(text)} if text else detail
                for detail, text in self._details
            ]
        if self._sealed:
            reply.opaque["encrypted_content"] = "".join(self._sealed)
        if reply.opaque.get("reasoning_field") == THINK_TAGS:
            reply.opaque["after_think"] = "".join(self._blank)
        return reply

    def _whole_calls(self) -> list[Call]:
        calls: list[Call] = []
        taken = set()
        for call in self._calls:
            arguments = "".join(call.arguments).strip()
            # One that was cut before its arguments is not the same as one that has none.
            if not call.name or (self.reply.cut_short and not arguments):
                continue
            first, *others = _unglued(arguments or "{}")
            calls.append(
                Call("", call.name, first, "" if call.wire_id in taken else call.wire_id, call.opaque)
            )
            calls += [Call("", call.name, each) for each in others]
            taken.add(call.wire_id)
        return calls

    def _read_reasoning(self, delta: dict[str, Any]) -> None:
        opaque, details = self.reply.opaque, delta.get("reasoning_details") or []
        if name := next((name for name in _REASONING_FIELDS if delta.get(name)), None):
            opaque["reasoning_field"] = name
            self.think(delta[name])
        elif delta.get("reasoning_content") == "":
            opaque.setdefault("reasoning_field", "reasoning_content")
        for detail in map(loggable, details):
            self._add_detail(detail)
            if not name:
                self.think(detail.get("text") or detail.get("summary") or "")
        if sealed := delta.get("encrypted_content"):
            self._sealed.append(storable(sealed))
            self.count(sealed)

    def _add_detail(self, detail: Json) -> None:
        """Fragments of one block are joined; its signature comes with the last of them."""
        key = _DETAIL_TEXT.get(detail.get("type", ""))
        text = [detail[key]] if key and detail.get(key) else []
        last, pieces = self._details[-1] if self._details else ({}, [])
        if key and not last.get("signature") and all(last.get(n) == detail.get(n) for n in ("type", "index")):
            last |= {name: value for name, value in detail.items() if value}
            pieces += text
        else:
            self._details.append((detail, text))
        self.count(detail.get("data"))

    def _read_text(self, text: str) -> None:
        text, self._held = self._held + text, ""
        if self._place == "start":
            text = self._after_blank(text)
            if text.startswith(_OPEN):
                self._place, self._blank, text = "thinking", [], text.removeprefix(_OPEN)
                self.reply.opaque["reasoning_field"] = THINK_TAGS
            elif _OPEN.startswith(text):
                self._held = text
                return
            else:
                text = "".join(self._blank) + text
        if self._place == "thinking":
            thought, closed, text = text.partition(_CLOSE)
            if not closed:
                starts = (_CLOSE[:size] for size in range(1, len(_CLOSE)))
                self._held = next((start for start in starts if thought.endswith(start)), "")
                self.think(thought.removesuffix(self._held))
                return
            self.think(thought)
            self._place = "after"
        if self._place == "after" and not (text := self._after_blank(text)):
            return
        self._place = "text"
        self.say(text)

    def _after_blank(self, text: str) -> str:
        """Sets aside the white space that the text begins with."""
        rest = text.lstrip()
        if blank := text.removesuffix(rest):
            self._blank.append(blank)
            self.count(blank)
        return rest

    def _read_call(self, part: dict[str, Any]) -> None:
        calls, index, wire_id = self._calls, part.get("index"), str(part.get("id") or "")
        function = part.get("function") or {}
        name, arguments = storable(function.get("name") or ""), function.get("arguments") or ""
        call = (calls[-1] if calls else None) if index is None else self._by_index.get(index)
        if (
            call is None
            or (wire_id and call.wire_id and wire_id != call.wire_id)
            or (name and call.name and name != call.name and call.arguments)
        ):
            call = _OpenCall()
            calls.append(call)
        if index is not None:
            self._by_index[index] = call
        call.wire_id = call.wire_id or storable(wire_id)
        if not call.name:
            call.name = name
            self.count(name)
        if arguments:
            call.arguments.append(
                storable(arguments) if isinstance(arguments, str) else json.dumps(arguments)
            )
            self.count(call.arguments[-1])
        if part.get("extra_content"):
            call.opaque["extra_content"] = loggable(part["extra_content"])


def _usage(usage: dict[str, Any]) -> Usage:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    cached = cached or usage.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    sent, written, cost = usage.get("prompt_tokens"), usage.get("completion_tokens"), usage.get("cost")
    cost = float(cost) if isinstance(cost, int | float) else None
    # Gemini counts its thinking in the total alone.
    unlisted = int(usage.get("total_tokens") or 0) - int(sent) if sent else 0
    return Usage(int(sent or 0), max(int(written or 0), unlisted), int(cached or 0), cost=cost)


def _unglued(arguments: str) -> list[str]:
    """Relays run the arguments of parallel calls together. Broken JSON stays whole, to be refused."""
    objects, rest = [], arguments
    while rest:
        try:
            value, end = json.JSONDecoder().raw_decode(rest)
        except (ValueError, RecursionError):
            return [arguments]
        if not isinstance(value, dict):
            return [arguments]
        if value:  # some open every call with an empty object
            objects.append(rest[:end])
        rest = rest[end:].lstrip()
    return list(dict.fromkeys(objects)) or ["{}"]  # and some repeat the whole at the end
