"""The converting process. It prints one JSON line for each page done, then the pages or a problem."""

import json
import re
import sys
from contextlib import closing
from typing import Any

from zhiling_tui.research.pdf.convert import PAGE_LIMIT
from zhiling_tui.research.pdf.fonts import has_unknown_characters, keep_undrawn_text
from zhiling_tui.research.pdf.gaps import MISSING_FONT
from zhiling_tui.research.pdf.layout import Layout
from zhiling_tui.research.pdf.runs import read_runs
from zhiling_tui.research.pdf.text import plain

_NO_TEXT = "[This page has no text. It may be blank, a picture or a scan.]"
_UNREADABLE = "[This page is damaged and could not be read.]"


class _Problem(Exception):
    pass


def main() -> None:
    try:
        _say("pages", _convert(sys.argv[1], sys.argv[2] == "high"))
    except _Problem as problem:
        _say("problem", str(problem))
    except ImportError:
        _say("problem", "library")


def _say(kind: str, value: object) -> None:
    print(json.dumps([kind, value]), flush=True)


def _open(path: str) -> Any:
    import pypdfium2

    with open(path, "rb") as file:
        start = file.read(1024)
    if start and b"%PDF-" not in start:
        is_html = re.search(rb"<(!doctype html|html|head|body|script|meta|form)\b", start, re.IGNORECASE)
        raise _Problem("web page" if is_html else "other")
    try:
        return pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise _Problem("encrypted" if locked else "damaged") from None


def _convert(path: str, high: bool) -> list[str]:
    from pypdfium2 import PdfiumError

    document = _open(path)
    total = len(document)
    if total > PAGE_LIMIT:
        raise _Problem("large")
    pages, drawn, incomplete = [], [], []
    for index in range(total):
        try:
            with closing(document[index]) as page:
                keep_undrawn_text(page)
                characters = page.get_textpage()
                if has_unknown_characters(characters):
                    incomplete.append(index)
                text = plain(characters.get_text_range()) or _NO_TEXT
                runs = read_runs(characters) if high else []
        except PdfiumError:
            text, runs = _UNREADABLE, []
        pages.append(text)
        drawn.append(runs)
        _say("progress", [index + 1, total])
    if set(pages) <= {_NO_TEXT, _UNREADABLE}:
        raise _Problem("damaged" if _UNREADABLE in pages else "scanned")
    layout = Layout(drawn)
    pages = [layout.markdown(runs, text) if runs else text for runs, text in zip(drawn, pages, strict=True)]
    for index in incomplete:
        pages[index] = f"{MISSING_FONT}\n\n{pages[index]}"
    return pages
