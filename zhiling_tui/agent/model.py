"""The session's line to its model, be that a server or a file that Zhiling serves itself."""

import asyncio
import importlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.providers.messages import ModelSaid, Request, TooLarge
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.endpoint import LOCAL, Endpoint, choose_endpoint
from zhiling_tui.settings.schema import LocalModel, Price, Settings

if TYPE_CHECKING:
    from zhiling_tui.providers.local.server import Lease
    from zhiling_tui.providers.window import Window


class Model:
    """Sends requests to models, and remembers each one's window and lease."""

    def __init__(self) -> None:
        self._leases: dict[str, Lease] = {}
        self._windows: dict[Endpoint, Window] = {}

    @staticmethod
    async def warm_up() -> None:
        """Importing httpx takes a while, so it happens beside the event loop, before it is needed."""
        await asyncio.to_thread(importlib.import_module, "zhiling_tui.providers.chat")

    async def ask(
        self, settings: Settings, name: str, request: Request, record: Callable[[ev.Event], None]
    ) -> ModelSaid:
        await self.warm_up()
        from zhiling_tui.providers.window import Window
        from zhiling_tui.providers.wire import stream_reply

        def warn(text: str) -> None:
            record(ev.Notice(text, "warning"))

        endpoint = await asyncio.to_thread(choose_endpoint, settings, name)
        if endpoint.provider == LOCAL and not endpoint.base_url:
            endpoint = await self._served(endpoint, settings.local_model or LocalModel(), record)
        if endpoint not in self._windows:
            self._windows[endpoint] = Window(endpoint)
        window = self._windows[endpoint]
        await window.check_request(request)
        try:
            reply = await stream_reply(endpoint, request, record, warn)
        except UserError as error:
            if isinstance(error, TooLarge) and error.window:
                window.tokens = error.window
            elif lease := self._leases.pop(endpoint.model, None):
                lease.release()  # its server may have died; the next request finds out
            raise
        await window.check_reply(request, reply, warn)
        if reply.usage:
            reply.usage.window = window.usable(settings.context_window)
            if reply.usage.cost is None and (price := settings.prices.get(endpoint.model)):
                reply.usage.cost = _cost(reply.usage, price)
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
