"""What to change in a request when a server refuses an optional part of it. `wire.py` tries each change."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from zhiling_tui.base.language import tr
from zhiling_tui.providers.chat_vendors import vendor_for
from zhiling_tui.providers.messages import ModelSaid, ProviderError, Request, TooLarge
from zhiling_tui.settings.endpoint import Endpoint
from zhiling_tui.settings.schema import Effort

PICTURES = "pictures"  # stands in `Endpoint.omitted` like a parameter

# Parameters that a request works without, and how a refusal names each.
_OPTIONAL = {
    "reasoning.summary": r"reasoning.summar|verified.{0,80}summar",
    "stream_options": "stream_options|include_usage",
    "tool_stream": "tool_stream",
    "prompt_cache_key": "prompt_cache_key",
    "include": r"""encrypted.content is not supported|['"`]include\b""",
    "thinking.clear_thinking": "clear_thinking",
    "thinking.display": r"\bdisplay\b",
}
# Switches of a `Vendor`, and how a server asks for each.
_DEMANDS = {
    "needs_reasoning": "reasoning_content.{0,60}(must be passed back|is missing)|Missing .reasoning_content",
    "needs_signatures": "missing a .?thought_signature",
    "limits_completion": "use .?max_completion_tokens",
}
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_MODEST_LIMIT, _LEAST_LIMIT = 8192, 256
_EFFORT_FIELDS = ("reasoning_effort", "reasoning", "thinking", "enable_thinking", "chat_template_kwargs")
_ABOUT_EFFORT = r"effort|reasoning\b|think|chat_template_kwargs|output_config|思考"
_ABOUT_HISTORY = r"signature|messages\W+\d|thinking\W+(or|block)|reasoning\W+item"
_LEVELS: tuple[Effort, ...] = ("none", "low", "medium", "high", "max")
_NEIGHBOUR: dict[Effort, Effort] = {"none": "low", "medium": "high", "max": "high"}
_NO_EFFORT_AT_ALL = r"not support thinking|(unsupported|unknown|unrecogni[sz]ed) (request )?(param|arg|field)"


@dataclass(frozen=True)
class Fallback:
    """An endpoint changed in one respect, and how to tell the user."""

    endpoint: Endpoint
    subject: str  # a later notice on the same subject replaces this one
    notice: str = ""  # none where nothing is given up


def fallback_for(tried: list[Endpoint], request: Request, error: ProviderError) -> Fallback | None:
    """The next thing to try, after the last of `tried` met this error."""
    endpoint = tried[-1]
    if lowered := _lower_limit(endpoint, error):
        return lowered
    if isinstance(error, TooLarge):
        return None
    has_pictures = bool(request.images) and PICTURES not in endpoint.omitted
    # llama.cpp refuses pictures with a 500, and OpenRouter with a 404.
    may_be_pictures = has_pictures and error.status in (400, 404, 415, 422, 500)
    if may_be_pictures and _says(error, "image|vision|multimodal|mmproj"):
        return _without_pictures(endpoint)
    if error.status in (400, 422) and (named := _for_named_parameter(tried, error)):
        return named
    # Some refusals name nothing. A wrong guess fails in its turn, and is not remembered.
    if may_be_pictures and error.status != 500:
        return _without_pictures(endpoint)
    if "tool_stream" in error.sent and _says(error, "<1210>"):
        return _without(endpoint, "tool_stream")
    return None


def fallback_after(endpoint: Endpoint, reply: ModelSaid) -> Fallback | None:
    """A model that cannot stop thinking may ignore the request to, and then think its hardest."""
    is_sent = endpoint.api != "chat" or "low" in vendor_for(endpoint).efforts
    if endpoint.effort == "none" and is_sent and reply.reasoning.strip():
        return _with_effort(endpoint, "none", "low")
    return None


def _with_effort(endpoint: Endpoint, asked: Effort, effort: Effort) -> Fallback:
    notice = tr(
        f"{endpoint.model} does not take the reasoning effort “{asked}”, so “{effort}” is used.",
        f"{endpoint.model} 不支持推理强度“{asked}”，已改用“{effort}”。",
    )
    return Fallback(replace(endpoint, effort=effort), "effort", notice)


