"""One line of a file as styled text: colours, changed words, and stand-ins for all that cannot be seen."""

import re
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from zhiling_tui.base.language import tr
from zhiling_tui.changes.diffing.words import Span, changed_spans
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.review.colours import Runs
from zhiling_tui.ui.review.facts import HIDDEN
from zhiling_tui.ui.theme import style

LONG = 800  # characters shown of a line, around what changed in it
LONGEST = 50_000  # and once it is unfolded
_TAB = 4
_ODD = re.compile(f"([\x00-\x1f\x7f-\xa0\u1680\u2000-\u200a\u202f\u205f\ud800-\udfff\ufe00-\ufe0f{HIDDEN}])")
_BLANKS = str.maketrans({" ": "·", "\u3000": "□ "})


class CodeLine(NamedTuple):
    """One line of a diff, with all that is needed to style it."""

    text: str  # with its ending
    role: str = ""  # "added" or "removed"
    other: str | None = None  # the line that it replaces, or that replaces it
    colours: Runs | None = None
    search: re.Pattern[str] | None = None
    unfolded: bool = False
    usual_ending: str = "\n"


def ending_of(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else "\n" if line.endswith("\n") else ""


def background(role: str) -> Style:
    return style(f"{role}_line") if role else Style.null()


def draw(line: CodeLine) -> list[Segment]:
    ending = ending_of(line.text)
    text = line.text.removesuffix(ending)
    words = _changed_words(line, text)
    blanks = [(start, end) for start, end in words if text[start:end].isspace()]
    if line.role and (kept := len(text.rstrip())) < len(text):
        blanks.append((kept, len(text)))
    segments: list[Segment] = []
    done = 0
    for start, end in _windows(line, text, words):
        segments += _left_out(start - done, line.unfolded)
        segments += _visible(text[start:end], _looks(line, text, start, end, words, blanks))
        done = end
    segments += _left_out(len(text) - done, line.unfolded)
    if line.role and (note := _about_ending(line, ending)):
        segments += [Segment(" "), Segment(f"<{note}>", style("warning") + style(f"{line.role}_word"))]
    return segments


def _changed_words(line: CodeLine, text: str) -> list[Span]:
    if line.other is None:
        return []
    other = line.other.removesuffix(ending_of(line.other))
    old, new = (other, text) if line.role == "added" else (text, other)
    old_spans, new_spans = changed_spans(old, new)
    kept = len(new.strip()) - sum(len(new[start:end].strip()) for start, end in new_spans)
    if kept * 4 < min(len(old.strip()), len(new.strip())) and len(text) <= LONG:
        return []  # two different lines: marks would cover both
    joined: list[Span] = []
    spans = new_spans if line.role == "added" else old_spans
    for start, end in spans:
        if joined and text[joined[-1][1] : start] == " ":
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _windows(line: CodeLine, text: str, words: list[Span]) -> list[Span]:
    """The stretches of a line to show: of a long one, those around a match or the edges of its changes."""
    limit = LONGEST if line.unfolded else LONG
    if len(text) <= limit:
        return [(0, len(text))]
    places = [edge for span in words for edge in span]
    if line.search and (match := line.search.search(text)):
        places.append(match.start())
    reach = max(limit // (2 * len(places) + 2), 20) if places else limit
    windows = [(0, reach)]
    for place in sorted(places):
        start = place - reach
        if start <= windows[-1][1] + 40:
            start = windows.pop()[0]
        windows.append((start, min(place + reach, len(text))))
    return windows


def _left_out(count: int, unfolded: bool) -> list[Segment]:
    key = key_for("review.unfold")
    more = "" if unfolded else tr(f", {key} shows more", f"，按 {key} 展开")
    note = tr(f" ⋯ {count:,} characters{more} ⋯ ", f" ⋯ {count:,} 个字符{more} ⋯ ")
    return [Segment(note, style("accent"))] if count else []


def _looks(
    line: CodeLine, text: str, start: int, end: int, words: list[Span], blanks: list[Span]
) -> list[tuple[Style, bool]]:
    """For each character from `start` to `end`: its style, and whether to show it if it is a blank."""
    # Where lines have no background, the colour of the text has to tell added from removed.
    tinted = line.role and not background(line.role).bgcolor
    looks = [(style(line.role if tinted else "text"), False)] * (end - start)

    def within(span: Span) -> slice:
        return slice(max(span[0] - start, 0), max(span[1] - start, 0))

    at = 0
    for length, look in () if tinted else line.colours or ():
        part = within((at, at := at + length))
        looks[part] = [(look or Style.null(), False)] * len(looks[part])
    for part in map(within, words):
        # Plain text reads better than syntax colours on the strong background.
        looks[part] = [(style(line.role if tinted else "text") + style(f"{line.role}_word"), False)] * len(
            looks[part]
        )
    for part in map(within, blanks):
        looks[part] = [(look, True) for look, _ in looks[part]]
    for match in line.search.finditer(text, start, end) if line.search else ():
        part = within(match.span())
        looks[part] = [(style("warning") + Style(reverse=True), False)] * len(looks[part])
    return looks


def _visible(text: str, looks: list[tuple[Style, bool]]) -> list[Segment]:
    segments = []
    at = column = 0
    for (look, blanks), run in groupby(looks):
        piece = text[at : (at := at + len(list(run)))]
        for odd, part in enumerate(_ODD.split(piece)):
            if part == "\t":
                segment = Segment(("→" if blanks else " ").ljust(_TAB - column % _TAB), look)
            elif odd % 2:
                segment = Segment(_stand_in(part), style("warning") + Style(reverse=True))
            else:
                segment = Segment(part.translate(_BLANKS) if blanks else part, look)
            segments.append(segment)
            column += cell_len(segment.text)
    return segments


def _stand_in(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:  # a byte that the file's encoding cannot explain
        return f"<0x{code - 0xDC00:02X}>"
    return "<CR>" if character == "\r" else f"<U+{code:04X}>"


def _about_ending(line: CodeLine, ending: str) -> str:
    if not ending:
        return tr("no final newline", "末尾无换行")
    if ending == (ending_of(line.other or "") or line.usual_ending):
        return ""
    return "CRLF" if ending == "\r\n" else "LF"
