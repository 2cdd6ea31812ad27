"""What a provider's refusal means. Any endpoint may be a relay, so every vendor's codes apply to all."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.messages import ProviderError, TooLarge
from zhiling_tui.settings.endpoint import Endpoint
from zhiling_tui.settings.presets import presets


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# These search the body as JSON, followed by its codes as `<code>`.
_SPENT = _any_of(
    "credit_balance_exhausted|spend_limit_(exceeded|reached)|usage_limit_exceeded|billing_hard_limit",
    "<billing_error>|credit balance is too low|reached your specified.{0,40}usage limits",
    "exceeded_current_quota_error|arrearage|free allocated quota exceeded|AccountOverdue|<QuotaExceeded>",
    "insufficient balance|balance is insufficient|PerDay|<(1008|30001)>",
    "<(1113|1304|130[89]|131[013-9]|132[01])>",
)
_ALIBABA = _any_of(r"aliyun|alibabacloud|Throttling\.|allocated quota")
_BAD_KEY = _any_of("<(invalid_api_key|authentication_error|1004)>|API_KEY_INVALID|API key not valid")
_FILTERED = _any_of(
    "<(1301|content_filter|content_policy_violation|data_?inspection_?failed)>|SensitiveContentDetected"
)
_OVERFLOW = _any_of(
    "context[ _](length|window|size|limit)|(prompt|input) ?(is too long|超长|exceeds max)|<1261>",
    "maximum prompt length|input tokens? .{0,30}exceed|exceeded model token limit|request_too_large",
    "range of input length|max message tokens|trying to keep the first|reduce the length of the messages",
    "too large for model with",
)
_PASSING = _any_of(
    r"rate[ _]?limit|overloaded|Throttling\.|<(server_error|api_error|timeout_error|insufficient_quota)>",
    "<(1002|1302|1303|1305|1312)>",
)
_RATE_LIMITED = _any_of(r"rate[ _]?limit|Throttling\.|<(insufficient_quota|1002|1302|1303|1305)>")
_STATED_WAIT = _any_of(
    r"(?:try again|retry|wait|resets?)(?: in| after| for)? ((?:[\d.]{1,12} ?[a-z]{1,12} ?){1,3})",
    r"([\d.]{1,12} ?(?:毫秒|秒|分钟|小时))钟?之?后",
)
_UNITS = {
    "ms|milliseconds?|毫秒": 0.001,
    "s|secs?|seconds?|秒": 1,
    "m|mins?|minutes?|分钟": 60,
    "h|hours?|小时": 3600,
}
_WINDOW = _any_of(
    r'"n_ctx": (\d+)',
    r"maximum (?:context|prompt) length is (\d+)",
    r"> (\d+) maximum",
    r"context limit: \d+ \+ \d+ > (\d+)",
    r"(?:tokens allowed|max_seq_len|available context size) \((\d+)",
    r"(?:token limit:|configured limit of|context length of only|model with) (\d+)",
    r"should be \[1, ?(\d+)\]",
)
_CODE_FIELDS = ("code", "type", "status", "status_code", "error_code", "error_type")
_NESTING_LIMIT = 8


def passing(cause: str, advice: str = "") -> ProviderError:
    error = ProviderError(cause, advice)
    error.passing = True
    return error


def cut_off(cause: str) -> ProviderError:
    return passing(
        tr(f"The reply was cut off ({cause}). ", f"回复中途断开（{cause}）。"), tr("Try again.", "请重试。")
    )


def empty_reply() -> ProviderError:
    return passing(tr("The model gave an empty reply. ", "模型返回了空回复，"), tr("Try again.", "请重试。"))


def stopped_early() -> ProviderError:
    return cut_off(tr("the stream just stopped", "数据流意外结束"))


def filtered(said: str) -> ProviderError:
    return ProviderError(
        tr(
            f"The provider's filter stopped the reply ({said}). Reword the request.",
            f"回复被服务商的内容过滤拦截（{said}），请换个说法。",
        )
    )


def too_large(said: str) -> TooLarge:
    return TooLarge(
        tr(
            f"The conversation is too large for the model ({said}). Use /compact, or start a new session.",
            f"对话超出了模型的上下文长度（{said}）。请用 /compact 压缩，或新建会话。",
        )
    )


def ollama_cure() -> str:
    return tr(
        "Restart Ollama with OLLAMA_CONTEXT_LENGTH=64000.",
        "请设置 OLLAMA_CONTEXT_LENGTH=64000 后重启 Ollama。",
    )


def rejection(
    endpoint: Endpoint, status: int, body: Any, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """`status` is 200 for an error that came inside a stream."""
    headers = headers or {}
    codes = list(_codes(body))
    if status == 200:
        status = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), status)
    words = _own_words(body)
    if len(endpoint.key) >= 8:  # some servers quote it; a shorter one is a placeholder
        words = words.replace(endpoint.key, "***")
    text = json.dumps(body, ensure_ascii=False) + "".join(f"<{code}>" for code in codes)
    error = _classified(endpoint, status, text, one_line(words, 300).rstrip(".。") or str(status))
    error.status, error.body = status, text
    error.rate_limited = status == 429 or bool(_RATE_LIMITED.search(text))
    if headers.get("x-should-retry") == "false":
        error.passing = False
    elif headers.get("x-should-retry") == "true" and not isinstance(error, TooLarge):
        error.passing = not _is_spent(endpoint, status, text)
    error.wait = next((wait for wait in _waits(headers, text) if math.isfinite(wait) and wait >= 0), None)
    return error


def _is_spent(endpoint: Endpoint, status: int, text: str) -> bool:
    if status == 402 or _SPENT.search(text) or (status == 403 and "usage limit" in text.lower()):
        return True
    # At Alibaba this code is mostly the limit of tokens a minute.
    return "insufficient_quota" in text and not (endpoint.vendor == "qwen" or _ALIBABA.search(text))


def _classified(endpoint: Endpoint, status: int, text: str, words: str) -> ProviderError:
    said = tr(f"{status}: {words}", f"{status}：{words}")
    if _is_spent(endpoint, status, text):
        return ProviderError(
            tr(
                f"The credit or quota is spent ({said}). Top it up, or choose another model.",
                f"余额或额度已用完（{said}）。请充值，或换一个模型。",
            )
            + (_plan_advice(endpoint, "glm") if "<1113>" in text else "")
        )
    if _FILTERED.search(text):
        return filtered(said)
    if status == 413 or (status != 429 and _OVERFLOW.search(text)):
        error = too_large(said)
        if found := _WINDOW.search(text):
            error.window = int(found[found.lastindex or 0][:12])
        return error
    if status in (401, 403) or _BAD_KEY.search(text):
        return ProviderError(
            tr(
                f"The server refused the key ({said}). Check {endpoint.key_source}.",
                f"密钥未通过验证（{said}）。请检查 {endpoint.key_source}。",
            )
            + _plan_advice(endpoint, endpoint.vendor)
        )
    answered = tr(f"The server answered {said}. ", f"服务器返回 {said}。")
    if "no user query found" in text.lower():
        return TooLarge(answered + ollama_cure())
    if status == 404 or 300 <= status < 400:
        return ProviderError(
            answered
            + tr(
                "Check the model's name and the address, which often ends in /v1.",
                "请检查模型名称和地址（地址通常以 /v1 结尾）。",
            )
        )
    other = ProviderError(answered, tr("Try again, or choose another model.", "请重试，或换一个模型。"))
    other.passing = status in (408, 409, 429) or status >= 500 or bool(_PASSING.search(text))
    return other


def _plan_advice(endpoint: Endpoint, vendor: str) -> str:
    """At the general address, a coding plan's key looks wrong or out of credit."""
    for name, plan in presets().items():
        urls = [url for url in (plan.base_url, plan.mainland_url) if url]
        if vendor and plan.vendor == vendor and endpoint.base_url.rstrip("/") not in urls:
            return tr(
                f" A coding plan's key works only at {' or '.join(urls)}: "
                f"choose {plan.title} ({name}) in /model.",
                f"编程套餐的密钥只能用于 {' 或 '.join(urls)}：请在 /model 中选择 {plan.title}（{name}）。",
            )
    return ""


