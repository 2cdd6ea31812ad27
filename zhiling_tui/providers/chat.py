"""The OpenAI-compatible chat completions format."""

from zhiling_tui.base.language import tr
from zhiling_tui.providers.chat_reply import ReplyReader
from zhiling_tui.providers.chat_request import origin, request_body
from zhiling_tui.providers.chat_vendors import vendor_for
from zhiling_tui.providers.errors import empty_reply
from zhiling_tui.providers.messages import ModelSaid, OnPiece, ProviderError, Request
from zhiling_tui.providers.written_calls import writes_call, written_call_error
from zhiling_tui.settings.endpoint import Endpoint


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
    if reply.text.strip():
        return
    if (names := {tool.name for tool in request.tools}) and writes_call(reply.reasoning, names.__contains__):
        raise written_call_error()
    if reply.cut_short:
        raise ProviderError(
            tr(
                "The model hit its output limit before it answered. Lower the effort, or ask for less.",
                "模型还没作答就达到了输出上限。请降低推理强度，或缩小任务。",
            )
        )
    raise empty_reply()
