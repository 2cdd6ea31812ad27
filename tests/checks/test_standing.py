"""A check is current only while the view that it ran on is what an apply would leave."""

import asyncio

import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.changes.decisions import decide
from zhiling_tui.checks import snapshot
from zhiling_tui.checks.summary import CheckReader
from zhiling_tui.checks.wording import describe_check
from zhiling_tui.sessions import events as ev
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.commands import dispatch

OLD = "".join(f"line {number}\n" for number in range(1, 21))
NEW = OLD.replace("line 2\n", "good\n").replace("line 19\n", "bad\n")
BAD_HUNK, GOOD_HUNK = [-19, 19], [-2, 2]


@pytest.fixture
def changes(sandboxed, project):
    (project / "a.txt").write_text(OLD)
    (project / "mine.txt").write_text("mine\n")
    changeset = sandboxed.agent.review.changes
    changeset.write("a.txt", NEW.encode())
    changeset.write("new/b.txt", b"b\n")
    return changeset


@pytest.fixture
def standing(sandboxed, changes):
    reader = CheckReader(sandboxed.agent.log.files)

    async def of_newest():
        await sandboxed.agent.review.announce()
        found = reader.newest_first(sandboxed.state.checks, changes)[0].standing
        return found.state, *found.paths

    return of_newest


def rule(changes, path, units, verdict):
    decide(changes, path, changes.get(path).revision, units, verdict)


async def recheck(engine, command, **options):
    await dispatch(engine.agent, do.Recheck(command, **options))
    await until(lambda: not engine.state.jobs)
    return engine.events(ev.JobEnded)[-1].output.rpartition("\n[")[0]


async def test_edits_discards_and_applies(sandboxed, changes, standing):
    await sandboxed.shell("test -f new/b.txt")
    assert await standing() == ("current",)
    changes.write("new/b.txt", b"other\n")
    assert await standing() == ("changed", "new/b.txt")
    changes.discard(["new/b.txt"])
    assert await standing() == ("changed", "new/b.txt")
    changes.write("new/b.txt", b"b\n")
    assert await standing() == ("current",)
    await sandboxed.apply("new/b.txt")
    assert await standing() == ("current",)
    rule(changes, "a.txt", BAD_HUNK, "reject")
    assert await standing() == ("rejected", "a.txt")
    rule(changes, "a.txt", BAD_HUNK, "accept")
    await sandboxed.apply()
    assert await standing() == ("current",)
    await dispatch(sandboxed.agent, do.Undo())
    assert await standing() == ("changed", "a.txt")


async def test_the_users_edits_on_disk(sandboxed, standing, project):
    (project / ".gitignore").write_text("*.log\n")
    await sandboxed.shell("true")
    for harmless in ("train.log", ".mine.txt.swp"):
        (project / harmless).write_text("x")
    assert await standing() == ("current",)
    (project / "mine.txt").write_text("MINE\n")
    assert await standing() == ("changed", "mine.txt")
    (project / "mine.txt").write_text("mine\n")
    assert await standing() == ("current",)
    (project / "mine.txt").rename(project / "moved.txt")
    assert await standing() == ("changed", "mine.txt", "moved.txt")
    (project / "moved.txt").rename(project / "mine.txt")
    (project / "a.txt").write_text(OLD.replace("line 2\n", "clash\n"))
    assert await standing() == ("conflict", "a.txt")
    (project / "a.txt").write_text(OLD.replace("line 10\n", "merged\n"))
    assert await standing() == ("changed", "a.txt")


async def test_the_commands_own_writes(sandboxed, standing):
    await sandboxed.shell("mkdir __pycache__; touch __pycache__/a.pyc")
    assert await standing() == ("current",)
    await sandboxed.shell("echo more >> mine.txt")
    assert await standing() == ("changed", "mine.txt")


@pytest.mark.parametrize("where", ["view", "disk"])
async def test_an_edit_during_the_run_counts_even_if_taken_back(sandboxed, changes, standing, project, where):
    (project / ".zhiling/debug").mkdir(parents=True)
    wait = "touch .zhiling/debug/begun; until [ -e .zhiling/debug/go ]; do sleep 0.02; done"
    running = asyncio.create_task(sandboxed.shell(wait))
    await until((project / ".zhiling/debug/begun").exists)
    for data in (b"other\n", None):
        if where == "view":
            changes.write("new/b.txt", data or b"b\n")
        else:
            (project / "mine.txt").write_bytes(data or b"mine\n")
    (project / ".zhiling/debug/go").touch()
    await running
    assert await standing() == ("disturbed",)


