"""HTTP for every wire format: requests, server-sent events, and failures in the user's words."""

import asyncio
import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import msgspec
from socksio import SOCKSError

from zhiling_tui.base.diagnostics import logger
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.errors import cut_off, passing, rejection
from zhiling_tui.providers.messages import ProviderError
from zhiling_tui.providers.network import client_for, proxy_for
from zhiling_tui.settings.endpoint import Endpoint
from zhiling_tui.settings.presets import is_token_variable

NO_PROGRESS_SECONDS = 600.0  # a busy provider queues a request for up to ten minutes
_UNBATCHED = 20  # an answer's first pieces go on at once
_CAUGHT_UP_S, _BATCH_S, _TORRENT = 0.0005, 0.045, 200
_LINE_END = re.compile(rb"\r\n|\n|\r")
_ERROR_BODY_LIMIT = 64 * 1024
_EVENT_LIMIT = 64 * 1024 * 1024


def authorisation(endpoint: Endpoint) -> dict[str, str]:
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise ProviderError(
            tr(
                f"The key has a character that no key has. Copy it again into {endpoint.key_source}.",
                f"密钥中含有非法字符，请重新复制到 {endpoint.key_source}。",
            )
        )
    headers = {"anthropic-version": "2023-06-01"} if endpoint.api == "anthropic" else {}
    if not endpoint.key:
        return headers
    if endpoint.api == "anthropic" and not is_token_variable(endpoint.key_source):
        return headers | {"x-api-key": endpoint.key}
    if endpoint.vendor == "azure":
        return headers | {"api-key": endpoint.key}
    return headers | {"Authorization": f"Bearer {endpoint.key}"}


def _without_password(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url).partition("?")[0]


@contextmanager
def _timed() -> Iterator[None]:
    started, outcome = time.monotonic(), "ended"
    try:
        yield
    except Exception as error:
        outcome = f"failed with {type(error).__name__}"
        raise
    finally:
        logger.info("request %s after %.3f s", outcome, time.monotonic() - started)


@contextmanager
def _plain_failures(endpoint: Endpoint) -> Iterator[None]:
    url = _without_password(endpoint.base_url)
    try:
        with _timed():
            yield
    except (httpx.UnsupportedProtocol, httpx.InvalidURL, ValueError, OverflowError) as error:
        raise ProviderError(
            tr(
                f"Cannot use {url} ({one_line(str(error))}). Check the address and the proxy variables.",
                f"无法使用 {url}（{one_line(str(error))}）。请检查地址和代理变量。",
            )
        ) from None
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, SOCKSError) as error:
        raise _unreachable(url, one_line(str(error)) or type(error).__name__) from None
    except (httpx.HTTPError, OSError) as error:
        raise cut_off(one_line(str(error)) or type(error).__name__) from None


def _unreachable(url: str, cause: str) -> ProviderError:
    if "certificate" in cause.lower():
        cause = re.sub(r"\[SSL: \w+\] | \(_ssl\.c:\d+\)", "", cause)
        return ProviderError(
            tr(
                f"The certificate of {url} is not trusted ({cause}). "
                "If a private authority issued it, set SSL_CERT_FILE to that authority's PEM file.",
                f"{url} 的证书不受信任（{cause}）。"
                "如果由私有 CA 签发，请把 SSL_CERT_FILE 设为该 CA 的 PEM 文件。",
            )
        )
    if proxy := _without_password(proxy_for(url)):
        error = ProviderError(
            tr(
                f"Cannot reach {url} through the proxy {proxy} ({cause}). Check the proxy variables.",
                f"无法通过代理 {proxy} 连接 {url}（{cause}）。请检查代理变量。",
            )
        )
        error.passing = not re.search("^40[37]|password|authentication", cause)
        return error
    return passing(
        tr(
            f"Cannot reach {url} ({cause}). Check the address, and that the server is running.",
            f"无法连接 {url}（{cause}）。请检查地址，并确认服务已启动。",
        )
    )


