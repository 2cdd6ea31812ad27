import time
from email.utils import formatdate

import pytest

from tests.support.model import Status, chunk
from zhiling_tui.providers.chat import stream_reply
from zhiling_tui.providers.errors import rejection
from zhiling_tui.providers.messages import ProviderError, Request, TooLarge, UserSaid
from zhiling_tui.settings.endpoint import Endpoint

RELAY = Endpoint("", "m", key="sk-secret-for-tests", key_source="THE_KEY")


def error(message="words", **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "says"),
    [
        (429, error(code="insufficient_quota"), "spent"),
        (429, error(code="project_spend_limit_exceeded"), "spent"),
        (400, error("Your credit balance is too low"), "spent"),
        (429, error(details={"error_code": "enforced_spend_limit_reached"}), "spent"),
        (402, "", "spent"),
        (429, error(type="exceeded_current_quota_error"), "spent"),
        (403, error("You've reached your usage limit"), "spent"),
        (400, error(code="Arrearage"), "spent"),
        (429, error("Free allocated quota exceeded", code="insufficient_quota"), "spent"),
        *((429, error(code=code), "spent") for code in ("1113", 1304, 1308, 1311, 1313, 1321)),
        (403, error(code="AccountOverdueError"), "spent"),
        (429, error(code="QuotaExceeded"), "spent"),
        (500, error("insufficient balance (1008)"), "spent"),
        (403, {"code": 30001, "message": "words"}, "spent"),
        (429, [error(details=[{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}])], "spent"),
        (401, error(), "THE_KEY"),
        (400, [error("API key not valid.")], "THE_KEY"),
        (400, error(code="1301"), "filter"),
        (404, error(), "/v1"),
        (400, error("<b> is unknown"), "<b> is unknown"),
        (400, error(metadata={"raw": "upstream's words"}), "upstream's words"),
        (401, error("Wrong key:\nsk-secret-for-tests"), "Wrong key: ***"),
        (500, {"error": "no user query found in messages"}, "OLLAMA_CONTEXT_LENGTH"),
    ],
)
def test_final(status, body, says):
    failure = rejection(RELAY, status, body)
    assert says in str(failure) and not failure.passing and failure.status == status


@pytest.mark.parametrize(
    ("status", "body"),
    [
        *((status, "") for status in (408, 409, 429, 500, 503, 529)),
        *((429, error(code=code)) for code in (1302, 1305, 1312, "RateLimitExceeded.EndpointTPM")),
        (429, error("Allocated quota exceeded, please increase your limit", code="insufficient_quota")),
        (429, error("too many tokens for this context window")),
        (429, [error(details=[{"violations": [{"quotaId": "RequestsPerMinute"}]}])]),
        (200, {"type": "error", "error": {"type": "overloaded_error", "message": "words"}}),
        (200, error(code=502)),
    ],
)
def test_passing(status, body):
    assert rejection(RELAY, status, body).passing


@pytest.mark.parametrize(
    ("body", "window"),
    [
        (error(code="context_length_exceeded"), 0),
        (error("This model's maximum context length is 4096 tokens. You requested 5000"), 4096),
        (error("prompt is too long: 5000 tokens > 4096 maximum"), 4096),
        (error("input token count (5000) exceeds the maximum number of tokens allowed (4096)"), 4096),
        (error("exceeded model token limit: 4096 (requested: 5000)"), 4096),
        (error("Range of input length should be [1, 4096]"), 4096),
        (error(code="1261"), 0),
        (error("Total tokens of image and text exceed max message tokens"), 0),
        (error("context window exceeds limit"), 0),
        ({"code": 20015, "message": "input tokens (5000) has exceeded max_seq_len (4096)"}, 4096),
        (error(type="exceed_context_size_error", n_prompt_tokens=5000, n_ctx=4096), 4096),
        ({"error": "Trying to keep the first 5000 tokens"}, 0),
        (error("Please reduce the length of the messages"), 0),
    ],
)
def test_overflow(body, window):
    failure = rejection(RELAY, 400, body)
    assert isinstance(failure, TooLarge) and failure.window == window and not failure.passing


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"retry-after": "2.5"}, 2.5),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}, 0),
        *(({"retry-after": junk}, 34.07) for junk in ("-1", "inf", "nan", "soon")),
    ],
)
def test_wait_hints(headers, wait):
    assert rejection(RELAY, 429, [error(details=[{"retryDelay": "34.07s"}])], headers).wait == wait


def test_a_date_to_wait_for_and_the_servers_own_verdict():
    assert rejection(RELAY, 429, "", {"retry-after": formatdate(time.time() + 9000, usegmt=True)}).wait > 3600
    assert rejection(RELAY, 429, "").wait is None
    assert rejection(RELAY, 400, "", {"x-should-retry": "true"}).passing
    assert not rejection(RELAY, 500, "", {"x-should-retry": "false"}).passing


@pytest.mark.parametrize(
    "step",
    [
        Status(402, error("no credit")),
        Status(403, {"code": 30001, "message": "no credit"}),
        Status(429, [error("no credit")]),
        Status(502, "<html><h1>no credit</h1></html>"),
        Status(200, {"base_resp": {"status_code": 1008, "status_msg": "no credit"}}),
        Status(200, {"code": 30001, "message": "no credit"}),
        chunk(**error("no credit", code=402)),
    ],
)
async def test_an_error_shows_the_providers_own_words(model, step):
    model.script(step)
    with pytest.raises(ProviderError, match=r": no credit\b"):
        await stream_reply(Endpoint("", "m", model.url), Request("s", [UserSaid("u")], []), lambda _: None)


@pytest.mark.parametrize(
    ("words", "wait"),
    [
        ("Rate limit reached. Please try again in 1.5s. Visit our site.", 1.5),
        ("Please try again in 20ms.", 0.02),
        ("Please try again in 1m30s.", 90),
        ("Please retry after 26 seconds or upgrade.", 26),
        ("please try again after 1 minute", 60),
        ("请求过于频繁，请 20 秒后重试", 20),
        ("Please try again in a moment.", None),
        ("Retry after 3 failures.", None),
    ],
)
def test_a_wait_is_read_from_the_errors_words(words, wait):
    assert rejection(RELAY, 429, {"error": {"message": words}}).wait == wait


def test_a_plans_key_at_the_general_address_is_pointed_to_the_plan():
    no_balance = {"error": {"code": "1113", "message": "Insufficient balance"}}
    plan = "https://open.bigmodel.cn/api/coding/paas/v4"
    assert plan in str(rejection(RELAY, 429, no_balance))
    assert "plan" not in str(rejection(Endpoint("", "m", plan, vendor="glm"), 429, no_balance))
    assert "kimi-plan" in str(rejection(Endpoint("", "m", vendor="kimi"), 401, "Invalid Authentication"))
    assert "plan" not in str(rejection(RELAY, 401, "Invalid Authentication"))
