"""Reading, listing and searching, through the pending changes, and reading git's history."""

import asyncio
import threading
from collections.abc import Callable
from functools import partial

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.history.output import read_history
from zhiling_tui.changes.operations import browse
from zhiling_tui.changes.operations.notebook import CELL_HELP
from zhiling_tui.research.arrays import describe_arrays
from zhiling_tui.research.office.convert import is_office_file, office_text
from zhiling_tui.tools import pdfs
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.read_tracker import keep_if_picture
from zhiling_tui.tools.tool import Effect, Result, tool


def _picture_at(context: ToolContext, path: str) -> str:
    try:
        source = context.changes.source(path)
    except Refusal:
        return ""  # reading it says why, and suggests other names
    return keep_if_picture(context.log.files.media, source)


async def _stoppable(work: Callable[[threading.Event], str]) -> Result:
    stop = threading.Event()
    try:
        return Result(await asyncio.to_thread(work, stop))
    finally:
        stop.set()


@tool(Effect.READ)
async def read_file(
    context: ToolContext,
    path: str,
    offset: int = 1,
    limit: int | None = None,
    column: int = 1,
    as_image: bool = False,
) -> Result:
    """Read a file as numbered lines: `limit` lines from line `offset`. Reads Office files and pictures too. A
    PDF goes by page; `as_image` shows you one."""
    await context.ask_if_outside(path)
    if path.lower().endswith(".pdf"):
        if as_image:
            return await pdfs.read_page_as_image(context, path, offset)
        return await pdfs.read_pdf(context, path, offset, limit)
    if is_office_file(path):
        text = await office_text(await asyncio.to_thread(context.changes.source, path), path)
        return Result(await asyncio.to_thread(browse.page_of_text, path, text, offset, limit, column))
    if path.lower().endswith((".npy", ".npz")):
        return Result(await asyncio.to_thread(lambda: describe_arrays(context.changes.source(path), path)))
    if key := await asyncio.to_thread(_picture_at, context, path):
        return Result(f"{path} is a picture. It follows.", images=[key])
    page = await asyncio.to_thread(context.read_tracker.read, context.changes, path, offset, limit, column)
    if as_image:
        return Result(f"{page.text}\n[This is text. as_image is for a PDF's pages.]")
    return Result(f"{page.text}\n[{CELL_HELP}]" if "⟦cell " in page.text[:200] else page.text)


@tool(Effect.READ)
async def list_files(
    context: ToolContext, pattern: str | None = None, path: str | None = None, offset: int = 0
) -> Result:
    """List files, under `path` and matching a glob like `**/*.py` if given. Skips git-ignored files."""
    folder = await asyncio.to_thread(browse.listed_folder, context.changes, pattern, path)
    await context.ask_if_outside(str(folder))
    return await _stoppable(lambda stop: browse.list_files(context.changes, pattern, offset, stop, path=path))


@tool(Effect.READ)
async def search(
    tool_context: ToolContext,
    pattern: str,
    path: str | None = None,
    glob: str | None = None,
    context: int = 0,
    ignore_case: bool = False,
    files_only: bool = False,
    offset: int = 0,
) -> Result:
    """Find lines matching a regex, under `path` and in files matching `glob`, with `context` lines around."""
    if path and path.lower().endswith(".pdf"):
        cure = ", or use search_library" if tool_context.base_mode == "research" else ""
        raise Refusal(f"A PDF cannot be searched. Read it with read_file{cure}.")
    await tool_context.ask_if_outside(path or ".")
    asking = [r.path for r in tool_context.rules if r.kind == "ask" and r.tool == "Read" and r.path]
    find = partial(
        browse.search, context=context, ignore_case=ignore_case, files_only=files_only, asking=asking
    )
    return await _stoppable(lambda stop: find(tool_context.changes, pattern, path, glob, offset, stop))


@tool(Effect.READ, needs="git")
async def read_git(context: ToolContext, args: str, offset: int = 0) -> Result:
    """Run git log, show, diff, blame or status. `args` is text such as `log -3 --stat`."""
    return await _stoppable(lambda stop: read_history(context.changes, args, offset, stop))
