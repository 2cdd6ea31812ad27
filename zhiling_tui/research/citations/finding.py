"""The citations in a Markdown or BibTeX text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal
from urllib.parse import unquote

from markdown_it import MarkdownIt

from zhiling_tui.research.scholar import bibtex
from zhiling_tui.research.scholar.latex import from_latex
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
_QUOTE = re.compile(r'"([^"]+)"|“([^“”]+)”|「([^「」]+)」|『([^『』]+)』|(?<!\w)‘([^‘]+?)’(?!\w)')
_SENTENCE_END = re.compile(r"(?<!\bal)[.!?]\s+[A-Z]|[。！？]\s*\w")
_REFERENCES = re.compile(r"references|bibliography|sources|works cited|参考文献|参考资料|文献列表", re.I)
_NUMBERED = re.compile(r"\[\^?[\w-]+\][:\s]")
_URL = re.compile(r"https?://[^\s<>)\]]+")


@dataclass
class FileCitation:
    """A citation of a file, perhaps with a place in it and quotations."""

    line: int
    label: str
    path: str
    span: tuple[int, int] | None  # pages of a PDF, lines of any other file
    unit: str = ""  # "page" or "line", if the citation says so
    quotes: list[str] = field(default_factory=list)


@dataclass
class IdCitation:
    """A citation of a paper by its DOI or arXiv id."""

    line: int
    label: str
    id: str
    around: str  # the text in which the title would stand
    titled: bool  # whether it must


@dataclass
class LooseCitation:
    """A reference without an id, a broken BibTeX entry, or a quotation whose source is only an id."""

    line: int
    label: str
    fault: Literal["no id", "broken", "quotation"] = "no id"


Citation = FileCitation | IdCitation | LooseCitation


@dataclass
class _Block:
    line: int
    text: str
    quoted: bool
    reference: bool


def in_bibtex(text: str) -> list[Citation]:
    found: list[Citation] = []
    for entry in bibtex.parse(text):
        title = from_latex(entry.fields.get("title", ""))
        if entry.complete and entry.ids:
            found += [
                IdCitation(entry.line, f"{entry.key}: {id}", id, title, bool(title)) for id in entry.ids
            ]
        else:
            found.append(LooseCitation(entry.line, entry.key, "no id" if entry.complete else "broken"))
    return found


def in_markdown(text: str) -> list[Citation]:
    found: list[Citation] = []
    for block in _blocks(text):
        here: list[Citation] = [*_files(block), *_ids(block)]
        if not block.reference and not any(isinstance(each, FileCitation) for each in here):
            here += _quotations_by_id(block)
        if not here and block.reference:
            here = [LooseCitation(block.line, block.text)]
        elif not here:
            here = [LooseCitation(_line(block, url.start()), url[0]) for url in _URL.finditer(block.text)]
        found += here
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
    tokens, quoted, references = parser.parse(text), 0, ""
    for before, token in pairwise(tokens):
        if before.type == "blockquote_open":
            quoted += 1
        elif before.type == "blockquote_close":
            quoted -= 1
        if token.type != "inline" or not token.map:
            continue
        line, content = token.map[0] + 1, token.content
        if before.type == "heading_open":
            if _REFERENCES.fullmatch(content.strip("0123456789.、:：* ")):
                references = before.tag
            elif before.tag <= references:
                references = ""
        elif before.type in ("td_open", "th_open") and blocks and blocks[-1].line == line:
            blocks[-1].text += f" | {content}"
        elif blocks and blocks[-1].quoted and _BRACKETS.fullmatch(content.strip("—–-. ")):
            blocks[-1].text += f" {content}"  # the source, below its block quote
        else:
            for part in re.split(r"\n(?=\[\^?[\w-]+\][:\s])", content):
                listed = bool(references) or bool(_NUMBERED.match(part) and any(ids_in(part)))
                blocks.append(_Block(line, part, quoted > 0, listed and before.type != "th_open"))
                line += part.count("\n") + 1
    return blocks


def _line(block: _Block, at: int) -> int:
    return block.line + block.text.count("\n", 0, at)


def _files(block: _Block) -> Iterator[FileCitation]:
    text, done = block.text.replace("\n", " "), 0
    places = list(_file_places(text))
    for index, (start, end, match) in enumerate(places):
        quotes = [] if block.reference else _quotes_before(text[done:start], block.quoted)
        done = max(done, end)
        limit = places[index + 1][0] if index + 1 < len(places) else len(text)
        after = _QUOTE.search(text, done, limit)
        if (
            after
            and not block.reference
            and re.fullmatch(r"[^.。]{0,30}[:：]\s*|\s*\|\s*", text[done : after.start()])
        ):
            quotes, done = [*quotes, after[0][1:-1]], after.end()
        span = (int(match["first"]), int(match["last"] or match["first"])) if match["first"] else None
        said = (match["zh"] or match["unit"] or " ")[0].lower()
        unit = "page" if said in "p页" else "line" if said in "l行" else ""
        yield FileCitation(_line(block, start), match[0].strip(), match["path"], span, unit, quotes)


def _file_places(text: str) -> list[tuple[int, int, re.Match[str]]]:
    places = []
    for group in _BRACKETS.finditer(text):
        if text[group.start() - 1 : group.start()] == "!" and group["target"]:  # a picture
            continue
        inside = next(part for part in group.groups() if part is not None)
        matches = [*filter(None, map(_file, re.split(r"[;；]", inside)))]
        if group["target"] and (linked := _file(unquote(group["target"]))):
            paged = [match for match in matches if match["first"]]
            matches = paged if paged and not linked["first"] else [linked]
        places += [(group.start(), group.end(), match) for match in matches]
    taken = {at for start, end, _ in places for at in range(start, end)}
    for match in _BARE.finditer(text):
        if match.start() not in taken:
            places.append((match.start(), match.end(), match))
    return sorted(places, key=lambda place: place[0])


def _file(text: str) -> re.Match[str] | None:
    match = _IN_BRACKETS.fullmatch(text)
    if not match or "://" in text or any(ids_in(match["path"])):
        return None
    return match if match["first"] or match["path"].lower().endswith(".pdf") else None


def _quotes_before(text: str, block_quote: bool) -> list[str]:
    """The quotations in the sentence that the citation ends, or the whole of a block quote."""
    if block_quote and not _QUOTE.match(text.strip()) and any(map(str.isalnum, text)):
        return [text.strip(" —–-")]
    quotes: list[str] = []
    end = len(text)
    for match in reversed(list(_QUOTE.finditer(text))):
        if not block_quote and _SENTENCE_END.search(text[match.end() - 2 : end].replace(match[0][-1], "", 1)):
            break
        quotes.insert(0, match[0][1:-1])
        end = match.start()
    return quotes


def _quotations_by_id(block: _Block) -> Iterator[LooseCitation]:
    done = 0
    for at, _ in ids_in(block.text):
        for quote in _quotes_before(block.text[done:at], block.quoted):
            yield LooseCitation(_line(block, at), f"“{quote}”", "quotation")
        done = at


def _ids(block: _Block) -> Iterator[IdCitation]:
    for id, at in {id: at for at, id in ids_in(block.text)}.items():
        yield IdCitation(_line(block, at), id, id, block.text, block.reference)
