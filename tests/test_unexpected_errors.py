"""A bug, wherever it strikes, is one line with the path of a log, and never a traceback."""

import subprocess
import sys

import pytest

from tests.support.driver import wait_for
from tests.support.terminal import Terminal
from zhiling_tui.base.paths import state_home
from zhiling_tui.sessions.store import SessionFiles


def with_bug(module, name, then="zhiling_tui"):
    """The program, in which one function divides by zero. A C library complains first."""
    bug = "lambda *_, **__: os.write(2, b'Stray') / 0"
    code = f"import os, runpy, {module}; {module}.{name} = {bug}; runpy.run_module('{then}')"
    return [sys.executable, "-P", "-c", code]


def told_calmly(shown):
    log = state_home() / "errors.log"
    assert "Traceback" not in shown and "Unexpected error (ZeroDivisionError)" in shown
    return str(log) in shown and "Traceback" in log.read_text()


def test_in_a_command(project):
    command = [*with_bug("zhiling_tui.cli.listings", "list_sessions"), "sessions"]
    ended = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert ended.returncode == 1 and told_calmly(ended.stderr)


def test_in_a_worker_as_a_turn_ends(project, model, zhiling):
    files = SessionFiles.new(project)
    files.folder.mkdir(parents=True)
    files.log.touch()
    command = with_bug("zhiling_tui.agent.subsessions", "SubSessions.end_abandoned", "zhiling_tui.worker")
    model.script("Hello.")
    with subprocess.Popen([*command, project, files.id], stdout=subprocess.DEVNULL):
        wait_for(files.owner)
        ended = zhiling.start("run", "hi", "--session", files.id).communicate(timeout=60)
    assert "Hello." in ended[0] and told_calmly(ended[1])


@pytest.mark.parametrize(
    "function", ["main_screen.MainScreen.action_cycle_mode", "workspace.Session.request"]
)
def test_on_the_screen(project, model, function):
    module, _, name = function.partition(".")
    command = with_bug(f"zhiling_tui.ui.{module}", name)
    with Terminal(project, command=command, size=(200, 30), ready="") as terminal:
        terminal.until(lambda: "f1 " in terminal.screen or "Unexpected" in terminal.screen)
        terminal.write("\x1b[Z")
        terminal.sees("errors.log")
        assert told_calmly(terminal.output.decode()) and b"Stray" not in terminal.output
