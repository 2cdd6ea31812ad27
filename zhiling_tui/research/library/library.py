"""Keeping the index current, converting only what is new or has changed."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.research.library.files import Document
from zhiling_tui.research.library.index import Index, Passage, pieces
from zhiling_tui.research.office.convert import is_office_file, office_text
from zhiling_tui.research.pdf import doubts
from zhiling_tui.research.pdf.cache import has_unknown_pages, pages
from zhiling_tui.research.pdf.convert import Progress

NOTE_LIMIT = 10 << 20
_LINES_IN_A_PASSAGE = 600  # bytes


@dataclass
class _Indexed:
    stamp: tuple[int, ...]
    problem: str  # for the user; empty if all its text is searched


class Library:
    """The documents that a session has searched."""

    def __init__(self, project: Path) -> None:
        self.index = Index()
        self._project = project
        self._indexed: dict[str, _Indexed] = {}
        self._one_at_a_time = asyncio.Lock()

    async def update(self, documents: list[Document], progress: Callable[[str], Progress]) -> list[str]:
        """Returns the problems of those that cannot be searched in full."""
        async with self._one_at_a_time:
            stale = [each for each in documents if not self._is_current(each)]
            for number, document in enumerate(stale, 1):
                try:
                    passages, problem = await self._read(
                        document, progress(f"{document.name} ({number}/{len(stale)})")
                    )
                except (UserError, OSError) as error:
                    passages, problem = [], explain(error).replace(str(document.source), document.name)
                await asyncio.to_thread(self.index.replace, document.name, passages)
                self._indexed[document.name] = _Indexed(await asyncio.to_thread(document.stamp_now), problem)
        return [problem for each in documents if (problem := self._indexed[each.name].problem)]

    def _is_current(self, document: Document) -> bool:
        return (known := self._indexed.get(document.name)) is not None and known.stamp == document.stamp

    async def _read(self, document: Document, progress: Progress) -> tuple[list[Passage], str]:
        name, source = document.name, document.source
        if is_office_file(name):
            return await asyncio.to_thread(_by_line, name, await office_text(source, name)), ""
        if not name.lower().endswith(".pdf"):
            return await asyncio.to_thread(lambda: _by_line(name, read_text(source, NOTE_LIMIT))), ""
        texts = await pages(document.place, source, high=True, progress=progress, project=self._project)
        return await asyncio.to_thread(_by_page, document, texts)


@cache
def library_of(project: Path) -> Library:
    return Library(project)


def _by_page(document: Document, texts: list[str]) -> tuple[list[Passage], str]:
    unknown = has_unknown_pages(document.place)
    passages = [
        Passage(
            document.name,
            "page unknown" if unknown else f"p. {number}",
            piece,
            bool(doubts.doubt_about(page)),
        )
        for number, page in enumerate(texts, 1)
        for piece in pieces(doubts.without_warnings(page))
    ]
    return passages, doubts.warning_for(document.name, texts) if doubts.has_unread(texts) else ""


def _by_line(name: str, text: str) -> list[Passage]:
    passages, first, part, held = list[Passage](), 1, "", ""
    for number, line in enumerate([*text.split("\n"), "#"], 1):
        if line.startswith("#") or len(held.encode()) > _LINES_IN_A_PASSAGE or not held.strip():
            passages += [Passage(name, f"line {first}{part}", piece) for piece in pieces(held)]
            first, held = number, ""
        if is_office_file(name) and (heading := re.match(r"## ((?:Slide|Sheet) .*)", line)):
            part = f", {heading[1]}"
        held += f"{line}\n"
    return passages
