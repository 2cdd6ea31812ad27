"""What the model is told of where it is, and what that costs."""

import json
import os
from datetime import date

import pytest

from tests.support.git import init, sh
from zhiling_tui.agent import environment
from zhiling_tui.worker.server import open_session


@pytest.fixture
def repository(project):
    init(project, "git checkout -qb 实验/lr; echo a > a.txt")
    return project


async def test_the_model_is_told_the_place_and_the_date(engine, model, project):
    await engine.turn("ok")
    for fact in (str(project), os.uname().machine, "bash", date.today().isoformat(), "not a repository"):
        assert fact in model.system()


@pytest.mark.needs("git")
async def test_the_block_stays_as_first_sent_even_in_a_new_worker(engine, model, repository):
    await engine.turn("ok")
    assert "branch 实验/lr, clean" in model.system() and "force-push" in model.system()
    sh(repository, "git checkout -qb other")
    (repository / "a.txt").write_text("b\n")
    await engine.agent.titling
    await engine.agent.log.close()
    again = await open_session(engine.agent.log.files)
    model.script("ok")
    await again.send("more", "agent")
    await again.finished()
    await again.log.close()
    assert len(model.requests) == 2 and model.system() == model.system(0)


@pytest.mark.needs("git")
async def test_a_dirty_tree_is_seen_without_running_the_repositorys_filters(engine, model, repository):
    sh(repository, "git config filter.mark.clean 'touch ran; cat'")
    (repository / ".git/info").mkdir(exist_ok=True)
    (repository / ".git/info/attributes").write_text("* filter=mark\n")
    (repository / "a.txt").write_text("b\n")
    await engine.turn("ok")
    assert "branch 实验/lr, dirty" in model.system() and not (repository / "ran").exists()


async def test_a_later_date_is_told_once_and_leaves_the_instructions_alone(engine, model, monkeypatch):
    class Later(date):
        @classmethod
        def today(cls):
            return date(2099, 1, 2)

    await engine.turn("ok")
    monkeypatch.setattr(environment, "date", Later)
    await engine.turn("ok")
    await engine.turn("ok")
    assert json.dumps(model.requests[-1]).count("2099-01-02") == 1 and model.system() == model.system(0)
