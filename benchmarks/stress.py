"""Kills at seeded points, full disks, and eight sessions at once. It stops if anything is lost."""

import contextlib
import itertools
import os
import random
import re
import signal
import tempfile
import time
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import processes, user
from benchmarks.figures import Broken, Figures
from benchmarks.terminal import Terminal
from benchmarks.trial import FILES, LAST_WORD, PROMPT, Trial, require, require_calm, trial, wait_for
from tests.support.model import call
from zhiling_tui.base.paths import config_home
from zhiling_tui.board.store import read_cards
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles, list_sessions
from zhiling_tui.settings.save import save_value

APPLY, TURN = 4, [0, 1, 1, 2, 3]  # steps of the work; the second, with its edits, counts twice
# Whom to kill, what the user is at, and in which steps.
KILLS = [
    *[("worker", "client", TURN), ("worker", "client", [APPLY])] * 2,
    ("worker", "screen", TURN),
    ("launcher", "client", [2]),
    *((front, front, steps) for front in ("client", "screen") for steps in (TURN, [APPLY])),
]
OUTSIDE = "After the work"  # such a kill is checked too, and then made up for
MOST_TRIES = 30


def phase(session: SessionFiles | None) -> str:
    if session and (session.changes / "journal.json").exists():
        return "In an apply"
    state = session.fold(session.read().events) if session else None
    if not state or state.turn_started is None:
        return OUTSIDE
    if running := next(iter(state.open_calls.values()), None):
        return "In a command" if running.name == "run_shell" else "In an edit"
    return "Streaming"


def time_the_work() -> list[float]:
    """How long each step takes: from each of the turn's four requests to the next, and then the apply."""

    def when(happened: Callable[[], bool]) -> float:
        return wait_for(lambda: happened() and time.monotonic(), "a step")

    with trial() as it:
        client = it.start("run", PROMPT)
        times = [when(lambda step=step: len(it.model.requests) > step) for step in range(APPLY)]
        times.append(when(lambda: phase(it.session) == OUTSIDE))
        it.finish(client)
        require(len(it.pending(it.session)) > FILES, "the command's work is not pending: is there a sandbox?")
        client, journal = it.start("apply"), it.session.changes / "journal.json"
        began, ended = when(journal.exists), when(lambda: not journal.exists())
        it.finish(client)
    return [*(end - start for start, end in itertools.pairwise(times)), ended - began]


def begin_on_screen(terminal: Terminal, step: int) -> None:
    user.first_key(terminal)
    terminal.press("\x15")
    if step != APPLY:
        terminal.press(f"{PROMPT}\r")
    else:
        terminal.shown("notes.txt", terminal.press("\x12"))
        terminal.shown("y accept")
        time.sleep(1)  # keys that decide wait until a change has been on screen
        terminal.shown("not opened", terminal.press("\r"))
        terminal.press("\x1b[A\r")


def kill_once(it: Trial, victim: str, front: str, step: int, delay: float) -> list[str]:
    """Returns where the kill landed; nothing if it came too late."""
    new, shown = None, ""
    if step == APPLY:
        it.run("run", PROMPT)
        new = it.old | it.pending(it.session)
    with contextlib.ExitStack() as stack:
        if front == "screen":
            terminal = stack.enter_context(it.program.launch("--continue"))
            begin_on_screen(terminal, step)
            process = terminal.process
        else:
            process = it.start("apply") if new else it.start("run", "--json", PROMPT)
        if new:
            wait_for((it.session.changes / "journal.json").exists, "the journal")
        else:
            wait_for(lambda: len(it.model.requests) > step, "the request")
        word = {"worker": "zhiling_tui.worker", "launcher": "launcher.main"}.get(victim)
        time.sleep(delay)
        if not (pids := processes.running(word) if word else [process.pid] * (process.poll() is None)):
            return []
        try:
            os.kill(pids[0], signal.SIGKILL)
        except ProcessLookupError:
            return []
        landed = ["Times", phase(it.session)]
        if front == "client":
            shown = it.finish(process)
        if new and victim == "worker":
            found = it.on_disk()
            require(all(found.get(path) in (it.old.get(path), new[path]) for path in new), "a file is torn")
            landed += ["Half applied"] * (found not in (it.old, new))
            it.open_another_session()
            it.require_on_disk(it.old, new, when="in another session")
        elif (victim, front) == ("worker", "screen"):
            terminal.wait_for(lambda: processes.running(word) != pids, "new worker")
            wait_for(lambda: phase(it.session) == OUTSIDE, "the turn's end")
            terminal.shown("STILL-HERE", terminal.press("again\r"))
            require_calm(terminal.last_frame()[1])
        elif victim == front:
            wait_for(lambda: not it.session.owner(), "the worker's end")
            it.require_on_disk(new or it.old, when="with nobody watching")
            said = "".join(event.text for event in it.session.read().events if isinstance(event, ev.Text))
            require(said.endswith(LAST_WORD), "the turn did not go on")
        it.check(shown, new)
    return landed


