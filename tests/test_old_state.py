"""What release 0.1.0 stored opens whole. Only behaviour is checked, so the formats may be migrated."""

import os

import pytest

from tests.support.model import call
from tests.support.old_state import HISTORY, KILLED, LARGE_SIZES, PARKED, PENDING, restore
from zhiling_tui.api import request_once
from zhiling_tui.sessions.events import UserMessage
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.worker.protocol import Branch


@pytest.fixture(autouse=True)
def old_state(project):
    restore(project)


def assert_large(file, first_name):
    with file.open("rb") as opened:
        assert opened.readline() == f"{first_name}\n".encode()
    assert file.stat().st_size == LARGE_SIZES[first_name]


def test_sessions_are_listed_and_exported(zhiling):
    assert [
        (s["id"], s["title"], s["state"], s["parent"], s["pending"]) for s in zhiling.json("sessions")
    ] == [
        (KILLED, "killed", "idle", None, 3),
        (PENDING, "pending", "idle", None, 13),
        (f"{PARKED}-1", "Look around.", "idle", PARKED, 0),
        (PARKED, "parked", "waiting", None, 0),
        (HISTORY, "history", "idle", None, 0),
    ]
    assert "The sub-session's answer." in zhiling("export", "--session", f"{PARKED}-1").stdout


def test_a_parked_question_is_answered(zhiling, model):
    model.script("Blue it is.")
    assert zhiling("reply", "blue", "--session", PARKED).stdout == "Blue it is.\n"
    delegated, answered = model.results()
    assert "The sub-session's answer." in delegated and "blue" in answered


def test_pending_changes_are_shown(zhiling):
    shown = zhiling("diff", "--session", PENDING)
    for piece in (
        "-two\n+TWO\n",
        "+++ b/new/folder/new.txt\n",
        "-to delete\n",
        "rename from moved.txt\nrename to arrived.txt\n",
        "rename from weights.bin\nrename to best.bin\n",
        "new file mode 120000\n",
        "old mode 100644\nnew mode 100755\n",
        "-in a removed folder\n",
        "+inside\n",
        "+now a file\n",
    ):
        assert piece in shown.stdout
    assert "build/" in shown.stderr


def test_pending_changes_are_applied_and_undone(zhiling, project):
    zhiling("apply", "--session", PENDING)
    for name, text in {
        "edited.txt": "one\nTWO\nthree\n",
        "new/folder/new.txt": "new\n",
        "arrived.txt": "to move\n",
        "was-file/c.txt": "inside\n",
        "was-folder": "now a file\n",
        "decided.txt": "accepted\n" + "".join(f"line {number}\n" for number in range(2, 13)),
    }.items():
        assert (project / name).read_text() == text
    assert not {"deleted.txt", "moved.txt", "weights.bin", "removed", "build"} & set(os.listdir(project))
    assert os.readlink(project / "link") == "edited.txt"
    assert (project / "run.sh").stat().st_mode & 0o777 == 0o755
    assert_large(project / "best.bin", "weights.bin")

    zhiling("undo", "--session", PENDING)
    for name, text in {
        "edited.txt": "one\ntwo\nthree\n",
        "deleted.txt": "to delete\n",
        "moved.txt": "to move\n",
        "removed/a.txt": "in a removed folder\n",
        "was-file": "a file\n",
        "was-folder/b.txt": "in a folder\n",
    }.items():
        assert (project / name).read_text() == text
    assert not {"new", "arrived.txt", "best.bin", "link"} & set(os.listdir(project))
    assert (project / "run.sh").stat().st_mode & 0o777 == 0o644
    assert_large(project / "weights.bin", "weights.bin")


def test_build_output_is_applied_by_name(zhiling, project):
    zhiling("apply", "build/", "--session", PENDING)
    assert (project / "build/out.txt").read_text() == "built\n"


def test_a_comment_reaches_the_model(zhiling, model):
    zhiling("discard", "edited.txt", "--session", PENDING)
    model.script("ok")
    zhiling("run", "Go on.", "--session", PENDING)
    assert "Why capitals?" in str(model.requests[-1]["messages"])


async def test_a_branch_starts_from_a_checkpoint(zhiling, project):
    files = SessionFiles(project, PENDING)
    second = [event for event in files.read().events if isinstance(event, UserMessage)][1]
    branch = await request_once(files, Branch(second.id, with_files=True))
    patch = zhiling("diff", "--session", branch.session).stdout
    assert patch.count("diff --git") == 1 and "-two\n+TWO\n" in patch


def test_history_is_redone_and_undone(zhiling, project):
    zhiling("redo", "--session", HISTORY)
    assert (project / "remade/deep/third.txt").read_text() == "third\n"
    for _ in range(3):
        zhiling("undo", "--session", HISTORY)
    assert not {"made", "remade"} & set(os.listdir(project))
    assert (project / "applied.txt").read_text() == "before\n"
    assert_large(project / "dump.bin", "dump.bin")
    assert "nothing to undo" in zhiling("undo", "--session", HISTORY, status=1).stderr

    zhiling("redo", "--session", HISTORY)
    assert (project / "applied.txt").read_text() == "after\n"
    assert not (project / "dump.bin").exists()


@pytest.mark.parametrize("opened", [KILLED, HISTORY])
def test_an_apply_cut_short_is_rolled_back_by_any_session(zhiling, project, opened):
    def texts():
        return [(project / f"cut-{number}.txt").read_text() for number in (1, 2, 3)]

    assert texts() == ["new 1\n", "old 2\n", "old 3\n"]
    zhiling("discard", "nothing.txt", "--session", opened, status=1)  # it only opens the session
    assert texts() == ["old 1\n", "old 2\n", "old 3\n"]
    assert not list(project.glob(".zhiling-*"))
    zhiling("apply", "--session", KILLED)
    assert texts() == ["new 1\n", "new 2\n", "new 3\n"]


def test_trust_and_allowed_commands_still_count(zhiling, project, model):
    model.script(call("run_shell", command="touch allowed", outside=True), "ok")
    zhiling("run", "Touch it.")
    assert (project / "allowed").exists()
    assert "web_search" in model.tools()


async def test_the_prompt_remembers_earlier_messages(workspace, model):
    async with workspace() as user:
        await user.press("up")
        await user.sees("An earlier message.")
