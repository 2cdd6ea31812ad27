"""A command outside the view never misses pending changes by surprise."""

import pytest

from tests.support.driver import until, wait_for
from tests.support.model import call
from zhiling_tui.shell.prefixes import prefix_of, set_allowed

COMMAND = "cat a"


@pytest.fixture(params=["outside", "no sandbox"])
def edit_then_run(request, model, project, monkeypatch):
    """The model edits a file, and then reads it with a command whose prefix is remembered."""
    if request.param == "no sandbox":
        monkeypatch.setenv("ZHILING_SANDBOX", "off")
    (project / "a").write_text("old\n")
    set_allowed(project, prefix_of(COMMAND), True)
    run = call("run_shell", command=COMMAND, outside=request.param == "outside")
    model.script([call("write_file", path="a", content="new\n"), run], "finished")


def park(zhiling):
    said = zhiling("run", "go", status=3).stderr
    wait_for(lambda: zhiling.session.owner() is None)
    return said


@pytest.mark.parametrize(("answer", "seen"), [("apply", "new"), ("allow", "old"), ("always", "old")])
def test_a_remembered_command_stops_for_pending_changes(edit_then_run, zhiling, model, project, answer, seen):
    assert "zhiling reply apply | allow" in park(zhiling)
    zhiling("reply", answer)
    assert model.results()[1].startswith(seen) and (project / "a").read_text() == f"{seen}\n"
    assert ("WITHOUT" in model.results()[1]) == (seen == "old")


@pytest.mark.parametrize(("flag", "seen"), [("--apply", "new"), ("--allow-shell", "old")])
def test_either_flag_lets_it_run(edit_then_run, zhiling, model, flag, seen):
    zhiling("run", "go", flag)
    assert model.results()[1].startswith(seen)


def test_after_a_conflict_it_asks_again(edit_then_run, zhiling, model, project):
    park(zhiling)
    (project / "a").write_text("mine\n")
    for _ in range(2):
        said = zhiling("reply", "apply", status=3).stderr
        assert "conflict" in said and "has not run" in said and len(model.requests) == 1
        wait_for(lambda: zhiling.session.owner() is None)
    zhiling("reply", "allow")
    assert model.results()[1].startswith("mine")


async def test_one_key_applies_and_runs(edit_then_run, workspace, model):
    async with workspace() as user:
        await user.send("go")
        await user.sees("Apply the changes and run it (f7)")
        await until(lambda: user.app.workspace.composer.request.settled_id)
        await user.press("f7")
        await user.sees("finished")
    assert model.results()[1].startswith("new")


def test_a_sub_sessions_command_stops_too(zhiling, model, project):
    model.script(call("delegate_to_sub_session", mode="agent", task="child"), "ok")
    edit, run = (
        call("write_file", path="a", content="new\n"),
        call("run_shell", command="cp a b", outside=True),
    )
    model.tasks["child"] = [[edit, run], "done"]
    park(zhiling)
    (project / "a").write_text("mine\n")
    zhiling("reply", "apply", status=3)
    wait_for(lambda: zhiling.session.owner() is None)
    (project / "a").unlink()
    zhiling("reply", "apply")
    assert (project / "b").read_text() == "new\n"


async def test_changes_that_appear_while_it_waits_need_an_answer_of_their_own(engine, project):
    await engine.turn(call("run_shell", command="touch ran", outside=True), "ok")
    engine.agent.review.changes.write("late", b"late")
    await engine.answer("allow")
    assert [asked.options[0] for asked in engine.state.requests.values()] == ["apply"]
    assert not (project / "ran").exists()
