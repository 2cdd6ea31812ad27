"""Putting a reply together from the chunks of a chat completions stream."""

import json
from typing import Any

from zhiling_tui.base.text import storable
from zhiling_tui.providers.chat_request import THINK_TAGS
from zhiling_tui.providers.messages import OnPiece
from zhiling_tui.providers.replay import Reader, loggable
from zhiling_tui.sessions.events import Call, Usage

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_OPEN, _CLOSE = "<think>", "</think>"


class ReplyReader(Reader):
    """Builds a reply from the chunks of a chat completions stream."""

    def __init__(self, model: str, on_piece: OnPiece) -> None:
        super().__init__(model, on_piece)
        self.finish = ""
        self._by_index: dict[int, Call] = {}
        self._place = "start"  # then "thinking" and "after" if the text opens with <think>; then "text"
        self._held = ""  # what may yet turn out to be a tag

    def read(self, chunk: dict[str, Any]) -> None:
        choice = (chunk.get("choices") or [{}])[0]
        if usage := chunk.get("usage") or choice.get("usage"):
            self.reply.usage = _usage(usage)
        self.finish = str(choice.get("finish_reason") or self.finish)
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

    def flush(self) -> None:
        """However the stream ends, what was held back is not lost."""
        held, self._held = self._held, ""
        (self.think if self._place == "thinking" else self.say)(held)

    def whole_calls(self) -> list[Call]:
        calls: list[Call] = []
        for call in self.reply.calls:
            if not call.arguments.strip() and self.finish == "length":
                continue  # cut before its arguments, which is not the same as having none
            first, *others = _unglued(call.arguments.strip() or "{}")
            taken = any(call.wire_id == earlier.wire_id for earlier in calls)
            calls.append(Call("", call.name, first, "" if taken else call.wire_id, call.opaque))
            calls += [Call("", call.name, arguments) for arguments in others]
        return calls

    def _read_reasoning(self, delta: dict[str, Any]) -> None:
        opaque, details = self.reply.opaque, delta.get("reasoning_details") or []
        if field := next((name for name in _REASONING_FIELDS if delta.get(name)), None):
            opaque["reasoning_field"] = field
            self.think(delta[field])
        elif delta.get("reasoning_content") == "":
            opaque.setdefault("reasoning_field", "reasoning_content")
        for detail in map(loggable, details):
            _add_detail(opaque.setdefault("reasoning_details", []), detail)
            if not field:
                self.think(detail.get("text") or detail.get("summary") or "")
        if sealed := delta.get("encrypted_content"):
            opaque["encrypted_content"] = opaque.get("encrypted_content", "") + storable(sealed)

    def _read_text(self, text: str) -> None:
        text, self._held = self._held + text, ""
        if self._place == "start":
            if text.lstrip().startswith(_OPEN):
                self._place, text = "thinking", text.lstrip().removeprefix(_OPEN)
                self.reply.opaque["reasoning_field"] = THINK_TAGS
            elif _OPEN.startswith(text.lstrip()):
                self._held = text
                return
        if self._place == "thinking":
            thought, closed, text = text.partition(_CLOSE)
            if not closed:
                starts = (_CLOSE[:size] for size in range(1, len(_CLOSE)))
                self._held = next((start for start in starts if thought.endswith(start)), "")
                self.think(thought.removesuffix(self._held))
                return
            self.think(thought)
            self._place = "after"
        if self._place == "after":
            gap, text = text.removesuffix(text.lstrip()), text.lstrip()
            self.reply.opaque["after_think"] = self.reply.opaque.get("after_think", "") + gap
            if not text:
                return
        self._place = "text"
        self.say(text)

    def _read_call(self, part: dict[str, Any]) -> None:
        calls, index, wire_id = self.reply.calls, part.get("index"), str(part.get("id") or "")
        function = part.get("function") or {}
        name, arguments = storable(function.get("name") or ""), function.get("arguments") or ""
        call = (calls[-1] if calls else None) if index is None else self._by_index.get(index)
        if (
            call is None
            or (wire_id and call.wire_id and wire_id != call.wire_id)
            or (name and call.name and name != call.name and call.arguments)
        ):
            call = Call("", "", "")
            calls.append(call)
        if index is not None:
            self._by_index[index] = call
        call.wire_id = call.wire_id or storable(wire_id)
        call.name = call.name or name
        call.arguments += storable(arguments) if isinstance(arguments, str) else json.dumps(arguments)
        if part.get("extra_content"):
            call.opaque["extra_content"] = loggable(part["extra_content"])


def _usage(usage: dict[str, Any]) -> Usage:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    cached = cached or usage.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    sent, written, cost = usage.get("prompt_tokens"), usage.get("completion_tokens"), usage.get("cost")
    cost = float(cost) if isinstance(cost, int | float) else None
    return Usage(int(sent or 0), int(written or 0), int(cached or 0), cost=cost)


def _add_detail(details: list[dict[str, Any]], detail: dict[str, Any]) -> None:
    """Fragments of one block are joined; its signature comes with the last of them."""
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
    last = details[-1] if details else {}
    if key and not last.get("signature") and all(last.get(n) == detail.get(n) for n in ("type", "index")):
        joined = (last.get(key) or "") + (detail.get(key) or "")
        last |= {name: value for name, value in detail.items() if value} | {key: joined}
    else:
        details.append(dict(detail))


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
