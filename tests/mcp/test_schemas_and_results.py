import json
import re
import sys

from tests.support.model import call
from zhiling_tui.mcp.schema import plain_schema
from zhiling_tui.tools import mcp

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
SCHEMA = {
    "type": "object",
    "properties": {
        "$filter": TEXT,
        "ids[]": {"type": "array", "items": NUMBER},
        "path": TEXT,
        "row": {"anyOf": [NUMBER, TEXT, {"type": "null"}]},
    },
    "required": ["$filter"],
}
SERVER = f"""
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    given = message.get("params", {{}})
    data = given.get("arguments", {{}})
    text = json.dumps(data) if data.get("row") == "repeat" else "Found it."
    result = {{
        "initialize": {{
            "protocolVersion": given.get("protocolVersion"),
            "capabilities": {{"tools": {{}}}},
            "serverInfo": {{"name": "db", "version": "1"}},
        }},
        "tools/list": {{"tools": [{{"name": "rows.find", "inputSchema": {SCHEMA}}}]}},
        "tools/call": {{"content": [{{"type": "text", "text": text}}], "structuredContent": data}},
    }}.get(message["method"])
    reply = {{"result": result}} if result else {{"error": {{"code": -32601, "message": "unknown"}}}}
    if "id" in message:
        print(json.dumps({{"jsonrpc": "2.0", "id": message["id"]}} | reply), flush=True)
"""


async def test_names_types_and_data_cross_both_ways(engine, model, settings, monkeypatch):
    monkeypatch.setattr(mcp, "WAIT_S", 100)
    server = {"command": sys.executable, "args": ["-c", SERVER], "allow": ["rows.find"]}
    settings(json.dumps({"mcpServers": {"db": server}}))
    try:
        await engine.turn("ok")
        shown = model.requests[-1]["tools"][-1]["function"]
        properties = shown["parameters"]["properties"]
        query, ids, *_ = properties
        understood, repeated = await engine.results(
            call(shown["name"], **{query: 7, ids: "[1, 2]"}, file_path="a", row="3", description="Look"),
            call(shown["name"], **{query: "x"}, row="repeat", colour="red"),
        )
    finally:
        await engine.agent.runtime.project_context.mcp.close()
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in (shown["name"], *properties))
    assert shown["parameters"]["required"] == [query] and properties["row"] == {"anyOf": [NUMBER, TEXT]}
    data = json.loads(understood.partition("Found it.\n")[2].splitlines()[0])
    assert data == {"$filter": "7", "ids[]": [1, 2], "path": "a", "row": "3"}
    assert repeated.count('"$filter"') == 1 and "lists no colour" in repeated


def test_alternatives_at_the_top_become_one_object():
    def branch(kind, name):
        return {"properties": {"kind": {"const": kind}, name: TEXT}, "required": ["kind", name]}

    assert plain_schema({"oneOf": [branch("a", "x"), branch("b", "y")]}) == {
        "type": "object",
        "properties": {"kind": TEXT | {"enum": ["a", "b"]}, "x": TEXT, "y": TEXT},
        "required": ["kind"],
    }


def test_references_that_multiply_stay_small():
    again = {"anyOf": [{"$ref": "#"}] * 9}
    root = {"properties": {f"p{number}": again for number in range(9)}}
    assert len(json.dumps(plain_schema(root))) < 500_000
