"""The review, headless at 140x40: from a key to the painted screen, beside `git diff --no-index`."""

import asyncio
import os
import socket
import statistics
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from textual.events import Key

from benchmarks.figures import Figures, p95
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.changes.store import Changeset
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.app import ZhilingApp
from zhiling_tui.ui.review.screen import ReviewScreen
from zhiling_tui.worker import protocol as do

Files = dict[str, tuple[str, str]]  # the old and the new text of each
MOVES = 60
KEY_REPEAT_S = 0.03


def source(lines: int, every: int, salt: int = 0) -> tuple[str, str]:
    old = [f"value_{n} = compute({n}, name='item {salt}')  # step {n}\n" for n in range(lines)]
    new = [
        line.replace("compute", "derive") if n % every == every // 2 else line for n, line in enumerate(old)
    ]
    return "".join(old), "".join(new)


def many_files(count: int) -> Files:
    return {f"package_{n // 50}/module_{n}.py": source(100, 50, n) for n in range(count)}


def one_line() -> Files:
    half = "var a=1;" * 312_500
    return {"bundle.js": (f"{half}old(){half}", f"{half}new(){half}")}


def identical_lines() -> Files:
    return {"same.txt": ("same\n" * 100_000, ("same\n" * 49 + "other\n") * 2000)}


CASES: dict[str, Callable[[], Files]] = {
    "100 files": lambda: many_files(100),
    "1,000 files": lambda: many_files(1000),
    "10,000 lines, 200 hunks": lambda: {"big.py": source(10_000, 50)},
    "100,000 lines, 2,000 hunks": lambda: {"big.py": source(100_000, 50)},
    "one line of 5 MB": one_line,
    "100,000 identical lines": identical_lines,
}


def stage(folder: Path, files: Files) -> SessionFiles:
    session = SessionFiles.new(folder / "old")
    for path, texts in files.items():
        for side, text in zip(("old", "new"), texts, strict=True):
            (folder / side / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / side / path).write_text(text)
    changeset = Changeset(session.project, session.changes)
    with changeset.transaction():
        for path, (_, new) in files.items():
            changeset.write(path, new.encode())
    return session


def time_git(folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(["git", "diff", "--no-index", "old", "new"], cwd=folder, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def place(app: ZhilingApp) -> tuple[str, int] | None:
    screen = app.screen
    if isinstance(screen, ReviewScreen) and (document := screen.view.document):
        return document.change.path, screen.view.cursor
    return None


async def time_key(app: ZhilingApp, key: str) -> float:
    before, start = place(app), time.perf_counter()
    app.post_message(Key(key, None))
    while place(app) == before:
        await asyncio.sleep(0.001)
    painted = asyncio.Event()
    app.screen.call_after_refresh(painted.set)
    await painted.wait()
    return time.perf_counter() - start


async def time_review(session: SessionFiles, moves: int) -> tuple[float, list[float]]:
    app = ZhilingApp(session, load_configuration(session.project))
    async with app.run_test(size=(140, 40)) as pilot:
        await app.workspace.session.request(do.Rename("Benchmark"))
        await pilot.pause(0.3)
        first, steps = await time_key(app, "ctrl+r"), []
        for _ in range(moves):
            await asyncio.sleep(KEY_REPEAT_S)
            steps.append(await time_key(app, "J"))
        return first, steps


def measure(_: Namespace) -> Figures:
    with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as unused:
        os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CONFIG_HOME=f"{scratch}/config")
        os.environ.update(
            ZHILING_BASE_URL=f"http://127.0.0.1:{unused.getsockname()[1]}/v1", ZHILING_MODEL="never-asked"
        )
        for number, (name, make) in enumerate(CASES.items()):
            folder = Path(scratch, str(number)).resolve()
            session = stage(folder, make())
            git = min(time_git(folder) for _ in range(3))
            first, steps = asyncio.run(time_review(session, 0 if make is one_line else MOVES))
            yield name, "First screen, ms", 1000 * first
            yield name, "`git diff`, ms", 1000 * git
            yield name, "Ratio", first / git
            if steps:
                yield name, "Next hunk, median, ms", 1000 * statistics.median(steps)
                yield name, "Next hunk, p95, ms", 1000 * p95(steps)
