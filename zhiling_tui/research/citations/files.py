"""Checking a citation of a file in the project."""

import asyncio
import contextlib
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import Refusal, UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store import Changeset
from zhiling_tui.research.citations.kinds import FileCitation
from zhiling_tui.research.citations.passages import Source
from zhiling_tui.research.citations.verdicts import Outcome
from zhiling_tui.research.office.convert import is_office_file, office_text
from zhiling_tui.research.pdf import doubts
from zhiling_tui.research.pdf.cache import has_unknown_pages, pages
from zhiling_tui.research.pdf.convert import convert

TEXT_LIMIT = 10 << 20
_SYMBOL = re.compile("[<>=+±×^_\u0370-\u03ff\u2190-\u22ff]")


class CitedFiles:
    """Checks citations of project files. Each file is read once, through the pending changes."""

    def __init__(self, changes: Changeset, document: str) -> None:
        self._changes = changes
        self._folder = posixpath.dirname(document)
        self._read: dict[Path, _File | str] = {}
        self._as_stored: dict[Path, _File] = {}  # a PDF's text in the order of the file

    async def judge(self, citation: FileCitation) -> tuple[Outcome, str]:
        try:
            place, file = await asyncio.to_thread(self._locate, citation.path)
        except Refusal:
            if citation.via_entry:
                missing = one_line(citation.path)
                return "unchecked", tr(
                    f"Its entry names {missing}, which is not here.", f"条目所指的 {missing} 不存在。"
                )
            return "wrong", tr("There is no such file.", "文件不存在。")
        if file is None:
            return "unchecked", tr(
                "The file is outside the project, so it was not read. Copy it into the project.",
                "文件在项目之外，未读取。请将其复制到项目中。",
            )
        paged = citation.path.lower().endswith(".pdf")
        if not citation.span and not citation.quotes:
            return "exists", tr("The file exists; nothing is quoted.", "文件存在；没有引文。")
        if place not in self._read:
            self._read[place] = await _read(place, file, paged)
        source = self._read[place]
        if isinstance(source, str):
            return "unchecked", source
        if citation.unit == ("line" if paged else "page"):
            return "unchecked", tr(
                "Cite a PDF by page, and any other file by line.", "PDF 请按页引用，其他文件请按行引用。"
            )
        outcome, detail = await asyncio.to_thread(_judge, citation, source)
        if outcome == "wrong" and paged and citation.quotes:  # our reading order may be what is wrong
            if place not in self._as_stored:
                self._as_stored[place] = _File([], paged)
                with contextlib.suppress(UserError):
                    self._as_stored[place] = _File(
                        await convert(file, place.name, high=False, ocr=False), paged
                    )
            # It has no marks for powers and indexes, so it must not vouch for digits.
            if not any(map(str.isdigit, "".join(citation.quotes))):
                second = await asyncio.to_thread(_judge, citation, self._as_stored[place])
                return second if second[0] == "verified" else (outcome, detail)
        return outcome, detail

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


@dataclass
class _File:
    """A cited file's pages or lines."""

    parts: list[str]
    paged: bool

    @cached_property
    def sure(self) -> Source:
        """A symbol that was guessed from its shape matches nothing here."""
        return Source([doubts.GUESS.sub("\ufffd", self._text(part)) for part in self.parts], self.paged)

    @cached_property
    def guessed(self) -> Source:
        return Source([self._text(part) for part in self.parts], self.paged)

    def _text(self, part: str) -> str:
        return doubts.without_warnings(part) if self.paged else part

    def place(self, number: int) -> str:
        if self.paged:
            return tr(f"p. {number}", f"第 {number} 页")
        return tr(f"line {number}", f"第 {number} 行")


