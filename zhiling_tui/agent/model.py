"""The session's line to its model, be that a server or a file that Zhiling serves itself."""

import asyncio
import contextlib
import importlib
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.providers.messages import ModelSaid, ProviderError, Request, TooLarge
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.endpoint import LOCAL, Endpoint, choose_endpoint
from zhiling_tui.settings.schema import LocalModel, Price, Settings

if TYPE_CHECKING:
    from zhiling_tui.providers.local.server import Lease

# How servers refuse pictures. llama.cpp does it with a 500.
_REFUSALS = (400, 404, 415, 422)
_PICTURES = re.compile("image|vision|multimodal|mmproj", re.IGNORECASE)


class Model:
    """Sends requests to models, and remembers each one's window, lease and whether it takes pictures."""

    def __init__(self) -> None:
        self._leases: dict[str, Lease] = {}
        self._blind: set[Endpoint] = set()
        self._warned: set[Endpoint] = set()
        self._windows: dict[Endpoint, asyncio.Task[int]] = {}

    @staticmethod
    async def warm_up() -> None:
        """Importing httpx takes a while, so it happens beside the event loop, before it is needed."""
        await asyncio.to_thread(importlib.import_module, "zhiling_tui.providers.chat")

    async def ask(
        self, settings: Settings, name: str, request: Request, record: Callable[[ev.Event], None]
    ) -> ModelSaid:
        await self.warm_up()
        from zhiling_tui.providers.chat import truncation_warning

        endpoint = await asyncio.to_thread(choose_endpoint, settings, name)
        if endpoint.provider == LOCAL and not endpoint.base_url:
            endpoint = await self._served(endpoint, settings.local_model or LocalModel(), record)
        if endpoint not in self._windows and not settings.context_window:
            self._windows[endpoint] = asyncio.create_task(_window(endpoint))
        try:
            reply = await self._stream(endpoint, request, record)
        except UserError as error:
            if isinstance(error, TooLarge) and error.window:
                self._windows[endpoint] = asyncio.create_task(asyncio.sleep(0, error.window))
            elif lease := self._leases.pop(endpoint.model, None):
                lease.release()  # its server may have died; the next request finds out
            raise
        if (warning := truncation_warning(endpoint, request, reply)) and endpoint not in self._warned:
            self._warned.add(endpoint)
            record(ev.Notice(warning, "warning"))
        if reply.usage:
            window = self._windows.get(endpoint)
            reply.usage.window = settings.context_window or (
                window.result() if window and window.done() else 0
            )
            if reply.usage.cost is None and (price := settings.prices.get(endpoint.model)):
                reply.usage.cost = _cost(reply.usage, price)
        return reply

    async def _stream(
        self, endpoint: Endpoint, request: Request, record: Callable[[ev.Event], None]
    ) -> ModelSaid:
        """Few servers say whether a model can see, so that is found out by trying."""
        from zhiling_tui.providers.wire import stream_reply

        if request.images and endpoint not in self._blind:
            try:
                return await stream_reply(endpoint, request, record)
            except ProviderError as error:
                about_them = error.status == 500 and _PICTURES.search(str(error))
                if not (error.status in _REFUSALS or about_them) or isinstance(error, TooLarge):
                    raise
        reply = await stream_reply(endpoint, replace(request, images={}), record)
        if request.images and endpoint not in self._blind:
            self._blind.add(endpoint)
            record(
                ev.Notice(
                    tr(
                        "This model takes no pictures, so they are left out.",
                        "该模型不支持图片，本次未发送图片。",
                    ),
                    "warning",
                )
            )
        return reply

    async def _served(
        self, endpoint: Endpoint, local: LocalModel, record: Callable[[ev.Event], None]
    ) -> Endpoint:
        from zhiling_tui.providers.local.download import fetch
        from zhiling_tui.providers.local.server import acquire

        def show_progress(done: int, total: int) -> None:
            percent = 100 * done // max(total, 1)
            record(ev.Activity(tr(f"downloading the model {percent}%", f"正在下载模型 {percent}%")))

        if endpoint.model not in self._leases:
            gguf = await fetch(endpoint.model, show_progress)
            record(ev.Activity(tr("loading the model", "正在加载模型")))
            template = await asyncio.to_thread(Path(local.template).expanduser) if local.template else None
            self._leases = {endpoint.model: await acquire(gguf, context=local.context, template=template)}
            record(ev.Activity(""))
        lease = self._leases[endpoint.model]
        return replace(endpoint, base_url=lease.base_url, key=lease.key)


def _cost(usage: ev.Usage, price: Price) -> float:
    cached = price.input if price.cached is None else price.cached
    return (
        (usage.input - usage.cached) * price.input + usage.cached * cached + usage.output * price.output
    ) / 1e6


async def _window(endpoint: Endpoint) -> int:
    from zhiling_tui.providers.listing import list_models

    with contextlib.suppress(UserError):
        models = await list_models(endpoint)
        if len(models) == 1:  # a server with one model answers to any name
            return next(iter(models.values())) or 0
        return models.get(endpoint.model) or 0
    return 0
