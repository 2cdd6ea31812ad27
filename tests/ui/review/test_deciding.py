"""Keys in the review, and the bytes and messages that follow from them."""

import os
import shlex
import signal
import sys

import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.worker import protocol as do

OLD = "".join(f"line {number}\n" for number in range(1, 41))


def changed(*numbers):
    return "".join(f"line {n} new\n" if n in numbers else f"line {n}\n" for n in range(1, 41))


async def back_in_chat(user):
    await until(lambda: user.app.screen is user.app.workspace, lambda: user.screen)


async def trusted(user):
    await until(lambda: user.app.screen.browser.trusted)


@pytest.fixture
def editor(tmp_path, monkeypatch):
    def replacing(old, new):
        script = tmp_path / "editor.py"
        script.write_text(
            "import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\n"
            f"file.write_bytes(file.read_bytes().replace({old!r}, {new!r}))"
        )
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, str(script)]))

    return replacing


async def test_a_rejected_hunk_stays_off_the_disk_and_the_model_hears(review, propose, project, model):
    propose("a.txt", OLD, changed(2, 20, 38))
    model.script("Understood.")
    async with review() as user:
        await user.press("y", "n", "y")
        await user.sees("Everything is decided", "1 decided")
        assert (project / "a.txt").read_text() == OLD
        await user.press("enter")
        await back_in_chat(user)
        assert (project / "a.txt").read_text() == changed(2, 38)
        await user.send("go on")
        await user.idle()
    assert "+ 20: line 20 new" in str(model.requests[-1])


async def test_keys_typed_ahead_reach_each_file_in_turn(review, propose, project):
    for name in "abcd":
        propose(name, "old\n", "new\n")
    async with review() as user:
        await user.type("ynny")
        await user.press("enter")
        await back_in_chat(user)
    assert [(project / name).read_text() for name in "abcd"] == ["new\n", "old\n", "old\n", "new\n"]


async def test_selected_lines_keep_their_verdict_when_the_rest_of_the_hunk_gets_one(review, propose, project):
    propose("a.txt", "top\n", "top\none\ntwo\nthree\nfour\n")
    async with review() as user:
        await user.press("down", "v", "down")
        await user.sees("2 selected")
        await user.press("n", "y", "enter")
        await back_in_chat(user)
    assert (project / "a.txt").read_text() == "top\none\nfour\n"


async def test_with_undecided_lines_apply_asks_and_the_rest_stays_pending(review, propose, project):
    propose("a.txt", OLD, changed(2, 20))
    async with review() as user:
        await user.press("y", "enter")
        await user.sees("Only what I accepted")
        await user.press("enter")
        await user.sees("1 file still pending", "1 file +1 −1")
        assert (project / "a.txt").read_text() == changed(2)
        await trusted(user)
        await user.press("enter")
        await back_in_chat(user)
    assert (project / "a.txt").read_text() == changed(2, 20)


async def test_files_never_opened_are_counted_before_they_are_written(review, propose, project):
    for name in "abc":
        propose(name, None, "new\n")
    async with review() as user:
        await user.press("enter")
        await user.sees("Apply 2 files that you have not opened?")
        await user.press("enter")
        await user.misses("have not opened")
        await user.press("tab", "enter")
        await user.sees("Apply 1 file that you have not opened?")
        assert not list(project.iterdir())
        await user.press("up", "enter")
        await back_in_chat(user)
    assert sorted(path.name for path in project.iterdir()) == ["a", "b", "c"]


