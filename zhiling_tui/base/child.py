"""Running a Python module in a process of its own, which can hang or crash without harm.

`child_process` is for the event loop, and `child_lines` for a thread. Either way the child leads its own
process group, which is killed when the caller leaves.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Generator
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from asyncio.subprocess import Process

_GRACE_S = 5
_POLL_MS = 20


def child_command(module: str, *flags: str, seconds: float | None) -> list[str]:
    """A command that calls the module's `main`, and finds our libraries wherever they were installed.

    The child ends itself soon after `seconds`, in case its parent is no longer there to kill it.
    """
    roots = [str(Path(__file__).parents[2]), str(Path(msgspec.__file__).parents[1]), *sys.path[1:]]
    alarm = 0 if seconds is None else int(seconds) + _GRACE_S
    code = (
        f"import signal, sys; signal.alarm({alarm}); sys.path += {[*filter(os.path.isabs, roots)]!a}; "
        f"from {module} import main; sys.exit(main())"
    )
    return [sys.executable, "-I", *flags, "-X", "utf8", "-c", code]


def bare_environment(*names: str) -> dict[str, str]:
    """These variables, and the one that a Python from an environment module may need to start."""
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", *names) if name in os.environ}


@contextlib.asynccontextmanager
async def child_process(*command: str | Path, **options: Any) -> AsyncIterator["Process"]:
    """A running child with pipes for its input and output. `options` are those of `Popen`."""
    import asyncio  # slow to load, and the children themselves import this module

    child = await asyncio.create_subprocess_exec(*command, **(_usual_options() | options))
    try:
        yield child
    finally:
        if child.returncode is None:
            _kill_group(child.pid)
        await child.communicate()


def child_lines(
    command: list[str], request: bytes, seconds: float, stop: threading.Event | None = None, **options: Any
) -> Generator[bytes, None, None]:
    """Send a child its request, and yield each line that it writes. `options` are those of `Popen`.

    Raises TimeoutError after `seconds`, InterruptedError once `stop` is set, and CalledProcessError if the
    child fails.
    """
    deadline, partial = time.monotonic() + seconds, b""
    with subprocess.Popen(command, **(_usual_options() | options)) as child:
        assert child.stdin and child.stdout
        try:
            with contextlib.suppress(BrokenPipeError), child.stdin:
                child.stdin.write(request)
            while data := _next_output(child.stdout.fileno(), deadline, stop):
                *lines, partial = (partial + data).split(b"\n")
                yield from lines
            if child.wait():
                raise subprocess.CalledProcessError(child.returncode, command)
            if partial:
                yield partial
        finally:
            if child.returncode is None:
                _kill_group(child.pid)


def _next_output(descriptor: int, deadline: float, stop: threading.Event | None) -> bytes:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    while not (stop and stop.is_set()):
        if time.monotonic() > deadline:
            raise TimeoutError
        if poller.poll(_POLL_MS):
            return os.read(descriptor, 2**16)
    raise InterruptedError


def _usual_options() -> dict[str, Any]:
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": DEVNULL}
    return {**pipes, "env": bare_environment(), "start_new_session": True}


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
