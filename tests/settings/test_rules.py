"""Permission rules, from our settings and from `.claude/`."""

import json

import pytest

from tests.support.git import init
from tests.support.model import call
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.settings.rules import Use, deciding_rule, parse_rule
from zhiling_tui.settings.trust import trust

SECRET = "DB_PASSWORD=hunter2\n"


def claude(folder, name="settings.json", **permissions):
    (folder / ".claude").mkdir(exist_ok=True)
    (folder / ".claude" / name).write_text(json.dumps({"permissions": permissions}, indent=2))


@pytest.mark.parametrize(
    ("kind", "rule", "line", "covered"),
    [
        ("allow", "Bash(ls *)", "ls", True),
        ("allow", "Bash(ls:*)", "lsof", False),
        ("allow", "Bash(npm run *)", "timeout 9 npm run a 2>&1 && npm run b", True),
        ("allow", "Bash(npm run *)", "npm run a && rm -rf x", False),
        ("allow", "Bash(npm run *)", "npm run a\nrm -rf x", False),
        ("allow", "Bash(npm run *)", "npm run $(rm x)", False),
        ("allow", "Bash(npm run *)", 'npm run "`rm x`"', False),
        ("allow", "Bash(npm run *)", "npm run a > main.py", False),
        ("allow", "Bash(npm run *)", "LD_PRELOAD=x npm run a", False),
        ("allow", "Bash(git commit *)", "git commit -m 'a; b (c)'", True),
        ("deny", "Bash(git push *)", "cd a; X=1 nice -n 3 /usr/bin/git  'push' -f", True),
        ("deny", "Bash(curl:*)", "echo $(curl x)", True),
        ("deny", "Bash(curl:*)", "bash -c 'curl x'", True),
        ("deny", "Bash(rm *)", "for f in *; do sudo rm $f; done", True),
        ("deny", "Bash(rm *)", "echo rm x", False),
        ("deny", "Bash(rm *)", "find . -print0 | xargs -0 -n 1 rm -f", True),
        ("deny", "Bash(rm *)", "find . -name '*.pt' -exec /bin/rm {} +", True),
        ("deny", "Bash(rm *)", "find . -name rm -print", False),
        ("deny", "Bash(rm *)", "sudo -u bob rm x", True),
        ("deny", "Bash(rm *)", "env TMPDIR=/a/b rm x", True),
        ("deny", "Bash(git\u00a0push\u3000*)", "git push -f", True),
        ("deny", "Bash(git push *)", "GIT_SSH_COMMAND='ssh -i key' /usr/bin/env git push", True),
        ("deny", "Bash(pip install *)", "conda run -n ml pip install x", True),
        ("deny", "Bash(python train.py *)", "srun -p gpu python train.py", True),
    ],
)
def test_commands_are_matched_part_by_part(project, kind, rule, line, covered):
    rules = [parse_rule(kind, rule, "here", project, project)]
    assert bool(deciding_rule(rules, Use(("Bash",), subject=line))) == covered


@pytest.mark.parametrize(
    ("kind", "pattern", "path", "covered"),
    [
        ("deny", ".env", "a/b/.env", True),
        ("deny", "./.env", "a/.env", False),
        ("deny", "./.env.*", ".env.local", True),
        ("deny", "secrets/**", "a/secrets/b/c", True),
        ("allow", "src/**", "a/src/b", False),
        ("deny", "/build", "build/a", True),
        ("deny", "./secrets/", "secrets/a", True),
        ("deny", "**/*.pem", "a/b.pem", True),
        ("deny", "../other/**", "../other/a", True),
        ("deny", "//**/id_rsa", "../id_rsa", True),
        ("deny", "${CLAUDE_PROJECT_DIR}/keys/**", "keys/a", True),
    ],
)
def test_paths_are_matched_as_git_does(project, kind, pattern, path, covered):
    rules = [parse_rule(kind, f"Read({pattern})", "here", project, project)]
    assert bool(deciding_rule(rules, Use(("Grep",), (str((project / path).resolve()),)))) == covered


@pytest.mark.needs("git")
async def test_a_denied_file_reaches_no_tool_however_it_is_spelled(engine, project, model):
    (project / ".env").write_text(SECRET)
    (project / "link").symlink_to(".env")
    init(project, "true")
    claude(project, deny=["Read(./.env)"])
    spellings = (".env", "./a/../.env", str(project / ".env"), "link")
    results = await engine.results(
        *(call("read_file", path=path) for path in spellings),
        call("edit_file", path=".env", old="DB", new="X"),
        call("write_file", path="link", content="x"),
        call("move_file", path=".env", to="open.txt"),
        call("apply_patch", patch="*** Begin Patch\n*** Delete File: .env\n*** End Patch"),
        call("search", pattern="DB", path=".env"),
        call("run_shell", command="cat .e*", outside=True),
        call("run_shell", command="git show HEAD:.env"),
    )
    assert all("Read(./.env) (.claude/settings.json:4)" in result for result in results), results
    assert "denied by the user's rules): .env" in (await engine.results(call("search", pattern="DB")))[0]
    asked = ("show HEAD:.env", "log -p", "blame .env", "log --graph -p --no-prefix")
    results = await engine.results(*(call("read_git", args=args) for args in asked), mode="ask")
    assert all("the user's rule" in result for result in results)
    await engine.turn("ok", text="see @.env and @link")
    assert ".env was not attached" in model.said()
    assert "hunter2" not in json.dumps(model.requests) and not engine.pending


