"""`zhiling storage`, and projects that were renamed or deleted."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.driver import Command, wait_for
from tests.support.model import call
from tests.support.old_state import HISTORY, KILLED, PARKED, PENDING, restore
from tests.support.sandbox import skip_unless_ci
from tests.support.terminal import ZHILING, Terminal
from zhiling_tui.base.files import remove_layers, remove_scratch
from zhiling_tui.base.paths import project_state, state_home
from zhiling_tui.changes.store import Changeset
from zhiling_tui.sessions.store import SessionFiles, list_sessions

MB = 2**20


def fill(path, size=MB):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.urandom(size))
    return path


def settle(project):
    wait_for(lambda: not any(SessionFiles(project, each.id).owner() for each in list_sessions(project)))


def renamed(project, name="renamed"):
    settle(project)
    return Command(project.rename(project.with_name(name)))


@pytest.fixture
def layers(project):
    """Those of the stored session that has changes pending."""
    return (restore(project) / "sessions" / PENDING / "changes" / "layers").resolve()


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "far" / "away").mkdir(parents=True)
    return Command(tmp_path / "far" / "away")


@pytest.fixture
def edited(project, zhiling, model):
    (project / "a.txt").write_text("old\n")
    model.script(call("edit_file", path="a.txt", old="old", new="new"), "ok")
    zhiling("run", "Edit.")
    settle(project)


def moved_out(layers, parent):
    """As where the state's disk cannot hold an overlay."""
    link = layers.with_name("layers")
    link.unlink()
    link.symlink_to(layers.rename(parent / layers.name))
    return link.resolve()


def test_an_empty_state_folder(zhiling):
    assert zhiling.json("storage", "--clean")["projects"] == []
    assert "In all: 0 B" in zhiling("storage").stdout


def test_sizes_are_allocated_bytes_with_hard_links_once(project, layers, elsewhere, tmp_path):
    layers = moved_out(layers, tmp_path)
    (layers / "copies" / "twin").hardlink_to(fill(layers / "outputs/build/lib.so", 2 * MB))
    fill(layers / "caches/0/pip", 3 * MB)
    fill(layers / "large/1", 4 * MB)
    report = elsewhere.json("storage")
    [row] = report["projects"]
    assert (row["path"], row["exists"], row["sessions"], row["pending"]) == (str(project), True, 4, 16)
    sizes = {kind: size // MB for kind, size in row["bytes"].items() if kind != "total"}
    assert sizes == {"conversations": 0, "pending": 4, "undo": 0, "build_output": 2, "scratch": 3}
    assert report["total"] == row["bytes"]["total"] + report["other"]
    assert f"{project}: 4 sessions with 16 files pending" in elsewhere("storage").stdout


@pytest.mark.parametrize("mounted", [True, False])
def test_cleaning_keeps_all_that_is_needed(project, zhiling, layers, elsewhere, mounted):
    before = zhiling("diff", "--session", PENDING).stdout, zhiling.json("sessions")
    waste = [
        fill(layers / "tmp/_tmp/junk"),
        fill(layers / "caches/0/pip"),
        fill(layers.parent / "blobs/stray"),
    ]
    if not mounted:
        project.rename(project.with_name("unmounted"))
    cleaned = elsewhere("storage", "--clean")
    assert f"Freed 3 MB: {project}" in cleaned.stderr and not any(map(Path.exists, waste))
    assert (f"--forget {project}" in cleaned.stderr) != mounted
    if not mounted:
        project.with_name("unmounted").rename(project)
    assert (zhiling("diff", "--session", PENDING).stdout, zhiling.json("sessions")) == before
    zhiling("apply", "build/", "--session", PENDING)
    assert (project / "build/out.txt").read_text() == "built\n"
    assert (project / "cut-1.txt").read_text() == "old 1\n"
    for _ in range(2):
        zhiling("undo", "--session", HISTORY)
    assert (project / "dump.bin").exists()


def test_caches_go_and_other_build_output_stays(project, zhiling, model):
    (project / ".gitignore").write_text("out/\n")
    build = "mkdir __pycache__ out && head -c 3000000 /dev/urandom > __pycache__/a.pyc && echo kept > out/a"
    model.script(call("run_shell", command=build), "ok", call("run_shell", command="cat out/a; ls"), "ok")
    first = zhiling.start("run", "Build.")
    first.communicate(timeout=60)
    if first.returncode == 3:
        skip_unless_ci("no sandbox")
    settle(project)
    assert zhiling.json("storage", "--clean")["total"] < MB
    named = zhiling("diff").stderr
    assert "out/" in named and "__pycache__" not in named
    zhiling("run", "Look.", "--continue")
    assert "kept" in model.results()[-1] and "__pycache__" not in model.results()[-1]


def test_a_live_session_is_left_alone(project, zhiling, layers, model, elsewhere):
    model.script([gate := model.gate(), "ok"])
    running = zhiling.start("run", "Wait.", "--session", PENDING)
    wait_for(lambda: model.requests)
    junk = fill(layers / "tmp/junk")
    assert f"open or working: {PENDING}" in zhiling("storage", "--clean").stderr
    for work in ("--forget", "--move-from"):
        assert PENDING in elsewhere("storage", work, str(project), "--yes", status=1).stderr
    assert junk.exists() and len(zhiling.json("sessions")) == 5
    gate.set()
    running.communicate(timeout=60)
    assert running.returncode == 0


def test_a_damaged_session_is_named_and_the_others_are_cleaned(project, zhiling, layers):
    damaged = SessionFiles(project, HISTORY).changes
    (damaged / "index.json").write_text("{")
    blobs, junk = sorted(os.listdir(damaged / "blobs")), fill(layers / "tmp/junk")
    assert "index.json is damaged" in zhiling("storage", "--clean", status=1).stderr
    assert sorted(os.listdir(damaged / "blobs")) == blobs and not junk.exists()


def test_a_copied_state_folder_leaves_the_original_alone(project, zhiling, layers, tmp_path, monkeypatch):
    junk = fill(layers / "tmp/junk")
    shutil.copytree(layers.parent, tmp_path / "copy" / layers.parent.relative_to(state_home().parent), True)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "copy"))
    zhiling("storage", "--clean")
    zhiling("storage", "--forget", ".", "--yes")
    assert junk.exists()


