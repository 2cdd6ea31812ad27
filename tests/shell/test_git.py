"""Git on the pending view."""

import pytest

from tests.support.git import init, sh
from tests.support.model import call

pytestmark = pytest.mark.needs("git")


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plain(project):
    init(project, "echo old > a; echo old > mine")


def packed(project):
    plain(project)
    sh(project, "echo earlier > a; git stash -q; echo again > a; git stash -q; git gc -q")


def worktree(project):
    (main := project.parent / "main").mkdir()
    plain(main)
    sh(main, "git worktree add -q ../project")


def submodule(project):
    (origin := project.parent / "origin").mkdir()
    plain(origin)
    project.rmdir()
    init(project.parent, "git -c protocol.file.allow=always submodule add -q ./origin project")
    sh(project, "git config user.name Tester; git config user.email t@example.invalid")


def subfolder(project):
    init(project.parent, "echo old | tee project/a project/mine beside")
    sh(project, "echo dirty > ../beside")


@pytest.mark.parametrize("kind", [plain, packed, worktree, submodule, subfolder])
async def test_status_diff_and_a_stash_round_trip(sandboxed, project, kind):
    kind(project)
    sh(project, "echo dirty > mine; chmod 600 mine; echo untracked > new; mkdir empty")
    before = everything(project.parent)
    await sandboxed.results(call("edit_file", path="a", old="old", new="pending"))
    seen = await sandboxed.shell("git status --short .; git diff a")
    assert " M a\n M mine\n?? new" in seen and "+pending" in seen and seen.endswith("[Exit status 0.]")
    result = await sandboxed.shell("git stash -qu && cat a mine && git stash pop -q && cat a mine")
    assert result == "old\nold\npending\ndirty\n[Exit status 0.]"
    assert sandboxed.pending == {"a": b"pending\n"}

    dropped = await sandboxed.shell("echo x > other; git stash -q")
    assert (
        "refs/stash" in dropped and "nothing that it wrote was kept" in dropped and "outside=true" in dropped
    )
    assert sandboxed.pending == {"a": b"pending\n"} and everything(project.parent) == before


async def test_a_command_that_moves_head_or_a_ref_is_dropped_whole(sandboxed, project):
    packed(project)
    sh(project, "git branch packed; git pack-refs --all; git branch topic/loose")
    before = everything(project)
    for command in (
        "git commit -qam second",
        "git checkout -qb other",
        "git checkout -q --detach",
        "git tag v1",
        "git branch -D packed",
        "git branch -D topic/loose",
        "git stash drop stash@{1}",
        "rm -r .git/refs; mkdir .git/refs",
        "rm -rf .git",
    ):
        assert "HEAD, a ref or the stash" in await sandboxed.shell(f"echo new > a; {command}"), command
    assert sandboxed.pending == {} and everything(project) == before
    there_and_back = "git checkout -qb t && git checkout -q main && git branch -qD t && git pack-refs --all"
    assert await sandboxed.shell(there_and_back) == "[Exit status 0.]"


async def test_the_model_hears_that_staging_and_settings_do_not_last(sandboxed, project):
    plain(project)
    result = await sandboxed.shell("git mv a b; git config x.y z")
    assert "Not kept" in result and ".git/config, .git/index" in result
    assert set(sandboxed.pending) == {"a", "b"} and sh(project, "git status --short") == ""


async def test_a_revert_of_the_users_own_work_is_pointed_out(sandboxed, project):
    plain(project)
    sh(project, "echo dirty > mine")
    await sandboxed.shell("echo new > a")
    assert await sandboxed.shell("git restore a") == "[Exit status 0. No longer pending: a.]"
    assert "uncommitted work in mine" in await sandboxed.shell("git checkout -q .")


async def test_a_submodule_in_the_project(sandboxed, project):
    (origin := project.parent / "origin").mkdir()
    plain(origin)
    init(project, "git -c protocol.file.allow=always submodule add -q ../origin lib")
    sh(project / "lib", "git config user.name T; git config user.email t@example.invalid; echo dirty > a")
    trip = "cd lib; git stash -q && cat a && git stash pop -q"
    assert await sandboxed.shell(trip) == "old\n[Exit status 0.]"
    assert "modules/lib/refs/heads/main" in await sandboxed.shell("cd lib; git commit -qam second")
    assert sandboxed.pending == {}


async def test_a_round_trip_keeps_line_endings_but_not_over_the_commands_own_edits(sandboxed, project):
    init(project, "echo '* text eol=crlf' > .gitattributes; echo old | tee a b")
    sh(project, "echo dirty | tee a b")
    await sandboxed.shell("git stash -q; git stash pop -q; echo edited > b")
    assert sandboxed.pending == {"b": b"edited\n"}


async def test_the_folders_around_a_project_cannot_be_changed(sandboxed, project):
    subfolder(project)
    assert "Read-only" in await sandboxed.shell("touch ../made")
    result = await sandboxed.shell("git stash -q; git stash pop -q; mv a ../moved")
    assert "outside the project (../moved)" in result and sandboxed.pending == {}
    assert not (project.parent / "moved").exists()


@pytest.mark.needs("git-lfs")
async def test_a_changed_lfs_file(sandboxed, project):
    init(project, "git lfs install --local; git lfs track '*.bin'; echo old > data.bin")
    sh(project, "echo new > data.bin")
    result = await sandboxed.shell("git status --short && git stash -q && cat data.bin && git stash pop -q")
    assert result == " M data.bin\nold\n[Exit status 0.]" and sandboxed.pending == {}
