"""Going through a document and giving each citation its verdict."""

import asyncio
from dataclasses import replace
from itertools import groupby

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.changes.store import Changeset
from zhiling_tui.research.citations.entries import in_bibtex
from zhiling_tui.research.citations.files import CitedFiles
from zhiling_tui.research.citations.kinds import Citation, FileCitation, IdCitation
from zhiling_tui.research.citations.latex import in_latex
from zhiling_tui.research.citations.markdown import in_markdown
from zhiling_tui.research.citations.records import judge_id
from zhiling_tui.research.citations.verdicts import Verdict, worst_first
from zhiling_tui.research.scholar.finding import look_up
from zhiling_tui.settings.schema import Settings

DOCUMENT_LIMIT = 2 << 20
MOST_CITATIONS = 2000
MOST_IDS = 500


async def check(changes: Changeset, path: str, settings: Settings) -> list[Verdict]:
    citations = await asyncio.to_thread(_citations, changes, path)
    ids = [each.id for each in citations if isinstance(each, IdCitation)]
    if len(citations) > MOST_CITATIONS or len(ids) > MOST_IDS:
        raise Refusal(f"{path} is past the limit of {MOST_CITATIONS} citations or {MOST_IDS} ids. Split it.")
    records = await look_up(settings.scholar, ids) if settings.web_access else {}
    files, verdicts = CitedFiles(changes, path), []
    for _, group in groupby(citations, _shared_quotes):
        together = list(group)
        judged = []
        for each in together:
            if isinstance(each, FileCitation):
                outcome, detail = await files.judge(each)
            elif isinstance(each, IdCitation):
                outcome, detail = await asyncio.to_thread(judge_id, each, records.get(each.id))
            else:
                outcome, detail = each.outcome, each.detail
            judged.append(Verdict(each.line, each.label, outcome, detail))
        if any(verdict.outcome == "verified" for verdict in judged):  # the others may only support it
            for at, each in enumerate(together):
                if isinstance(each, FileCitation) and judged[at].outcome != "verified":
                    judged[at] = Verdict(each.line, each.label, *await files.judge(replace(each, quotes=[])))
        verdicts += judged
    return worst_first(verdicts)


def _shared_quotes(citation: Citation) -> object:
    """Sources that are cited together share their quotations, which need stand in only one."""
    return (
        (citation.line, citation.quotes)
        if isinstance(citation, FileCitation) and citation.quotes
        else id(citation)
    )


def _citations(changes: Changeset, path: str) -> list[Citation]:
    def read(name: str) -> str:
        if not changes.locate(name).is_relative_to(changes.project):
            raise Refusal(f"{name} is outside the project.")
        try:
            return read_text(changes.source(name), DOCUMENT_LIMIT)
        except UserError:
            limit = DOCUMENT_LIMIT >> 20
            raise Refusal(f"{name} is not Markdown, LaTeX or BibTeX text of at most {limit} MB.") from None

    if path.lower().endswith((".tex", ".ltx")):
        return in_latex(path, read)
    return (in_bibtex if path.lower().endswith((".bib", ".bibtex")) else in_markdown)(read(path))
