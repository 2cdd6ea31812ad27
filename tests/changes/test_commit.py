"""Committing exactly what was applied."""

import os

import pytest

from tests.support.git import hook, init, sh
from tests.support.model import call
from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.applying.undo import record, redo, undo
from zhiling_tui.changes.committing import repository
from zhiling_tui.changes.committing.commit import commit
from zhiling_tui.changes.store import Changeset, blobs
from zhiling_tui.changes.store.records import HistoryEntry, Step

pytestmark = pytest.mark.needs("git")


class Work:
    """A changeset, with an agent's edits and the user's apply."""

    def __init__(self, project, folder):
        self.project, self.changes = project, Changeset(project, folder)

    def edit(self, path, old, new):
        self.changes.write(path, (self.project / path).read_bytes().replace(old, new))

    def commit(self):
        apply(self.changes)
        history = [self.changes.entry(stored) for stored in self.changes.undoable]
        return commit(self.changes, history, "Second 提交", dict(os.environ))

    def files(self):
        return sh(self.project, "git -c core.quotePath=off show --format= --name-status").splitlines()


@pytest.fixture
def work(project, home):
    return Work(project, home / "changes")


def changed_lines(project, command):
    return [
        line
        for line in sh(project, f"git {command} -U0").splitlines()
        if line[:1] in "+-" and line[:3] not in ("+++", "---")
    ]


def test_the_users_dirty_and_staged_work_stays_so_also_within_one_file(work, project):
    init(project, "seq 9 > a; echo 1 | tee staged dirty")
    sh(project, "sed -i s/2/staged/ a; echo 2 | tee staged added; git add .; sed -i s/5/dirty/ a")
    sh(project, "echo 2 | tee dirty untracked")
    before = [changed_lines(project, command) for command in ("diff", "diff --cached")]
    work.edit("a", b"6", b"agent")
    made = work.commit()
    assert sh(project, "git log -1 --format='%h %an %s'") == f"{made.id} Tester Second 提交\n"
    assert changed_lines(project, "show --format=") == ["-6", "+agent"]
    assert [changed_lines(project, command) for command in ("diff", "diff --cached")] == before
    assert (project / "a").read_text().split() == ["1", "staged", "3", "4", "dirty", "agent", "7", "8", "9"]


def test_every_kind_of_change(work, project):
    init(project, "seq 50 > old; echo x > gone; echo y > run; echo z > mode; echo '*.log' > .gitignore")
    sh(project, "echo dirty >> old; chmod +x mode; echo mine > untracked")
    changes = work.changes
    changes.move("old", "in/moved")
    changes.delete("gone")
    changes.delete("untracked")
    changes.write(":新 *.txt", b"new\n")
    changes.write("out.log", b"ignored\n")
    work.edit("mode", b"z", b"edited")
    with changes.transaction():
        changes.stage("run", changes.blobs.put(b"y\n", 0o755))
        changes.stage("link", changes.blobs.put(b"run", 0o777, link=True))
    assert work.commit().ignored == ["out.log"]
    assert work.files() == ["A\t:新 *.txt", "D\tgone", "R100\told\tin/moved", "A\tlink", "M\tmode", "M\trun"]
    assert sh(project, "git ls-tree HEAD link mode run | cut -c-6").split() == ["120000", "100644", "100755"]
    assert sh(project, "git status --short") == " M in/moved\n M mode\n"


@pytest.mark.parametrize(
    ("setup", "stored"),
    [
        ("git config core.autocrlf true; git add -A", "a\nb\nc\nnew\n"),
        ("git add -A; git config core.autocrlf true", "a\r\nb\r\nc\r\nnew\r\n"),
        (
            "git config filter.up.clean 'tr a-z A-Z'; echo 'f filter=up' > .gitattributes",
            "A\r\nB\r\nC\r\nNEW\r\n",
        ),
    ],
)
@pytest.mark.parametrize("dirty", [False, True])
def test_line_endings_and_filters_are_gits_own(work, project, setup, stored, dirty):
    init(project, rf"printf 'a\r\nb\r\nc\r\nd\r\n' > f; {setup}")
    if dirty:
        sh(project, "sed -i s/a/mine/ f")
    work.edit("f", b"d", b"new")
    assert work.commit().id and sh(project, "git cat-file blob HEAD:f") == stored


