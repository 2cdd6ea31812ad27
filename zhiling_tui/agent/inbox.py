"""The user's messages, from being sent until they join the conversation."""

import asyncio
import contextlib
import os
from dataclasses import dataclass

from zhiling_tui.agent.implement import briefing
from zhiling_tui.agent.mentions import attach_mentions
from zhiling_tui.agent.permissions import Allowed, Permissions
from zhiling_tui.agent.runtime import Runtime
from zhiling_tui.base.language import tr
from zhiling_tui.changes.store.checkpoints import mark
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.tools.read_tracker import ReadTracker


@dataclass(frozen=True)
class _Sent:
    """What the log does not keep of a queued message."""

    text: str  # as typed, with any key in it
    allowed: Allowed


class Inbox:
    """One conversation's messages that the model has not had yet. The queue itself is in the log."""

    def __init__(
        self, runtime: Runtime, log: SessionLog, permissions: Permissions, read_tracker: ReadTracker
    ) -> None:
        self._runtime = runtime
        self._log = log
        self._permissions = permissions
        self._read_tracker = read_tracker
        self._sent: dict[str, _Sent] = {}

    def receive(
        self, text: str, mode_id: str, goal: ev.Goal | None, allowed: Allowed, attached: str
    ) -> ev.Queued:
        """A new message, which the caller then queues or delivers."""
        message = ev.Queued(os.urandom(4).hex(), text, mode_id, goal, attached)
        self._sent[message.id] = _Sent(text, allowed)
        return message

    def queue(self, message: ev.Queued) -> None:
        self._log.record(message)
        if not self._may_share_turn(message):
            waits = tr(
                "The message waits for this turn to end: --apply and --allow-shell cover only their own.",
                "这条消息要等本轮结束：--apply 和 --allow-shell 只对各自的那一轮有效。",
            )
            self._log.record(ev.Notice(waits))

    def queued(self) -> list[ev.Queued]:
        return list(self._log.state.queued.values())

    def steering(self) -> list[ev.Queued]:
        """The queued messages that may join this turn: those in its mode, and with its permissions."""
        mode = self._log.state.turn_mode
        return [each for each in self.queued() if each.mode == mode and self._may_share_turn(each)]

    def withdraw_all(self) -> str:
        """Empty the queue. Returns the messages as they were typed."""
        typed = [self._as_sent(message).text for message in self.queued() if not message.goal]
        for message in self.queued():
            self._log.record(ev.Withdrawn(message.id))
            self._sent.pop(message.id, None)
        return "\n".join(typed)

    async def deliver(self, message: ev.Queued) -> None:
        self.record(await self.prepare(message))

    async def prepare(self, message: ev.Queued) -> ev.UserMessage:
        """Add what goes to the model with it: mentioned files, a skill, a plan, the mode's reminder."""
        runtime, files, typed = self._runtime, self._log.files, self._as_sent(message).text
        configuration = runtime.configuration
        await runtime.review.announce()
        parts, images = await asyncio.to_thread(
            attach_mentions, runtime.changes, self._read_tracker, files.media, typed
        )
        if message.attached:
            parts.append(message.attached)
        if message.goal:
            parts.append(await asyncio.to_thread(briefing, files.project, message.goal))
        if reminder := configuration.modes.stored(message.mode).reminder:
            parts.append(f"[{reminder}]")
        context, checkpoint = "\n\n".join(parts), await self._checkpoint()
        return ev.UserMessage(
            message.id, message.text, message.mode, context, message.goal, images, checkpoint
        )

    def record(self, message: ev.UserMessage) -> Allowed:
        """Put a prepared message into the conversation. Returns the permissions that it came with."""
        self._log.record(message)
        sent = self._sent.pop(message.id, None)
        return sent.allowed if sent else Allowed()

    async def _checkpoint(self) -> str:
        if self._log is not self._runtime.log:
            return ""  # a sub-session cannot be branched
        with contextlib.suppress(OSError):
            return await asyncio.to_thread(mark, self._runtime.changes)
        return "gone"

    def _may_share_turn(self, message: ev.Queued) -> bool:
        return self._as_sent(message).allowed.shares_turn_with(self._permissions.turn)

    def _as_sent(self, message: ev.Queued) -> _Sent:
        """One that was queued before this worker started has no permissions left."""
        return self._sent.get(message.id) or _Sent(message.text, Allowed())
