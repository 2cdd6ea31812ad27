"""Tests that need a sandbox."""

import os

import pytest


def skip_unless_ci(reason):
    """In CI a test that cannot run is a failure, or nobody would notice that it has stopped running."""
    (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(reason)


async def require_sandbox(engine):
    shell = engine.agent.jobs.shell
    if (sandbox := await shell.sandbox(engine.agent.runtime.configuration.environment)) is None:
        skip_unless_ci(f"no sandbox: {shell.probed.reason}")
    return sandbox
