"""One session's engine: messages and answers go in, events come out."""

import asyncio
import contextlib
import os
from dataclasses import dataclass

from zhiling_tui.agent.calls import CallRunner
from zhiling_tui.agent.configuration import Configuration, load_configuration
from zhiling_tui.agent.context import conversation, instructions
from zhiling_tui.agent.mentions import attach_mentions
from zhiling_tui.agent.model import Model
from zhiling_tui.agent.review import Review
from zhiling_tui.base.errors import UsageError, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.modes.catalog import Mode
from zhiling_tui.providers.messages import ModelSaid, Request
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.sessions.requests import Requests
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.keys import without_keys
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.jobs import Jobs, Shell
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.known import Reading
from zhiling_tui.tools.registry import offered

MESSAGE_LIMIT = 2_000_000


@dataclass(frozen=True)
class Allowed:
    """What one invocation of the command line permits beyond the session's own switches."""

    apply: bool = False
    shell: bool = False


class Agent:
    def __init__(self, log: SessionLog, review: Review, shell: Shell, configuration: Configuration) -> None:
        self.log = log
        self.state = log.state
        self.review = review
        self.configuration = configuration
        self.requests = Requests(log)
        self.jobs = Jobs(shell, log, self._job_ended)
        self.allowed = Allowed()
        self._model = Model()
        self._reading = Reading()
        self._news = False  # a job ended, and the model has not heard yet
        self._turn: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        """Whether work would be lost with this process. A turn that only waits is safe in the log."""
        return bool(self.state.jobs) or (self._turn is not None and not self.state.only_waiting)

    @property
    def turn_mode(self) -> Mode:
        return self.configuration.modes.stored(self.state.turn_mode)

    async def resume(self) -> None:
        """Take up whatever the last worker left unfinished."""
        for lost in list(self.state.jobs.values()):
            self.log.record(
                ev.JobEnded(
                    lost.id, "[Lost: the session's process was stopped.]", False, tr("lost", "已丢失")
                )
            )
            self.log.record(ev.Note(f"Job {lost.id} was lost when the session's process was stopped."))
        if self.state.only_waiting:
            self._turn = asyncio.create_task(self._run_turn())
        elif self.state.turn_started is not None:
            for queued in list(self.state.queued.values()):
                await self._deliver(queued)
            stopped = tr(
                "The session's process was stopped during this turn.", "本轮进行中，会话进程被终止了。"
            )
            self._end_turn(ev.TurnEnded("failed", stopped))

    async def send(self, text: str, mode_id: str) -> None:
        if not text.strip() or len(text) > MESSAGE_LIMIT:
            raise UsageError(
                tr(
                    f"A message has 1 to {MESSAGE_LIMIT:,} characters. Put longer text in a file.",
                    f"消息长度应为 1 到 {MESSAGE_LIMIT:,} 个字符。更长的内容请存为文件。",
                )
            )
        await self.check_ready()
        mode = self.configuration.modes.named(mode_id)
        message = ev.Queued(os.urandom(4).hex(), without_keys(text, self.configuration.keys), mode.id)
        context = await self._context_of(message) if self._turn is None else ""
        if self._turn is None:
            self.log.record(ev.UserMessage(message.id, message.text, message.mode, context))
            self._start_turn()
        else:
            self.log.record(message)

    async def retry(self) -> None:
        await self.check_ready()
        if not (self.state.last_turn and self.state.last_turn.outcome != "done"):
            raise UserError(tr("The last turn needs no retry.", "上一轮无需重试。"))
        self._start_turn()

    async def interrupt(self) -> str:
        """Returns the text that was still queued, for the user to edit."""
        queued = list(self.state.queued.values())
        for message in queued:
            self.log.record(ev.Withdrawn(message.id))
        for own in [job for job in self.state.jobs.values() if job.by_user]:
            await self.jobs.stop(own.id)
        if turn := self._turn:
            await asyncio.sleep(0)  # a task that has not begun would skip its own clean-up
            turn.cancel()
            await asyncio.wait([turn])
        return "\n".join(message.text for message in queued)

    async def check_ready(self) -> None:
        """A message is refused, and stays with its sender, when there is no model to send it to."""
        try:
            self.configuration = await asyncio.to_thread(load_configuration, self.log.files.project)
        except UsageError as error:
            self.log.record(ev.Notice(str(error), "warning"))
        await asyncio.to_thread(choose_endpoint, self.configuration.settings, self.state.model)

    def _start_turn(self) -> None:
        self.log.record(ev.TurnStarted())
        self._turn = asyncio.create_task(self._run_turn())

    async def _run_turn(self) -> None:
        calls = CallRunner(self.log, self._tool_context, self.review.announce)
        try:
            while True:
                await calls.run_open_calls(steered=lambda: bool(self._steering()))
                for message in self._steering():
                    await self._deliver(message)
                reply = await self._ask_model()
                if not (reply.calls or self._news or self._steering()):
                    break
            await self._auto_apply()
            ending = ev.TurnEnded("done")
        except asyncio.CancelledError:
            ending = ev.TurnEnded("interrupted")
        except Exception as error:
            ending = ev.TurnEnded("failed", without_keys(explain(error), self.configuration.keys))
        await self._hand_over(ending)

    async def _hand_over(self, ending: ev.TurnEnded) -> None:
        """End the turn, and start the next for a message that waited in another mode."""
        waiting, context = None, ""
        with contextlib.suppress(asyncio.CancelledError):
            await self.review.announce()
            if waiting := next(iter(self.state.queued.values()), None):
                context = await self._context_of(waiting)
        self._end_turn(ending)
        if waiting and waiting.id in self.state.queued:
            self.log.record(ev.UserMessage(waiting.id, waiting.text, waiting.mode, context))
            self._start_turn()
        elif self._news and ending.outcome == "done":
            self._start_turn()

    async def _job_ended(self, job: Job, wakes: bool) -> None:
        await self.review.announce()
        who = "The user ran" if self.state.jobs[job.id].by_user else f"Job {job.id} ended:"
        self.log.record(ev.Note(f"{who} `{one_line(job.command, 500)}`\n{job.report}"))
        self._news |= wakes
        if wakes and self._turn is None:
            self._start_turn()

    def _end_turn(self, ending: ev.TurnEnded) -> None:
        waiting = {asked.call for asked in self.state.requests.values()}
        for call in list(self.state.open_calls):
            started = call in self.state.started_calls and call not in waiting
            output = (
                "Stopped midway; it may have had an effect." if started else "Not run: the turn was stopped."
            )
            self.log.record(ev.ToolFinished(call, output, False, tr("stopped", "已停止")))
        self.log.record(ending)
        self._turn = None

    def _steering(self) -> list[ev.Queued]:
        return [message for message in self.state.queued.values() if message.mode == self.state.turn_mode]

    async def _context_of(self, message: ev.Queued) -> str:
        files = await asyncio.to_thread(attach_mentions, self.review.changes, self._reading, message.text)
        reminder = self.configuration.modes.stored(message.mode).reminder
        parts = [*files, f"[{reminder}]"] if reminder else files
        return without_keys("\n\n".join(parts), self.configuration.keys)

    async def _deliver(self, message: ev.Queued) -> None:
        context = await self._context_of(message)
        self.log.record(ev.UserMessage(message.id, message.text, message.mode, context))

    async def _ask_model(self) -> ModelSaid:
        self.log.record(ev.Requested())
        self._news = False
        mode = self.turn_mode
        request = Request(
            instructions(mode),
            conversation(self.log.events),
            [tool.schema for tool in offered(mode)],
        )
        reply = await self._model.ask(self.configuration.settings, self.state.model, request, self.log.record)
        if not (reply.text.strip() or reply.calls):
            raise UserError(tr("The model gave an empty reply. Try again.", "模型返回了空回复，请重试。"))
        for call in reply.calls:
            call.id = f"call_{os.urandom(6).hex()}"
        self.log.record(ev.Replied(reply.calls, reply.usage, reply.model, reply.opaque))
        if reply.cut_short:
            limit = tr("The reply hit the model's output limit.", "回复达到了模型的输出上限。")
            self.log.record(ev.Notice(limit, "warning"))
        return reply

    async def _auto_apply(self) -> None:
        if self.allowed.apply or self.state.auto_apply:
            await self.review.apply_automatically()

    def _tool_context(self, call: ev.Call) -> ToolContext:
        return ToolContext(
            call=call,
            mode=self.turn_mode,
            settings=self.configuration.settings,
            keys=self.configuration.keys,
            log=self.log,
            requests=self.requests,
            changes=self.review.changes,
            jobs=self.jobs,
            reading=self._reading,
            shell_allowed=self.allowed.shell,
            auto_apply=self._auto_apply,
        )
