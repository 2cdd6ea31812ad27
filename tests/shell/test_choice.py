"""Each simulated host gets the backend that works there, and the reason for it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model import call
from zhiling_tui.shell.tracer.landlock import landlock_version

# A host is simulated on top of this one, which must therefore allow all that the overlay needs.
pytestmark = pytest.mark.parametrize("backend", ["overlay"], indirect=True)
CHECKOUT = str(Path(__file__).parents[2])


@pytest.fixture
def zhiling_on(sandboxed, project, monkeypatch):
    """Runs the installed command as on a host, and returns all that it printed."""
    monkeypatch.delenv("ZHILING_SANDBOX")

    def run(host, *arguments):
        module = (sys.executable, "-P", "-m")
        done = subprocess.run(
            [*module, "tests.support.hosts", host, *module, "zhiling_tui", *arguments],
            cwd=project,
            env=os.environ | {"PYTHONPATH": CHECKOUT},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        return " ".join((done.stdout + done.stderr).split())

    return run


def sandbox_of(zhiling):
    """What the session recorded about its sandbox."""
    return zhiling.session.fold(zhiling.session.read().events).sandbox


def edit_then_run(model):
    model.script([call("write_file", path="a", content="new\n"), call("run_shell", command="cp a b")], "ok")


@pytest.mark.parametrize(
    ("host", "cause", "has_landlock"),
    [
        ("docker", "restricts user namespaces (Operation not permitted)", True),
        ("ubuntu2404", "mounts: Operation not permitted", True),
        ("rhel8", "user.max_net_namespaces", False),
        ("no-landlock", "restricts user namespaces", False),
    ],
)
def test_a_host_that_forbids_the_overlay_gets_the_tracer(
    zhiling_on, zhiling, model, project, host, cause, has_landlock
):
    (project / "a").write_text("old\n")
    edit_then_run(model)
    zhiling_on(host, "run", "go")
    sandbox = sandbox_of(zhiling)
    assert sandbox.backend == "trace" and cause in sandbox.reason
    assert ("no Landlock" not in sandbox.reason) == bool(has_landlock and landlock_version())
    assert os.listdir(project) == ["a"] and (project / "a").read_text() == "old\n"
    zhiling("apply")
    assert (project / "b").read_text() == "new\n"


def test_a_host_that_forbids_tracing_too_asks_first(zhiling_on, zhiling, model, project):
    edit_then_run(model)
    assert "zhiling reply" in zhiling_on("no-ptrace", "run", "go")
    sandbox = sandbox_of(zhiling)
    assert not sandbox.backend and not os.listdir(project)
    assert "restricts user namespaces" in sandbox.reason and "forbids tracing" in sandbox.reason


def test_a_host_that_forbids_nothing_gets_the_overlay(sandboxed, zhiling, model, monkeypatch):
    monkeypatch.delenv("ZHILING_SANDBOX")
    edit_then_run(model)
    zhiling("run", "go")
    assert (sandbox_of(zhiling).backend, sandbox_of(zhiling).reason) == ("overlay", "")
