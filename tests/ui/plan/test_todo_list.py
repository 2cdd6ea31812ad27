from tests.support.model import call
from zhiling_tui.sessions.store import latest_session

TODOS = [{"content": "读取数据", "status": "in_progress"}, {"content": "Fit the curve"}]


async def test_the_models_list_shows_in_the_panel_and_leaves_no_file(workspace, model, project):
    model.script(call("write_todos", todos=TODOS), call("update_todo", id=1, status="done"), "ok")
    async with workspace() as user:
        await user.send("go")
        await user.sees("Todos  1/2", "读取数据", "○ Fit the curve")
        await user.idle()
    assert list(project.iterdir()) == []
    async with workspace(latest_session(project)) as user:
        await user.sees("Todos  1/2")
        todos = [{"id": "a", "content": "Planned"}]
        model.script(call("write_plan", name="Real", overview="o", todos=todos, body="b"), "ok")
        await user.send("plan it")
        await user.sees("Plan  0/1", "Planned")


async def test_a_faulty_call_keeps_the_list(engine):
    _, twice, unknown = await engine.results(
        call("write_todos", todos=TODOS),
        call("write_todos", todos=[{"id": "a", "content": "x"}] * 2),
        call("update_todo", id="9", status="completed"),
    )
    assert "id of its own" in twice and "only 1, 2" in unknown
    assert [todo.status for todo in engine.state.todos] == ["in_progress", "pending"]
    await engine.results(call("write_todos", todos=[]))
    assert engine.state.todos == []
