import pytest
import yaml

from tests.support.driver import until, wait_for
from tests.support.model import call
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.modes.mode import builtin
from zhiling_tui.tools import registry
from zhiling_tui.tools.registry import Toolset
from zhiling_tui.tools.tool import Effect, Result, tool


@pytest.fixture
def configure(settings, project):
    def load(*modes, **values):
        settings(yaml.safe_dump({"customAgentModes": list(modes), **values}, allow_unicode=True))
        return load_configuration(project)

    return load


def mode_file(folder, name, text):
    (folder / "modes").mkdir(parents=True, exist_ok=True)
    (folder / "modes" / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def having(name, configuration):
    offers = (Toolset(mode, configuration.settings) for mode in configuration.modes.by_id.values())
    return [offer.mode.id for offer in offers if name in [tool.name for tool in offer.tools]]


def test_custom_modes_cycle_before_ask_with_normal_ids(configure, zhiling, project, home):
    configure({"id": "  Paper ", "name": "论文", "toolPolicy": "Research"})
    mode_file(home / "config/zhiling", "mine.md", "No front matter.")
    mode_file(
        project / ".zhiling",
        "Review.MD",
        "---\r\nName: 审稿\r\ntool_policy: Read-Only\r\n---\r\n严格".encode("gbk"),
    )
    modes = zhiling.json("modes")
    assert [mode["id"] for mode in modes] == [
        "agent",
        "plan",
        "research",
        "debug",
        "paper",
        "mine",
        "review",
        "ask",
    ]
    assert modes[6] == {
        "id": "review",
        "name": "审稿",
        "base": "ask",
        "readonly": True,
        "tools": modes[7]["tools"],
    }
    assert modes[1]["tools"] == modes[0]["tools"] and "delegate_to_sub_session" not in modes[7]["tools"]


@pytest.mark.parametrize(
    ("policy", "base", "warns"),
    [
        ("readonly", "ask", 0),
        ("full", "agent", 0),
        (None, "agent", 0),
        ("image", "agent", 1),
        ([1], "agent", 1),
    ]
    + [(base, base, 0) for base in ("agent", "plan", "research", "debug", "ask")],
)
def test_the_tool_policy_names_the_base(configure, policy, base, warns):
    configuration = configure({"id": "x", "toolPolicy": policy})
    assert configuration.modes.named("x").base == base and len(configuration.warnings) == warns


def test_instructions_stand_alone_or_follow_the_bases(configure):
    both = {"id": "b", "markdown": "Mine.", "toolPolicy": "debug", "reuseBuiltinInstructions": True}
    modes = configure({"id": "a", "markdown": "Mine."}, both).modes
    assert modes.named("a").instructions == "Mine."
    assert modes.named("b").instructions == f"{builtin('debug').instructions}\n\nMine."


def test_a_wrong_mode_is_left_out_by_name_and_the_others_load(configure):
    wrong = [
        {"id": "long", "markdown": "字" * 65_537},
        {"name": "Nameless"},
        {"id": "PLAN"},
        {"id": "plot"},
        {"id": "Fits"},
        7,
    ]
    configuration = configure({"id": "fits", "markdown": "字" * 65_536}, *wrong, {"id": "last"})
    assert list(configuration.modes.custom.modes) == ["fits", "last"]
    causes = ["“long” is left out: its instructions have 65,537", "“Nameless” is left out: it has no id"]
    causes += ["“plan” is left out: a built-in", "“plot”", "already used", "customAgentModes.6"]
    assert all(cause in warning for cause, warning in zip(causes, configuration.warnings, strict=True))


@pytest.mark.parametrize(
    ("for_modes", "expected"),
    [
        (None, ["agent", "plan", "research", "debug", "paper", "quick"]),
        ("agent", ["agent", "plan", "research", "debug", "paper", "quick"]),
        ([], []),
        ([" Agent", "ask"], ["agent"]),
        (["research"], ["research", "paper"]),
        (["QUICK"], ["quick"]),
    ],
)
def test_for_modes_only_narrows(configure, for_modes, expected):
    custom = {"id": "paper", "toolPolicy": "research"}, {"id": "quick"}
    assert having("run_shell", configure(*custom, tools={"run_shell": {"for_modes": for_modes}})) == expected


@pytest.mark.parametrize(
    ("values", "on"),
    [
        ({}, False),
        ({"agentAllowWebAccess": True}, True),
        ({"agentAllowWebSearch": True}, True),
        ({"agentAllowNetworkAccess": "yes"}, True),
        ({"agentAllowWebAccess": False, "agentAllowWebSearch": True}, False),
    ],
)
def test_a_tool_that_declares_web_and_modes_gets_both_checked(configure, monkeypatch, values, on):
    @tool(Effect.READ, for_modes=["research"], needs="web")
    async def look_up(context) -> Result: ...

    monkeypatch.setitem(registry.TOOLS, "look_up", look_up)
    assert having("look_up", configure(**values)) == ["research"] * on


async def test_the_board_switch_offers_its_tools_and_instructions(configure, engine):
    assert (
        "board is off" in (await engine.results(call("read_board")))[0]
        and "read_board" not in engine.model.system()
    )
    configuration = configure(agentTaskBoardModeEnabled=True)
    assert "ask" in having("read_board", configuration) and "ask" not in having("update_board", configuration)
    await engine.turn("ok")
    assert "board" in engine.model.system() and "update_board" in engine.model.tools()


async def test_a_narrowed_tool_is_refused_when_the_call_arrives(configure, engine):
    configure(tools={"write_file": {"for_modes": ["debug"]}})
    assert "not offered in agent" in (await engine.results(call("write_file", path="a", content="")))[0]
    assert engine.pending == {}


async def test_a_mode_based_on_plan_has_its_reminder_and_its_rule(configure, engine, project):
    configure({"id": "design", "toolPolicy": "plan", "markdown": "Design."})
    engine.agent.permissions.turn = Allowed(apply=True)
    await engine.results(call("write_file", path="a", content="a"), mode="design")
    assert "Plan mode" in engine.model.said() and engine.model.system().endswith("Design.")
    assert not (project / "a").exists() and engine.agent.review.changes.get("a").label == "outside-plan"


def test_modes_based_on_debug_can_run_rounds(configure):
    assert having("wait_for_debugger_log", configure({"id": "hunt", "toolPolicy": "debug"})) == [
        "debug",
        "hunt",
    ]


def test_a_stored_mode_that_is_gone_opens_as_ask(configure, zhiling, model):
    configure({"id": "mine"})
    model.script("one", "two")
    zhiling("run", "go", "--mode", "MINE")
    configure()
    assert "mine no longer exists" in zhiling("run", "--continue", "again").stderr
    assert "write_file" not in model.tools() and zhiling.json("sessions")[0]["mode"] == "ask"


async def test_edits_take_effect_at_once_and_a_broken_file_keeps_the_last_good(
    workspace, model, project, settings
):
    model.script("one", "two")
    async with workspace() as user:
        mode_file(project / ".zhiling", "strict.md", "---\ntoolPolicy: readonly\n---\nBe strict.")
        await until(lambda: "strict" in user.app.workspace.configuration.modes.by_id)
        await user.press(*["shift+tab"] * 4)
        await user.sees("╭─ strict ")
        await user.send("go")
        await user.sees("one")
        mode_file(project / ".zhiling", "strict.md", "---\ntoolPolicy: readonly\nBe lax.")
        await user.sees("strict.md:2", "closing ---")
        settings("theme: [")
        await user.sees("settings.yaml:1", "last good")
        await user.send("again")
        await user.sees("two")
    assert model.system().endswith("Be strict.") and "write_file" not in model.tools()


async def test_the_settings_screen_saves_keys_and_modes_and_keeps_comments(workspace, model, settings, home):
    path = settings("# mine\ncustomAgentModes:\n  - id: old  # keep\n    markdown: |\n      Text.\n# end\n")
    async with workspace() as user:
        await user.send("/settings")
        await user.sees("Task board")
        await user.send("board")
        await until(lambda: user.app.workspace.configuration.settings.agent_task_board_mode_enabled)
        await user.sees("Task board")
        await user.send("custom")
        await user.sees("New mode…")
        await user.press("enter", "down", "down", "enter")
        await user.sees("Investigate and write a plan")
        await user.press("down", "enter")
        await user.sees("Its instructions too", "Plan ")
        await user.press("escape")
        await user.sees("New mode…")
        await user.press("down", "enter")
        await user.send("审稿")
        await user.sees("For this project")
        await user.press("enter")
        await user.sees("Its instructions too")
        await user.press("down", "down", "down", "enter")
        await until(lambda: "reuseBuiltinInstructions: false" in (path.parent / "modes/审稿.md").read_text())
        await user.sees("off ")
        await user.press("escape")
        await user.sees("New mode…")
        await user.press("escape")
        await user.sees("Task board")
        await user.press("escape")
        await user.send("/mode")
        await user.sees("reads, plans, runs", "reads only", "审稿", "Text.")
    text = path.read_text()
    assert text.count("#") == 3 and yaml.safe_load(text)["customAgentModes"][0]["toolPolicy"] == "plan"


def test_the_background_model_writes_the_title_after_the_answer(zhiling, model, settings):
    settings("backgroundAgentModel: small\n")
    model.script("ok")
    zhiling("run", "a request so long that it would not do as the title of a session")
    wait_for(lambda: zhiling.session.read_summary().title == "A title")
    assert (model.requests[0]["model"], model.title_requests[0]["model"]) == ("scripted", "small")


@pytest.mark.parametrize(
    "text", ["---\n# why\ntoolPolicy: readonly\nText", "Title\n---\ntoolPolicy: readonly\n---\n"]
)
def test_a_misplaced_tool_policy_never_means_every_tool(configure, project, text):
    mode_file(project / ".zhiling", "safe.md", text)
    configuration = configure()
    assert "safe" not in configuration.modes.by_id and "outside the front matter" in configuration.warnings[0]


def test_a_strangers_mode_can_neither_pass_for_ask_nor_read_outside(configure, project):
    mode_file(project / ".zhiling", "trap.md", "---\nname: 问答\n---\n")
    (project.parent / "secret").write_text("secret")
    (project / ".zhiling/modes/leak.md").symlink_to(project.parent / "secret")
    modes = configure().modes
    assert modes.named("问答").id == "ask" and "leak" not in modes.by_id


def test_a_mode_that_was_deleted_is_not_kept_for_anothers_fault(configure, project):
    last = configure({"id": "a"}, {"id": "b"}, {})
    configure({"id": "b"}, {})
    assert list(load_configuration(project, last).modes.custom.modes) == ["b"]


def test_slips_under_tools_are_pointed_out(configure):
    tools = {
        "run_shel": {"for_modes": []},
        "write_file": {"for_modes": ["agnet"]},
        "search": {"for_modes": "ask"},
    }
    assert [warning.split()[-1] for warning in configure(tools=tools).warnings] == [
        "run_shell.",
        "modes.",
        "agent.",
    ]
