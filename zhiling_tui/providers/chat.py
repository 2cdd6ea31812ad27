"""The OpenAI-compatible chat completions format."""

import re
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from zhiling_tui.base.language import tr
from zhiling_tui.providers.chat_reply import ReplyReader
from zhiling_tui.providers.chat_request import origin, request_body
from zhiling_tui.providers.chat_vendors import VENDORS, Vendor
from zhiling_tui.providers.errors import (
    cut_off,
    empty_reply,
    filtered,
    ollama_cure,
    rejection,
    stopped_early,
    too_large,
)
from zhiling_tui.providers.http import post_for_events
from zhiling_tui.providers.messages import ModelSaid, OnPiece, ProviderError, Request, ToolSaid
from zhiling_tui.providers.replay import expecting
from zhiling_tui.settings.endpoint import Endpoint

_LEAKED_CALL = re.compile(
    r"<tool_call>\s*(\{|<function=|[\w-]+\s*<arg_key>)|<function=[\w-]+>\s*<parameter=|"
    r"<｜+DSML｜+(tool|function)_calls>|<\|tool_calls_section_begin\|>|<minimax:tool_call>"
)
_QUOTED = re.compile(r"```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)

_found_out: dict[tuple[str, str], Vendor] = {}  # what a relay's model turned out to demand


async def stream_reply(endpoint: Endpoint, request: Request, on_piece: OnPiece) -> ModelSaid:
    key = (endpoint.base_url, endpoint.model)
    vendor = _found_out.get(key) or VENDORS.get(endpoint.vendor) or Vendor()
    try:
        return await _exchange(endpoint, vendor, request, on_piece)
    except ProviderError as error:
        # Only its refusal tells which vendor stands behind a relay.
        demanded = _with_demand(vendor, str(error)) if error.status == 400 else vendor
        if demanded == vendor:
            raise
    _found_out[key] = demanded
    return await _exchange(endpoint, demanded, request, on_piece)


def truncation_warning(endpoint: Endpoint, request: Request, reply: ModelSaid) -> str:
    """Ollama drops old messages without a word; only its count of the input gives that away."""
    if endpoint.vendor != "ollama" or not (reply.usage and reply.usage.input):
        return ""
    texts = (each.output if isinstance(each, ToolSaid) else each.text for each in request.messages)
    letters = sum(len("".join(text.split())) for text in (request.system, *texts))
    return ollama_cure() if reply.usage.input < letters // 6 else ""  # a token has about four


def _with_demand(vendor: Vendor, words: str) -> Vendor:
    if re.search(
        "reasoning_content.{0,60}(must be passed back|is missing)|Missing .reasoning_content", words
    ):
        return replace(vendor, needs_reasoning=True)
    if re.search("missing a .?thought_signature", words):
        return replace(vendor, needs_signatures=True)
    return vendor


async def _exchange(endpoint: Endpoint, vendor: Vendor, request: Request, on_piece: OnPiece) -> ModelSaid:
    reader = ReplyReader(endpoint.model, on_piece)
    body = request_body(endpoint, vendor, request)
    try:
        async with aclosing(post_for_events(endpoint, "/chat/completions", body)) as chunks:
            async for chunk in chunks:
                if chunk == "[DONE]":
                    reader.finish = reader.finish or "stop"
                    break
                if isinstance(chunk, dict):
                    _read(endpoint, reader, chunk)
    finally:
        reader.flush()
    _check_finish(reader.finish)
    reply = reader.reply
    reply.calls, reply.cut_short = reader.whole_calls(), reader.finish == "length"
    if not reply.calls:
        _check_text(reply, request)
    if reply.opaque or any(call.opaque for call in reply.calls):
        reply.opaque["origin"] = origin(endpoint)
    return reply


def _read(endpoint: Endpoint, reader: ReplyReader, chunk: dict[str, Any]) -> None:
    with expecting("chat completions"):
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error"):
            raise rejection(endpoint, 200, {"error": error})
        if (chunk.get("base_resp") or {}).get("status_code"):
            raise rejection(endpoint, 200, chunk["base_resp"])
        if "choices" not in chunk and chunk.get("code") and (chunk.get("message") or chunk.get("msg")):
            raise rejection(endpoint, 200, chunk)
        reader.read(chunk)


def _check_finish(finish: str) -> None:
    if not finish:
        raise stopped_early()
    if finish in ("content_filter", "sensitive"):
        raise filtered(finish)
    if finish in ("error", "network_error", "insufficient_system_resource", "abort"):
        raise cut_off(finish)
    if finish == "model_context_window_exceeded":
        raise too_large(finish)


def _check_text(reply: ModelSaid, request: Request) -> None:
    """Of a reply that made no calls."""
    if request.tools and _LEAKED_CALL.search(_QUOTED.sub("", reply.text.strip() or reply.reasoning)):
        raise ProviderError(
            tr(
                "The model wrote a tool call as text, so it was not run. Turn on the server's tool parser "
                "(vLLM: --enable-auto-tool-choice --tool-call-parser; llama.cpp: --jinja), or try again.",
                "模型把工具调用写成了普通文本，因此没有执行。请开启服务端的工具解析"
                "（vLLM：--enable-auto-tool-choice --tool-call-parser；llama.cpp：--jinja），或重试。",
            )
        )
    if reply.text.strip():
        return
    if reply.cut_short:
        raise ProviderError(
            tr(
                "The model hit its output limit before it answered. Lower the effort, or ask for less.",
                "模型还没作答就达到了输出上限。请降低推理强度，或缩小任务。",
            )
        )
    raise empty_reply()
