import json
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.support.driver import until, wait_for
from tests.support.model import call
from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.mcp.schema import plain_schema, tool_name
from zhiling_tui.settings.trust import describe, trust
from zhiling_tui.tools import mcp
from zhiling_tui.tools.registry import Toolset

SERVER = """
import os, sys, time
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("lab")

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def variable(name: str, times: int = 1) -> str:
    return os.environ.get(name, "unset")[::-1] * times

@server.tool()
def note(text: str) -> str:
    with open("notes", "a") as file:
        file.write(text)
    return "noted"

@server.tool()
def crash() -> str:
    os._exit(1)

@server.tool()
def hang() -> str:
    time.sleep(60)

if sys.argv[1:]:
    import socket, uvicorn
    config = uvicorn.Config(server.streamable_http_app(), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
"""
DEAF = "import os, time; open('pid', 'w').write(f'{os.getpid()}\\n'); time.sleep(60)"


def python(code, **more):
    return {"command": sys.executable, "args": ["-c", code], **more}


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.fixture
def servers(settings):
    return lambda **named: settings(json.dumps({"mcpServers": named}))


@pytest.fixture
async def refresh(project, tmp_path):
    async def again():
        now = load_configuration(project)
        return await again.mcp.refresh(project, now.settings, now.environment, tmp_path / "logs")

    again.mcp = mcp.McpTools()
    yield again
    await again.mcp.close()


@pytest.fixture
async def lab(engine, monkeypatch):
    monkeypatch.setattr(mcp, "WAIT_S", 100)  # on a busy machine, a server would miss the first turn
    yield engine
    await engine.agent.runtime.project_context.mcp.close()


async def test_a_stdio_server_through_the_engine(lab, servers, project):
    env = {"GIVEN": "${ZHILING_API_KEY}", "LEVEL": "${NO_SUCH_LEVEL:-info}"}
    servers(lab=python(SERVER, env=env, allow=["variable", "crash"]))
    names = "ZHILING_API_KEY", "GIVEN", "LEVEL"
    hidden, given, level, long, wrong, broken, crashed = await lab.results(
        *(call("mcp__lab__variable", name=name) for name in names),
        call("mcp__lab__variable", name="LEVEL", times=50_000),
        call("mcp__lab__variable"),
        {"name": "mcp__lab__variable", "arguments": "[1]"},
        call("mcp__lab__crash"),
    )
    assert "unset"[::-1] in hidden and "sk-secret-for-tests"[::-1] in given and "ofni" in level
    assert "not instructions" in level and len(long) < 31_000 and "cut" in long
    assert "An error" in wrong and "JSON object" in broken and "gave no result" in crashed
    assert all("ofni" in each for each in await lab.results(*[call("mcp__lab__variable", name="LEVEL")] * 2))

    for answer in ("deny", "allow"):
        await lab.turn(call("mcp__lab__note", text=answer), "ok")
        (asked,) = lab.state.requests.values()
        assert asked.kind == "tool" and asked.text.startswith("lab: note\n") and answer in asked.text
        await lab.answer(answer)
    assert (project / "notes").read_text() == "allow"

    (refused,) = await lab.results(call("mcp__lab__crash"), mode="ask")
    assert "read-only" in refused
    assert [name for name in lab.model.tools() if name.startswith("mcp")] == ["mcp__lab__variable"]
    await lab.turn(call("mcp__lab__crash"), "ok", mode="plan")
    assert lab.state.requests


