import json
import os
import random
import re
import shutil
import subprocess
import threading

import pytest

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations import browse
from zhiling_tui.changes.operations.browse import list_files, listed_folder, project_files, read_page, search
from zhiling_tui.changes.operations.edit import EDIT_LIMIT
from zhiling_tui.changes.store import Changeset


@pytest.fixture
def make(tmp_path):
    def make(files):
        for name, content in files.items():
            path = tmp_path / "project" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Changeset(tmp_path / "project", tmp_path / "state")

    return make


@pytest.fixture(params=["with rg", "without rg"])
def either_way(request, monkeypatch):
    if request.param == "without rg":
        monkeypatch.setenv("PATH", "")
    elif not shutil.which("rg"):
        pytest.skip("rg is not installed")


def test_pages_cover_the_file_once(make):
    chance = random.Random(3)
    lines = ["测" * chance.choice([0, 0, 1, 40]) for _ in range(2999)] + ["end"]
    changeset = make({"f": "\r\n".join(lines).encode("gbk")})
    rows, offset = [], 1
    while offset <= 3000:
        page = read_page(changeset, "f", offset)
        assert (page.first, page.total, page.clipped) == (offset, 3000, False)
        assert len(page.text.encode()) <= 50_000
        rows += page.text.split("\n")[: page.last - offset + 1]
        offset = page.last + 1
        assert page.text.endswith(f"offset={offset}]" if offset <= 3000 else "end")
    assert rows == [f"{number}\t{line}" for number, line in enumerate(lines, 1)]


def test_short_long_and_empty_pages(make):
    changeset = make({"many": "x\n" * 3000, "wide": "x" * 5_000_000, "empty": ""})
    assert read_page(changeset, "many").last == 2000
    assert read_page(changeset, "many", 5, 1).text == "5\tx\n[Lines 5-5 of 3000. Next page: offset=6]"
    assert read_page(changeset, "wide").clipped
    assert read_page(changeset, "empty").total == 0


def test_a_huge_file_is_streamed(make):
    changeset = make({"log": b"line\r\n" * 50_000 + "测试\n".encode("gbk")})
    os.truncate(changeset.project / "log", 2**36)
    page = read_page(changeset, "log", 49_999, 1)
    assert (page.text.split("\n")[0], page.total) == ("49999\tline", None)
    os.truncate(changeset.project / "log", EDIT_LIMIT + 1)
    assert read_page(changeset, "log", 50_001, 1).text.startswith("50001\t测试\n[This file is over 32 MB")
    assert search(changeset, "测试") == "log:50001:测试"


@pytest.mark.parametrize(
    ("path", "offset", "reason"),
    [
        ("Bands.py", 1, "does not exist. Did you mean src/bands.py"),
        ("src", 1, "folder"),
        ("image", 1, "binary"),
        ("pipe", 1, "special"),
        ("src/bands.py", 10**30, "ends at line 1"),
    ],
)
def test_reading_refuses(make, path, offset, reason):
    changeset = make({"src/bands.py": "x\n", "image": b"\x89PNG\0\0"})
    os.mkfifo(changeset.project / "pipe")
    with pytest.raises(Refusal, match=reason):
        read_page(changeset, path, offset)


@pytest.mark.parametrize(
    "rules",
    [
        "*.log\nbuild/\n/top\n",
        "\ufeff*.log\r\n!a/keep.log\r\n[z-a]\r\n",
        "*\n!*/\n!*.py\n",
        "a/**\n!a/keep.log\n",
        "a/*\n!a/b\n",
        "build\n!build/x.py\n",
        "*.log\n!a/\n",
    ],
)
@pytest.mark.needs("git")
def test_the_files_are_those_that_git_would_add(make, rules):
    names = "top .hidden x.log a.py a/top a/keep.log a/x.py a/b/y.log a/b/z.tmp a/b/build/x.py build/x.py"
    changeset = make(
        {".gitignore": rules, "a/b/.gitignore": "*.tmp\n!build/\n"} | dict.fromkeys(names.split(), "")
    )
    before = list(project_files(changeset))
    git = ["git", "-C", changeset.project, "-c", "core.excludesFile=/dev/null"]
    subprocess.run([*git, "init", "-q"], check=True)
    expected = subprocess.check_output([*git, "ls-files", "-o", "--exclude-standard"], text=True).split()
    assert sorted(before) == sorted(expected)
    assert list(project_files(changeset)) == before


