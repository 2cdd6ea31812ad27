"""A refused optional parameter is given up once, remembered and reported, in every format."""

import json

import pytest

from tests.support.model import Status, chunk
from zhiling_tui.providers.check import check_endpoint
from zhiling_tui.providers.messages import ProviderError, Request, TooLarge, ToolSchema, UserSaid
from zhiling_tui.providers.wire import stream_reply
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.endpoint import Endpoint

REQUEST = Request("s", [UserSaid("u")], [ToolSchema("a", "", {})])
ANSWERS = {
    "chat": {"choices": [{"message": {"content": "ok"}}]},
    "responses": {"output": [{"type": "message", "content": [{"text": "ok"}]}]},
    "anthropic": {"type": "message", "content": [{"type": "text", "text": "ok"}]},
}
UNVERIFIED = "Your organization must be verified to generate reasoning summaries."
NO_CREDIT = (
    "This request requires more credits, or fewer max_tokens. "
    "You requested up to 65536 tokens, but can only afford {}."
)


def refusal(words, status=400, **more):
    return Status(status, {"error": {"message": words, **more}})


@pytest.fixture
def serve(model):
    """`serve(refuses, **endpoint)` gives an endpoint that answers unless `refuses(body)` gives an error."""

    def start(refuses, name="m", api="chat", **endpoint):
        def answer(body, _):
            model.requests.append(body)
            return refuses(body) or Status(200, ANSWERS[api])

        model._next_step = answer
        return Endpoint("p", name, model.url, api=api, **endpoint)

    return start


async def ask_twice(model, endpoint):
    """The request that was accepted, and what the user was told."""
    told = []
    assert (await stream_reply(endpoint, REQUEST, lambda _: None, told.append)).text == "ok"
    count = len(model.requests)
    await stream_reply(endpoint, REQUEST, lambda _: None, told.append)
    assert model.requests[count:] == [model.requests[count - 1]]
    return model.requests[-1], told


@pytest.mark.parametrize(
    ("parameter", "words", "endpoint"),
    [
        ("summary", UNVERIFIED, {"api": "responses", "vendor": "openai", "name": "gpt-6", "effort": "low"}),
        ("summary", UNVERIFIED, {"api": "responses", "vendor": "openai", "name": "gpt-6"}),
        ("include", "Encrypted content is not supported with this model.", {"api": "responses"}),
        ("prompt_cache_key", "Unknown parameter: prompt_cache_key", {"api": "responses", "vendor": "openai"}),
        ("stream_options", "Unrecognized request argument supplied: stream_options", {}),
        ("tool_stream", "tool_stream is not supported", {"vendor": "glm"}),
        ("display", "thinking.display: Extra inputs", {"api": "anthropic", "name": "claude-opus-5-6"}),
        ("thinking", "adaptive thinking is not supported", {"api": "anthropic", "name": "claude-opus-5-6"}),
    ],
)
async def test_only_the_refused_parameter_is_dropped(model, serve, parameter, words, endpoint):
    endpoint = serve(lambda body: f'"{parameter}"' in json.dumps(body) and refusal(words), **endpoint)
    accepted, told = await ask_twice(model, endpoint)
    assert len(model.requests) == 3 and len(told) == 1 and parameter in told[0]
    assert accepted["tools"] and accepted.get("reasoning", {}).get("effort", "default") == endpoint.effort


@pytest.mark.parametrize(
    ("vendor", "asked", "taken", "words", "used"),
    [
        ("", "none", ["low"], "reasoning_effort 'none' is not supported with this model.", "low"),
        ("", "low", ["high"], "reasoning_effort: Supported values are: 'high'.", "high"),
        ("", "none", ["medium", "high"], "effort must be one of: medium, high", "medium"),
        ("", "high", [None], '"llama3" does not support thinking', "default"),
        ("", "none", [None], "Unsupported parameter: 'reasoning_effort'", "default"),
        ("", "none", [None], "bad reasoning_effort", "default"),
        ("kimi", "none", ["low"], "invalid thinking: only type=enabled is allowed", "low"),
        (
            "glm",
            "none",
            ["low", "high", "max"],
            "This model always engages in thinking and cannot be disabled; please use low, high, or max.",
            "low",
        ),
    ],
)
async def test_a_refused_effort_becomes_the_nearest_or_none_at_all(
    model, serve, vendor, asked, taken, words, used
):
    def refuses(body):
        return body.get("reasoning_effort") not in taken and refusal(words)

    _, told = await ask_twice(model, serve(refuses, vendor=vendor, effort=asked))
    assert told == [f"m does not take the reasoning effort “{asked}”, so “{used}” is used."]


