import pytest

from zhiling_tui.base.errors import UserError
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.decisions import add_comment, decide, edit_proposal, remove_comment, take_comments


def test_decisions_survive_a_restart_and_can_be_taken_back(bench):
    bench.propose("f", b"a\n-\nb\n", b"A\n-\nB\n")
    bench.decide("f", None, "accept")
    bench.decide("f", [-3, 3, 2, 99], "reject")
    bench.decide("f", [1], "undecided")
    change = bench.open().get("f")
    assert (change.accepted, change.rejected) == ({-1}, {-3, 3})


def test_new_content_asks_for_the_decisions_again_but_keeps_comments(bench):
    shown = bench.propose("f", b"a\n", b"b\n")
    bench.decide("f", None, "accept")
    add_comment(bench.changes, "f", shown.revision, [1], "why?")
    assert bench.changes.write("f", b"b\n").accepted
    change = bench.changes.write("f", b"c\n")
    assert (change.accepted, change.comments[0].excerpt) == (set(), "+ 1: b")
    with pytest.raises(UserError, match="changed since"):
        decide(bench.changes, "f", shown.revision, None, "accept")


def test_comments_become_one_message(bench):
    first = bench.propose("f.py", b"keep\nx = 1\n", b"keep\nx = 2\n")
    second = bench.changes.write("说明.md", b"```\n")
    add_comment(bench.changes, "f.py", first.revision, [1, -2, 2], "use a constant")
    add_comment(bench.changes, "说明.md", second.revision, [1], "没写完")
    regret = add_comment(bench.changes, "f.py", first.revision, [], "never mind")
    remove_comment(bench.changes, "f.py", regret.id)
    assert take_comments(bench.open()) == (
        "My comments on the pending changes:\n\n"
        "f.py:1-2\n```diff\n  1: keep\n- 2: x = 1\n+ 2: x = 2\n```\nuse a constant\n\n"
        "说明.md:1\n````diff\n+ 1: ```\n````\n没写完"
    )
    assert take_comments(bench.open()) == ""


def test_an_unsent_comment_is_not_lost_by_applying(bench):
    change = bench.propose("f", b"a\n", b"b\n")
    add_comment(bench.changes, "f", change.revision, [1], "add a test")
    assert "add a test" in apply(bench.changes).for_model


def test_an_edited_proposal_reaches_disk_and_model(bench):
    change = bench.propose("f", b"x=1\n", b"x=2\n")
    edit_proposal(bench.changes, "f", change.revision, b"x=3\n")
    assert bench.open().get("f").edited
    assert "- 1: x=2\n+ 1: x=3" in apply(bench.open()).for_model
    assert bench.read("f") == b"x=3\n"


def test_a_proposal_edited_back_to_its_base_goes(bench):
    change = bench.propose("f", b"x=1\n", b"x=2\n")
    assert "stays as it was" in edit_proposal(bench.changes, "f", change.revision, b"x=1\n")
    assert bench.pending() == []


def test_a_comment_outlives_a_proposal_that_is_edited_away(bench):
    bench.propose("a", b"old\n", b"new\n")
    changeset = bench.open()
    revision = changeset.get("a").revision
    add_comment(changeset, "a", revision, [1], "Leave this alone")
    assert "Leave this alone" in edit_proposal(changeset, "a", revision, b"old\n")
