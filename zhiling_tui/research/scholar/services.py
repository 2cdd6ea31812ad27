"""What to ask each service, and how to read its reply. Any field may be null or absent."""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from zhiling_tui.base.language import tr
from zhiling_tui.research.scholar.requests import (
    ARXIV,
    CROSSREF,
    DOI,
    EUROPE_PMC,
    OPENALEX,
    Service,
    ServiceError,
    get,
)
from zhiling_tui.research.scholar.work import Work, plain
from zhiling_tui.settings.schema import Scholar

ARXIV_PAUSE_S, SEARCH_PAUSE_S, RECORD_PAUSE_S = 3.0, 1.0, 0.2
_ATOM = {"": "http://www.w3.org/2005/Atom", "arxiv": "http://arxiv.org/schemas/atom"}
_STOP_WORDS = re.compile(r"an?|and|are|for|in|is|not|of|on|or|the|to|with", re.IGNORECASE)
_WITHDRAWN = re.compile(
    r"^withdrawn|(?:paper|article|submission|manuscript) (?:has been|is|was) withdrawn", re.IGNORECASE
)


@dataclass(frozen=True)
class Query:
    """A search for papers."""

    text: str
    limit: int
    from_year: int | None = None
    to_year: int | None = None

    @property
    def words(self) -> list[str]:
        """Without what some service would read as an operator or a wildcard."""
        words = re.findall(r"\w+(?:[-.]\w+)*", self.text)
        return [word for word in words if not _STOP_WORDS.fullmatch(word)] or [w.lower() for w in words]

    def years(self, form: str) -> str:
        """The service's filter, or nothing if no year was given."""
        if not (self.from_year or self.to_year):
            return ""
        return form.format(self.from_year or 1000, self.to_year or 2999)


async def search_arxiv(scholar: Scholar, query: Query) -> list[Work]:
    terms = " AND ".join(f'all:"{word}"' if "-" in word else f"all:{word}" for word in query.words)
    terms += query.years(" AND submittedDate:[{}01010000 TO {}12312359]")
    asked = {"search_query": terms, "max_results": str(query.limit), "sortBy": "relevance"}
    return await _read(ARXIV, await get(scholar, ARXIV, "/query", asked, pause=ARXIV_PAUSE_S), _arxiv_feed)


async def arxiv_records(scholar: Scholar, ids: list[str]) -> list[Work]:
    asked = {"id_list": ",".join(ids), "max_results": str(len(ids))}
    return await _read(ARXIV, await get(scholar, ARXIV, "/query", asked, pause=ARXIV_PAUSE_S), _arxiv_feed)


async def search_crossref(scholar: Scholar, query: Query) -> list[Work]:
    asked = _filled(
        query=query.text,
        rows=str(query.limit),
        filter=query.years("from-pub-date:{},until-pub-date:{}"),
        mailto=scholar.email,
    )
    body = await get(scholar, CROSSREF, "/works", asked, pause=SEARCH_PAUSE_S)
    return await _read(CROSSREF, body, lambda data: [*map(_crossref, json.loads(data)["message"]["items"])])


async def crossref_record(scholar: Scholar, doi: str) -> list[Work]:
    path = f"/works/{quote(doi, safe='')}"
    body = await get(scholar, CROSSREF, path, _filled(mailto=scholar.email), pause=RECORD_PAUSE_S)
    if body is None:
        return []
    return await _read(CROSSREF, body, lambda data: [_crossref(json.loads(data)["message"])])


async def search_openalex(scholar: Scholar, query: Query) -> list[Work]:
    years = query.years("from_publication_date:{}-01-01,to_publication_date:{}-12-31")
    asked = _filled(search=" ".join(query.words), per_page=str(query.limit), filter=years)
    body = await get(scholar, OPENALEX, "/works", asked, pause=RECORD_PAUSE_S)
    return await _read(OPENALEX, body, lambda data: [*map(_openalex, json.loads(data)["results"])])


async def openalex_record(scholar: Scholar, doi: str) -> list[Work]:
    body = await get(scholar, OPENALEX, f"/works/doi:{_in_path(doi)}", {}, pause=RECORD_PAUSE_S)
    return [] if body is None else await _read(OPENALEX, body, lambda data: [_openalex(json.loads(data))])


async def search_europe_pmc(scholar: Scholar, query: Query) -> list[Work]:
    terms = " ".join(query.words) + query.years(" AND PUB_YEAR:[{} TO {}]")
    return await _ask_europe_pmc(scholar, terms, query.limit)


async def europe_pmc_record(scholar: Scholar, doi: str) -> list[Work]:
    return [work for work in await _ask_europe_pmc(scholar, f'DOI:"{doi}"', 1) if work.doi == doi]


async def is_registered(scholar: Scholar, doi: str) -> bool:
    return await get(scholar, DOI, f"/{_in_path(doi)}", {}, pause=RECORD_PAUSE_S) is not None


