"""The citations of a LaTeX document, across the files that it takes in."""

import posixpath
import re
from collections.abc import Callable, Iterator

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.research.citations.entries import Entries, Entry, citations_of, file_of
from zhiling_tui.research.citations.kinds import Citation, IdCitation, Settled, no_id
from zhiling_tui.research.citations.quotations import quotations_for
from zhiling_tui.research.scholar import bibtex
from zhiling_tui.research.scholar.latex import from_latex
from zhiling_tui.research.scholar.work import ids_in

MOST_FILES = 500
_NOT_TEXT = re.compile(
    r"\\[\\%]|\\(?:url|href)\{[^{}\n]*\}|(?P<gone>%[^\n]*|\\verb\*?(?P<bar>\S).*?(?P=bar)|\\iffalse\b(?s:.*?)\\fi\b"
    r"|\\begin\{(?P<name>verbatim|lstlisting|minted|comment)\}(?s:.*?)\\end\{(?P=name)\}|\\end\{document\}(?s:.*))"
)
_INPUT = re.compile(
    r"\\(?:input|include|subfile)\b\s*(?:\{([^{}]+)\}|([\w./-]+))|\\(?:sub)?import\*?\{([^{}]*)\}\{([^{}]+)\}"
)
_BIBLIOGRAPHY = re.compile(r"\\(?:bibliography|addbibresource)\s*(?:\[[^\]]*\])?\{([^{}]+)\}")
_ARGUMENTS = r"\s*((?:\[[^\]]*\]\s*){0,2})\{([^{}]*)\}"
_CITE = re.compile(
    rf"\\(?!citestyle|setcitestyle|citetext|\w*Declare)[A-Za-z]*(?:[cC]ite(?!s\b)[a-z]*|cquote)\*?{_ARGUMENTS}"
)
_CITES = re.compile(r"\\[A-Za-z]*[cC]ites(?:\([^()]*\)){0,2}((?:(?:\[[^\]]*\]){0,2}\{[^{}]*\})+)")
_BIBITEM = re.compile(
    r"\\bibitem\s*(?:\[[^\]]*\])?\s*\{([^{}]+)\}(.*?)(?=\\bibitem|\\end\{thebib|\Z)", re.DOTALL
)
_BRACED = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"
_QUOTING = re.compile(
    rf"\\(?:enquote|say|textquote|blockquote)\*?{_BRACED}|(cquote(?:\[[^\]]*\]){{0,2}}\{{[^{{}}]*\}}){_BRACED}"
)
_QUOTE_BLOCK = re.compile(r"\\begin\{(quote|quotation|displayquote)\}(.*?)\\end\{\1\}", re.DOTALL)


def in_latex(path: str, read: Callable[[str], str]) -> list[Citation]:
    """`read` gives a file's text by its path in the project, or raises `Refusal`."""
    return _Document(path, read).citations()


