import json
import re

import pytest

from tests.support.wires import StrictService, answered, foreign_history
from zhiling_tui.providers.messages import ProviderError

GPT = "gpt-5.5"
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}


def check(service, path, headers, body):
    assert path == "/v1/responses" and headers["Authorization"] and body["store"] is False
    assert all(tool["name"] and tool["strict"] is False for tool in body.get("tools", []))
    assert not (body["model"] == "gpt-4.1" and {"reasoning", "include"} & set(body))
    items = body["input"]
    for at, item in enumerate(items):
        if item.get("type") == "reasoning":
            assert item == THOUGHT and body["model"] == GPT, "a forged item"
            assert items[at + 1].get("id"), "an orphan"
            assert not service.forgot, "The encrypted content could not be verified"
        elif "id" in item:
            assert THOUGHT in items[:at], "an id without its reasoning"
        if item.get("type") == "function_call":
            assert re.fullmatch(r"[a-zA-Z0-9_-]+", item["name"])
            assert isinstance(json.loads(item["arguments"]), dict)
    calls, outputs = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    assert calls == outputs and len(set(calls)) == len(calls)


@pytest.fixture
def service():
    service = StrictService(check, api="responses", model=GPT, vendor="openai")
    yield service
    service.close()


def message(text, **more):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content, **more}


def function(call_id, arguments="{}", **more):
    return {"type": "function_call", "call_id": call_id, "name": "read_file", "arguments": arguments, **more}


def stream(*items, end="completed", **response):
    """Without `output_index` and `arguments.done`, as llama.cpp sends it."""
    events = []
    for item in items:
        events.append({"type": "response.output_item.added", "item": item | {"encrypted_content": "se"}})
        if item["type"] == "message":
            events.append({"type": "response.output_text.delta", "delta": item["content"][0]["text"]})
        elif item["type"] == "reasoning":
            events.append({"type": "response.reasoning_summary_text.delta", "delta": "hmm"})
        events.append({"type": "response.output_item.done", "item": item})
    usage = {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4}}
    return [*events, {"type": f"response.{end}", "response": {"usage": usage, "error": None, **response}}]


OK = stream(message("ok"))


async def test_finished_items_go_back_in_order_to_their_maker_only(service):
    said = message("好", id="msg_1", phase="commentary")
    items = [THOUGHT, said, function("c1", '{"a":1}', id="fc_1"), function("c2", id="fc_2")]
    reply = await service.ask(stream(*items), effort="high")
    assert service.requests[0]["reasoning"] == {"effort": "high", "summary": "auto"}
    assert (reply.reasoning, reply.text, len(reply.calls), len(service.pieces)) == ("hmm", "好", 2, 2)
    assert (reply.usage.input, reply.usage.output, reply.usage.cached) == (9, 2, 4)
    await service.ask(OK, *answered(reply))
    assert service.requests[1]["input"][1:5] == items
    assert service.requests[1]["prompt_cache_key"] == service.requests[0]["prompt_cache_key"]
    for other in ({"model": "gpt-4.1"}, {"provider": "relay"}):
        await service.ask(OK, *answered(reply), **other)
        assert "sealed" not in str(service.requests[-1])


async def test_unsealed_and_orphaned_reasoning_is_not_sent_back(service):
    for items in ([THOUGHT | {"encrypted_content": ""}, function("c1", id="fc")], [function("c1"), THOUGHT]):
        await service.ask(OK, *answered(await service.ask(stream(*items))))
        assert "rs_1" not in str(service.requests[-1])


async def test_refused_reasoning_costs_one_retry_and_stays_out(service):
    history = answered(await service.ask(stream(THOUGHT, function("c1", id="fc_1"))))
    service.forgot = True
    history += answered(await service.ask(stream(function("c2")), *history))
    await service.ask(OK, *history)
    assert ["sealed" in str(request) for request in service.requests] == [False, True, False, False]


async def test_foreign_history_and_pictures_are_accepted(service):
    await service.ask(OK, *foreign_history(), images={"seen": ("image/png", b"png")})
    note, picture = service.requests[0]["input"][-1]["content"]
    assert "left out" in note["text"] and picture["image_url"] == "data:image/png;base64,cG5n"
    assert "private" not in str(service.requests[0])


@pytest.mark.parametrize(
    ("events", "words"),
    [
        (stream(function("c1"))[:-1], "cut off"),
        (stream(end="failed", error={"code": "server_error", "message": "Broke"}), "Broke"),
        ([{"type": "error", "code": "server_error", "message": "Broke"}], "Broke"),
        (stream(function("c1"), end="incomplete", incomplete_details={"reason": "content_filter"}), "filter"),
        (stream(message(5)), "Responses format"),
    ],
)
async def test_a_failed_stream_gives_no_reply(service, events, words):
    with pytest.raises(ProviderError, match=words):
        await service.ask(events)


async def test_the_output_limit_and_items_that_come_only_at_the_end(service):
    reply = await service.ask(stream(end="incomplete", output=[message("so"), function("c1", "")]))
    assert (reply.cut_short, reply.text, reply.calls[0].arguments) == (True, "so", "{")


def test_encrypted_reasoning_survives_a_resume(service, zhiling, project, monkeypatch):
    (project / "a").write_text("apple")
    for name, value in {"API": "responses", "BASE_URL": service.url, "MODEL": GPT, "API_KEY": "sk-1"}.items():
        monkeypatch.setenv(f"ZHILING_{name}", value)
    service.steps = [stream(THOUGHT, function("c1", '{"path":"a"}', id="fc_1")), OK, OK]
    zhiling("run", "read a")
    assert zhiling("run", "--continue", "and?").stdout == "ok\n"
    assert service.requests[2]["input"][1] == THOUGHT and "apple" in str(service.requests[2])
