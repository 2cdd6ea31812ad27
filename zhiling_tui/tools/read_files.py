"""Reading, listing and searching, through the pending changes."""

import asyncio
import threading
from collections.abc import Callable

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations import browse
from zhiling_tui.changes.operations.notebook import CELL_HELP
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
async def read_file(context: ToolContext, path: str, offset: int = 1, limit: int | None = None) -> Result:
    """Read a file as numbered lines: `limit` lines from line `offset`. A PDF goes by page. Also shows you
    a picture."""
    await context.ask_if_outside(path)
    if path.lower().endswith(".pdf"):
        return await pdfs.read_pdf(context, path, offset, limit)
    if key := await asyncio.to_thread(_picture_at, context, path):
        return Result(f"{path} is a picture. It follows.", images=[key])
    page = await asyncio.to_thread(context.read_tracker.read, context.changes, path, offset, limit)
    return Result(f"{page.text}\n[{CELL_HELP}]" if "⟦cell " in page.text[:200] else page.text)


@tool(Effect.READ)
async def list_files(context: ToolContext, pattern: str | None = None, offset: int = 0) -> Result:
    """List the project's files, or those in a folder or glob like `src/**/*.py`. Skips git-ignored files."""
    await context.ask_if_outside(str(await asyncio.to_thread(browse.listed_folder, context.changes, pattern)))
    return await _stoppable(lambda stop: browse.list_files(context.changes, pattern, offset, stop))


@tool(Effect.READ)
async def search(
    context: ToolContext, pattern: str, path: str | None = None, glob: str | None = None, offset: int = 0
) -> Result:
    """Find lines matching a regular expression, under `path` and in files matching `glob` if given."""
    if path and path.lower().endswith(".pdf"):
        cure = ", or search the file that convert_pdf makes" if context.base_mode == "research" else ""
        raise Refusal(f"A PDF cannot be searched. Read it with read_file{cure}.")
    await context.ask_if_outside(path or ".")
    return await _stoppable(lambda stop: browse.search(context.changes, pattern, path, glob, offset, stop))
