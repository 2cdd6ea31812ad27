"""Each program from outside, on a 120x40 terminal; CPU and memory are summed over all its processes."""

import time
from argparse import Namespace
from collections.abc import Iterator

from benchmarks import processes, user
from benchmarks.figures import Figures, p95
from benchmarks.model import Model
from benchmarks.programs import ZHILING, set_up
from benchmarks.terminal import Terminal

Rows = Iterator[tuple[str, float]]
IDLE_S = 10
CPU, ECHO, MEMORY = "CPU for 4,000 tokens at 400/s", "Key echo while streaming, p95", "Memory after streaming"


def start(terminal: Terminal, model: Model) -> Rows:
    yield "Launch to typing, ms", 1000 * (user.first_key(terminal) - terminal.launched)
    answer = user.ask(terminal, model, 150)
    yield "Launch to first request, with 150 ms before Enter, ms", 1000 * (answer.asked - terminal.launched)
    user.read(terminal, answer)


def idle(terminal: Terminal, _: Model) -> Rows:
    cpu, received = processes.cpu_s(), terminal.received
    time.sleep(IDLE_S)
    yield "Idle memory, MB", processes.memory_mb()
    yield "Idle output, B/s", (terminal.received - received) / IDLE_S
    yield "Idle CPU, %", 100 * (processes.cpu_s() - cpu) / IDLE_S


def stream(terminal: Terminal, model: Model) -> Rows:
    cpu, received = processes.cpu_s(), terminal.received
    answer = user.ask(terminal, model, 4000, 400)
    answer.over.wait()
    processes.wait_until_calm()
    yield f"{CPU}, s", processes.cpu_s() - cpu
    yield "Output for that stream, kB", (terminal.received - received) / 1000
    yield "Its last token is late by, ms", 1000 * (user.read(terminal, answer) - answer.ended)
    answer = user.ask(terminal, model, 4000, 400)  # again, so that typing is not in the figures above
    time.sleep(0.5)
    typed = user.type_keys(terminal)
    user.read(terminal, answer)
    yield f"{ECHO}, ms", p95(user.echoes_ms(terminal, typed))
    yield f"{MEMORY}, MB", processes.memory_mb()


def fresh_then_long(terminal: Terminal, model: Model) -> Rows:
    fresh = dict(stream(terminal, model))
    yield from fresh.items()
    for turn in range(100):
        answer = user.ask(terminal, model, 450 + turn)
        terminal.shown(answer.last_word, answer.asked)
    processes.wait_until_calm()
    for row, value in stream(terminal, model):
        yield f"After 100 turns: {row}", value
        if (name := row.rpartition(", ")[0]) in (CPU, ECHO, MEMORY):
            yield f"After 100 turns: {name}, over the fresh figure", value / fresh[row]


def flood_then_interrupt(terminal: Terminal, model: Model) -> Rows:
    answer = user.ask(terminal, model, 20_000)
    yield "20,000 tokens at once, s", user.read(terminal, answer) - answer.began
    user.ask(terminal, model, 4000, 400)
    time.sleep(1)
    terminal.last_frame()  # the emulator catches up before the clock starts
    pressed = terminal.press("\x1b")
    time.sleep(0.5)
    yield 'Escape to "Interrupted", ms', 1000 * (terminal.shown("nterrupted", pressed) - pressed)


def measure(options: Namespace) -> Figures:
    model = Model()
    for name, path in [("zhiling", ZHILING), *options.peer]:
        with set_up(model.url, name, path) as program:
            with program.launch() as terminal:
                list(start(terminal, model))  # fills the caches, and does not count
            for steps in ([start], [start, flood_then_interrupt], [start, idle, fresh_then_long]):
                with program.launch() as terminal:
                    for step in steps:
                        yield from ((row, name, value) for row, value in step(terminal, model))
