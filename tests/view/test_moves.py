"""A move, a rename or a link loses no byte, no ignored file, no folder and no mode."""

import os

import pytest

from tests.support.model import call
from tests.view.files import large, make, outcome_of, round_trip, run, snapshot
from zhiling_tui.base.errors import UserError
from zhiling_tui.changes.applying.undo import undo
from zhiling_tui.changes.store import blobs

REAL_THRESHOLD = blobs.LARGE


@pytest.mark.parametrize(
    "command",
    [
        "mv data raw",
        "mv data/a t; mv data/b data/a; mv t data/b",
        "mv data/b data/c; mv data/a data/b",
        "cp -p data/b data/a",
        "cp -a data raw; rm -r data",
        "mv data/a x; rm data/b; mv data/same data/b",
        "printf X | dd of=data/a bs=1 seek=70000 conv=notrunc; touch -d @1000 data/a; mv data raw",
    ],
)
async def test_large_files_of_equal_size_and_mtime_keep_their_own_bytes(sandboxed, project, command):
    make(project, {"data/a": large("a"), "data/b": large("b"), "data/same": large("a")})
    await round_trip(sandboxed, project, command)


async def test_so_do_files_over_the_real_threshold(sandboxed, project, monkeypatch):
    monkeypatch.setattr(blobs, "LARGE", REAL_THRESHOLD)
    make(project, {"data/a": "a", "data/b": "b"})
    run(project, f"truncate -s {REAL_THRESHOLD + 1} data/*; touch -d @1000 data/*")
    expected = outcome_of(project, "mv data raw")
    await sandboxed.shell("mv data raw")
    await sandboxed.apply()
    assert snapshot(project) == expected


EXPERIMENT = {
    ".gitignore": "*.csv\n.env\n*.gz\n*.tar\nresults/\n*.bak\n",
    "exp/run.py": "print(1)\n",
    "exp/table.csv": "1,2\n",
    "exp/big.csv": large("csv"),
    "exp/.env": "A=1\n",
    "exp/results/deep/r.txt": "result\n",
    "exp/empty.csv": "",
    "notes.txt": "notes\n",
}


@pytest.mark.parametrize(
    "command",
    [
        "mv exp exp1",
        "mkdir old; mv exp old/",
        "mv exp results",
        "mv exp/table.csv exp/other.csv",
        "mv notes.txt notes.bak",
        "mv notes.txt exp/table.csv",
        "mv exp/results exp/kept",
        "mkdir node_modules; mv notes.txt node_modules/",
        "mkdir node_modules; mv notes.txt node_modules/; echo new > notes.txt",
        "cp -r exp exp1 && rm -r exp",
        "rev exp/table.csv > table.gz && rm exp/table.csv",
        "cat exp/*.csv > all.tar && rm -r exp",
        "mv exp exp1; echo 3,4 >> exp1/table.csv",
    ],
)
async def test_ignored_files_move_like_any_other(sandboxed, project, command):
    make(project, EXPERIMENT)
    await round_trip(sandboxed, project, command)


async def test_a_cache_moves_with_its_folder(sandboxed, project):
    make(project, {"app/main.js": "main\n", "app/node_modules/patched.js": "the only copy\n"})
    await round_trip(sandboxed, project, "mv app web")


@pytest.mark.parametrize("named", ["exp", "exp1"])
async def test_naming_either_folder_applies_the_whole_move(sandboxed, project, named):
    make(project, EXPERIMENT)
    await round_trip(sandboxed, project, "mv exp exp1", named)


@pytest.mark.parametrize("named", ["exp/table.csv", "exp/other.csv"])
async def test_naming_either_path_discards_the_whole_move(sandboxed, project, named):
    make(project, EXPERIMENT)
    await sandboxed.shell("mv exp/table.csv exp/other.csv")
    await sandboxed.agent.review.discard([named])
    assert sandboxed.pending == {} and not sandboxed.agent.review.changes.outputs


async def test_a_move_in_two_commands_is_still_a_move(sandboxed, project):
    make(project, EXPERIMENT)
    (project / "exp/latest.csv").symlink_to("table.csv")
    expected = outcome_of(project, "mv exp exp1")
    await sandboxed.shell("cp -r exp exp1")
    await sandboxed.shell("rm -r exp")
    await sandboxed.apply()
    assert snapshot(project) == expected