def test_listing_by_glob_or_folder(make):
    names = ["a.py", "out/x.py", "src/[id]/d.c", "src/b.py", "src/c.h", "src/src/e.py"]
    changeset = make({".gitignore": "out/"} | dict.fromkeys(names, ""))
    for pattern, expected in {
        "*.py": "a.py src/b.py src/src/e.py",
        "./src/*.py": "src/b.py",
        "src/**/*.{c,h}": "src/[id]/d.c src/c.h",
        "src/[id]/*": "src/[id]/d.c",
        "out": "out/x.py",
    }.items():
        assert list_files(changeset, pattern).split() == expected.split()
    assert listed_folder(changeset, "../*") == changeset.project.parent  # for which the tool asks first


def test_pending_changes_are_seen(make, either_way):
    changeset = make({"edited": "old", "deleted": "hit", "moved": "hit", "cured": "hit", "x.log": "hit"})
    changeset.write("edited", b"hit")
    changeset.write("cured", b"none")
    changeset.write("new/file", b"hit")
    changeset.write(".gitignore", b"*.log")
    changeset.delete("deleted")
    changeset.move("moved", "arrived")
    assert list_files(changeset, None).split() == [".gitignore", "arrived", "cured", "edited", "new/file"]
    assert search(changeset, "hit").split() == ["arrived:1:hit", "edited:1:hit", "new/file:1:hit"]
    assert search(changeset, "hit", "new") == search(changeset, "hit", "new/file") == "new/file:1:hit"
    assert read_page(changeset, "edited").text == "1\thit"


@pytest.mark.parametrize("pattern", ["^测试$", "测(?=试)", r"\A测\w", "[测&&]试"])
def test_chinese_is_found_in_every_encoding(make, either_way, pattern):
    files = {codec: "测试\nx\n".encode(codec) for codec in ("gbk", "utf-16", "utf-8", "utf-8-sig")}
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": ["测试"]}]})
    changeset = make(files | {"win": "测试\r\n", "z.ipynb": notebook, "bin": "测试\n\0", "other": "无关"})
    assert search(changeset, pattern).split() == [*(f"{n}:1:测试" for n in [*files, "win"]), "z.ipynb:2:测试"]


def test_search_pages_in_order(make, either_way):
    changeset = make({f"d/{n:03}.txt": "hit\n" for n in range(520)} | {"d/x.md": "hit"})
    first = search(changeset, "hit", "d", "*.txt").split("\n")
    assert first == [
        *(f"d/{n:03}.txt:1:hit" for n in range(200)),
        "[More matches follow. Next page: offset=200]",
    ]
    assert search(changeset, "hit", "d", "*.txt", 519) == "d/519.txt:1:hit"
    assert list_files(changeset, None).endswith("d/499.txt\n[More files follow. Next page: offset=500]")


def test_outside_is_searched_only_when_named(make, tmp_path, either_way):
    changeset = make({"wide": "x" * 9000 + "needle" + "x" * 9000, "../outside/secret": "hit"})
    (changeset.project / "file").symlink_to(tmp_path / "outside/secret")
    (changeset.project / "folder").symlink_to(tmp_path / "outside")
    assert search(changeset, "hit").startswith("No matches")
    assert search(changeset, "hit", "../outside").endswith("/outside/secret:1:hit")
    found, skipped = search(changeset, "needle").split("\n")
    assert re.fullmatch("wide:1:…x{100}needlex{194}…", found) and skipped.endswith("): folder/, file]")


@pytest.mark.parametrize(
    ("pattern", "path"), [("f(", None), ("(" * 2000, None), ("x", "absent"), ("x", "bin")]
)
def test_search_refuses(make, pattern, path):
    with pytest.raises(Refusal):
        search(make({"bin": b"\0"}), pattern, path)


def test_a_catastrophic_regex_ends_when_stopped_or_at_the_time_limit(make, monkeypatch):
    changeset = make({"f": "a" * 60 + "!"})
    stop = threading.Event()
    threading.Timer(0.3, stop.set).start()
    assert "interrupted" in search(changeset, "(?=a)(a+)+$", stop=stop)
    assert list(project_files(changeset, stop)) == []
    monkeypatch.setattr(browse, "TIME_LIMIT", 0.3)
    assert "time limit of 0.3 s" in search(changeset, "(?=a)(a+)+$")
