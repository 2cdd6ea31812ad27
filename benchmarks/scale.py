"""Long sessions and many of them, on a 120x40 terminal. An answer has about 200 tokens."""

import contextlib
import os
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import processes, user
from benchmarks.figures import Figures, Stalled
from benchmarks.model import Model, tokens
from benchmarks.programs import Program, set_up
from benchmarks.terminal import Terminal
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles

LAUNCHES, WAIT_S = 5, 10
LAST = "THE-END"


def store_session(project: Path, title: str, messages: int) -> None:
    files = SessionFiles.new(project)
    events: list[ev.Event] = [ev.Session(ev.LOG_VERSION, files.id, str(project), "agent"), ev.Titled(title)]
    for left in reversed(range(messages // 2)):
        answer = ev.Text("".join(tokens(200, left, f"Part {left}." if left else LAST)))
        question = ev.UserMessage(f"m{left}", f"Explain part {left}.", "agent")
        events += [question, ev.TurnStarted(), ev.Requested(), answer, ev.Replied(), ev.TurnEnded("done")]
    files.folder.mkdir(mode=0o700, parents=True)
    files.log.write_bytes(b"".join(map(ev.encode, events)))
    files.read_summary()  # writes it, as the session's worker would have


@contextlib.contextmanager
def stored(model: Model, sessions: int, messages: int) -> Iterator[Program]:
    with set_up(model.url) as program:
        os.environ["XDG_STATE_HOME"] = program.env["XDG_STATE_HOME"] = f"{program.env['HOME']}/state"
        for number in range(1, sessions + 1):
            store_session(program.project, f"Topic {number}", messages)
        yield program


def launch_ms(program: Program, text: str, *arguments: str) -> float:
    """Until both `text` and a typed key have shown."""
    with program.launch(*arguments) as terminal:
        return 1000 * (max(user.first_key(terminal), terminal.shown(text)) - terminal.launched)


def resize_ms(terminal: Terminal, columns: int, rows: int) -> float:
    """Until the screen's last change."""
    resized = terminal.resize(columns, rows)
    processes.wait_until_calm()
    terminal.shown(LAST, resized)
    changed, screen = terminal.last_frame()
    if LAST not in screen:
        raise Stalled(f"the resize lost the last message. The screen:\n{screen}")
    return 1000 * (changed - resized)


def refocus_ms(terminal: Terminal, key: str) -> float:
    pressed = terminal.press(f"\x1b[O\x1b[I{key}")
    processes.wait_until_calm()
    return 1000 * (terminal.shown(key, pressed) - pressed)


def in_use(program: Program, model: Model) -> dict[str, float]:
    with program.launch("--continue") as terminal:
        user.first_key(terminal)
        processes.wait_until_calm()
        resize = median(resize_ms(terminal, *size) for size in ((100, 30), (140, 45), (110, 36), (120, 40)))
        focus = median(refocus_ms(terminal, key) for key in "αβγδε")
        user.ask(terminal, model, 10, delay=WAIT_S + 5)
        time.sleep(1)
        cpu = processes.cpu_s()
        time.sleep(WAIT_S)
        return {
            "resize, ms": resize,
            "focus out, focus in and a key's echo, ms": focus,
            "CPU while waiting on the model, %": 100 * (processes.cpu_s() - cpu) / WAIT_S,
            "memory while waiting on the model, MB": processes.memory_mb(),
        }


def measure(_: Namespace) -> Figures:
    model = Model()
    with stored(model, 0, 0) as empty, stored(model, 1, 5000) as long, stored(model, 2000, 2) as many:
        launch_ms(empty, "New session")  # fills the caches
        for _ in range(LAUNCHES):  # in turn, so that a drifting machine moves all three alike
            base = launch_ms(empty, "New session")
            for row, value in (
                ("Empty start, ms", base),
                ("Opening 5,000 messages, ms", launch_ms(long, LAST, "--continue")),
                ("Listing 2,000 sessions, ms", launch_ms(many, "Topic 2000")),
            ):
                yield row, "Result", value
                yield row, "Over the empty start", value / base
    for messages in (2, 2000, 5000):
        with stored(model, 1, messages) as program:
            for row, value in in_use(program, model).items():
                yield f"{messages:,} messages: {row}", "Result", value
