"""The text of what was fetched."""

import asyncio
import re
from contextlib import suppress

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.text import one_line
from zhiling_tui.research.pdf.cache import marked, pages_of_bytes
from zhiling_tui.research.web.article import main_text
from zhiling_tui.research.web.fetch import Fetched, fetch
from zhiling_tui.settings.schema import Settings

_DOWNLOAD_LIMIT = 30 << 20
_HTML_LIMIT = 5 << 20
_REMEMBERED = 4
_ACCEPT = "text/html,application/xhtml+xml,text/*;q=0.9,*/*;q=0.8"
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_HTML = re.compile(rb"<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_recent: dict[str, tuple[str, str]] = {}


async def read_page(url: str, settings: Settings, *, reading_on: bool) -> tuple[str, str]:
    """The final address and the text. Reading on uses the same copy, so that offsets stay true."""
    if reading_on and url in _recent:
        return _recent[url]
    fetched = await fetch(url, settings, limit=_DOWNLOAD_LIMIT, accept=_ACCEPT)
    is_pdf = fetched.data[:1024].lstrip().startswith(b"%PDF-")
    text = await (_pdf_text(fetched.data) if is_pdf else asyncio.to_thread(page_text, fetched))
    if not text.strip():
        raise Refusal("The page has no readable text. It may need JavaScript or a login; try another source.")
    _recent.pop(url, None)
    _recent[url] = fetched.url, text
    if len(_recent) > _REMEMBERED:
        del _recent[next(iter(_recent))]
    return fetched.url, text


async def _pdf_text(data: bytes) -> str:
    try:
        pages = await pages_of_bytes(data)
    except UserError as error:
        raise Refusal(str(error)) from None
    return "\n".join(marked(number, page) for number, page in enumerate(pages, 1))


def page_text(fetched: Fetched) -> str:
    kind = fetched.content_type.partition(";")[0].strip()
    unlabelled = kind in ("", "application/octet-stream", "application/pdf")
    is_html = "html" in kind or (unlabelled and bool(_HTML.search(fetched.data[:1024])))
    if is_html and len(fetched.data) > _HTML_LIMIT:
        raise Refusal(f"The page is over {_HTML_LIMIT >> 20} MB of HTML, too large to read.")
    if (text := _decoded(fetched)) is None:
        raise Refusal(f"This is {one_line(kind, 60) or 'binary data'}, neither text nor a PDF.")
    return main_text(text, fetched.url) if is_html else text.replace("\r\n", "\n")


def _decoded(fetched: Fetched) -> str | None:
    """Valid UTF-8 is UTF-8 whatever its label, and Latin-1 is the label of servers that were never told."""
    guess = decode(fetched.data)
    with suppress(UnicodeError):
        if guess and fetched.data.decode("utf-8-sig"):
            return guess.text
    for label in _CHARSET.findall(f"{fetched.content_type} {fetched.data[:4096].decode('latin-1')}".lower()):
        if label not in ("iso-8859-1", "latin1", "us-ascii", "utf-8", "utf8", "utf-16"):
            with suppress(LookupError, UnicodeError):
                return fetched.data.decode("gb18030" if label in ("gb2312", "gbk") else label, "replace")
    return guess.text if guess else None
