"""The citations in a Markdown text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from urllib.parse import unquote

from markdown_it import MarkdownIt

from zhiling_tui.research.citations.entries import Entries, Entry
from zhiling_tui.research.citations.kinds import (
    Citation,
    FileCitation,
    IdCitation,
    no_id,
    quoted_without_file,
)
from zhiling_tui.research.citations.quotations import QUOTE, quotations_for
from zhiling_tui.research.scholar.work import ids_in

_RANGE = r"(?P<first>\d{1,9})(?:\s*(?:--?|[–—~～至])\s*L?(?P<last>\d{1,9}))?"
_PLACE = rf"(?:[,，]?\s*(?P<unit>pp?\.?|pages?|lines?|ll?\.|第)\s*|[:：]|#page=|#L){_RANGE}\s*(?P<zh>[页行])?"
_LEAD = r"(?:(?:see also|see|cf\.|source:|from)\s+|(?:参见|详见|见|来源：)\s*)?"
_EXTENSION = r"\.[a-z][a-z0-9]{0,7}"
_IN_BRACKETS = re.compile(
    rf"\s*{_LEAD}[`<]?(?P<path>[^`<>]{{1,300}}?{_EXTENSION})`?(?:{_PLACE}(?P<rest>[,，].*)?)?[`>]?\s*", re.I
)
_BARE = re.compile(rf"(?<![\w./:-])(?P<path>[\w./-]{{1,300}}\.pdf)`?{_PLACE}", re.I)
_BRACKETS = re.compile(
    r"\[(?P<label>[^\[\]]{0,400})\]\((?P<target>(?:[^()]|\([^()]*\)){1,400})\)"
    r"|\[([^\[\]]{1,400})\]|\(([^()\[\]]{1,400})\)|（([^（）]{1,400})）|【([^【】]{1,400})】"
)
_REFERENCES = re.compile(r"references|bibliography|sources|works cited|参考文献|参考资料|文献列表", re.I)
_ENTRY = re.compile(r"[\[［【]\s*(\^[\w-]+|\d{1,4})\s*[\]］】]:?")
_NUMBERS = re.compile(
    r"(?<![A-Za-z0-9_`!])[\[［【](?P<keys>[1-9]\d{0,3}(?:\s*[,，\-–~]\s*\d{1,4})*)"
    r"(?:[,，]\s*(?:pp?\.|第)\s*(?P<page>\d{1,6})[^\]］】]{0,12})?[\]］】](?!\()(?P<gb_page>\d{1,5}(?![\d.年%]))?"
    r"|(?<=[A-Za-z]{4})\[(?P<glued>[1-9]\d{0,2})\](?=[.,;，。]?(?:\s|$))|\[(?P<note>\^[\w-]+)\]"
)
_AUTHOR_AND_YEAR = re.compile(
    r"[(（][^()（）]{0,60}(?:19|20)\d\d[a-z]?(?:[,，:][^()（）]{1,20})?[)）]|\[@[^\]]+\]"
)
_URL = re.compile(r"https?://[^\s<>)\]]+")
_CODE = re.compile(r"`[^`]*`|\$[^$]*\$")


@dataclass
class _Block:
    line: int
    text: str
    quoted: bool
    reference: bool
    key: str = ""  # of a numbered reference or a footnote

    def line_at(self, at: int) -> int:
        return self.line + self.text.count("\n", 0, at)


@dataclass
class _Mark:
    """Where a citation stands in a block, and what it becomes with its quotations."""

    start: int
    end: int
    cite: Callable[[list[str]], list[Citation]]


def in_markdown(text: str) -> list[Citation]:
    blocks, entries = _blocks(text), Entries()
    found: list[Citation] = []
    for block in blocks:
        if block.key:
            found += entries.add(Entry(block.key, block.line, *_file_of(block)))
    for block in blocks:
        marks = list(_file_marks(block))
        here: list[Citation] = [*_ids(block)]
        if block.reference:
            here += [citation for mark in marks for citation in mark.cite([])]
            found += here or [no_id(block.line, block.text)]
            continue
        marks = sorted([*marks, *_other_marks(block, entries, marks)], key=lambda mark: mark.start)
        quotations = quotations_for(block.text, [(mark.start, mark.end) for mark in marks], block.quoted)
        here += [
            citation for mark, quotes in zip(marks, quotations, strict=True) for citation in mark.cite(quotes)
        ]
        found += here or [no_id(block.line_at(url.start()), url[0]) for url in _URL.finditer(block.text)]
    titled = {each.id for each in found if isinstance(each, IdCitation) and each.titled}
    # An id in the running text is judged at its entry in the references.
    found = [
        each for each in found if not isinstance(each, IdCitation) or each.titled or each.id not in titled
    ]
    return sorted(found, key=lambda each: each.line)


def _blocks(text: str) -> list[_Block]:
    """Paragraphs, list items and table rows; not code. In the references, each numbered line."""
    blocks: list[_Block] = []
    parser = MarkdownIt().enable("table").disable(["reference", "inline", "html_block"])
    tokens, quoted, references, number = parser.parse(text), 0, "", ""
    for before, token in pairwise(tokens):
        quoted += {"blockquote_open": 1, "blockquote_close": -1}.get(before.type, 0)
        number = before.info if before.type == "list_item_open" else number
        if token.type != "inline" or not token.map:
            continue
        line, content = token.map[0] + 1, token.content
        title, _, rest = content.partition("\n")
        if before.type in ("heading_open", "paragraph_open") and _REFERENCES.fullmatch(
            title.strip("0123456789.、:：* ")
        ):
            references, line, content = min(before.tag, "h6"), line + 1, rest
        if before.type == "heading_open":
            references = "" if content and before.tag <= references else references
        elif before.type in ("td_open", "th_open") and blocks and blocks[-1].line == line:
            blocks[-1].text += f" | {content}"
        elif blocks and blocks[-1].quoted and _BRACKETS.fullmatch(content.strip("—–-. ")):
            blocks[-1].text += f" {content}"  # the source, below its block quote
        elif quoted and blocks and blocks[-1].text.endswith((":", "：")) and not _BRACKETS.search(content):
            blocks[-1].text += (
                f" {content}" if QUOTE.fullmatch(content) else f" “{QUOTE.sub(_unquoted, content)}”"
            )
        elif content:
            for part in re.split(rf"\n(?={_ENTRY.pattern.replace('(', '(?:')})", content):
                key = entry[1] if (entry := _ENTRY.match(part)) else ""
                listed = bool(references) or bool(key and _is_entry(part))
                key = (key or number) * listed
                blocks.append(_Block(line, part, quoted > 0, listed and before.type != "th_open", key))
                line, number = line + part.count("\n") + 1, ""
    return blocks


def _unquoted(quote: re.Match[str]) -> str:
    return quote[0][1:-1]


def _is_entry(text: str) -> bool:
    """Whether a line that starts with a number is a reference, though no heading says so."""
    is_bibliographic = re.search(r"\[[A-Z]{1,2}(/OL)?\]|\.pdf|[ (，,](19|20)\d\d[.,，)]", text) or any(
        ids_in(text)
    )
    return text.startswith("[^") or bool(is_bibliographic and not re.match(r"\S+\s*[^.。]{0,12}[“\"]", text))


def _file_of(block: _Block) -> tuple[str, tuple[int, int] | None]:
    """The file that a reference names, with its pages."""
    if places := _file_places(block.text):
        return places[0][2]["path"], _span(places[0][2])
    bare = re.search(r"(?<![\w./:-])[\w./-]{1,300}\.pdf\b", _URL.sub("", block.text))
    return bare[0] if bare else "", None


def _span(match: re.Match[str]) -> tuple[int, int] | None:
    return (int(match["first"]), int(match["last"] or match["first"])) if match["first"] else None


def _file_marks(block: _Block) -> Iterator[_Mark]:
    def cite(line: int, match: re.Match[str], quotes: list[str]) -> list[Citation]:
        said = (match["zh"] or match["unit"] or " ")[0].lower()
        unit = "page" if said in "p页" else "line" if said in "l行" else ""
        return [FileCitation(line, match[0].strip(), match["path"], _span(match), unit, quotes)]

    for start, end, match in _file_places(block.text.replace("\n", " ")):
        yield _Mark(start, end, partial(cite, block.line_at(start), match))


def _other_marks(block: _Block, entries: Entries, files: list[_Mark]) -> Iterator[_Mark]:
    """Numbers, ids, and authors with years."""

    def without_file(at: int, quotes: list[str]) -> list[Citation]:
        return [*quoted_without_file(block.line_at(at), quotes)]

    def numbered(match: re.Match[str], quotes: list[str]) -> list[Citation]:
        keys = _keys(match["keys"] or match["glued"]) if not match["note"] else [match["note"]]
        # With no list, or far beyond it, brackets more likely hold an index or an interval.
        if not quotes and (not entries or (len(keys) > 1 and sum(key not in entries for key in keys) > 3)):
            return []
        page = match["page"] or match["gb_page"]
        return entries.cite(keys, block.line_at(match.start()), quotes, int(page) if page else None)

    text = _CODE.sub(lambda code: " " * len(code[0]), block.text)
    marks = [_Mark(*match.span(), partial(numbered, match)) for match in _NUMBERS.finditer(text)]
    if not (files or marks):
        spans = [(at, at + len(id)) for at, id in ids_in(text)] or [
            m.span() for m in _AUTHOR_AND_YEAR.finditer(text)
        ]
        marks = [_Mark(start, end, partial(without_file, start)) for start, end in spans]
    return (mark for mark in marks if not any(file.start <= mark.start < file.end for file in files))


def _keys(numbers: str) -> list[str]:
    ranges = re.findall(r"(\d+)(?:\s*[-–~]\s*(\d+))?", numbers)
    return [
        str(n)
        for first, last in ranges
        for n in range(int(first), min(int(last or first), int(first) + 99) + 1)
    ]


def _file_places(text: str) -> list[tuple[int, int, re.Match[str]]]:
    places = []
    for group in _BRACKETS.finditer(text):
        if text[group.start() - 1 : group.start()] == "!" and group["target"]:  # a picture
            continue
        inside = next(part for part in group.groups() if part is not None)
        matches = [*filter(None, map(_file, re.split(r"[;；]", inside)))]
        if group["target"] and (
            linked := _file(unquote(re.sub(r'#(?!page=|L\d).*| ".*', "", group["target"])), linked=True)
        ):
            paged = [match for match in matches if match["first"]]
            matches = paged if paged and not linked["first"] else [linked]
        places += [(group.start(), group.end(), match) for match in matches]
    taken = {at for start, end, _ in places for at in range(start, end)}
    for match in _BARE.finditer(text):
        if match.start() not in taken:
            places.append((match.start(), match.end(), match))
    return sorted(places, key=lambda place: place[0])


def _file(text: str, linked: bool = False) -> re.Match[str] | None:
    match = _IN_BRACKETS.fullmatch(text)
    if not match or "://" in text or text.startswith("mailto:") or any(ids_in(match["path"])):
        return None
    return match if linked or match["first"] or match["path"].lower().endswith(".pdf") else None


def _ids(block: _Block) -> Iterator[IdCitation]:
    for id, at in {id: at for at, id in ids_in(block.text)}.items():
        yield IdCitation(block.line_at(at), id, id, block.text, block.reference)
