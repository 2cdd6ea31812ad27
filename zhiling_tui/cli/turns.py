"""`run` and `reply`: drive a turn and print it."""

import asyncio
import contextlib
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence

import msgspec

from zhiling_tui.agent.model_in_use import other_model_warning
from zhiling_tui.api import Session, start_worker
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import count_files, count_hooks, tr
from zhiling_tui.base.text import one_line, printable, storable
from zhiling_tui.cli.choose import required_session, session_to_open
from zhiling_tui.cli.outcome import Outcome
from zhiling_tui.cli.output import print_json, say
from zhiling_tui.cli.piped import piped_attachment, read_input
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.sessions.store import SessionFiles

WAITING = 3
_GIVE_UP_S = 1  # after ctrl+c, for the worker to take the message, so that its turn can be interrupted


def run(arguments: Namespace) -> int:
    text, attached = (read_input(), "") if arguments.prompt == "-" else (arguments.prompt, piped_attachment())
    commands: list[do.Command] = []
    mode = ""
    if arguments.mode is not None:
        mode = arguments.configuration.modes.named(arguments.mode).id
        commands.append(do.SetMode(mode))
    if arguments.model:
        commands.append(do.SetModel(arguments.model))
    message = do.Send(storable(text), mode, cancel_request=True, attached=storable(attached))
    return drive(session_to_open(arguments), arguments, message, commands)


def reply(arguments: Namespace) -> int:
    answer = do.Answer(storable(arguments.answer), storable(arguments.note), arguments.request)
    return drive(required_session(arguments), arguments, answer)


def drive(
    files: SessionFiles, arguments: Namespace, command: do.TurnCommand, before: Sequence[do.Command] = ()
) -> int:
    command.apply, command.allow_shell = arguments.apply, arguments.allow_shell
    command.unattended, command.max_steps = arguments.unattended, arguments.max_steps
    start_worker(files)
    return asyncio.run(_drive(files, arguments, command, before))


async def _drive(
    files: SessionFiles, arguments: Namespace, command: do.TurnCommand, before: Sequence[do.Command]
) -> int:
    session, loop = Session(files), asyncio.get_running_loop()
    interrupted, taken = asyncio.Event(), asyncio.Event()
    queued_as: list[str] = []  # our message's id, if it had to wait for another's turn
    failures: list[ev.TurnEnded] = []  # ours, which the turn of a message that waited would hide

    def note_failure(event: ev.Event) -> None:
        if isinstance(event, ev.TurnEnded) and event.outcome == "failed":
            queued = session.state.queued
            if taken.is_set() and queued and not any(id in queued for id in queued_as):
                failures.append(event)

    def on_signal() -> None:
        interrupted.set()
        loop.remove_signal_handler(signal.SIGINT)  # a second ctrl+c waits for nothing
        loop.call_later(_GIVE_UP_S, give_up_unless_taken)

    def on_timeout() -> None:
        seconds = f"{arguments.timeout:g}"
        failures.append(
            ev.TurnEnded("failed", tr(f"Timed out after {seconds} s.", f"已超时（{seconds} 秒）。"))
        )
        on_signal()

    def give_up_unless_taken() -> None:
        if not taken.is_set():
            session.give_up(UserError(failures[0].error if failures else tr("Interrupted.", "已中断。")))

    printer, outcome = _Printer(), Outcome()
    session.listeners += [note_failure, outcome.note, _print_event if arguments.json else printer.show]
    with contextlib.closing(session):
        await session.connect()
        printer.calls |= session.state.open_calls
        loop.add_signal_handler(signal.SIGINT, on_signal)
        if arguments.timeout:
            loop.call_later(arguments.timeout, on_timeout)
        for setting in before:
            await session.request(setting)
        if warning := other_model_warning(arguments.configuration.settings, session.state):
            say(warning)
        await session.request(command)
        taken.set()
        if not isinstance(command, do.Answer):
            queued_as += list(session.state.queued)[-1:]
        await _wait_or_stop(session, interrupted, arguments.detach)
    ending = failures[0] if failures else session.state.last_turn
    if arguments.json:
        print_json(await outcome.as_event(session, ending))
    return _conclude(session.state, ending, interrupted.is_set())


async def _wait_or_stop(session: Session, interrupted: asyncio.Event, detach: bool) -> None:
    waiting, stopping = asyncio.create_task(_wait(session, detach)), asyncio.create_task(interrupted.wait())
    await asyncio.wait([waiting, stopping], return_when=asyncio.FIRST_COMPLETED)
    stopping.cancel()
    if waiting.done():
        waiting.result()
        return
    waiting.cancel()
    while session.state.works_here and not session.settled:
        for job in list(session.state.jobs):
            await session.request(do.StopJob(job))
        await session.interrupt()


async def _wait(session: Session, detach: bool) -> None:
    state = session.state
    await session.until(lambda: not (state.turn_started or state.queued) or session.settled)
    if detach:
        return
    if not session.settled and (ids := one_line(", ".join(state.followed))):
        say(
            tr(
                f"Waiting for {ids}. ctrl+c leaves it running.",
                f"正在等待 {ids}。按 ctrl+c 退出，作业不受影响。",
            )
        )
    await session.wait()


