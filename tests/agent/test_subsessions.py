import os
import signal

from tests.support.driver import until, wait_for
from tests.support.model import Status, call
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.sessions.store import list_sessions


def delegate(task, mode="agent"):
    return call("delegate_to_sub_session", mode=mode, task=task)


def requests_of(model, task):
    return [request for request in model.requests if request["messages"][1]["content"].startswith(task)]


def results_of(model, task):
    return [m["content"] for m in requests_of(model, task)[-1]["messages"] if m["role"] == "tool"]


async def test_four_children_run_at_once_with_a_fresh_context_and_each_reports(engine, model):
    gate = model.gate()
    model.tasks = {
        f"task {n}": [[gate, call("write_file", path=f"f{n}", content="x")], f"did {n}"] for n in range(5)
    }
    model.script([delegate(task, "research") for task in model.tasks], "all done")
    await engine.agent.send("a secret of the parent", "agent")
    await until(lambda: len(model.requests) == 5)
    assert len(engine.state.started_calls) == 4 and not requests_of(model, "task 4")
    gate.set()
    await engine.settle()
    assert model.results() == [f"did {n}" for n in range(5)] and len(engine.pending) == 5
    [first, _] = requests_of(model, "task 0")
    assert "secret" not in str(first) and "research assistant" in first["messages"][0]["content"]


async def test_children_do_not_overwrite_each_other(engine, model, project):
    (project / "shared").write_text("a\nb\n")
    for task in "ab":
        edit = call("edit_file", path="shared", old=task, new=task.upper())
        model.tasks[task] = [[edit, call("write_file", path="new", content=task)], "done"]
    await engine.results(delegate("a"), delegate("b"))
    assert engine.pending["shared"] == b"A\nB\n"
    [loser] = [task for task in "ab" if "have not read" in results_of(model, task)[1]]
    assert engine.pending["new"] != loser.encode()


async def test_a_child_cannot_delegate_nor_use_what_its_parent_may_not(engine, model, settings):
    settings("tools: {delete_file: {for_modes: [agent]}}\n")
    model.tasks["child"] = [[delegate("grandchild"), call("delete_file", path="a")], "done"]
    await engine.results(delegate("child"), mode="debug")
    nested, deleted = results_of(model, "child")
    assert "cannot delegate" in nested and "keep it from debug mode" in deleted
    assert "wrong" in (await engine.results(delegate("x", "debug")))[0]


async def test_a_plan_sessions_child_is_held_to_the_plan_rule(engine, model, project):
    engine.agent.permissions.turn = Allowed(apply=True, shell=True)
    model.tasks["child"] = [
        [call("write_file", path="a", content="a"), call("run_shell", command="ls", outside=True)],
        "done",
    ]
    await engine.turn(delegate("child"), "ok", mode="plan")
    assert [asked.asker for asked in engine.state.requests.values()] == ["child"]
    await engine.answer("allow")
    assert engine.state.last_turn.outcome == "done" and not (project / "a").exists()
    assert engine.agent.review.changes.get("a").label == "outside-plan"


async def test_a_childs_failure_is_a_result(engine, model):
    model.tasks["child"] = [Status(400, {"error": "model on fire"})]
    assert "model on fire" in (await engine.results(delegate("child")))[0]


async def test_interrupting_the_parent_stops_its_children_and_their_jobs(engine, model):
    model.tasks = {
        "a": [[model.gate()]],
        "b": [call("run_shell", command="sleep 60", background=True), "waiting", "still"],
    }
    model.script([delegate("a"), delegate("b")])
    await engine.agent.send("go", "agent", allowed=Allowed(shell=True))
    await until(lambda: len(model.requests) == 5)
    await engine.agent.interrupt()
    assert [child.state.status for child in engine.agent.sub_sessions.open.values()] == ["idle", "idle"]
    assert not engine.agent.busy


def test_childrens_requests_name_them_and_survive_the_worker(zhiling, model):
    model.tasks = {
        task: [call("ask_user", question=f"{task}?"), f"{task} done"] for task in ("left", "right")
    }
    model.script([delegate("left"), delegate("right")], "both done")
    asked = zhiling("run", "go", status=3).stderr
    assert "[left] The agent asks: left?" in asked
    wait_for(lambda: zhiling.session.owner() is None)
    parent = zhiling.session.id
    assert (
        sorted((s["parent"] or "", s["state"]) for s in zhiling.json("sessions"))
        == [("", "waiting")] + [(parent, "waiting")] * 2
    )
    zhiling("reply", "R", "--session", f"{parent}-2")
    wait_for(lambda: zhiling.session.owner() is None)
    assert zhiling("reply", "L").stdout == "both done\n"
    assert results_of(model, "left") == ["The user answered: L"] and model.results() == [
        "left done",
        "right done",
    ]
    assert {session["state"] for session in zhiling.json("sessions")} == {"idle"}


