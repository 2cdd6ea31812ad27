"""Hiding a key never changes what the user runs."""

import json
import os

import pytest

from tests.support.driver import until
from zhiling_tui.base.errors import UserError
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.commands import dispatch

KEY = "sk-secret-for-tests"


async def test_a_command_runs_as_typed_and_no_key_is_kept(workspace, model, project, home, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "lm-studio")
    model.script("I saw it")
    async with workspace() as user:
        await user.send(f"!mkdir lm-studio-notes; touch {KEY}.txt")
        await user.sees("/undo")
        await user.send(f"is {KEY} right?")
        await user.sees("I saw it", "holds an API key")
        log = user.app.workspace.session.files.log
    assert sorted(os.listdir(project)) == ["lm-studio-notes", f"{KEY}.txt"]
    assert "The user ran" in model.said()
    assert KEY not in json.dumps(model.requests) and KEY not in log.read_text()


async def test_no_command_runs_with_the_placeholder_in_it(engine, project):
    assert (await engine.shell("mkdir [hidden key]-notes")).startswith("Not run")
    with pytest.raises(UserError, match="Not run"):
        await dispatch(engine.agent, do.RunOwn("mkdir [hidden key]-notes"))
    assert os.listdir(project) == [] and not engine.pending


async def test_a_mention_and_a_withdrawn_message_stay_as_typed(engine, model, project):
    (project / f"{KEY}.md").write_text("the contents")
    model.script([model.gate()])
    await engine.agent.send(f"see @{KEY}.md")
    await until(lambda: model.requests)
    assert "the contents" in model.said() and KEY not in model.said()
    await engine.agent.send(f"and {KEY}")
    assert await engine.agent.interrupt() == f"and {KEY}"
