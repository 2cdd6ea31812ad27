"""Requests to the web, with limits of size and time."""

import asyncio
import socket
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from ipaddress import ip_address

import httpx

from zhiling_tui import __version__
from zhiling_tui.base.diagnostics import logger
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.network import proxy_for, tls_context
from zhiling_tui.research.web.addresses import Address, check_addresses, check_name, is_listed, literal
from zhiling_tui.settings.schema import Settings

SECONDS = 120.0  # for a whole download, with its redirects
_TIMEOUT = httpx.Timeout(30, connect=8).as_dict()
_REDIRECTS = 10
_PORTS = {"http": 80, "https": 443}
_HEADERS = {"User-Agent": f"Mozilla/5.0 (compatible; zhiling/{__version__})", "Accept-Encoding": "gzip"}


@dataclass
class Fetched:
    """A finished download."""

    url: str  # after redirects
    content_type: str  # the whole header in lower case, with its charset if it has one
    data: bytes


async def fetch(url: str, settings: Settings, *, limit: int, accept: str = "") -> Fetched:
    """GET an address that a model or a page chose. Every failure is a `Refusal`."""
    async with plain_failures(url):
        target = httpx.URL(url.strip())
        for _ in range(_REDIRECTS + 1):
            addresses = await _checked(target, settings.allowed_hosts)
            async with exchange(target, {"Accept": accept or "*/*"}, addresses=addresses) as response:
                if response.has_redirect_location:
                    target = target.join(response.headers["location"])
                    continue
                if not response.is_success:
                    raise Refusal(f"{one_line(str(target))} answered with status {response.status_code}.")
                kind = response.headers.get("content-type", "").lower()
                return Fetched(str(target), kind, await read_body(response, limit))
    raise Refusal(f"{one_line(url)} redirects more than {_REDIRECTS} times.")


@asynccontextmanager
async def plain_failures(name: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(SECONDS):
            yield
    except (TimeoutError, httpx.TimeoutException):
        raise Refusal(f"{one_line(name)} did not answer in time.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError, zlib.error) as error:
        cause = one_line(str(error)) or type(error).__name__
        raise Refusal(f"Cannot fetch {one_line(name)} ({cause}).") from None


async def _checked(url: httpx.URL, allowed: list[str]) -> list[Address]:
    """The addresses to connect to; none where the name is left to the system or the proxy."""
    if url.scheme not in _PORTS or not url.host or not 0 <= (url.port or 0) < 65536:
        raise Refusal(f"{one_line(str(url))} is not a whole http:// or https:// address.")
    if url.userinfo:
        raise Refusal("An address with a user name or password in it is not fetched.")
    host = url.raw_host.decode()
    if is_listed(url.host, url.port or _PORTS[url.scheme], allowed):
        return []
    check_name(host)
    proxied = bool(proxy_for(str(url)))
    try:
        addresses = [address] if (address := literal(host)) else await resolve(host)
    except OSError:
        if proxied:  # on some networks only the proxy can resolve outside names
            return []
        raise
    check_addresses(host, addresses, proxied=proxied)
    return [] if proxied and not address else addresses


async def resolve(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(each[4][0]) for each in found))


@asynccontextmanager
async def exchange(
    url: httpx.URL, headers: dict[str, str], body: object = None, addresses: list[Address] | None = None
) -> AsyncIterator[httpx.Response]:
    """One GET, or with `body` one POST. A bare transport has no cookies, .netrc or redirects."""
    verify = await asyncio.to_thread(tls_context, str(url))
    proxy = proxy_for(str(url)) or None
    # Connecting by address means that a name server cannot answer differently after the check.
    hosts = [str(each) for each in addresses or []] or [url.host]
    name = {} if proxy else {"sni_hostname": url.raw_host.decode()}
    async with httpx.AsyncHTTPTransport(verify=verify, proxy=proxy) as transport:
        for host in hosts:
            request = httpx.Request(
                "GET" if body is None else "POST",
                url.copy_with(host=host),
                headers=_HEADERS | {"Host": url.netloc.decode()} | headers,
                json=body,
                extensions={"timeout": _TIMEOUT} | name,
            )
            try:
                response = await transport.handle_async_request(request)
                break
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if host == hosts[-1]:
                    raise
        logger.info("web request to %s: status %d", url.host, response.status_code)
        try:
            yield response
        finally:
            await response.aclose()


async def read_body(response: httpx.Response, limit: int) -> bytes:
    """Unpacked here, since httpx would unpack a small chunk to any size."""
    too_large = Refusal(f"The download is larger than the limit of {limit:,} bytes.")
    coding = response.headers.get("content-encoding", "").lower()
    if coding in ("br", "zstd") or "," in coding:
        raise Refusal("The server compressed its answer in a way that was not asked for.")
    if int(response.headers.get("content-length", 0)) > limit:
        raise too_large
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32) if coding in ("gzip", "x-gzip", "deflate") else None
    data = bytearray()
    async for chunk in response.aiter_raw():
        data += unpacker.decompress(chunk, limit + 1 - len(data)) if unpacker else chunk
        if max(len(data), response.num_bytes_downloaded) > limit:
            raise too_large
    if unpacker and response.num_bytes_downloaded and not unpacker.eof:
        raise Refusal("The download was cut off. Try again.")
    return bytes(data)