@pytest.mark.needs("git-lfs")
def test_an_lfs_file_is_committed_as_a_pointer(work, project):
    init(project, "git lfs install --local; git lfs track '*.bin'; echo old > data.bin")
    work.edit("data.bin", b"old", b"newer")
    assert work.commit().id and "size 6" in sh(project, "git cat-file blob HEAD:data.bin")
    assert sh(project, "git status --short") == ""


def test_large_files(work, project, monkeypatch):
    monkeypatch.setattr(blobs, "LARGE", 100)
    init(project, "seq 100 > old; seq 200 > replaced")
    (project.parent / "made").write_text("x" * 200)
    work.changes.move("old", "moved")
    work.changes.blobs.folder.mkdir(exist_ok=True)
    with work.changes.transaction():
        work.changes.stage("replaced", work.changes.blobs.adopt(project.parent / "made"))
    assert work.commit().id and work.files() == ["R100\told\tmoved", "M\treplaced"]
    assert sh(project, "git status --short") == ""


def test_the_first_commit_of_a_project_in_a_subfolder(work, project):
    init(project.parent)
    sh(project, "echo mine > ../staged; git add ../staged")
    work.changes.write("a", b"1\n")
    assert work.commit().id and work.files() == ["A\tproject/a"]
    assert sh(project.parent, "git status --short") == "A  staged\n"


def test_in_a_worktree(work, project):
    (main := project.parent / "main").mkdir()
    init(main, "echo 1 > a")
    sh(main, "git worktree add -q ../project")
    work.edit("a", b"1", b"2")
    assert work.commit().id and work.files() == ["M\ta"]
    assert sh(project, "git status --short; git -C ../main status --short") == ""


DIVERGE = "git switch -qc side; echo s > b; git commit -qam s; git switch -q -; echo m > b; git commit -qam m"


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        ("echo 'old, mine' > a", "cannot be separated"),
        ("echo staged > a; git add a; echo old > a", "cannot be separated"),
        ("git rm -q --cached a; git commit -qm untrack", "never been committed"),
        (f"{DIVERGE}; ! git merge side", "merge is in progress"),
        (f"{DIVERGE}; ! git rebase side", "rebase is in progress"),
        ("touch .git/index.lock", "index.lock"),
        ("git config user.name ''", "empty ident name"),
    ],
)
def test_a_failure_says_why_and_changes_nothing_in_git(work, project, setup, why):
    init(project, "echo old | tee a b")
    sh(project, setup)
    before = sh(project, "git rev-parse HEAD; git ls-files --stage")
    work.edit("a", b"old", b"new")
    made = work.commit()
    assert not made.id and why in made.failure and "new" in (project / "a").read_text()
    assert sh(project, "git rev-parse HEAD; git ls-files --stage") == before


def test_a_file_of_a_nested_repository_is_not_committed(work, project):
    init(project, "echo 1 > a")
    sh(project, "git init -q lib")
    work.changes.write("lib/b", b"1\n")
    assert "lib is a repository of its own" in work.commit().failure


def test_a_new_file_from_an_earlier_apply_comes_along_without_the_users_lines(work, project):
    init(project, "echo old > other")
    work.changes.write("a", b"1\n2\n3\n4\n5\n")
    work.edit("other", b"old", b"new")
    apply(work.changes)
    undo(work.changes)
    redo(work.changes)
    sh(project, "sed -i s/1/mine/ a")
    work.edit("a", b"5", b"five")
    assert work.commit().with_earlier == ["a"] and work.files() == ["A\ta"]
    assert sh(project, "git show HEAD:a") == "1\n2\n3\n4\nfive\n"
    assert sh(project, "git status --short") == " M a\n M other\n"


