"""What it costs to run `true`, beside a bare `sh -c true`, with ten files pending; medians of 21."""

import asyncio
import os
import resource
import statistics
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.figures import Figures
from zhiling_tui.changes.store import Changeset
from zhiling_tui.checks.recording import Recorder
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.shell.backend import NoSandbox
from zhiling_tui.shell.choose import open_sandbox
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.output import Output
from zhiling_tui.shell.sandbox import Sandbox

RUNS = 21
BACKENDS = ("overlay", "trace")


def make_project(folder: Path, files: int, sparse_bytes: int) -> Path:
    for number in range(files):
        path = folder / f"part{number // 100}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
    with (folder / "model.pt").open("wb") as model:
        model.truncate(sparse_bytes)
    return folder


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def median_ms(work: Callable[[], Awaitable[object]]) -> tuple[float, float]:
    """The time that passes, and the CPU time of this process and its children."""
    elapsed, cpu = [], []
    for _ in range(RUNS):
        start, cpu_start = time.perf_counter(), time.process_time() + children_cpu_s()
        await work()
        elapsed.append(time.perf_counter() - start)
        cpu.append(time.process_time() + children_cpu_s() - cpu_start)
    return 1000 * statistics.median(elapsed), 1000 * statistics.median(cpu)


def new_recorder(changes: Changeset) -> Recorder:
    """Of a session whose state lies beside the changes."""
    os.environ["XDG_STATE_HOME"] = str(changes.folder.with_name("state"))
    return Recorder(changes, SessionLog(SessionFiles.new(changes.project), []))


def new_job(command: str, recorder: Recorder, sandbox: Sandbox | None) -> Job:
    changes = recorder.changes
    return Job(
        "1", command, changes, recorder, sandbox, dict(os.environ), Output(set()), changes.folder / "out"
    )


async def run_true(recorder: Recorder, sandbox: Sandbox | None) -> None:
    job = new_job("true", recorder, sandbox)
    await job.run(lambda _: None)
    assert job.ok, job.report


async def open_backend(name: str, changes: Changeset) -> Sandbox | None:
    """None, with a note, on a host that does not allow it."""
    try:
        with patch.dict(os.environ, ZHILING_SANDBOX=name):
            return await open_sandbox(changes, dict(os.environ))
    except NoSandbox as reason:
        print(f"Left out: {reason}\n")
        return None


async def costs_ms(changes: Changeset) -> list[tuple[str, str, float]]:
    figures: list[tuple[str, str, float]] = []
    recorder = new_recorder(changes)

    async def add(name: str, work: Callable[[], Awaitable[object]]) -> None:
        elapsed, cpu = await median_ms(work)
        figures.extend([(name, "Start, ms", elapsed), (name, "Start, CPU ms", cpu)])

    await add("native", lambda: asyncio.to_thread(subprocess.run, ["sh", "-c", "true"]))
    await add("outside", partial(run_true, recorder, None))
    for name in BACKENDS:
        start = time.perf_counter()
        if sandbox := await open_backend(name, changes):
            self_test = 1000 * (time.perf_counter() - start)
            await add(name, partial(run_true, recorder, sandbox))
            figures.append((name, "Self-test, once, ms", self_test))
    return figures


def measure(_: Namespace) -> Figures:
    for name, files, sparse in (("100 files", 100, 0), ("100,000 files and 50 GB", 100_000, 50 * 2**30)):
        with tempfile.TemporaryDirectory() as scratch:
            changes = Changeset(
                make_project(Path(scratch, "project"), files, sparse), Path(scratch, "changes")
            )
            for number in range(10):
                changes.write(f"part0/file{number}.py", b"changed = True\n")
            os.sync()
            for way, column, value in asyncio.run(costs_ms(changes)):
                yield f"{name}: {way}", column, value
