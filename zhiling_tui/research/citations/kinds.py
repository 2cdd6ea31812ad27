"""The kinds of citation that a document can hold."""

from dataclasses import dataclass, field

from zhiling_tui.base.language import tr
from zhiling_tui.research.citations.verdicts import Outcome


@dataclass
class FileCitation:
    """A citation of a file, perhaps with a place in it and quotations."""

    line: int
    label: str
    path: str
    span: tuple[int, int] | None  # pages of a PDF, lines of any other file
    unit: str = ""  # "page" or "line", if the citation says so
    quotes: list[str] = field(default_factory=list)
    via_entry: bool = False  # a reference names the file, so a page is the printed one


@dataclass
class IdCitation:
    """A citation of a paper by its DOI or arXiv id."""

    line: int
    label: str
    id: str
    around: str  # the text in which the title would stand
    titled: bool  # whether it must
    authors: str | None = None  # as stated; None where they stand in `around`, with the year
    year: str = ""


@dataclass
class Settled:
    """A citation whose verdict needs no source, such as a key that no entry has."""

    line: int
    label: str
    outcome: Outcome
    detail: str


Citation = FileCitation | IdCitation | Settled


def no_id(line: int, label: str) -> Settled:
    detail = tr("It gives no DOI, arXiv id or file.", "没有给出 DOI、arXiv 编号或文件。")
    return Settled(line, label, "unchecked", detail)


def quoted_without_file(line: int, quotes: list[str]) -> list[Settled]:
    detail = tr(
        "To check a quotation, save the PDF and cite its page.", "要核查引文，请保存 PDF 并注明页码。"
    )
    return [Settled(line, f"“{quote}”", "unchecked", detail) for quote in quotes]
