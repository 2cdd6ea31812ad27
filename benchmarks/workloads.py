"""The CPU time of real work on each backend, beside the same work with no sandbox; medians of 5."""

import asyncio
import os
import shlex
import shutil
import statistics
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from benchmarks import processes
from benchmarks.commands import BACKENDS, children_cpu_s, open_backend
from benchmarks.figures import Broken, Figures, Skipped
from zhiling_tui.changes.store import Changeset
from zhiling_tui.shell.process import Launch, run_process
from zhiling_tui.shell.sandbox import Sandbox

RUNS, MODULES, CALLS_PER_ROUND, ROUNDS = 5, 20, 100_000, 10
PYTHON = shlex.quote(sys.executable)
WORKLOADS = {
    "pytest": f"{PYTHON} -m pytest -q",
    "make, files of 200 lines": "make -B -C long",
    "make, files of 11 lines": "make -B -C short",
    "Computation": f"{PYTHON} -c 'sum(n * n for n in range(40_000_000))'",
}
TEST = """\
import json, pytest

@pytest.mark.parametrize("value", range(10))
def test_round_trip(tmp_path, value):
    (tmp_path / "data.json").write_text(json.dumps(value))
    assert json.loads((tmp_path / "data.json").read_text()) == value
"""
HEADERS = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
FUNCTION = """\
int print_multiples_of_{0}(char *text) {{
    int count = 0;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " "))
        if (atoi(word) % {0} == 0)
            count += printf("%s\\n", word) > 0;
    return count;
}}

"""
MAKEFILE = "CFLAGS = -O2\nlib.a: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(AR) rc $@ $^\n"
# Five calls at a time: on a pending file, on a real one, and on names that never come again.
MANY_CALLS = f"""\
import os, time
for round in range({ROUNDS}):
    for number in range({CALLS_PER_ROUND // 5}):
        name = f"new-{{round}}-{{number}}"
        os.stat("test_0.py")
        os.stat("test_1.py")
        os.path.exists(f"{{name}}/missing")
        os.close(os.open(name, os.O_CREAT))
        os.unlink(name)
    print()
time.sleep(1)
"""


def make_project(folder: Path) -> Changeset:
    """One file of each workload is pending."""
    (project := folder / "project").mkdir(parents=True)
    for number in range(MODULES):
        (project / f"test_{number}.py").write_text(TEST)
    for name, functions in (("short", 1), ("long", 25)):
        (project / name).mkdir()
        (project / name / "Makefile").write_text(MAKEFILE)
        source = HEADERS + "".join(FUNCTION.format(divisor) for divisor in range(2, 2 + functions))
        for number in range(MODULES):
            (project / name / f"part{number}.c").write_text(source)
    changes = Changeset(project, folder / "changes")
    for name in ("test_0.py", "short/part0.c", "long/part0.c"):
        changes.write(name, (project / name).read_bytes() + b"\n")
    return changes


async def cpu_s(
    command: str, project: Path, sandbox: Sandbox | None, on_output: Callable[[bytes], None] = lambda _: None
) -> float:
    """Of the launcher, which is also the tracer, and of all that it starts."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    run = sandbox.enter(environment) if sandbox else None
    before = children_cpu_s()
    launch = run.launch if run else Launch(environment)
    if status := await run_process(command, project, launch, on_output, asyncio.Event()):
        raise Broken(f"`{command}` ended with status {status}")
    used = children_cpu_s() - before
    if sandbox and run:
        sandbox.leave(run, keep=False)
    return used


async def compare(folder: Path) -> list[tuple[str, str, float]]:
    """The backends take turns, so that a busy moment falls on them all."""
    places: dict[str, tuple[Path, Sandbox | None]] = {}
    for name in ("native", *BACKENDS):
        changes = make_project(folder / name)
        sandbox = None if name == "native" else await open_backend(name, changes)
        if sandbox or name == "native":
            places[name] = changes.project, sandbox
    figures = []
    for workload, command in WORKLOADS.items():
        for project, _ in places.values():
            await cpu_s(command, project, None)  # for the caches that a project in use has
        rounds = [{name: await cpu_s(command, *place) for name, place in places.items()} for _ in range(RUNS)]
        figures.append((workload, "Native, CPU s", statistics.median(each["native"] for each in rounds)))
        for name in list(places)[1:]:
            ratio = statistics.median(each[name] / each["native"] for each in rounds)
            figures.append((workload, f"`{name}`, times native", ratio))
    return figures


async def tracer_memory_mb(folder: Path) -> list[float]:
    """After each round of calls."""
    changes, sizes = make_project(folder), []

    def sample(_: bytes) -> None:
        sizes.append(processes.memory_mb(only=processes.running("launcher.main")[0]))

    if sandbox := await open_backend("trace", changes):
        await cpu_s(f"{PYTHON} -c {shlex.quote(MANY_CALLS)}", changes.project, sandbox, sample)
    return sizes


def measure(_: Namespace) -> Figures:
    if not all(map(shutil.which, ("make", "cc"))):
        raise Skipped("it needs make and a C compiler.")
    with tempfile.TemporaryDirectory() as scratch:
        yield from asyncio.run(compare(Path(scratch).resolve()))
        if sizes := asyncio.run(tracer_memory_mb(Path(scratch, "memory").resolve())):
            yield f"The tracer after {CALLS_PER_ROUND:,} calls", "MB", sizes[0]
            yield f"The tracer after {CALLS_PER_ROUND * ROUNDS:,} calls", "MB", sizes[-1]
