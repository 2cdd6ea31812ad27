"""Ranking passages with SQLite's full-text search. The index is in memory: a home may be on NFS."""

import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

_HANZI = "\u3400-\u9fff\u3040-\u30ff"
_PASSAGE, _MOST_TERMS, _MOST_FROM_A_FILE = 700, 60, 3
_SENTENCE = re.compile(r"(?<=[.!?]) +|(?<=[。！？])|\n")


@dataclass(frozen=True)
class Passage:
    """A few sentences of a document."""

    name: str
    place: str  # such as "p. 3"
    text: str
    doubtful: bool = False


def pieces(text: str) -> list[str]:
    """A page in passages that end with a sentence or a line."""
    found = [""]
    for sentence in _SENTENCE.split(text):
        for at in range(0, len(sentence), _PASSAGE):
            if len(found[-1].encode()) > _PASSAGE:
                found.append("")
            found[-1] += f" {sentence[at : at + _PASSAGE]}"
    return [piece.strip() for piece in found if piece.strip()]


def _words(text: str) -> str:
    """Chinese has no spaces, so each character is a word, and its words are found as phrases."""
    return re.sub(f"[{_HANZI}]", r" \g<0> ", unicodedata.normalize("NFKC", text))


def terms_of(query: str) -> list[str]:
    terms = []
    for run in re.findall(
        f"[{_HANZI}]+|[^\\W_{_HANZI}]+(?:[.-][^\\W_{_HANZI}]+)*", unicodedata.normalize("NFKC", query)
    ):
        terms.append(run)
        if re.match(f"[{_HANZI}]", run):
            terms += [run[at : at + 2] for at in range(len(run) - 1)]
    return list(dict.fromkeys(terms))[:_MOST_TERMS]


class Index:
    """The passages of every document that this process has read. Call it from a thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute(
            "create virtual table words using fts5(text, content='', tokenize='porter unicode61')"
        )
        self._passages: list[Passage | None] = []  # by row; None once its document has changed
        self._rows: dict[str, range] = {}

    def replace(self, name: str, passages: list[Passage]) -> None:
        with self._lock:
            for row in self._rows.get(name, ()):
                if old := self._passages[row]:
                    self._database.execute(
                        "insert into words(words, rowid, text) values('delete', ?, ?)",
                        (row, _words(old.text)),
                    )
                self._passages[row] = None
            self._rows[name] = rows = range(len(self._passages), len(self._passages) + len(passages))
            self._passages += passages
            texts = (_words(passage.text) for passage in passages)
            self._database.executemany(
                "insert into words(rowid, text) values(?, ?)", zip(rows, texts, strict=True)
            )
            self._database.commit()

    def search(self, terms: list[str], names: Iterable[str], most: int) -> list[Passage]:
        """The best first. One long document must not crowd the others out."""
        room = dict.fromkeys(names, _MOST_FROM_A_FILE)
        query = " OR ".join(f'"{_words(term)}"' for term in terms)
        found, spare = list[Passage](), list[Passage]()
        with self._lock:
            for (row,) in self._database.execute(
                "select rowid from words where words match ? order by rank", (query,)
            ):
                if (passage := self._passages[row]) and passage.name in room:
                    room[passage.name] -= 1
                    (found if room[passage.name] >= 0 else spare).append(passage)
                if len(found) == most:
                    break
        return (found + spare)[:most]