def kills(count: int) -> Figures:
    spans, pick, landings = time_the_work(), random.Random(0), defaultdict(Counter)
    for number, (victim, front, steps) in enumerate(itertools.islice(itertools.cycle(KILLS), count)):
        landed, tries = [OUTSIDE], itertools.count()
        while OUTSIDE in landed:
            require(next(tries) < MOST_TRIES, f"no kill of the {victim} falls within the work")
            delay = pick.uniform(0, spans[step := pick.choice(steps)])
            with named(f"kill {number}, of the {victim}, {delay:.3f} s into step {step}"), trial() as it:
                if landed := kill_once(it, victim, front, step, delay):
                    landings[f"Killed the {victim}"].update(landed)
            landed = landed or [OUTSIDE]
    for row, counts in landings.items():
        for column in (
            "Times",
            OUTSIDE,
            "Streaming",
            "In an edit",
            "In a command",
            "In an apply",
            "Half applied",
        ):
            yield row, column, counts[column]


@contextlib.contextmanager
def named(case: str) -> Iterator[None]:
    try:
        yield
    except Broken as error:
        raise Broken(f"{case}: {error}") from None


@contextlib.contextmanager
def full(folder: Path, pages_left: int) -> Iterator[None]:
    with tempfile.TemporaryFile(dir=folder, buffering=0) as ballast:
        with contextlib.suppress(OSError):
            while True:
                ballast.write(bytes(2**20))
        ballast.truncate(ballast.tell() - 4096 * pages_left)
        yield


def fill_once(it: Trial, disk: Path, work: str, pages_left: int) -> str:
    """Returns what the user was told."""
    if work == "settings":
        file = (config_home() if disk.name == "home" else disk / ".zhiling") / "settings.yaml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(before := "# mine\n" * 1000)
        try:
            with full(disk, pages_left):
                save_value(file, ["mouse"], False)
        except OSError as error:
            require(file.read_text() == before and len(os.listdir(file.parent)) == 1, "the settings are torn")
            return str(error)
        finally:
            save_value(file, ["mouse"], True)
            require(file.read_text() == f"{before}mouse: true\n", "the settings are lost")
        return ""
    if work in ("turn", "command"):
        client = it.start("run", "--json", PROMPT)
        wait_for(lambda: len(it.model.requests) > (work == "command"), "the request")
        with full(disk, pages_left):
            told = it.finish(client)
        require("No space left" in told or pages_left or disk.name == "project", "the user was not told")
        it.check(told)
        return told
    it.run("run", PROMPT)
    new = it.old | it.pending(it.session)
    if work == "undo":
        it.run("apply")
    wait_for(lambda: not it.session.owner(), "the worker's end")
    before, after = (new, it.old) if work == "undo" else (it.old, new)
    with full(disk, pages_left):
        told = it.finish(client := it.start(work))
        it.require_on_disk(before if client.returncode else after, when=f"after “{told}”")
    place = str(disk) if disk.name == "home" else "part|notes|made"
    require(not client.returncode or re.search(f"({place}).*: No space left", told), f"which disk? {told}")
    if work == "apply":
        it.check(new=new)
    elif client.returncode:
        it.run("undo")
    it.require_on_disk(it.old, when="with room again")
    return told


def full_disks() -> Figures:
    for disk, row in (("home", "Filled the state's disk"), ("project", "Filled the project's disk")):
        told = []
        for work, left in itertools.product(
            ("turn", "command", "apply", "undo", "settings"), (0, 1, 20, 200)
        ):
            with named(f"the {disk} with {left} pages left, in the {work}"), trial(disk) as it:
                told.append(fill_once(it, it.project.with_name(disk), work, left))
        yield row, "Times", len(told)
        yield row, "Refused", sum("No space left" in each for each in told)


def eight_at_once(it: Trial) -> int:
    """Six change a line each of one file, and two more the same line. Returns how many were refused."""
    (it.project / "shared.txt").write_text("".join(f"line {n}\n\n\n" for n in range(7)))
    old = it.on_disk()
    for n in range(8):
        edit = call("edit_file", path="shared.txt", old=f"line {min(n, 6)}", new=f"session {n}")
        card = call("update_board", action="add", title=f"Card {n}")
        it.model.tasks[f"task {n}"] = [[edit, card, call("run_shell", command=f"echo {n} > own{n}")], "Done."]
    for client in [it.start("run", f"task {n}") for n in range(8)]:
        it.finish(client)
    ids = {int(summary.title[-1]): summary.id for summary in list_sessions(it.project)}
    require(len(ids) == len(read_cards(it.project)) == 8, "a session or its card is missing")
    applies = {n: it.start("apply", "--session", id) for n, id in ids.items()}
    refused = [n for n, client in applies.items() if "conflict" in it.finish(client)]
    require(refused in ([6], [7]), f"refused: {refused}")
    require(len(it.pending(SessionFiles(it.project, ids.pop(refused[0])))) == 2, "the refused change is lost")
    shared = "".join(f"session {n}\n\n\n" for n in sorted(ids))
    it.require_on_disk(old | {"shared.txt": shared} | {f"own{n}": f"{n}\n" for n in ids}, when="applied")
    for client in [it.start("undo", "--session", id) for id in ids.values()]:
        it.finish(client)
    it.require_on_disk(old, when="undone")
    return len(refused)


def measure(options: Namespace) -> Figures:
    processes.keep_mounts_private()
    yield from kills(options.kills)
    yield from full_disks()
    with named("eight sessions"), trial() as it:
        yield "Eight sessions at once", "Refused", eight_at_once(it)
