import subprocess
import sys

from textual.events import Paste

from tests.support.driver import until
from tests.support.model import Status, call
from zhiling_tui.sessions.store import latest_session, list_sessions


async def test_ask_watch_review_apply_and_run(workspace, model, project):
    gate = model.gate()
    model.script(
        ["Writing **it** ", gate, call("write_file", path="hello.py", content='print("hi")\n')], "Done."
    )
    async with workspace() as user:
        await user.send("create hello.py that prints hi")
        await user.sees("Writing it", "esc stops")
        gate.set()
        await user.sees("Done.", "A hello.py", "1 to review")
        assert not (project / "hello.py").exists()
        await user.press("ctrl+r")
        await user.sees('print("hi")')
        await user.press("enter")
        await user.sees("Applied changes to 1 file")
    assert subprocess.check_output([sys.executable, project / "hello.py"]) == b"hi\n"


async def test_shift_tab_cycles_and_a_turn_shows_its_own_mode(workspace, model, project):
    model.script([model.gate()])
    async with workspace() as user:
        for name in ("plan", "research", "debug", "ask", "agent", "plan"):
            await user.press("shift+tab")
            await user.sees(f"╭─ {name} ")
        await user.send("go")
        await until(lambda: model.requests)
        await user.send("/mode ask")
        await user.sees("ask · this turn: plan")
        await user.press("escape")
        await user.idle()
    assert "Plan mode" in model.said()
    async with workspace(latest_session(project)) as user:
        await user.sees("╭─ ask ─", "› go")


async def test_escape_interrupts_and_gives_queued_text_back(workspace, model):
    model.script(["so far", model.gate()])
    async with workspace() as user:
        await user.send("go")
        await user.sees("so far")
        await user.send("one more thing")
        await until(lambda: user.app.workspace.session.state.queued)
        await user.press("escape")
        await until(lambda: user.typed == "one more thing")
        await user.misses("esc stops")


async def test_a_request_takes_no_keys_from_someone_typing(workspace, model, project):
    gate = model.gate()
    model.script([gate, call("run_shell", command="touch ran", outside=True)], "ok")
    async with workspace() as user:
        await user.send("go")
        await until(lambda: model.requests)
        await user.type("yes")
        gate.set()
        await user.sees("touch ran", "Run it once")
        await user.type(" 1 a")
        assert user.typed == "yes 1 a"
        await user.press("enter")
        state = user.app.workspace.session.state
        await until(lambda: state.queued)
        assert state.requests and not (project / "ran").exists()
        await user.choose()
        await user.idle()
    assert (project / "ran").exists() and model.said() == "yes 1 a"


async def test_a_question_is_answered_by_choosing_or_typing(workspace, model):
    model.script(
        call("ask_user", question="Which [unit]?", options=["eV", "Ha"]),
        call("ask_user", question="Why?"),
        "ok",
    )
    async with workspace() as user:
        await user.send("go")
        await user.sees("Which [unit]?", "› eV")
        await user.choose("down")
        await user.sees("Why?", "type an answer")
        await until(lambda: user.app.workspace.composer.request.settled_id)
        await user.send("习惯")
        await user.idle()
    assert model.results() == ["The user answered: Ha", "The user answered: 习惯"]


async def test_sessions_are_made_switched_renamed_filtered_and_deleted(workspace, model, project):
    model.script("answer one", [model.gate()])
    async with workspace() as user:
        await user.send("first [/data/x]")
        await user.sees("answer one")
        await user.type("a draft")
        await user.press("ctrl+n")
        await user.misses("answer one")
        await until(lambda: user.typed == "")
        await user.send("second")
        await user.sees("● second")
        await user.press("ctrl+l", "down", "enter")
        await user.sees("answer one", "● second", "a draft", "─ first [/data/x] ─")
        await user.press("ctrl+l", "r")
        await user.sees("Rename the session")
        await user.send("能带")
        await user.sees("› 能带")
        await user.press("slash")
        await user.send("SEC")
        await user.misses("› 能带")
        await user.press("d")
        await user.sees("Delete this session?")
        await user.press("up", "enter")
        await until(lambda: [session.title for session in list_sessions(project)] == ["能带"])


async def test_the_prompt_has_lines_history_and_completion(workspace, model, project):
    (project / "src").mkdir()
    (project / "src" / "bands.py").write_text("gap = 1\n")
    model.script("ok")
    async with workspace() as user:
        user.app.post_message(Paste("甲\r乙\r"))
        await user.type("see @ban")
        await user.sees("@src/bands.py")
        await user.press("tab", "ctrl+j", "x", "enter")
        await user.idle()
        assert model.said().startswith("甲\n乙\nsee @src/bands.py \nx") and "gap = 1" in model.said()
    async with workspace() as user:
        await until(lambda: user.app.workspace.composer.prompt.earlier)
        await user.press("up")
        assert user.typed == "甲\n乙\nsee @src/bands.py \nx"
        await user.press("ctrl+c")
        await user.type("/he")
        await user.sees("/help")
        await user.press("enter")
        await user.sees("next mode", "new line")
        await user.press("escape")
        await user.send("/nothing")
        await user.sees("There is no /nothing")
        assert user.typed == "/nothing"
        await user.press("ctrl+c")
        await user.send("/new feature: a flag")
        await user.sees("does not take that")
        assert user.typed == "/new feature: a flag"


async def test_the_editor_writes_the_message(workspace, model, monkeypatch):
    monkeypatch.setenv(
        "VISUAL", f"""{sys.executable} -c "import sys; open(sys.argv[1], 'a').write(' edited')" """
    )
    async with workspace() as user:
        await user.type("typed")
        await user.press("ctrl+g")
        await until(lambda: user.typed == "typed edited")


async def test_the_plan_panel_follows_the_agent(workspace, model):
    todos = [{"id": "a", "content": "Reproduce"}, {"id": "b", "content": "补充测试"}]
    model.script(call("write_plan", name="Gap", overview="o", todos=todos, body="b"))
    model.script(call("update_todo", id="a", status="completed"), "ok")
    async with workspace() as user:
        assert "Plan" not in user.screen
        await user.send("plan it")
        await user.sees("Plan  1/2", "✓ Reproduce", "○ 补充测试")


async def test_on_a_narrow_screen_one_key_brings_each_panel_back(workspace, model):
    async with workspace(size=(80, 24)) as user:
        await user.sees("f1 help")
        assert "Sessions" not in user.screen and "Pending" not in user.screen
        await user.press("ctrl+l")
        await user.sees("Sessions", "r rename")
        await user.press("ctrl+t")
        await user.sees("Pending")
        await user.misses("Sessions")
        await user.press("escape")
        await user.misses("Pending")


async def test_the_palette_runs_a_command(workspace, model):
    async with workspace() as user:
        await user.press("ctrl+p")
        await user.sees("Commands")
        await user.send("auto")
        await user.sees("· auto-apply")


async def test_a_failed_turn_shows_its_cause_and_enter_retries(workspace, model):
    model.script(Status(401, {"error": {"message": "bad key"}}), "now it works")
    async with workspace() as user:
        await user.send("my question")
        await user.sees("bad key", "enter retries", "› my question")
        await user.press("enter")
        await user.sees("now it works")
    assert model.said() == "my question"
