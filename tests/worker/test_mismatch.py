"""A worker that is stopped, of another version, or started with other variables; an install that is gone."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest

import zhiling_tui
from tests.support.driver import until, wait_for
from tests.support.model import call
from tests.support.terminal import Terminal
from zhiling_tui.api import request_once
from zhiling_tui.base.errors import UserError
from zhiling_tui.sessions.owner import Owner, claim, is_stopped, release
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.connection import MISSED_AT_MOST, Connection
from zhiling_tui.worker.server import Worker

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="a stopped process is told by /proc")


@contextlib.contextmanager
def stopped(files):
    pid = files.owner().pid
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(lambda: is_stopped(pid))
        yield pid
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.fixture
def working(zhiling, model):
    """A `zhiling run` that has a change pending, and waits for the model until the test ends."""
    gate = model.gate()
    model.script(call("write_file", path="a", content="a"), [gate, "ok"])
    run = zhiling.start("run", "go")
    wait_for(lambda: len(model.requests) == 2)
    yield run
    gate.set()
    run.kill()
    run.communicate()


@needs_proc
def test_every_command_names_a_stopped_worker(working, zhiling, project):
    with stopped(zhiling.session) as pid:
        for command in (["apply"], ["undo"], ["reply", "allow"], ["run", "--continue", "more"]):
            assert f"kill -CONT {pid}" in zhiling(*command, status=1).stderr
        working.send_signal(signal.SIGINT)
        assert working.wait(60) == 1 and f"kill -CONT {pid}" in working.stderr.read()
    zhiling("discard")
    assert os.listdir(project) == []


@needs_proc
async def test_what_a_screen_gave_up_does_not_happen_later(working, zhiling, workspace, project):
    async with workspace(zhiling.session) as user:
        session = user.app.workspace.session
        await session.request(do.Reload())
        with stopped(zhiling.session) as pid:
            with pytest.raises(UserError, match="is dropped"):
                await session.request(do.Apply())
            await user.sees(f"({pid}) is stopped")
        await user.sees("answers again")
        await session.request(do.Reload())
    assert os.listdir(project) == []


@contextlib.asynccontextmanager
async def owned_here(files, tmp_path_factory):
    """Yields the socket on which clients will look for this session's worker."""
    path = tmp_path_factory.mktemp("s") / "s"
    assert claim(files.owner_file, Owner.this_process(path))
    try:
        yield path
    finally:
        release(files.owner_file)


async def test_a_long_apply_is_not_silence(engine, project, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(do, "HEARTBEAT_S", 0.02)
    await engine.results(call("write_file", path="a", content="a"))
    files, worker = engine.agent.log.files, Worker(engine.agent)
    async with owned_here(files, tmp_path_factory) as path:
        await worker.listen(path)
        connection = await Connection.open(files, 0, lambda _: None)
        with engine.agent.review.changes.lock:
            applying = asyncio.create_task(connection.request(do.Apply()))
            await asyncio.sleep(do.HEARTBEAT_S * MISSED_AT_MOST * 4)
            assert not applying.done()
        assert (await applying).paths == ["a"]
        connection.close()
        await connection.closed.wait()
        worker.end()
        await worker.run_until_unneeded()
    assert os.listdir(project) == ["a"]


@pytest.mark.parametrize(
    ("answer", "words"),
    [(b"", "does not answer"), (b'{"type":"done","text":"","status":0}\n', "older version of Zhiling")],
)
async def test_a_silent_or_older_worker_gets_no_command(engine, tmp_path_factory, monkeypatch, answer, words):
    monkeypatch.setattr(do, "HEARTBEAT_S", 0.05)
    files, heard = engine.agent.log.files, []

    async def serve(reader, writer):
        with contextlib.closing(writer):
            while line := await reader.readline():
                heard.append(json.loads(line)["type"])
                writer.write(answer)

    async with owned_here(files, tmp_path_factory) as path, await asyncio.start_unix_server(serve, path):
        with pytest.raises(UserError, match=words) as refusal:
            await request_once(files, do.Apply())
    assert str(os.getpid()) in str(refusal.value) and heard == ["attach"]


def test_an_older_client_is_told_what_to_do(working, zhiling):
    with socket.socket(socket.AF_UNIX) as old:
        old.connect(zhiling.session.owner().socket)
        old.sendall(
            json.dumps({"type": "attach", "session": zhiling.session.id, "offset": 0}).encode() + b"\n"
        )
        with old.makefile() as lines:
            done = json.loads(lines.read())
    assert done["status"] == 1 and "newer version of Zhiling" in done["text"]


async def test_clients_name_the_model_that_the_worker_uses(working, zhiling, workspace, monkeypatch):
    monkeypatch.setenv("ZHILING_MODEL", "another")
    async with workspace(zhiling.session) as user:
        await user.sees("This session uses scripted (127.0.0.1", "another")
        assert "scripted" in user.screen.splitlines()[-1]
        await user.send("/model third")
        await until(lambda: "third" in user.screen.splitlines()[-1], lambda: user.screen)


def test_run_names_the_model_that_the_worker_uses(working, zhiling, monkeypatch):
    monkeypatch.setenv("ZHILING_MODEL", "another")
    run = zhiling.start("run", "--continue", "more")
    said = run.stderr.readline()
    run.kill()
    run.communicate()
    assert "uses scripted (127.0.0.1" in said and "not another" in said


def test_an_install_that_is_removed_under_a_screen(project, model, tmp_path):
    install, source = tmp_path / "install", Path(zhiling_tui.__file__).parent
    shutil.copytree(source, install / "zhiling_tui")
    for data in ("modes", "themes"):
        shutil.copytree(source.parent / data, install / data)
    start = f"import runpy, sys; sys.path.insert(0, {str(install)!r}); runpy.run_module('zhiling_tui')"
    with Terminal(project, command=[sys.executable, "-P", "-c", start], size=(200, 30)) as terminal:
        shutil.rmtree(install)
        terminal.write("\x0e")  # a new session, which needs a new process
        terminal.sees("removed or upgraded while it was running")
        assert "Unexpected" not in terminal.screen
