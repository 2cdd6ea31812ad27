"""What the user does on disk shows in the view, and is never hidden or overwritten."""

import shutil

import pytest

from tests.support.driver import until
from tests.support.model import call
from tests.view.files import large, make, run, snapshot
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.base.errors import UserError

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
COMMIT = "git add -A; git -c user.name=n -c user.email=e commit -qm work"
MODULE = "x = 1\n\n\ndef main():\n    pass\n"


@pytest.mark.parametrize("ignored", ["", "out/\n", "*.txt\n"])
@pytest.mark.parametrize("removal", ["rm -rf out", "rm -rf out; mkdir out", "mv out old"])
@pytest.mark.parametrize("held", [{}, {"out/stale": "stale\n"}])
async def test_a_removed_folder_does_not_hide_what_the_user_puts_in_it(
    sandboxed, project, ignored, removal, held
):
    (project / "out").mkdir()
    make(project, {".gitignore": ignored, **held})
    await sandboxed.shell(removal)
    make(project, {"out/log.txt": "mine\n"})
    assert (await sandboxed.shell("mkdir -p out; echo more >> out/log.txt; cat out/*")).startswith(
        "mine\nmore\n["
    )
    await sandboxed.apply()
    assert {file.name: file.read_text() for file in (project / "out").iterdir()} == {
        "log.txt": "mine\nmore\n"
    }


@pytest.mark.parametrize("path", [".env", "build/config", "node_modules/settings"])
@pytest.mark.parametrize("mine", ["REAL=1\n", "FAKE=2\n"])
async def test_build_output_gives_way_to_a_real_file(sandboxed, project, path, mine):
    make(project, {".gitignore": ".env\nbuild/\n"})
    await sandboxed.shell(f"mkdir -p $(dirname {path}); echo FAKE=1 > {path}; touch -d @1000 {path}")
    assert sandboxed.pending == {}
    make(project, {path: mine})
    assert mine.strip() in (await sandboxed.results(call("read_file", path=path)))[0]
    await sandboxed.shell(f"echo MORE=1 >> {path}")
    await sandboxed.apply(".", *sandboxed.agent.review.changes.outputs)
    assert (project / path).read_text() == f"{mine}MORE=1\n"


async def test_applying_a_row_by_name_does_not_replace_a_real_file(sandboxed, project):
    make(project, {".gitignore": "build/\n"})
    await sandboxed.shell("mkdir build; echo built | tee build/a build/b")
    make(project, {"build/a": "mine\n"})
    await sandboxed.apply("build")
    assert [(project / "build" / name).read_text() for name in "ab"] == ["mine\n", "built\n"]


@pytest.mark.parametrize(
    ("job", "meanwhile", "place"),
    [
        ("rm -r out; mkdir out", "mv thesis.tex out/", "out/thesis.tex"),
        ("rm -r out", "mv thesis.tex out/", "out/thesis.tex"),
        ("rm -r out; mkdir out", "mv chapters out/", "out/chapters/one.tex"),
        ("rm -r out", "mv thesis.tex out/old", "out/old"),
        ("echo built > out/old", "mv thesis.tex out/old", "out/old"),
        ("echo built > out/new", "mv thesis.tex out/new", "out/new"),
        ("rm -r out", "rm -r out; mv chapters out", "out/one.tex"),
        ("rm -r out; echo 1 > out", "mv thesis.tex out/", "out/thesis.tex"),
    ],
)
@pytest.mark.parametrize("ignored", ["", "out/\n"])
async def test_auto_apply_spares_what_the_user_moved_in_during_a_job(
    sandboxed, project, model, job, meanwhile, place, ignored
):
    make(project, {"thesis.tex": "thesis\n", "chapters/one.tex": "thesis\n", "out/old": "output\n"})
    make(project, {".gitignore": ignored})
    signals = project / ".zhiling/debug"  # the one folder that a command shares with the disk
    signals.mkdir(parents=True)
    sandboxed.agent.permissions.turn = Allowed(apply=True)
    command = f"{job}; cd .zhiling/debug; touch begun; until test -e go; do sleep 0.02; done"
    model.script(call("run_shell", command=command), "ok")
    await sandboxed.agent.send("go", "agent")
    await until((signals / "begun").exists)
    run(project, meanwhile)
    (signals / "go").touch()
    await sandboxed.settle()
    assert sandboxed.state.last_turn.outcome == "done"
    assert (project / place).read_text() == "thesis\n"


