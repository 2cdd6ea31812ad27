"""Reading BibTeX as people write it, and adding an entry without touching the rest."""

import re
from dataclasses import dataclass
from itertools import count

from zhiling_tui.research.scholar.latex import from_latex
from zhiling_tui.research.scholar.work import Work, id_of, ids_in, letters

_START = re.compile(r"@[ \t]*(\w+)\s*[{(]\s*(?:([^\s,={}]*)\s*,)?")
_COMMENT = re.compile(r"^[ \t]*%.*", re.MULTILINE)
_FIELD = re.compile(r"[\s,]*([\w.:+-]+)\s*=\s*")
_BARE = re.compile(r"[^\s,#{}()\"]+")
_JOIN = re.compile(r"\s*#\s*")
_END = re.compile(r"[\s,]*[})]")
_MARK = re.compile(r'\\.|[{}"]|\n[ \t]*@\w+\s*[{(]', re.DOTALL)
_NESTING = {"{": 1, "}": -1}
_KINDS = {
    "journal-article": ("article", "journal"),
    "proceedings-article": ("inproceedings", "booktitle"),
    "book-chapter": ("incollection", "booktitle"),
    "book": ("book", "series"),
}


@dataclass
class BibEntry:
    """One entry of a BibTeX file."""

    key: str
    line: int
    fields: dict[str, str]
    complete: bool

    @property
    def ids(self) -> list[str]:
        found = [id_of(self.fields.get(name, "")) for name in ("doi", "eprint")]
        for name in ("url", "journal", "note", "howpublished"):
            found += [id for _, id in ids_in(self.fields.get(name, ""))]
        return list(dict.fromkeys(filter(None, found)))


def parse(text: str) -> list[BibEntry]:
    text = _COMMENT.sub("", text)
    strings: dict[str, str] = {}
    entries, at, line, counted = [], 0, 1, 0
    while start := _START.search(text, at):
        kind, at, fields = start[1].lower(), start.end(), {}
        if kind in ("comment", "preamble"):
            at = _delimited(text, text.find("{", start.start()))[1] if "{" in start[0] else at
            continue
        while field := _FIELD.match(text, at):
            fields[field[1].lower()], at = _value(text, field.end(), strings)
        if kind == "string":
            strings |= fields
        else:
            line, counted = line + text.count("\n", counted, start.start()), start.start()
            entries.append(BibEntry(start[2] or "", line, fields, bool(_END.match(text, at))))
    return entries


def _value(text: str, at: int, strings: dict[str, str]) -> tuple[str, int]:
    value = ""
    while True:
        if text.startswith(("{", '"'), at):
            part, at = _delimited(text, at)
            value += part
        elif bare := _BARE.match(text, at):
            value, at = value + strings.get(bare[0].lower(), bare[0])[:1000], bare.end()
        if not (join := _JOIN.match(text, at)):
            return " ".join(value.split()), at
        at = join.end()


def _delimited(text: str, start: int) -> tuple[str, int]:
    """A value that is never closed ends before the next entry."""
    closer, depth = "}" if text[start] == "{" else '"', 0
    for mark in _MARK.finditer(text, start + 1):
        if mark[0] == closer and depth == 0:
            return text[start + 1 : mark.start()], mark.end()
        if mark[0].startswith("\n"):
            return text[start + 1 : mark.start()], mark.start()
        depth += _NESTING.get(mark[0], 0)
    return text[start + 1 :], len(text)


def key_in(entries: list[BibEntry], work: Work) -> str | None:
    """The key of the entry that already describes this paper."""
    for entry in entries:
        title = letters(from_latex(entry.fields.get("title", "")))
        alike = title and title == letters(work.title) and entry.fields.get("year", work.year) == work.year
        if set(entry.ids) & set(work.ids) or (alike and not entry.ids):
            return entry.key
    return None


def new_key(entries: list[BibEntry], work: Work) -> str:
    word = next((word for word in work.title.split() if len(word) > 3), "")
    family, word = (re.sub(r"[^a-z0-9]", "", letters(part))[:20] for part in (work.family, word))
    stem, taken = f"{family or 'ref'}{letters(work.year)}{word}", {entry.key.lower() for entry in entries}
    return next(key for n in count(1) if (key := stem if n == 1 else f"{stem}-{n}") not in taken)


def entry_for(work: Work, key: str) -> str:
    kind, venue = _KINDS.get(work.kind, ("misc", "howpublished"))
    fields = {
        "author": " and ".join(f"{{{n}}}" if " and " in n else n for n in map(_escaped, work.authors)),
        "title": re.sub(r"(\$[^$]*\$)|(?<![\\\w])(\w+[A-Z]\w*)", _keeping_capitals, _escaped(work.title)),
        venue: _escaped(work.venue),
        "year": _escaped(work.year),
        **{name: _escaped(value) for name, value in work.numbers.items()},
        "doi": re.sub(r"[{}\\]", "", work.doi),
        "eprint": re.sub(r"[{}\\]", "", work.arxiv),
        "archiveprefix": "arXiv" if work.arxiv else "",
        "note": "Retracted" if work.retracted else "",
    }
    if "pages" in fields:
        fields["pages"] = re.sub(r"[-–]+", "--", fields["pages"])
    lines = [f"  {name} = {{{value}}},\n" for name, value in fields.items() if value]
    return f"@{kind}{{{key},\n{''.join(lines)}}}\n"


def _keeping_capitals(match: re.Match[str]) -> str:
    return match[1] or f"{{{match[2]}}}"


def _escaped(text: str) -> str:
    """Text as LaTeX. Maths stays as it is; a brace without its partner would break the file, so all go."""
    depth = 0
    for brace in re.findall(r"\\.|[{}]", text):
        depth += _NESTING.get(brace, 0)
        if depth < 0:
            break
    text = (re.sub(r"\\?[{}]", "", text) if depth else text).rstrip("\\")
    return re.sub(r"(\$[^$%]*\$)|(?<!\\)([&%#_$])", lambda match: match[1] or f"\\{match[2]}", text)
