"""The line that ends a turn says what happened, whatever the model says."""

import pytest

from tests.support.model import call
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.sessions import events as ev

WRITE = call("write_file", path="a.txt", content="a\n")
TEST = call("run_shell", command="test -f a.txt")
LS = call("run_shell", command="ls")


def receipts(engine):
    return [receipt.text for receipt in engine.events(ev.Receipt)]


async def test_commands_before_and_after_the_last_edit(sandboxed):
    await sandboxed.results(WRITE, TEST, LS)
    await sandboxed.results(TEST, call("write_file", path="b.txt", content="b\n"), LS)
    await sandboxed.shell("mkdir new; echo c > new/c.txt")
    await sandboxed.shell("test -f missing")
    assert receipts(sandboxed) == [
        "1 file changed (a.txt) · 2 commands run: test -f a.txt passed after the last edit",
        "1 file changed (b.txt) · 2 commands run: test -f a.txt passed, but before the last edit",
        "1 file changed (new/c.txt) · 1 command run, none after the last edit",
        "nothing changed · 1 command run: test -f missing failed (exit 1)",
    ]


async def test_build_output_that_the_user_applied_is_not_the_next_turns_work(sandboxed):
    await sandboxed.shell("mkdir node_modules; echo x > node_modules/a.js")
    assert (await sandboxed.agent.review.apply(["node_modules/"], None, False)).files
    await sandboxed.turn("I've changed it.")
    assert receipts(sandboxed)[-1] == "nothing changed · no commands run"


@pytest.mark.parametrize("backend", ["off"], indirect=True)
async def test_claims_edits_taken_back_and_commands_outside(backend, engine):
    engine.agent.permissions.turn = Allowed(shell=True)
    await engine.turn("I've changed it.")
    await engine.turn("It is so.", mode="ask")
    await engine.results(WRITE, call("delete_file", path="a.txt"))
    await engine.results(WRITE, TEST)
    await engine.shell("echo b > b.txt")
    assert receipts(engine) == [
        "nothing changed · no commands run",
        "nothing changed · no commands run",
        "1 file changed (a.txt) · 1 command run: test -f a.txt failed (exit 1) without the pending changes",
        "1 file changed (b.txt) · 1 command run, none after the last edit",
    ]


def test_it_covers_a_turn_that_waited_and_was_applied(zhiling, model):
    model.script([WRITE], [call("ask_user", question="Go on?")], "Done.")
    assert "changed" not in zhiling("run", "go", status=3).stderr
    result = zhiling("reply", "yes", "--apply")
    assert "1 file changed (a.txt) · no commands run\n" in result.stderr and result.stdout == "Done.\n"
