"""Listing, searching and naming files, as the model and the user do it."""

import subprocess

import pytest

from tests.support.model import call
from zhiling_tui.agent.mentions import attach_mentions
from zhiling_tui.changes.operations.browse import list_files, project_files, search
from zhiling_tui.changes.store import Changeset
from zhiling_tui.tools.read_tracker import ReadTracker


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


async def test_context_case_files_only_and_path(engine, project):
    save(project, {"src/a.py": "1\nHit\n3\nhit\n5\n6\n7\nhit\n", "src/b.md": "HIT\n", "c.py": ""})
    around, names, listed = await engine.results(
        call("search", pattern="hit", glob="*.py", context=1, ignore_case=True),
        call("search", pattern="hit", ignore_case=True, files_only=True),
        call("list_files", pattern="*.py", path="src"),
    )
    assert around.replace("src/a.py", "").split() == "-1-1 :2:Hit -3-3 :4:hit -5-5 -- -7-7 :8:hit".split()  # noqa: SIM905
    assert (names, listed) == ("src/a.py\nsrc/b.md", "src/a.py")


def test_finding_nothing_names_what_was_skipped(project, tmp_path):
    save(project, {".gitignore": "out/\n", "out/log": "hit", "papers/a.pdf": "hit", "b.bin": "\0\0\1hit"})
    save(tmp_path, {"scratch/x": "hit"})
    (project / "data").symlink_to(tmp_path / "scratch")
    changes = Changeset(project, tmp_path / "state")
    first, *notes = search(changes, "hit").splitlines()
    assert first == "No matches in 1 file."
    assert [note.rpartition(": ")[2] for note in notes] == ["data/]", "papers/a.pdf]", "out/]", "b.bin]"]
    assert search(changes, "hit", "data").endswith("/scratch/x:1:hit")
    assert search(changes, "hit", "out") == "out/log:1:hit"
    assert "out/" in list_files(changes, "**/log")


@pytest.mark.needs("git")
@pytest.mark.parametrize("start", [".", "exp"])
def test_ignoring_is_as_git_sees_it(project, tmp_path, home, start):
    git(project, "init", "-q")
    names = [
        "src/lib/core.py",
        "src/lib/new.py",
        "a.log",
        "keep.log",
        "x.mine",
        "x.swp",
        ":odd",
        "数据 1.txt",
    ]
    save(project, {f"{folder}/{name}": "" for folder in (".", "exp") for name in names})
    save(
        project,
        {".gitignore": "lib/\n*.log\n", "exp/.gitignore": "!keep.log\n", ".git/info/exclude": "*.mine"},
    )
    save(home, {"config/git/ignore": "*.swp\n"})
    git(project, "add", "-f", "src/lib/core.py", "exp/src/lib/core.py")
    changes = Changeset(project / start, tmp_path / "state")

    def seen_by_git():
        return sorted(git(project / start, "ls-files", "-zco", "--exclude-standard").split("\0")[:-1])

    assert sorted(project_files(changes)) == seen_by_git() and "src/lib/core.py" in seen_by_git()
    changes.write(".gitignore", b"*.txt\n!a.log\n")
    with_pending_rules = sorted(list_files(changes, None).splitlines())
    save(project / start, {".gitignore": "*.txt\n!a.log\n"})
    assert with_pending_rules == seen_by_git()


async def test_a_long_line_can_be_read_to_its_end(engine, project):
    save(project, {"a.md": "文" * 3000 + "\n" + "x" * 12_000 + "end\n"})
    page, rest = await engine.results(
        call("read_file", path="a.md"), call("read_file", path="a.md", offset=2, column=12_001)
    )
    assert "文" * 3000 in page and "offset=2, column=12001" in page and rest == "2\t…end"


async def test_a_name_that_the_model_cannot_type(engine, project):
    save(project, {"第1组/实验3记录.md": "old\n", "cafe\u0301（1）.md": "x", "a b1": "", "ab 1": ""})
    loose = "第 1 组/实验 3 记录.md"
    read, accented, ambiguous, _, deleted = await engine.results(
        call("read_file", path=loose),
        call("read_file", path="caf\xe9(1).md"),
        call("read_file", path="ab1"),
        call("edit_file", path=loose, old="old", new="new"),
        call("delete_file", path=loose),
    )
    assert read.startswith("1\told\n") and "第1组/实验3记录.md" in read and accented.startswith("1\tx\n")
    assert "does not exist" in ambiguous and "does not exist" in deleted
    assert engine.pending == {"第1组/实验3记录.md": b"new\n"}
    (written,) = await engine.results(call("write_file", path=loose, content="twin"))
    assert "new file beside 第1组/实验3记录.md" in written


async def test_an_edit_that_breaks_the_syntax_is_staged_and_says_so(engine, project):
    save(project, {"a.py": "def pretty(td):\n    pass\n"})
    (result,) = await engine.results(call("edit_file", path="a.py", old="(td)", new="(td"))
    assert "syntax error at line 1" in result and engine.pending == {"a.py": b"def pretty(td:\n    pass\n"}


@pytest.fixture
def mention(project, tmp_path):
    lines = "".join(f"line {number}\n" for number in range(1, 3001))
    save(
        project, {"big.py": lines, "my big.py": lines, "src/a.py": "a", "记录，一.md": "b", "../secret": "c"}
    )
    changes = Changeset(project, tmp_path / "state")
    return lambda text: attach_mentions(changes, ReadTracker(), tmp_path, text)[0]


@pytest.mark.parametrize(
    "text",
    [
        "@big.py:2500-2502",
        "see (@./big.py#L2500-L2502).",
        "看@big.py：2500～2502的内容",
        "@big.py 第2500到2502行",
        "`@big.py:2502-2500`",
        '@"my big.py":2500-2502',
        "@“my big.py:2500-2502”",
        "@my\\ big.py#2500-2502",
        "@my big.py(2500-2502), please",
    ],
)
def test_a_mention_of_lines(mention, text):
    (attached,) = mention(text)
    assert attached.splitlines()[1:-2] == [f"{number}\tline {number}" for number in (2500, 2501, 2502)]


def test_other_ways_to_write_a_mention(mention, project):
    for text in ("**@src/a.py**", "@src\\a.py", "@src/a.py::test_x", "@'src/a.py'", f"@{project}/src/a.py."):
        assert "\n1\ta\n" in mention(text)[0], text
    assert len(mention("比较@src/a.py和@记录，一.md,@src/a.py")) == 2
    assert "2500\tline 2500" in mention("@big.py:2500:7")[0]
    assert mention("@src/") == ['<folder path="src/">\nsrc/a.py\n</folder>']
    assert "ends at line 3000" in mention("@big.py:4000-4001")[0]
    assert mention("me@big.py @big.py.bak @src/none.py @../secret @property @... @ big.py") == []
    assert "Not attached" in mention(" ".join(f"@big.py:{n}-{n}" for n in range(1, 22)))[-1]
