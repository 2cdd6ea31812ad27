"""What `shellInit: conda activate base` adds to `true`; medians of 21. Needs `conda` on PATH."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import time
from argparse import Namespace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.commands import BACKENDS, median_ms, open_backend
from benchmarks.figures import Figures
from zhiling_tui.changes.store import Changeset
from zhiling_tui.settings.schema import Settings
from zhiling_tui.shell.process import Launch, run_process
from zhiling_tui.shell.sandbox import Sandbox
from zhiling_tui.shell.setup import ShellSetup

SETTINGS = Settings(shell_init="conda activate base")


async def run(changes: Changeset, sandbox: Sandbox | None, setup: ShellSetup | None) -> None:
    command = '[ "$CONDA_DEFAULT_ENV" = base ]' if setup else "true"
    environment, script, stop, output = dict(os.environ), "", asyncio.Event(), bytearray()
    if setup:
        prelude = await setup.prelude(sandbox, environment, stop)
        environment, script = prelude.environment, prelude.script
    entered = sandbox.enter(environment) if sandbox else None
    launch = entered.launch if entered else Launch(environment)
    status = await run_process(command, changes.project, launch, output.extend, stop, script)
    if sandbox and entered:
        sandbox.leave(entered)
    assert status == 0, output


async def costs_ms(changes: Changeset) -> list[tuple[str, str, float]]:
    figures = []
    for name in ("outside", *BACKENDS):
        sandbox = await open_backend(name, changes) if name in BACKENDS else None
        if name in BACKENDS and not sandbox:
            continue
        setup, start = ShellSetup(changes, lambda: (SETTINGS, set())), time.perf_counter()
        await run(changes, sandbox, setup)
        first = 1000 * (time.perf_counter() - start)
        bare, bare_cpu = await median_ms(partial(run, changes, sandbox, None))
        later, later_cpu = await median_ms(partial(run, changes, sandbox, setup))
        figures += [
            (name, "First command, ms", first),
            (name, "Added later, ms", later - bare),
            (name, "Added later, CPU ms", later_cpu - bare_cpu),
        ]
    return figures


def measure(_: Namespace) -> Figures:
    if not (conda := shutil.which("conda")):
        print("Left out: there is no conda on PATH\n")
        return
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, HOME=home, CONDA_EXE=conda):
        subprocess.run([conda, "init", "bash", "--quiet"], check=True, capture_output=True)
        (project := Path(home, "project")).mkdir()
        yield from asyncio.run(costs_ms(Changeset(project, Path(home, "changes"))))
