import os
import random
import re
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.applying.undo import undo
from zhiling_tui.changes.diffing.diff import WHOLE
from zhiling_tui.changes.follow import resolve
from zhiling_tui.changes.wording import describe

OLD, NEW = b"a\n-\nb\n-\nc\n", b"A\n-\nB\n-\nC\n"


def written(outcome):
    """The files, as the model hears of them."""
    named = re.search(r"your changes to: (.*)\.", outcome.for_model)
    return named[1].split(", ") if named else []


def test_a_rejected_hunk_is_left_out_and_the_model_is_told(bench):
    bench.propose("f", OLD, NEW)
    bench.decide("f", [-3, 3], "reject")
    outcome = apply(bench.changes)
    assert (bench.read("f"), written(outcome), bench.pending()) == (b"A\n-\nb\n-\nC\n", ["f"], [])
    assert "- 3: b\n+ 3: B" in outcome.for_model
    assert "1: A" not in outcome.for_model


def test_a_rejected_file_is_not_touched(bench):
    bench.propose("f", OLD, NEW)
    bench.changes.write("d/new", b"x\n")
    before = (bench.project / "f").stat()
    bench.decide("f", None, "reject")
    bench.decide("d/new", None, "reject")
    outcome = apply(bench.changes)
    after = (bench.project / "f").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert (written(outcome), bench.pending(), list(bench.tree())) == ([], [], ["f"])
    assert "rejected all" in outcome.for_model


def test_only_accepted_leaves_the_undecided_pending(bench):
    bench.propose("f", OLD, NEW)
    bench.changes.write("untouched", b"x")
    bench.decide("f", [-1, 1], "accept")
    bench.decide("f", [-3, 3], "reject")
    apply(bench.changes, only_accepted=True)
    assert (bench.read("f"), bench.pending()) == (b"A\n-\nb\n-\nc\n", ["f", "untouched"])
    assert bench.diff("f").units() == [-5, 5]


def test_applying_in_two_goes_equals_applying_in_one(bench):
    rng = random.Random(6)
    for number in range(30):
        path = f"f{number}"
        if bench.propose(path, *(text.encode() for text in bench.random_texts(rng))):
            diff = bench.diff(path)
            verdicts = {unit: rng.choice(["accept", "reject", "undecided"]) for unit in diff.units()}
            for verdict in ("accept", "reject"):
                bench.decide(path, [unit for unit in verdicts if verdicts[unit] == verdict], verdict)
            first = diff.bytes_with([unit for unit in verdicts if verdicts[unit] == "accept"])
            second = diff.bytes_with([unit for unit in verdicts if verdicts[unit] != "reject"])
            apply(bench.changes, only_accepted=True)
            assert bench.read(path) == first
            apply(bench.changes)
            assert bench.read(path) == second


@pytest.mark.parametrize(
    ("verdict", "now", "pending", "finally_at"),
    [("accept", "b", ["b"], "b"), ("reject", "a", ["a"], "a"), ("undecided", "a", ["a", "b"], "b")],
)
def test_a_move_is_decided_apart_from_its_lines(bench, verdict, now, pending, finally_at):
    bench.propose("a", OLD, NEW)
    bench.changes.move("a", "b")
    bench.decide("a", None, verdict)
    bench.decide("b", [-1, 1], "accept")
    apply(bench.changes, ["a"], only_accepted=True)
    assert (list(bench.tree()), bench.read(now), bench.pending()) == ([now], b"A" + OLD[1:], pending)
    apply(bench.changes)
    assert (list(bench.tree()), bench.read(finally_at)) == ([finally_at], NEW)


def test_a_mode_is_decided_apart_from_the_lines(bench):
    change = bench.propose("f", OLD, NEW)
    bench.changes.stage("f", replace(change.proposed, mode=0o700))
    bench.decide("f", [WHOLE], "reject")
    apply(bench.changes)
    assert bench.tree() == {"f": (NEW, change.base.mode)}


def test_only_what_was_seen_or_named_or_unlabelled_is_written(bench):
    changes = bench.changes
    seen = {path: changes.write(path, b"1").revision for path in ("a", "b")}
    changes.write("b", b"2")
    changes.write("d/e/f", b"1")
    changes.write("plan", b"1", label="outside-plan")
    assert describe(apply(changes, seen=seen).result) == "Applied changes to 1 file. 3 files still pending."
    with pytest.raises(UserError, match="typo"):
        apply(changes, ["b", "typo"])
    assert written(apply(changes, ["d"])) == ["d/e/f"]
    assert written(apply(changes, automatic=True)) == ["b"]
    assert apply(changes, automatic=True).for_model == ""
    assert written(apply(changes)) == ["plan"]


def test_hand_edits_are_merged_also_into_a_moved_file(bench):
    bench.propose("f", OLD, b"A" + OLD[1:])
    bench.save("g", OLD)
    bench.changes.move("g", "h")
    for path in "fg":
        bench.save(path, OLD + b"mine\n")
    assert "your edits to f, h." in describe(apply(bench.changes).result)
    assert (bench.read("f"), bench.read("h")) == (b"A" + OLD[1:] + b"mine\n", OLD + b"mine\n")