async def test_decisions_are_taken_back_one_by_one_and_outlast_the_screen(review, propose, pending):
    propose("a.txt", OLD, changed(2, 20))
    propose("b.txt", "old\n", "new\n")

    def stored():
        pending.reload()
        return [(sorted(change.accepted), sorted(change.rejected)) for change in pending.changes()]

    async with review() as user:
        await user.press("y", "n", "R")
        await user.sees("Rejected 2 files")
        assert stored() == [([], [-20, -2, 2, 20]), ([], [-1, 1])]
        await user.press("u")
        await until(lambda: stored() == [([-2, 2], [-20, 20]), ([], [])], stored)
        await user.press("u", "q")
        await until(lambda: stored() == [([-2, 2], []), ([], [])], stored)
        await until(lambda: not user.app.workspace.session.pending.changes[0].rejected)
        await user.press("ctrl+r")
        await user.sees("✓  2", "hunk 2/2")
        await user.press("K", "u")
        await until(lambda: stored() == [([], []), ([], [])], stored)
        await user.press("N", "Y")
        await until(lambda: stored() == [([], [-20, -2, 2, 20]), ([-1, 1], [])], stored)


async def test_discard_asks_first_and_an_empty_review_can_undo(review, propose, project):
    propose("a.txt", "old\n", "new\n")
    propose("b.txt", "old\n", "new\n")
    async with review() as user:
        await user.press("d")
        await user.sees("Discard the changes to this file?")
        await user.press("enter")
        await user.sees("1 file +1 −1")
        await trusted(user)
        await user.press("enter")
        await back_in_chat(user)
        assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["old\n", "new\n"]
        await until(lambda: not user.app.workspace.session.pending.changes)
        await user.press("ctrl+r")
        await user.sees("Nothing is waiting for review", "Ask the agent")
        await user.press("y", "enter", "J", "down", "<")
        await user.sees("Undo the last apply?")
        await user.press("enter")
        await user.sees("Undid the changes to b.txt")
    assert (project / "b.txt").read_text() == "old\n"


async def test_an_edit_starts_from_what_is_not_rejected(review, propose, project, editor):
    propose("a.txt", OLD, changed(2, 20))
    editor(b"20 new", b"20 mine")
    async with review() as user:
        await user.press("n", "e")
        await user.sees("line 20 mine", "You edited this proposal")
        assert "changed while the review was open" not in user.screen
        await trusted(user)
        await user.press("enter")
        await back_in_chat(user)
    assert (project / "a.txt").read_text() == changed(20).replace("20 new", "20 mine")


async def test_comments_show_inline_outlast_the_screen_and_go_as_one_message(review, propose, model):
    propose("a.txt", OLD, changed(2, 20))
    model.script("Will do.")

    async def comment(user, text):
        await user.press("c")
        await user.sees("Comment on a.txt")
        await user.send(text)
        await user.sees(f"╰ {text}")

    async with review() as user:
        await comment(user, "dropped")
        await user.press("x")
        await user.misses("dropped")
        await user.press("v", "down")
        await comment(user, "[b]why?")
        await user.press("J", "down", "down")
        await comment(user, "这一行呢")
        await user.press("q")
        await until(lambda: len(user.app.workspace.session.pending.changes[0].comments) == 2)
        await user.press("ctrl+r")
        await user.sees("Your comment on line 2", "[b]why?", "这一行呢", "✎2")
        await user.press("s")
        await back_in_chat(user)
        await user.idle()
    assert "a.txt:2\n```diff\n- 2: line 2\n+ 2: line 2 new\n```\n[b]why?" in model.said()
    assert "a.txt:21\n```diff\n  21: line 21\n```\n这一行呢" in model.said()


async def test_a_file_that_changes_meanwhile_is_left_out_until_it_is_seen(review, propose, project, model):
    propose("a.txt", "old\n", "new\n")
    propose("b.txt", "old\n", "first\n")
    model.script(call("edit_file", path="b.txt", old="first", new="second"), "Done.")
    async with review() as user:
        await user.press("y", "y", "left")
        await user.app.workspace.session.request(do.Send("change it"))
        await user.sees("↻ M b.txt")
        await user.press("A")
        await user.sees("Accepted 1 file.")
        await user.press("enter")
        await user.sees("Changed since you looked: b.txt", "This file changed while the review was open")
        assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["new\n", "old\n"]
        await trusted(user)
        await user.press("enter")
        await back_in_chat(user)
    assert (project / "b.txt").read_text() == "second\n"


