"""Searching a library of papers."""

import asyncio

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.research.pdf.convert import Progress
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.pdfs import page_progress, shortened, show_progress, warn_of
from zhiling_tui.tools.tool import Effect, Result, tool

_MOST_PASSAGES = 10
_DOUBT = " (this page's text is doubtful: read it before you quote it)"


@tool(Effect.READ, for_modes=["research"])
async def search_library(context: ToolContext, query: str, path: str = ".") -> Result:
    """Rank passages of the PDFs, notes and Office files under `path` by keywords. It matches words, not
    meaning, so give them in each language that the papers use."""
    from zhiling_tui.research.library.files import library_files
    from zhiling_tui.research.library.index import terms_of
    from zhiling_tui.research.library.library import library_of

    def progress(label: str) -> Progress:
        show_progress(context, label)
        return page_progress(context, label)

    if not (terms := terms_of(query)):
        raise Refusal("The query has no words. Give a few keywords.")
    await context.ask_if_outside(path or ".")
    found, library = (
        await asyncio.to_thread(library_files, context.changes, path or "."),
        library_of(context.project),
    )
    warn_of(context, problems := await library.update(found.files, progress))
    names = [each.name for each in found.files]
    passages = await asyncio.to_thread(library.index.search, terms, names, _MOST_PASSAGES)
    lines = [f"[{each.name}, {each.place}]{_DOUBT * each.doubtful}\n{each.text}" for each in passages]
    lines.append(
        f"{'The best passages' if passages else 'No passage has these words'} in {len(names)} documents."
    )
    lines += found.notes + (["Not searched, or only in part:", *shortened(problems)] if problems else [])
    return Result("\n\n".join(lines), summary=tr(f"{len(passages)} found", f"找到 {len(passages)} 处"))
