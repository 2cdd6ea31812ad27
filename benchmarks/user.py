"""What a user does at any of the programs. Times are those of `time.perf_counter`."""

import itertools
import math
import random
import time

from benchmarks import processes
from benchmarks.model import Answer, Model, tokens
from benchmarks.terminal import PATIENCE_S, Terminal

_MARK = "¶"  # starts what is typed; nothing else on a screen has it
_turns = itertools.count(1)


def first_key(terminal: Terminal) -> float:
    """When a key first shows. It is pressed again and again, since a program may drop early ones."""
    terminal.wait_for(terminal.takes_keys, "raw mode")
    pressed = 0.0

    def try_key() -> bool:
        nonlocal pressed
        if _MARK in terminal.last_frame()[1]:
            return True
        if time.perf_counter() - pressed > 0.05:
            pressed = terminal.press(_MARK)
        return False

    terminal.wait_for(try_key, "prompt")
    return terminal.shown(_MARK)


def ask(terminal: Terminal, model: Model, count: int, rate: float = math.inf, delay: float = 0) -> Answer:
    """Returns once the model has the request. Answers of one length differ only in their last word."""
    turn = next(_turns)
    answer = model.due = Answer(f"question {turn:04}", tokens(count, count, f"END{turn:04}"), rate, delay)
    terminal.shown(answer.question, terminal.press(f"\x1b[200~{answer.question}\x1b[201~"))
    time.sleep(0.15)  # a peer takes an earlier Enter for part of the paste
    terminal.press("\r")
    terminal.wait_for(lambda: answer.asked, "request")
    return answer


def read(terminal: Terminal, answer: Answer) -> float:
    """When the answer's end showed. The emulator waits for the program to finish, to leave it the CPU."""
    answer.over.wait(PATIENCE_S)
    processes.wait_until_calm()
    return terminal.shown(answer.last_word, answer.asked)


def type_keys(terminal: Terminal, count: int = 50) -> dict[str, float]:
    """About seven a second, out of step with any frame rate. Gives each state of the prompt, and its time."""
    pick, text, typed = random.Random(0), "", {}
    for key in [_MARK, *pick.choices("abcdefghijklmnopqrstuvwxyz", k=count - 1)]:
        time.sleep(pick.uniform(0.1, 0.2))
        text += key
        typed[text] = terminal.press(key)
    return typed


def echoes_ms(terminal: Terminal, typed: dict[str, float]) -> list[float]:
    """How long each key took to show. Empties the prompt afterwards."""
    times = [1000 * (terminal.shown(text, at) - at) for text, at in typed.items()]
    for _ in typed:
        terminal.press("\x7f")
        time.sleep(0.02)
    return times
