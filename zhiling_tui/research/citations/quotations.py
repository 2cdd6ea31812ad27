"""Which citation each quotation of a paragraph belongs to. It may stand before its citation or after it."""

import re

QUOTE = re.compile(r'"([^"]+)"|“([^“”]+)”|「([^「」]+)」|『([^『』]+)』|(?<!\w)‘([^‘]+?)’(?!\w)')
_SENTENCE_END = re.compile(r"(?<!\bal)(?<!\b[a-zA-Z])[.!?]\s+[A-Z“\"]|[。！？]\s*[\w“\"「]")
_NOTHING_BETWEEN = re.compile(r"(?:\W|</?sup>|see|cf|见|参见)*")
Span = tuple[int, int]


def quotations_for(text: str, marks: list[Span], is_block_quote: bool = False) -> list[list[str]]:
    """For each citation at these places, in order. Those at one place share their quotations."""
    places = sorted(set(marks))
    found: dict[Span, list[str]] = {place: [] for place in places}
    for start, end in places:  # so that a link's title or a page's "p." is no quotation and no sentence end
        text = text[:start] + "\0" * (end - start) + text[end:]
    if (
        is_block_quote
        and places
        and not QUOTE.match(text.strip())
        and any(map(str.isalnum, text[: places[-1][0]]))
    ):
        for (_, done), place in zip([(0, 0), *places], places, strict=False):
            words = " ".join(text[done : place[0]].split()).strip(" —–-.。")
            found[place] += [words] if any(map(str.isalnum, words)) else []
        return [found[mark] for mark in marks]
    quotes = list(QUOTE.finditer(text))
    masked = QUOTE.sub(lambda quote: "“" + "\0" * (len(quote[0]) - 2) + "”", text)
    closing: set[Span] = set()  # citations that follow their quotation directly
    for quote in quotes:
        before = next((place for place in reversed(places) if place[1] <= quote.start()), None)
        after = next((place for place in places if place[0] >= quote.end()), None)
        if before and _SENTENCE_END.search(masked[before[1] : quote.start() + 1]):
            before = None
        between = masked[quote.end() : after[0]] if after else ""
        if after and _NOTHING_BETWEEN.fullmatch(between) and "“" not in between:
            # In `[a] says "x", [b] says "y"`, a comma ends the clause.
            if not (before and before not in closing and re.search("[,，;；。]", between)):
                before = None
                closing.add(after)
        elif after and (_SENTENCE_END.search(f"word{quote[0][-2]}{between}") and not is_block_quote):
            after = None
        if owner := (after if after and before in closing else before or after):
            found[owner].append(" ".join(re.sub(r"[\[(]?\0+[\])]?", " … ", quote[0][1:-1]).split()))
    return [found[mark] for mark in marks]
