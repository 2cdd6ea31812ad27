import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.driver import User, until
from tests.support.terminal import Terminal
from zhiling_tui.base.paths import bundled
from zhiling_tui.demo.scratch import scratch_demo
from zhiling_tui.settings.schema import Settings
from zhiling_tui.ui.tour import TourApp

ORIGINAL = (bundled("demo") / "pendulum/pendulum.py").read_text()


class Newcomer(User):
    async def told(self, *steps):
        """Presses each key once the last row names it, with these words."""
        for key, _, words in (step.partition(" ") for step in steps):
            hint = f" {key}  {words}"
            await until(lambda hint=hint: hint in self.screen.splitlines()[-1], lambda: self.screen)
            if (
                key == "enter"
                and self.app.screen is self.app.workspace
                and self.app.workspace.session.state.requests
            ):
                await self.choose()
            else:
                await self.press({"↓": "down"}.get(key, key))


@contextlib.asynccontextmanager
async def touring():
    before = dict(os.environ)
    with scratch_demo(Settings(), pace=0) as script:
        async with TourApp(script).run_test(size=(140, 50)) as pilot:
            yield Newcomer(pilot), script.project
    assert not script.project.parent.exists() and dict(os.environ) == before


async def test_the_keys_that_it_names_lead_through_the_whole_tour(home):
    async with touring() as (user, project):
        source = project / "pendulum.py"
        await user.told("enter send")
        await user.sees("I am a script", "scripted demo")
        await user.told("f5 implement")
        await user.sees("One is bad")
        await until(lambda: user.app.hint[0])
        sandbox = user.app.workspace.session.state.sandbox.on
        if sandbox:
            await user.sees("All 4 tests pass")
        assert source.read_text() == ORIGINAL and not (project / "test_decay.py").exists()
        await user.told("ctrl+r review" if sandbox else "enter review")
        await user.told("n reject", "y accept", "y accept", "y accept")
        if sandbox:
            await user.told("r run the tests again")
            await until(lambda: user.app.hint[0] == "esc")
            await user.press("escape")
            await user.sees("✓ python", "passed on exactly")
        await user.told("enter apply")
        if not sandbox:
            await user.told("enter run it")
        await user.sees("All 4 tests pass", "4/4")
        await user.told("ctrl+n start")
        reviewed = source.read_text()
        assert "LENGTH_M = 0.994" in reviewed and "def decay_time" in reviewed
        await user.told("enter send", "enter review", "enter apply", "enter run the program")
        await user.sees("period=1.000 g=39.2", "falling")
        assert source.read_text().count("# ZHILING_DEBUG_HOOK") == 2
        await user.told("enter proceed", "enter review", "enter apply", "enter run the program")
        await user.told("↓ mark as fixed", "enter mark as fixed")
        await user.sees("g = 9.81")
        await user.told("ctrl+r review", "enter apply", "enter send")
        await user.sees("No hook is left on disk", "The swing dies away", "To start for real")
        await user.told("ctrl+r review", "enter apply")
        await user.sees("ctrl+q  leave")
        fix = "if a0 < 0 <= a1:  # rising only: once a period"
        assert source.read_text() == reviewed.replace("if a0 * a1 < 0:", fix)
        assert (project / "swing.png").read_bytes().startswith(b"\x89PNG")
    assert not list(home.iterdir())


async def test_off_the_path_and_with_no_sandbox_it_claims_nothing(monkeypatch):
    monkeypatch.setenv("ZHILING_SANDBOX", "off")
    async with touring() as (user, project):
        await user.sees("enter  send")
        await user.press("ctrl+c", "shift+tab")
        await user.send("hello")
        await user.sees("cannot read what you type", "needs plan mode")
        await user.told("enter send", "f5 implement")
        await user.sees("enter  review")
        await user.press("escape")
        await user.told("ctrl+r review")
        await user.sees("n  reject")
        await user.press("R", "enter")
        await user.told("enter send")
        await user.sees("enter  review")
        await user.choose("down", "down")
        await user.sees("Only the old tests ran")
        await user.told("ctrl+r review")
        await user.sees("n  reject")
        await user.press("R", "enter")
        await user.told("ctrl+n start", "enter send")
        await user.sees("enter  review")
        await user.choose("down", "down")
        await user.sees("The log lacks", "enter  review", "log · 0")
        await user.choose("down", "down", "down")
        await user.sees("does not show a right g")
        assert (project / "pendulum.py").read_text() == ORIGINAL


def test_the_command_that_it_names_at_the_end_runs_whether_or_not_it_is_on_the_path():
    advise = [sys.executable, "-c", "from zhiling_tui.demo.steps import how_to_start; print(how_to_start())"]
    for path, bare in ((str(Path(sys.executable).parent), True), ("/nowhere", False)):
        env = os.environ | {"PATH": path}
        command = subprocess.check_output(advise, env=env, text=True).split("`")[1]
        assert (command == "zhiling") == bare
        assert b"zhiling" in subprocess.check_output(f"{command} --version", shell=True, env=env).lower()


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [process] * (process / "cwd").readlink().is_relative_to(folder)
    return found


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="it looks for processes in /proc")
def test_the_first_screen_leads_there_and_back_and_a_hang_up_leaves_nothing(project, home, settings):
    own = settings("language: zh\n")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        Terminal(project, ready="先看演示", TMPDIR=scratch, ZHILING_LANG="") as terminal,
    ):
        for leave in (lambda: terminal.write("\x11"), lambda: terminal.process.send_signal(signal.SIGHUP)):
            terminal.sees("先看演示")
            assert not list(Path(scratch).glob("*demo*"))
            terminal.write("\r")
            terminal.sees("演示脚本", "发送这条消息")
            terminal.until(lambda: processes_in(scratch))
            leave()
        terminal.until(lambda: terminal.process.poll() is not None)
        assert not list(Path(scratch).glob("*demo*"))
        assert not processes_in(scratch)
    assert own.read_text() == "language: zh\n" and not list(home.rglob("*pendulum*"))
