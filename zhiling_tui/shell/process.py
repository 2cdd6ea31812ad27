"""Running one command with no terminal, no input and a time limit."""

import asyncio
import contextlib
import os
import shutil
import signal
from collections.abc import Callable
from pathlib import Path

_NOT_INTERACTIVE = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "false", "GIT_TERMINAL_PROMPT": "0"}


async def run_command(
    command: str,
    folder: Path,
    environment: dict[str, str],
    timeout: float,
    on_output: Callable[[bytes], None],
) -> int | None:
    """The exit status, or None after the timeout."""
    process = await asyncio.create_subprocess_exec(
        shutil.which("bash") or "/bin/sh",
        "-c",
        command,
        cwd=folder,
        env=environment | _NOT_INTERACTIVE,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    try:
        async with asyncio.timeout(timeout):
            while data := await process.stdout.read(65536):
                on_output(data)
            return await process.wait()
    except TimeoutError:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
