"""`--apply` and `--allow-shell` cover their own turn and nobody else's."""

import asyncio
import os

import pytest

from tests.support.driver import until, wait_for
from tests.support.model import Status, call
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.sessions import events as ev


def write(path):
    return call("write_file", path=path, content=path)


def job_until(flag):
    return call(
        "run_shell", command=f"until [ -e {flag} ]; do sleep 0.05; done", outside=True, background=True
    )


def state_of(files):
    return files.fold(files.read().events)


@pytest.mark.parametrize("mode", ["agent", "research"])
async def test_a_screens_message_during_run_apply_stays_pending(zhiling, workspace, model, project, mode):
    gate = model.gate()
    model.script([gate, write("own")], "first done", write("screens"), "second done")
    run = zhiling.start("run", "go", "--apply", "--mode", mode)
    await until(lambda: model.requests)
    async with workspace(zhiling.session, mode="agent") as user:
        await user.send("and this")
        await user.sees("waits for this turn to end")
        gate.set()
        await user.sees("second done")
    await asyncio.to_thread(run.communicate, timeout=60)
    assert os.listdir(project) == ["own"] and "+screens" in zhiling("diff").stdout


async def test_a_wake_up_applies_its_own_edits_and_not_those_made_in_between(
    zhiling, workspace, model, project, tmp_path
):
    model.script(job_until(tmp_path / "flag"), "waiting", [write("screens"), write("both")], "second done")
    model.script([write("woken"), call("edit_file", path="both", old="both", new="two")], "third done")
    run = zhiling.start("run", "go", "--apply", "--allow-shell")
    await until(lambda: len(model.requests) == 2)
    async with workspace(zhiling.session) as user:
        await user.send("and this")
        await user.sees("second done")
        (tmp_path / "flag").touch()
        _, said = await asyncio.to_thread(run.communicate, timeout=60)
    assert os.listdir(project) == ["woken"]
    assert "another message changed: both, screens" in said


@pytest.mark.parametrize("flags", [(), ("--allow-shell",)])
def test_a_failed_reply_takes_nothing_from_a_run(zhiling, model, project, flags):
    gate = model.gate()
    model.script([gate, write("a")], "ok")
    run = zhiling.start("run", "go", "--apply")
    wait_for(lambda: model.requests)
    zhiling("reply", "allow", *flags, status=2)
    gate.set()
    run.communicate(timeout=60)
    assert run.returncode == 0 and os.listdir(project) == ["a"]


@pytest.mark.parametrize("applied", ["first", "second"])
def test_of_two_runs_at_once_only_the_one_with_the_flag_is_applied(zhiling, model, project, applied):
    gate = model.gate()
    flags = {"first": [], "second": [], applied: ["--apply"]}
    model.script(write("first"), [gate, "ok"], write("second"), "ok")
    first = zhiling.start("run", "one", *flags["first"])
    wait_for(lambda: len(model.requests) == 2)
    second = zhiling.start("run", "two", "--continue", *flags["second"])
    wait_for(lambda: state_of(zhiling.session).queued)
    gate.set()
    for run in (first, second):
        run.communicate(timeout=60)
    assert os.listdir(project) == [applied] and zhiling.json("sessions")[0]["pending"] == 1


def test_each_of_two_runs_has_the_status_of_its_own_turn(zhiling, model):
    gate = model.gate()
    model.script([gate, write("a")], Status(400, {"error": "on fire"}), "ok")
    first = zhiling.start("run", "one", "--apply")
    wait_for(lambda: model.requests)
    second = zhiling.start("run", "two", "--continue")
    wait_for(lambda: state_of(zhiling.session).queued)
    gate.set()
    assert "on fire" in first.communicate(timeout=60)[1]
    second.communicate(timeout=60)
    assert (first.returncode, second.returncode) == (1, 0)


def test_a_killed_run_leaves_no_permissions_behind(zhiling, model, project):
    gate = model.gate()
    model.script([gate, write("a"), call("run_shell", command="touch ran", outside=True)])
    run = zhiling.start("run", "go", "--apply", "--allow-shell")
    wait_for(lambda: model.requests)
    run.kill()
    run.communicate()
    gate.set()
    wait_for(lambda: state_of(zhiling.session).requests)
    assert os.listdir(project) == []


async def test_allow_shell_does_not_reach_the_next_message(engine, model):
    gate = model.gate()
    model.script([gate, "ok"], call("run_shell", command="true", outside=True))
    await engine.agent.send("one", allowed=Allowed(shell=True))
    await engine.agent.send("two")
    gate.set()
    await until(lambda: engine.state.requests)


async def test_a_plain_answer_leaves_a_live_run_its_permissions(engine, model, project):
    model.script(call("ask_user", question="?"), write("a"), "ok")
    await engine.agent.send("go", allowed=Allowed(apply=True))
    await engine.settle()
    await engine.agent.answer("", "yes", "", Allowed())
    await engine.settle()
    assert os.listdir(project) == ["a"]


async def test_a_reply_takes_over_the_jobs_of_the_turn_that_it_continues(engine, model, project, tmp_path):
    first = Allowed(shell=True)
    model.script(job_until(tmp_path / "flag"), call("ask_user", question="?"), "waiting", write("a"), "ok")
    await engine.agent.send("go", allowed=first)
    await engine.settle()
    first.revoke()
    await engine.agent.answer("", "yes", "", Allowed(apply=True))
    await engine.settle()
    (tmp_path / "flag").touch()
    await engine.agent.finished()
    assert os.listdir(project) == ["a"]


async def test_anothers_job_that_ends_during_a_run_gets_a_turn_of_its_own(engine, model, project, tmp_path):
    gate = model.gate()
    await engine.turn(job_until(tmp_path / "flag"), "waiting")
    await engine.answer("allow")
    model.script([gate, write("own")], "ok", write("woken"), "ok")
    await engine.agent.send("go", allowed=Allowed(apply=True))
    (tmp_path / "flag").touch()
    await until(lambda: engine.events(ev.JobEnded))
    gate.set()
    await engine.agent.finished()
    assert os.listdir(project) == ["own"] and list(engine.pending) == ["woken"]
    assert "ended" in model.said()