def _says(error: ProviderError, pattern: str) -> bool:
    return bool(re.search(pattern, error.body, re.IGNORECASE))


def _has(body: Mapping[str, Any], path: str) -> bool:
    name, _, inner = path.partition(".")
    return name in body and (not inner or inner in body[name])


def _for_named_parameter(tried: list[Endpoint], error: ProviderError) -> Fallback | None:
    endpoint = tried[-1]
    for demand, words in _DEMANDS.items():
        if endpoint.api == "chat" and demand not in endpoint.demands and _says(error, words):
            return Fallback(replace(endpoint, demands=endpoint.demands | {demand}), demand)
    for path, words in _OPTIONAL.items():
        if _has(error.sent, path) and _says(error, words):
            return _without(endpoint, path)
    field = next((name for name in _EFFORT_FIELDS if name in error.sent), None)
    if not field or not _says(error, _ABOUT_EFFORT) or _says(error, _ABOUT_HISTORY):
        return None
    if endpoint.effort == "default":
        return _without(endpoint, field)
    return _with_effort(endpoint, tried[0].effort, _nearest_effort(tried, error))


def _nearest_effort(tried: list[Endpoint], error: ProviderError) -> Effort:
    """Of the levels that the refusal lists, else the next one along, else none at all."""
    if _says(error, _NO_EFFORT_AT_ALL):
        return "default"
    refused = tried[-1].effort
    untried = [level for level in _LEVELS if all(level != each.effort for each in tried)]
    if listed := [level for level in reversed(untried) if re.search(rf"\b{level}\b", error.body)]:
        return min(listed, key=lambda level: abs(_LEVELS.index(level) - _LEVELS.index(refused)))
    return _NEIGHBOUR[refused] if _NEIGHBOUR.get(refused) in untried else "default"


def _without(endpoint: Endpoint, path: str) -> Fallback:
    notice = tr(
        f"The server refused the optional parameter {path} for {endpoint.model}, so it is left out.",
        f"服务器不接受 {endpoint.model} 的可选参数 {path}，已不再发送。",
    )
    return Fallback(replace(endpoint, omitted=endpoint.omitted | {path}), path, notice)


def _without_pictures(endpoint: Endpoint) -> Fallback:
    notice = tr("This model takes no pictures, so they are left out.", "该模型不支持图片，本次未发送图片。")
    return replace(_without(endpoint, PICTURES), notice=notice)


def _lower_limit(endpoint: Endpoint, error: ProviderError) -> Fallback | None:
    sent: int = next((error.sent[name] for name in _LIMIT_FIELDS if name in error.sent), 0)
    if error.status == 402 and (affordable := re.search(r"can only afford (\d{1,9})", error.body)):
        limit = int(affordable[1])
        notice = tr(
            f"Your credit covers only {limit:,} tokens of output, so replies are limited to that.",
            f"余额只够输出 {limit:,} 个 token，回复长度已限制为该值。",
        )
    else:
        limit = _accepted_limit(sent, error) if sent and error.status in (400, 422) else 0
        notice = tr(
            f"{endpoint.model} does not take an output limit of {sent:,} tokens, so {limit:,} is used.",
            f"服务器不接受 {endpoint.model} 的输出上限 {sent:,} 个 token，已改用 {limit:,}。",
        )
    if limit < _LEAST_LIMIT or 0 < sent <= limit:
        return None
    return Fallback(replace(endpoint, max_output=limit), "limit", notice)


def _accepted_limit(sent: int, error: ProviderError) -> int:
    """0 unless the refusal is about the output limit."""
    if isinstance(error, TooLarge):  # the limit counts against the window
        return error.window // 4 if _says(error, rf"\b{sent}\b") else 0
    if not _says(error, "|".join(_LIMIT_FIELDS)) or _says(error, _DEMANDS["limits_completion"]):
        return 0
    ceiling = re.search(
        r"(?:\[1, ?|> |<= ?|at most |or equal to `?|maximum (?:value )?(?:is|of) )(\d{3,9})", error.body
    )
    return int(ceiling[1]) if ceiling else _MODEST_LIMIT