class _Document:
    def __init__(self, path: str, read: Callable[[str], str]) -> None:
        self._main, self._read = path, read
        self._texts: dict[str, str] = {}
        self._found: list[Citation] = []
        self._entries = Entries()
        self._bibliographies: set[str] = set()
        self._verdicts_of: dict[str, list[Citation]] = {}  # of each entry, given once it is cited
        self._knows_all_keys = True
        self._take_in(path, read(path))

    def citations(self) -> list[Citation]:
        for path, text in self._texts.items():
            self._read_references(path, text)
        self._knows_all_keys &= bool(self._entries)
        for path, text in self._texts.items():
            self._found += self._cited(_with_plain_quotes(_BIBITEM.sub(_blank, text)), self._where(path))
        return self._found

    def _where(self, path: str) -> str:
        return "" if path == self._main else f"{path}: "

    def _open(self, name: str, ending: str, within: str, line: int) -> tuple[str, str] | None:
        """Beside the main file, as TeX looks, or beside the one that names it."""
        names = [name] if name.endswith(ending) else [name + ending, name]
        for path in (
            posixpath.join(posixpath.dirname(at), each) for at in (self._main, within) for each in names
        ):
            try:
                return posixpath.normpath(path), self._read(posixpath.normpath(path))
            except Refusal:
                continue
        self._knows_all_keys &= ending != ".bib"
        unread = tr("This file is not in the project, or cannot be read.", "此文件不在项目中，或无法读取。")
        self._found.append(Settled(line, self._where(within) + name, "unchecked", unread))
        return None

    def _take_in(self, path: str, text: str) -> None:
        if len(self._texts) >= MOST_FILES:
            raise Refusal(f"{self._main} takes in over {MOST_FILES} files. Check a part of it.")
        self._texts[path] = text = _NOT_TEXT.sub(
            lambda match: _blank(match) if match["gone"] else match[0], text
        )
        for match in _INPUT.finditer(text):
            name = (match[1] or match[2] or posixpath.join(match[3], match[4])).strip()
            found = "#" not in name and self._open(name, ".tex", path, _line(text, match.start()))
            if found and found[0] not in self._texts:
                self._take_in(*found)

    def _read_references(self, path: str, text: str) -> None:
        for match in _BIBLIOGRAPHY.finditer(text):
            for name in match[1].split(","):
                found = self._open(name.strip(), ".bib", path, _line(text, match.start()))
                if found and found[0] not in self._bibliographies:  # chapters may each name it
                    self._bibliographies.add(found[0])
                    self._read_bibtex(*found)
        for item in _BIBITEM.finditer(text):
            key, line, stated = (
                item[1].strip(),
                _line(text, item.start()),
                " ".join(from_latex(item[2]).split()),
            )
            file = re.search(r"(?<![\w./:-])[\w./-]+\.pdf\b", item[2])
            self._found += self._entries.add(Entry(key, line, file[0] if file else ""), self._where(path))
            label = self._where(path) + key
            by_id: list[Citation] = [
                IdCitation(line, f"{label}: {id}", id, stated, True) for _, id in ids_in(item[2])
            ]
            self._verdicts_of.setdefault(key, by_id[:1] or [no_id(line, label)])

    def _read_bibtex(self, path: str, text: str) -> None:
        up = posixpath.relpath(posixpath.dirname(path) or ".", posixpath.dirname(self._main) or ".")
        for entry in bibtex.parse(text):
            file = file_of(entry) and posixpath.normpath(posixpath.join(up, file_of(entry)))
            self._found += self._entries.add(Entry(entry.key, entry.line, file), self._where(path))
            self._verdicts_of.setdefault(entry.key, citations_of(entry, self._where(path)))

    def _cited(self, text: str, where: str) -> Iterator[Citation]:
        for paragraph in re.finditer(r"(?:(?!\n[ \t]*\n(?!\s*“)).)+", text, re.DOTALL):
            cites = [(m.span(), m[1], m[2]) for m in _CITE.finditer(paragraph[0])]
            cites += [
                (m.span(), each[0], each[1])
                for m in _CITES.finditer(paragraph[0])
                for each in re.findall(_ARGUMENTS, m[1])
            ]
            quotations = quotations_for(paragraph[0], [span for span, _, _ in cites])
            for (span, notes, listed), quotes in zip(cites, quotations, strict=True):
                line = _line(text, paragraph.start() + span[0])
                keys = [
                    key
                    for each in listed.split(",")
                    if (key := each.strip()) not in ("", "*") and "#" not in key
                ]
                page = re.search(r"\[(?:pp?\.[~\s]*|第\s*)?(\d{1,6})[^\[]*$", notes)
                for key in [key for key in keys if key not in self._entries and not self._knows_all_keys]:
                    keys.remove(key)
                    unknown = tr(
                        "Its bibliography was not found. Check the main file.",
                        "未找到参考文献库，请检查主文件。",
                    )
                    yield Settled(line, where + key, "unchecked", unknown)
                plain = [
                    from_latex(quote.replace("~", " ").replace("---", "—").replace("--", "-"))
                    for quote in quotes
                ]
                yield from self._entries.cite(keys, line, plain, int(page[1]) if page else None, where)
                yield from (citation for key in keys for citation in self._verdicts_of.pop(key, ()))


def _with_plain_quotes(text: str) -> str:
    def block(match: re.Match[str]) -> str:
        inside = re.sub('[“”"]', "", match[2]).replace("\n\n", "\n\u2060\n")
        cite = re.search(_CITE.pattern + r"\W*$", inside)
        return f"“{inside[: cite.start()]}”{cite[0]}" if cite else f"“{inside}”"

    text = text.replace("``", "“").replace("''", "”").replace('\\"', "")
    text = re.sub(r'“([^“”"]*)"', r"“\1”", text)
    text = _QUOTING.sub(lambda match: f"{match[2] or ''}“{match[1] or match[3] or ''}”", text)
    return _QUOTE_BLOCK.sub(block, text)


def _blank(match: re.Match[str]) -> str:
    """Lines keep their numbers, and a line of comment does not end a paragraph."""
    return "\u2060" + "\n\u2060" * match[0].count("\n")


def _line(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1
