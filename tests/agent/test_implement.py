from tests.support.model import call
from zhiling_tui.plans.files import plan_paths, read_plan, write_plan
from zhiling_tui.sessions import events as ev
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.commands import dispatch

TODOS = [{"id": "a", "content": "First"}, {"id": "b", "content": "Second"}]


async def implement(engine, *steps, todos=()):
    engine.agent.log.record(ev.ModeSet("plan"))
    await engine.results(
        call("write_plan", name="能带/../x", overview="o", todos=TODOS, body="The body."), mode="plan"
    )
    engine.model.script(*steps)
    await dispatch(engine.agent, do.Implement("能带/../x", list(todos)))
    await engine.settle()


async def test_implement_switches_to_agent_and_completes_the_plan(engine, model, project):
    await implement(engine, [call("update_todo", id=id, status="completed") for id in "ab"], "done")
    assert engine.state.mode == "agent" and engine.events(ev.UserMessage)[-1].mode == "agent"
    assert "Do what the user asks" in model.system() and "The body." in model.said()
    assert "Plan mode" not in model.said() and len(model.requests) == 4
    [path] = plan_paths(project)
    assert path.name == "能带-x.plan.md" and read_plan(path).status == "completed"


async def test_the_agent_is_reminded_once_of_the_chosen_todos_that_are_open(engine, model, project):
    await implement(engine, "done, I think", "really done", todos=["b"])
    assert model.said() == "[Todos still open: b. Finish or update them, or say why not.]"
    assert (
        engine.state.last_turn.outcome == "done" and read_plan(plan_paths(project)[0]).status == "in_progress"
    )
    await engine.turn("ok", text="something else")
    assert model.said() == "something else"


async def test_the_model_cannot_tick_boxes_in_a_file_that_is_no_plan(engine, project):
    (project / "README.md").write_text("- [ ] Release\n")
    [result] = await engine.results(call("update_todo", id="1", status="completed", plan="README.md"))
    assert "no plan README.md" in result and (project / "README.md").read_text() == "- [ ] Release\n"


async def test_a_fresh_session_leaves_other_sessions_plans_alone(engine, project):
    path = write_plan(project, "another", "Theirs", "", {"tests": "Write tests"}, "")
    before = path.read_bytes()
    [result] = await engine.results(call("update_todo", id="tests", status="completed"))
    assert result.startswith("No plan yet") and path.read_bytes() == before and not engine.state.plan
