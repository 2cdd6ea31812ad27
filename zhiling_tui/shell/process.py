"""Running one command under the launcher, with no terminal and no input."""

import asyncio
import contextlib
import marshal
import os
import shutil
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_NOT_INTERACTIVE = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "EDITOR": "false",
    "VISUAL": "false",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",
    "MPLBACKEND": "Agg",
}
# Imported, not run as a script, so that its compiled form is cached.
_LAUNCH = "import sys; sys.path.append(sys.argv[2]); import zhiling_tui.shell.launcher.main as m; m.main()"
_PRELUDE_PIECE = 30_000  # characters; one variable holds at most 128 KB
_PACKAGE_ROOT = str(Path(__file__).parents[2])


@dataclass(frozen=True)
class Launch:
    """How the launcher is to set a command up. By default it runs on the real machine."""

    environment: dict[str, str]
    task: str = "outside"  # or a backend's name
    view: dict[str, Any] = field(default_factory=dict)  # what that backend needs, in plain values
    descriptors: Sequence[int] = ()  # that the launcher inherits
    streams: Sequence[int] = ()  # the user's own input, output, errors and terminal, in place of the pipe


class LaunchFailed(Exception):
    """The command did not start. The text is the system's reason."""


async def start_launcher(
    launch: Launch, output: int, **orders: object
) -> tuple[asyncio.subprocess.Process, socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", "-c", _LAUNCH, str(theirs.fileno()), _PACKAGE_ROOT),
            cwd="/",
            env=launch.environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[theirs.fileno(), *launch.descriptors, *launch.streams],
            start_new_session=True,
        )
    ours.setblocking(False)
    orders |= {"task": launch.task, "view": launch.view, "streams": list(launch.streams)}
    await asyncio.get_running_loop().sock_sendall(ours, marshal.dumps(orders))
    return process, ours


def with_prelude(command: str, prelude: str) -> tuple[str, dict[str, str]]:
    """The command, led by lines that travel in these variables, since any user can read its arguments."""
    if not prelude:
        return command, {}
    starts = range(0, len(prelude), _PRELUDE_PIECE)
    pieces = {f"ZHILING_PRELUDE_{start}": prelude[start : start + _PRELUDE_PIECE] for start in starts}
    # An alias counts only from the next line on. Otherwise the command keeps its line numbers.
    separator = "\n" if "shopt -s expand_aliases" in prelude else "; "
    joined = "".join(f"${name}" for name in pieces)
    return f'eval "unset ${{!ZHILING_PRELUDE_*}}; {joined}"{separator}{command}', pieces


async def run_process(
    command: str,
    folder: Path,
    launch: Launch,
    on_output: Callable[[bytes], None],
    stop: asyncio.Event,
    prelude: str = "",
    on_pid: Callable[[int], None] = lambda pid: None,
) -> int:
    """The shell's exit status, whoever still holds its output. `stop` ends all its descendants.

    `on_pid` is told which process the shell was, if it ran outside the sandbox.
    """
    loop = asyncio.get_running_loop()
    command, carried = with_prelude(command, prelude)
    orders = {
        "program": [shutil.which("bash") or "/bin/sh", "-c", command],
        "folder": str(folder),
        "environment": launch.environment
        | ({} if launch.streams else _NOT_INTERACTIVE)
        | carried
        | {"PWD": str(folder)},
    }
    with contextlib.ExitStack() as cleanup:
        reading, writing = os.pipe()
        cleanup.callback(os.close, reading)
        os.set_blocking(reading, False)
        try:
            process, control = await start_launcher(launch, writing, **orders)
        finally:
            os.close(writing)
        cleanup.enter_context(control)

        def read() -> bool:
            try:
                data = os.read(reading, 65536)
            except BlockingIOError:
                return False
            if data:
                on_output(data)
            else:
                loop.remove_reader(reading)
            return bool(data)

        loop.add_reader(reading, read)
        cleanup.callback(loop.remove_reader, reading)
        stopping = asyncio.create_task(stop.wait())
        cleanup.callback(stopping.cancel)
        await asyncio.wait([stopping, asyncio.create_task(process.wait())], return_when="FIRST_COMPLETED")
        with contextlib.suppress(OSError):
            control.shutdown(socket.SHUT_WR)
        status = await process.wait()
        for _ in range(16):  # what a pipe can hold, and no more: something may be writing on
            if not read():
                break
        with contextlib.suppress(OSError):
            reason, _, pid = control.recv(1000).partition(b"\0")
            if reason:
                raise LaunchFailed(reason.decode(errors="replace"))
            if pid:
                on_pid(int(pid))
        return status
