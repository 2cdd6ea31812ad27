import json
import random

import pytest

from tests.support.model import Status, chunk
from zhiling_tui.providers.chat import stream_reply
from zhiling_tui.providers.http import split_events
from zhiling_tui.providers.messages import ProviderError, Request, TooLarge, ToolSchema, UserSaid
from zhiling_tui.settings.endpoint import Endpoint

REQUEST = Request("s", [UserSaid("u")], [ToolSchema("a", "", {})])
STOP = chunk(finish="stop")


async def ask(model, step, on_piece=lambda _: None, request=REQUEST):
    model.script(step)
    return await stream_reply(Endpoint("", "m", model.url), request, on_piece)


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
    reply = await ask(
        model, b": keep-alive\n\n" + text + usage + b"data: [DONE]", request=Request("s", [UserSaid("u")], [])
    )
    assert reply.text == "a\u2028b"
    assert (reply.usage.input, reply.usage.output, reply.usage.cached) == (9, 2, 4)
    assert "tools" not in model.requests[0] and "Authorization" not in model.headers[0]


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


@pytest.mark.parametrize(
    ("parts", "calls"),
    [
        ([part('{"p":1}{"p":2}', "a", index=0, id="1")], [("a", '{"p":1}'), ("a", '{"p":2}')]),
        (
            [part('{"p":1}', "a", index=0), part('{"p":2}', "b", index=0)],
            [("a", '{"p":1}'), ("b", '{"p":2}')],
        ),
        ([part("{}", "a"), part('{"p":1}')], [("a", '{"p":1}')]),
        ([part('{"p":1}{"p', "a")], [("a", '{"p":1}{"p')]),
        ([part({"p": 1}, "a")], [("a", '{"p": 1}')]),
        ([part("", "a"), part(None, None, id=None)], [("a", "{}")]),
        ([chunk({"function_call": {"name": "a", "arguments": "{}"}})], [("a", "{}")]),
    ],
    ids=["glued", "two names", "empty first", "broken", "object", "none", "legacy"],
)
async def test_arguments_in_every_shape(model, parts, calls):
    reply = await ask(model, b"".join(parts) + STOP)
    assert [(call.name, call.arguments) for call in reply.calls] == calls


async def test_think_tags_in_any_chunking(model):
    rng = random.Random(2)
    for _ in range(20):
        whole, parts, seen = "\n<think>a </b> <想</think>\n\nsee <think>x</think>", [], []
        while whole:
            size = rng.randint(1, 9)
            parts.append(whole[:size])
            whole = whole[size:]
        reply = await ask(model, parts, seen.append)
        assert (reply.reasoning, reply.text) == ("a </b> <想", "see <think>x</think>")
        assert "".join(piece.text for piece in seen) == reply.reasoning + reply.text


async def test_a_cut_stream_passes_and_loses_no_text(model):
    seen = []
    with pytest.raises(ProviderError, match="cut off") as caught:
        await ask(model, chunk({"content": "<thi"}) + part("{}", "a"), seen.append)
    assert caught.value.passing and [piece.text for piece in seen] == ["<thi"]


@pytest.mark.parametrize(
    ("text", "finish", "words", "passing"),
    [
        ("a", "sensitive", "filter", False),
        ("a", "content_filter", "filter", False),
        ("a", "network_error", "network_error", True),
        ("a", "error", "cut off", True),
        ("a", "insufficient_system_resource", "cut off", True),
        ("a", "model_context_window_exceeded", "too large", False),
        ("\n", "stop", "empty", True),
        ("<think>a", "length", "output limit", False),
    ],
)
async def test_finishes_that_are_failures(model, text, finish, words, passing):
    with pytest.raises(ProviderError, match=words) as caught:
        await ask(model, chunk({"content": text}, finish))
    assert caught.value.passing == passing
    assert isinstance(caught.value, TooLarge) == (words == "too large")


async def test_odd_but_whole_replies(model):
    azure = b'data: {"id":"","choices":[],"prompt_filter_results":[]}\n\ndata: {"choices":[{"index":0}]}\n\n'
    delta = {"reasoning": "r", "reasoning_content": "r", "content": [{"type": "text", "text": "a"}]}
    reply = await ask(model, azure + chunk(delta, "never_seen_before"))
    assert (reply.reasoning, reply.text, reply.cut_short) == ("r", "a", False)
    reply = await ask(model, chunk({"content": "a"}) + part("", "a") + chunk(finish="length"))
    assert reply.cut_short and not reply.calls


@pytest.mark.parametrize(
    "leak",
    [
        '<tool_call>\n{"name": "a"}',
        "<tool_call><function=a>",
        "<｜｜DSML｜｜tool_calls>",
        "<|tool_calls_section_begin|>",
        "<tool_call>a<arg_key>",
        "<minimax:tool_call>",
    ],
)
async def test_a_call_left_in_the_reasoning_is_never_run(model, leak):
    with pytest.raises(ProviderError, match="--tool-call-parser"):
        await ask(model, chunk({"reasoning": f"Now: {leak}"}, "stop"))
    assert not (await ask(model, f"Like so:\n```\n{leak}\n```")).calls


@pytest.mark.parametrize(
    "cached",
    [{"prompt_tokens_details": {"cached_tokens": 4}}, {"cached_tokens": 4}, {"prompt_cache_hit_tokens": 4}],
)
async def test_the_last_usage_wins(model, cached):
    last = {"choices": [{"usage": {"prompt_tokens": 9, "completion_tokens": 2, "cost": 0.5} | cached}]}
    first = chunk({"content": "a"}, usage={"prompt_tokens": 9, "completion_tokens": 1})
    usage = (await ask(model, first + chunk(**last) + chunk(finish="stop", usage=None))).usage
    assert (usage.input, usage.output, usage.cached, usage.cost) == (9, 2, 4, 0.5)


async def test_thinking_that_is_only_in_the_total_counts_as_output(model):
    counts = {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}
    usage = (await ask(model, chunk({"content": "a"}, "stop", usage=counts))).usage
    assert (usage.input, usage.output) == (35, 74)


@pytest.mark.parametrize("more", [{}, {"function_call": {"name": "", "arguments": ""}}])
async def test_a_whole_reply_is_finished_without_a_reason_and_a_nameless_call_is_none(model, more):
    whole = {"choices": [{"message": {"content": "4"} | more, "finish_reason": ""}]}
    reply = await ask(model, Status(200, whole))
    assert (reply.text, reply.calls) == ("4", [])
