"""Reading PDFs by page, and converting them."""

import asyncio
import time
from pathlib import Path

from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.operations.browse import PAGE_BYTES
from zhiling_tui.research.pdf import cache
from zhiling_tui.research.pdf.gaps import font_warning
from zhiling_tui.sessions.events import Notice, ToolOutput
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

_ROOM = PAGE_BYTES - 500  # the rest is for the notes


async def read_pdf(context: ToolContext, path: str, offset: int = 1, limit: int | None = None) -> Result:
    """`limit` pages from page `offset`. The caller has asked about a path outside the project."""
    _, _, pages = await _pages(context, path, high=context.base_mode == "research")
    undivided = len(pages) == 1 and len(pages[0].encode()) > _ROOM
    if undivided:
        pages = _parts(pages[0])
    first = max(offset, 1)
    if first > len(pages):
        raise Refusal(f"{path} ends at page {len(pages)}, and offset counts pages. Give a smaller offset.")
    shown: list[str] = []
    size = 0
    for number, page in enumerate(pages[first - 1 :][: limit if limit and limit > 0 else None], first):
        text = page if undivided else cache.marked(number, page)
        size += len(text.encode()) + 1
        if size > _ROOM:
            if not shown:
                clipped = text.encode()[:_ROOM].decode(errors="ignore")
                shown.append(f"{clipped}\n[This page is clipped. Its file in .md-cache/ has all of it.]")
            break
        shown.append(text)
    last, total = first + len(shown) - 1, len(pages)
    unit = "The text has no page markers. Parts" if undivided else "Pages"
    shown.append(f"[{unit} {first}-{last} of {total}.{f' Next: offset={last + 1}' * (last < total)}]")
    span = f"{first}-{last}" if last > first else first
    summary = tr(f"page{'s' * (last > first)} {span} of {total}", f"第 {span} 页，共 {total} 页")
    return Result("\n".join(shown), summary="" if undivided else summary)


@tool(Effect.READ, for_modes=["research"])
async def convert_pdf(context: ToolContext, path: str) -> Result:
    """Convert a PDF to a Markdown file with page markers, which you can search. Returns its path."""
    await context.ask_if_outside(path)
    place, source, pages = await _pages(context, path, high=True)
    file = cache.cache_file(place, high=True)
    if await asyncio.to_thread(cache.is_current, file, source):
        shown = file.relative_to(context.project) if file.is_relative_to(context.project) else file
        where = f"The Markdown is in {shown}."
    else:
        where = "The Markdown could not be saved beside it."
    output = f"{path} has {len(pages)} page(s). {where} Call read_file on the PDF to read it by page."
    return Result(
        f"{output} {font_warning(path, pages)}".rstrip(),
        summary=tr(f"{len(pages)} page{'s' * (len(pages) != 1)}", f"{len(pages)} 页"),
    )


async def _pages(context: ToolContext, path: str, *, high: bool) -> tuple[Path, Path, list[str]]:
    place = await asyncio.to_thread(context.changes.locate, path)
    source = await asyncio.to_thread(context.changes.source, path)
    told = time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told >= 1:
            told = time.monotonic()
            text = tr(f"Converting page {done} of {total}\n", f"正在转换第 {done} 页，共 {total} 页\n")
            context.log.record(ToolOutput(context.call.id, text))

    try:
        pages = await cache.pages(place, source, high=high, progress=progress, project=context.project)
    except UserError as error:
        refusal = Refusal(f"{path} could not be read as a PDF. Do not try again; tell the user: {error}")
        refusal.summary = str(error)
        raise refusal from None
    if warning := font_warning(path, pages):
        _warn_once(context, warning)
    return place, source, pages


def _warn_once(context: ToolContext, warning: str) -> None:
    if not any(isinstance(event, Notice) and event.text == warning for event in context.log.events):
        context.log.record(Notice(warning, "warning"))


def _parts(text: str) -> list[str]:
    width = _ROOM // 4 - 1  # a character takes up to four bytes
    parts, start = [], 0
    while start < len(text):
        end = start + width
        if end < len(text):
            end = text.rfind("\n", start + width // 2, end) + 1 or end
        parts.append(text[start:end])
        start = end
    return parts
