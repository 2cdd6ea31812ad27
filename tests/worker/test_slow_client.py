"""A client that stops reading is dropped, holds up nobody, and catches up from the log."""

import json
import signal

from tests.support.driver import wait_for
from tests.support.terminal import Terminal
from zhiling_tui.worker.server import BACKLOG_LIMIT

PIECE = ("长篇大论，" * 7 + "\n\n") * 1000  # of many bytes, within a reply's limit of characters
# Well past the limit, since the socket's own buffer takes some. Reasoning is not sent back to the model.
PIECES = (BACKLOG_LIMIT + 2_000_000) // len(PIECE.encode())


def long_reply():
    deltas = [{"reasoning_content": PIECE}] * PIECES + [{"content": "The last words."}]
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": "stop"}]
    events = [json.dumps({"choices": [choice]}) for choice in choices] + ["[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events).encode()


def test_a_frozen_screen_is_dropped_and_catches_up(project, model, zhiling):
    gate = model.gate()
    model.script(lambda _: long_reply() if gate.wait(60) else None, "Still here.")
    with Terminal(project) as terminal:
        terminal.write("go\r")
        terminal.until(lambda: model.requests)
        session = zhiling.session
        terminal.process.send_signal(signal.SIGSTOP)
        gate.set()

        # A worker stays for as long as it has a client, so its end shows that it dropped this one.
        wait_for(lambda: session.owner() is None)
        assert session.log.stat().st_size > BACKLOG_LIMIT

        terminal.process.send_signal(signal.SIGCONT)
        terminal.sees("The last words.")
        terminal.write("and now?\r")
        terminal.sees("Still here.")
        assert terminal.screen.count("The last words.") == 1
