import json
import re

import pytest

from tests.support.model import call
from tests.support.wires import StrictService, answered, foreign_history
from zhiling_tui.providers.messages import ProviderError, UserSaid

CLAUDE = "claude-sonnet-5-6"
THOUGHT = {"type": "thinking", "thinking": "hmm", "signature": "signed"}
REDACTED = {"type": "redacted_thinking", "data": "secret"}


def check(service, path, headers, body):
    assert path == "/v1/messages" and headers["x-api-key"] and headers["anthropic-version"]
    assert body["max_tokens"] > body.get("thinking", {}).get("budget_tokens", 0)
    assert body["model"] != CLAUDE or body["thinking"]["type"] == "adaptive"
    assert json.dumps(body).count("cache_control") <= 4
    assert body["messages"][-1]["role"] == "user"
    due, seen = [], set()
    for message in body["messages"]:
        blocks = message["content"]
        assert blocks and blocks[-1]["type"] != "thinking"
        assert [block.get("tool_use_id") for block in blocks[: len(due)]] == due
        due = []
        for block in blocks:
            if block["type"] == "text":
                assert block["text"].strip()
            elif "thinking" in block["type"]:
                assert block in (THOUGHT, REDACTED) and body["model"] == CLAUDE, "a forged block"
                assert not service.forgot, "The block is bound to a different conversation"
            elif block["type"] == "tool_use":
                assert re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"] + block["name"])
                assert isinstance(block["input"], dict) and block["id"] not in seen
                seen.add(block["id"])
                due.append(block["id"])


@pytest.fixture
def service():
    service = StrictService(check, api="anthropic", model=CLAUDE, vendor="anthropic")
    yield service
    service.close()


def text(words):
    return {"type": "text", "text": ""}, {"type": "text_delta", "text": words}


def thinking(signature="signed"):
    deltas = (
        {"type": "thinking_delta", "thinking": "hmm"},
        {"type": "signature_delta", "signature": signature},
    )
    return {"type": "thinking", "thinking": ""}, *deltas


def use(id, *pieces, name="read_file"):
    """Without `input`, as llama.cpp starts it."""
    deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in pieces)
    return {"type": "tool_use", "id": id, "name": name}, *deltas


def stream(*blocks, stop="end_turn"):
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300}
    events = [{"type": "message_start", "message": {"usage": usage}}, {"type": "ping"}]
    for index, (block, *deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    end = {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 7, "input_tokens": None}}
    return [*events, {"type": "message_delta", **end}, {"type": "message_stop"}]


OK = stream(text("ok"))


async def test_thinking_and_parallel_calls_go_back_in_order_to_their_maker_only(service):
    events = stream(thinking(), text("好"), use("t1", '{"a"', ":1}"), [REDACTED], use("t2"), stop="tool_use")
    reply = await service.ask(events)
    assert (reply.reasoning, reply.text, len(service.pieces)) == ("hmm", "好", 2)
    assert [each.arguments for each in reply.calls] == ['{"a":1}', "{}"]
    assert (reply.usage.input, reply.usage.output, reply.usage.cached) == (321, 7, 300)
    await service.ask(OK, *answered(reply), base_url=service.url.removesuffix("v1"))
    _, sent, results = (message["content"] for message in service.requests[-1]["messages"])
    assert [block.get("id", block) for block in sent] == [
        *(THOUGHT, {"type": "text", "text": "好"}, "t1", REDACTED, "t2")
    ]
    assert results[-1]["is_error"] and results[-1]["cache_control"]
    for other in ({"model": "claude-opus-5-6"}, {"provider": "relay"}):
        await service.ask(OK, *answered(reply), **other)
        assert "hmm" not in str(service.requests[-1])


async def test_unsigned_thinking_is_shown_and_not_sent_back(service):
    reply = await service.ask(stream(thinking(""), use("t1")))
    await service.ask(OK, *answered(reply))
    assert reply.reasoning == "hmm" and "hmm" not in str(service.requests[-1])


async def test_refused_thinking_costs_one_retry_and_stays_out(service):
    history = answered(await service.ask(stream(thinking(), use("t1"))))
    service.forgot = True
    history += answered(await service.ask(stream(use("t2")), *history))
    await service.ask(OK, *history)
    assert ["signed" in str(request) for request in service.requests] == [False, True, False, False]


async def test_foreign_history_and_pictures_are_accepted(service):
    await service.ask(OK, *foreign_history(), images={"seen": ("image/png", b"png")})
    _, calls, last = service.requests[0]["messages"]
    assert [block["input"] for block in calls["content"]] == [{}, {}, {}]
    assert last["content"][-1]["source"] == {"type": "base64", "media_type": "image/png", "data": "cG5n"}
    assert "left out" in last["content"][-2]["text"]


@pytest.mark.parametrize(
    ("events", "words"),
    [
        (stream(use("t1", "{}"))[:-2], "cut off"),
        ([*OK[:4], {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}], "Busy"),
        (stream(use("t1", "{}"), stop="refusal"), "filter"),
        (stream(text(5)), "Messages format"),
    ],
)
async def test_a_failed_stream_gives_no_reply(service, events, words):
    with pytest.raises(ProviderError, match=words):
        await service.ask(events)


async def test_a_call_cut_by_the_output_limit_stays_broken(service):
    reply = await service.ask(stream(use("t1"), thinking(), stop="max_tokens"))
    assert reply.cut_short and reply.calls[0].arguments == "{"
    await service.ask(OK, *answered(reply))


async def test_effort_takes_the_form_that_the_model_knows(service):
    await service.ask(OK, effort="high")
    assert service.requests[-1]["output_config"] == {"effort": "high"}
    older = {"model": "claude-sonnet-4-20250514", "effort": "max"}
    await service.ask(OK, **older)
    assert service.requests[-1]["thinking"]["type"] == "enabled"
    await service.ask(OK, *foreign_history()[:4], **older)
    assert "thinking" not in service.requests[-1]
    await service.ask(OK, UserSaid(""), model="smollm2", vendor="")
    assert "thinking" not in service.requests[-1]


def test_a_session_changes_format_and_resumes(service, model, zhiling, project, monkeypatch):
    (project / "a").write_text("apple")
    model.script(call("read_file", path="a"), "One.")
    zhiling("run", "read a")
    for name, value in {"API": "anthropic", "BASE_URL": service.url, "MODEL": CLAUDE}.items():
        monkeypatch.setenv(f"ZHILING_{name}", value)
    service.steps = [stream(thinking(), use("t1", '{"path":"a"}')), stream(text("Two.")), OK]
    assert zhiling("run", "--continue", "again").stdout == "Two.\n"
    assert zhiling("run", "--continue", "and?").stdout == "ok\n"
    assert "apple" in str(service.requests[0]) and len(service.requests) == 3
    assert service.requests[-1]["messages"][5]["content"][0] == THOUGHT