async def test_a_tool_moves_an_ignored_file(sandboxed, project):
    make(project, EXPERIMENT)
    expected = outcome_of(project, "mkdir results; mv exp/big.csv results/")
    await sandboxed.results(call("move_file", path="exp/big.csv", to="results/big.csv"))
    await sandboxed.apply()
    assert snapshot(project) == expected


@pytest.mark.parametrize("ignored", ["", "*.pt\n"])
@pytest.mark.parametrize(
    "command",
    [
        "mv new.pt best.pt",
        "mv best.pt old.pt; mv new.pt best.pt",
        "rm best.pt",
        "echo small > best.pt",
        "rm best.pt; mkdir best.pt; mv new.pt best.pt/",
    ],
)
async def test_undo_brings_back_large_files(sandboxed, project, command, ignored):
    make(project, {"new.pt": large("new"), "best.pt": large("best"), ".gitignore": ignored})
    await round_trip(sandboxed, project, command)


@pytest.mark.parametrize(
    "later",
    [
        "echo more >> best.pt",
        "printf X | dd of=best.pt conv=notrunc; touch -d @1000 best.pt",
        "echo 1 > new.pt",
    ],
)
async def test_undo_refuses_to_go_over_later_work_on_a_large_file(sandboxed, project, later):
    make(project, {"new.pt": large("new"), "best.pt": large("best")})
    await sandboxed.shell("mv new.pt best.pt")
    await sandboxed.apply()
    run(project, later)
    before = snapshot(project)
    with pytest.raises(UserError, match=r"\.pt"):
        await sandboxed.agent.review.write(undo)
    assert snapshot(project) == before


@pytest.mark.parametrize("command", ["rm best.pt", "mv new.pt best.pt"])
async def test_a_large_file_rewritten_under_its_old_mtime_is_not_removed(sandboxed, project, command):
    make(project, {"new.pt": large("new"), "best.pt": large("best")})
    await sandboxed.shell(command)
    make(project, {"best.pt": large("better")})
    before = snapshot(project)
    with pytest.raises(UserError, match=r"best\.pt"):
        await sandboxed.apply()
    assert snapshot(project) == before


@pytest.mark.parametrize(
    "command",
    [
        "mv private p2",
        "rm -r shared",
        "mv shared s2",
        "ln a.sh b.sh",
        "cp -p a.sh b.sh",
        "mv a.sh private/",
        "chmod 750 private",
        "chmod 700 a.sh",
        "mkdir -m 700 secret; mkdir -p deep/er/still",
        "rmdir shared/empty",
        "rm -r private; echo 1 > private",
        "rm a.sh; mkdir -m 750 a.sh",
        "mv private p2; ln -s p2 private",
        "rm -r private; mkdir private",
    ],
)
async def test_modes_and_empty_folders_survive(sandboxed, project, command):
    make(project, {"private/key": "key\n", "shared/data": "data\n", "a.sh": "true\n"})
    (project / "shared/empty").mkdir()
    modes = {"private": 0o700, "private/key": 0o600, "shared": 0o2770, "shared/empty": 0o2750, "a.sh": 0o755}
    for path, mode in modes.items():
        os.chmod(project / path, mode)
    await round_trip(sandboxed, project, command)


@pytest.mark.parametrize("command", ["rm best.pt", "echo small > best.pt"])
async def test_apply_refuses_beforehand_if_undo_would_have_no_room(
    sandboxed, project, state, monkeypatch, command
):
    make(project, {"best.pt": large("best")})
    before = snapshot(project)
    await sandboxed.shell(f"{command}; echo new > other")
    monkeypatch.setattr(blobs, "LARGEST_COPY", 0)
    if state.stat().st_dev == project.stat().st_dev:  # where keeping a file takes no room
        await sandboxed.apply()
        await sandboxed.agent.review.write(undo)
    else:
        with pytest.raises(UserError, match=r"best\.pt"):
            await sandboxed.apply()
    assert snapshot(project) == before


async def test_naming_a_file_applies_the_folder_that_replaces_a_file_above_it(sandboxed, project):
    make(project, {"a": "file\n"})
    await round_trip(sandboxed, project, "rm a; mkdir a; echo 1 > a/b", "a/b")


async def test_discarding_a_deletion_brings_back_the_folder_that_a_file_replaced(sandboxed, project):
    make(project, {"a/b": "inside\n"})
    await sandboxed.shell("rm -r a; echo 1 > a")
    await sandboxed.agent.review.discard(["a/b"])
    assert sandboxed.pending == {}
