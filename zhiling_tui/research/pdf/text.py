"""Cleaning extracted text and joining its lines."""

import re
import unicodedata
from typing import Any

_LIGATURE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")  # and radicals, which some fonts give for characters
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def clean(text: str) -> str:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium gives halves of pairs
    text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    # A glyph with no Unicode may be a minus sign, so it is marked rather than dropped.
    return _UNPRINTABLE.sub("\ufffd", text).replace("\xad", "-")


def plain(text_page: Any, corrections: dict[int, str]) -> str:
    """PDFium's text of a page. U+FFFE, or U+0002, stands for a hyphen and the line break after it."""
    from pypdfium2 import raw

    if corrections:
        codes = (raw.FPDFText_GetUnicode(text_page.raw, at) for at in range(text_page.count_chars()))
        text = "".join(corrections.get(at, chr(min(code, 0x10FFFF))) for at, code in enumerate(codes))
    else:
        text = text_page.get_text_range()
    text = re.sub("[\ufffe\x02]", "-\n", text.replace("\r\n", "\n"))
    return re.sub(r"\n\s*\n", "\n", clean(text)).strip()


def is_cjk(character: str) -> bool:
    """Of a script that is written without spaces."""
    return "\u2e80" <= character <= "\u9fff" or "\uff00" <= character <= "\uffef"


def words_of(text: str) -> set[str]:
    """The words that no line break has cut."""
    return set(re.findall(r"[^\W\d]+(?:-[^\W\d]+)*", re.sub(r"\b\w+-\n\w+", " ", text.lower())))


def join_lines(lines: list[str], words: set[str]) -> str:
    """The document's own `words` decide whether a hyphen at a line's end belongs to the word."""
    text = lines[0]
    for line in lines[1:]:
        head, tail = re.search(r"([^\W\d]+)-$", text[-60:]), re.match(r"[^\W\d]+", line)
        if head and tail and not _is_compound(head[1], tail[0], words):
            text = text[:-1]
        elif not (re.search(r"\w[-–—]$", text[-2:]) or is_cjk(text[-1]) or is_cjk(line[0])):
            text += " "
        text += line
    return text


def _is_compound(head: str, tail: str, words: set[str]) -> bool:
    if f"{head}-{tail}".lower() in words:
        return True
    if (head + tail).lower() in words:
        return False
    both_words = all(len(part) > 3 and part.lower() in words for part in (head, tail))
    return both_words or len(head) == 1 or not (head[-1].islower() and tail[0].islower())
