"""One session as an editor sees it: updates go out, and requests and pending changes come as permissions."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import Any, Literal, cast

from acp import Client, schema

from zhiling_tui.agent.request_wording import heading, options
from zhiling_tui.api import Session
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.editors import updates
from zhiling_tui.editors.review import offer_of
from zhiling_tui.plans.files import read_plan
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.results import Applied

_KINDS: dict[str, Any] = {"deny": "reject_once", "always": "allow_always", "session": "allow_always"}
_IN_CHAT = "\0chat"
_PLAN_TOOLS = ("write_plan", "update_todo")


class EditorSession:
    """A connected `Session`, and the editor that follows it."""

    def __init__(self, session: Session, editor: Client) -> None:
        self.session, self._editor = session, editor
        self._outgoing: asyncio.Queue[Any] = asyncio.Queue()  # events, and updates that must keep their place
        self._calls: dict[str, str] = {}  # each tool's name, by the id of its call
        self._shows_message = False  # the next one is the editor's own
        self._cancelled = asyncio.Event()
        self._sending = asyncio.create_task(self._send_updates())
        session.listeners.append(self.tell)

    def tell(self, *events_or_updates: object) -> None:
        for each in events_or_updates:
            self._outgoing.put_nowait(each)

    async def flush(self) -> None:
        await self._outgoing.join()

    def close(self) -> None:
        self._sending.cancel()
        self.session.close()

    async def cancel(self) -> None:
        self._cancelled.set()
        await self.session.interrupt()

    async def prompt(self, text: str, attached: str) -> Literal["end_turn", "cancelled"]:
        """It ends with the turn. Jobs go on, and what the agent does when they wake it comes as updates."""
        session, state = self.session, self.session.state
        self._cancelled.clear()
        if text.strip() == "/review":
            await self._offer_changes()
        elif asked := next((each for each in state.requests.values() if each.kind == "question"), None):
            await session.answer(f"{text}\n\n{attached}".strip(), request=asked.id)
            await self._follow_turn()
        else:
            self._shows_message = True
            await session.request(do.Send(text, cancel_request=True, attached=attached))
            if self._cancelled.is_set():  # it came before the turn had begun
                await session.interrupt()
            await self._follow_turn()
        await self.flush()
        return "cancelled" if self._cancelled.is_set() else "end_turn"

    async def _follow_turn(self) -> None:
        session, state = self.session, self.session.state
        while True:
            await session.until(lambda: state.requests or not (state.turn_started or state.queued))
            asked = next(iter(state.requests.values()), None)
            if asked is None:
                break
            if not await self._put(asked):
                return
        if not self._cancelled.is_set():
            await self._offer_changes()
            if state.last_turn and state.last_turn.outcome == "failed":
                await self.flush()
                raise UserError(state.last_turn.error)

    async def _put(self, asked: ev.Asked) -> bool:
        """Returns whether the turn is still ours to follow. If not, the next prompt holds the answer."""
        state = self.session.state
        if asked.round:  # its hooks must be on disk before the user reproduces the fault
            await self._offer_changes()
        labels = {id: label for id, label in options(asked, state).items() if id in (*asked.options, "apply")}
        if asked.kind in ("question", "debug"):
            command = f"\n\n    {asked.round.command}" if asked.round and asked.round.command else ""
            self.tell(updates.said(f"\n\n{asked.text}{command}\n\n"))
            if not labels:
                return False
            labels[_IN_CHAT] = tr("Answer in the chat", "在对话中回答")
        title = one_line(f"{heading(asked)} {asked.text}", 200)
        call = schema.ToolCallUpdate(
            tool_call_id=asked.call, title=title, content=[updates.tool_text(asked.text)]
        )
        chosen = await self._choose(call, labels, lambda: asked.id not in state.requests)
        if asked.id not in state.requests:  # it was answered in the terminal, or cancelled
            return True
        if chosen is None:
            await self.cancel()
        elif chosen != _IN_CHAT and (chosen != "apply" or await self._offer_changes()):
            await self.session.answer("allow" if chosen == "apply" else chosen, request=asked.id)
        return chosen != _IN_CHAT

    async def _offer_changes(self) -> bool:
        """Returns whether nothing is left pending."""
        offer = await asyncio.to_thread(lambda: offer_of(self.session.read_changeset()))
        if not offer.files:
            return True
        id, files = f"review_{os.urandom(4).hex()}", count_files(offer.files)
        title = tr(f"Apply the changes to {files}", f"应用对 {files}的更改")
        shown: dict[str, Any] = {"tool_call_id": id, "title": title, "kind": "edit", "content": offer.content}
        self.tell(schema.ToolCallStart(session_update="tool_call", status="pending", **shown))
        labels = {"apply": tr("Apply", "应用"), "deny": tr("Leave pending", "暂不应用")}
        outcome = tr(
            f"The changes stay pending: /review here, or `zhiling --session {self.session.id}`.",
            f"更改仍待审阅：可在此输入 /review，或运行 `zhiling --session {self.session.id}`。",
        )
        status = "failed"
        if await self._choose(schema.ToolCallUpdate(**shown), labels, lambda: False) == "apply":
            try:
                # The session's own notice says what was applied. What changed meanwhile is left.
                applied = cast(Applied, await self.session.request(do.Apply(seen=offer.seen)))
                status = "failed" if applied.pending else "completed"
            except UserError as error:
                outcome = f"{error} {outcome}"
        self.tell(updates.progress(id, status))
        if status == "failed":
            self.tell(updates.remark(outcome))
        return status == "completed"

    async def _choose(
        self, call: schema.ToolCallUpdate, labels: dict[str, str], is_moot: Callable[[], bool]
    ) -> str | None:
        """None if the prompt was cancelled meanwhile, or the question `is_moot`."""
        await self.flush()
        ids = list(labels)
        choices = [
            schema.PermissionOption(
                option_id=id if id in _KINDS or id.isalpha() else f"option_{ids.index(id)}",
                name=label,
                kind="reject_once" if id == _IN_CHAT else _KINDS.get(id, "allow_once"),
            )
            for id, label in labels.items()
        ]
        asking = asyncio.create_task(
            self._editor.request_permission(session_id=self.session.id, tool_call=call, options=choices)
        )
        waits = [asking, *map(asyncio.create_task, (self._cancelled.wait(), self.session.until(is_moot)))]
        done, waiting = await asyncio.wait(waits, return_when="FIRST_COMPLETED")
        for task in waiting:
            task.cancel()
        for task in done:
            task.result()
        picked = getattr(asking.result().outcome, "option_id", None) if asking in done else None
        return next((id for id, choice in zip(ids, choices, strict=True) if choice.option_id == picked), None)

    async def _send_updates(self) -> None:
        while True:
            item = await self._outgoing.get()
            with contextlib.suppress(ConnectionError):  # the editor has gone, which ends this process too
                try:
                    ready = await self._updates_for(item) if isinstance(item, ev.Event) else [item]
                except Exception as error:
                    ready = [updates.remark(explain(error))]
                for update in ready:
                    await self._editor.session_update(session_id=self.session.id, update=update)
            self._outgoing.task_done()

    async def _updates_for(self, event: ev.Event) -> list[Any]:
        project, state = self.session.files.project, self.session.state
        if isinstance(event, ev.UserMessage) and self._shows_message:
            self._shows_message = False
            return []
        if isinstance(event, ev.Replied):
            self._calls = {call.id: call.name for call in event.calls}
        found = updates.updates_for(event, project)
        if isinstance(event, ev.ToolFinished) and self._calls.get(event.call) in _PLAN_TOOLS and state.plan:
            with contextlib.suppress(UserError, OSError):
                found.append(updates.plan((await asyncio.to_thread(read_plan, project / state.plan)).todos))
        return found
