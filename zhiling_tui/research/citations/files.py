"""Checking a citation of a file in the project."""

import asyncio
import contextlib
import posixpath
from pathlib import Path

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import Refusal, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store import Changeset
from zhiling_tui.research.citations.finding import FileCitation
from zhiling_tui.research.citations.passages import Source
from zhiling_tui.research.citations.verdicts import Outcome
from zhiling_tui.research.pdf.cache import pages
from zhiling_tui.research.pdf.convert import convert
from zhiling_tui.research.pdf.gaps import MISSING_FONT

TEXT_LIMIT = 10 << 20


class CitedFiles:
    """Checks citations of project files. Each file is read once, through the pending changes."""

    def __init__(self, changes: Changeset, document: str) -> None:
        self._changes = changes
        self._folder = posixpath.dirname(document)
        self._read: dict[Path, Source | str] = {}

    async def judge(self, citation: FileCitation) -> tuple[Outcome, str]:
        try:
            place, file = await asyncio.to_thread(self._locate, citation.path)
        except Refusal:
            return "wrong", tr("There is no such file.", "文件不存在。")
        if file is None:
            return "unchecked", tr(
                "The file is outside the project, so it was not read. Copy it into the project.",
                "文件在项目之外，未读取。请将其复制到项目中。",
            )
        paged = citation.path.lower().endswith(".pdf")
        if not citation.span and not citation.quotes:
            return "verified", tr("The file exists; nothing is quoted.", "文件存在；没有引文。")
        if place not in self._read:
            self._read[place] = await _read(place, file, paged)
        source = self._read[place]
        if isinstance(source, str):
            return "unchecked", source
        if citation.unit == ("line" if paged else "page"):
            return "unchecked", tr(
                "Cite a PDF by page, and any other file by line.", "PDF 请按页引用，其他文件请按行引用。"
            )
        return await asyncio.to_thread(_judge, citation, source, paged)

    def _locate(self, path: str) -> tuple[Path, Path | None]:
        """Beside the document, as a link would lead, or else from the project's root."""
        candidates = (path,) if path.startswith("~") else (posixpath.join(self._folder, path), path)
        places = [self._changes.locate(candidate) for candidate in candidates]
        for place in places:
            if place.is_relative_to(self._changes.project):
                with contextlib.suppress(Refusal):
                    return place, self._changes.source(str(place))
        if places[0].is_relative_to(self._changes.project):
            raise Refusal(f"{path} does not exist.")
        return places[0], None


async def _read(place: Path, file: Path, paged: bool) -> Source | str:
    """The file's parts, or why it has none."""
    try:
        if paged:
            parts = await pages(place, file, high=True)
            if len(parts) == 1:  # another program's cache may not mark the pages
                parts = await convert(file, place.name, high=True)
        else:
            parts = (await asyncio.to_thread(read_text, file, TEXT_LIMIT)).removesuffix("\n").split("\n")
    except (UserError, OSError) as error:
        return explain(error).replace(str(file), place.name)
    return await asyncio.to_thread(Source, parts)


def _judge(citation: FileCitation, source: Source, paged: bool) -> tuple[Outcome, str]:
    def at(number: int) -> str:
        return tr(f"p. {number}", f"第 {number} 页") if paged else tr(f"line {number}", f"第 {number} 行")

    total = len(source.parts)
    first, last = citation.span or (1, total)
    if not 1 <= first <= last <= total:
        return "wrong", tr(
            f"No such place: the file ends at {at(total)}.", f"位置不存在：文件只到{at(total)}。"
        )
    if not citation.quotes:
        return "verified", tr("The place exists; nothing is quoted.", "所引位置存在；没有引文。")
    places = [source.find(quote, first, last) for quote in citation.quotes]
    if None not in places:
        where = at(places[0] or first)
        return "verified", tr(f"The quotation stands at {where}.", f"引文见{where}。")
    quote = citation.quotes[places.index(None)]
    short = one_line(quote, 60)
    if elsewhere := source.find(quote, 1, total):
        return "wrong", tr(f"“{short}” stands at {at(elsewhere)}.", f"“{short}”实际在{at(elsewhere)}。")
    if paged and not any(part.strip() for part in source.parts[first - 1 : last]):
        return "unchecked", tr("That page has no text; it may be a scan.", "该页没有文字，可能是扫描页。")
    if any(MISSING_FONT in part for part in source.parts[first - 1 : last]):
        return "unchecked", tr(
            "Some text there cannot be read: the PDF does not embed its font.",
            "该处部分文字无法读取：PDF 没有嵌入所用字体。",
        )
    if near := source.nearest(quote, first, last if paged else last + 5):
        return "wrong", tr(f"The source says: “{near}”", f"原文是：“{near}”")
    return "wrong", tr(f"“{short}” is not in the file.", f"文件中没有“{short}”。")
