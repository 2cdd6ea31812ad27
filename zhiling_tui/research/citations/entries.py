"""A document's list of references, by number or by BibTeX key, and citations that point into it."""

import re
from dataclasses import dataclass

from zhiling_tui.base.language import tr
from zhiling_tui.research.citations.kinds import Citation, FileCitation, IdCitation, Settled, no_id
from zhiling_tui.research.scholar import bibtex
from zhiling_tui.research.scholar.latex import from_latex


@dataclass
class Entry:
    """One reference."""

    key: str
    line: int
    file: str = ""  # the PDF or other file that it names
    span: tuple[int, int] | None = None  # in that file


class Entries(dict[str, Entry]):
    """The references of a document, by key."""

    def add(self, entry: Entry, where: str = "") -> list[Citation]:
        """Returns a verdict if its key is taken. `where` names its file, if that is not the document."""
        if (first := self.setdefault(entry.key, entry)) is entry:
            return []
        repeated = tr(
            f"The key is repeated; it is first at line {first.line}.",
            f"编号或键重复，首次出现在第 {first.line} 行。",
        )
        return [Settled(entry.line, where + _label(entry.key), "wrong", repeated)]

    def cite(
        self, keys: list[str], line: int, quotes: list[str], page: int | None, where: str = ""
    ) -> list[Citation]:
        """An entry that is there gets its verdict at its own line, so only a quotation adds one."""
        found: list[Citation] = []
        for key in keys:
            label = where + _label(key)
            if not (entry := self.get(key)):
                near = next((f" ({each}?)" for each in self if each.lower() == key.lower()), "")
                found.append(
                    Settled(
                        line,
                        label,
                        "wrong",
                        tr("No reference has this key.", "参考文献中没有此条目。") + near,
                    )
                )
            elif quotes and entry.file:
                span = entry.span or ((page, page) if page else None)
                found.append(
                    FileCitation(line, label, entry.file, span, "", quotes, via_entry=not entry.span)
                )
        unread = [key for key in keys if key in self and not self[key].file]
        if quotes and unread:
            no_file = tr(
                "Its entry names no PDF, so the quotation was not looked for. Add the file's path to it.",
                "条目没有指明 PDF，因此未查找引文。请在条目中写上文件路径。",
            )
            # It may stand in that one, so the others cannot make it wrong.
            found = [each for each in found if not isinstance(each, FileCitation)]
            found.append(Settled(line, f"{where}{_label(unread[0])} “{quotes[0]}”", "unchecked", no_file))
        return found


def _label(key: str) -> str:
    return f"[{key}]" if key.isdecimal() or key.startswith("^") else key


def file_of(entry: bibtex.BibEntry) -> str:
    """JabRef, Zotero and Mendeley write `description:path:type`, with semicolons between several."""
    for name in ("file", "pdf", "local-url"):
        value = re.sub(r"[{}]|\\(?=[_&%#$])|file://", "", entry.fields.get(name, ""))
        if path := next((part for part in re.split("[:;]", value) if part.lower().endswith(".pdf")), ""):
            return "" if "://" in value else path.strip()
    return ""


def citations_of(entry: bibtex.BibEntry, where: str = "") -> list[Citation]:
    label, fields = where + entry.key, entry.fields
    if not entry.complete:
        broken = tr("The entry lacks a comma, a brace or a quote.", "条目缺少逗号、花括号或引号。")
        return [Settled(entry.line, label, "wrong", broken)]
    title, year = from_latex(fields.get("title", "")), fields.get("year") or fields.get("date", "")
    found: list[Citation] = [
        IdCitation(entry.line, f"{label}: {id}", id, title, bool(title), fields.get("author", ""), year)
        for id in entry.ids
    ]
    return found or [no_id(entry.line, label)]


def in_bibtex(text: str) -> list[Citation]:
    entries = Entries()
    return [
        c
        for each in bibtex.parse(text)
        for c in entries.add(Entry(each.key, each.line)) or citations_of(each)
    ]
