"""Quitting, freezing and looking away while work goes on."""

import contextlib
import os
import re
import signal
import time

from tests.support.driver import until, wait_for
from tests.support.model import call
from tests.support.terminal import Terminal
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.owner import birth
from zhiling_tui.sessions.store import SessionFiles, Summary, list_sessions
from zhiling_tui.ui.prompt.memory import Draft
from zhiling_tui.ui.terminal.attention import Attention


def test_another_sessions_request_rings_once_and_quitting_can_leave_work(project, model, settings, zhiling):
    settings("bell: true")
    asking, ending = model.gate(), model.gate()
    model.tasks = {
        "first": [["thinking", asking, call("ask_user", question="Which?")]],
        "second": [["so far", ending, " and the rest"]],
    }
    with Terminal(project) as terminal:
        terminal.write("first\r")
        terminal.sees("thinking")
        terminal.write("/rename 甲\r")
        terminal.sees("─ 甲")
        terminal.write("\x0esecond\r")
        terminal.sees("so far")
        asking.set()
        wait_for(lambda: "? 甲" in terminal.screen and terminal.emulated.title == "? Waiting: 甲 - Zhiling")
        terminal.write("\x11")
        terminal.sees("Work is still running", "Leave it running")
        terminal.write("\r")
        terminal.process.wait(30)
        with contextlib.suppress(OSError):
            terminal.sees("Come back")
    assert re.sub(rb"\x1b\][^\a\x1b]*\a", b"", terminal.output).count(b"\a") == 1
    assert f"zhiling --session {zhiling.session.id}".encode() in terminal.output
    ending.set()
    wait_for(lambda: b"and the rest" in zhiling.session.log.read_bytes())


def test_a_title_is_written_once_and_carries_no_escape():
    attention, title = Attention(), "a\x07\x1b[2J\x9c\nb"
    assert attention.signals(title, [], True) == "\x1b]2;a␇␛[2J<U+009C> b - Zhiling\x07"
    assert attention.signals(title, [], True) == ""
    waiting = [Summary("id", "t", "agent", "waiting", None, 0, 0, ("request",))]
    assert attention.signals(title, waiting, False).count("\a") == 1  # the title's end, and no bell


async def test_quitting_can_be_cancelled_or_stop_every_session_of_the_screen(workspace, model, project):
    model.script(["so far", model.gate()])
    async with workspace() as user:
        await user.send("first")
        await user.sees("so far")
        await user.send("queued")
        await until(lambda: user.app.workspace.session.state.queued)
        first = user.app.workspace.session.files
        await user.press("ctrl+n")
        await user.send("!echo begun; sleep 100")
        await user.sees("your command")
        await user.press("ctrl+q")
        await user.sees("Work is still running")
        await user.press("escape")
        assert [summary.state for summary in list_sessions(project)] == ["running"] * 2
        await user.press("ctrl+q")
        await user.sees("Stop it and quit")
        await user.press("down", "enter")
        await until(lambda: user.app.return_code == 0)
    assert [summary.state for summary in list_sessions(project)] == ["idle"] * 2
    assert [e.text for e in first.read().events if isinstance(e, ev.UserMessage)] == ["first", "queued"]


def test_a_frozen_screen_neither_blocks_a_new_one_nor_overwrites_its_draft(project, model, zhiling):
    gate = model.gate()
    model.script(["so far", gate, " and the rest"])
    with Terminal(project) as old:
        old.write("go\r")
        old.sees("so far")
        draft = zhiling.session.folder / "draft.txt"
        old.write("a draft")
        wait_for(lambda: "a draft" in old.screen and draft.exists() and draft.read_text() == "a draft")
        old.process.send_signal(signal.SIGSTOP)
        with Terminal(project, "--continue") as new:
            new.sees("so far", "a draft")
            gate.set()
            new.write(" made newer")
            new.sees("so far and the rest", "made newer")
            wait_for(lambda: draft.read_text() == "a draft made newer")
        old.process.send_signal(signal.SIGCONT)
        old.sees("so far and the rest")
        old.write("\x11")
        old.process.wait(30)
    assert draft.read_text() == "a draft made newer"


def test_the_draft_typed_last_wins(project):
    files = SessionFiles.new(project)
    old, new = Draft(files), Draft(files)
    new.save("newer", time.time())
    old.save("typed just before the freeze", time.time() - 60)
    old.save("", time.time() + 60)
    assert Draft(files).text == "newer"
    old.save("typed after waking", time.time() + 60)
    assert Draft(files).text == "typed after waking"


def test_in_the_foreground_work_ends_with_the_screen_and_resumes(project, model, settings, zhiling):
    settings("foreground: true")
    model.script(["so far", model.gate()], "back")
    with Terminal(project) as terminal:
        terminal.write("go\r")
        terminal.sees("so far")
        worker = zhiling.session.owner().pid
        assert os.getsid(worker) == os.getsid(terminal.process.pid)
        terminal.write("\x11")
        terminal.sees("Stop it and quit", "In the foreground")
        assert "Leave it" not in terminal.screen
    wait_for(lambda: birth(worker) is None)
    assert zhiling.session.fold(zhiling.session.read().events).last_turn.outcome == "interrupted"
    assert zhiling("run", "--continue", "go on").stdout == "back\n"
    assert not zhiling.session.owner_file.exists()
