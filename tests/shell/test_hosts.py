"""What the user and the model are told of this host, and asking where there is no sandbox."""

import json

import msgspec
import pytest

from tests.support.driver import until, wait_for
from tests.support.model import call
from tests.support.sandbox import require_sandbox
from zhiling_tui.sessions import events as ev

COMPOUND = "cat a && echo done"


@pytest.fixture
def no_sandbox(monkeypatch, project):
    monkeypatch.setenv("ZHILING_SANDBOX", "off")
    (project / "a").write_text("old\n")


def descriptions(model):
    tools = [tool["function"] for request in model.requests for tool in request["tools"]]
    return [tool["description"] for tool in tools if tool["name"] == "run_shell"]


def test_the_event_the_model_and_the_doctor_name_the_backend(sandboxed, backend, zhiling, model):
    model.script(call("run_shell", command="true"), "ok", "OK")
    events = map(json.loads, zhiling("run", "go", "--json").stdout.splitlines())
    [probed] = [event for event in events if event["type"] == "sandbox_probed"]
    assert probed["on"] and probed["backend"] == backend and "ZHILING_SANDBOX" in probed["reason"]
    first, second = descriptions(model)
    assert first == second and "runs in a sandbox" in first and ("gdb" in first) == (backend == "trace")
    report = " ".join(zhiling("doctor").stdout.split())
    assert f"on ({backend})" in report and f"ZHILING_SANDBOX is {backend}" in report


async def test_the_screen_names_the_backend_and_the_reason(sandboxed, backend, workspace, model):
    model.script("hello")
    async with workspace() as user:
        await user.sees(f"sandbox: {backend}", "ZHILING_SANDBOX is")
        await user.send("hi")
        await user.misses("ZHILING_SANDBOX is")
        await user.send("/sandbox")
        await user.sees(f"in the sandbox ({backend})", "ZHILING_SANDBOX")


async def test_a_read_only_turn_does_not_wait_for_the_self_test(backend, engine):
    await engine.turn("ok", mode="ask")
    assert engine.state.sandbox is None
    await require_sandbox(engine)
    assert engine.state.sandbox.backend == backend


def test_an_event_from_before_there_were_backends_is_read():
    line = '{"type":"sandbox_probed","on":true,"reason":""}'
    assert msgspec.json.decode(line, type=ev.AnyEvent) == ev.SandboxProbed(True, "", "")


def test_no_sandbox_is_said_once_and_a_command_stays_allowed_across_workers(no_sandbox, zhiling, model):
    same, other = call("run_shell", command=COMPOUND), call("run_shell", command=f"{COMPOUND}; true")
    model.script(same, other, same, "ok", same)
    said = zhiling("run", "go", status=3).stderr
    assert "allow | session | deny" in said and "has no sandbox" in descriptions(model)[0]
    wait_for(lambda: zhiling.session.owner() is None)
    said += zhiling("reply", "session", status=3).stderr
    wait_for(lambda: zhiling.session.owner() is None)
    said += zhiling("reply", "allow").stderr
    assert said.count("sandbox") == 1 and len(set(descriptions(model))) == 1
    assert [result.startswith("old\ndone") and "sandbox" not in result for result in model.results()] == [
        True
    ] * 3
    zhiling("run", "in a new session", status=3)


async def test_an_allowed_command_still_stops_for_pending_changes(no_sandbox, engine, model):
    run = call("run_shell", command=COMPOUND)
    await engine.turn(run, call("write_file", path="a", content="new\n"), run, "ok")
    await engine.answer("session")
    assert [asked.options[0] for asked in engine.state.requests.values()] == ["apply"]
    assert "session" not in next(iter(engine.state.requests.values())).options
    await engine.answer("apply")
    assert model.results()[-1].startswith("new")


async def test_an_allowed_command_still_asks_in_plan_mode(no_sandbox, engine):
    await engine.turn(call("run_shell", command=COMPOUND), "ok")
    await engine.answer("session")
    await engine.turn(call("run_shell", command=COMPOUND), mode="plan")
    assert [asked.options for asked in engine.state.requests.values()] == [["allow", "deny"]]


async def test_a_command_is_allowed_and_taken_off_on_the_screen(no_sandbox, workspace, model):
    run = call("run_shell", command=COMPOUND)
    model.script(run, run, "ran twice", run)
    async with workspace() as user:
        await user.send("go")
        await user.sees("Allow this exact command for the session")
        await user.choose("down")
        await user.sees("ran twice", "allowed for this session")
        await user.send("/sandbox")
        await user.sees("Permissions, rules and hooks", "in this session")
        await user.press("enter")
        await until(lambda: not user.app.workspace.session.state.allowed_commands)
        await user.send("again")
        await user.sees("Run it once")
