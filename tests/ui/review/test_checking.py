"""Review's header, and running a check on the accepted hunks."""

import pytest

from tests.support.driver import until
from tests.support.sandbox import skip_unless_ci

OLD = "".join(f"line {number}\n" for number in range(1, 21))
NEW = OLD.replace("line 2\n", "bad\n").replace("line 19\n", "good\n")


async def require_sandbox(user):
    if not (sandbox := await until(lambda: user.app.workspace.session.state.sandbox)).on:
        skip_unless_ci(f"no sandbox: {sandbox.reason}")


async def test_reject_a_hunk_and_check_again(backend, review, propose, project):
    propose("a.txt", OLD, NEW)
    (project / "test.sh").write_text("! grep -n bad a.txt\n")
    async with review() as user:
        await require_sandbox(user)
        await user.press("r")
        await user.sees("Command to run")
        await user.send("sh test.sh")
        await user.sees("2:bad", "esc close")
        await user.press("escape")
        await user.sees("✗ sh test.sh failed (exit 1) on exactly this")
        await user.press("n")
        await user.sees("but is stale: hunks were rejected in a.txt · r recheck")
        await user.press("r")
        await user.sees("sh test.sh passed", "esc close")
        await user.press("escape")
        await user.sees("✓ sh test.sh passed on exactly this")
        assert (project / "a.txt").read_text() == OLD
        (project / "test.sh").write_text("false\n")
        await user.sees("! sh test.sh passed, but is stale: test.sh changed since")


@pytest.mark.parametrize("backend", ["trace"], indirect=True)
async def test_a_status_that_may_hide_a_failure_gets_no_tick(backend, review, propose):
    propose("a.txt", OLD, NEW)
    async with review() as user:
        await require_sandbox(user)
        await user.press("r")
        await user.sees("Command to run")
        await user.send("false | cat")
        await user.sees("esc close")
        await user.press("escape")
        await user.sees("· false | cat exited 0 on exactly this")


async def test_a_check_can_be_left_found_again_and_stopped(backend, review, propose):
    propose("a.txt", OLD, NEW)
    async with review(size=(80, 24)) as user:
        await require_sandbox(user)
        await user.press("r")
        await user.sees("Command to run")
        await user.send("seq 700 702; sleep 60")
        await user.sees("701", "s stop")
        await user.press("escape")
        await user.sees("… seq 700 702; sleep 60 is running")
        await user.press("r")
        await user.sees("s stop", "701")
        await user.press("s")
        await user.sees("sleep 60 stopped", "701")
        await user.press("escape")
        await user.sees("did not finish")
