"""What following the disk costs, and a random walk that stops if the view is wrong or anything is lost."""

import asyncio
import os
import resource
import statistics
import tempfile
import time
import traceback
from argparse import Namespace
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from unittest.mock import patch

from benchmarks.commands import RUNS, make_project, run_true
from benchmarks.figures import Broken, Figures, Skipped
from tests.support.driver import Engine
from tests.support.model import ScriptedModel
from tests.view import trees
from tests.view.engines import close_engine, open_engine, why_no_sandbox
from tests.view.walk import Walk
from zhiling_tui.base.files import remove_layers
from zhiling_tui.changes.store import blobs
from zhiling_tui.sessions.store import SessionFiles

STEPS_PER_WALK = 50


def cpu_seconds() -> float:
    """Of this process, and of the children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def cpu_ms(work: Callable[[], Awaitable[object]], runs: int = 1) -> float:
    times = []
    for _ in range(runs):
        start = cpu_seconds()
        await work()
        times.append(1000 * (cpu_seconds() - start))
    return statistics.median(times)


async def run_command(engine: Engine, command: str = "true") -> None:
    """A whole turn: the user's message, the model's call, the command, and the model's answer."""
    result = await engine.shell(command)
    if "Exit status 0" not in result:
        raise Broken(result)


async def command_alone(engine: Engine) -> None:
    """As its tool call runs it: the disk is followed before and after."""
    agent = engine.agent
    await agent.review.announce()
    await run_true(
        agent.jobs.shell.recorder, await agent.jobs.shell.sandbox(agent.runtime.configuration.environment)
    )
    await agent.review.announce()


async def costs_ms(project: Path, model: ScriptedModel, pending: int) -> dict[str, float]:
    files = SessionFiles.new(make_project(project, pending, 0))
    engine = await open_engine(files, model)
    try:
        if reason := await why_no_sandbox(engine):
            raise Skipped(f"there is no sandbox to measure: {reason}")
        await run_command(engine, "sed -i s/value/changed/ part*/*.py")
        if len(engine.pending) != pending:
            raise Broken(f"{len(engine.pending)} files are pending, not {pending}")
        os.sync()
        costs = {
            "The next turn with a command, CPU ms": await cpu_ms(lambda: run_command(engine)),
            "Later turns with a command, CPU ms": await cpu_ms(lambda: run_command(engine), RUNS),
            "The command alone, CPU ms": await cpu_ms(lambda: command_alone(engine), RUNS),
            "Following the disk, CPU ms": await cpu_ms(engine.agent.review.announce, RUNS),
        }
        await close_engine(engine)
        engine = await open_engine(files, model)
        costs["The first such turn after a restart, CPU ms"] = await cpu_ms(lambda: run_command(engine))
        return costs
    finally:
        await close_engine(engine)
        remove_layers(files.changes)


def walk(model: ScriptedModel, seed: int, steps: int) -> Counter[str]:
    """Odd seeds keep their state on another file system, if there is one."""
    apart = "/dev/shm" if seed % 2 and os.access("/dev/shm", os.W_OK) else None
    with (
        tempfile.TemporaryDirectory() as project,
        tempfile.TemporaryDirectory(dir=apart) as state,
        patch.dict(os.environ, XDG_STATE_HOME=state),
        patch.object(blobs, "LARGE", trees.LARGE),
    ):
        walker = Walk(Path(project).resolve(), model, seed)
        try:
            asyncio.run(walker.run(steps))
        except Exception:
            raise Broken(traceback.format_exc()) from None
        return walker.counts


def measure(options: Namespace) -> Figures:
    model, counts = ScriptedModel(), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CONFIG_HOME=f"{scratch}/config")
        os.environ.update(ZHILING_BASE_URL=model.url, ZHILING_MODEL="scripted")
        for pending in (100, 5000):
            project = Path(scratch, str(pending)).resolve()
            for column, value in asyncio.run(costs_ms(project, model, pending)).items():
                yield column, f"{pending:,} files pending", value
        for seed, done in enumerate(range(0, options.steps, STEPS_PER_WALK)):
            counts += walk(model, seed, min(STEPS_PER_WALK, options.steps - done))
    for name, count in counts.items():
        yield f"Walk: {name}", "Count", count
    model.close()
