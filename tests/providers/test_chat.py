import json
import random

import pytest

from tests.support.model import Status, chunk
from zhiling_tui.providers.chat import stream_reply
from zhiling_tui.providers.http import split_events
from zhiling_tui.providers.messages import ProviderError, Request, UserSaid
from zhiling_tui.settings.endpoint import Endpoint


async def ask(model, step):
    model.script(step)
    return await stream_reply(Endpoint("", "m", model.url), Request("s", [UserSaid("u")], []), lambda _: None)


def part(arguments, name=None, **more):
    return chunk({"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]})


@pytest.mark.parametrize(
    "parts",
    [
        [part("{", "a", index=0, id="1"), part("{}", "b", index=1, id="2"), part("}", index=0)],
        [part("{", "a", id="1"), part("}"), part("{}", "b", id="2")],
        [part("{}", "a", index=0, id="1"), part("{}", "b", index=0, id="2")],
        [part("{", "a", index=0, id="1"), part("}", "a", index=0, id=""), part("{}", "b", index=1)],
    ],
    ids=["interleaved", "no index", "one index", "empty id"],
)
async def test_calls_are_put_together_however_they_are_split(model, parts):
    reply = await ask(model, b"".join(parts) + chunk(finish="stop"))
    assert [(call.name, call.arguments) for call in reply.calls] == [("a", "{}"), ("b", "{}")]


async def test_comments_empty_choices_and_raw_line_separators_are_passed_over(model):
    text = 'data: {"choices":[{"delta":{"content":"a\u2028b"}}]}\r\n\r\n'.encode()
    usage = b'data:{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"cached_tokens":4}}\n\n'
    reply = await ask(model, b": keep-alive\n\n" + text + usage + b"data: [DONE]")
    assert reply.text == "a\u2028b"
    assert (reply.usage.input, reply.usage.output, reply.usage.cached) == (9, 2, 4)
    assert "tools" not in model.requests[0] and "Authorization" not in model.headers[0]


@pytest.mark.parametrize(
    "step",
    [
        Status(402, {"error": {"message": "no credit"}}),
        Status(403, {"code": 30001, "message": "no credit"}),
        Status(429, [{"error": {"message": "no credit"}}]),
        Status(502, "<html><h1>no credit</h1></html>"),
        b'data: {"error":{"code":402,"message":"no credit"}}\n\n',
    ],
)
async def test_an_error_shows_the_providers_own_words(model, step):
    with pytest.raises(ProviderError, match="no credit"):
        await ask(model, step)


async def test_events_are_the_same_in_any_chunking():
    rng = random.Random(1)

    async def pieces(data):
        while data:
            size = rng.randint(1, 9)
            yield data[:size]
            data = data[size:]

    for _ in range(200):
        events = [
            json.dumps("".join(rng.choices("a 中\u2028\x85", k=5)), ensure_ascii=False).encode()
            for _ in "abc"
        ]
        end = rng.choice([b"\n", b"\r\n", b"\r"])
        data = b"".join(b": hi" + end + b"data: " + event + end + end for event in events)
        assert [event async for event in split_events(pieces(data))] == events