@pytest.mark.parametrize(("vendor", "effort"), [("kimi", "low"), ("llamacpp", None)])
async def test_a_model_that_thinks_all_the_same_is_asked_for_little_if_it_can_be(model, vendor, effort):
    model.script(chunk({"reasoning_content": "hm", "content": "ok"}, "stop"), "ok")
    endpoint, told = Endpoint("p", "m", model.url, vendor=vendor, effort="none"), []
    for _ in range(2):
        await stream_reply(endpoint, REQUEST, lambda _: None, told.append)
    assert model.requests[1].get("reasoning_effort") == effort and bool(told) == bool(effort)


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("max_tokens: 32000 > 16000, which is the maximum allowed number of output tokens", 16000),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 4096]", 4096),
        ("max_tokens is too large", 8192),
        ("'max_tokens' is too large: 32000. This model's maximum context length is 20000 tokens", 5000),
    ],
)
async def test_an_output_limit_that_is_too_high_is_lowered(model, serve, words, limit):
    endpoint = serve(lambda body: body["max_tokens"] > limit and refusal(words), api="anthropic")
    accepted, told = await ask_twice(model, endpoint)
    assert (model.requests[0]["max_tokens"], accepted["max_tokens"]) == (32000, limit)
    assert len(told) == 1 and f"{limit:,}" in told[0]


async def test_the_limit_moves_to_the_field_that_the_server_names(model, serve):
    words = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    endpoint = serve(lambda body: "max_tokens" in body and refusal(words), max_output=20000)
    accepted, told = await ask_twice(model, endpoint)
    assert accepted["max_completion_tokens"] == 20000 and not told


async def test_openrouter_is_asked_for_what_the_credit_covers_until_it_is_spent(model, serve):
    credit = 5000

    def refuses(body):
        return body.get("max_tokens", 65536) > credit and refusal(NO_CREDIT.format(credit), 402, code=402)

    endpoint = serve(refuses, vendor="openrouter")
    for credit in (5000, 3000):
        accepted, told = await ask_twice(model, endpoint)
        assert accepted["max_tokens"] == credit and len(told) == 1 and f"{credit:,}" in told[0]
    credit = 12
    with pytest.raises(ProviderError, match="credit or quota is spent"):
        await ask_twice(model, endpoint)


async def test_a_lowered_limit_is_tried_afresh_once_it_has_cut_a_reply(model):
    model.script(refusal(NO_CREDIT.format(300), 402), chunk({"content": "a"}, "length"), "ok")
    for _ in range(2):
        await stream_reply(Endpoint("p", "m", model.url), REQUEST, lambda _: None)
    assert [body.get("max_tokens") for body in model.requests] == [None, 300, None]


async def test_a_guess_that_does_not_help_is_neither_remembered_nor_reported(model, serve):
    endpoint, told = serve(lambda _: refusal("API 调用参数有误", code="1210"), vendor="glm"), []
    for _ in range(2):
        with pytest.raises(ProviderError, match="参数有误"):
            await stream_reply(endpoint, REQUEST, lambda _: None, told.append)
    assert ["tool_stream" in body for body in model.requests] == [True, False] * 2 and not told


@pytest.mark.parametrize(
    ("words", "kind"),
    [("No such model", ProviderError), ("prompt is too long: 9 tokens > 8000 maximum", TooLarge)],
)
async def test_other_refusals_are_not_tried_again(model, serve, words, kind):
    with pytest.raises(kind, match=words):
        await ask_twice(model, serve(lambda _: refusal(words), api="anthropic", effort="high"))
    assert len(model.requests) == 1


async def test_the_connection_test_falls_back_too_and_leaves_the_telling_to_the_session(model, serve):
    words = '"llama3" does not support thinking'
    endpoint = serve(lambda body: "reasoning_effort" in body and refusal(words), effort="high")
    await check_endpoint(endpoint)
    assert len(model.requests) == 2
    _, told = await ask_twice(model, endpoint)
    assert len(told) == 1


@pytest.mark.parametrize(("api", "field"), [("responses", "max_output_tokens"), ("anthropic", "max_tokens")])
async def test_the_output_limit_is_sent_and_leaves_no_thinking_budget_too_small(model, serve, api, field):
    accepted, _ = await ask_twice(model, serve(lambda _: None, api=api, max_output=900, effort="high"))
    assert accepted[field] == 900 and "thinking" not in accepted


async def test_the_user_is_told_even_if_a_background_request_finds_it_out(engine, model, serve):
    serve(lambda body: "stream_options" in body and refusal("unknown field stream_options"))
    await engine.agent.runtime.ask_aside("s", "u")
    await engine.turn()
    assert engine.state.last_turn.outcome == "done"
    assert ["stream_options" in notice.text for notice in engine.events(ev.Notice)] == [True]
