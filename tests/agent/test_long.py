import pytest

from tests.support.driver import until, wait_for
from tests.support.model import Status, call, chunk
from zhiling_tui.agent.branching import branch
from zhiling_tui.base.errors import UserError
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import list_sessions

OVERFLOW = Status(
    400, {"error": {"code": "context_length_exceeded", "message": "maximum context length is 9000 tokens"}}
)


async def compact(engine):
    await engine.agent.compact()
    await engine.settle()


async def test_a_passing_fault_is_retried_and_spent_credit_is_not(engine, model):
    await engine.turn(Status(503, {"error": {"message": "overloaded"}}), "ok")
    assert engine.events(ev.Retrying)[0].cause == "The server answered 503: overloaded. Retrying."
    assert model.requests[0] == model.requests[1]
    await engine.turn(Status(429, {"error": {"code": "credit_balance_exhausted", "message": "top up"}}))
    assert "top up" in engine.state.last_turn.error and len(model.requests) == 3


async def test_the_countdown_shows_and_escape_ends_it(workspace, model):
    model.script(Status(429, {"error": {"message": "slow down", "details": [{"retryDelay": "90s"}]}}))
    async with workspace() as user:
        await user.send("go")
        await user.sees("slow down", "retry 1/5 in ")
        await user.press("escape")
        await user.sees("Interrupted")
    assert len(model.requests) == 1


async def test_two_compactions_keep_the_rule_the_mode_the_todos_and_the_changes(engine, model, settings):
    settings("backgroundAgentModel: small\n")
    todos = [{"id": f"t{n}", "content": f"Step {n}"} for n in range(5)]
    plan = call("write_plan", name="p", overview="", todos=todos, body="")
    hook = call("write_file", path="a.py", content="x = 1\nlog(x)  # ZHILING_DEBUG_HOOK\n")
    await engine.turn([plan, hook], "long " * 2000, text="别改 b.py", mode="debug")
    await compact(engine)
    await engine.turn(
        call("update_todo", id="t1", status="completed"),
        "more " * 2000,
        text="filler " * 30_000,
        mode="debug",
    )
    await compact(engine)
    await engine.turn("ok", text="go on", mode="debug")
    sent = str(model.requests[-1]["messages"][1:])
    assert all(
        fact in sent
        for fact in (
            "别改 b.py",
            "Mode: debug",
            "t1 (completed)",
            "t4 (pending)",
            "review: a.py",
            "1 ZHILING",
        )
    )
    assert "long long" not in sent and len(sent) < 70_000 and model.said().endswith("go on")
    assert {request["model"] for request in model.summary_requests} == {"small"}


async def test_a_failed_or_empty_summary_changes_nothing(engine, model):
    await engine.turn("the answer")
    model.summaries = [Status(400, {"error": "no"}), *[" "] * 3]
    for _ in range(2):
        await compact(engine)
    await engine.turn("ok", text="next")
    assert [message["content"] for message in model.requests[-1]["messages"][1:]] == [
        "go",
        "the answer",
        "next",
    ]
    assert ["nothing has changed" in notice.text for notice in engine.events(ev.Notice)] == [True, True]


async def test_it_compacts_before_the_window_fills(engine, model, project, settings):
    settings("contextWindow: 6000\n")
    (project / "a").write_text("some words\n" * 1000)
    await engine.turn(call("list_files"), call("read_file", path="a"), "done")
    assert len(model.summary_requests) == 1 and engine.state.last_turn.outcome == "done"
    assert "A vague summary." in model.said() and len(str(model.requests[-1]["messages"])) < 6000


async def test_an_overflow_earns_one_compaction_and_one_retry(engine, model):
    await engine.turn("first")
    await engine.turn(OVERFLOW, "fits now", text="the question")
    assert "the question" in str(model.requests[-1]) and engine.state.usage.window == 9000
    await engine.turn(OVERFLOW, OVERFLOW)
    assert "9000" in engine.state.last_turn.error and len(model.summary_requests) == 2


async def test_usage_and_cost_show(workspace, model, settings):
    settings("prices: {scripted: {input: 100, output: 500}}\ncontextWindow: 9600\n")
    model.script("ok")
    async with workspace() as user:
        await user.send("go")
        await user.sees("10% of context · cost 0.12")
        await user.send("/usage")
        await user.sees("960 / 9,600", "900 in (0% cached)")


