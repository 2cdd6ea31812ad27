"""`zhiling exec` and `zhiling checks`, as processes."""

import os
import signal
import socket

import pytest

from tests.support.driver import wait_for
from tests.support.model import call
from tests.support.sandbox import skip_unless_ci
from tests.support.terminal import Terminal


@pytest.fixture
def pending(backend, zhiling, model):
    model.script([call("write_file", path="a.txt", content="pending\n")], "ok")
    zhiling("run", "go")
    if not (sandbox := zhiling.session.fold(zhiling.session.read().events).sandbox).on:
        skip_unless_ci(f"no sandbox: {sandbox.reason}")


def test_streams_status_and_dropped_writes(pending, zhiling, project):
    script = 'cat a.txt -; echo "$1$ZHILING_API_KEY" >&2; echo x > a.txt; touch b.txt; exit 7'
    result = zhiling("exec", "--", "sh", "-c", script, "-", "a $b", input="piped\n", status=7)
    assert (result.stdout, result.stderr) == ("pending\npiped\n", "a $b\n")
    assert zhiling("exec", "cat", "-n", "a.txt").stdout.split() == ["1", "pending"]
    assert not list(project.iterdir())
    listed = [(check["command"][:5], check["ok"], check["current"]) for check in zhiling.json("checks")]
    assert listed == [("cat -", True, True), ("sh -c", False, True)]
    assert "(exit 7), but with its own edits to a.txt, which were dropped" in zhiling("checks").stdout
    zhiling("discard")
    assert "cat -n a.txt passed, but is stale: a.txt changed since\n" in zhiling("checks").stdout


@pytest.mark.needs("bash")
def test_the_network_only_when_asked_for(pending, zhiling):
    with socket.create_server(("127.0.0.1", 0)) as server:
        send = ["--", "bash", "-c", f"cat a.txt > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"]
        zhiling("exec", *send, status=1)
        zhiling("exec", "--network", *send)
        with server.accept()[0] as connection:
            assert connection.recv(100) == b"pending\n"


def test_beside_a_busy_turn_and_with_signals(pending, zhiling, model):
    model.script([call("run_shell", command="sleep 60")], "ok")
    turn = zhiling.start("run", "-c", "go")
    wait_for(lambda: zhiling.session.fold(zhiling.session.read().events).started_calls)
    script = "trap 'exit 5' INT; echo ready; while :; do sleep 0.05; done"
    for number, status in ((signal.SIGINT, 5), (signal.SIGKILL, -signal.SIGKILL)):
        process = zhiling.start("exec", "--", "sh", "-c", script)
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        process.communicate(timeout=30)  # which ends only once the command has let go of the pipes
        assert process.returncode == status
    assert [check["status"] for check in zhiling.json("checks")] == [None, 5]
    assert turn.poll() is None
    turn.send_signal(signal.SIGINT)
    turn.communicate(timeout=30)


@pytest.mark.needs("bash", "setsid")
def test_an_interactive_shell(pending, project, home):
    (home / ".bashrc").write_text("PS1='view> '\n")
    with Terminal(project, "exec", ready="view> ", SHELL="bash") as terminal:
        terminal.resize(90, 33)
        terminal.write("cat a.txt; sh -c 'echo be$0; exec sleep 60' gun\r")
        terminal.sees("pending\x20", "begun")
        terminal.write("\x1a")
        terminal.sees("Stopped")
        terminal.write("kill %1; stty size; sh -c 'echo ag$0; exec sleep 60' ain\r")
        terminal.sees("33 90", "again")
        terminal.write("\x03")
        terminal.until(lambda: terminal.screen.rstrip().endswith("view>"))
        terminal.write("echo status $?; touch mine; exit 4\r")
        terminal.sees("status 130")
        terminal.until(lambda: terminal.process.poll() == 4)
        assert terminal.echoes and not os.listdir(project)


@pytest.mark.parametrize("backend", ["off"], indirect=True)
def test_it_never_falls_back_to_the_real_files(backend, zhiling, project):
    assert "without a sandbox" in zhiling("exec", "--", "touch", "a", status=1).stderr
    assert zhiling.json("checks") == [] and not list(project.iterdir())