@pytest.mark.parametrize(
    ("keep", "start"),
    [
        ("mine", b"mine\n"),
        ("proposal", b"A\n"),
        ("markers", b"<<<<<<< on disk\nmine\n=======\nA\n>>>>>>> proposed\n"),
    ],
)
def test_a_conflict_writes_nothing_until_it_is_settled(bench, keep, start):
    bench.propose("f", OLD, NEW)
    bench.changes.write("other", b"x")
    bench.save("f", b"mine" + OLD[1:])
    before = bench.tree()
    with pytest.raises(UserError, match=r"made since to f\."):
        apply(bench.changes)
    assert bench.tree() == before
    assert [change.conflict for change in bench.open().changes()] == [True, False]
    assert not resolve(bench.changes, "f", keep).conflict
    assert ("f" in written(apply(bench.changes, automatic=True))) == (keep != "markers")
    apply(bench.changes)
    assert bench.read("f") == start + NEW[2:]


@pytest.mark.parametrize("keep", ["mine", "proposal"])
@pytest.mark.parametrize("meanwhile", ["taken", "deleted"])
def test_a_move_in_conflict(bench, keep, meanwhile):
    source = bench.save("a", OLD)
    bench.changes.move("a", "b")
    proposed = {"b": bench.tree()["a"]}
    if meanwhile == "taken":
        bench.save("b", b"mine\n")
    else:
        source.unlink()
    mine = bench.tree()
    with pytest.raises(UserError, match="conflict"):
        apply(bench.changes)
    resolve(bench.changes, "a", keep)
    apply(bench.changes)
    assert (bench.tree(), bench.pending()) == (mine if keep == "mine" else proposed, [])


def test_no_write_follows_a_link_made_since(bench):
    outside = bench.another("outside")
    outside.save("f", OLD)
    bench.changes.write("d/f", NEW)
    (bench.project / "d").symlink_to(outside.project)
    with pytest.raises(UserError, match="link"):
        apply(bench.changes)
    bench.changes.discard(None)
    bench.propose("g", OLD, NEW)
    (bench.project / "g").unlink()
    (bench.project / "g").symlink_to(outside.project / "f")
    with pytest.raises(UserError, match="conflict"):
        apply(bench.changes)
    assert outside.read("f") == OLD


def test_a_folder_made_since_is_not_replaced(bench):
    bench.changes.write("d", b"x")
    bench.save("d/mine", b"mine")
    with pytest.raises(UserError, match="folder"):
        apply(bench.changes)
    assert bench.read("d/mine") == b"mine"


def test_an_edit_through_a_link_keeps_the_link(bench):
    bench.save("real", OLD)
    (bench.project / "link").symlink_to("real")
    bench.changes.write("link", NEW)
    assert written(apply(bench.changes)) == ["real"]
    assert (bench.tree()["link"], bench.read("real")) == ("real", NEW)


@pytest.mark.skipif(sys.platform != "linux", reason="Python reads extended attributes only on Linux")
@pytest.mark.parametrize(
    "action", ["edit", "edit with a hard link", "move", "move and edit", "delete and undo"]
)
def test_metadata_survives(bench, action):
    file = bench.save("f", OLD)
    group = 4321 if os.geteuid() == 0 else max(os.getgroups(), default=os.getegid())
    os.chown(file, -1, group)
    file.chmod(0o2775)
    try:
        os.setxattr(file, "user.k", b"v")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    linked = action in ("edit with a hard link", "move")
    if linked:
        os.link(file, bench.project / "twin")
    if "edit" in action:
        bench.changes.write("f", NEW)
    if "move" in action:
        bench.changes.move("f", "g")
        file = bench.project / "g"
    if "delete" in action:
        bench.changes.delete("f")
    apply(bench.changes)
    if "undo" in action:
        undo(bench.changes)
    status = file.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_gid, os.getxattr(file, "user.k")) == (0o2775, group, b"v")
    assert file.read_bytes() == (NEW if "edit" in action else OLD)
    assert not linked or file.samefile(bench.project / "twin")


def test_two_names_of_one_file_each_get_what_was_reviewed(bench):
    os.link(bench.save("a", OLD), bench.project / "b")
    bench.changes.write("a", b"1")
    bench.changes.write("b", b"2")
    apply(bench.changes)
    assert (bench.read("a"), bench.read("b")) == (b"1", b"2")


def test_sessions_applying_at_once_keep_each_others_work(bench):
    lines = [b"%d\n" % n for n in range(16)]
    bench.save("f", b"".join(lines))
    sessions = [bench.open(f"session{n}") for n in range(8)]
    for n, session in enumerate(sessions):
        session.write("f", b"".join([*lines[: 2 * n], b"by %d\n" % n, *lines[2 * n + 1 :]]))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(apply, sessions))
    assert bench.read("f").count(b"by") == 8
