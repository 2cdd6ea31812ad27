"""Tests that need a sandbox."""

import os
from pathlib import Path

import pytest

from zhiling_tui.shell import process

_LAUNCH = process._LAUNCH
_CHECKOUT = str(Path(__file__).parents[2])


def skip_unless_ci(reason):
    """In CI a test that cannot run is a failure, or nobody would notice that it has stopped running."""
    (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(reason)


def launch_as_on(host, monkeypatch):
    """The commands of an engine in this process run as on one of `tests.support.hosts`."""
    find = f"import sys; sys.path.append({_CHECKOUT!r})"
    simulate = f"from tests.support.hosts import simulate; simulate({host!r})"
    monkeypatch.setattr(process, "_LAUNCH", f"{find}; {simulate}; {_LAUNCH}")


async def require_sandbox(engine):
    shell = engine.agent.jobs.shell
    if (sandbox := await shell.sandbox(engine.agent.runtime.configuration.environment)) is None:
        skip_unless_ci(f"no sandbox: {shell.probed.reason}")
    return sandbox