def _conclude(state: SessionState, ending: ev.TurnEnded | None, interrupted: bool) -> int:
    if state.pending:
        files = count_files(state.pending)
        say(
            tr(
                f"{files} pending: zhiling diff, then apply or discard.",
                f"{files}待审阅：先 zhiling diff，再 apply 或 discard。",
            )
        )
    if ids := one_line(", ".join([*state.jobs, *state.followed])):
        say(tr(f"Not ended yet: {ids}. See zhiling jobs.", f"尚未结束：{ids}。可用 zhiling jobs 查看。"))
    if state.hooks and not state.requests:
        hooks = count_hooks(state.hooks)
        say(
            tr(
                f"{hooks} still there: see zhiling debug hooks.",
                f"还有 {hooks}：可用 zhiling debug hooks 查看。",
            )
        )
    if state.outputs:
        say(
            tr(
                "Commands also built git-ignored files: zhiling diff names them.",
                "命令还生成了被 git 忽略的文件，可用 zhiling diff 查看。",
            )
        )
    for asked in state.requests.values():
        say(_describe(asked, several=len(state.requests) > 1))
        if asked.round and state.pending:
            say(
                tr(
                    "  Run `zhiling apply` first, or old code will run.",
                    "  请先运行 `zhiling apply`，否则运行的是旧代码。",
                )
            )
        if asked.kind == "command" and state.pending:
            say(
                tr(
                    "  It would not see the pending changes: `apply` applies them first, `allow` does not.",
                    "  该命令看不到待审阅的更改：答复 apply 先应用再运行，答复 allow 则直接运行。",
                )
            )
    if state.requests:
        return WAITING
    if ending and ending.outcome != "done":
        raise UserError(ending.error or tr("Interrupted.", "已中断。"))
    return int(interrupted)


def _describe(asked: ev.Asked, several: bool) -> str:
    heading = {
        "question": tr("The agent asks:", "智能体提问："),
        "command": tr(
            "The agent wants to run, on your real files:", "智能体请求运行命令（会直接改动项目文件）："
        ),
        "network": tr(
            "The agent wants to run, in the sandbox but with the network:", "智能体请求在沙箱中联网运行命令："
        ),
        "read": tr("The agent wants to read, outside the project:", "智能体请求读取项目之外的路径："),
        "tool": tr(
            "The agent wants to call a tool whose effects are not reviewed:",
            "智能体请求调用工具（其操作不经过审阅）：",
        ),
        "web": tr("The agent asks to switch web access on:", "智能体请求开启联网："),
        "debug": tr("Reproduce the fault:", "请复现问题："),
    }[asked.kind]
    if asked.submits:
        heading = tr("The agent wants to submit a cluster job:", "智能体请求提交集群作业：")
    details = [f"{name}: {text}" for name, text in asked.round.hypotheses] if asked.round else []
    details += [f"$ {asked.round.command}"] if asked.round and asked.round.command else []
    answers = " | ".join(asked.options) or tr("ANSWER", "回答")
    which = f" --request {asked.id}" if several else ""
    heading = f"[{asked.asker}] {heading}" if asked.asker else heading
    return "\n  ".join([f"{heading} {asked.text}", *details, f"zhiling reply {answers}{which}"])


def _print_event(event: ev.Event) -> None:
    print_json(msgspec.to_builtins(event))


class _Printer:
    """Prints a turn as plain text: the answer to standard output, and the rest to standard error."""

    def __init__(self) -> None:
        self.calls: dict[str, ev.Call] = {}  # that have not finished
        self._activity = ""
        self._mid_line = False

    def show(self, event: ev.Event) -> None:
        if isinstance(event, ev.Replied):
            self.calls = {call.id: call for call in event.calls}
        match event:
            case ev.Text():
                print(printable(event.text), end="", flush=True)
                self._mid_line = not event.text.endswith("\n")
            case ev.Replied() | ev.Retrying() | ev.TurnEnded() if self._mid_line:
                print(flush=True)
                self._mid_line = False
            case ev.ToolFinished() if call := self.calls.pop(event.call, None):
                say(f"{'·' if event.ok else '✗'} {call.name} {one_line(call.arguments, 100)}")
                if event.markdown:
                    say(event.markdown)
                if not event.ok:
                    say(f"  {one_line(event.summary or event.output, 200)}")
            case ev.Activity() if event.text != self._activity:
                self._activity = event.text
                if event.text and sys.stderr.isatty():
                    say(event.text.rstrip(" ·"))
            case ev.Picture():
                say(tr(f"Picture: {event.path}", f"图片：{event.path}"))
            case ev.Receipt():
                if self._mid_line:
                    print(flush=True)
                    self._mid_line = False
                say(event.text)
            case ev.Notice():
                say(f"{event.text}\n{event.diff}".strip())