async def _ask_europe_pmc(scholar: Scholar, terms: str, limit: int) -> list[Work]:
    asked = {"query": terms, "format": "json", "resultType": "core", "pageSize": str(limit)}
    body = await get(scholar, EUROPE_PMC, "/search", asked, pause=RECORD_PAUSE_S)
    return await _read(
        EUROPE_PMC, body, lambda data: [*map(_europe_pmc, json.loads(data)["resultList"]["result"])]
    )


def _in_path(doi: str) -> str:
    return quote(doi).replace("/.", "%2F.")  # no `..` may climb out of the path


def _filled(**query: str) -> dict[str, str]:
    return {name: value for name, value in query.items() if value}


async def _read(service: Service, body: bytes | None, parse: Callable[[bytes], list[Work]]) -> list[Work]:
    if body is None:
        raise ServiceError(service, "HTTP 404")
    try:
        return await asyncio.to_thread(parse, body)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, ElementTree.ParseError):
        raise ServiceError(service, tr("its reply cannot be read", "返回的内容无法解析")) from None


def _at(value: Any, *path: str | int) -> Any:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return value


def _arxiv_feed(body: bytes) -> list[Work]:
    feed = ElementTree.fromstring(body)
    if not feed.tag.endswith("}feed") or b"/api/errors#" in body:
        raise ValueError("not a feed of papers")
    return [_arxiv(entry) for entry in feed.findall("entry", _ATOM)]


def _arxiv(entry: ElementTree.Element) -> Work:
    def text(name: str) -> str:
        return " ".join(entry.findtext(name, "", _ATOM).split())

    return Work(
        text("title"),
        [plain(name.text) for name in entry.findall("author/name", _ATOM)],
        text("published")[:4],
        venue=text("arxiv:journal_ref"),
        doi=text("arxiv:doi").partition(" ")[0],
        arxiv=re.sub(r"v\d+$", "", text("id").partition("/abs/")[2]),
        abstract=text("summary"),
        pdfs=[link.get("href", "") for link in entry.findall("link", _ATOM) if link.get("title") == "pdf"],
        retracted=any(_WITHDRAWN.search(text(name)) for name in ("arxiv:comment", "summary")),
    )


def _crossref(record: Any) -> Work:
    updates = {_at(update, "type") for update in record.get("updated-by") or []}
    names = [
        ", ".join(plain(author[part]) for part in ("family", "given", "name") if author.get(part))
        for author in record.get("author") or []
    ]
    numbers = {"volume": "volume", "number": "issue", "pages": "page"}
    return Work(
        ": ".join(filter(None, (plain(_at(record, part, 0)) for part in ("title", "subtitle")))),
        names,
        plain(_at(record, "issued", "date-parts", 0, 0)),
        venue=plain(_at(record, "container-title", 0)),
        doi=plain(record.get("DOI")),
        abstract=plain(record.get("abstract")),
        retracted=bool(updates & {"retraction", "withdrawal", "removal"}),
        concern="expression_of_concern" in updates,
        kind=plain(record.get("type")),
        numbers={name: plain(record[theirs]) for name, theirs in numbers.items() if record.get(theirs)},
    )


def _openalex(record: Any) -> Work:
    index = record.get("abstract_inverted_index") or {}
    placed = sorted((place, word) for word, places in index.items() for place in places)
    return Work(
        plain(record.get("title")),
        [plain(_at(each, "author", "display_name")) for each in record.get("authorships") or []],
        plain(record.get("publication_year")),
        venue=plain(_at(record, "primary_location", "source", "display_name")),
        doi=plain(record.get("doi")),
        abstract=plain(" ".join(word for _, word in placed)),
        pdfs=[str(_at(record, "best_oa_location", "pdf_url") or "")],
        retracted=record.get("is_retracted") is True,
    )


def _europe_pmc(record: Any) -> Work:
    links = _at(record, "fullTextUrlList", "fullTextUrl") if record.get("isOpenAccess") == "Y" else None
    notes = [_at(note, "type") for note in _at(record, "commentCorrectionList", "commentCorrection") or []]
    names = plain(record.get("authorString")).rstrip(".").split(", ")
    return Work(
        plain(record.get("title")).removesuffix("."),
        [re.sub(r" (?=[A-Z]{1,3}$)", ", ", name) for name in names],
        plain(record.get("pubYear")),
        venue=plain(_at(record, "journalInfo", "journal", "title")),
        doi=plain(record.get("doi")),
        abstract=plain(record.get("abstractText")),
        pdfs=[str(link.get("url") or "") for link in links or [] if link.get("documentStyle") == "pdf"],
        retracted="Retraction in" in notes
        or "Retracted Publication" in (_at(record, "pubTypeList", "pubType") or []),
    )
