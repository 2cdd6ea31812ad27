import os

from tests.support.driver import until
from tests.support.model import call, chunk
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.sessions import events as ev


async def test_bad_calls_come_back_as_results_to_act_on(engine):
    unknown, broken, missing, mistyped, extra = await engine.results(
        call("cat", path="a"),
        {"name": "read_file", "arguments": '{"path": '},
        call("write_file", path="a"),
        call("read_file", path="a", limit="many"),
        call("read_file", path="a", colour="red"),
    )
    assert "no tool 'cat'" in unknown and "read_file" in unknown
    assert "not valid JSON" in broken and '"required":["path"]' in broken
    assert "content" in missing and "$.limit" in mistyped and "colour" in extra
    sent = engine.model.requests[-1]["messages"][2]["tool_calls"]
    assert sent[1]["function"]["arguments"] == "{}"


async def test_neighbouring_reads_run_at_once_and_writes_in_order(engine, project):
    (project / "a").write_text("one\n")
    calls = [
        call("read_file", path="a"),
        call("list_files"),
        call("edit_file", path="a", old="one", new="two"),
    ]
    first, _, _, last = await engine.results(*calls, call("read_file", path="a"))
    assert "one" in first and "two" in last
    order = [type(event) is ev.ToolStarted for event in engine.events(ev.ToolStarted | ev.ToolFinished)]
    assert order == [True, True, False, False, True, False, True, False]


async def test_a_model_that_repeats_one_failing_call_is_warned_then_stopped(engine):
    await engine.turn(*[call("read_file", path="gone")] * 9)
    assert len(engine.model.requests) == 4
    assert ["failed before" in result for result in engine.model.results()] == [False, True, True]
    assert "read_file" in engine.state.last_turn.error


async def test_failing_again_after_an_edit_is_no_repeat(engine):
    engine.agent.permissions.turn = Allowed(shell=True)
    rounds = [
        [call("run_shell", command="false"), call("write_file", path="a", content=str(n))] for n in range(5)
    ]
    await engine.turn(*rounds, "gave up")
    assert engine.state.last_turn.outcome == "done"


async def test_text_sent_during_a_turn_lets_issued_edits_finish_and_holds_commands_back(engine, model):
    gate = model.gate()
    first, second = (call("write_file", path=name, content=name) for name in "ab")
    model.script([gate, first, call("run_shell", command="touch c"), second], "ok")
    await engine.agent.send("go", "agent")
    await until(lambda: model.requests)
    await engine.agent.send("Afterwards, also update the changelog", "agent")
    gate.set()
    await engine.settle()
    assert model.said() == "Afterwards, also update the changelog" and "Not run" in model.results()[1]
    assert engine.pending == {"a": b"a", "b": b"b"} and len(engine.events(ev.TurnStarted)) == 1


async def test_a_turn_keeps_its_mode_and_text_in_another_waits(engine, model):
    gate = model.gate()
    model.script([gate, call("write_file", path="a", content="a")], "written", "explained")
    await engine.agent.send("go", "agent")
    engine.agent.log.record(ev.ModeSet("ask"))
    await engine.agent.send("why?", "ask")
    gate.set()
    await engine.settle()
    assert engine.pending == {"a": b"a"}
    assert "write_file" in model.tools(1) and model.said(1) == "go"
    assert "write_file" not in model.tools(2) and model.said(2) == "why?"
    assert [message.mode for message in engine.events(ev.UserMessage)] == ["agent", "ask"]


async def test_interrupting_keeps_the_text_so_far_and_returns_what_was_queued(engine, model):
    model.script(["half an ans", model.gate()])
    await engine.agent.send("go", "agent")
    await until(lambda: engine.events(ev.Text))
    await engine.agent.send("and then", "agent")
    assert await engine.agent.interrupt() == "and then"
    assert engine.state.last_turn.outcome == "interrupted"
    await engine.turn("ok", text="next")
    assert model.requests[-1]["messages"][2]["content"] == "half an ans"
    assert model.said() == "[The user interrupted you here.]\n\nnext"


async def test_readonly_is_enforced_when_a_call_arrives(engine, project):
    engine.agent.permissions.turn = Allowed(apply=True, shell=True)
    (project / "a").write_text("a")
    results = await engine.results(
        call("write_file", path="b", content="b"),
        call("edit_file", path="a", old="a", new="b"),
        call("delete_file", path="a"),
        call("move_file", path="a", to="b"),
        call("run_shell", command="cat > f <<E\nx\nE"),
        call("write_plan", name="p", overview="", todos=[], body=""),
        mode="ask",
    )
    assert all("read-only" in result for result in results)
    assert engine.model.tools() == ["read_file", "list_files", "search", "ask_user"]
    assert engine.pending == {} and os.listdir(project) == ["a"]


async def test_each_request_starts_with_the_one_before(engine, project):
    await engine.turn(call("write_file", path="a", content="a"), "one")
    await engine.agent.review.discard(None)
    await engine.turn("two", text="again")
    first, second, third = (request["messages"] for request in engine.model.requests)
    assert second[: len(first)] == first and third[: len(second)] == second
    assert "discarded" in third[-1]["content"]


async def test_reasoning_streams_apart_and_goes_back_in_its_field(engine):
    await engine.turn(chunk({"reasoning_content": "hmm"}) + chunk({"content": "so"}, "stop"))
    assert engine.events(ev.Reasoning) == [ev.Reasoning("hmm")]
    await engine.turn("ok")
    assert engine.model.requests[-1]["messages"][2]["reasoning_content"] == "hmm"


async def test_a_mentioned_file_goes_with_the_message(engine, project):
    (project / "数据 1.txt").write_text("甲\n")
    (project / "a.py").write_text("x = 1\n")
    (project.parent / "secret").write_text("hidden")
    await engine.turn("ok", text='看看@a.py里的和 @"数据 1.txt", @../secret, me@a.py')
    assert "x = 1" in engine.model.said() and "甲" in engine.model.said()
    assert "hidden" not in engine.model.said()


async def test_an_empty_reply_is_an_error_and_can_be_retried(engine):
    await engine.turn(*[chunk(finish="stop")] * 3, "there")
    assert "empty reply" in engine.state.last_turn.error
    await engine.agent.retry()
    await engine.settle()
    assert engine.model.requests[0]["messages"] == engine.model.requests[3]["messages"]
    assert engine.state.last_turn.outcome == "done"
