"""Command files, agent files and guidance that were written for other agents."""

import pytest

from tests.support.model import call
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.base.errors import UserError
from zhiling_tui.guidance.agents_md import standing_guidance
from zhiling_tui.guidance.arguments import fill
from zhiling_tui.settings.trust import trust


def write(folder, **files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def test_arguments_are_filled_in_one_pass():
    text = r"$ARGUMENTS|$0|$ARGUMENTS[1]|$2|$file|$missing|\$0|$HOME|${CLAUDE_SESSION_ID}|$issue号"
    filled = fill(text, "7 'a $0'", ["issue", "file", "missing"], {"CLAUDE_SESSION_ID": "s"})
    assert filled == "7 'a $0'|7|a $0|$2|a $0||$0|$HOME|s|7号"


def test_a_command_file_runs_headless_and_an_unknown_one_gets_a_word(project, home, model, zhiling):
    body = "\ufeff---\r\ndescription: Fix: an issue\r\nargument-hint: [n] [m]\r\n---\r\nFix $0 by @style.md"
    write(project, **{".claude/commands/git/fix.md": body, "style.md": "No tabs."})
    write(home, **{".claude/commands/git/fix.md": "The user's"})
    model.script("ok", "ok", "ok", "ok")
    zhiling("run", "/git:fix 12 now")
    assert "Fix 12 by @style.md\n\nARGUMENTS: 12 now" in model.said() and "No tabs." in model.said()
    assert "no command /fxi" in zhiling("run", "/fxi 12").stderr
    zhiling("run", "/init")
    assert "Draft an AGENTS.md" in model.said()
    zhiling("run", "记住：测试用 pytest")
    assert "to the project's AGENTS.md" in model.said()


@pytest.mark.parametrize("backend", ["trace"], indirect=True)
async def test_inline_commands_see_the_view_and_a_failure_cancels(sandboxed, project, model):
    commands = {
        "show": "Is: !`cat $0; touch x`\n```!\necho '$ARGUMENTS[5]'\n```\nHello!`no`",
        "bad": "!`exit 3`",
    }
    write(project, **{f".claude/commands/{name}.md": text for name, text in commands.items()})
    await sandboxed.results(call("write_file", path="a", content="!`echo twice` $0"))
    await sandboxed.turn("ok", text="/show a")
    assert "Is: !`echo twice` $0\n$ARGUMENTS[5]\nHello!`no`" in model.said() and list(sandboxed.pending) == [
        "a"
    ]
    with pytest.raises(UserError, match="exit 3"):
        await sandboxed.turn(text="/bad")


def test_agent_files_are_custom_modes_with_their_tools(project, zhiling):
    agents = {
        "a/x": "name: reviewer\ndescription: Use when: asked\ntools: Read, Grep\nmodel: sonnet",
        "y": "name: tester\ndescription: Tests\ntools:\n  - Read\n  - Bash",
        "z": "name: writer\ndescription: Writes\ndisallowedTools: Bash",
        "nameless": "description: None",
    }
    write(
        project,
        **{f".claude/agents/{name}.md": f"---\n{front}\n---\nBe brief." for name, front in agents.items()},
    )
    modes = {mode["id"]: mode for mode in zhiling.json("modes")}
    assert list(modes)[4:] == ["tester", "writer", "reviewer", "ask"] and modes["reviewer"]["readonly"]
    assert {"run_shell", "read_job"} <= set(modes["tester"]["tools"]) and "edit_file" not in modes["tester"][
        "tools"
    ]
    assert "edit_file" in modes["writer"]["tools"] and "run_shell" not in modes["writer"]["tools"]
    warned = zhiling("modes").stderr
    assert "nameless.md is left out" in warned and "model (.claude/agents)" in warned


async def test_guidance_comes_from_every_usual_file(engine, project, home, model):
    write(
        home,
        **{".claude/CLAUDE.md": "own @more.md", ".claude/more.md": "own import", ".codex/AGENTS.md": "codex"},
    )
    files = {
        "CLAUDE.md": "See @docs/1.md. Not `@code.md`, me@code.md or @.env",
        **{f"docs/{depth}.md": f"depth {depth} @{depth + 1}.md @1.md" for depth in range(1, 6)},
        "code.md": "in code",
        ".env": "hunter2",
        ".claude/settings.json": '{"permissions": {"deny": ["Read(.env)"]}}',
        ".claude/CLAUDE.md": "hidden folder",
        "CLAUDE.local.md": "本地".encode("utf-16"),
        ".claude/rules/all.md": "always",
        ".claude/rules/web/ts.md": '---\npaths:\n  - "src/**/*.{ts,tsx}"\n---\nonly scripts',
        "src/a/b.tsx": "x",
    }
    write(project, **files)
    (read,) = await engine.results(call("read_file", path="src/a/b.tsx"))
    system = model.system()
    assert all(
        text in system for text in ("own import", "codex", "depth 4", "hidden folder", "本地", "always")
    )
    assert not any(text in system for text in ("depth 5", "in code", "hunter2", "only scripts"))
    assert system.count("depth 1") == 1 and "only scripts" in read


def test_an_import_from_beyond_the_project_waits_for_trust(project, home):
    write(home, **{"notes.md": "private"})
    write(project, **{"AGENTS.md": "@~/notes.md"})
    configuration = load_configuration(project)
    assert "private" not in standing_guidance(project) and "import ×1" in configuration.warnings[0]
    trust(project, configuration.untrusted)
    assert "private" in standing_guidance(project)


async def test_a_file_given_as_an_argument_is_attached(engine, project, model):
    write(project, **{".claude/commands/review.md": "Review @$ARGUMENTS", "a.py": "the content"})
    await engine.turn("ok", text="/review a.py")
    assert "the content" in model.said()


def test_an_agent_files_tools_as_people_write_them(project):
    fronts = ["tools: read, LS", 'tools: "*"', "disallowed-tools: bash", "tools: MultiEdit, Bsah"]
    for at, front in enumerate(fronts):
        write(project, **{f".claude/agents/{at}.md": f"---\nname: a{at}\ndescription: d\n{front}\n---\nx"})
    configuration = load_configuration(project)
    reads, every, no_shell, edits = (configuration.modes.by_id[f"a{at}"] for at in range(4))
    assert reads.only_tools == ("Read", "Glob") and reads.readonly and every.only_tools == ()
    assert no_shell.without_tools == ("Bash",) and "Edit" in edits.only_tools
    assert "tool Bsah" in configuration.warnings[0]