async def test_a_huge_folder_is_not_scanned_and_nothing_is_claimed(sandboxed, standing, project, monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_FILES", 20)
    (project / "data").mkdir()
    for number in range(30):
        (project / "data" / str(number)).touch()
    await sandboxed.shell("true")
    assert await standing() == ("unwatched", "data/")
    (project / "mine.txt").unlink()
    assert await standing() == ("changed", "mine.txt")


async def test_a_recheck_runs_on_what_apply_would_leave(sandboxed, changes, standing, project):
    (project / "gone").mkdir()
    (project / "gone/c.txt").write_text("c\n")
    await sandboxed.shell("rm -r gone; mv mine.txt moved.txt")
    rule(changes, "a.txt", BAD_HUNK, "reject")
    for path in ("new/b.txt", "gone/c.txt", "moved.txt"):
        rule(changes, path, None, "reject")
    look = "grep -x 'good\\|bad' a.txt; ls -d * gone/*; touch dropped"
    assert (await recheck(sandboxed, look)).split() == ["good", "a.txt", "gone", "gone/c.txt", "mine.txt"]
    assert await standing() == ("current",) and "dropped" not in sandboxed.pending
    rule(changes, "a.txt", BAD_HUNK, "undecided")
    assert await standing() == ("decided", "a.txt")
    assert "good\nbad\n" in await sandboxed.shell("grep -x 'good\\|bad' a.txt")

    rule(changes, "a.txt", GOOD_HUNK, "accept")
    assert "bad" not in await recheck(sandboxed, look, only_accepted=True)
    assert await standing() == ("accepted",)
    await sandboxed.agent.review.apply(None, None, True)
    changes.discard(None)
    assert await standing() == ("current",)


@pytest.mark.needs("make")
async def test_a_recheck_builds_again_what_the_rejected_hunks_went_into(sandboxed, changes, project):
    (project / "Makefile").write_text("built.o: a.txt\n\t@cp a.txt built.o\n")
    (project / ".gitignore").write_text("*.o\n")
    build = "make -s; grep -x 'good\\|bad' built.o; true"
    assert (await sandboxed.shell(build)).startswith("good\nbad\n")
    rule(changes, "a.txt", BAD_HUNK, "reject")
    assert await recheck(sandboxed, build) == "good"
    rule(changes, "a.txt", None, "reject")
    assert await recheck(sandboxed, build) == ""


async def test_a_failure_on_the_accepted_hunks_shows_beside_a_pass_on_all(sandboxed, changes):
    await sandboxed.shell("test -f new/b.txt")
    rule(changes, "a.txt", None, "accept")
    await recheck(sandboxed, "test -f new/b.txt", only_accepted=True)
    shown = CheckReader(sandboxed.agent.log.files).most_telling(sandboxed.state.checks, changes)
    assert [describe_check(*check) for check in shown] == [
        "test -f new/b.txt failed (exit 1) on just the accepted hunks",
        "test -f new/b.txt passed on exactly this",
    ]


async def test_looking_around_does_not_bury_a_test(sandboxed, changes):
    commands = [
        "test -f missing",
        "sh -c 'test -f a.txt | cat'",
        "sh -c :",
        "ls",
        "cd new && cat b.txt | head",
    ]
    await sandboxed.results(*(call("run_shell", command=command) for command in commands))
    await sandboxed.turn(call("run_shell", command="true", background=True), "started", "ended")
    await sandboxed.agent.finished()
    shown = CheckReader(sandboxed.agent.log.files).most_telling(sandboxed.state.checks, changes)
    assert [describe_check(*check) for check in shown] == [
        "test -f missing failed (exit 1) on exactly this",
        "sh -c 'test -f a.txt | cat' exited 0 on exactly this",
        "sh -c : passed on exactly this",
    ]
    assert [run.command for run in sandboxed.state.checks] == commands
