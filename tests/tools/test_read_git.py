import subprocess

import pytest

from tests.support.model import call
from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.history.output import read_history
from zhiling_tui.changes.store import Changeset

pytestmark = pytest.mark.needs("git")


def git(folder, *arguments, input=None):
    identity = ["-c", "user.name=Tester", "-c", "user.email=t@example.org"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True, input=input).strip()


def everything_in(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def read(project, tmp_path):
    git(project, "init", "-q")
    (project / "exp").mkdir()
    (project / "exp/记录.txt").write_text("one\n")
    git(project, "add", ".")
    git(project, "commit", "-qm", "第一次提交")
    (project / "exp/记录.txt").write_text("two\n")
    return lambda args, folder=project, offset=0: read_history(
        Changeset(folder, tmp_path / "s"), args, offset
    )


async def test_it_is_offered_to_read_only_modes_in_a_repository(engine, model, project):
    await engine.turn("ok", mode="ask")
    assert "read_git" not in model.tools()
    git(project, "init", "-q")
    git(project, "commit", "-qm", "start", "--allow-empty")
    assert await engine.results(call("read_git", args="log -3 --format=%s"), mode="ask") == ["start"]
    await engine.turn("ok")
    assert "read_git" not in model.tools()


def test_each_command_from_the_top_a_subfolder_and_a_worktree(read, project, tmp_path):
    assert "exp/记录.txt | 1 +" in read("git log -3 --stat")
    assert read("show HEAD:exp/记录.txt") == "one" and read("status -s") == " M exp/记录.txt"
    assert "-one\n+two" in read("diff -- 记录.txt", project / "exp")
    assert "Tester" in read("blame -L 1,1 HEAD -- 记录.txt", project / "exp")
    git(project, "worktree", "add", "-qb", "side", str(tmp_path / "side"))
    assert read("status -sb", tmp_path / "side") == "## side"
    with pytest.raises(Refusal, match="unknown revision"):
        read("show nothing")


def test_long_output_comes_in_pages(read, project):
    (project / "exp/记录.txt").write_text("x\n" * 2500)
    assert read("diff").endswith("offset=2000]") and read("diff", offset=2000).endswith("+x")


@pytest.mark.parametrize(
    "args",
    [
        "",
        "commit -am x",
        "-c core.pager=cat log",
        "log --output=out",
        "log --outp=out",
        "log --grep -- --output=out",
        "diff --ext-diff",
        "show --textconv",
        "log --show-signature",
        "log --help",
        "diff --no-index exp ../other",
        "diff exp ../other",
        "blame --contents ../other exp/记录.txt",
        "blame -S ../other exp/记录.txt",
        "log > out",
        "log 'open",
    ],
)
def test_arguments_that_could_do_more_than_read_are_refused(read, project, args):
    (project.parent / "other").write_text("outside\n")
    before = everything_in(project)
    with pytest.raises(Refusal) as refusal:
        read(args)
    assert "git ended" not in str(refusal.value) and everything_in(project) == before


def test_no_setting_makes_it_run_a_program_or_write(read, project, tmp_path):
    program, mark = tmp_path / "program", tmp_path / "ran"
    program.write_text(f"#!/bin/sh\n: > {mark}\n")
    program.chmod(0o755)
    head, _, message = git(project, "cat-file", "commit", "HEAD").partition("\n\n")
    signed = f"{head}\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n{message}\n"
    git(project, "update-ref", "HEAD", git(project, "hash-object", "-wt", "commit", "--stdin", input=signed))
    (project / ".gitattributes").write_text("* diff=x filter=x\n")
    (project / ".git/hooks").mkdir(exist_ok=True)
    (project / ".git/hooks/post-index-change").symlink_to(program)
    programs = (
        "core.fsmonitor",
        "core.pager",
        "diff.external",
        "diff.x.textconv",
        "filter.x.clean",
        "gpg.program",
    )
    for key in programs:
        git(project, "config", key, str(program))
    git(project, "config", "log.showSignature", "true")
    before = everything_in(project)
    for args in ("status -v", "diff", "show", "log -p", "log --format=%G?%GS", "blame exp/记录.txt"):
        assert read(args) and not mark.exists(), args
    assert everything_in(project) == before
    git(project, "diff")
    assert mark.exists()
