"""Comparing what a reference states with the record that its id leads to."""

import re

from zhiling_tui.base.language import tr
from zhiling_tui.research.citations.kinds import IdCitation
from zhiling_tui.research.citations.verdicts import Outcome
from zhiling_tui.research.scholar.finding import Lookup
from zhiling_tui.research.scholar.latex import from_latex
from zhiling_tui.research.scholar.work import Work, letters, plain

_PUNCTUATION = re.compile(
    r"[.,;:?!\"“”‘’'*_|()\[\]《》〈〉「」。，；：？！（）—]|\s[-–]+\s"
    r"|(?<=\d{4})\s|\s(?=(?i:doi|arxiv|https?)\b|10\.\d|\d{4})"
)
_LINKS = re.compile(r"(?i)(https?://|doi:?\s*|arxiv:?\s*|\b10\.\d{4,9}/)\S+|[\[(]\d{4}-\d\d-\d\d[\])]")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "o", "ł": "l", "đ": "d"})


def judge_id(citation: IdCitation, record: Lookup | None) -> tuple[Outcome, str]:
    if record is None:
        return "unchecked", tr(
            "Web access is off. Switch it on in /settings.",
            "联网已关闭。请在 /settings 中开启。",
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
    if differs := _compare(citation, work, found):
        return differs
    note = f" {failures}." if failures else ""
    return "verified", tr(f"{found}; no retraction recorded.{note}", f"{found}；未见撤稿记录。{note}")


def _compare(citation: IdCitation, work: Work, found: str) -> tuple[Outcome, str] | None:
    """A verdict, if the stated first author or year is not the record's."""
    authors, years = citation.authors, [citation.year[:4]] if citation.year[:4].isdecimal() else []
    if authors is None:
        text = plain(_LINKS.sub(" ", citation.around[:5000]))
        words = re.findall(r"\w+", from_latex(work.title))[:3]
        before = re.split(r"\W*(?:and\W+)?".join(map(re.escape, words)), text, maxsplit=1, flags=re.I)
        authors = (
            re.sub(r"^\W*\^?\w+[\]］】]:?|\d+", "", before[0]) if len(before) > 1 and citation.titled else ""
        )
        years = [
            year
            for year in re.findall(r"(?<![\d-])(?:1[89]|20)\d\d(?![\d-])", text)
            if year not in work.title
        ]
    first = re.split(r",|，|、|;|&| and |\bet al\b", from_latex(authors))[0].strip(' .(*["“')
    if letters(first) and letters(work.family) and not _is_same_person(first, work.authors[0]):
        if letters(first).isascii() != letters(work.family).isascii():
            return "unchecked", tr(
                f"The title matches {found}, but names in two scripts cannot be compared.",
                f"标题与{found}一致，但作者姓名的文字不同，无法比较。",
            )
        return "wrong", tr(f"The first author is not {first}: {found}.", f"第一作者不是 {first}：{found}。")
    if years and work.year.isdecimal() and work.year not in years and citation.titled:
        later = int(years[0]) - int(work.year)
        if abs(later) == 1 or (later > 0 and citation.id.startswith("arXiv")):
            return "unchecked", tr(
                f"The year {years[0]} is not the record's, though it may be that of print: {found}.",
                f"年份 {years[0]} 与记录不同，但可能是正式出版的年份：{found}。",
            )
        return "wrong", tr(f"The year is not {years[0]}: {found}.", f"年份不是 {years[0]}：{found}。")
    return None


def _is_same_person(stated: str, recorded: str) -> bool:
    """With no comma in the record, which name is the family's is not known."""

    def names(text: str) -> set[str]:
        spellings = (text, text.lower().translate(_UMLAUTS))
        parts = (part for spelling in spellings for part in (spelling, *re.split(r"[\s.-]+", spelling)))
        return {name for part in parts if len(name := letters(part)) > 1 or not name.isascii()}

    family = recorded.partition(",")[0]
    return bool(names(stated) & names(family)) or (
        not family.isascii() and letters(stated).startswith(letters(family))
    )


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
