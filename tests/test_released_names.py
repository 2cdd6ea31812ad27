"""The Python names that the manual of release 0.1.0 gave are still where it said, and work as it said."""

import pkgutil

import pytest

from tests.support.model import call
from zhiling_tui.tools import registry

# Its classes and functions, and the modules that it told readers to consult or extend.
NAMES = [
    "base.errors:Refusal",
    "base.language:choose_language",
    "base.language:tr",
    "base.text:printable",
    "changes.store:Changeset",
    "demo.scratch:scratch_demo",
    "modes.mode",
    "providers.chat_vendors",
    "providers.wire:stream_reply",
    "sessions.events",
    "settings.schema:Api",
    "settings.schema:Settings",
    "shell.exposure",
    "tools.context:ToolContext",
    "tools.registry",
    "tools.tool:Effect.ASK",
    "tools.tool:Effect.DELEGATE",
    "tools.tool:Effect.READ",
    "tools.tool:Effect.RUN",
    "tools.tool:Effect.WRITE",
    "tools.tool:Result",
    "tools.tool:tool",
    "ui.actions.action:action",
    "ui.chat.calls:_wording",
    "ui.keymap:key_for",
    "ui.tour:TourApp",
    "worker.protocol:Apply",
    "worker.protocol:Send",
]

# Word for word from that release's docs/architecture.md.
TOOL_EXAMPLE = '''
import asyncio

from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool


@tool(Effect.READ)
async def count_lines(context: ToolContext, path: str) -> Result:
    """Count the lines of one file."""
    await context.ask_if_outside(path)
    data = await asyncio.to_thread(lambda: context.changes.source(path).read_bytes())
    return Result(str(len(data.splitlines())))
'''


@pytest.mark.parametrize("name", NAMES)
def test_a_name_can_be_imported(name):
    pkgutil.resolve_name(f"zhiling_tui.{name}")


@pytest.fixture
def example_tool(monkeypatch):
    module = {}
    exec(TOOL_EXAMPLE, module)
    monkeypatch.setitem(registry.TOOLS, "count_lines", module["count_lines"])


async def test_the_example_tool_is_offered_and_sees_pending_edits(example_tool, engine, model, project):
    (project / "a.txt").write_text("1\n2\n")
    await engine.results(call("write_file", path="b.txt", content="1\n2\n3\n"))
    calls = [call("count_lines", path="a.txt"), call("count_lines", path="b.txt")]
    assert await engine.results(*calls, mode="ask") == ["2", "3"]
    offered = {tool["function"]["name"]: tool["function"] for tool in model.requests[-1]["tools"]}
    assert offered["count_lines"]["description"] == "Count the lines of one file."
    assert offered["count_lines"]["parameters"]["required"] == ["path"]


async def test_the_example_tool_asks_before_it_reads_outside_the_project(
    example_tool, engine, model, project
):
    (outside := project.parent / "outside.txt").write_text("1\n")
    await engine.turn([call("count_lines", path=str(outside))], "ok")
    assert engine.state.only_waiting
    await engine.answer("allow")
    assert model.results() == ["1"]
