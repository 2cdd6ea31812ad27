"""Reading PDFs by page, and converting them."""

import asyncio
import time
from pathlib import Path

from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable
from zhiling_tui.changes.operations.browse import PAGE_BYTES, is_folder_in_view
from zhiling_tui.media.store import keep
from zhiling_tui.research.pdf import cache
from zhiling_tui.research.pdf.convert import Progress, progress_text, render
from zhiling_tui.research.pdf.doubts import warning_for
from zhiling_tui.sessions.events import Notice, ToolOutput
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

_ROOM = PAGE_BYTES - 500  # the rest is for the notes


async def read_pdf(context: ToolContext, path: str, offset: int = 1, limit: int | None = None) -> Result:
    """`limit` pages from page `offset`. The caller has asked about a path outside the project."""
    place, _, pages = await _pages(context, path, high=context.base_mode == "research")
    undivided = await asyncio.to_thread(cache.has_unknown_pages, place)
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
    unit = (
        "Another program made this text with no page markers, so its pages are unknown. Parts"
        if undivided
        else "Pages"
    )
    shown.append(f"[{unit} {first}-{last} of {total}.{f' Next: offset={last + 1}' * (last < total)}]")
    span = f"{first}-{last}" if last > first else first
    summary = tr(f"page{'s' * (last > first)} {span} of {total}", f"第 {span} 页，共 {total} 页")
    return Result("\n".join(shown), summary="" if undivided else summary)


async def page_picture(context: ToolContext, path: str, number: int) -> tuple[bytes, int]:
    """A page as PNG, and how many there are."""
    source = await asyncio.to_thread(context.changes.source, path)
    picture, total = await render(source, path, max(number, 1))
    if not picture:
        raise Refusal(f"{path} ends at page {total}.")
    return picture, total


async def read_page_as_image(context: ToolContext, path: str, number: int) -> Result:
    picture, total = await page_picture(context, path, number)
    key, number = await asyncio.to_thread(keep, context.log.files.media, picture), max(number, 1)
    summary = tr(f"page {number} as a picture", f"第 {number} 页的图片")
    return Result(f"Page {number} of {total} follows as a picture.", summary=summary, images=[key])


@tool(Effect.READ, for_modes=["research"])
async def convert_pdf(context: ToolContext, path: str) -> Result:
    """Convert a PDF, or each in a folder, to a Markdown file with page markers, which you can search."""
    await context.ask_if_outside(path)
    if await asyncio.to_thread(lambda: is_folder_in_view(context.changes, context.changes.locate(path))):
        return await _convert_folder(context, path)
    place, source, pages = await _pages(context, path, high=True)
    file = cache.cache_file(place, high=True)
    if await asyncio.to_thread(cache.is_current, file, source):
        shown = file.relative_to(context.project) if file.is_relative_to(context.project) else file
        where = f"The Markdown is in {shown}."
    else:
        where = "The Markdown could not be saved beside it."
    output = f"{path} has {len(pages)} page(s). {where} Call read_file on the PDF to read it by page."
    if await asyncio.to_thread(cache.has_unknown_pages, place):
        output = f"{where} Another program made it with no page marks, so its pages are unknown."
    return Result(
        f"{output} {warning_for(path, pages)}".rstrip(),
        summary=tr(f"{len(pages)} page{'s' * (len(pages) != 1)}", f"{len(pages)} 页"),
    )


async def _convert_folder(context: ToolContext, path: str) -> Result:
    from zhiling_tui.research.library.files import library_files

    found = await asyncio.to_thread(library_files, context.changes, path)
    names = [each.name for each in found.files if each.name.lower().endswith(".pdf")]
    problems, failed = [], 0
    for number, name in enumerate(names, 1):
        show_progress(context, f"{name} ({number}/{len(names)})")
        try:
            problems.append(warning_for(name, (await _pages(context, name, high=True, warn=False))[2]))
        except Refusal as refusal:
            problems.append(refusal.summary or str(refusal))
            failed += 1
    lines = [
        f"Converted {len(names) - failed} of {len(names)} PDFs into .md-cache/ beside each.",
        *found.notes,
    ]
    warn_of(context, problems := [problem for problem in problems if problem])
    return Result("\n".join([*lines, *shortened(problems)]), summary=f"{len(names) - failed}/{len(names)}")


def show_progress(context: ToolContext, text: str) -> None:
    context.log.record(ToolOutput(context.call.id, f"{storable(text)}\n"))


def page_progress(context: ToolContext, name: str) -> Progress:
    told = time.monotonic()

    def progress(done: int, total: int, is_ocr: bool) -> None:
        nonlocal told
        if is_ocr or time.monotonic() - told >= 1:
            told = time.monotonic()
            show_progress(context, f"{name}: {progress_text(done, total, is_ocr)}")

    return progress


async def _pages(
    context: ToolContext, path: str, *, high: bool, warn: bool = True
) -> tuple[Path, Path, list[str]]:
    place = await asyncio.to_thread(context.changes.locate, path)
    source = await asyncio.to_thread(context.changes.source, path)
    try:
        progress = page_progress(context, path)
        pages = await cache.pages(place, source, high=high, progress=progress, project=context.project)
    except UserError as error:
        refusal = Refusal(f"{path} could not be read as text. Tell the user: {error}")
        refusal.summary = str(error)
        raise refusal from None
    if warn and (warning := await asyncio.to_thread(warning_for, path, pages)):
        warn_of(context, [warning])
    return place, source, pages


def shortened(problems: list[str], most: int = 20) -> list[str]:
    more = len(problems) - most
    return problems[:most] + [tr(f"{more} more files have problems.", f"另有 {more} 个文件存在问题。")] * (
        more > 0
    )


def warn_of(context: ToolContext, problems: list[str]) -> None:
    """The user hears each warning once."""
    warning = Notice(storable("\n".join(shortened(problems, 5))), "warning")
    if problems and warning not in context.log.events:
        context.log.record(warning)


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
