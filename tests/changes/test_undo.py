import os
import random
import tracemalloc

import pytest

from zhiling_tui.base.errors import UserError
from zhiling_tui.changes.applying import undo as history
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.applying.undo import record, redo, undo
from zhiling_tui.changes.store.records import HistoryEntry, Step
from zhiling_tui.changes.wording import describe


def test_undo_and_redo_walk_through_every_state(bench):
    rng = random.Random(7)
    changes = bench.changes
    states = [bench.tree()]
    for number in range(25):
        files = sorted(bench.tree(folders=False))
        for path in rng.sample(files, min(3, len(files))):
            action = rng.choice(["edit", "move", "edit and move", "delete"])
            if "edit" in action:
                changes.write(path, rng.randbytes(9))
            if "move" in action:
                changes.move(path, f"m{rng.randrange(4)}/{rng.random()}")
            if action == "delete":
                changes.delete(path)
        for n in range(2):
            changes.write(f"d{number % 5}/e/{number}-{n}", bench.random_texts(rng)[0].encode())
        apply(changes)
        states.append(bench.tree())
    for _ in range(2):
        for state in states[-2::-1]:
            undo(bench.open())
            assert bench.tree() == state
        with pytest.raises(UserError, match="nothing to undo"):
            undo(bench.open())
        for state in states[1:]:
            redo(bench.open())
            assert bench.tree() == state


def test_later_work_by_the_user_and_other_sessions_stays(bench):
    bench.propose("f", b"a\n-\nb\n-\nc\n", b"A\n-\nb\n-\nc\n")
    bench.changes.move("f", "d/g")
    apply(bench.changes)
    other = bench.open("other")
    other.write("d/g", b"A\n-\nB\n-\nc\n")
    other.write("d/theirs", b"x")
    apply(other)
    bench.save("d/g", b"A\n-\nB\n-\nmine\n")
    assert "Kept later edits to f." in describe(undo(bench.changes).result)
    assert (bench.read("f"), sorted(bench.tree())) == (b"a\n-\nB\n-\nmine\n", ["d", "d/theirs", "f"])


def test_a_conflict_writes_nothing_and_keeps_the_history(bench):
    bench.propose("f", b"a\n", b"b\n")
    bench.changes.write("new", b"x\n")
    apply(bench.changes)
    bench.save("new", b"x\nmine\n")
    before = bench.tree()
    with pytest.raises(UserError, match="new"):
        undo(bench.changes)
    assert bench.tree() == before
    (bench.project / "new").unlink()
    assert "written to: f." in undo(bench.changes).for_model


def test_new_work_ends_redo(bench):
    bench.changes.write("a", b"1")
    apply(bench.changes)
    undo(bench.changes)
    bench.changes.write("b", b"1")
    apply(bench.changes)
    with pytest.raises(UserError, match="nothing to redo"):
        redo(bench.changes)


@pytest.mark.parametrize(("bound", "value"), [("MOST_ENTRIES", 3), ("MOST_BYTES", 400)])
def test_history_is_bounded(bench, monkeypatch, bound, value):
    monkeypatch.setattr(history, bound, value)
    for n in range(8):
        bench.changes.write("f", b"%d" % n * 100)
        apply(bench.changes)
    assert len(os.listdir(bench.changes.blobs.folder)) == 3 + 4
    for _ in range(3):
        undo(bench.changes)
    assert bench.read("f") == b"4" * 100
    with pytest.raises(UserError):
        undo(bench.changes)


def test_what_a_command_wrote_can_be_undone(bench):
    bench.save("edited", b"1")
    bench.save("removed", b"2")
    tree = bench.tree()
    before = {path: bench.changes.snapshot(path) for path in ("edited", "removed", "made")}
    bench.changes.collect()
    bench.save("edited", b"3")
    (bench.project / "removed").rename(bench.project / "made")
    steps = [Step(path, old, bench.changes.snapshot(path)) for path, old in before.items()]
    record(bench.changes, HistoryEntry(steps, unsaved=["data.h5"]))
    assert "No copy to restore: data.h5" in describe(undo(bench.open()).result)
    assert bench.tree() == tree


def test_large_files_are_never_loaded_or_copied(bench):
    inodes = {}
    for file in (bench.project / "moved", bench.project / "deleted", bench.root / "output"):
        with file.open("wb") as opened:
            opened.truncate(2**30)
        inodes[file.name] = file.stat().st_ino

    def on_disk():
        return {file.name: file.stat().st_ino for file in bench.project.iterdir()}

    tracemalloc.start()
    try:
        bench.changes.move("moved", "there")
        bench.changes.delete("deleted")
        bench.changes.stage("made", bench.changes.adopt(bench.root / "output"))
        assert bench.diff("made").kind == "large"
        apply(bench.changes)
        applied = {"there": inodes["moved"], "made": inodes["output"]}
        assert on_disk() == applied
        assert (bench.project / "made").stat().st_nlink == 1
        undo(bench.changes)
        assert on_disk() == {"moved": inodes["moved"], "deleted": inodes["deleted"]}
        redo(bench.changes)
        assert on_disk() == applied
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
