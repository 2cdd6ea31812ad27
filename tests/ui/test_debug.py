import json
import sys

import pytest
import watchfiles

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.debug.hooks import MARKER
from zhiling_tui.sessions.store import latest_session

BUGGY = (
    "def mean(values):\n    total = sum(values)\n    return total // len(values)\n\n\nprint(mean([1, 2]))\n"
)
PROBE = f'    print("{MARKER} H2 mean.py:3 total", total, "result", end=" "); print(total / 2)  # {MARKER}\n'
HOOK = call("edit_file", path="mean.py", old="    return total", new=f"{PROBE}    return total")
WAIT = call(
    "wait_for_debugger_log",
    steps="Run mean.py and look at the result.",
    hypotheses=["H1: the sum is wrong", "H2: the division rounds"],
    command=f"{sys.executable} mean.py",
)


async def apply_from_the_request(user, note):
    await user.choose()
    await user.sees(note, "hunk 1/1")
    await user.press("enter")
    await user.sees("› Run the command above")


async def test_two_rounds_end_in_the_original_plus_the_fix(workspace, model, project):
    (project / "mean.py").write_text(BUGGY)
    model.script(
        [HOOK, WAIT],
        ["H2 is confirmed.", call("edit_file", path="mean.py", old="//", new="/"), WAIT],
        "Fixed.",
    )
    async with workspace(mode="debug") as user:
        await user.send("the mean of 1 and 2 is 1")
        await user.sees("› Review and apply 1 debug hook first", "look at the result", "H1 the sum is wrong")
        await apply_from_the_request(user, "Adds 1 debug hook, and nothing else")
        await user.choose()
        await user.sees("log · 1", "› Proceed", "· 1 debug hook")
        await until(lambda: not user.app.workspace.session.state.jobs)
        await user.send("it printed 1")
        await user.sees("› Review and apply the pending changes first", "log · 0")
        assert "Their note: it printed 1" in model.results()[-1] and "H1: 0, H2: 1" in model.results()[-1]
        await apply_from_the_request(user, "total / len")
    async with workspace(latest_session(project)) as user:
        await user.sees("› Run the command above")
        await user.choose()
        await user.sees("log · 1")
        await until(lambda: not user.app.workspace.session.state.jobs)
        await user.choose("down")
        await user.sees("Fixed.", "What remains is the fix", "+     return total / len(values)")
        assert "1.5" in model.said() and "Debug round" not in user.screen
        await user.press("ctrl+r")
        await user.sees("Removes 1 debug hook, and nothing else")
        await user.press("enter")
        await user.misses("· 1 debug hook")
        await until(lambda: not user.app.workspace.session.state.hooks)
    assert (project / "mean.py").read_text() == BUGGY.replace("//", "/")


@pytest.mark.parametrize("inotify", [True, False])
async def test_the_tail_pauses_filters_clears_and_shows_the_source(
    workspace, model, project, monkeypatch, inotify
):
    def run_out(*_, **__):
        raise OSError(24, "inotify instance limit reached")

    if not inotify:
        monkeypatch.setattr(watchfiles, "watch", run_out)

    def log(hypothesis, **data):
        with (project / ".zhiling/debug/a.log").open("a") as file:
            print(json.dumps({"hypothesis": hypothesis, "location": "mean.py:2", "data": data}), file=file)

    (project / "src").mkdir()
    (project / "src/mean.py").write_text(BUGGY)
    model.script(WAIT)
    async with workspace(mode="debug", size=(100, 40)) as user:
        await user.send("go")
        await user.sees("Nothing yet")
        log("H1", first="[/data/x]")
        log("H2", second="温度")
        await user.sees('H1 mean.py:2 first="[/data/x]"', 'second="温度"')
        await user.press("f6", "space")
        log("H1", third=3)
        await user.sees("log · 3 · paused")
        assert "third" not in user.screen
        await user.press("space", "h")
        await user.sees("third=3", "log · 3 · H1")
        assert "second" not in user.screen
        await user.press("h", "h", "slash")
        await user.send("温度")
        await user.misses("third")
        await user.press("enter")
        await user.sees("▶    2     total = sum(values)")
        await user.press("escape", "c")
        await user.sees("log · 0")


async def test_clipped_steps_end_in_one_ellipsis(workspace, model):
    model.script(call("wait_for_debugger_log", steps="x" * 3000))
    async with workspace(mode="debug", size=(80, 24)) as user:
        await user.send("go")
        await user.sees("x… f6, s: all")


async def test_leaving_offers_to_remove_the_hooks(workspace, model, project):
    (project / "mean.py").write_text(BUGGY)
    model.script([HOOK, WAIT])
    async with workspace(mode="debug") as user:
        await user.send("go")
        await apply_from_the_request(user, "Adds 1 debug hook")
        await user.press("escape")
        await user.idle()
        await user.press("ctrl+n")
        await user.sees("Still there: 1 debug hook")
        await user.press("enter")
        await user.sees("Removes 1 debug hook")
        await user.press("enter")
        await user.sees("New session")
    assert (project / "mean.py").read_text() == BUGGY and len(model.requests) == 1


async def test_the_files_of_several_ranks_are_merged_by_time(workspace, model, project):
    model.script(WAIT)
    async with workspace(mode="debug") as user:
        await user.send("go")
        await user.sees("log · 0")
        (ranks := project / "ranks").mkdir()
        for rank, times in enumerate([(1, 3), (2, 4)]):
            lines = [json.dumps({"message": f"step{time}", "timestamp": 1.7e9 + time}) for time in times]
            (ranks / f"debug-7-{rank}.log").write_text("\n".join(lines) + "\n")
        ranks.rename(project / ".zhiling/debug/r")  # all at once
        await user.sees("7-0 step1", "7-1 step2", "7-0 step3", "7-1 step4")
        assert user.screen.index("step2") < user.screen.index("step3")
