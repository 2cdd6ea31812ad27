"""The debug tail, in the real program on a pseudo-terminal: `python -m benchmarks.debug`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.model import ScriptedModel, call
from tests.support.terminal import Terminal
from zhiling_tui.cli.output import print_table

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


def arrival_ms(terminal: Terminal, text: str, start: float) -> float:
    """Until the bytes arrive. Emulating the screen would take longer than what is measured."""
    seen = b""
    while text.encode() not in seen:
        seen = seen[-100:] + os.read(terminal.master, 65536)
    return 1000 * (time.perf_counter() - start)


def memory_mb(terminal: Terminal) -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(terminal.process.pid)])) // 1024


def spread(times: list[float]) -> str:
    median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms"


def measure(terminal: Terminal, folder: Path) -> list[list[str]]:
    lines = []
    for number in range(20):
        time.sleep(0.13)
        start, word = time.perf_counter(), chr(0x4E00 + number) * 3
        with (folder / "a.log").open("a") as log:
            log.write(f"{word}\n")
        lines.append(arrival_ms(terminal, word, start))
    with (folder.parent / "huge").open("wb") as huge:
        for _ in range(1024):
            huge.write(b"H2 one line of a very large log\n" * 32768)
        huge.write(b"THE-END\n")
    start = time.perf_counter()
    (folder.parent / "huge").rename(folder / "huge.log")
    opened = arrival_ms(terminal, "THE-END", start)
    echoes, memory = [], []
    with subprocess.Popen([sys.executable, "-c", FLOOD, folder / "flood.log"]) as flood:
        while flood.poll() is None:
            letter, start = chr(0x5000 + len(echoes)), time.perf_counter()
            terminal.write(letter)
            echoes.append(arrival_ms(terminal, letter, start))
            memory.append(memory_mb(terminal))
            time.sleep(0.1)
    return [
        ["A line, from its write to the screen", spread(lines)],
        ["A 1 GB log, from its arrival to its last line", f"{opened:.0f} ms"],
        ["Key echo at 50,000 lines a second", spread(echoes)],
        ["Memory after 5 s and 20 s of that", f"{memory[len(memory) // 4]} MB, {memory[-1]} MB"],
    ]


def main() -> None:
    model = ScriptedModel()
    model.script(call("wait_for_debugger_log", steps="Run it.", hypotheses=["one", "two"]))
    with tempfile.TemporaryDirectory() as scratch:
        (project := Path(scratch, "project")).mkdir()
        homes = {"XDG_CONFIG_HOME": scratch, "XDG_STATE_HOME": scratch, "ZHILING_LANG": "en"}
        provider = {"ZHILING_BASE_URL": model.url, "ZHILING_MODEL": "scripted"}
        with Terminal(project, "--mode", "debug", size=(140, 40), **homes, **provider) as terminal:
            terminal.write("go\r")
            terminal.sees("Nothing yet")
            print_table(measure(terminal, project / ".zhiling" / "debug"))
        time.sleep(1)  # for the worker to end


if __name__ == "__main__":
    main()
