"""Giving each command the user's environment: what their start-up files define, and `shellInit`.

Either can take seconds. So each runs once, and a command starts with lines that restore what it left.
"""

import asyncio
import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store import Changeset
from zhiling_tui.settings.keys import is_key_variable, is_secret
from zhiling_tui.settings.redaction import redact
from zhiling_tui.settings.schema import Settings
from zhiling_tui.shell import startup_files
from zhiling_tui.shell.process import Launch, run_process
from zhiling_tui.shell.sandbox import Sandbox
from zhiling_tui.shell.state import PRINT_STATE, ShellState, difference, read_states

STARTUP_FILES_S, SHELL_INIT_S = 10.0, 60.0
_LONGEST_OUTPUT = 8 * 2**20
# Only a line of shellInit itself counts as failed, not one in a file that it reads.
_INIT = """{print_state}
__zhiling_state
trap '[ "${{BASH_SOURCE-}}" ] || __zhiling_failed=1' ERR
{lines}

__zhiling_status=$?
trap - ERR
__zhiling_state
[ -z "${{__zhiling_failed-}}" ] || exit 2
[ $__zhiling_status = 0 ]"""


@dataclass
class Prelude:
    """The shell lines to run before a command, and what to say if they are incomplete."""

    lines: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)  # the command's; it says where conda is
    for_model: list[str] = field(default_factory=list)
    for_user: list[str] = field(default_factory=list)

    @property
    def script(self) -> str:
        return "\n".join(self.lines)


