"""Files that cannot be read cost a command none of its other work. Root steps down for these tests."""

import subprocess
import sys

import pytest

from tests.support.model import call
from tests.support.unprivileged import step_down
from tests.view.files import make, outcome_of, run, snapshot


@pytest.fixture
def unprivileged(sandboxed, project, tmp_path):
    """Runs the installed command, and returns all that it printed."""

    def start(*command):
        return subprocess.run(
            command,
            cwd=project,
            preexec_fn=step_down,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def zhiling(*arguments):
        done = start(sys.executable, "-P", "-m", "zhiling_tui", *arguments)
        assert "Traceback" not in done.stderr and "Unexpected error" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    (tmp_path / "closed").touch(0)
    assert start("cat", tmp_path / "closed").returncode != 0
    return zhiling


@pytest.mark.parametrize(
    ("prepare", "command", "named"),
    [
        ("chmod 000 d/locked", "rm -rf d", "d/locked"),
        ("chmod 000 d/locked", "rm -f d/locked", "d/locked"),
        ("chmod 200 d/locked", "rm -f d/locked; echo new > d/locked", "d/locked"),
        ("true", "echo new > made; chmod 000 made", "made"),
        ("true", "mkdir made; echo new > made/file; chmod 000 made", "made"),
    ],
)
def test_the_rest_is_pending_and_the_file_is_named(unprivileged, project, model, prepare, command, named):
    make(project, {"d/locked": "private\n", "d/open": "open\n"})
    run(project, prepare)
    model.script(call("run_shell", command=f"echo WORK > r.txt; {command}"), "ok")
    unprivileged("run", "go")
    assert named in model.results()[0]
    assert "+WORK" in unprivileged("diff")
    unprivileged("apply", "r.txt")
    assert (project / "r.txt").read_text() == "WORK\n"
    unprivileged("apply")
    unprivileged("undo")
    (project / "d/locked").chmod(0o600)
    assert (project / "d/locked").read_text() == "private\n"


@pytest.mark.parametrize(
    "command", ["echo new > d/new; chmod 555 d", "chmod 755 fixed; mv fixed moved; chmod 555 moved"]
)
def test_read_only_folders_are_applied_and_undone(unprivileged, project, model, command):
    make(project, {"d/old": "old\n", "fixed/data": "data\n"})
    run(project, "chmod 444 fixed/data; chmod 555 fixed")
    before, after = snapshot(project), outcome_of(project, command)
    model.script(call("run_shell", command=command), "ok")
    unprivileged("run", "go")
    told = unprivileged("apply")
    assert snapshot(project) == after, told
    told = unprivileged("undo")
    assert snapshot(project) == before, told
