"""One writer for each session, whatever happens to hosts and processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.support.driver import until, wait_for
from tests.support.model import call
from zhiling_tui.base.paths import private_folder, state_home
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.owner import STALE_S, birth
from zhiling_tui.sessions.store import Catalog, SessionFiles, Summary, recent_folder


def own_elsewhere(files, age=0, host="login2"):
    private_folder(files.folder)
    files.owner_file.write_text(json.dumps({"host": host, "pid": 1, "socket": str(files.folder / "socket")}))
    os.utime(files.owner_file, (time.time() - age,) * 2)
    (private_folder(recent_folder(files.project)) / files.id).touch()


def append(files, *events):
    with files.log.open("ab") as log:
        log.write(b"".join(map(ev.encode, events)))


async def test_a_session_elsewhere_is_followed_and_taken_over_when_its_host_dies(
    workspace, model, project, zhiling
):
    files = SessionFiles.new(project)
    own_elsewhere(files)
    append(files, ev.Session(1, files.id, str(project), "agent"), ev.UserMessage("1", "go", "agent"))
    append(files, ev.TurnStarted(), ev.Text("so far"))
    assert "running on login2" in zhiling("sessions").stdout
    model.script("here now")
    async with workspace(files) as user:
        await user.press("ctrl+l")
        await user.sees("so far", "● on login2 · read-only", "@login2")
        await user.press("escape")
        append(files, ev.Text(" and more"))
        await user.sees("so far and more")
        written = files.log.read_bytes()
        await user.send("mine")
        await user.sees("is open on login2")
        assert user.typed == "mine" and files.log.read_bytes() == written
        own_elsewhere(files, age=STALE_S + 1)
        await user.sees("process was stopped")
        await user.misses("@login2")
        await user.press("enter")
        await user.sees("here now")
        assert user.screen.count("so far and more") == 1


def test_a_worker_that_was_replaced_while_frozen_writes_nothing_more(zhiling, model, project):
    gate = model.gate()
    model.script(["so far", gate, call("write_file", path="a", content="a")])
    process = zhiling.start("run", "go")
    assert process.stdout.read(6) == "so far"
    files = zhiling.session
    owner = files.owner()
    os.kill(owner.pid, signal.SIGSTOP)
    own_elsewhere(files)
    written = files.log.read_bytes()
    gate.set()
    os.kill(owner.pid, signal.SIGCONT)
    assert process.wait(30) == 1
    assert files.log.read_bytes() == written and not (files.changes / "index.json").exists()
    assert files.owner().host == "login2" and not Path(owner.socket).parent.exists()


def test_of_many_that_find_a_stale_owner_one_takes_over(project):
    sessions = [SessionFiles.new(project) for _ in range(100)]
    for number, files in enumerate(sessions):
        own_elsewhere(files, age=STALE_S + 1)
        if number % 3 == 1:  # its process id has gone to another process
            owner = {"host": os.uname().nodename, "pid": os.getpid(), "socket": "", "born": "1"}
            files.owner_file.write_text(json.dumps(owner))
        elif number % 3 == 2:  # its host crashed as it wrote
            files.owner_file.write_text("")
            os.utime(files.owner_file, (0, 0))
    script = (
        "import sys; from pathlib import Path; from zhiling_tui.sessions.owner import Owner, claim\n"
        "for line in sys.stdin: print(claim(Path(line.strip()), Owner.this_process(Path())), flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    rivals = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(4)]
    for files in sessions:
        for rival in rivals:
            print(files.owner_file, file=rival.stdin)
        assert [rival.stdout.readline() for rival in rivals].count("True\n") == 1
    for rival in rivals:
        rival.communicate()


async def test_a_screen_notices_a_killed_worker_and_no_socket_is_left(workspace, model):
    model.script(["one", model.gate()], ["two", model.gate()], "three")
    async with workspace() as user:
        for number, said, shown in (
            (signal.SIGKILL, "one", "was stopped"),
            (signal.SIGTERM, "two", "Interrupted"),
        ):
            await user.send("go")
            await user.sees(said)
            owner = user.app.workspace.session.files.owner()
            os.kill(owner.pid, number)
            await user.sees(shown)
            await until(lambda: not Path(owner.socket).parent.exists())  # noqa: B023
        await until(lambda: user.app.workspace.session.files.owner() not in (None, owner))
        await user.send("again")
        await user.sees("three")


def test_all_is_private_under_long_chinese_paths_and_the_c_locale(zhiling, model, project, monkeypatch):
    long = project / ("很长的路径 " * 12) / ("目录" * 30)
    for name in ("HOME", "XDG_STATE_HOME", "TMPDIR"):
        (long / name).mkdir(parents=True)
        monkeypatch.setenv(name, str(long / name))
    monkeypatch.setenv("LC_ALL", "C")
    state_home().mkdir()
    state_home().chmod(0o777)
    zhiling.project, gate = long, model.gate()
    model.script(["so far", gate])
    before = os.umask(0)
    process = zhiling.start("run", "你好")
    os.umask(before)
    assert process.stdout.read(6) == "so far"
    owner = zhiling.session.owner()
    assert {path.stat().st_mode & 0o777 for path in (state_home(), Path(owner.socket).parent)} == {0o700}
    gate.set()
    assert process.wait(30) == 0 and model.said() == "你好"
    wait_for(lambda: birth(owner.pid) is None)
    assert not Path(owner.socket).parent.exists()


def test_a_second_look_at_the_list_reads_only_new_and_recent_sessions(project):
    def store(id, title):
        files = SessionFiles(project, id)
        private_folder(files.log.parent)
        files.log.touch()
        files.write_summary(Summary(id, title, "agent", "idle", None, 0, 1))

    catalog = Catalog(project)
    for id in ("old", "live", "live-1", "gone"):
        store(id, "before")
    assert len(catalog.read()) == 4
    for id in ("old", "live", "live-1", "new"):
        store(id, "after")
    SessionFiles(project, "gone").delete()
    (private_folder(recent_folder(project)) / "live").touch()
    titles = {summary.id: summary.title for summary in catalog.read()}
    assert titles == {"old": "before", "live": "after", "live-1": "after", "new": "after"}


async def test_an_idle_session_goes_to_the_host_that_wants_it_and_comes_back_when_used(workspace, model):
    model.script("first", "second")
    async with workspace() as user:
        await user.send("go")
        await user.sees("first")
        session = user.app.workspace.session
        await until(
            lambda: session.files.wanted_file.write_text(f"login2 {time.time()}") and session.elsewhere
        )
        await user.sees("login2")
        assert session.files.owner() is None
        await user.send("again")
        await user.sees("second")
