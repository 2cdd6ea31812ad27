"""Finding sources, saving them, and checking citations."""

import asyncio
from typing import TYPE_CHECKING

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.research.web.marking import as_data, failures_as_data
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

if TYPE_CHECKING:
    from zhiling_tui.research.scholar.work import Work

_MOST_PER_SERVICE = 20


@tool(Effect.READ, for_modes=["research"], needs="web")
async def scholar_search(
    context: ToolContext, query: str, limit: int = 5, from_year: int | None = None, to_year: int | None = None
) -> Result:
    """Find papers by a few keywords in arXiv, Crossref, OpenAlex and Europe PMC: `limit` from each."""
    from zhiling_tui.research.scholar.finding import SEARCHES, search
    from zhiling_tui.research.scholar.services import Query

    asked = Query(query[:500], max(1, min(limit, _MOST_PER_SERVICE)), from_year, to_year)
    if not asked.words:
        raise Refusal("The query is empty. Give a few keywords.")
    works, failures = await search(context.settings.scholar, asked)
    answered = len(failures) < len(SEARCHES)
    found = [f"{number}. {_described(work)}" for number, work in enumerate(works, 1)]
    lines = [as_data("\n\n".join(failures + found))] if failures or found else []
    if failures:
        lines.append("A service that failed may hold papers that are missing here. Tell the user.")
    if answered and not works:
        lines.append("The services that answered found nothing. Try fewer or other words.")
    count = tr(f"{len(works)} found", f"找到 {len(works)} 篇")
    summary = [count, *failures] if answered else failures
    return Result("\n".join(lines), answered, "; ".join(summary))


@tool(Effect.WRITE, for_modes=["research"], needs="web")
async def save_source(
    context: ToolContext, id: str, pdf: str | None = None, bib: str | None = None
) -> Result:
    """For a DOI or arXiv id, save the open-access PDF at path `pdf`, and an entry in BibTeX file `bib`."""
    from zhiling_tui.research.scholar import saving

    if (
        not (pdf or bib)
        or (pdf and not pdf.lower().endswith(".pdf"))
        or (bib and not bib.lower().endswith(".bib"))
    ):
        raise Refusal("Give `pdf`, a path ending in .pdf, or `bib`, a path ending in .bib, or both.")
    work = await _work(context, id)
    result = Result(as_data(_heading(work)), summary=work.title)
    if bib:
        key, result.added = await asyncio.to_thread(
            saving.add_entry, context.changes, bib, work, context.label
        )
        done = f"Added to {bib}, pending the user's review," if result.added else f"Already in {bib}"
        result.output += f"\n{done} as {key}."
    if pdf:
        try:
            await asyncio.to_thread(saving.require_free, context.changes, pdf)
            with failures_as_data("Ask the user for the file."):
                data = await saving.open_pdf(work, context.settings)
            await asyncio.to_thread(saving.add_pdf, context.changes, pdf, data, context.label)
            result.output += f"\nSaved {pdf}, pending the user's review. You can read it now."
        except Refusal as refusal:
            result.output += f"\nThe PDF was not saved. {refusal}"
            result.ok, result.summary = False, tr("the PDF was not saved", "未能保存 PDF")
    return result


@tool(Effect.READ, for_modes=["research"])
async def check_citations(context: ToolContext, path: str) -> Result:
    """Check the citations in a Markdown, LaTeX or BibTeX file: quotations, pages, keys, ids, retractions."""
    from zhiling_tui.research.citations.check import check
    from zhiling_tui.research.citations.verdicts import summary, table

    if not (await asyncio.to_thread(context.changes.locate, path)).is_relative_to(context.project):
        raise Refusal(f"{path} is outside the project. Only a file in the project can be checked.")
    verdicts = await check(context.changes, path, context.settings)
    if not verdicts:
        forms = "[paper.pdf, p. 3], [notes.md, line 12], doi:10.1234/abc or arXiv:2401.01234"
        output = f"{path} has no citation in a known form, so nothing was checked. Write {forms}."
        return Result(output, summary=tr("no citations found", "未发现引用"))
    rows = "\n".join(
        f"line {each.line}, {one_line(each.citation, 80)}: {each.outcome}. {one_line(each.detail, 500)}"
        for each in verdicts
    )
    outcomes = [each.outcome for each in verdicts]
    counts = ", ".join(f"{outcomes.count(word)} {word}" for word in ("verified", "wrong", "unchecked"))
    if exists := outcomes.count("exists"):
        counts += f", {exists} where only the place exists, which says nothing about the claim"
    shown = as_data(rows) if context.settings.web_access else rows
    output = f"{counts}. The user sees these as a table.\n{shown}"
    return Result(output, summary=summary(verdicts), markdown=table(verdicts))


async def _work(context: ToolContext, given: str) -> "Work":
    from zhiling_tui.research.scholar.finding import look_up
    from zhiling_tui.research.scholar.work import id_of

    if not (id := id_of(given)):
        raise Refusal(f"{one_line(given)} is neither a DOI nor an arXiv id. Find one with scholar_search.")
    record = (await look_up(context.settings.scholar, [id]))[id]
    if record.work:
        return record.work
    if record.failures:
        with failures_as_data(f"{id} could not be looked up, though it may exist."):
            raise Refusal("; ".join(record.failures))
    raise Refusal(f"No index describes {id}." if record.registered else f"No paper has the id {id}.")


def _heading(work: "Work") -> str:
    flag = "RETRACTED OR WITHDRAWN: " if work.retracted else "EXPRESSION OF CONCERN: " if work.concern else ""
    return flag + one_line(work.title or "(no title)", 300)


def _described(work: "Work") -> str:
    authors = "; ".join(work.authors[:4]) + (" et al." if len(work.authors) > 4 else "")
    facts = " | ".join(filter(None, (authors, work.year, work.venue)))
    links = " | ".join(
        [id if id != work.doi else f"doi:{id}" for id in work.ids]
        + [f"open PDF: {url}" for url in work.pdfs[:1]]
    )
    lines = (one_line(line, 700) for line in (facts, links, work.abstract) if line)
    return "\n".join([_heading(work), *lines])
