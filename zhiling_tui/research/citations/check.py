"""Going through a document and giving each citation its verdict."""

import asyncio
import re

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes.store import Changeset
from zhiling_tui.research.citations import finding
from zhiling_tui.research.citations.files import CitedFiles
from zhiling_tui.research.citations.verdicts import Outcome, Verdict, worst_first
from zhiling_tui.research.scholar.finding import Lookup, look_up
from zhiling_tui.research.scholar.latex import from_latex
from zhiling_tui.research.scholar.work import letters, plain
from zhiling_tui.settings.schema import Settings

DOCUMENT_LIMIT = 2 << 20
MOST_CITATIONS = 500
_PUNCTUATION = re.compile(
    r"[.,;:?!\"“”‘’'*_|()\[\]《》〈〉「」。，；：？！（）—]|\s[-–]+\s"
    r"|(?<=\d{4})\s|\s(?=(?i:doi|arxiv|https?)\b|10\.\d|\d{4})"
)


async def check(changes: Changeset, path: str, settings: Settings) -> list[Verdict]:
    citations = await asyncio.to_thread(_citations, changes, path)
    if len(citations) > MOST_CITATIONS:
        raise Refusal(f"{path} has {len(citations)} citations; the limit is {MOST_CITATIONS}. Split it.")
    ids = [each.id for each in citations if isinstance(each, finding.IdCitation)]
    records = await look_up(settings.scholar, ids) if settings.web_access else {}
    files, verdicts = CitedFiles(changes, path), []
    for each in citations:
        if isinstance(each, finding.FileCitation):
            judged = await files.judge(each)
        elif isinstance(each, finding.IdCitation):
            judged = await asyncio.to_thread(_judge_id, each, records.get(each.id))
        else:
            judged = _judge_loose(each)
        verdicts.append(Verdict(each.line, each.label, *judged))
    return worst_first(verdicts)


def _citations(changes: Changeset, path: str) -> list[finding.Citation]:
    try:
        text = read_text(changes.source(path), DOCUMENT_LIMIT)
    except UserError:
        raise Refusal(
            f"{path} is not Markdown or BibTeX text of at most {DOCUMENT_LIMIT >> 20} MB."
        ) from None
    is_bibtex = path.lower().endswith((".bib", ".bibtex"))
    return finding.in_bibtex(text) if is_bibtex else finding.in_markdown(text)


def _judge_loose(citation: finding.LooseCitation) -> tuple[Outcome, str]:
    if citation.fault == "quotation":
        return "unchecked", tr(
            "To check a quotation, save the PDF and cite its page.", "要核查引文，请保存 PDF 并注明页码。"
        )
    if citation.fault == "broken":
        return "wrong", tr("The entry lacks a comma, a brace or a quote.", "条目缺少逗号、花括号或引号。")
    return "unchecked", tr("It gives no DOI, arXiv id or file.", "没有给出 DOI、arXiv 编号或文件。")


def _judge_id(citation: finding.IdCitation, record: Lookup | None) -> tuple[Outcome, str]:
    if record is None:
        return "unchecked", tr(
            "Web access is off. Switch on agentAllowWebAccess in /settings.",
            "联网已关闭。请在 /settings 中开启 agentAllowWebAccess。",
        )
    work, failures = record.work, "; ".join(record.failures)
    if work is None or not (work.title or work.retracted):
        if failures:
            return "unchecked", tr(f"{failures}. Try again later.", f"{failures}。请稍后重试。")
        if work or record.registered:
            return "unchecked", tr(
                "It exists, but no index has its title.", "编号存在，但各文献库均未收录其标题。"
            )
        return "wrong", tr("No paper has this id.", "查不到此编号对应的论文。")
    found = f"“{work.title}” ({', '.join(filter(None, (work.family, work.year))) or '?'})"
    if work.retracted:
        return "wrong", tr(f"Retracted or withdrawn: {found}.", f"已撤稿：{found}。")
    if not _states(citation.around, work.title):
        if citation.titled:
            return "wrong", tr(f"The id belongs to {found}.", f"此编号对应的是{found}。")
        return "unchecked", tr(
            f"The id belongs to {found}, a title that is not stated here. List it in the references.",
            f"此编号对应{found}，但文中未写明该标题。请列入参考文献。",
        )
    if work.concern:
        return "unchecked", tr(
            f"The title matches, but the publisher has expressed concern about {found}.",
            f"标题一致，但出版方已对{found}发布关注声明。",
        )
    note = f" {failures}." if failures else ""
    return "verified", tr(f"{found}; no retraction recorded.{note}", f"{found}；未见撤稿记录。{note}")


def _states(text: str, title: str) -> bool:
    """Whether the title, with or without its subtitle, stands between punctuation in the text."""
    title, text = (
        from_latex(title).replace("&", " and "),
        from_latex(plain(text[:5000])).replace("&", " and "),
    )
    phrases = [letters(phrase) for phrase in _PUNCTUATION.split(text)]
    main = re.split(r"[:：]", title)[0]
    whole = f"|{'|'.join(filter(None, phrases))}|"
    if re.search(r"\|" + r"\|?".join(letters(title)) + r"\|", whole):
        return True
    # The main title alone will do, but not with another subtitle.
    subtitled = re.search(re.escape(main) + r"\s*[:：]", text, re.IGNORECASE)
    return not subtitled and bool(re.search(r"\|" + r"\|?".join(letters(main)) + r"\|", whole))
