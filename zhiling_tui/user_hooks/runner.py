"""Running the hooks of an event, where they belong, and telling the user of those that fail."""

import asyncio
import json
from collections.abc import Callable
from typing import Any, Protocol

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.settings.rules import Use
from zhiling_tui.settings.user_hooks import UserHook
from zhiling_tui.shell.jobs import Shell
from zhiling_tui.user_hooks.process import Ran, run_with_input
from zhiling_tui.user_hooks.verdict import Verdict

_ON_THE_VIEW = ("PreToolUse", "PostToolUse", "Stop")
_LAST_WAIT_S = 5


class Configured(Protocol):
    """The part of the configuration that hooks need."""

    @property
    def hooks(self) -> list[UserHook]: ...
    @property
    def environment(self) -> dict[str, str]: ...


class HookRunner:
    """A session's hooks. They run one after another, since two formatters at once would clash."""

    def __init__(self, log: SessionLog, shell: Shell, configured: Callable[[], Configured]) -> None:
        self._log, self._shell = log, shell
        self._configured = configured  # as it is now
        self._unawaited: set[asyncio.Task[object]] = set()
        self._told: set[str] = set()
        self.ends_turn: str | None = None  # a hook's reason, until the turn has ended

    def wants(self, *events: str) -> bool:
        return any(hook.event in events for hook in self._configured().hooks)

    async def run(
        self,
        event: str,
        given: dict[str, Any],
        use: Use | None = None,
        *,
        label: str = "",
        writes: bool = False,
    ) -> Verdict:
        """Matchers see `use`. Unless it `writes`, what a hook changes on the view is dropped."""
        verdict, hooks = Verdict(), self._configured().hooks
        chosen = {
            hook.command: hook
            for hook in hooks
            if hook.event == event
            and hook.matches(use.names if use else ())
            and not (hook.condition and not (use and hook.condition.covers(use)))
        }
        for hook in chosen.values():
            if hook.background:
                self._leave_running(hook, given)
            elif (ran := await self._run_one(hook, given, label, writes)) and not verdict.add(event, ran):
                self._report(hook, ran)
        for message in verdict.messages:
            self._log.record(ev.Notice(message))
        if verdict.ends_turn is not None:
            self.ends_turn = verdict.ends_turn
        return verdict

    def notify(self, kind: str, message: str) -> None:
        given = {"notification_type": kind, "message": message, "title": "Zhiling"}
        for hook in self._configured().hooks:
            if hook.event == "Notification" and hook.matches([kind]):
                self._leave_running(hook, given)

    async def close(self) -> None:
        if self._unawaited:
            await asyncio.wait(self._unawaited, timeout=_LAST_WAIT_S)
        for task in list(self._unawaited):
            task.cancel()
            await asyncio.wait([task])

    def _leave_running(self, hook: UserHook, given: dict[str, Any]) -> None:
        """It decides nothing, and its writes on the view are dropped: they would race the agent's."""

        async def run() -> None:
            if (ran := await self._run_one(hook, given, "", False)) and ran.status != 0:
                self._report(hook, ran)

        self._unawaited.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._unawaited.discard)

    async def _run_one(self, hook: UserHook, given: dict[str, Any], label: str, writes: bool) -> Ran | None:
        files, environment = self._log.files, self._configured().environment
        sandbox = await self._shell.sandbox(environment) if hook.event in _ON_THE_VIEW else None
        if sandbox is None and hook.event in ("PostToolUse", "Stop"):
            self._tell_once(
                tr(
                    "PostToolUse and Stop hooks cannot run: with no sandbox they would act on your real "
                    "files, and miss the pending changes. `zhiling doctor` says why there is none.",
                    "PostToolUse 和 Stop 钩子无法运行：没有沙箱，它们会直接改动项目文件，"
                    "且看不到待审阅的更改。原因见 `zhiling doctor`。",
                )
            )
            return None
        environment = environment | {"CLAUDE_PROJECT_DIR": str(files.project)}
        if hook.event == "SessionStart":
            environment["CLAUDE_ENV_FILE"] = str(self._shell.setup.exports_file)
        job = self._shell.new_job(hook.command, sandbox, environment, self._log.keys, files.folder / "output")
        job.is_aside, job.keeps_writes, job.timeout, job.label = True, writes, hook.timeout, label
        common = {"session_id": files.id, "transcript_path": str(files.log), "cwd": str(files.project)}
        common |= {"hook_event_name": hook.event, "permission_mode": "plan" if label else "default"}
        if not (hook.background or hook.event == "Notification"):
            self._log.record(ev.Activity(one_line(hook.status) or tr("running a hook", "正在运行钩子")))
        try:
            return await run_with_input(job, json.dumps(common | given).encode() + b"\n")
        finally:
            self._log.record(ev.Activity(""))

    def _report(self, hook: UserHook, ran: Ran) -> None:
        why = one_line(ran.errors[-300:], 300)
        if ran.status == 0:
            why = tr("its output is not one valid JSON object", "输出不是单个有效的 JSON 对象")
        elif ran.status is not None:
            why = tr(f"exit {ran.status}", f"退出码 {ran.status}") + (f": {why}" if why else "")
        name = f"{one_line(hook.command, 60)} ({hook.place})"
        self._tell_once(
            tr(
                f"The {hook.event} hook {name} failed, so it decided nothing: {why}",
                f"{hook.event} 钩子 {name} 运行失败，未起作用：{why}",
            )
        )

    def _tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._log.record(ev.Notice(text, "warning"))
