"""HTTP for every wire format: one client, server-sent events, and failures in the user's words."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import httpx

from zhiling_tui import __version__
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.messages import ProviderError, TooLarge
from zhiling_tui.settings.endpoint import Endpoint

_LINE_END = re.compile(rb"\r\n|\n|\r")
_OVERFLOW = re.compile(
    "context[ _](length|window|size|limit)|(prompt|input) (is too long|超长|exceeds max)|"
    "maximum prompt length|input tokens? .{0,30}exceed|exceeded model token limit|"
    "range of input length|max message tokens",
    re.IGNORECASE,
)
_ERROR_BODY_LIMIT = 64 * 1024
_EVENT_LIMIT = 64 * 1024 * 1024


@cache
def _client(secure: bool) -> httpx.AsyncClient:
    # Loading the system's certificates takes a tenth of a second, which plain HTTP need not pay.
    verify = ssl.create_default_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if secure and not (verify.get_ca_certs() or ssl.get_default_verify_paths().capath):
        verify = httpx.create_ssl_context()
    return httpx.AsyncClient(
        verify=verify,
        timeout=httpx.Timeout(600, connect=15),
        headers={"User-Agent": f"zhiling/{__version__}"},
        mounts={"all://127.0.0.1": None, "all://localhost": None},  # never through a proxy
    )


async def client_for(url: str) -> httpx.AsyncClient:
    return await asyncio.to_thread(_client, not url.lower().startswith("http://"))


def authorisation(endpoint: Endpoint) -> dict[str, str]:
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise ProviderError(
            tr(
                f"The key has a character that no key has. Copy it again into {endpoint.key_source}.",
                f"密钥中含有非法字符，请重新复制到 {endpoint.key_source}。",
            )
        )
    if endpoint.api == "anthropic":
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": endpoint.key} if endpoint.key else {})
    return {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


@contextmanager
def _plain_failures(endpoint: Endpoint) -> Iterator[None]:
    url = re.sub(r"//[^/@]*@", "//", endpoint.base_url)
    try:
        yield
    except (httpx.UnsupportedProtocol, httpx.InvalidURL, ValueError, OverflowError) as error:
        raise ProviderError(
            tr(
                f"Cannot use {url} ({one_line(str(error))}). Check the address and the proxy variables.",
                f"无法使用 {url}（{one_line(str(error))}）。请检查地址和代理变量。",
            )
        ) from None
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        cause = one_line(str(error)) or type(error).__name__
        raise ProviderError(
            tr(
                f"Cannot reach {url} ({cause}). Check the address, and that the server is running.",
                f"无法连接 {url}（{cause}）。请检查地址，并确认服务已启动。",
            )
        ) from None
    except httpx.HTTPError as error:
        raise cut_off(one_line(str(error)) or type(error).__name__) from None


def cut_off(cause: str) -> ProviderError:
    return ProviderError(
        tr(f"The reply was cut off ({cause}). Try again.", f"回复中途断开（{cause}）。请重试。")
    )


def rejection(endpoint: Endpoint, status: int, body: Any) -> ProviderError:
    error = _rejection(endpoint, status, body)
    error.status = status
    return error


def _rejection(endpoint: Endpoint, status: int, body: Any) -> ProviderError:
    words = one_line(_own_words(body), 300).rstrip(".。") or str(status)
    if status in (401, 403):
        return ProviderError(
            tr(
                f"The server refused the key ({status}: {words}). Check {endpoint.key_source}.",
                f"服务器拒绝了密钥（{status}：{words}）。请检查 {endpoint.key_source}。",
            )
        )
    if status == 413 or (status != 429 and _OVERFLOW.search(str(body))):
        return TooLarge(
            tr(
                f"The conversation is too large for the model ({status}: {words}). Start a new session.",
                f"对话超出了模型的容量（{status}：{words}）。请新建会话。",
            )
        )
    if status == 404 or 300 <= status < 400:
        step = tr(
            "Check the model's name and the address, which often ends in /v1.",
            "请检查模型名称和地址（地址通常以 /v1 结尾）。",
        )
    else:
        step = tr("Try again, or choose another model.", "请重试，或换一个模型。")
    return ProviderError(
        tr(f"The server answered {status}: {words}. {step}", f"服务器返回 {status}：{words}。{step}")
    )


def _own_words(body: Any) -> str:
    if isinstance(body, list) and body:
        return _own_words(body[0])
    if isinstance(body, dict):
        inner = (body.get(key) for key in ("error", "message", "base_resp", "status_msg", "detail"))
        return next((_own_words(value) for value in inner if value), json.dumps(body, ensure_ascii=False))
    return re.sub(r"<[^<>]*>", " ", str(body))


def _parsed(data: bytes) -> Any:
    text = data.decode("utf-8", "replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


async def _error_body(response: httpx.Response) -> Any:
    data = b""
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > _ERROR_BODY_LIMIT:
            break
    return _parsed(data)


async def get_json(endpoint: Endpoint, path: str, headers: dict[str, str] | None = None) -> Any:
    with _plain_failures(endpoint):
        client = await client_for(endpoint.base_url)
        url = endpoint.base_url.rstrip("/") + path
        response = await client.get(url, headers=authorisation(endpoint) | (headers or {}), timeout=15)
    if response.status_code != 200:
        raise rejection(endpoint, response.status_code, _parsed(response.content))
    return _parsed(response.content)


async def post_for_events(
    endpoint: Endpoint, path: str, body: dict[str, Any], headers: dict[str, str] | None = None
) -> AsyncGenerator[Any]:
    """Each event's data: JSON where it parses, else text. A reply that is no stream is one event."""
    headers = authorisation(endpoint) | {"Content-Type": "application/json"} | (headers or {})
    content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
    with _plain_failures(endpoint):
        client = await client_for(endpoint.base_url)
        url = endpoint.base_url.rstrip("/") + path
        async with client.stream("POST", url, content=content, headers=headers) as response:
            kind = response.headers.get("content-type", "")
            if response.status_code != 200:
                raise rejection(endpoint, response.status_code, await _error_body(response))
            if "html" in kind:
                raise rejection(endpoint, 404, await _error_body(response))
            if kind.startswith("application/json") and (await response.aread()).lstrip().startswith(b"{"):
                yield _parsed(response.content)
                return
            async for data in split_events(response.aiter_bytes()):
                yield _parsed(data)


async def split_events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Server-sent events. Split as bytes, since U+2028 may stand raw inside a JSON string."""
    rest, after_cr = b"", False
    data: list[bytes] = []
    async for chunk in chunks:
        if not chunk:
            continue
        *lines, last = _LINE_END.split(chunk.removeprefix(b"\n") if after_cr else chunk)
        after_cr = chunk.endswith(b"\r")
        for line in lines:
            line, rest = rest + line, b""
            if line.startswith(b"data:"):
                data.append(line[5:].removeprefix(b" "))
            elif not line and data:
                yield b"\n".join(data)
                data = []
        rest += last
        if len(rest) > _EVENT_LIMIT:
            raise cut_off(tr("one event is over 64 MB", "单个事件超过 64 MB"))
    if rest.startswith(b"data:"):
        data.append(rest[5:].removeprefix(b" "))
    if data:
        yield b"\n".join(data)