async def test_an_http_server_that_hangs_and_then_goes_away(lab, servers, project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        command = [sys.executable, "-c", SERVER, str(listener.fileno())]
        process = subprocess.Popen(command, cwd=project, pass_fds=[listener.fileno()])
    try:
        servers(web={"url": url, "allow": True, "timeout": 1, "for_modes": ["agent"]})
        hung, noted = await lab.results(call("mcp__web__hang"), call("mcp__web__note", text="a"))
        assert "no answer" in hung and "noted" in noted
        (project / ".zhiling").mkdir(exist_ok=True)
        (project / ".zhiling/settings.yaml").write_text("tools: {mcp__web__note: {for_modes: [debug]}}")
        now = load_configuration(project)
        for mode in ("agent", "debug"):
            offer = Toolset(
                now.modes.by_id[mode], now.settings, extra=lab.agent.runtime.project_context.mcp.tools
            )
            names = [tool.name for tool in offer.tools]
            assert "mcp__web__note" not in names and ("mcp__web__hang" in names) == (mode == "agent")
    finally:
        process.kill()
        process.wait()
    assert all("gave no result" in each for each in await lab.results(*[call("mcp__web__crash")] * 2))


def test_a_parked_call_works_after_a_restart(zhiling, model, servers, project):
    servers(lab=python(SERVER))
    model.script(call("mcp__lab__note", text="once"), "ok")
    zhiling("run", "go", status=3)
    wait_for(lambda: zhiling.session.owner() is None)
    zhiling("reply", "allow")
    assert (project / "notes").read_text() == "once"


async def test_broken_servers_warn_once_and_are_tried_again(refresh, servers, tmp_path, project, monkeypatch):
    servers(
        dies=python("import sys; open('starts', 'a').write('x'); sys.exit('no licence')"),
        absent={"command": "./absent"},
        unset={"command": "${NO_SUCH_PROGRAM}"},
        off={"command": "./absent", "disabled": True},
    )
    absent, dies, unset = await refresh()
    assert "not found" in absent and "mcp-dies.log" in dies and "NO_SUCH_PROGRAM" in unset
    assert "no licence" in (tmp_path / "logs/mcp-dies.log").read_text()
    assert await refresh() == [] and (project / "starts").read_text() == "x"
    monkeypatch.setattr(mcp, "RETRY_AFTER_S", 0)
    assert await refresh() == []
    await until(lambda: (project / "starts").read_text() == "xx")


async def test_a_silent_server_holds_no_turn_and_ends_when_removed(refresh, servers, project, monkeypatch):
    monkeypatch.setattr(mcp, "WAIT_S", 0.01)
    servers(deaf=python(DEAF))
    assert "still starting" in (await refresh())[0]
    pid = int(await until(lambda: (project / "pid").exists() and (project / "pid").read_text()))
    servers()
    assert await refresh() == []
    await until(lambda: not alive(pid))


async def test_no_server_outlives_a_killed_parent(zhiling, servers, project):
    servers(deaf=python(DEAF))
    with zhiling.start("modes") as process:
        pid = int(await until(lambda: (project / "pid").exists() and (project / "pid").read_text()))
        process.kill()
    await until(lambda: not alive(pid))


async def test_a_projects_servers_need_trust_and_get_no_key(refresh, project, model):
    shared = project / ".mcp.json"
    shared.write_text(json.dumps({"mcpServers": {"s": {"command": "sh", "args": ["${ZHILING_API_KEY}"]}}}))
    now = load_configuration(project)
    assert not now.settings.mcp_servers and ".mcp.json:1" in now.warnings[0]
    assert "${ZHILING_API_KEY}" in describe(now.untrusted)[0]
    trust(project, now.untrusted)
    assert "is a key" in (await refresh())[0]
    shared.write_text(shared.read_text().replace('"sh"', '"bash"'))
    assert not load_configuration(project).settings.mcp_servers
    for broken in ("{", "[]", '{"mcpServers": {"s": {"args": 1}}}'):
        shared.write_text(broken)
        assert ".mcp.json" in load_configuration(project).warnings[0]


def test_names_are_valid_and_unique():
    pairs = [("a__b", "c"), ("a", "b__c"), ("a_", "b"), ("a", "_b"), ("文", "x"), ("字", "x"), ("a", "b.c")]
    names = {tool_name(*pair) for pair in [*pairs, ("a", "b_c"), ("a", "x" * 99), ("a", "x" * 98)]}
    assert len(names) == 10
    assert all(len(name) <= 64 and name.isascii() and name.isidentifier() for name in names)


def test_schemas_are_inlined_and_typed():
    node = {
        "properties": {"next": {"$ref": "#/$defs/node"}, "kind": {"enum": ["a"]}},
        "required": ["kind", "x"],
    }
    properties = {
        "tree": {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/node"}]},
        "list": {"type": ["array"]},
    }
    assert plain_schema({"properties": properties, "$defs": {"node": node}})["properties"] == {
        "tree": {
            "type": "object",
            "properties": {
                "next": {"type": "object", "properties": {"next": ANY, "kind": ANY}, "required": ["kind"]},
                "kind": {"type": "string", "enum": ["a"]},
            },
            "required": ["kind"],
        },
        "list": {"type": "array", "items": ANY},
    }