async def _read(place: Path, file: Path, paged: bool) -> _File | str:
    """The file's parts, or why it has none."""
    try:
        if paged and await asyncio.to_thread(has_unknown_pages, place):
            return _File(await convert(file, place.name, high=True), paged)
        if paged:
            return _File(await pages(place, file, high=True), paged)
        if is_office_file(place.name):
            return _File((await office_text(file, place.name)).split("\n"), paged)
        return _File(
            (await asyncio.to_thread(read_text, file, TEXT_LIMIT)).removesuffix("\n").split("\n"), paged
        )
    except (UserError, Refusal, OSError) as error:
        return explain(error).replace(str(file), place.name)


def _judge(citation: FileCitation, file: _File) -> tuple[Outcome, str]:
    total = len(file.parts)
    first, last = (1, total) if citation.via_entry else citation.span or (1, total)
    if not 1 <= first <= last <= total:
        end = file.place(total)
        return "wrong", tr(f"No such place: the file ends at {end}.", f"位置不存在：文件只到{end}。")
    if not citation.quotes:
        return "exists", tr("The place exists; nothing is quoted.", "所引位置存在；没有引文。")
    places = [file.sure.find(quote, first, last) for quote in citation.quotes]
    if None in places:
        missed = [
            _missing(q, file, first, last) for q, at in zip(citation.quotes, places, strict=True) if not at
        ]
        return max(missed, key=lambda verdict: verdict[0] == "wrong")
    where = file.place(number := places[0] or first)
    if citation.via_entry and citation.span and not _is_page(citation.span[0], number, file.parts):
        cited = citation.span[0]
        return "unchecked", tr(
            f"The quotation stands at {where} of the file, which does not seem to be page {cited}.",
            f"引文见文件{where}，但它似乎不是所引的第 {cited} 页。",
        )
    by_ocr = tr(" That page was read by OCR.", "该页文字由 OCR 识别。") * (
        doubts.OCR in file.parts[number - 1]
    )
    return "verified", tr(f"The quotation stands at {where}.", f"引文见{where}。") + by_ocr


def _is_page(cited: int, number: int, parts: list[str]) -> bool:
    """By the count of the file's pages, or by the number that is printed at its head or foot."""
    text = doubts.without_warnings(parts[number - 1]).strip()
    return cited == number or bool(
        re.search(rf"(?<![\w.–-]){cited}(?![\w.–-])", f"{text[:200]} {text[-200:]}")
    )


def _missing(quote: str, file: _File, first: int, last: int) -> tuple[Outcome, str]:
    short = one_line(quote, 60)
    if at := file.guessed.find(quote, first, last):
        return "unchecked", tr(
            f"The words stand at {file.place(at)}, but its symbols there are guessed from their shapes.",
            f"文字见{file.place(at)}，但其中的符号是按字形推测的。",
        )
    near = file.guessed.nearest(quote, first, last if file.paged else last + 5)
    parts = file.parts[first - 1 : last] if file.paged else []
    if not any(map(str.strip, parts or "x")):
        return "unchecked", tr("That page has no text; it may be a scan.", "该页没有文字，可能是扫描页。")
    # A few doubtful symbols cannot hide a sentence of plain words.
    has_symbols = re.search("[⟦\ufffd]", near) or _SYMBOL.search(quote)
    if cause := next(
        (
            doubts.doubt_about(p)
            for p in parts
            if doubts.doubt_about(p) and (has_symbols or doubts.SYMBOLS not in p)
        ),
        "",
    ):
        reads = tr(f" It reads: “{near}”", f"读到的是：“{near}”") * bool(near)
        return "unchecked", tr(
            f"The text there cannot be trusted: {cause}.", f"该处文字不可靠：{cause}。"
        ) + reads
    if at := file.guessed.find(quote, 1, len(file.parts)):
        return "wrong", tr(f"“{short}” stands at {file.place(at)}.", f"“{short}”实际在{file.place(at)}。")
    if near:
        return "wrong", tr(f"The source says: “{near}”", f"原文是：“{near}”")
    return "wrong", tr(f"“{short}” is not in the file.", f"文件中没有“{short}”。")
