import errno
import os
import signal

import pytest

from tests.support.driver import wait_for
from zhiling_tui.base.paths import private_folder
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import open_log
from zhiling_tui.sessions.store import SessionFiles


@pytest.mark.parametrize("call", ["write", "close"])
async def test_a_full_quota_is_told_first_and_loses_and_doubles_nothing(project, monkeypatch, call):
    files = SessionFiles.new(project)
    private_folder(files.folder)
    log, heard, real = await open_log(files), [], getattr(os, call)
    log.record(ev.UserMessage("1", "first", "agent"))
    assert await log.flush()
    log.listeners.add(heard.append)

    def over_quota(descriptor, *data):
        ours = os.path.samestat(os.fstat(descriptor), files.log.stat())
        result = real(descriptor, *(part[:20] if ours else part for part in data))
        if ours:
            raise OSError(errno.EDQUOT, "Disk quota exceeded")
        return result

    with monkeypatch.context() as patch:
        patch.setattr(os, call, over_quota)
        log.record(ev.UserMessage("2", "second", "agent"))
        assert not await log.flush()
    assert b"cannot be saved" in heard[0].splitlines()[0]
    log.record(ev.UserMessage("3", "third", "agent"))
    await log.close()
    assert [event.text for event in files.read().events[1:]] == ["first", "second", "third"]


def test_two_sessions_share_a_state_folder_and_one_is_killed_mid_stream(zhiling, model, home):
    gate = model.gate()
    model.tasks = {
        "killed": [["so far", model.gate()], "back"],
        "spared": [["so far", gate, " and the rest"]],
    }
    killed = zhiling.start("run", "killed")
    assert killed.stdout.read(6) == "so far"
    victim = zhiling.session
    spared = zhiling.start("run", "spared")
    wait_for(lambda: len(model.requests) == 2)
    os.kill(victim.owner().pid, signal.SIGKILL)
    gate.set()
    assert spared.communicate()[0] == "so far and the rest\n" and killed.wait() == 1
    assert zhiling("run", "--session", victim.id, "again").stdout == "back\n"
    assert len(zhiling.json("sessions")) == 2
    assert not [path for path in home.rglob("*") if path.name.endswith(("-wal", "-shm"))]
