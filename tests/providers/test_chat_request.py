import json
from dataclasses import replace

import pytest

from tests.support.model import Status, chunk
from zhiling_tui.providers.messages import ModelSaid, Request, ToolSaid, ToolSchema, UserSaid
from zhiling_tui.providers.wire import stream_reply
from zhiling_tui.sessions.events import Call
from zhiling_tui.settings.endpoint import Endpoint

SIGNATURE = {"google": {"thought_signature": "signed"}}
CALL = {"id": "theirs", "function": {"name": "a", "arguments": "{}"}, "extra_content": SIGNATURE}
FOREIGN = ModelSaid(reasoning="r", calls=[Call("ours", "a", "{broken", "x" * 60)], model="other")


async def send(model, reply=None, step="ok", tools=(), **changes):
    model.script(step)
    history = [reply, *(ToolSaid(call, "done", True) for call in reply.calls)] if reply else []
    endpoint = replace(Endpoint("p", "m", model.url), **changes)
    return await stream_reply(endpoint, Request("s", [UserSaid("u"), *history], list(tools)), lambda _: None)


def replayed(model):
    return model.requests[-1]["messages"][2]


def detail(kind, **fields):
    return {"type": f"reasoning.{kind}", "index": 0, **fields}


@pytest.mark.parametrize(
    ("deltas", "back"),
    [
        ([{"reasoning_content": "r"}], {"reasoning_content": "r"}),
        ([{"reasoning_content": ""}], {"reasoning_content": ""}),
        ([{"reasoning": "r"}], {"reasoning": "r"}),
        ([{"content": "<think>r</think>\n\na"}], {"content": "<think>r</think>\n\na"}),
        (
            [{"reasoning_content": "r"}, {"encrypted_content": "sealed"}],
            {"reasoning_content": "r", "encrypted_content": "sealed"},
        ),
        (
            [
                {"reasoning": "a", "reasoning_details": [detail("text", text="a")]},
                {"reasoning": "b", "reasoning_details": [detail("text", text="b")]},
                {"reasoning_details": [detail("text", signature="s"), detail("encrypted", data="d")]},
            ],
            {"reasoning_details": [detail("text", text="ab", signature="s"), detail("encrypted", data="d")]},
        ),
    ],
)
async def test_reasoning_goes_back_as_it_came_and_only_there(model, deltas, back):
    reply = await send(model, step=b"".join(map(chunk, deltas)) + chunk({"tool_calls": [CALL]}, "stop"))
    reply.calls[0].id, reply.opaque = "ours", json.loads(json.dumps(reply.opaque))
    await send(model, reply)
    calls = [CALL | {"type": "function"}]
    assert replayed(model) == {"role": "assistant", "content": "", "tool_calls": calls} | back
    for elsewhere in ({"provider": "q"}, {"model": "n"}):
        model.script("ok")
        request = Request("s", [UserSaid("u"), reply, ToolSaid(reply.calls[0], "done", True)], [])
        await stream_reply(replace(Endpoint("p", "m", model.url), **elsewhere), request, lambda _: None)
        assert replayed(model).keys() == {"role", "content", "tool_calls"}
        assert replayed(model)["content"] == reply.text and "signed" not in str(replayed(model))


async def test_another_models_call_is_made_acceptable(model):
    await send(model, FOREIGN, vendor="deepseek")
    assert replayed(model)["reasoning_content"] == ""
    assert replayed(model)["tool_calls"] == [
        {"id": "ours", "type": "function", "function": {"name": "a", "arguments": "{}"}}
    ]
    await send(model, FOREIGN, vendor="kimi")
    assert replayed(model).keys() == {"role", "reasoning_content", "tool_calls"}
    await send(model, FOREIGN, vendor="gemini")
    assert "skip_thought_signature_validator" in str(replayed(model))
    await send(model, ModelSaid(reasoning="only"))
    assert len(model.requests[-1]["messages"]) == 2


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("The `reasoning_content` in the thinking mode must be passed back to the API.", "reasoning_content"),
        ("reasoning_content is missing in assistant tool call message", "reasoning_content"),
        ("Function call is missing a thought_signature in functionCall parts", "skip_thought_signature"),
    ],
)
async def test_a_relays_demand_is_learned_once(model, words, cure):
    model.script(Status(400, {"error": {"message": words}}))
    await send(model, FOREIGN)
    await send(model, FOREIGN)
    assert [cure in str(request) for request in model.requests] == [False, True, True]