@needs_git
async def test_the_agent_sees_its_own_edit_and_the_users_commit(sandboxed, project):
    make(project, {"m.py": MODULE})
    run(project, f"git init -q; {COMMIT}")
    await sandboxed.results(call("edit_file", path="m.py", old="x = 1", new="x = 2"))
    run(project, f"printf 'def helper():\\n    pass\\n' >> m.py; {COMMIT}")
    assert "m.py:6:def helper" in (await sandboxed.results(call("search", pattern="def helper")))[0]
    diff = await sandboxed.shell("git diff -U0")
    assert "+x = 2" in diff and "helper" not in diff
    await sandboxed.apply()
    assert (project / "m.py").read_text() == MODULE.replace("1", "2") + "def helper():\n    pass\n"


@pytest.mark.parametrize(
    "look",
    [
        call("read_file", path="m.py"),
        call("search", pattern="x =|def"),
        call("run_shell", command="cat m.py"),
    ],
    ids=["read", "search", "command"],
)
@pytest.mark.parametrize(
    "edit", ["sed -i s/main/mine/ m.py", 'text=$(sed s/main/mine/ m.py); echo "$text" > m.py']
)
async def test_an_edit_of_the_same_size_and_mtime_is_seen_at_the_next_use(
    sandboxed, project, model, look, edit
):
    make(project, {"m.py": MODULE})
    await sandboxed.results(call("edit_file", path="m.py", old="x = 1", new="x = 2"))
    run(project, f"{edit}; touch -d @1000 m.py")
    [seen] = await sandboxed.results(look)
    assert "x = 2" in seen and "def mine" in seen


async def test_the_users_edit_follows_a_move(sandboxed, project):
    make(project, {"m.py": MODULE})
    await sandboxed.shell("mkdir src; mv m.py src/")
    await sandboxed.results(call("edit_file", path="src/m.py", old="x = 1", new="x = 2"))
    run(project, "sed -i s/main/mine/ m.py")
    await sandboxed.apply()
    assert (project / "src/m.py").read_text() == MODULE.replace("1", "2").replace("main", "mine")
    assert not (project / "m.py").exists()


@pytest.mark.parametrize("command", ["sed -i s/1/2/ m.py", "rm m.py", "rm m.py; mkdir m.py"])
async def test_a_clash_holds_back_the_whole_apply_until_the_disk_goes_back(sandboxed, project, command):
    make(project, {"m.py": MODULE})
    await sandboxed.shell(f"{command}; echo new > other")
    view = (await sandboxed.shell("grep -r x .")).partition("[")[0]
    make(project, {"m.py": MODULE.replace("1", "3")})
    assert (await sandboxed.shell("grep -r x .")).partition("[")[0] == view
    assert sandboxed.agent.review.changes.get("m.py").conflict
    before = snapshot(project)
    with pytest.raises(UserError, match=r"m\.py"):
        await sandboxed.apply()
    assert snapshot(project) == before
    make(project, {"m.py": MODULE})
    await sandboxed.apply()
    assert (project / "other").exists() and not sandboxed.agent.review.changes.changes()


async def test_a_large_file_that_was_only_touched_clashes_with_its_deletion(sandboxed, project):
    make(project, {"model.pt": large("model")})
    await sandboxed.shell("rm model.pt")
    run(project, "touch -d @1000 model.pt")
    with pytest.raises(UserError, match=r"model\.pt"):
        await sandboxed.apply()
    assert (project / "model.pt").exists()


async def test_a_clash_shows_in_the_pending_panel_unasked(workspace, project, model):
    make(project, {"m.py": MODULE})
    model.script(call("edit_file", path="m.py", old="x = 1", new="x = 2"), "ok")
    async with workspace() as user:
        await user.send("go")
        await user.idle()
        await user.sees("M m.py")
        make(project, {"m.py": MODULE.replace("1", "3")})
        await user.sees("! m.py", "conflict")
        make(project, {"m.py": MODULE})
        await user.sees("M m.py")


async def test_a_removed_cache_is_back_for_tools_too_once_the_user_writes_in_it(sandboxed, project):
    make(project, {"node_modules/old": "old\n"})
    await sandboxed.shell("rm -r node_modules")
    read = call("read_file", path="node_modules/old")
    assert "does not exist" in (await sandboxed.results(read))[0]
    make(project, {"node_modules/new": "new\n"})
    assert "1\told" in (await sandboxed.results(read))[0]
    assert (await sandboxed.shell("cat node_modules/*")).startswith("new\nold\n")


async def test_a_cache_inside_an_ignored_folder_can_be_changed(sandboxed, project):
    make(project, {".gitignore": "out/\n", "out/__pycache__/a": "old\n", "out/node_modules/b": "old\n"})
    await sandboxed.shell("rm -r out/__pycache__; echo new > out/node_modules/b")
    assert (await sandboxed.shell("cat out/*/*")).startswith("new\n[")
