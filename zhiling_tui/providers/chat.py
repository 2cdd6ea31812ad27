"""The OpenAI-compatible chat completions format."""

import re

from zhiling_tui.base.language import tr
from zhiling_tui.providers.chat_reply import ReplyReader
from zhiling_tui.providers.chat_request import origin, request_body
from zhiling_tui.providers.chat_vendors import vendor_for
from zhiling_tui.providers.errors import empty_reply
from zhiling_tui.providers.messages import ModelSaid, OnPiece, ProviderError, Request
from zhiling_tui.settings.endpoint import Endpoint

_LEAKED_CALL = re.compile(
    r"<tool_call>\s*(\{|<function=|[\w-]+\s*<arg_key>)|<function=[\w-]+>\s*<parameter=|"
    r"<｜+DSML｜+(tool|function)_calls>|<\|tool_calls_section_begin\|>|<minimax:tool_call>"
)
_QUOTED = re.compile(r"```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)


async def stream_reply(endpoint: Endpoint, request: Request, on_piece: OnPiece) -> ModelSaid:
    body = request_body(endpoint, vendor_for(endpoint), request)
    reply = await ReplyReader(endpoint, on_piece).exchange("/chat/completions", body)
    if not reply.calls:
        _check_text(reply, request)
    if reply.opaque or any(call.opaque for call in reply.calls):
        reply.opaque["origin"] = origin(endpoint)
    return reply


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
