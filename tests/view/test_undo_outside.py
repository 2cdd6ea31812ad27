"""Undo after commands that ran outside the sandbox."""

import shutil

import pytest

from tests.support.model import call
from tests.view.files import make, run, snapshot
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.base.errors import UserError
from zhiling_tui.changes.applying.undo import undo
from zhiling_tui.changes.wording import describe

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
COMMIT = "git add -A; git -c user.name=n -c user.email=e commit -qm work"


@pytest.fixture
def branches(project):
    make(project, {"a.py": "first\n", "same.py": "1\n"})
    run(project, f"git init -q; git checkout -qb other; {COMMIT}; git checkout -qb work")
    make(project, {"a.py": "second\n", "b.py": "only on work\n"})
    run(project, COMMIT)


async def outside(engine, command):
    engine.agent.permissions.turn = Allowed(shell=True)
    assert "Exit status 0" in await engine.shell(command, outside=True)


@needs_git
@pytest.mark.parametrize(
    "command", ["git checkout -q other", "git checkout -q --detach HEAD~", "git reset -q --hard other"]
)
async def test_undo_does_not_put_one_branchs_files_on_another(engine, project, branches, command):
    await outside(engine, command)
    before = snapshot(project)
    with pytest.raises(UserError, match=r"(?i)branch|commit|git"):
        await engine.agent.review.write(undo)
    assert snapshot(project) == before


@needs_git
async def test_nor_after_the_user_has_changed_branch(engine, project, branches):
    await outside(engine, "rm b.py")
    run(project, "git checkout -q other")
    before = snapshot(project)
    with pytest.raises(UserError, match=r"(?i)branch|commit|git"):
        await engine.agent.review.write(undo)
    assert snapshot(project) == before


@needs_git
async def test_a_commit_does_not_stand_in_the_way_of_undo(engine, project, branches):
    await engine.results(call("write_file", path="same.py", content="2\n"))
    await engine.apply()
    await outside(engine, COMMIT)
    assert "same.py" in describe(await engine.agent.review.write(undo))
    assert (project / "same.py").read_text() == "1\n"


@pytest.mark.parametrize(
    ("build", "output"),
    [
        ("cp force.c libforce.so", "libforce.so"),
        ("cp force.c old.so", "old.so"),
        ("mkdir build; cp force.c build/force", "build/force"),
        ("mkdir __pycache__; cp force.c __pycache__/force", "__pycache__/force"),
    ],
)
async def test_undo_names_its_files_and_passes_over_ignored_output(engine, project, build, output):
    make(project, {".gitignore": "*.so\nbuild/\n", "force.c": "old\n", "old.so": "built before\n"})
    await engine.results(call("write_file", path="force.c", content="new\n"))
    await engine.apply()
    await outside(engine, build)
    assert "force.c" in describe(await engine.agent.review.write(undo))
    assert (project / "force.c").read_text() == "old\n" and (project / output).read_text() == "new\n"


async def test_undo_takes_back_the_sources_that_a_build_changed(engine, project):
    make(project, {".gitignore": "*.so\n", "version.h": "1\n"})
    await outside(engine, "echo 2 | tee version.h lib.so")
    told = describe(await engine.agent.review.write(undo))
    assert "version.h" in told and "lib.so" not in told
    assert [(project / name).read_text() for name in ("version.h", "lib.so")] == ["1\n", "2\n"]


async def test_undo_of_a_move_to_an_ignored_name_keeps_the_file(engine, project):
    make(project, {".gitignore": "*.bak\n", "notes.bak": "the only copy\n"})
    await outside(engine, "mv notes.bak notes.txt")
    await engine.agent.review.write(undo)
    assert (project / "notes.bak").read_text() == "the only copy\n"
