"""A model's context window: finding it out, and keeping Ollama from dropping messages to fit it."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.providers.errors import ollama_cure
from zhiling_tui.providers.http import get_json
from zhiling_tui.providers.listing import list_models, size_at
from zhiling_tui.providers.messages import ModelSaid, ProviderError, Request, TooLarge, ToolSaid
from zhiling_tui.settings.endpoint import Endpoint
from zhiling_tui.settings.presets import vendor_at

# Routes at the server's root that list the loaded models, and where an entry has its window.
_OLLAMA, _LM_STUDIO = "/api/ps", "/api/v1/models"
_NATIVE_LISTS = {_OLLAMA: "context_length", _LM_STUDIO: "loaded_instances.config.context_length"}
_PATIENCE_S = 2.0
_CRAMPED = 16_384  # tokens


class Window:
    """The context window of one endpoint's model, as far as its server tells it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.tokens = 0
        self._endpoint = endpoint
        self._native_list = ""  # the one that this server has
        self._warned: set[str] = set()
        self._is_hosted = bool(vendor_at(endpoint.base_url))
        self._discovery: asyncio.Task[None] | None = None  # None until the server has been reached

    @property
    def _is_ollama(self) -> bool:
        return self._native_list == _OLLAMA or self._endpoint.vendor == "ollama"

    def usable(self, configured: int | None) -> int:
        """The user's figure counts, unless Ollama would drop messages before it is reached."""
        if configured and self.tokens and self._is_ollama:
            return min(configured, self.tokens)
        return configured or self.tokens

    async def check_request(self, request: Request) -> None:
        """Raises `TooLarge` where Ollama ought to."""
        if self._discovery is None:
            self._discovery = asyncio.create_task(self._discover())
            if not self._is_hosted:
                await asyncio.wait([self._discovery], timeout=_PATIENCE_S)
        elif self._is_too_small_for(request):
            self.tokens = 0  # the server may have been restarted with a larger one
            await self._refresh()
        self._refuse_overflow(request)

    async def check_reply(self, request: Request, reply: ModelSaid, warn: Callable[[str], None]) -> None:
        """A model has a window only once a request has loaded it, so that request is checked afterwards."""
        await self._refresh()
        self._refuse_overflow(request)
        if not self._is_ollama:
            return
        if reply.usage and 0 < reply.usage.input < _estimate(request) // 2:
            warning = tr(
                "Ollama seems to have dropped part of the conversation to fit its window. ",
                "Ollama 的上下文窗口太小，可能丢弃了部分对话。",
            )
        elif 0 < self.tokens < _CRAMPED:
            warning = tr(
                f"Ollama gives this model only {self.tokens:,} tokens, so compaction will be frequent. ",
                f"Ollama 只给该模型 {self.tokens:,} 个 token 的上下文，对话会被频繁压缩。",
            )
        else:
            return
        if warning not in self._warned:
            self._warned.add(warning)
            warn(warning + ollama_cure())

    def _is_too_small_for(self, request: Request) -> bool:
        return self._is_ollama and 0 < self.tokens < _estimate(request)

    def _refuse_overflow(self, request: Request) -> None:
        if self._is_too_small_for(request):
            size = _estimate(request)
            error = TooLarge(
                tr(
                    f"The request has about {size:,} tokens, and Ollama would drop messages "
                    f"to fit its window of {self.tokens:,}. ",
                    f"请求约有 {size:,} 个 token，而 Ollama 的窗口只有 {self.tokens:,}，部分消息会被丢弃。",
                ),
                ollama_cure(),
            )
            error.window = self.tokens
            raise error

    async def _discover(self) -> None:
        try:
            models = await list_models(self._endpoint)
        except UserError as error:
            if isinstance(error, ProviderError) and error.passing:
                self._discovery = None  # the next request tries again
                return
        else:
            # A server with one model answers to any name.
            listed = next(iter(models.values())) if len(models) == 1 else models.get(self._endpoint.model)
            self.tokens = self.tokens or listed or 0
        if self.tokens or self._is_hosted:
            return
        for route in _NATIVE_LISTS:
            if await self._read_native_list(route):
                self._native_list = route
                return

    async def _refresh(self) -> None:
        if self._native_list:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._read_native_list(self._native_list), _PATIENCE_S)

    async def _read_native_list(self, route: str) -> bool:
        """Whether the server has this route."""
        base, mark, query = self._endpoint.base_url.partition("?")
        root = base.rstrip("/").removesuffix("/v1") + mark + query
        try:
            body = await get_json(replace(self._endpoint, base_url=root, api="chat"), route)
        except UserError:
            return False
        entries = body.get("models") if isinstance(body, dict) else None
        if not isinstance(entries, list):
            return False
        for entry in entries:
            if isinstance(entry, dict) and _is_named(entry, self._endpoint.model):
                self.tokens = size_at(entry, _NATIVE_LISTS[route]) or self.tokens
        return True


def _is_named(entry: dict[str, Any], model: str) -> bool:
    names = {str(entry.get(field)).lower() for field in ("name", "model", "key")}
    return model.lower() in names or f"{model.lower()}:latest" in names


def _estimate(request: Request) -> int:
    """The request's tokens, on the low side: a wrong refusal would stop work that fits."""
    texts = [request.system, *(json.dumps(vars(tool), ensure_ascii=False) for tool in request.tools)]
    for message in request.messages:
        texts.append(message.output if isinstance(message, ToolSaid) else message.text)
        if isinstance(message, ModelSaid):
            texts += [call.arguments for call in message.calls]
    return sum(len("".join(text.split()).encode(errors="replace")) for text in texts) // 4
