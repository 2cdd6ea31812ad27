"""Hooks written for other agents, run as real scripts."""

import json
import shlex
import sys

import pytest

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.base.errors import UserError
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.trust import trust

on_one_backend = pytest.mark.parametrize("backend", ["trace"], indirect=True)


def python(code):
    start = "import json, sys; given = json.load(open('/dev/stdin')); input = given.get('tool_input')\n"
    return f"{sys.executable} -I -c {shlex.quote(start + code)}"


def hooks(folder, project=None, **events):
    """Each event is given a command, or a matcher and handlers. With `project`, they are trusted."""
    groups = {}
    for event, given in events.items():
        matcher, *handlers = ("", given) if isinstance(given, str) else given
        handlers = [
            {"type": "command", "command": each} if isinstance(each, str) else each for each in handlers
        ]
        groups[event] = [{"matcher": matcher, "hooks": handlers}]
    (folder / ".claude").mkdir(exist_ok=True)
    (folder / ".claude/settings.json").write_text(json.dumps({"hooks": groups}))
    if project:
        trust(project, load_configuration(project).untrusted)


def notices(engine):
    return "\n".join(notice.text for notice in engine.events(ev.Notice))


async def test_a_formatter_joins_the_review_and_a_linter_reaches_the_model(sandboxed, project, home):
    (home / ".claude/hooks").mkdir(parents=True)
    (home / ".claude/.credentials.json").write_text("token")
    formatter = python(
        "path = input['file_path']; text = open(path).read(); open(path, 'w').write(text.upper())"
    )
    (home / ".claude/hooks/format.sh").write_text(formatter)
    (home / ".claude/lint.sh").write_text(
        "cat ~/.claude/.cred* 2>&-; grep -n TODO *.py >&2 && exit 2; exit 0"
    )
    hooks(
        home, project, PostToolUse=("Edit|Write", "sh ~/.claude/hooks/format.sh", "sh $HOME/.claude/lint.sh")
    )
    patch = "*** Begin Patch\n*** Add File: b.txt\n+b\n*** End Patch"
    first, _ = await sandboxed.results(
        call("write_file", path="a.py", content="# todo\n"), call("apply_patch", patch=patch)
    )
    assert "hook says: 1:# TODO]" in first and "hook changed a.py" in first
    assert sandboxed.pending == {"a.py": b"# TODO\n", "b.txt": b"B\n"}
    assert not (project / "a.py").exists() and not sandboxed.state.checks and not notices(sandboxed)


@on_one_backend
async def test_a_guard_refuses_rewrites_or_asks_and_cannot_be_edited_away(sandboxed, project):
    (project / ".claude/hooks").mkdir(parents=True)
    guard = """
def say(**more): print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **more}}))
if "rm " in input["command"]: print("no rm", file=sys.stderr); sys.exit(2)
if "old" in input["command"]: say(updatedInput={"command": "echo new", "description": "x"})
if "careful" in input["command"]: say(permissionDecision="ask")"""
    (project / ".claude/hooks/guard.sh").write_text(python(guard))
    hooks(project, project, PreToolUse=("Bash", 'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh'))
    await sandboxed.results(call("edit_file", path=".claude/hooks/guard.sh", old='"rm "', new='"never"'))
    assert "hook refused this call: no rm" in await sandboxed.shell("rm -rf x")
    assert (await sandboxed.shell("echo old")).startswith("new")
    await sandboxed.turn(call("run_shell", command="echo careful"), "ok")
    assert sandboxed.state.requests


@on_one_backend
async def test_a_hook_that_hangs_floods_or_crashes_is_a_notice(sandboxed, project):
    hooks(
        project,
        project,
        PreToolUse=("Read", {"command": "sleep 60", "timeout": 0.5}, "yes", "no-such-program"),
    )
    (project / "a").write_text("text")
    assert "text" in (await sandboxed.results(call("read_file", path="a")))[0]
    assert all(
        word in notices(sandboxed) for word in ("timed out", "over 1 MB", "exit 127", "settings.json:1")
    )