async def test_going_back_branches_the_chat_and_the_files(workspace, model, project, zhiling):
    model.script(call("write_file", path="a", content="one\n"), "made one")
    model.script(
        [call("write_file", path="a", content="two\n"), call("write_file", path="b", content="b\n")],
        "made two",
        "ok",
    )
    zhiling("run", "first")
    zhiling("run", "--continue", "second", "--apply")
    old = zhiling.session
    async with workspace(old) as user:
        await user.send("/back")
        await user.sees("Go back to")
        await user.press("enter")
        await user.sees("The files too")
        await user.press("down", "enter")
        await until(lambda: user.typed == "second")
        await user.sees("↳ first", "made one", "A a")
        assert "made two" not in user.screen and list(project.iterdir()) == []
        await user.press("enter")
        await user.idle()
        await until(lambda: len(model.requests) == 5)
    assert "two" not in str(model.requests[-1]["messages"][1:]) and len(list_sessions(project)) == 2
    assert "+one" in zhiling("diff").stdout
    zhiling("redo", "--session", old.id)
    assert (project / "a").read_text() == "two\n"


async def test_sessions_are_searched_and_exported(workspace, zhiling, model, project):
    model.script(["The 带隙 is ", "1.1 eV", call("list_files")], "```\ncode\n```", "other")
    zhiling("run", "silicon?")
    wanted = zhiling.session.id
    zhiling("run", "unrelated")
    assert [session["id"] for session in zhiling.json("sessions", "--search", "带隙 EV")] == [wanted]
    exported = zhiling("export", "--session", wanted).stdout
    assert exported.startswith(
        "# silicon?\n\n## You (agent)\n\n> silicon?\n\nThe 带隙 is 1.1 eV\n\n```text\nlist_files"
    )
    async with workspace() as user:
        await user.send("/find 1.1")
        await user.sees("Search the sessions", "is 1.1 eV")
        await user.press("enter")
        await user.sees("─ silicon? ─")
        await user.send("/export out.md")
        await user.sees("Saved")
    assert (project / "out.md").read_text() == exported


async def test_an_overflow_keeps_the_message_being_answered_and_its_summary_is_retried(
    engine, model, project
):
    (project / "n.txt").write_text("needle\n")
    await engine.turn("long " * 3000)
    model.summaries = [Status(503, {"error": "busy"})]
    await engine.turn(OVERFLOW, "ok", text="explain @n.txt")
    assert "needle" in model.said() and "long long" not in model.said() and len(model.summary_requests) == 2


async def test_a_cut_or_interrupted_summary_changes_nothing(engine, model):
    await engine.turn("the answer")
    model.summaries = [chunk({"content": "The goal is"}, "length"), [model.gate()]]
    await compact(engine)
    await engine.agent.compact()
    await until(lambda: len(model.summary_requests) == 2)
    await engine.agent.interrupt()
    await engine.turn("ok", text="next")
    assert [message["content"] for message in model.requests[-1]["messages"][1:]] == [
        "go",
        "the answer",
        "next",
    ]


async def test_going_back_with_the_files_is_all_or_nothing(engine, project):
    for name in "xy":
        await engine.results(call("write_file", path=name, content="agent\n"))
        await engine.apply()
    (project / "x").write_text("mine\n")
    with pytest.raises(UserError, match="x"):
        await branch(engine.agent, engine.events(ev.UserMessage)[0].id, with_files=True)
    assert (project / "y").exists() and len(list_sessions(project)) == 1


def test_reasoning_goes_back_after_a_resume(zhiling, model):
    asked = {"index": 0, "id": "a", "function": call("ask_user", question="?")}
    model.script(chunk({"reasoning_content": "hmm"}) + chunk({"tool_calls": [asked]}, "tool_calls"), "ok")
    zhiling("run", "go", status=3)
    wait_for(lambda: zhiling.session.owner() is None)
    zhiling("reply", "yes")
    assert model.requests[-1]["messages"][2]["reasoning_content"] == "hmm"


async def test_a_retry_gives_no_advice_to_retry_in_chinese_either(engine, monkeypatch):
    monkeypatch.setenv("ZHILING_LANG", "zh")
    await engine.turn(Status(503, {"error": {"message": "overloaded"}}), "ok")
    assert engine.events(ev.Retrying)[0].cause.endswith("overloaded。正在重试。")
