"""A tool call and its follow-up in every format, against a server that speaks all three (llama.cpp does)."""

import json
import os

import pytest

from zhiling_tui.providers.messages import Request, ToolSaid, ToolSchema, UserSaid
from zhiling_tui.providers.wire import stream_reply
from zhiling_tui.settings.endpoint import Endpoint

URL, MODEL, KEY = (os.environ.get(f"ZHILING_TEST_{name}", "") for name in ("BASE_URL", "MODEL", "API_KEY"))
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@pytest.mark.skipif(not (URL and MODEL), reason="set ZHILING_TEST_BASE_URL and ZHILING_TEST_MODEL")
@pytest.mark.timeout(600)
@pytest.mark.parametrize("api", ["chat", "anthropic", "responses"])
async def test_a_call_and_its_follow_up(api):
    endpoint = Endpoint("", MODEL, URL, KEY, api=api)
    tools = [ToolSchema("get_weather", "Get the weather in a city.", CITY)]
    request = Request("Be brief.", [UserSaid("What is the weather in Paris?")], tools)
    first = await stream_reply(endpoint, request, lambda _: None)
    print(api, first)
    [call] = first.calls
    assert call.name == "get_weather" and "Paris" in json.loads(call.arguments)["city"]
    call.id = "call_1"
    forecast = " ".join(f"At {hour}:00 it is sunny, 23 degrees." for hour in range(10, 20))
    request.messages += [first, ToolSaid(call, forecast, True)]
    second = await stream_reply(endpoint, request, lambda _: None)
    print(api, second)
    assert second.text and not second.calls
    # A small model may not repeat the result, but the count of tokens shows that it arrived.
    assert first.usage.input > 0 and second.usage.input > first.usage.input + first.usage.output + 90