def api_address(endpoint: Endpoint) -> str:
    """The base address in one spelling. Anthropic's own clients take it without the version."""
    base, mark, query = endpoint.base_url.partition("?")
    base = base.rstrip("/")
    if endpoint.api == "anthropic":
        base = base.removesuffix("/v1") + "/v1"
    return base + mark + query


def _address(endpoint: Endpoint, path: str) -> str:
    base, _, query = api_address(endpoint).partition("?")
    return base + path + (("&" if "?" in path else "?") + query if query else "")


def _parsed(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):  # perhaps only raw control characters or half a surrogate pair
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
        url = _address(endpoint, path)
        response = await client.get(url, headers=authorisation(endpoint) | (headers or {}), timeout=15)
        logger.info("GET %s: status %d", response.url.host, response.status_code)
    if response.status_code != 200:
        raise rejection(endpoint, response.status_code, _parsed(response.content), response.headers)
    return _parsed(response.content)


async def post_for_events(
    endpoint: Endpoint, path: str, body: dict[str, Any], received: Callable[[], int] = lambda: 0
) -> AsyncGenerator[Any]:
    """Each event's data: JSON where it parses, else text. A reply that is no stream is one event.

    `received` is how much content the caller has found in them. Only its growth counts as progress.
    """
    headers = authorisation(endpoint) | {"Content-Type": "application/json"}
    content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
    with _plain_failures(endpoint):
        client = await client_for(endpoint.base_url)
        url = _address(endpoint, path)
        async with client.stream("POST", url, content=content, headers=headers) as response:
            logger.info("POST %s: status %d", response.url.host, response.status_code)
            kind = response.headers.get("content-type", "")
            if response.status_code != 200:
                raise rejection(endpoint, response.status_code, await _error_body(response), response.headers)
            if "html" in kind:
                raise rejection(endpoint, 404, await _error_body(response))
            if kind.startswith("application/json") and (await response.aread()).lstrip().startswith(b"{"):
                yield _parsed(response.content)
                return
            async for data in split_events(_paced(response.aiter_bytes(), received)):
                event = _parsed(data)
                if event and not (isinstance(event, dict) and event.get("type") in ("ping", "keepalive")):
                    yield event


async def _paced(chunks: AsyncIterator[bytes], received: Callable[[], int]) -> AsyncIterator[bytes]:
    """Waking for each token costs more than reading it, so a frame's worth is left to gather."""
    count = -_UNBATCHED  # since the last nap
    size, asked_at = 0, time.monotonic()
    progress_at = asked_at
    async for chunk in chunks:
        count += 1
        # The first read after a nap fetches what has gathered. In a torrent, only a long wait counts.
        if count > 1 and time.monotonic() - asked_at > (_CAUGHT_UP_S if count < _TORRENT else _BATCH_S):
            await asyncio.sleep(_BATCH_S)
            count = 0
        yield chunk
        asked_at = time.monotonic()
        if received() > size:
            size, progress_at = received(), asked_at
        elif asked_at - progress_at > NO_PROGRESS_SECONDS:  # keep-alives reset the socket's timeout
            limit = f"{NO_PROGRESS_SECONDS:g}"
            raise cut_off(tr(f"nothing came for {limit} s", f"{limit} 秒没有新内容"))


async def split_events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Server-sent events. Split as bytes, since U+2028 may stand raw inside a JSON string."""
    rest, after_cr = bytearray(), False
    data: list[bytes] = []
    async for chunk in chunks:
        if not chunk:
            continue
        *lines, last = _LINE_END.split(chunk.removeprefix(b"\n") if after_cr else chunk)
        after_cr = chunk.endswith(b"\r")
        for line in lines:
            if rest:
                line = bytes(rest) + line
                rest.clear()
            if line.startswith(b"data:"):
                data.append(line[5:].removeprefix(b" "))
            elif not line and data:
                yield b"\n".join(data)
                data = []
        rest += last
        if len(rest) > _EVENT_LIMIT:
            raise cut_off(tr("one event is over 64 MB", "单个事件超过 64 MB"))
    if rest.startswith(b"data:"):
        data.append(bytes(rest[5:]).removeprefix(b" "))
    if data:
        yield b"\n".join(data)
