"""Searching and reading the web."""

import asyncio
from importlib import import_module
from urllib.parse import unquote

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.research.web.marking import as_data, failures_as_data
from zhiling_tui.settings.redaction import holds_key
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

_PART_BYTES = 30_000
_QUERY_LIMIT = 400


@tool(Effect.READ, needs="web")
async def web_search(context: ToolContext, query: str) -> Result:
    """Search the web. Gives titles, addresses and snippets; read a page with fetch_page before citing it."""
    if not 0 < len(query := query.strip()) <= _QUERY_LIMIT:
        raise Refusal(f"A query has 1 to {_QUERY_LIMIT} characters.")
    await _prepare(context, query)
    from zhiling_tui.research.web.search import search

    with failures_as_data(
        "The search failed, which does not mean that there is nothing to find. Tell the user why.",
        tr(
            "search failed; check the search service in the settings file",
            "搜索失败，请检查设置文件中的搜索服务",
        ),
    ):
        hits = await search(query, context.settings.web_search)
    if not hits:
        return Result("The search found nothing. Try other words.", summary=tr("no results", "没有结果"))
    entries = (
        "\n".join(filter(None, (f"{number}. {hit.title}", hit.url, hit.date, hit.snippet)))
        for number, hit in enumerate(hits, 1)
    )
    count = tr("1 result" if len(hits) == 1 else f"{len(hits)} results", f"{len(hits)} 条结果")
    return Result(as_data("\n\n".join(entries)), summary=count)


@tool(Effect.READ, needs="web")
async def fetch_page(context: ToolContext, url: str, offset: int = 0) -> Result:
    """Read a public web page as Markdown, or a PDF, text or JSON file on the web. A long one comes in
    parts, each ending with the offset of the next."""
    await _prepare(context, unquote(url))
    from zhiling_tui.research.web.page import read_page

    with failures_as_data("The page was not read. If its address is barred, do not try to get round that."):
        address, text = await read_page(url, context.settings, reading_on=offset > 0)
    if not 0 <= offset < len(text):
        raise Refusal(f"The offset must be from 0 to {len(text) - 1}.")
    part = text[offset : offset + _PART_BYTES].encode(errors="replace")[:_PART_BYTES].decode(errors="ignore")
    if offset + len(part) < len(text):
        part = part[: part.rfind("\n", len(part) // 2) + 1] or part
    end = offset + len(part)
    output = as_data(f"Address: {address}\n\n{part}")
    if end < len(text):
        output += f"\nCharacters {offset} to {end} of {len(text)}. For more, call again with offset={end}."
    amount = f"{end:,}" if len(part) == len(text) else f"{offset:,}–{end:,} / {len(text):,}"
    return Result(output, summary=tr(f"{amount} characters", f"{amount} 个字符"))


async def _prepare(context: ToolContext, outgoing: str) -> None:
    if holds_key(outgoing, context.keys):
        raise Refusal("This holds one of the user's keys, so it was not sent.")
    await asyncio.to_thread(import_module, "httpx")
