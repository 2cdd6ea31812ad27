"""The converting process. It prints one JSON line for each page done, then the result or a problem."""

import base64
import io
import json
import re
import sys
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from zhiling_tui.research.pdf import doubts
from zhiling_tui.research.pdf.convert import PAGE_LIMIT
from zhiling_tui.research.pdf.fonts import keep_undrawn_text
from zhiling_tui.research.pdf.graphics import read_graphics
from zhiling_tui.research.pdf.layout import Layout
from zhiling_tui.research.pdf.runs import Direction, read_runs
from zhiling_tui.research.pdf.text import plain
from zhiling_tui.research.pdf.vetting import Vetter

_PICTURE_SIDE = 1568


class _Problem(Exception):
    pass


@dataclass
class _Page:
    text: str = ""  # in the order in which the file stores it
    warning: str = ""
    directions: list[Direction] = field(default_factory=list)


def main() -> None:
    path, task, option = sys.argv[1:]
    try:
        with closing(_open(path)) as document:
            if task == "picture":
                _say("result", [_picture(document, int(option)), len(document)])
            else:
                _say("result", _convert(document, task == "high", option == "ocr"))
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


def _picture(document: Any, number: int) -> str:
    """A PNG in base64, or nothing if there is no such page."""
    if not 1 <= number <= len(document):
        return ""
    page, data = document[number - 1], io.BytesIO()
    page.render(scale=_PICTURE_SIDE / max(page.get_size())).to_pil().save(data, "png")
    return base64.b64encode(data.getvalue()).decode()


def _convert(document: Any, high: bool, with_ocr: bool) -> list[str]:
    from pypdfium2 import PdfiumError

    if len(document) > PAGE_LIMIT:
        raise _Problem("large")
    pages, vetter = [], Vetter()
    for index in range(len(document)):
        try:
            with closing(document[index]) as page:
                pages.append(_read(page, vetter, high))
        except PdfiumError:
            pages.append(_Page(warning=doubts.DAMAGED))
        _say("progress", [index + 1, len(document), False])
    unread = [index for index, page in enumerate(pages) if page.warning in doubts.UNREAD]
    unread = unread[: doubts.OCR_PAGES] if with_ocr else []
    for done, index in enumerate(unread):
        _say("progress", [done + 1, len(unread), True])
        with closing(document[index]) as page:
            pages[index] = _recognised(page) or pages[index]
    if not any(page.text or page.directions for page in pages):
        raise _Problem("damaged" if any(page.warning == doubts.DAMAGED for page in pages) else "scanned")
    layout = Layout([page.directions for page in pages if page.text])
    return [_markdown(page, layout) for page in pages]


def _read(page: Any, vetter: Vetter, high: bool) -> _Page:
    keep_undrawn_text(page)
    characters = page.get_textpage()
    findings = vetter.vet(page, characters)
    directions = read_runs(characters, read_graphics(page), findings.corrections) if high else []
    return _Page(plain(characters, findings.corrections), findings.warning, directions)


def _recognised(page: Any) -> _Page | None:
    from zhiling_tui.research.pdf.ocr import recognise

    turn, runs = recognise(page)
    return _Page("", doubts.OCR, [Direction(runs, read_graphics(page).turned(turn))]) if runs else None


def _markdown(page: _Page, layout: Layout) -> str:
    if page.directions and not page.text:  # by OCR, whose sizes are its own
        layout = Layout([page.directions])
    text = layout.markdown(page.directions, page.text) if page.directions else page.text
    return "\n\n".join(filter(None, (page.warning, text))) or doubts.BLANK
