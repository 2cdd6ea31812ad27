"""Getting one reply from the model: making room for it, and trying again when a fault will pass."""

import asyncio
import os

from zhiling_tui.agent.compaction import compact, is_nearly_full, is_worth_compacting
from zhiling_tui.agent.context import instructions, messages_from
from zhiling_tui.agent.conversation import Conversation
from zhiling_tui.agent.retries import with_retries
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.media.store import for_model
from zhiling_tui.providers.errors import empty_reply
from zhiling_tui.providers.messages import ModelSaid, Request, TooLarge, ToolSchema, UserSaid
from zhiling_tui.providers.written_calls import calls_in_json, writes_call, written_call_error
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.registry import Toolset
from zhiling_tui.tools.shell import run_shell, run_shell_schema
from zhiling_tui.tools.understanding.calls import understood
from zhiling_tui.tools.understanding.names import own_tool_name

MOST_IMAGES = 8
_CALL_PROPERLY = (
    "You wrote a tool call as text, so nothing ran. Make it as a real tool call now. "
    "If it was only an example, say so without repeating it."
)


class ReplyRequester:
    """Requests the model's replies for one turn, compacting and retrying as needed."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self._record = conversation, conversation.log.record
        self._may_compact_early = True

    async def ask(self) -> list[ev.Call]:
        """Record a reply. Returns its calls with any keys that they hold; the log's copies are redacted."""
        reply = await self._reply()
        if await self._is_written_call(reply):
            again = tr(
                "The model wrote a tool call as text. Asking it to make the call.",
                "模型把工具调用写成了普通文本，正在请它重新调用。",
            )
            self._record(ev.Notice(again, "warning"))
            self._record(ev.Note(_CALL_PROPERLY))
            reply = await self._reply(was_asked=True)
            if await self._is_written_call(reply):
                raise written_call_error()
        return reply.calls

    async def _is_written_call(self, reply: ModelSaid) -> bool:
        known = self._conversation.toolset.known
        return not reply.calls and await asyncio.to_thread(
            writes_call, reply.text, lambda name: own_tool_name(name, known) in known
        )

    async def _reply(self, *, was_asked: bool = False) -> ModelSaid:
        """Once it `was_asked` whether it meant a written call, writing it again says that it did."""
        conversation = self._conversation
        if self._may_compact_early and is_nearly_full(conversation):
            try:
                await compact(conversation)
            except UserError as error:
                self._may_compact_early = False
                self._record(ev.Notice(str(error), "warning"))
        try:
            reply = await with_retries(conversation.log, self._request)
        except TooLarge as error:
            if not is_worth_compacting(conversation.log.events):
                raise
            await compact(conversation, error.window)
            reply = await with_retries(conversation.log, self._request)
        if was_asked and await self._is_written_call(reply):
            reply.calls = calls_in_json(reply.text)
        known, project = conversation.toolset.known, conversation.log.files.project
        reply.calls = await asyncio.to_thread(lambda: [understood(c, known, project) for c in reply.calls])
        for call in reply.calls:
            call.id = f"call_{os.urandom(6).hex()}"
        self._record(ev.Replied(reply.calls, reply.usage, reply.model, reply.opaque))
        if reply.cut_short:
            self._record(
                ev.Notice(
                    tr("The reply hit the model's output limit.", "回复达到了模型的输出上限。"), "warning"
                )
            )
        return reply

    async def _request(self) -> ModelSaid:
        conversation = self._conversation
        toolset, runtime, files = conversation.toolset, conversation.runtime, conversation.log.files
        schemas = await self._schemas(toolset)
        self._record(ev.Requested())
        conversation.job_news.unheard = False
        messages = messages_from(conversation.log.events)
        system = instructions(
            toolset, files.project, runtime.project_context.guidance, conversation.state.environment
        )
        request = Request(system, messages, schemas)
        if keys := [key for message in messages if isinstance(message, UserSaid) for key in message.images]:
            found = {key: await asyncio.to_thread(for_model, files.media, key) for key in keys[-MOST_IMAGES:]}
            request.images = {key: image for key, image in found.items() if image}
        reply = await runtime.ask_model(request, self._record)
        if not (reply.text.strip() or reply.calls):
            raise empty_reply()
        return reply

    async def _schemas(self, toolset: Toolset) -> list[ToolSchema]:
        """`run_shell`'s waits for the sandbox's self-test, so that it is true and then never changes."""
        schemas = {tool.name: tool.schema for tool in toolset.tools}
        if run_shell.name in schemas:
            runtime = self._conversation.runtime
            sandbox = await runtime.shell.sandbox(runtime.configuration.environment)
            schemas[run_shell.name] = run_shell_schema(sandbox.backend.name if sandbox else None)
        return list(schemas.values())
