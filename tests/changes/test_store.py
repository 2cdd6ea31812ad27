import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.applying.journal import recover
from zhiling_tui.changes.wording import describe


def test_nothing_is_made_until_something_is_staged(bench):
    assert (bench.changes.discard(None), describe(apply(bench.changes).result)) == ([], "Nothing to apply.")
    assert recover(bench.changes) is None
    assert not bench.changes.folder.exists()


def test_a_task_is_one_changeset_of_net_changes(bench):
    bench.save("a", b"1\n2\n3\n")
    bench.save("b", b"x\n")
    before = bench.tree()
    for path, data in [
        ("a", b"0\n2\n3\n"),
        ("b", b"y\n"),
        ("a", b"1\n2\n4\n5\n"),
        ("b", b"x\n"),
        ("c", b"c"),
    ]:
        bench.changes.write(path, data)
    bench.changes.delete("c")
    (change,) = bench.open().changes()
    assert (change.path, change.added, change.removed) == ("a", 2, 1)
    assert bench.changes.source("a").read_bytes() == b"1\n2\n4\n5\n"
    assert bench.tree() == before


def test_a_reader_follows_after_reload_and_a_label_sticks(bench):
    reader = bench.open()
    bench.changes.write("a", b"1", label="outside-plan")
    bench.changes.write("a", b"2")
    bench.changes.move("a", "b")
    assert reader.changes() == []
    reader.reload()
    assert [(change.path, change.label) for change in reader.changes()] == [("b", "outside-plan")]


@pytest.mark.parametrize(
    "path",
    [
        "../x",
        "a/../../x",
        "out/x",
        "out",
        ".git/config",
        ".GIT/x",
        "sub/.git/x",
        "git/x",
        "a/../.git",
        "loop",
        "",
        "folder",
        "new/",
        "file/x",
        "pipe",
        "a\x00b",
        "x" * 300,
        "\ud800",
        "~/x",
    ],
)
def test_writes_that_are_refused(bench, path):
    bench.save(".git/config", b"")
    bench.save("folder/x", b"")
    bench.save("file", b"")
    os.mkfifo(bench.project / "pipe")
    for name, target in {"out": bench.root / "elsewhere", "git": ".git", "loop": "loop"}.items():
        (bench.project / name).symlink_to(target)
    with pytest.raises(Refusal):
        bench.changes.write(path, b"x")
    assert bench.pending() == []


def test_links_resolve_through_the_pending_view(bench):
    bench.save("real/f", b"1")
    (bench.project / "link").symlink_to("real")
    (bench.project / "out").symlink_to(bench.root)
    assert bench.changes.write(str(bench.project / "link/f"), b"2").path == "real/f"
    bench.changes.move("out", "moved")
    assert bench.changes.locate("moved/x") == bench.root / "x"
    assert bench.changes.delete("link").base.link
    with pytest.raises(Refusal, match="does not exist"):
        bench.changes.source("link/f")
    assert bench.changes.write("link/f", b"3").base is None


def test_what_has_no_source(bench):
    bench.save("gone", b"")
    bench.changes.delete("gone")
    bench.changes.write("new/file", b"")
    for path, reason in {"gone": "deleted", "never": "not exist", "new": "folder", ".": "folder"}.items():
        with pytest.raises(Refusal, match=reason):
            bench.changes.source(path)


def test_moves_stay_net(bench):
    changes = bench.changes
    bench.save("a", b"1\n2\n")
    bench.save("taken", b"")
    with pytest.raises(Refusal, match="exists"):
        changes.move("a", "taken")
    changes.move("a", "b")
    changes.move("b", "c")
    edited = changes.write("c", b"1\n3\n")
    assert (edited.moved_from, edited.added, edited.removed) == ("a", 1, 1)
    assert (changes.get("a").moved_to, changes.get("a").removed) == ("c", 0)
    changes.write("a", b"other\n")
    assert (changes.get("c").moved_from, changes.get("c").added) == (None, 2)
    changes.discard(None)
    changes.move("a", "b")
    changes.move("b", "a")
    assert bench.pending() == []
    changes.move("a", "b")
    changes.delete("b")
    assert [(c.path, c.moved_to, c.removed) for c in changes.changes()] == [("a", None, 2)]


def test_discard_takes_folders_and_both_halves_and_frees_the_blobs(bench):
    bench.save("a", b"a")
    bench.changes.move("a", "d/b")
    kept = bench.changes.write("dd", b"kept")
    with pytest.raises(UserError, match="nope"):
        bench.changes.discard(["d", "nope"])
    assert bench.changes.discard(["./d/"]) == ["a", "d/b"]
    assert os.listdir(bench.changes.blobs.folder) == [kept.proposed.blob]


def test_an_adopted_file_is_moved_and_outlives_a_collection(bench):
    scratch = bench.root / "output"
    scratch.write_bytes(b"1\n2\n")
    scratch.chmod(0o750)
    inode = scratch.stat().st_ino
    version = bench.changes.adopt(scratch)
    bench.changes.collect()
    assert bench.changes.stage("out", version).added == 2
    assert bench.changes.source("out").stat().st_ino == inode
    apply(bench.changes)
    assert bench.tree() == {"out": (b"1\n2\n", 0o750)}


@pytest.mark.parametrize("damage", [b"", b"[1]", b'{"format": 99}', b"\xff"])
def test_a_damaged_index_is_reported_and_kept(bench, damage):
    bench.changes.write("a", b"1")
    index = bench.changes.folder / "index.json"
    index.write_bytes(damage)
    with pytest.raises(UserError, match="damaged"):
        bench.open()
    assert index.read_bytes() == damage


def test_threads_lose_nothing(bench):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bench.changes.write(f"f{n}", b"%d" % n), range(40)))
    assert len(bench.pending()) == 40
