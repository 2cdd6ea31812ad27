"""Cleaning extracted text and joining its lines."""

import re
import unicodedata

_LIGATURE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")  # and radicals, which some fonts give for characters
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\uffff]")


def clean(text: str) -> str:
    text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    # A glyph with no Unicode may be a minus sign, so it is marked rather than dropped.
    return _UNPRINTABLE.sub("\ufffd", text).replace("\xad", "-")


def plain(text: str) -> str:
    """PDFium's text of a page, where U+FFFE stands for a hyphen and the line break after it."""
    return clean(text.replace("\r\n", "\n").replace("\ufffe", "-\n")).strip()
