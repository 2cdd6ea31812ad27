"""Finding a quotation in its source. Layout may differ; words and numbers may not."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cached_property
from itertools import accumulate

_MARKUP = re.compile(r"<!--.{0,200}?-->|</?(?:br|sup|sub|b|i|u|em|strong)\s*/?>")
_RAISED = re.compile("[⁻⁰¹²³⁴-⁹]+")
# Raised numbers after a word, a stop or Chinese point to notes. After a unit or a symbol they are powers.
_NOTE_MARK = re.compile(r"(?:(?<=[A-Za-z]{4})|(?<=[.,;:。\u4e00-\u9fff]))\^\{\[?\d[\d, -]*\]?\}")
# A number is one piece, with its sign, point and power, so that 10 is not found in 110, 0.10, -10 or 10³.
_PIECE = re.compile(
    r"(?P<number>(?:(?<![A-Za-z0-9)%-])-)?(?:(?<![\w.)])\.)?\d+(?:[.,]\d+)*(?:(?<=10)(?<!\d10)\^\{?-?\d+)?)"
    r"|[^\W\d_]+|[%‰<>=≤≥≠≈±+×\ufffd]"
)
_SENTENCE_END = re.compile(r"[.!?。！？][\"”’)）]*$")
_SHORTEST_PROSE, _PROBE = 30, 4  # in characters
_GAP = re.compile(r"\[?(?:\.\s?\.\s?\.|…+)\]?")


class Source:
    """The pages of a PDF or the lines of a file, numbered from 1."""

    def __init__(self, parts: list[str], is_paged: bool = False) -> None:
        self._is_paged = is_paged
        self.parts = [_tidied(part) for part in parts]
        keys = [_key(part) for part in self.parts]
        self._key = "".join(keys)
        self._starts = [0, *accumulate(map(len, keys))]
        self._edges: dict[int, set[int]] = {}  # of the words in a part

    def find(self, quote: str, first: int, last: int) -> int | None:
        """The part, from `first` to `last`, where the quotation begins. It may run on from there."""
        found = self._find(quote, first, last)
        return found or self._without_note_marks._find(quote, first, last)

    @cached_property
    def _without_note_marks(self) -> "Source":
        parts = [_NOTE_MARK.sub("", part) for part in self.parts]
        return self if parts == self.parts else Source(parts, self._is_paged)

    def _find(self, quote: str, first: int, last: int) -> int | None:
        head, *rest = [key for part in _GAP.split(quote) if (key := _key(_tidied(part)))] or [""]
        if not head or not (found := self._next(head, self._starts[first - 1], self._starts[last] - 1)):
            return None
        start, at = found
        for key in rest:
            # What an ellipsis leaves out must end by the next page, or some paragraphs further.
            if not (
                found := self._next(key, at, max(self._starts[min(last + 1, len(self.parts))], at + 2000))
            ):
                return None
            at = found[1]
        return bisect_right(self._starts, start)

    def _next(self, key: str, at: int, latest: int) -> tuple[int, int] | None:
        """Where it first starts, from `at` to `latest`, and where it ends."""
        probe = key[:_PROBE] if self._paragraphs[1] else key
        while 0 <= (at := self._key.find(probe, at)) <= latest:
            if (end := self._end_of(key, at)) and not (self._inside_word(at) or self._inside_word(end)):
                return at, end
            at += 1
        return None

    def _end_of(self, key: str, at: int) -> int | None:
        """A sentence that a figure, a table or a page's end interrupts goes on in a later paragraph."""
        if self._key.startswith(key, at):
            return at + len(key)
        starts, open_ends = self._paragraphs
        for end in open_ends[bisect_right(open_ends, at) : bisect_left(open_ends, at + len(key))]:
            if self._key.startswith(key[: end - at], at):
                next_page_end = self._starts[min(bisect_left(self._starts, end) + 1, len(self.parts))]
                later = starts[bisect_right(starts, end) : bisect_left(starts, next_page_end)]
                return next(filter(None, (self._end_of(key[end - at :], start) for start in later)), None)
        return None

    @cached_property
    def _paragraphs(self) -> tuple[list[int], list[int]]:
        """Where each starts, and where those end that stop in the middle of a sentence."""
        starts, open_ends = [], []
        for part, at in zip(self.parts, self._starts, strict=False):
            for paragraph in part.split("\n\n") if self._is_paged else ():
                starts.append(at)
                at += len(_key(text := paragraph.strip()))
                if len(text) > _SHORTEST_PROSE and text[0] not in "#|`[" and not _SENTENCE_END.search(text):
                    open_ends.append(at)
        return starts, open_ends

    def _inside_word(self, at: int) -> bool:
        """So that "possible" is not found in "impossible". Chinese has no such edges."""
        pair = self._key[max(at - 1, 0) : at + 1]
        if len(pair) < 2 or not (pair.isascii() and pair.isalpha()):
            return False
        part = bisect_right(self._starts, at) - 1
        if part not in self._edges:
            lengths = map(len, _pieces(self.parts[part]))
            self._edges[part] = set(accumulate(lengths, initial=self._starts[part]))
        return at not in self._edges[part]

    def nearest(self, quote: str, first: int, last: int) -> str:
        """The stretch of those parts that is most like the quotation, if any is."""
        text = " ".join(" ".join(self.parts[first - 1 : last]).split())[:200_000]
        wanted, lower = " ".join(_tidied(quote).lower().split())[:300], text.lower()
        size = 6 if wanted.isascii() else 3
        grams = {wanted[at : at + size]: at for at in range(len(wanted) - size + 1)}
        votes = Counter(
            at - grams[gram] for at in range(len(lower)) if (gram := lower[at : at + size]) in grams
        )
        start, count = votes.most_common(1)[0] if votes else (0, 0)
        if count * 4 < max(len(grams), 1):
            return ""
        end = start + len(wanted)
        tail = re.match(r"[!-~]{0,20}", text[end:])
        return text[max(start, 0) : end] + (tail[0] if tail else "")


def _tidied(text: str) -> str:
    text = re.sub(r"<sup>([^<>]{1,20})</sup>", r"^{\1}", text)
    text = _RAISED.sub(r"^{\g<0>}", _MARKUP.sub(" ", text)).replace("，", ", ")
    text = re.sub(r"−\s?|[‐‑‒–]", "-", unicodedata.normalize("NFKC", text))
    return re.sub(r"[\u00ad\u200b\ufffe\x02*\\]", "", text)


def _pieces(text: str) -> list[str]:
    return [
        f"⟨{match[0].replace('{', '')}⟩" if match["number"] else match[0].casefold()
        for match in _PIECE.finditer(text)
    ]


def _key(text: str) -> str:
    return "".join(_pieces(text))
