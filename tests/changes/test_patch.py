import os
import random
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.diffing.patch import patch
from zhiling_tui.changes.follow import follow
from zhiling_tui.changes.store import Changeset

NAMES = ["中文 名.txt", 'q"uo\\te', "tab\there", "new\nline", " edge ", "-dash", "a/b/c", "esc\x1b"]


def git(folder, *arguments, data=None):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    result = subprocess.run(["git", *arguments], cwd=folder, input=data, capture_output=True, env=environment)
    assert result.returncode == 0, result.stderr


def assert_git_agrees(bench):
    copy = shutil.copytree(bench.project, bench.root / "copy", symlinks=True)
    reader = Changeset(bench.project, bench.changes.folder, read_only=True)
    follow(reader)
    git(copy, "apply", data=b"".join(patch(reader)))
    apply(bench.changes)

    def as_git_sees(top):
        tree = bench.tree(top, folders=False)
        return {
            p: entry if isinstance(entry, str) else (entry[0], entry[1] & 0o100) for p, entry in tree.items()
        }

    assert as_git_sees(copy) == as_git_sees(bench.project)


def test_the_plain_case_reads_as_usual(bench):
    assert list(patch(bench.changes)) == []
    bench.propose("说明.md", b"a\nb", b"a\nc\n")
    assert b"".join(patch(bench.changes)).decode() == (
        "diff --git a/说明.md b/说明.md\n--- a/说明.md\n+++ b/说明.md\n"
        "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+c\n"
    )


@pytest.mark.needs("git")
def test_git_apply_equals_apply_on_random_changes(bench):
    rng = random.Random(8)
    changes = bench.changes
    with changes.transaction():
        for number in range(300):
            path = f"{number}{rng.choice(NAMES)}"
            codec = rng.choice(["utf-8", "utf-8-sig", "gbk", "utf-16"])
            old, new = (text.encode(codec) for text in bench.random_texts(rng))
            if rng.random() < 0.2:
                old, new = (rng.choice([b"", old, rng.randbytes(rng.randrange(300))]) for _ in range(2))
            action = rng.choice(
                ["edit", "edit", "create", "delete", "move", "edit and move", "mode", "edit and mode"]
            )
            if action != "create":
                bench.save(path, old)
            if "edit" in action or action == "create":
                changes.write(path, new)
            if action == "delete":
                changes.delete(path)
            if "mode" in action:
                changes.stage(path, changes.blobs.put(changes.source(path).read_bytes(), 0o755))
            if "move" in action:
                changes.move(path, path := f"to/{number}{rng.choice(NAMES)}")
            if changes.get(path) and rng.random() < 0.5 and not bench.diff(path).recoded:
                bench.decide(path, [u for u in bench.diff(path).units() if rng.random() < 0.3], "reject")
    assert_git_agrees(bench)


@pytest.mark.needs("git")
def test_git_apply_equals_apply_on_links_big_binaries_and_hand_edits(bench):
    changes = bench.changes
    for name in ("deleted", "moved", "retargeted", "to file"):
        (bench.project / name).symlink_to("target")
    bench.save("to link", b"file\n")
    link = changes.blobs.put(b"elsewhere", 0o777, link=True)
    for name in ("made", "retargeted", "to link"):
        changes.stage(name, link)
    changes.stage("to file", replace(link, mode=0o644, link=False))
    changes.delete("deleted")
    changes.move("moved", "there")
    changes.write("big", random.Random(9).randbytes(1_100_000))
    bench.propose("merged", b"a\n-\nb\n", b"A\n-\nb\n")
    bench.save("merged", b"a\n-\nmine\n")
    if sys.platform == "linux":
        changes.write(os.fsdecode("名字".encode("gbk")), b"a name that is not UTF-8\n")
    assert_git_agrees(bench)


@pytest.mark.needs("git")
def test_a_project_inside_a_repository(bench):
    git(bench.root, "init")
    bench.propose("f", b"a\n", b"b\n")
    git(bench.project, "apply", data=b"".join(patch(bench.changes)))
    assert bench.read("f") == b"b\n"


@pytest.mark.needs("git")
def test_binary_files_in_a_sha256_repository(bench):
    git(bench.root, "init", "--object-format=sha256")
    bench.propose("f", b"\0a", b"\0b")
    bench.changes.write("new", b"\0c")
    git(bench.project, "apply", data=b"".join(patch(bench.changes)))
    assert (bench.read("f"), bench.read("new")) == (b"\0b", b"\0c")
