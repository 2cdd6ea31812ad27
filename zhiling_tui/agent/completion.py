"""Getting one reply from the model: making room for it, and trying again when a fault will pass."""

import asyncio
import os
from typing import TYPE_CHECKING

from zhiling_tui.agent.compaction import compact, is_nearly_full, is_worth_compacting
from zhiling_tui.agent.context import conversation, instructions
from zhiling_tui.agent.retries import with_retries
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.media.store import for_model
from zhiling_tui.providers.messages import ModelSaid, ProviderError, Request, TooLarge, UserSaid
from zhiling_tui.sessions import events as ev

if TYPE_CHECKING:
    from zhiling_tui.agent.agent import Agent

MOST_IMAGES = 8


class ReplyRequester:
    """One for each turn."""

    def __init__(self, agent: "Agent") -> None:
        self._agent, self._record = agent, agent.log.record
        self._may_compact_early = True

    async def ask(self) -> bool:
        """Whether the reply made calls."""
        agent = self._agent
        if self._may_compact_early and is_nearly_full(agent):
            try:
                await compact(agent)
            except UserError as error:
                self._may_compact_early = False
                self._record(ev.Notice(str(error), "warning"))
        try:
            reply = await with_retries(agent, self._request)
        except TooLarge as error:
            if not is_worth_compacting(agent.log.events):
                raise
            await compact(agent, error.window)
            reply = await with_retries(agent, self._request)
        for call in reply.calls:
            call.id = f"call_{os.urandom(6).hex()}"
        self._record(ev.Replied(reply.calls, reply.usage, reply.model, reply.opaque))
        if reply.cut_short:
            self._record(
                ev.Notice(
                    tr("The reply hit the model's output limit.", "回复达到了模型的输出上限。"), "warning"
                )
            )
        return bool(reply.calls)

    async def _request(self) -> ModelSaid:
        agent = self._agent
        toolset, main, files = agent.toolset, agent.main, agent.log.files
        self._record(ev.Requested())
        agent.has_news = False
        messages = conversation(agent.log.events)
        system = instructions(toolset, files.project, main.project_context.guidance)
        request = Request(system, messages, [tool.schema for tool in toolset.tools])
        if keys := [key for message in messages if isinstance(message, UserSaid) for key in message.images]:
            found = {key: await asyncio.to_thread(for_model, files.media, key) for key in keys[-MOST_IMAGES:]}
            request.images = {key: image for key, image in found.items() if image}
        reply = await main.model.ask(toolset.settings, main.state.model, request, self._record)
        if not (reply.text.strip() or reply.calls):
            empty = ProviderError(
                tr("The model gave an empty reply. Try again.", "模型返回了空回复，请重试。")
            )
            empty.passing = True
            raise empty
        return reply