def _codes(body: Any, depth: int = 0) -> Iterator[str]:
    if depth > _NESTING_LIMIT or not isinstance(body, dict | list):
        return
    if isinstance(body, dict):
        yield from (str(body[name]) for name in _CODE_FIELDS if isinstance(body.get(name), str | int))
    for inner in body.values() if isinstance(body, dict) else body:
        yield from _codes(inner, depth + 1)


def _own_words(body: Any, depth: int = 0) -> str:
    if depth > _NESTING_LIMIT or body is None:
        return ""
    if isinstance(body, list) and body:
        return _own_words(body[0], depth + 1)
    if not isinstance(body, dict):
        text = str(body)[:20_000]
        is_page = depth == 0 and text.lstrip().startswith("<")
        return re.sub(r"(?is)<(style|script)\b.*?</\1>|<[^<>]*>", " ", text) if is_page else text
    inner = (body.get(key) for key in ("error", "message", "base_resp", "status_msg", "detail", "msg"))
    words = next((_own_words(value, depth + 1) for value in inner if value), "")
    if isinstance(metadata := body.get("metadata"), dict) and metadata.get("raw"):  # OpenRouter's upstream
        words += f": {_own_words(metadata['raw'], depth + 1)}"
    return words or json.dumps(body, ensure_ascii=False)


def _waits(headers: Mapping[str, str], text: str) -> Iterator[float]:
    """The server's hints in seconds, best first. One that is absent or unreadable is NaN."""
    yield _number(headers.get("retry-after-ms", "")) / 1000
    yield _number(after := headers.get("retry-after", ""))
    try:
        from email.utils import parsedate_to_datetime

        yield max(0, parsedate_to_datetime(after).timestamp() - time.time())
    except (ValueError, OverflowError):
        yield math.nan
    if delay := re.search(r'retryDelay\\?": ?\\?"([\d.]+)s', text):
        yield _number(delay[1])
    if stated := _STATED_WAIT.search(text):  # such as "1m30s" or "20 seconds"
        seconds = [
            _number(amount) * scale
            for amount, unit in re.findall(r"([\d.]+) ?([^\d. ]+)", stated[stated.lastindex or 0].lower())
            for names, scale in _UNITS.items()
            if re.fullmatch(names, unit)
        ]
        yield sum(seconds) if seconds else math.nan


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