@pytest.mark.parametrize(
    ("vendor", "effort", "fields"),
    [
        ("", "default", {}),
        ("", "max", {"reasoning_effort": "high"}),
        ("deepseek", "none", {"thinking": {"type": "disabled"}}),
        ("kimi", "medium", {"reasoning_effort": "high"}),
        ("qwen", "low", {"enable_thinking": True}),
        ("glm", "none", {"thinking": {"type": "disabled"}}),
        ("glm", "default", {"thinking": {"type": "enabled", "clear_thinking": False}}),
        ("doubao", "default", {"max_tokens": 16384}),
        ("minimax", "high", {"thinking": {"type": "adaptive"}}),
        ("openrouter", "low", {"reasoning": {"effort": "low"}}),
        ("llamacpp", "high", {}),
    ],
)
async def test_each_vendor_gets_only_its_own_fields(model, vendor, effort, fields):
    await send(model, vendor=vendor, effort=effort)
    usual = ("model", "messages", "stream", "stream_options")
    assert {name: value for name, value in model.requests[0].items() if name not in usual} == fields


async def test_schemas_are_made_plain_for_those_who_need_it(model):
    node = {"properties": {"next": {"$ref": "#/$defs/Node"}, "kind": {"enum": [1, 2]}}}
    schema = {"properties": {"tree": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": node}}
    await send(model, tools=[ToolSchema("a", "", schema)], vendor="kimi")
    inner = {"next": {"type": "object"}, "kind": {"enum": [1, 2], "type": "integer"}}
    assert model.requests[0]["tools"][0]["function"]["parameters"] == {
        "type": "object",
        "properties": {"tree": {"type": "object", "properties": inner}},
    }


@pytest.mark.parametrize(
    ("name", "streams", "level"),
    [
        ("glm-4.5-air", None, None),
        ("glm-4-flash", None, None),
        ("glm-4.7", True, None),
        ("GLM-5-Turbo", True, None),
        ("glm-5.1", True, None),
        ("glm-5.2", True, "high"),
        ("glm-5.3-flash", True, "high"),
        ("glm-6", True, "high"),
    ],
)
async def test_glm_streams_calls_and_takes_a_level_where_it_can(model, name, streams, level):
    endpoint = Endpoint("p", name, model.url, vendor="glm", effort="medium")
    model.script("ok")
    await stream_reply(endpoint, Request("s", [UserSaid("u")], [ToolSchema("a", "", {})]), lambda _: None)
    sent = model.requests[0]
    assert (sent.get("tool_stream"), sent.get("reasoning_effort")) == (streams, level)
    assert sent["thinking"]["type"] == "enabled"


@pytest.mark.parametrize(
    ("vendor", "field"),
    [("", "max_tokens"), ("doubao", "max_tokens"), ("ollama", "max_tokens")]
    + [(vendor, "max_completion_tokens") for vendor in ("openai", "azure", "kimi", "minimax")],
)
async def test_the_output_limit_goes_in_the_vendors_field(model, vendor, field):
    await send(model, vendor=vendor, max_output=700)
    assert {name: value for name, value in model.requests[0].items() if "max" in name} == {field: 700}


async def test_an_alias_of_claude_is_cached_at_openrouter(model):
    endpoint = Endpoint("p", "~anthropic/claude-latest", model.url, vendor="openrouter")
    model._next_step = lambda request, _: model.requests.append(request) or "ok"
    await stream_reply(endpoint, Request("s", [UserSaid("u")], []), lambda _: None)
    assert all("cache_control" in message["content"][0] for message in model.requests[0]["messages"])
