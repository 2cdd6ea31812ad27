"""What a command costs over a bare `sh -c true`, by project size. Run as `python -m benchmarks.commands`."""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from zhiling_tui.changes.store import Changeset
from zhiling_tui.cli.output import print_table
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.output import Output
from zhiling_tui.shell.sandbox import NoSandbox, Sandbox, open_sandbox

RUNS = 21


def make_project(folder: Path, files: int, sparse_bytes: int) -> Path:
    for number in range(files):
        path = folder / f"part{number // 100}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
    with (folder / "model.pt").open("wb") as model:
        model.truncate(sparse_bytes)
    return folder


async def median_ms(work: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        await work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


async def run_true(changes: Changeset, sandbox: Sandbox | None) -> None:
    job = Job("1", "true", changes, sandbox, dict(os.environ), Output(set()), changes.folder / "output")
    await job.run(lambda _: None)
    assert job.ok, job.report


async def main() -> None:
    bare = await median_ms(lambda: asyncio.to_thread(subprocess.run, ["sh", "-c", "true"]))
    rows = [["Project, with 10 files pending", "Probe, once", "Sandboxed", "Outside"]]
    for name, files, sparse in (("100 files", 100, 0), ("100,000 files and 50 GB", 100_000, 50 * 2**30)):
        with tempfile.TemporaryDirectory() as scratch:
            changes = Changeset(
                make_project(Path(scratch, "project"), files, sparse), Path(scratch, "changes")
            )
            for number in range(10):
                changes.write(f"part0/file{number}.py", b"changed = True\n")
            os.sync()
            start = time.perf_counter()
            sandbox = await open_sandbox(changes, dict(os.environ))
            row = [name, f"{1000 * (time.perf_counter() - start):.0f} ms"]
            for path in (sandbox, None):
                row.append(f"+{await median_ms(partial(run_true, changes, path)) - bare:.0f} ms")
            rows.append(row)
    print_table(rows)
    print(f"Over a bare `sh -c true` of {bare:.1f} ms; medians of {RUNS}.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except NoSandbox as reason:
        raise SystemExit(f"No sandbox to measure: {reason}") from None