def test_after_a_kill_no_child_runs_again(zhiling, model):
    model.tasks["child"] = [[model.gate()]]
    model.script(delegate("child"), "ok")
    process = zhiling.start("run", "go")
    wait_for(lambda: len(model.requests) == 2)
    os.kill(zhiling.session.owner().pid, signal.SIGKILL)
    process.communicate()
    zhiling("run", "--continue", "and?")
    assert "Stopped midway" in model.results()[0] and len(requests_of(model, "child")) == 1


async def test_a_child_is_nested_watched_live_and_deleted_with_its_parent(workspace, model, project):
    gate = model.gate()
    model.tasks["survey"] = [
        ["so far, ", gate, call("ask_user", question="Which year?", options=["2025"])],
        "the report",
    ]
    model.script(delegate("survey"), "thanks")
    async with workspace() as user:
        await user.send("go")
        await user.sees("└ survey")
        await user.press("ctrl+l", "down", "enter")
        await user.sees("so far,", "─ survey ─")
        await user.send("hello")
        await user.sees("takes its orders from its parent")
        gate.set()
        await user.sees("Which year?")
        await user.press("ctrl+c", "ctrl+l", "up", "enter")
        await user.sees("survey › The agent asks")
        await user.choose()
        await user.sees("thanks", "the report")
        await user.send("/delete")
        await user.sees("Delete this session?")
        await user.press("up", "enter")
        await until(lambda: not list_sessions(project))


async def test_a_child_is_reminded_of_its_job_and_its_whole_report_arrives(engine, model):
    engine.agent.permissions.turn = Allowed(shell=True)
    job = call("run_shell", command="sleep 1.5", background=True)
    model.tasks["child"] = [job, "THE REPORT", "I wait.", "The job ended."]
    assert await engine.results(delegate("child")) == ["THE REPORT\n\nI wait.\n\nThe job ended."]
    assert "held back while job" in requests_of(model, "child")[2]["messages"][-1]["content"]


async def test_a_child_loses_its_tools_with_its_parents_mode(engine, model, settings):
    settings("customAgentModes: [{id: design, toolPolicy: plan}]\n")
    gate = model.gate()
    model.tasks["child"] = [[gate, call("write_file", path="a", content="a")], "done"]
    model.script(delegate("child"), "ok")
    await engine.agent.send("go", "design", allowed=Allowed(apply=True, shell=True))
    await until(lambda: len(model.requests) == 2)
    settings("")
    await engine.agent.runtime.reload()
    gate.set()
    await engine.settle()
    assert "read-only now" in results_of(model, "child")[0] and engine.pending == {}


async def test_a_child_works_on_its_parents_plan_and_can_be_stopped_alone(engine, model, project):
    await engine.results(
        call("write_plan", name="mine", overview="", todos=[{"id": 1, "content": "x"}], body="")
    )
    (project / ".zhiling/plans/theirs.plan.md").write_text("- [ ] Theirs\n")
    model.tasks["child"] = [call("update_todo", id="1", status="completed"), [model.gate()]]
    model.script(delegate("child"), "ok")
    await engine.agent.send("go", "agent")
    await until(lambda: len(requests_of(model, "child")) == 2)
    await next(iter(engine.agent.sub_sessions.open.values())).stop_all()
    await engine.settle()
    assert "stopped by the user" in model.results()[-1] and engine.state.last_turn.outcome == "done"
    assert "status: completed" in (project / ".zhiling/plans/mine.plan.md").read_text()


def test_a_child_does_not_wait_on_after_its_parent_was_killed(zhiling, model):
    model.tasks = {"asks": [call("ask_user", question="?")], "runs": [[model.gate()]]}
    model.script([delegate("asks"), delegate("runs")], "ok")
    process = zhiling.start("run", "go")
    wait_for(lambda: len(model.requests) == 3 and zhiling.session.read_summary().state == "waiting")
    os.kill(zhiling.session.owner().pid, signal.SIGKILL)
    process.communicate()
    zhiling("run", "--continue", "and?")
    assert {session["state"] for session in zhiling.json("sessions")} == {"idle"}
