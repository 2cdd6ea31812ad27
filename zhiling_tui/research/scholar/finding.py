"""Asking the services together. What failed is always kept apart from what was not found."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field

from zhiling_tui.research.scholar import services
from zhiling_tui.research.scholar.requests import ServiceError
from zhiling_tui.research.scholar.work import ARXIV_DOI, Work, merged
from zhiling_tui.settings.schema import Scholar

SEARCHES = (
    services.search_arxiv,
    services.search_crossref,
    services.search_openalex,
    services.search_europe_pmc,
)
_ARXIV_BATCH = 50


@dataclass
class Lookup:
    """What is known of one id. With no work and no failure, it names nothing unless it is `registered`."""

    work: Work | None = None
    failures: list[str] = field(default_factory=list)
    registered: bool = False


async def search(scholar: Scholar, query: services.Query) -> tuple[list[Work], list[str]]:
    """The papers, and one line for each service that failed."""
    failures: list[str] = []
    rankings = await asyncio.gather(*(_noting(failures, ask(scholar, query)) for ask in SEARCHES))
    return merged(list(rankings)), sorted(failures)


async def look_up(scholar: Scholar, ids: list[str]) -> dict[str, Lookup]:
    preprints = [id for id in dict.fromkeys(ids) if id.startswith("arXiv:")]
    dois = [id for id in dict.fromkeys(ids) if id not in preprints]
    records = dict(zip(dois, await asyncio.gather(*(_doi(scholar, doi) for doi in dois)), strict=True))
    for start in range(0, len(preprints), _ARXIV_BATCH):
        records |= await _preprints(scholar, preprints[start : start + _ARXIV_BATCH])
    return records


async def more_pdfs(scholar: Scholar, work: Work) -> list[str]:
    """Europe PMC's open copies, which a look-up does not ask for."""
    found = await _noting([], services.europe_pmc_record(scholar, work.doi)) if work.doi else []
    return [url for each in found for url in each.pdfs]


async def _noting(failures: list[str], answer: Awaitable[list[Work]]) -> list[Work]:
    try:
        return await answer
    except ServiceError as error:
        failures.append(str(error))
        return []


async def _doi(scholar: Scholar, doi: str) -> Lookup:
    failures: list[str] = []
    asks = services.crossref_record, services.openalex_record
    answers = await asyncio.gather(*(_noting(failures, ask(scholar, doi)) for ask in asks))
    if works := [work for answer in answers for work in answer]:
        works[0].absorb(works[-1])
        return Lookup(works[0], failures)
    try:  # Neither index holds every DOI, so only the registry can call one false.
        registered = await services.is_registered(scholar, doi)
    except ServiceError as error:
        return Lookup(None, [*failures, str(error)])
    return Lookup(None, failures, registered=True) if registered else Lookup()


async def _preprints(scholar: Scholar, ids: list[str]) -> dict[str, Lookup]:
    bare = {id: id.removeprefix("arXiv:") for id in ids}
    failures: list[str] = []
    # One id with an impossible month would make arXiv refuse the whole list.
    asked = [name for name in bare.values() if "/" in name or "01" <= name[2:4] <= "12"]
    works = await _noting(failures, services.arxiv_records(scholar, asked)) if asked else []
    records = {}
    for id, name in bare.items():
        # Old ids come back without their subject class: math.GT/0309136 as math/0309136.
        record = Lookup(next((w for w in works if _number(w.arxiv) == _number(name)), None), [*failures])
        if failures:
            copies = await _noting(record.failures, services.openalex_record(scholar, ARXIV_DOI + name))
            record.work = copies[0] if copies else None
        elif record.work and record.work.doi:  # a journal may have retracted the published version
            published = await _doi(scholar, record.work.doi)
            record.work.absorb(published.work or record.work)
            record.failures = published.failures
        records[id] = record
    return records


def _number(arxiv: str) -> tuple[str, str]:
    archive, _, number = arxiv.lower().rpartition("/")
    return archive.partition(".")[0], number
