import os

from tests.support.driver import wait_for
from tests.support.terminal import Terminal


def test_keys_in_one_burst_each_reach_what_the_one_before_opened(project, model, zhiling):
    model.script("answer")
    with Terminal(project) as terminal:
        terminal.write("\x10auto\r")
        terminal.sees("auto-apply")
        assert not model.requests
        terminal.write("first\r")
        terminal.sees("answer")
        terminal.write("\x0crold\r")
        terminal.sees("─ old ─")
        terminal.write("\x0edraft after new")
        terminal.sees("New session", "│ draft after new")
    assert [session["title"] for session in zhiling.json("sessions")] == ["old"]


def test_escape_with_text_right_behind_it_interrupts(project, model):
    model.script(["so far", model.gate()], "stopped")
    with Terminal(project) as terminal:
        terminal.write("go\r")
        terminal.sees("so far")
        terminal.write("\x1bstop\r")
        terminal.sees("Interrupted", "stopped")


def test_closing_the_terminal_costs_neither_the_turn_nor_the_draft(project, model, zhiling):
    gate = model.gate()
    model.script(["so far", gate, " and the rest"])
    with Terminal(project) as terminal:
        terminal.write("go\r")
        terminal.sees("so far")
        terminal.write(b"a dr\xd6aft")
        wait_for(lambda: list(zhiling.session.folder.glob("draft.txt")) and "a draft" in terminal.screen)
        wait_for(lambda: (zhiling.session.folder / "draft.txt").read_text() == "a draft")
        os.close(terminal.master)
        terminal.process.wait(30)
    gate.set()
    with Terminal(project, "--continue") as terminal:
        terminal.sees("so far and the rest", "a draft")