@pytest.mark.parametrize("outside", [False, True])
def test_work_in_a_copied_state_folder_never_touches_the_original_layers(project, layers, tmp_path, outside):
    changes = layers.parent
    if outside:
        moved_out(layers, tmp_path)
        os.setxattr(layers := tmp_path / layers.name, "user.zhiling", os.fsencode(changes))
    kept = [fill(layers / name) for name in ("tmp/junk", "outputs/build/app", "large/weights")]

    def collect(copy):
        Changeset(project, copy).collect()
        assert (copy / "layers/outputs/build/app").exists() != outside

    for work in (collect, remove_scratch, remove_layers):
        work(shutil.copytree(changes, tmp_path / work.__name__ / "changes", symlinks=True))
        assert all(map(Path.exists, kept))

    remove_layers(changes.rename(changes.with_name("moved")))  # a move leaves no other owner
    assert not layers.exists() and not list(changes.with_name("moved").glob("zhiling-layers-*"))


def test_only_our_own_orphaned_layers_go(project, zhiling, layers, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    changes = layers.parent
    marks = {"orphan": changes, "needed": changes, "other": tmp_path / "other-state", "unmarked": "1"}
    folders = {name: Path(tempfile.mkdtemp(prefix="zhiling-layers-", dir=tmp_path)) for name in marks}
    folders["linked"], marks["linked"] = moved_out(layers, tmp_path), changes
    try:
        for name, mark in marks.items():
            os.setxattr(folders[name], "user.zhiling", os.fsencode(mark))
    except (OSError, AttributeError):
        pytest.skip("no extended attributes")
    fill(folders["orphan"] / "tmp/junk")
    [blob] = (changes / "blobs").glob("large-*")
    blob.unlink()
    blob.symlink_to(fill(folders["needed"] / "large/1"))
    assert zhiling.json("storage")["orphaned"] // MB == 1
    zhiling("storage", "--clean")
    assert [name for name, folder in folders.items() if not folder.exists()] == ["orphan"]


def test_a_deleted_project_is_forgotten_only_when_asked(project, layers, elsewhere, tmp_path):
    layers = moved_out(layers, tmp_path)
    assert "cut short" in elsewhere("storage", "--forget", str(project), "--yes", status=1).stderr
    shutil.rmtree(project)
    assert "4 sessions with 16 files" in elsewhere("storage", "--forget", str(project), status=2).stderr
    for answer, outcome in (("", "Nothing was changed"), ("y", "Forgot")):
        assert layers.exists() and project_state(project).exists()
        with Terminal(elsewhere.project, "storage", "--forget", str(project), ready="[y/N]") as terminal:
            terminal.write(f"{answer}\n")
            terminal.sees(outcome)
    assert not layers.exists() and elsewhere.json("storage")["projects"] == []
    assert "Nothing is stored" in elsewhere("storage", "--forget", str(project), status=1).stderr


def test_it_works_in_a_deleted_folder_and_beside_broken_settings(project, zhiling, edited):
    fill(project / ".zhiling/settings.yaml", 100)
    assert str(project) in zhiling("storage").stdout
    script = ["sh", "-c", 'rm -r "$0" && exec "$@" storage', project, *ZHILING]
    assert "the folder is gone" in subprocess.check_output(script, cwd=project, text=True)


def test_the_error_log_is_bounded(zhiling):
    state_home().mkdir(parents=True)
    (log := state_home() / "errors.log").write_text("an old error\n" * MB + "the newest\n")
    zhiling("sessions")
    assert log.stat().st_size < MB and log.read_text().endswith("\nthe newest\n")


def test_a_renamed_folder_is_told_where_its_sessions_are(project, edited, model):
    here = renamed(project, "a new name")
    model.script("ok")
    way = f"zhiling storage --move-from {project}"
    for _ in ("without a session of its own", "with one"):
        for command in ("sessions", "diff", "apply"):
            assert way in here(command).stderr
        if not model.requests[2:]:
            assert way in here("run", "Go on.", "--continue").stderr
    assert (here.project / "a.txt").read_text() == "old\n"
    assert "Moved 1 session with 1 file pending" in here("storage", "--move-from", "../project").stderr
    assert "--move-from" not in here("sessions").stderr
    here("apply", "--session", here.json("sessions")[1]["id"])
    assert (here.project / "a.txt").read_text() == "new\n"


def test_the_workspace_offers_the_move(project, edited):
    here = renamed(project)
    with Terminal(here.project, ready="[y/N]") as terminal:
        terminal.write("\n")
        terminal.sees("f1 ")
    assert here.json("sessions") == []
    with Terminal(here.project, ready="[y/N]") as terminal:
        terminal.write("y\n")
        terminal.sees("f1 ")
        terminal.sees("a.txt")
    assert "+new" in here("diff").stdout


def test_another_folder_is_not_taken_for_the_project(project, edited, model):
    copy = Command(shutil.copytree(project, project.with_name("copy")))
    assert "--move-from" not in copy("sessions").stderr
    assert "may be a copy" in copy("storage", "--move-from", str(project), status=2).stderr
    assert "is this folder" in Command(project)("storage", "--move-from", ".", status=2).stderr
    shutil.rmtree(project)
    (stranger := project.with_name("stranger")).mkdir()
    model.script("ok")
    assert "--move-from" not in Command(stranger)("run", "Hello.").stderr
    assert copy.json("sessions") == []


@pytest.mark.parametrize("link_left", [False, True])
def test_old_state_moves_whole_but_for_its_trust(project, layers, model, link_left):
    first = renamed(project, "first")
    if link_left:
        project.symlink_to(first.project)
    assert f"--move-from {project}" in first("sessions").stderr
    assert "Trust" in first("storage", "--move-from", str(project)).stderr
    here = renamed(first.project)
    assert f"--move-from {first.project}" in here("sessions").stderr
    here("storage", "--move-from", str(first.project))
    assert [row["path"] for row in here.json("storage")["projects"]] == [str(here.project)]
    assert "An earlier message." in (project_state(here.project) / "history.jsonl").read_text()

    here("apply", "--session", PENDING)
    assert (here.project / "cut-1.txt").read_text() == "old 1\n"
    assert (here.project / "best.bin").exists() and not (here.project / "weights.bin").exists()
    here("apply", "build/", "--session", PENDING)
    assert (here.project / "build/out.txt").read_text() == "built\n"
    here("apply", "--session", KILLED)
    for _ in range(2):
        here("undo", "--session", HISTORY)
    assert (here.project / "dump.bin").exists()

    model.script(call("run_shell", command="touch allowed", outside=True))
    here("reply", "blue", "--session", PARKED, status=3)
    assert "web_search" not in model.tools()
