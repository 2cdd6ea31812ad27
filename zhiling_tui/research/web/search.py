"""Web search services. One that fails says so; only one that answers can say "nothing found"."""

import asyncio
import html
import json
import os
import re
from typing import Any, NamedTuple

import httpx

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.network import proxy_for
from zhiling_tui.research.web.fetch import exchange, plain_failures, read_body
from zhiling_tui.settings.keys import stored_keys
from zhiling_tui.settings.schema import WebSearch

BASE_URLS = {
    "brave": "https://api.search.brave.com",
    "tavily": "https://api.tavily.com",
    "bocha": "https://api.bochaai.com",
}
_COUNT = 8
_ANSWER_LIMIT = 4 << 20
_DDGS_SECONDS = 25
_HIGHLIGHT = re.compile(r"</?(?:strong|b|em|span)\b[^<>]*>")
_KEY_HINT = "The user must check the key and its credit."


class Hit(NamedTuple):
    """One result of a web search."""

    title: str
    url: str
    snippet: str
    date: str


async def search(query: str, settings: WebSearch) -> list[Hit]:
    if settings.service != "auto":
        return await _ask(settings.service, query, settings)
    try:
        return await _ddgs(query)
    except Refusal as first:
        try:
            return await _ask("tavily", query, WebSearch())
        except Refusal as second:
            raise Refusal(
                f"{first} {second} The user can choose a service under webSearch in their settings."
            ) from None


async def _ddgs(query: str) -> list[Hit]:
    def scrape() -> list[Hit]:
        from ddgs import DDGS

        proxy = os.environ.get("DDGS_PROXY") or proxy_for("https://duckduckgo.com") or None
        return _hits(DDGS(proxy=proxy).text(query, max_results=_COUNT), "title", "href", "body")

    try:
        return await asyncio.wait_for(asyncio.to_thread(scrape), _DDGS_SECONDS)
    except Exception as error:  # ddgs says "No results found." also when every engine turned it away
        cause = one_line(str(error)).replace("No results found.", "no engine gave a result")
        raise Refusal(f"ddgs failed ({cause or type(error).__name__}).") from None


async def _ask(service: str, query: str, settings: WebSearch) -> list[Hit]:
    if not (base := settings.base_url.strip().rstrip("/") or BASE_URLS.get(service)):
        raise Refusal("The user must set webSearch.baseUrl to the address of their SearXNG.")
    key = "" if service == "searxng" else await asyncio.to_thread(_key, service, settings)
    ask = {"searxng": _searxng, "brave": _brave, "tavily": _tavily, "bocha": _bocha}[service]
    async with plain_failures(service):
        try:
            return await ask(base, key, query)
        except (KeyError, TypeError, AttributeError, RecursionError, json.JSONDecodeError):
            raise Refusal(f"The answer of {service} is not a list of results.") from None


def _key(service: str, settings: WebSearch) -> str:
    variable = settings.api_key_env or f"{service.upper()}_API_KEY"
    key = os.environ.get(variable, "").strip() or stored_keys().get(service, "")
    if not (key.isascii() and key.isprintable()) or not (key or service == "tavily"):
        raise Refusal(f"The user must put a valid key for {service} in {variable}.")
    return key


async def _searxng(base: str, _: str, query: str) -> list[Hit]:
    url = httpx.URL(base.removesuffix("/search") + "/search", params={"q": query, "format": "json"})
    answer = await _json("searxng", url, {}, hint="The user must list json under search.formats there.")
    if not answer["results"] and (engines := answer.get("unresponsive_engines")):
        raise Refusal(f"The engines of searxng did not answer: {one_line(str(engines))}.")
    return _hits(answer["results"], "title", "url", "content", "publishedDate")


async def _brave(base: str, key: str, query: str) -> list[Hit]:
    url = httpx.URL(f"{base}/res/v1/web/search", params={"q": query, "count": _COUNT})
    answer = await _json("brave", url, {"X-Subscription-Token": key})
    if "web" not in answer and answer["type"] == "search":
        return []
    return _hits(answer["web"]["results"], "title", "url", "description", "page_age")


async def _tavily(base: str, key: str, query: str) -> list[Hit]:
    headers = {"Authorization": f"Bearer {key}"} if key else {"X-Tavily-Access-Mode": "keyless"}
    body = {"query": query, "max_results": _COUNT, "search_depth": "basic"}
    answer = await _json("tavily", httpx.URL(f"{base}/search"), headers, body)
    return _hits(answer["results"], "title", "url", "content", "published_date")


async def _bocha(base: str, key: str, query: str) -> list[Hit]:
    body = {"query": query, "count": _COUNT, "summary": True, "freshness": "noLimit"}
    answer = await _json(
        "bocha", httpx.URL(f"{base}/v1/web-search"), {"Authorization": f"Bearer {key}"}, body
    )
    if str(answer["code"]) != "200":
        raise Refusal(f"bocha answered {one_line(json.dumps(answer, ensure_ascii=False))}.")
    pages = (answer["data"]["webPages"] or {}).get("value") or []
    described = [page | {"summary": page.get("summary") or page.get("snippet")} for page in pages]
    return _hits(described, "name", "url", "summary", "datePublished")


async def _json(
    service: str, url: httpx.URL, headers: dict[str, str], body: object = None, hint: str = _KEY_HINT
) -> Any:
    async with exchange(url, headers | {"Accept": "application/json"}, body) as response:
        text = (await read_body(response, _ANSWER_LIMIT)).decode("utf-8-sig", "replace")
    if (status := response.status_code) != 200:
        words = one_line(re.sub(r"<[^<>]*>", " ", text), 300)
        step = hint if status in (401, 403, 422, 432, 433) else "Try again later."
        raise Refusal(f"{service} answered with status {status} ({words}). {step}")
    return json.loads(text, strict=False)


def _hits(results: list[dict[str, Any]], title: str, url: str, snippet: str, date: str = "") -> list[Hit]:
    return [
        Hit(
            _words(each.get(title)),
            one_line(each[url], 2000),
            _words(each.get(snippet)),
            _words(each.get(date))[:10],
        )
        for each in results[:_COUNT]
    ]


def _words(value: object) -> str:
    return one_line(html.unescape(_HIGHLIGHT.sub("", str(value or ""))), 600)
