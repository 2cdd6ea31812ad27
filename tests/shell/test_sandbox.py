import os
import random
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.changes.applying.apply_outputs import apply_rows
from zhiling_tui.changes.applying.undo import undo
from zhiling_tui.changes.layers import survey
from zhiling_tui.changes.wording import describe
from zhiling_tui.sessions import events as ev


def make(project, **files):
    for name, text in files.items():
        path = project / name.replace("__", "/").replace("_dot_", ".")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def tree(folder):
    return {
        str(path.relative_to(folder)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


async def test_a_command_sees_pending_changes_at_the_real_path_without_asking(sandboxed, project):
    make(project, a="old\n", gone="x")
    await sandboxed.results(
        call("edit_file", path="a", old="old", new="new"), call("delete_file", path="gone")
    )
    assert await sandboxed.shell("pwd; ls; cat a") == f"{project}\na\nnew\n[Exit status 0.]"
    assert (project / "a").read_text() == "old\n" and not sandboxed.events(ev.Asked)


async def test_what_it_writes_is_pending_and_apply_then_undo_restores_all(sandboxed, project):
    make(project, a="one\n", b="two\n", run="x\n", d__e="deep\n", d__f__g="deeper\n", m="moved\n")
    before = tree(project)
    await sandboxed.results(call("edit_file", path="a", old="one", new="uno"))
    result = await sandboxed.shell(
        "sed -i s/uno/eins/ a; rm -r b d; chmod +x run; mv m n; ln -s a l; touch run"
    )
    assert "Now pending" in result and tree(project) == before
    changes = sandboxed.agent.review.changes
    assert changes.get("n").moved_from == "m" and changes.get("run").proposed.mode & 0o100
    assert (await sandboxed.shell("ls")).split()[:4] == ["a", "l", "n", "run"]
    await sandboxed.apply()
    assert sorted(os.listdir(project)) == ["a", "l", "n", "run"] and (project / "l").read_text() == "eins\n"
    undo(changes)
    assert tree(project) == before


async def test_random_commands_give_what_they_give_on_a_real_folder(sandboxed, project, tmp_path):
    rng, real = random.Random(4), tmp_path / "real"
    make(project, a="a\n", b__a="ba\n", b__c__a="bca\n", c__b="cb\n")
    shutil.copytree(project, real)
    steps = [
        "echo {n} > {p}",
        "echo {n} >> {p}",
        "rm -rf {p}",
        "mkdir -p {p}; echo {n} > {p}/a",
        "mv -T {p} {q}",
    ]
    steps += [
        "rm -rf {p}; mkdir {p}; echo {n} > {p}/b",
        "test -f {p} && chmod +x {p}",
        "ln -sT nowhere/x {p}",
    ]
    listing = "find . ! -type d | sort | while read f; do echo $f $(stat -c %A $f) $(cat $f); done"
    prune = "find . -mindepth 1 -type d -empty ! -path './.z*' -delete"
    for number in range(20):
        paths = [["/".join(rng.choices("abc", k=rng.randint(1, 2))) for _ in "pq"] for _ in range(3)]
        script = "; ".join(rng.choice(steps).format(n=number, p=p, q=q) for p, q in paths)
        command = f"exec 2>/dev/null; {listing}; {script}; {prune}; true"
        expected = subprocess.run(["bash", "-c", command], cwd=real, capture_output=True, text=True).stdout
        assert (await sandboxed.shell(command)).partition("[Exit")[0] == expected, script
        if number % 10 == 9:
            await sandboxed.apply()
            assert tree(project) == tree(real)


@pytest.mark.needs("git")
async def test_the_rest_of_the_machine_is_out_of_reach(sandboxed, backend, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    elsewhere = Path("/usr/written-by-a-command")
    assert "outside=true" in await sandboxed.shell(f"touch {elsewhere}")
    assert "Not kept" in await sandboxed.shell("touch .git/x") and not (project / ".git/x").exists()
    assert not elsewhere.exists()
    capabilities = int((await sandboxed.shell("grep CapEff /proc/self/status")).split()[1], 16)
    over_files = 0b11011 if backend == "trace" else 0  # root keeps these, to work on other users' files
    assert not capabilities & ~over_files
    assert "No such process" in await sandboxed.shell(f"kill -0 {os.getpid()}")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        assert "refused" in await sandboxed.shell(f"echo > /dev/tcp/127.0.0.1/{ours.getsockname()[1]}")
    assert "Exit status 0" in await sandboxed.shell("git status --short && git diff")
    assert sandboxed.pending == {}


async def test_credentials_and_our_own_files_are_hidden(sandboxed, home, settings, monkeypatch):
    monkeypatch.setenv("HOME", str(home))
    settings("theme: dark  # private\n")
    make(
        home,
        _dot_ssh__id="private",
        _dot_netrc="private",
        _dot_gitconfig="public",
        _dot_cache__model="public",
    )
    result = await sandboxed.shell(
        "cd; cat .ssh/id .netrc config/zhiling/* .gitconfig .cache/model; ls state/*; touch .cache/x"
    )
    assert "private" not in result and "projects" not in result and result.count("public") == 2
    assert "Exit status 0" in result and not (home / ".cache/x").exists()


async def test_shared_memory_devices_and_a_lasting_tmp_are_there(sandboxed):
    pool = "import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))"
    assert "[1, 2]" in await sandboxed.shell(f"{sys.executable} -c '{pool}' && echo kept > /tmp/note")
    result = await sandboxed.shell("cat /tmp/note; ls /dev")
    assert result.startswith("kept") and {"null", "shm", "urandom"} <= set(result.split())
    assert {name for name in os.listdir("/dev") if name.startswith("nvidia")} <= set(result.split())


async def test_ignored_output_persists_folded_and_an_existing_ignored_file_gets_a_diff(sandboxed, project):
    make(project, _dot_gitignore="build/\n*.o\n.env\n", _dot_env="A=1\n", m_dot_py="x = 1\n")
    compile_all = f"{sys.executable} -m compileall -q ."
    await sandboxed.shell(
        f"mkdir -p build/x empty; echo 1 > build/x/app; echo 2 > a.o; echo B=2 >> .env; {compile_all}"
    )
    changes = sandboxed.agent.review.changes
    assert sandboxed.pending == {".env": b"A=1\nB=2\n", "empty": b""}
    assert sorted(changes.outputs) == ["./*", "__pycache__/", "build/"]
    assert (await sandboxed.shell("cat build/x/app a.o && cd empty")).startswith("1\n2\n[Exit status 0")
    assert "1" in (await sandboxed.results(call("read_file", path="build/x/app")))[0]
    await sandboxed.apply()
    assert sorted(os.listdir(project)) == [".env", ".gitignore", "empty", "m.py"]
    await sandboxed.apply("build")
    await sandboxed.agent.review.discard(["./*"])
    assert (project / "build/x/app").read_text() == "1\n" and list(changes.outputs) == ["__pycache__/"]
    assert "No such file" in await sandboxed.shell("cat a.o")


async def test_an_apply_that_deletes_names_the_ignored_copy_that_is_not_on_disk(sandboxed, project):
    make(project, _dot_gitignore="*.csv\n", old_dot_csv="b\na\n", notes="n\n")
    await sandboxed.shell("sort old.csv > sorted.csv; mkdir __pycache__; echo 1 > __pycache__/m.pyc")
    await sandboxed.shell("rm old.csv; mv notes renamed")
    review = sandboxed.agent.review
    assert describe(await review.discard(["renamed"])) == "Discarded the changes to 1 file."
    assert (describe(await review.apply(None, None, False))).endswith(
        "not on disk until you apply it too: ./*."
    )


async def test_an_apply_counts_the_rows_that_review_showed(sandboxed, project):
    make(project, new="1\n", best="2\n", old="3\n")
    await sandboxed.shell("mv new best; mv old renamed")
    assert describe(await sandboxed.agent.review.apply(None, None, False)) == "Applied changes to 3 files."


async def test_a_cache_on_disk_is_changed_and_deleted_in_its_row_alone(sandboxed, project):
    make(project, node_modules__a="1", node_modules__b="2")
    await sandboxed.shell("echo 3 > node_modules/a")
    assert (
        await sandboxed.shell("rm -r node_modules; mkdir node_modules; echo 4 > node_modules/c")
    ).startswith("[Exit status 0")
    assert (await sandboxed.shell("ls node_modules")).startswith("c\n[") and sandboxed.pending == {}
    await sandboxed.apply("node_modules/")
    assert os.listdir(project / "node_modules") == ["c"]


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
async def test_builds_are_incremental_and_notice_a_discard(sandboxed, project):
    make(project, _dot_gitignore="out\n", Makefile="out: in\n\t@cat in | tee out\n", **{"in": "old\n"})
    await sandboxed.results(call("write_file", path="in", content="new\n"))
    assert (await sandboxed.shell("make --no-print-directory")).startswith("new")
    assert "up to date" in await sandboxed.shell("make --no-print-directory")
    await sandboxed.agent.review.discard(["in"])
    assert (await sandboxed.shell("make --no-print-directory")).startswith("old")


async def test_applied_output_keeps_its_age(sandboxed, project):
    make(project, _dot_gitignore="out\n")
    await sandboxed.shell("touch -d @1000 out")
    await sandboxed.agent.review.write(lambda changes: apply_rows(changes, ["./*"], []))
    assert (project / "out").stat().st_mtime == 1000


async def test_a_cache_installed_outside_is_not_hidden_by_the_sandboxes_own(sandboxed, project):
    make(project, node_modules__a="old", x__node_modules__a="old")
    await sandboxed.shell("rm -r node_modules; echo ours | tee x/node_modules/{a,b}")
    sandboxed.agent.permissions.turn = Allowed(shell=True)
    result = await sandboxed.shell(
        "sleep 0.02; echo real | tee node_modules/b x/node_modules/a", outside=True
    )
    assert "did not see what was built in the sandbox: node_modules/" in result
    assert (await sandboxed.shell("cat node_modules/b x/node_modules/*")).startswith("real\nreal\nours\n[")
    assert sandboxed.state.outputs == 1


async def test_a_cmake_build_folder_on_disk_is_folded_but_its_sources_never(sandboxed, project):
    make(
        project,
        **dict.fromkeys(("b/CMakeCache.txt", "b/x", "s/CMakeCache.txt", "s/CMakeLists.txt", "s/x"), ""),
    )
    await sandboxed.shell("echo 1 | tee b/x s/x")
    assert list(sandboxed.pending) == ["s/x"] and list(sandboxed.agent.review.changes.outputs) == ["b/"]


async def test_python_never_runs_a_stale_compiled_file(sandboxed):
    for value in "123":
        await sandboxed.results(call("write_file", path="m.py", content=f"print({value})\n"))
        assert (await sandboxed.shell(f"{sys.executable} -c 'import m'")).startswith(value)


async def test_the_debug_folder_is_written_for_real(sandboxed, project):
    for _ in "ab":
        await sandboxed.shell("echo line >> .zhiling/debug/a.log")
    assert (project / ".zhiling/debug/a.log").read_text() == "line\nline\n" and sandboxed.pending == {}


async def test_plan_mode_commands_change_nothing_even_with_auto_apply(sandboxed, project):
    make(project, a="a\n", b="b\n")
    before, sandboxed.agent.permissions.turn = tree(project), Allowed(apply=True, shell=True)
    await sandboxed.shell("cat > f <<E\nx\nE\nsed -i s/a/z/ a; find . -name b -delete", mode="plan")
    assert tree(project) == before
    assert [change.label for change in sandboxed.agent.review.changes.changes()] == ["outside-plan"] * 3
    await sandboxed.turn(call("run_shell", command="ls", outside=True), mode="plan")
    assert [asked.options for asked in sandboxed.state.requests.values()] == [["apply", "allow", "deny"]]


async def test_a_server_started_by_one_command_is_reached_by_the_next(sandboxed, project):
    make(project, page="served")
    await sandboxed.shell(f"{sys.executable} -m http.server -b 127.0.0.1 8123", background=True)
    fetch = "exec 3<>/dev/tcp/127.0.0.1/8123 && printf 'GET /page HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3"
    assert "served" in await sandboxed.shell(f"until ({fetch}) 2>/dev/null; do sleep 0.1; done", timeout=30)
    [job] = sandboxed.state.jobs
    assert "still running" in await sandboxed.apply()
    listed, read, _ = await sandboxed.results(
        call("list_jobs"), call("read_job", id=job), call("stop_job", id=job)
    )
    assert f"{job} running" in listed and "GET /page" in read and not sandboxed.state.jobs


async def test_a_job_is_merged_three_ways_and_wakes_the_agent_once(sandboxed, project, model):
    make(project, a="1\n2\n3\n4\n5\n", b="x\n")
    wait = "until test -e /tmp/go; do sleep 0.02; done"
    await sandboxed.shell(
        f"sed -i s/1/one/ a; echo job > b; touch /tmp/begun; {wait}; echo ok", background=True
    )
    await sandboxed.shell("until test -e /tmp/begun; do sleep 0.02; done")
    await sandboxed.results(
        call("edit_file", path="a", old="5", new="five"), call("write_file", path="b", content="me\n")
    )
    requests = len(model.requests)
    model.script("woken")
    (next((sandboxed.agent.review.changes.folder / "layers/tmp").glob("_tmp")) / "go").touch()
    await until(lambda: sandboxed.state.status == "idle")
    assert len(model.requests) == requests + 1 and "ok\n[Exit status 0" in model.said()
    assert sandboxed.pending["a"] == b"one\n2\n3\n4\nfive\n"
    assert b"<<<<<<<" in sandboxed.pending["b"] and sandboxed.agent.review.changes.get("b").marked


async def test_a_file_that_the_user_edited_during_a_command_is_not_auto_applied(sandboxed, project, model):
    make(project, a="1\n")
    (project / ".zhiling/debug").mkdir(parents=True)
    sandboxed.agent.permissions.turn = Allowed(apply=True)
    command = "echo 2 >> a; cd .zhiling/debug; touch begun; until test -e go; do sleep 0.02; done"
    model.script(call("run_shell", command=command), "ok")
    await sandboxed.agent.send("go", "agent")
    await until((project / ".zhiling/debug/begun").exists)
    make(project, a="mine\n", _dot_zhiling__debug__go="")
    await sandboxed.settle()
    assert (project / "a").read_text() == "mine\n" and sandboxed.agent.review.changes.get(
        "a"
    ).label == "raced"


async def test_a_large_file_is_neither_loaded_nor_copied_again(sandboxed, project):
    await sandboxed.shell("truncate -s 200M big")
    changes = sandboxed.agent.review.changes
    inode = changes.blob_path(changes.get("big").proposed).stat().st_ino
    assert "209715200" in await sandboxed.shell("stat -c %s big")
    await sandboxed.apply()
    assert (project / "big").stat().st_ino == inode and (project / "big").stat().st_blocks < 100


async def test_too_much_to_review_is_turned_away_whole(sandboxed, project, monkeypatch):
    monkeypatch.setattr(survey, "MOST_FILES", 5)
    assert "outside=true" in await sandboxed.shell("touch {1..9}")
    assert sandboxed.pending == {}


async def test_files_of_another_group_can_be_written(sandboxed, project):
    others = [4242] if os.getuid() == 0 else [group for group in os.getgroups() if group != os.getgid()]
    if not others:
        pytest.skip("needs a second group")
    make(project, d__e__a="1\n")
    for path in ("d/e", "d/e/a"):
        os.chown(project / path, -1, others[0])
    assert "Exit status 0" in await sandboxed.shell("echo 2 >> d/e/a && echo 3 > d/e/b")
    assert sandboxed.pending == {"d/e/a": b"1\n2\n", "d/e/b": b"3\n"}


async def test_a_project_that_holds_the_state_folder_is_sandboxed_too(
    sandboxed, zhiling, model, project, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(project / "state"))
    model.script(call("run_shell", command="echo hi > a; ls state/zhiling"), "ok")
    zhiling("run", "go")
    assert model.results()[0].startswith("[Exit status 0") and "+hi" in zhiling("diff").stdout
    model.script("OK")
    assert "on (" in zhiling("doctor").stdout
    zhiling("discard")