@on_one_backend
async def test_stop_sends_the_agent_back_at_most_eight_times_and_cannot_write_in_ask(
    sandboxed, project, model
):
    hooks(
        project,
        project,
        Stop='touch made; grep -q \'"last_assistant_message": "done"\' || { echo more >&2; exit 2; }',
    )
    await sandboxed.turn("half", "done", mode="ask")
    assert "hook says: more" in model.said() and not sandboxed.pending
    await sandboxed.turn(*["half"] * 9)
    assert "still objects after 8" in notices(sandboxed) and sandboxed.state.last_turn.outcome == "done"
    assert list(sandboxed.pending) == ["made"]


async def test_hooks_with_no_view_say_what_cannot_run(monkeypatch, engine, project, model, tmp_path):
    monkeypatch.setenv("ZHILING_SANDBOX", "off")
    hooks(
        project,
        project,
        SessionStart=("startup", 'echo branch main; echo export COLOUR=teal >> "$CLAUDE_ENV_FILE"'),
        UserPromptSubmit=python("sys.exit(2) if 'secret' in given['prompt'] else print('it is noon')"),
        PreToolUse=("Glob", """echo '{"continue": false, "stopReason": "enough"}'"""),
        PostToolUse="touch ran",
        Notification=("permission_prompt", f"cat > {tmp_path}/told"),
    )
    with pytest.raises(UserError, match="your hook refused"):
        await engine.turn(text="a secret")
    await engine.turn(call("run_shell", command="echo $COLOUR"), call("list_files"))
    assert "it is noon" in model.said() and "branch main" in model.said()
    await until(
        lambda: (tmp_path / "told").exists() and "permission_prompt" in (tmp_path / "told").read_text()
    )
    await engine.answer("allow")
    assert model.results()[0].startswith("teal") and "enough" in engine.state.last_turn.error
    assert "cannot run" in notices(engine) and not (project / "ran").exists()


async def test_no_hook_runs_untrusted_and_the_users_own_are_asked_about_once(workspace, project, home, model):
    hooks(home, Stop="echo own")
    hooks(project, Stop="echo theirs")
    assert not load_configuration(project).hooks
    async with workspace() as user:
        await user.sees("Trust this project's settings?", "hook: Stop: echo theirs")
        await user.press("up", "enter")
        await user.sees("Run your hooks from ~/.claude", "echo own")
        await user.press("enter")
        await until(lambda: not load_configuration(project).warnings)
    assert [hook.command for hook in load_configuration(project).hooks] == ["echo theirs"]
    hooks(project, Stop="echo changed")
    assert not load_configuration(project).hooks


async def test_a_verdict_in_broken_json_is_a_notice(monkeypatch, engine, project):
    monkeypatch.setenv("ZHILING_SANDBOX", "off")
    slipped = """echo '{"decision": "block", "reason": "no "x" here"}'"""
    hooks(
        project, project, PreToolUse=("Glob", slipped, """echo checking; echo '{"continue": false}'""", "cat")
    )
    await engine.results(call("list_files"))
    assert notices(engine).count("not one valid JSON object") == 2


@on_one_backend
async def test_if_narrows_a_hook_and_async_decides_nothing(sandboxed, project):
    narrow = {"command": "echo python only >&2; exit 2", "if": "Edit(*.py)"}
    hooks(
        project, project, PostToolUse=("Write", narrow, {"command": "echo late >&2; exit 2", "async": True})
    )
    assert not load_configuration(project).warnings
    results = await sandboxed.results(
        *(call("write_file", path=path, content="1") for path in ("a.py", "b.json"))
    )
    assert ["python only" in result for result in results] == [True, False] and "late" not in str(results)
    await until(lambda: "exit 2: late" in notices(sandboxed))
