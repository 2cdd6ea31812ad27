"""The debug log's tail, in the real program on a 140x40 terminal."""

import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import processes, user
from benchmarks.figures import Figures, p95
from benchmarks.programs import set_up
from benchmarks.terminal import Terminal
from tests.support.model import ScriptedModel, call

FLOOD = """
import json, sys, time
log, start, n = open(sys.argv[1], "a"), time.time(), 0
while time.time() - start < 20:
    line = json.dumps({"hypothesis": "H1", "location": "a.py:1", "data": {"n": n}, "timestamp": time.time()})
    log.write((line + "\\n") * 500)
    log.flush()
    n += 500
    time.sleep(max(0, start + n / 50_000 - time.time()))
"""


def follow(terminal: Terminal, folder: Path) -> Iterator[tuple[str, float]]:
    lines = []
    for number in range(20):
        time.sleep(0.13)
        start, word = time.perf_counter(), chr(0x4E00 + number) * 3
        with (folder / "a.log").open("a") as log:
            log.write(f"{word}\n")
        lines.append(1000 * (terminal.shown(word) - start))
    yield "A line, from its write to the screen, median, ms", median(lines)
    yield "A line, from its write to the screen, p95, ms", p95(lines)
    with (folder.parent / "huge").open("wb") as huge:
        for _ in range(1024):
            huge.write(b"H2 one line of a very large log\n" * 32768)
        huge.write(b"THE-END\n")
    start = time.perf_counter()
    (folder.parent / "huge").rename(folder / "huge.log")
    yield "A 1 GB log, from its arrival to its last line, ms", 1000 * (terminal.shown("THE-END") - start)
    with subprocess.Popen([sys.executable, "-c", FLOOD, folder / "flood.log"]):
        time.sleep(5)
        yield (
            "The screen's memory after 5 s of 50,000 lines a second, MB",
            processes.memory_mb(terminal.process.pid),
        )
        typed = user.type_keys(terminal, 80)
    yield "The same after 20 s, MB", processes.memory_mb(terminal.process.pid)
    echoes = user.echoes_ms(terminal, typed)
    yield "Key echo meanwhile, median, ms", median(echoes)
    yield "Key echo meanwhile, p95, ms", p95(echoes)


def measure(_: Namespace) -> Figures:
    model = ScriptedModel()
    model.script(call("wait_for_debugger_log", steps="Run it.", hypotheses=["one", "two"]))
    with set_up(model.url) as program, program.launch("--mode", "debug", size=(140, 40)) as terminal:
        user.first_key(terminal)
        terminal.press("go\r")
        terminal.shown("Nothing yet")
        for row, value in follow(terminal, program.project / ".zhiling" / "debug"):
            yield row, "Result", value
