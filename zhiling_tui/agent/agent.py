"""One session's engine: messages and answers go in, turns begin and end, events come out."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from zhiling_tui.agent.configuration import Configuration, load_configuration
from zhiling_tui.agent.context import conversation
from zhiling_tui.agent.implement import briefing
from zhiling_tui.agent.mentions import attach_mentions
from zhiling_tui.agent.model import Model
from zhiling_tui.agent.model_in_use import model_in_use
from zhiling_tui.agent.permissions import Allowed, ScopedApply
from zhiling_tui.agent.project_context import ProjectContext
from zhiling_tui.agent.review import Review
from zhiling_tui.agent.subsessions import SubSessions
from zhiling_tui.agent.titles import write_title
from zhiling_tui.agent.turn import run_compaction, run_turn
from zhiling_tui.base.errors import UsageError, UserError, explain
from zhiling_tui.base.language import choose_language, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store.checkpoints import mark
from zhiling_tui.guidance.skills import invoked
from zhiling_tui.providers.messages import ModelSaid
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.sessions.requests import Requests
from zhiling_tui.settings.endpoint import choose_endpoint
from zhiling_tui.settings.keys import redact
from zhiling_tui.settings.schema import Settings
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.jobs import Jobs, Shell
from zhiling_tui.tools.read_tracker import ReadTracker
from zhiling_tui.tools.registry import Toolset

MESSAGE_LIMIT = 2_000_000
Work = Callable[["Agent"], Awaitable[None]]


@dataclass(frozen=True)
class _Sent:
    """What the log does not keep of a queued message."""

    text: str  # as typed, with any key in it
    allowed: Allowed


class Agent:
    """A sub-session is given its parent and the call that started it, and goes by what `main` may do."""

    def __init__(
        self,
        log: SessionLog,
        review: Review,
        shell: Shell,
        configuration: Configuration,
        started_by: "tuple[Agent, str] | None" = None,
    ) -> None:
        self.log = log
        self.state = log.state
        self.main: Agent = started_by[0] if started_by else self
        self.review = review
        self.configuration = configuration
        self.requests: Requests = Requests(log, (self.main.requests, started_by[1]) if started_by else None)
        self.jobs = Jobs(shell, log, self._job_ended)
        self.sub_sessions = SubSessions(self)
        self.allowed = Allowed()  # of the running turn, or the last
        self._scoped_apply: ScopedApply = self.main._scoped_apply if started_by else ScopedApply(review, log)
        self._sent: dict[str, _Sent] = {}
        self._job_permissions: dict[str, Allowed] = {}
        self._later_news: list[tuple[ev.Note, Allowed]] = []  # of jobs that are not the running turn's
        log.keys = configuration.keys
        self.model = Model()
        self.project_context = ProjectContext()
        self.read_tracker = ReadTracker()
        self.has_news = False  # a job ended, and the model has not heard yet
        self.titling: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        """Whether work would be lost with this process. A turn that only waits is safe in the log."""
        working = bool(self.state.jobs) or (self._turn is not None and not self.state.only_waiting)
        return working or any(child.busy for child in self.sub_sessions.open.values())

    @property
    def toolset(self) -> Toolset:
        configuration = self.main.configuration
        mode, main_mode = (configuration.modes.stored(agent.state.turn_mode) for agent in (self, self.main))
        parent_mode, extra = None if self.main is self else main_mode, self.main.project_context.mcp.tools
        return Toolset(mode, configuration.settings, parent_mode, extra, bool(configuration.skills))

    # What clients ask for

    async def resume(self, wanted: bool = True) -> None:
        """Take up whatever the last worker left unfinished."""
        for lost in list(self.state.jobs.values()):
            self.log.record(ev.JobEnded(lost.id, "[Lost.]", False, tr("lost", "已丢失")))
            self.log.record(ev.Note(f"Job {lost.id} was lost when the session's process was stopped."))
        if self.state.only_waiting and wanted:
            self._turn = asyncio.create_task(self._run_turn())
        elif self.state.turn_started is not None:
            for queued in list(self.state.queued.values()):
                await self.deliver(queued)
            stopped = tr(
                "The session's process was stopped during this turn.", "本轮进行中，会话进程意外终止。"
            )
            self._end_turn(ev.TurnEnded("failed", stopped))
            await self.sub_sessions.end_abandoned()

    async def reload(self) -> Settings:
        main = self.main
        main.configuration = await asyncio.to_thread(
            load_configuration, self.log.files.project, main.configuration
        )
        choose_language(main.configuration.settings.language)
        for agent in (main, *main.sub_sessions.open.values()):
            agent.log.keys = main.configuration.keys
        self.leave_lost_mode()
        await self.report_model()
        return main.configuration.settings

    async def report_model(self) -> ev.ModelInUse:
        """Clients cannot work it out themselves: their environment may not be this process's."""
        main = self.main
        in_use = await asyncio.to_thread(model_in_use, main.configuration.settings, main.state.model)
        for agent in (main, *main.sub_sessions.open.values()):
            if agent.state.model_in_use != in_use:
                agent.log.record(in_use)
        return in_use

    def leave_lost_mode(self) -> None:
        if self.main is self and (gone := self.state.mode) not in self.main.configuration.modes.by_id:
            self.log.record(ev.ModeSet("ask"))
            notice = tr(
                f"The mode {gone} no longer exists; this is now ask.",
                f"模式 {gone} 已不存在，已改为问答模式。",
            )
            self.log.record(ev.Notice(notice, "warning"))

    async def check_ready(self) -> None:
        """A message is refused, and stays with its sender, when there is no model to send it to."""
        await self.reload()
        await asyncio.to_thread(choose_endpoint, self.main.configuration.settings, self.main.state.model)

    async def send(
        self, text: str, mode_id: str = "", goal: ev.Goal | None = None, allowed: Allowed | None = None
    ) -> None:
        """With no mode, the session's is used."""
        if not text.strip() or len(text) > MESSAGE_LIMIT:
            raise UsageError(
                tr(
                    f"A message has 1 to {MESSAGE_LIMIT:,} characters. Put longer text in a file.",
                    f"消息长度应为 1 到 {MESSAGE_LIMIT:,} 个字符。更长的内容请先存为文件。",
                )
            )
        await self.check_ready()
        modes = self.main.configuration.modes
        mode = (modes.named if self.main is self else modes.stored)(mode_id or self.state.mode)
        message = ev.Queued(os.urandom(4).hex(), redact(text, self.main.configuration.keys), mode.id, goal)
        allowed = allowed or Allowed()
        self._sent[message.id] = _Sent(text, allowed)
        await self._scoped_apply.admit(allowed, behind_a_turn=self._turn is not None)
        said = await self._with_context(message) if self._turn is None else None
        if said and self._turn is None:
            self._start_turn(self._record_message(said))
        else:
            self.log.record(message)
            if not allowed.shares_turn_with(self.allowed):
                waits = tr(
                    "The message waits for this turn to end: --apply and --allow-shell cover only their own.",
                    "这条消息要等本轮结束：--apply 和 --allow-shell 只对各自的那一轮有效。",
                )
                self.log.record(ev.Notice(waits))
        self._tell_of_hidden_key(text)

    async def answer(self, request_id: str, answer: str, note: str, allowed: Allowed) -> None:
        """The rest of the turn has the answer's permissions, unless it still has those of its sender."""
        main, keys = self.main, self.main.configuration.keys
        await self._scoped_apply.admit(allowed, behind_a_turn=False)
        self.requests.answer(request_id, redact(answer, keys), redact(note, keys))
        self._tell_of_hidden_key(f"{answer}\n{note}")
        if not main.allowed.anything:
            for job, permissions in main._job_permissions.items():
                if permissions is main.allowed:
                    main._job_permissions[job] = allowed
            main.allowed = allowed
        elif allowed.anything:
            unused = tr(
                "This turn keeps the flags of the command that still runs it; the reply's do not count.",
                "本轮仍由另一条命令运行，沿用它的选项；这次答复所带的选项无效。",
            )
            self.log.record(ev.Notice(unused, "warning"))

    def _tell_of_hidden_key(self, typed: str) -> None:
        if redact(typed, self.main.configuration.keys) != typed:
            hidden = tr(
                "Your text holds an API key. The model gets a placeholder in its place.",
                "你输入的内容含有 API 密钥，模型收到的是占位符。",
            )
            self.log.record(ev.Notice(hidden, "warning"))

    async def retry(self) -> None:
        await self.check_ready()
        last, messages = self.state.last_turn, conversation(self.log.events)
        if not last or (last.outcome == "done" and (not messages or isinstance(messages[-1], ModelSaid))):
            raise UserError(tr("The last turn needs no retry.", "上一轮无需重试。"))
        self._start_turn(Allowed())

    async def compact(self) -> None:
        await self.check_ready()
        if self._turn:
            raise UserError(tr("Wait for the turn to end, or stop it.", "请等本轮结束，或先中断它。"))
        self._start_turn(Allowed(), run_compaction)

    async def interrupt(self) -> str:
        """Returns the text that was still queued, for the user to edit."""
        queued = list(self.state.queued.values())
        typed = [self._as_sent(message).text for message in queued if not message.goal]
        for message in queued:
            self.log.record(ev.Withdrawn(message.id))
            self._sent.pop(message.id, None)
        if turn := self._turn:
            await asyncio.sleep(0)  # a task that has not begun would skip its own clean-up
            turn.cancel()
            await asyncio.wait([turn])
        return "\n".join(typed)

    async def stop_all(self) -> None:
        await self.interrupt()
        for job in list(self.state.jobs):
            await self.jobs.stop(job)

    async def finished(self) -> None:
        while work := [self._turn] if self._turn else list(self.jobs.tasks.values()):
            await asyncio.wait(work, return_when="FIRST_COMPLETED")

    # What a turn needs

    def steering(self) -> list[ev.Queued]:
        """The queued messages that may join this turn: those in its mode, and with its permissions."""
        return [
            message
            for message in self.state.queued.values()
            if message.mode == self.state.turn_mode
            and self._as_sent(message).allowed.shares_turn_with(self.allowed)
        ]

    async def deliver(self, message: ev.Queued) -> None:
        self._record_message(await self._with_context(message))

    def start_job(self, job: Job) -> None:
        """Its end wakes the agent with the permissions of this turn."""
        self.jobs.start(job)
        self._job_permissions[job.id] = self.allowed

    async def announce_changes(self) -> None:
        """Tell the clients what is pending, and note that what is new there is this turn's."""
        await self.review.announce()
        main = self.main
        # A job that has exited may have handed in its changes already, so they could be among these.
        exited = (
            main._job_permissions.get(id) for id, job in main.jobs.running.items() if job.status is not None
        )
        mixed = any(allowed not in (None, main.allowed) for allowed in exited)
        await self._scoped_apply.credit(Allowed() if mixed else main.allowed)

    async def count_pending(self) -> int:
        await self.announce_changes()
        return self.main.state.pending

    async def auto_apply(self) -> None:
        if self.state.auto_apply:
            await self.review.apply_automatically()
        elif self.allowed.apply:
            await self.announce_changes()
            await self._scoped_apply.apply(self.allowed)

    def _as_sent(self, message: ev.Queued) -> _Sent:
        """One that was queued before this worker started has no permissions left."""
        return self._sent.get(message.id) or _Sent(message.text, Allowed())

    def _record_message(self, message: ev.UserMessage) -> Allowed:
        """Returns the permissions that it came with."""
        self.log.record(message)
        sent = self._sent.pop(message.id, None)
        return sent.allowed if sent else Allowed()

    async def _with_context(self, message: ev.Queued) -> ev.UserMessage:
        configuration = self.main.configuration
        await self.review.announce()
        mentioned = self.review.changes, self.read_tracker, self.log.files.media, self._as_sent(message).text
        parts, images = await asyncio.to_thread(attach_mentions, *mentioned)
        parts += filter(None, [await asyncio.to_thread(invoked, configuration.skills, message.text)])
        if message.goal:
            parts.append(await asyncio.to_thread(briefing, self.log.files.project, message.goal))
        if reminder := configuration.modes.stored(message.mode).reminder:
            parts.append(f"[{reminder}]")
        context = redact("\n\n".join(parts), configuration.keys)
        checkpoint = "gone"
        with contextlib.suppress(OSError):
            checkpoint = await asyncio.to_thread(mark, self.review.changes) if self.main is self else ""
        return ev.UserMessage(
            message.id, message.text, message.mode, context, message.goal, images, checkpoint
        )

    # Beginning and ending

    def _start_turn(self, allowed: Allowed, work: Work = run_turn) -> None:
        self.allowed = allowed
        self.log.record(ev.TurnStarted())
        self._turn = asyncio.create_task(self._run_turn(work))

    async def _run_turn(self, work: Work = run_turn) -> None:
        try:
            await work(self)
            ending = ev.TurnEnded("done")
        except asyncio.CancelledError:
            ending = ev.TurnEnded("interrupted")
        except Exception as error:
            ending = ev.TurnEnded("failed", redact(explain(error), self.main.configuration.keys))
        following = None  # a message that could not join this turn
        with contextlib.suppress(asyncio.CancelledError), self.log.reporting():
            await self.announce_changes()
            await self.sub_sessions.end_abandoned()
            if waiting := next(iter(self.state.queued.values()), None):
                following = await self._with_context(waiting)
        self._end_turn(ending)
        if ending.outcome == "done" and self.main is self and self.state.messages == 1 and not self.titling:
            self.titling = asyncio.create_task(write_title(self.log, self.model, self.configuration.settings))
        woken = self.allowed
        for note, allowed in self._later_news:
            self.log.record(note)
            self.has_news, woken = True, allowed if len(self._later_news) == 1 else Allowed()
        self._later_news.clear()
        if following and following.id in self.state.queued:
            self._start_turn(self._record_message(following))
        elif self.has_news and ending.outcome == "done":
            self._start_turn(woken)

    def _end_turn(self, ending: ev.TurnEnded) -> None:
        waiting = {asked.call for asked in self.state.requests.values() if not asked.asker}
        for call in list(self.state.open_calls):
            started = call in self.state.started_calls and call not in waiting
            output = (
                "Stopped midway; it may have had an effect." if started else "Not run: the turn was stopped."
            )
            self.log.record(ev.ToolFinished(call, output, False, tr("stopped", "已停止")))
        self.log.record(ending)
        self._turn = None

    async def _job_ended(self, job: Job, wakes: bool) -> None:
        await self.review.announce()
        if job.sandbox:
            main = self.main
            author = main._job_permissions.get(job.id, main.allowed)
            # A call that is under way may have made changes too, which nothing tells from the job's.
            mixed = author is not main.allowed and main.state.started_calls
            await self._scoped_apply.credit(Allowed() if mixed else author)
        allowed = self._job_permissions.pop(job.id, None) or Allowed()
        who = "The user ran" if self.state.jobs[job.id].by_user else f"Job {job.id} ended:"
        command = one_line(redact(job.command, self.log.keys), 500)
        note = ev.Note(f"{who} `{command}`\n{job.report}")
        if wakes and self._turn and self.allowed.anything and allowed is not self.allowed:
            self._later_news.append((note, allowed))  # what the model does about it is not this turn's
            return
        self.log.record(note)
        self.has_news |= wakes
        if wakes and self._turn is None:
            self._start_turn(allowed)
