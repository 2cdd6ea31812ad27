"""Asking a service politely: one request at a time, paced, and answered from memory when repeated."""

import asyncio
import os
import time
from dataclasses import dataclass, field

import httpx

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.network import client_for
from zhiling_tui.research.scholar.work import plain
from zhiling_tui.settings.schema import Scholar

_TIMEOUT_S = 20
_REPLY_LIMIT = 16 << 20
_REMEMBER_S, _REMEMBERED = 3600, 200
_REST_S = 60  # after a service has turned us away or hung, so that a long check does not wait on it each time


@dataclass(frozen=True)
class Service:
    """An online index of papers."""

    name: str
    url: str


ARXIV = Service("arXiv", "https://export.arxiv.org/api")
CROSSREF = Service("Crossref", "https://api.crossref.org")
OPENALEX = Service("OpenAlex", "https://api.openalex.org")
EUROPE_PMC = Service("Europe PMC", "https://www.ebi.ac.uk/europepmc/webservices/rest")
DOI = Service("DOI", "https://doi.org")


class ServiceError(Exception):
    """A service's failure to answer, which says nothing about what it holds."""

    def __init__(self, service: Service, cause: str) -> None:
        super().__init__(tr(f"{service.name} failed ({cause})", f"{service.name} 查询失败（{cause}）"))


@dataclass
class _Line:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    free_at: float = 0
    resting_until: float = 0
    last_failure: str = ""
    replies: dict[str, tuple[float, bytes | None]] = field(default_factory=dict)


_lines: dict[str, _Line] = {}


async def get(
    scholar: Scholar, service: Service, path: str, query: dict[str, str], *, pause: float
) -> bytes | None:
    """The reply's body, or None for 404. The service is then left alone for `pause` seconds."""
    mirrors = {name.lower(): url for name, url in scholar.base_urls.items()}
    base = mirrors.get(service.name.lower().replace(" ", ""), service.url).rstrip("/")
    line, key = _lines.setdefault(base, _Line()), f"{path}{query}"
    async with line.turn:
        if key in line.replies and time.monotonic() < line.replies[key][0]:
            return line.replies[key][1]
        if time.monotonic() < line.resting_until:
            raise ServiceError(service, line.last_failure)
        await asyncio.sleep(line.free_at - time.monotonic())
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                status, body = await _request(service, base + path, query, _headers(service))
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, ValueError, OverflowError) as error:
            status, body = 0, (str(error) or type(error).__name__).encode()
        finally:
            line.free_at = time.monotonic() + pause
        # Europe PMC sends its errors with status 200.
        if status not in (200, 404) or b'"errCode"' in body[:100]:
            words = one_line(plain(body[:2000].decode("utf-8", "replace")), 120)
            line.last_failure = f"HTTP {status} {words}".strip() if status else words
            if status in (0, 403, 406, 429, 503):
                line.resting_until = time.monotonic() + _REST_S
            raise ServiceError(service, line.last_failure)
        if len(line.replies) >= _REMEMBERED:
            del line.replies[next(iter(line.replies))]
        line.replies[key] = time.monotonic() + _REMEMBER_S, body if status == 200 else None
        return line.replies[key][1]


def _headers(service: Service) -> dict[str, str]:
    key = os.environ.get("OPENALEX_API_KEY", "").strip()
    if service is OPENALEX and key and key.isascii() and key.isprintable():
        return {"Authorization": f"Bearer {key}"}
    return {}


async def _request(
    service: Service, url: str, query: dict[str, str], headers: dict[str, str], hops: int = 3
) -> tuple[int, bytes]:
    client = await client_for(url)
    async with client.stream("GET", url, params=query or None, headers=headers) as response:
        if onward := response.next_request:
            if service is DOI:  # the redirect itself is the answer: this DOI is registered
                return 200, b""
            here, there = response.url, onward.url
            if hops and (there.scheme, there.netloc) == (here.scheme, here.netloc):  # a merged record
                return await _request(service, str(there), {}, headers, hops - 1)
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _REPLY_LIMIT:
                raise ValueError(f"> {_REPLY_LIMIT >> 20} MB")
        return response.status_code, bytes(body)