class ShellSetup:
    """Makes the prelude of a session's commands, wherever they run."""

    def __init__(self, changes: Changeset, configured: Callable[[], tuple[Settings, set[str]]]) -> None:
        self._changes = changes
        self._configured = configured  # the settings and the keys, as they are now
        self.exports_file = changes.folder.parent / "exports.sh"  # a SessionStart hook may write it
        self._lock = asyncio.Lock()
        self._startup: tuple[object, ShellState] | None = None  # with what it was made from
        self._init: dict[bool, tuple[object, list[str]]] = {}  # likewise, in the sandbox and outside
        self._told: set[str] = set()

    async def prelude(
        self, sandbox: Sandbox | None, environment: dict[str, str], stop: asyncio.Event, by_user: bool = False
    ) -> Prelude:
        prelude = Prelude()
        async with self._lock:
            state = await self._startup_state(environment, stop, prelude)
            prelude.environment = startup_files.manager_variables(state) | environment
            prelude.lines += self._without_keys(startup_files.manager_functions(state), state)
            initialised = await self._shell_init(sandbox, prelude.environment, stop, prelude)
        if by_user:  # completion functions use extended patterns
            own = self._without_keys(startup_files.own_definitions(state), state)
            prelude.lines += ["shopt -s extglob", *own]
        prelude.lines += initialised
        with contextlib.suppress(OSError):
            exports = await asyncio.to_thread(self.exports_file.read_text, errors="replace")
            prelude.lines += self._without_keys(exports.replace("\0", "").splitlines(), state)
        prelude.for_user = [text for text in prelude.for_user if text not in self._told]
        self._told.update(prelude.for_user)
        return prelude

    async def _startup_state(
        self, environment: dict[str, str], stop: asyncio.Event, prelude: Prelude
    ) -> ShellState:
        """The files are the user's own, so they run on the real machine, as in a new terminal."""
        made_from = await asyncio.to_thread(lambda: [_stamp(file) for file in startup_files.startup_files()])
        if self._startup and self._startup[0] == made_from:
            return self._startup[1]

        async def read(command: str, variables: dict[str, str]) -> ShellState:
            launch = Launch(variables | environment)
            _, states, _ = await self._run(command, launch, "", STARTUP_FILES_S, stop)
            if not states and not stop.is_set():
                prelude.for_user.append(_startup_warning())
            return states[-1] if states else defaultdict(dict)

        zsh: ShellState = defaultdict(dict)
        if startup_files.uses_zsh(environment):
            zsh = await read(startup_files.READ_ZSH, {})
        state = await read(startup_files.READ_BASH, startup_files.manager_variables(zsh))
        for kind, entries in zsh.items():
            state[kind] |= entries
        if not stop.is_set():
            self._startup = made_from, state
        return state

    async def _shell_init(
        self, sandbox: Sandbox | None, environment: dict[str, str], stop: asyncio.Event, prelude: Prelude
    ) -> list[str]:
        """It runs where the command will: what it reads in the pending view must not reach one outside."""
        settings, keys = self._configured()
        lines = (
            settings.shell_init if isinstance(settings.shell_init, str) else "\n".join(settings.shell_init)
        )
        if not lines.strip() or stop.is_set():
            return []
        inside = sandbox is not None
        files = await asyncio.to_thread(self._files_named, lines, inside)
        made_from = lines, prelude.script, environment, files  # `zhiling exec` brings its own environment
        if (kept := self._init.get(inside)) and kept[0] == made_from:
            return kept[1]
        command = _INIT.format(print_state=PRINT_STATE, lines=lines)
        run = await asyncio.to_thread(sandbox.enter, environment) if sandbox else None
        try:
            launch = run.launch if run else Launch(environment)
            status, states, printed = await self._run(command, launch, prelude.script, SHELL_INIT_S, stop)
        finally:
            if sandbox and run:
                await asyncio.to_thread(sandbox.leave, run, keep=False)
        finished = len(states) == 2
        restoring = self._without_keys(difference(*states), states[1]) if finished else []
        # A last line such as `[ -d x ] && ...` may be false without having failed.
        ends_in_test = lines.strip().splitlines()[-1].lstrip().startswith(("[", "test "))
        if finished and (status == 0 or (status == 1 and ends_in_test)):
            self._init[inside] = made_from, restoring
        elif not stop.is_set():
            said = one_line(redact(printed, keys.union(*map(self._keys_in, states)))[-300:], 300)
            _report_failed_init(prelude, said, finished)
        return restoring

    async def _run(
        self, command: str, launch: Launch, prelude: str, seconds: float, stop: asyncio.Event
    ) -> tuple[int, list[ShellState], str]:
        """The exit status, the states that the command printed, and the rest of its output."""
        output, enough = bytearray(), asyncio.Event()

        def take(data: bytes) -> None:
            output.extend(data)
            if len(output) > _LONGEST_OUTPUT:
                enough.set()

        async def stop_in_time() -> None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), seconds)
            enough.set()

        stopping = asyncio.create_task(stop_in_time())
        try:
            status = await run_process(command, self._changes.project, launch, take, enough, prelude)
        finally:
            stopping.cancel()
        states, printed = read_states(bytes(output))
        return status, [] if enough.is_set() else states, printed

    def _files_named(self, lines: str, inside: bool) -> list[object]:
        """So that `source env.sh` runs again once that file has changed."""
        stamps: list[object] = []
        for word in re.findall(r"""[^\s;&|()<>"']+""", lines):
            path = os.path.expanduser(os.path.expandvars(word.replace("$PWD", ".")))
            with contextlib.suppress(Refusal, ValueError):
                stamps.append(_stamp(self._changes.source(path) if inside else self._changes.project / path))
        return stamps

    def _keys_in(self, state: ShellState) -> set[str]:
        settings, _ = self._configured()
        values = (value.strip() for name, value in state["value"].items() if is_key_variable(name, settings))
        return set(filter(is_secret, values))

    def _without_keys(self, lines: list[str], state: ShellState) -> list[str]:
        keys = self._configured()[1] | self._keys_in(state)
        return [line for line in lines if not any(key in line for key in keys)]


def _stamp(file: Path) -> tuple[Path, int] | None:
    return (file, file.stat().st_mtime_ns) if os.path.isfile(file) else None


def _startup_warning() -> str:
    return tr(
        f"Your shell's start-up files failed or took over {STARTUP_FILES_S:g} s, so commands may lack conda, "
        "module and your aliases. Have them skip what waits when there is no terminal, with `[ -t 0 ]`.",
        f"shell 启动文件出错或耗时超过 {STARTUP_FILES_S:g} 秒，命令可能无法使用 conda、module 和你的别名。"
        "请用 `[ -t 0 ]` 在没有终端时跳过会等待的步骤。",
    )


def _report_failed_init(prelude: Prelude, said: str, finished: bool) -> None:
    why = "a line failed" if finished else f"it exited early or took over {SHELL_INIT_S:g} s"
    cause = said or tr(why, "有一行出错" if finished else f"提前退出或超过 {SHELL_INIT_S:g} 秒")
    prelude.for_model.append(
        f"The user's shellInit setting failed ({said or why}), so this may have run in the wrong environment."
    )
    prelude.for_user.append(
        tr(
            f"shellInit failed ({cause}). Commands run without all of it; correct it in the settings.",
            f"shellInit 执行失败（{cause}）。命令所用的环境不完整，请在设置中修正。",
        )
    )
