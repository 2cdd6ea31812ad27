"""One paper, the ids that name it, and merging what several services say about it."""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from urllib.parse import unquote

ARXIV_DOI = "10.48550/arxiv."
_ARXIV = r"\d{4}\.\d{4,5}(?!\d)|[a-z-]{2,12}(?:\.[a-z]{2})?/\d{7}"
_ID = re.compile(
    r"(?<![\d.])(?P<doi>10\.\d{4,9}(?:/|%2f)(?:(?![\"`|{}\[\]])[!-~])+)"
    rf"|arxiv(?:\.org/(?:abs|pdf|html)/|\s?[:：]?\s?)(?P<arxiv>{_ARXIV})",
    re.IGNORECASE,
)
_TAG = re.compile(r"</?(?:jats:|mml:)?[a-zA-Z][\w-]*(?:\s+[\w:-]+=\"[^\"<>]*\")*\s*/?>")
_BLOCK_TAG = re.compile(r"</(?:jats:)?(?:p|title|h\d)>")
_FLAG = re.compile(r"^(?:retracted|withdrawn)(?: article)?\s*:\s*", re.IGNORECASE)


@dataclass
class Work:
    """One paper, as the services describe it."""

    title: str
    authors: list[str]  # "Family, Given" where the service tells the two apart
    year: str
    venue: str = ""
    doi: str = ""
    arxiv: str = ""
    abstract: str = ""
    pdfs: list[str] = field(default_factory=list)
    retracted: bool = False
    concern: bool = False  # the publisher has expressed one
    kind: str = ""  # Crossref's `type`
    numbers: dict[str, str] = field(default_factory=dict)  # volume, number and pages

    def __post_init__(self) -> None:
        self.doi = self.doi.lower().removeprefix("https://doi.org/")
        if self.doi.startswith(ARXIV_DOI):
            self.doi, self.arxiv = "", self.arxiv or self.doi.removeprefix(ARXIV_DOI)
        self.title, flagged = _FLAG.subn("", self.title)
        self.retracted |= bool(flagged)
        self.authors = [name for name in self.authors if name]
        self.pdfs = [url for url in self.pdfs if url]

    @property
    def ids(self) -> list[str]:
        return [id for id in (self.doi, self.arxiv and f"arXiv:{self.arxiv}") if id]

    @property
    def family(self) -> str:
        """The first author's family name."""
        name = self.authors[0] if self.authors else ""
        return name.partition(",")[0] if "," in name else name.rpartition(" ")[2]

    def absorb(self, other: "Work") -> None:
        for name in ("title", "authors", "year", "venue", "doi", "arxiv", "abstract", "kind", "numbers"):
            setattr(self, name, getattr(self, name) or getattr(other, name))
        self.pdfs = list(dict.fromkeys(self.pdfs + other.pdfs))
        self.retracted |= other.retracted
        self.concern |= other.concern


def plain(markup: object) -> str:
    """A field of a reply as one line. Titles and abstracts come with JATS or HTML in them."""
    text = _BLOCK_TAG.sub(" ", html.unescape(str(markup or "")))
    return " ".join(_TAG.sub("", text).split())


def letters(text: str) -> str:
    """What is left to compare without case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def ids_in(text: str) -> Iterator[tuple[int, str]]:
    """Where each id stands, and the id: a DOI in lower case, or `arXiv:` and an id without its version."""
    for match in _ID.finditer(text):
        if match["arxiv"]:
            yield match.start(), f"arXiv:{match['arxiv']}"
            continue
        doi = _without_closers(unquote(match["doi"]).replace("\\", "").lower())
        if doi.startswith(ARXIV_DOI):
            doi = "arXiv:" + doi.removeprefix(ARXIV_DOI)
        yield match.start(), doi


def id_of(text: str) -> str:
    """The id in a field that holds only one, where an arXiv id may be bare."""
    text = text.strip()
    return next((id for _, id in ids_in(text if not re.match(_ARXIV, text) else f"arXiv:{text}")), "")


def _without_closers(doi: str) -> str:
    """A DOI may hold brackets, but only in pairs."""
    depth = 0
    for at, character in enumerate(doi):
        if character in "(<":
            depth += 1
        elif character in ")>":
            depth -= 1
        if depth < 0 or character in "?#":
            doi = doi[:at]
            break
    return doi.rstrip(".,;:*_'!")


def merged(rankings: list[list[Work]]) -> list[Work]:
    """Each service's first hit, then each one's second, and so on, with every paper once."""
    works: list[Work] = []
    for work in (work for rank in zip_longest(*rankings) for work in rank if work):
        first, *others = [known for known in works if _same(known, work)] or [work]
        if first is work:
            works.append(work)
        for other in (*others, work):
            first.absorb(other)
        works = [known for known in works if not any(known is other for other in others)]
    return works


def _same(one: Work, other: Work) -> bool:
    if set(one.ids) & set(other.ids):
        return True
    if (one.doi and other.doi) or (one.arxiv and other.arxiv) or not one.title:
        return False
    return letters(one.title) == letters(other.title) and letters(one.family) == letters(other.family)