async def test_commands_on_the_view_neither_read_nor_write_closed_paths(sandboxed, project, model):
    for path in (".env", "app/.env", "app/keys/a.txt"):
        (project / path).parent.mkdir(exist_ok=True)
        (project / path).write_text(SECRET)
    (project / "lock.json").write_text("{}")
    claude(project, deny=["Read(.env)", "Read(keys/**)", "Edit(*.json)"])
    command = "cat .en? app/.env app/keys/*; grep -r DB_ .; ln .env h; cat h; rm h; cat lock.json"
    result = await sandboxed.shell(f"{command}; echo 1 > lock.json; echo 2 > new.json; echo 3 > fine.txt")
    assert "{}" in result and "look empty: .env" in result and "deny editing them: new.json" in result
    assert sandboxed.pending == {"fine.txt": b"3\n"}
    (project / "late").mkdir()
    (project / "late/.env").write_text(SECRET)
    await sandboxed.shell("cat late/.env; mv app moved; cat moved/.env moved/keys/*")
    assert "hunter2" not in json.dumps(model.requests)


async def test_a_bare_name_withdraws_the_tool(engine, home, model):
    claude(home, deny=["Bash", "Edit"])
    assert "rule Bash (~/.claude/settings.json:4) denies it" in await engine.shell("ls")
    assert not {"run_shell", "write_file", "move_file"} & set(model.tools())


async def test_ask_beats_allow_and_the_flag(sandboxed, settings):
    settings("permissions:\n  ask: ['Bash(echo *)', 'Edit(*.py)']\n  allow: [Bash]\n")
    sandboxed.agent.permissions.turn.shell = True
    await sandboxed.turn(
        call("run_shell", command="echo hi"), call("write_file", path="a.py", content=""), "ok"
    )
    assert [asked.text for asked in sandboxed.state.requests.values()] == ["run_shell\necho hi"]
    await sandboxed.answer("allow")
    await sandboxed.answer("deny")
    assert sandboxed.state.last_turn.outcome == "done" and not sandboxed.pending


async def test_allow_needs_trust_and_never_covers_pending_changes_or_a_plan(engine, project):
    claude(project, allow=["Bash(echo *)"])
    outside = call("run_shell", command="echo hi", outside=True)
    await engine.turn(outside, "ok")
    await engine.answer("deny")
    trust(project, load_configuration(project).untrusted)
    assert (await engine.results(outside))[0].startswith("hi")
    await engine.turn(outside, "ok", mode="plan")
    await engine.answer("deny")
    await engine.turn(call("write_file", path="a", content="1"), outside, "ok")
    assert next(iter(engine.state.requests.values())).options[0] == "apply"


def test_files_as_people_save_them_and_rules_that_cannot_be_read(project, zhiling):
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_bytes(
        b'\xef\xbb\xbf{ // ours\r\n"env": {"A": "http://x"}, /* b */\r\n"permissions": {"deny": [\r\n'
        b'"Read(.env)",\r\n"Bash(rm",\r\n"Raed",\r\n], "defaultMode": "acceptEdits"},\r\n'
        b'"hooks": {"PreCompact": [{}], "Stop": [{"hooks": [{"type": "prompt"}]}]},}'
    )
    (project / ".claude/settings.local.json").write_text(
        '{"permissions": {\n"deny": ["Read(a]b)" "Edit(b)"]}}'
    )
    configuration = load_configuration(project)
    assert [rule.text for rule in configuration.rules] == ["Read(.env)", "Raed", "Read(a]b)", "Edit(b)"]
    rule, broken, unsupported = configuration.warnings
    assert rule.startswith(".claude/settings.json:5: the deny rule Bash(rm is NOT in force")
    assert "settings.local.json:2" in broken and "only its deny rules" in broken
    assert all(word in unsupported for word in ("env", "defaultMode", "PreCompact", "type prompt", "Raed"))
    assert "hooks.PreCompact" in zhiling("doctor", status=1).stdout


async def test_the_screen_asks_for_trust_and_lists_the_rules(workspace, project, model):
    claude(project, deny=["Read(./.env)"], allow=[f"Bash(make t{number})" for number in range(40)])
    async with workspace(size=(80, 24)) as user:
        await user.sees("Trust this project's settings?", "allow: Bash(make t0)")
        await user.press("up", "enter")
        await user.misses("Trust this")
        await user.send("/sandbox")
        await user.sees("deny Read(./.env)", ".claude/settings.json:4", "allow Bash(make t0)")


async def test_a_pattern_for_some_names_leaves_the_project_open(engine, project):
    (project / "b").write_text("found")
    claude(project, deny=["Read(a*)"])
    assert "b:1:found" in (await engine.results(call("search", pattern="found", path=".")))[0]


def test_a_path_that_would_close_nothing_is_understood_or_reported(project, home):
    (home / "patients").mkdir()
    claude(project, deny=["Read($HOME/keys/**)", "Read($SCRATCH/a)", f"Read({home}/patients/**)", "Edit(/a)"])
    configuration = load_configuration(project)
    assert deciding_rule(configuration.rules, Use(("Read",), (str(home.resolve() / "keys/a"),)))
    variable, absolute = configuration.warnings
    assert "NOT in force: write the path in place of $SCRATCH" in variable
    assert f"write Read(/{home}/patients/**)" in absolute


async def test_a_search_leaves_out_what_a_rule_asks_about(engine, project, model):
    (project / "keys").mkdir()
    (project / "keys/a").write_text(SECRET)
    claude(project, ask=["Read(./keys/**)"])
    (result,) = await engine.results(call("search", pattern="DB"))
    assert "hunter2" not in result and "ask first, so give one as `path`): keys/a" in result
    await engine.turn(call("search", pattern="DB", path="keys"), "ok")
    await engine.answer("allow")
    assert "hunter2" in model.results()[-1]
    claude(project, ask=["Read(./**)"])
    await engine.turn(call("search", pattern="DB"), "ok")
    assert engine.state.requests
