"""The life cycle of one conversation's turns: what starts one, what stops it, and what follows it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from zhiling_tui.agent.context import messages_from
from zhiling_tui.agent.conversation import Conversation
from zhiling_tui.agent.inbox import Inbox
from zhiling_tui.agent.job_news import JobNews
from zhiling_tui.agent.permissions import Allowed, Permissions
from zhiling_tui.agent.runtime import Runtime
from zhiling_tui.agent.slash import expand
from zhiling_tui.agent.subsessions import SubSessions
from zhiling_tui.agent.titles import write_title
from zhiling_tui.agent.turn import give_receipt, run_compaction, run_turn
from zhiling_tui.agent.turn_hooks import submit_prompt
from zhiling_tui.base.errors import UsageError, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.messages import ModelSaid
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.sessions.requests import Requests
from zhiling_tui.settings.redaction import holds_key
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.jobs import Jobs
from zhiling_tui.tools.read_tracker import ReadTracker

MESSAGE_LIMIT = 2_000_000
Work = Callable[[Conversation], Awaitable[None]]


class Agent:
    """Runs one conversation's turns. A sub-session shares its parent's runtime."""

    def __init__(
        self, runtime: Runtime, log: SessionLog, parent: "Agent | None" = None, call: str = ""
    ) -> None:
        """A sub-session is given its parent, and the id of the call that started it."""
        runtime.add_conversation(log)
        self.runtime = runtime
        self.review = runtime.review
        self.log = log
        self.state = log.state
        self.parent = parent
        # A sub-session's messages bring no flags. Its calls go by the runtime's.
        self.permissions = Permissions() if parent else runtime.permissions
        self.requests: Requests = Requests(log, (parent.requests, call) if parent else None)
        self.jobs = Jobs(runtime.shell, log, self._job_ended)
        self.sub_sessions: SubSessions[Agent] = SubSessions(log, runtime.review, self._new_sub_session)
        read_tracker = ReadTracker()
        self.inbox = Inbox(runtime, log, self.permissions, read_tracker)
        self.titling: asyncio.Task[None] | None = None
        self._job_news = JobNews(log, self.permissions)
        self._turn: asyncio.Task[None] | None = None
        self._conversation = Conversation(
            runtime=runtime,
            log=log,
            inbox=self.inbox,
            requests=self.requests,
            jobs=self.jobs,
            job_news=self._job_news,
            permissions=self.permissions,
            read_tracker=read_tracker,
            delegate=self.sub_sessions.run,
        )
        if not parent:
            runtime.cluster.tell = self._cluster_job_ended

    def _new_sub_session(self, log: SessionLog, call: str) -> "Agent":
        return Agent(self.runtime, log, self, call)

    @property
    def busy(self) -> bool:
        """Whether work would be lost with this process. A turn that only waits is safe in the log."""
        working = bool(self.state.jobs) or (self._turn is not None and not self.state.only_waiting)
        return working or any(child.busy for child in self.sub_sessions.open.values())

    # What clients ask for

    async def resume(self, wanted: bool = True) -> None:
        """Take up whatever the last worker left unfinished. A waiting turn goes on only if it is `wanted`."""
        for lost in list(self.state.jobs.values()):
            self.log.record(ev.JobEnded(lost.id, "[Lost.]", False, tr("lost", "已丢失")))
            self.log.record(ev.Note(f"Job {lost.id} was lost when the session's process was stopped."))
        if self.state.only_waiting and wanted:
            self._turn = asyncio.create_task(self._run_turn(run_turn))
        elif self.state.turn_started is not None:
            for queued in self.inbox.queued():
                await self.inbox.deliver(queued)
            stopped = tr(
                "The session's process was stopped during this turn.", "本轮进行中，会话进程意外终止。"
            )
            self._end_turn(ev.TurnEnded("failed", stopped))
            await self.sub_sessions.end_abandoned()
        if not self.parent:
            await self.runtime.cluster.resume()

    async def send(
        self,
        text: str,
        mode_id: str = "",
        goal: ev.Goal | None = None,
        allowed: Allowed | None = None,
        attached: str = "",
    ) -> None:
        """Start a turn with a message, or queue it if one is running. With no mode, the session's is used."""
        if not text.strip() or len(text) + len(attached) > MESSAGE_LIMIT:
            raise UsageError(
                tr(
                    f"A message has 1 to {MESSAGE_LIMIT:,} characters. Put longer text in a file.",
                    f"消息长度应为 1 到 {MESSAGE_LIMIT:,} 个字符。更长的内容请先存为文件。",
                )
            )
        await self.runtime.check_ready()
        modes, mode_id = self.runtime.configuration.modes, mode_id or self.state.mode
        mode = modes.stored(mode_id) if self.parent else modes.named(mode_id)
        allowed = allowed or Allowed()
        if not (self.parent or goal):  # it is the user's own text
            added = [await submit_prompt(self.runtime, text), await expand(self._conversation, text)]
            attached = "\n\n".join(filter(None, [attached, *added]))
        message = self.inbox.receive(text, mode.id, goal, allowed, attached)
        await self.runtime.scoped_apply.admit(allowed, behind_a_turn=self._turn is not None)
        prepared = await self.inbox.prepare(message) if self._turn is None else None
        if prepared and self._turn is None:  # a job's end may have started a turn meanwhile
            self._start_turn(self.inbox.record(prepared))
        else:
            self.inbox.queue(message)
        self._warn_of_key(text)

    async def answer(self, request_id: str, answer: str, note: str, allowed: Allowed) -> None:
        """Answer a request. The turn goes on with the answer's permissions, unless it still has its own."""
        await self.runtime.scoped_apply.admit(allowed, behind_a_turn=False)
        self.requests.answer(request_id, answer, note)
        self._warn_of_key(f"{answer}\n{note}")
        permissions = self.runtime.permissions
        if not permissions.turn.anything:
            permissions.replace_turn(allowed)
        elif allowed.anything:
            unused = tr(
                "This turn keeps the flags of the command that still runs it; the reply's do not count.",
                "本轮仍由另一条命令运行，沿用它的选项；这次答复所带的选项无效。",
            )
            self.log.record(ev.Notice(unused, "warning"))

    def _warn_of_key(self, typed: str) -> None:
        if holds_key(typed, self.log.keys):
            hidden = tr(
                "Your text holds an API key. The model gets a placeholder in its place.",
                "你输入的内容含有 API 密钥，模型收到的是占位符。",
            )
            self.log.record(ev.Notice(hidden, "warning"))

    async def retry(self) -> None:
        await self.runtime.check_ready()
        last, messages = self.state.last_turn, messages_from(self.log.events)
        if not last or (last.outcome == "done" and (not messages or isinstance(messages[-1], ModelSaid))):
            raise UserError(tr("The last turn needs no retry.", "上一轮无需重试。"))
        self._start_turn(Allowed())

    async def compact(self) -> None:
        await self.runtime.check_ready()
        if self._turn:
            raise UserError(tr("Wait for the turn to end, or stop it.", "请等本轮结束，或先中断它。"))
        self._start_turn(Allowed(), run_compaction)

    async def interrupt(self) -> str:
        """Stop the turn. Returns the text that was still queued, for the user to edit."""
        typed = self.inbox.withdraw_all()
        if turn := self._turn:
            await asyncio.sleep(0)  # a task that has not begun would skip its own clean-up
            turn.cancel()
            await asyncio.wait([turn])
        return typed

    async def stop_all(self) -> None:
        """Stop the turn and every job."""
        await self.interrupt()
        for job in list(self.state.jobs):
            await self.jobs.stop(job)

    async def finished(self) -> None:
        """Wait until no turn and no job is left."""
        while work := [self._turn] if self._turn else list(self.jobs.tasks.values()):
            await asyncio.wait(work, return_when="FIRST_COMPLETED")

    # Beginning and ending

    def _start_turn(self, allowed: Allowed, work: Work = run_turn) -> None:
        self.permissions.turn = allowed
        self.log.record(ev.TurnStarted())
        self._turn = asyncio.create_task(self._run_turn(work))

    async def _run_turn(self, work: Work) -> None:
        try:
            await work(self._conversation)
            ending = ev.TurnEnded("done")
        except asyncio.CancelledError:
            ending = ev.TurnEnded("interrupted")
        except Exception as error:
            ending = ev.TurnEnded("failed", explain(error))
        following = None  # a message that could not join this turn
        with contextlib.suppress(asyncio.CancelledError), self.log.reporting():
            await self.runtime.announce_changes()
            await self.sub_sessions.end_abandoned()
            if work is run_turn and not self.parent:
                give_receipt(self._conversation)
            if queued := self.inbox.queued():
                following = await self.inbox.prepare(queued[0])
        self._end_turn(ending)
        done = ending.outcome == "done"
        if done and not self.parent and self.state.messages == 1 and not self.titling:
            self.titling = asyncio.create_task(write_title(self.runtime))
        allowed_for_news = self._job_news.release_held()
        if following and following.id in self.state.queued:
            self._start_turn(self.inbox.record(following))
        elif done and self._job_news.unheard:
            self._start_turn(allowed_for_news)
        elif not self.parent and ending.outcome != "interrupted":
            self.runtime.hooks.notify("idle_prompt", tr("Zhiling is waiting for you", "智灵已结束本轮"))

    def _end_turn(self, ending: ev.TurnEnded) -> None:
        """Give each open call a result, and close the turn."""
        waiting = {asked.call for asked in self.state.requests.values() if not asked.asker}
        for call in list(self.state.open_calls):
            started = call in self.state.started_calls and call not in waiting
            output = (
                "Stopped midway; it may have had an effect." if started else "Not run: the turn was stopped."
            )
            self.log.record(ev.ToolFinished(call, output, False, tr("stopped", "已停止")))
        self.log.record(ending)
        if not self.parent:
            self.runtime.hooks.ends_turn = None
        self._turn = None

    async def _job_ended(self, job: Job, wakes: bool) -> None:
        try:
            await self.review.announce()
            await self.runtime.shell.recorder.record_edits()
            if job.sandbox:
                await self.runtime.credit_job(job.id)
        finally:
            allowed = self.permissions.remove_job(job.id)
        who = "The user ran" if job.by_user else f"Job {job.id} ended:"
        self._tell(f"{who} `{one_line(job.command, 500)}`\n{job.report}", allowed, wakes)

    def _cluster_job_ended(self, job_id: str, news: str, wakes: bool) -> None:
        self._tell(news, self.permissions.remove_job(job_id), wakes)

    def _tell(self, news: str, allowed: Allowed, wakes: bool) -> None:
        self._job_news.add(news, allowed, wakes)
        if wakes and self._turn is None:
            self._start_turn(allowed)