@pytest.mark.parametrize("path", ["a.txt", "b.txt"], ids=["in view", "next in turn"])
async def test_a_key_just_after_a_change_does_not_count(review, propose, project, model, monkeypatch, path):
    monkeypatch.setattr("zhiling_tui.ui.review.browser.LOOK_S", 60)
    propose("a.txt", "old\n", "first\n")
    propose("b.txt", "old\n", "first\n")
    model.script(call("edit_file", path=path, old="first", new="second"), "Done.")
    async with review() as user:
        await user.app.workspace.session.request(do.Send("change it"))
        await user.sees(f"↻ M {path}")
        await user.press("y", "y", "A", "enter")
        await user.sees("second", "that key did nothing")
        await user.app.screen.review.settle()
        assert not user.app.screen.review.changes[path].accepted
    assert (project / path).read_text() == "old\n"


@pytest.mark.parametrize(("moves", "second_line"), [(0, "line 2 mine"), (1, "line 2 new")])
async def test_a_conflict_writes_nothing_until_it_is_resolved(review, propose, project, moves, second_line):
    propose("a.txt", OLD, changed(2, 20))
    (project / "a.txt").write_text(mine := OLD.replace("line 2\n", "line 2 mine\n"))
    async with review() as user:
        await user.press("enter")
        await user.sees("Nothing was written", "Press m to resolve")
        assert (project / "a.txt").read_text() == mine
        await user.press("m")
        await user.sees("Keep mine", "+ 2: line 2 mine")
        await user.press(*["down"] * moves, "enter")
        await user.misses("Press m to resolve")
        await trusted(user)
        await user.press("enter")
        await back_in_chat(user)
    assert (project / "a.txt").read_text() == changed(20).replace("line 2\n", f"{second_line}\n")


async def test_a_conflict_can_go_to_the_agent(review, propose, project, model):
    propose("a.txt", "old\n", "new\n")
    (project / "a.txt").write_text("mine\n")
    model.script("I will look.")
    async with review() as user:
        await user.press("enter")
        await user.sees("Press m to resolve")
        await until(lambda: not user.app.screen._busy and user.app.screen.browser.trusted)
        await user.press("m")
        await user.sees("Hand it to the agent")
        await user.press("down", "down", "down", "enter")
        await back_in_chat(user)
        await user.sees("I will look.")
        await user.press("ctrl+r")
        await user.sees("<<<<<<< on disk", "It holds conflict markers")


async def test_leaving_while_the_worker_is_slow_loses_no_decision(review, propose, session):
    propose("a.txt", "old\n", "new\n")
    async with review() as user:
        screen, worker = user.app.screen, (await until(session.owner)).pid
        os.kill(worker, signal.SIGSTOP)
        try:
            await user.press("A", "q")
            await until(lambda: not screen.is_attached)
        finally:
            os.kill(worker, signal.SIGCONT)
        await until(lambda: user.app.workspace.session.pending.changes[0].accepted)
        await screen.review.settle()
        await user.press("ctrl+r")
        await user.sees("1 decided")


async def test_a_file_that_cannot_be_compared_can_be_discarded(review, propose, pending, project):
    propose("a.txt", "old\n", "lost\n")
    propose("b.txt", "old\n", "new\n")
    pending.blob_path(pending.get("a.txt").proposed).unlink()
    async with review() as user:
        await user.press("enter")
        await user.sees("2 files that you have not opened")
        await user.press("escape")
        await user.misses("have not opened")
        await user.press("d")
        await user.sees("Discard the changes to this file?")
        await user.press("enter")
        await user.sees("Discarded")
        await trusted(user)
        await user.press("enter")
        await back_in_chat(user)
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["old\n", "new\n"]