def test_earlier_applies_come_along_only_as_far_as_needed(work, project):
    init(project, "seq 9 > a")
    for old, new in [(b"1", b"one"), (b"5", b"five"), (b"9", b"nine")]:
        work.edit("a", old, new)
        apply(work.changes)
    work.edit("a", b"five", b"FIVE")
    assert work.commit().with_earlier == ["a"] and changed_lines(project, "diff") == ["-1", "+one"]
    work.edit("a", b"7", b"seven")
    assert not work.commit().with_earlier and changed_lines(project, "diff") == ["-1", "+one"]


@pytest.mark.parametrize("how", ["moved", "by a command", "overwritten"])
def test_history_does_not_make_the_users_file_committable(work, project, how):
    init(project, "echo old > other")
    (project / "mine").write_text("mine\nold\n")
    if how == "moved":
        work.changes.move("mine", "a")
    elif how == "overwritten":
        work.changes.write("a", b"first\n")
    apply(work.changes)
    (project / "a").write_text("mine\nold\n")
    if how == "by a command":
        record(work.changes, HistoryEntry([Step("a", None, work.changes.snapshot("a"))]))
    work.edit("a", b"old", b"new")
    assert "never been committed" in work.commit().failure


def test_hooks_see_the_commit_and_may_format_it(work, project):
    init(project, "echo old | tee a b")
    sh(project, "echo staged > b; git add b")
    hook(project, "pre-commit", "git diff --cached --name-only > .git/saw; echo formatted > a; git add a")
    hook(project, "commit-msg", 'echo "\nTrailer: yes" >> "$1"')
    work.edit("a", b"old", b"new")
    assert work.commit().changed_by_hooks == ["a"] and (project / ".git/saw").read_text() == "a\n"
    assert "Trailer: yes" in sh(project, "git log -1") and sh(project, "git status --short") == "M  b\n"


def test_a_hook_cannot_add_the_users_work(work, project):
    init(project, "echo old | tee a b")
    sh(project, "echo mine > b")
    hook(project, "pre-commit", "git add -u")
    work.edit("a", b"old", b"new")
    assert "uncommitted work in b" in work.commit().failure
    assert sh(project, "git log --format=%s; git status --short") == "first\n M a\n M b\n"


@pytest.mark.parametrize(("name", "status"), [("pre-commit", " M a\n"), ("post-commit", "")])
def test_a_hook_that_hangs_is_stopped(work, project, monkeypatch, name, status):
    init(project, "echo old > a")
    hook(project, name, "sleep 600")
    monkeypatch.setattr(repository, "PATIENCE_S", 2)
    work.edit("a", b"old", b"new")
    made = work.commit()
    assert ("was stopped" in made.failure, not made.id) == (bool(status),) * 2
    assert sh(project, "git status --short") == status


def test_on_the_command_line(zhiling, model, project):
    init(project, "echo old > mine")
    model.script([call("write_file", path=name, content="new\n") for name in "abc"], "ok")
    zhiling("run", "go")
    assert "needs a message" in zhiling("apply", "--commit", " ", status=2).stderr
    assert "Committed as" in zhiling("apply", "a", "--commit", "Add a").stderr
    hook(project, "pre-commit", "echo lint failed; exit 1")
    told = zhiling("apply", "b", "--commit", "Add b", status=1).stderr
    assert told.count("lint failed") == 1 and "applied, but not committed" in told
    assert sh(project, "git log --format=%s; git status --short") == "Add a\nfirst\n?? b\n"
    sh(project, "rm -rf .git")
    assert "not in a git repository" in zhiling("apply", "--commit", "Add c", status=1).stderr
    assert (project / "c").exists()
