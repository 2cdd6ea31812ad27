"""Streams that never end."""

import asyncio
import json

import pytest

from tests.providers.test_http import serving
from zhiling_tui.providers import http, reader
from zhiling_tui.providers.messages import ProviderError, Request, UserSaid
from zhiling_tui.providers.wire import stream_reply
from zhiling_tui.settings.endpoint import Endpoint

BLOCK = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}


def chat(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def messages(**delta):
    return {"type": "content_block_delta", "index": 0, "delta": delta}


def responses(kind, delta):
    return {"type": f"response.{kind}.delta", "delta": delta}


async def ask(api, opening, for_ever=None):
    """The server never closes the connection."""

    async def answer(incoming, writer):
        def send(event):
            writer.write(f"data: {json.dumps(event)}\n\n".encode())

        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for event in opening:
            send(event)
        while for_ever:
            send(for_ever)
            await writer.drain()
            await asyncio.sleep(0.001)
        await incoming.read()

    async with serving(answer) as address, asyncio.timeout(30):
        endpoint = Endpoint("", "m", f"http://{address}", api=api)
        return await stream_reply(endpoint, Request("s", [UserSaid("u")], []), lambda _: None)


@pytest.mark.parametrize(
    ("api", "empty"),
    [
        ("chat", chat()),
        ("chat", chat(role="assistant", content="", reasoning_content="")),
        ("chat", chat(tool_calls=[{"index": 0, "function": {"name": "a", "arguments": ""}}])),
        ("anthropic", messages(text="")),
        ("responses", responses("output_text", "")),
        ("responses", {"type": "response.in_progress"}),
    ],
)
async def test_empty_deltas_are_not_progress(monkeypatch, api, empty):
    monkeypatch.setattr(http, "NO_PROGRESS_SECONDS", 0.03)
    with pytest.raises(ProviderError, match="nothing came"):
        await ask(api, [BLOCK], empty)


@pytest.mark.parametrize("limit", ["MOST_PIECES", "MOST_CHARACTERS"])
@pytest.mark.parametrize(
    ("api", "piece"),
    [
        ("chat", chat(content="a")),
        ("chat", chat(content="\n")),
        ("chat", chat(reasoning="a")),
        ("chat", chat(tool_calls=[{"index": 0, "function": {"arguments": "a"}}])),
        ("anthropic", messages(partial_json="a")),
        ("responses", responses("function_call_arguments", "a")),
    ],
)
async def test_an_endless_reply_is_stopped_and_not_asked_for_again(monkeypatch, limit, api, piece):
    monkeypatch.setattr(reader, limit, 10)
    with pytest.raises(ProviderError, match="passed the limit") as caught:
        await ask(api, [BLOCK], piece)
    assert not caught.value.passing


@pytest.mark.parametrize("afterwards", [None, chat(), chat("stop")])
async def test_a_finished_answer_needs_no_done_and_keeps_its_counts(monkeypatch, afterwards):
    monkeypatch.setattr(reader, "LINGER_S", 0.2)
    counts = {"choices": [], "usage": {"prompt_tokens": 9}}
    reply = await ask("chat", [chat(content="ok"), chat("stop"), counts], afterwards)
    assert (reply.text, reply.usage.input) == ("ok", 9)


async def test_a_finished_message_needs_no_message_stop(monkeypatch):
    monkeypatch.setattr(reader, "LINGER_S", 0.01)
    stop = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
    assert (await ask("anthropic", [BLOCK, messages(text="ok"), stop])).text == "ok"


async def test_an_answer_that_goes_on_after_its_finish_is_not_cut_at_a_pause(monkeypatch):
    monkeypatch.setattr(reader, "LINGER_S", 0.05)

    async def events(*_):
        yield chat("stop", content="a")
        yield chat("stop", content="b")
        await asyncio.sleep(0.1)
        yield chat("stop", content="c")

    monkeypatch.setattr(reader, "post_for_events", events)
    reply = await stream_reply(Endpoint("", "m"), Request("s", [UserSaid("u")], []), lambda _: None)
    assert reply.text == "abc"
