"""`.md-cache/`: the Markdown of a PDF, kept beside it."""

import asyncio
import contextlib
import hashlib
import os
import re
import tempfile
from pathlib import Path

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.files import write_atomically
from zhiling_tui.research.pdf.convert import SIZE_LIMIT, Progress, check_size, convert, no_progress
from zhiling_tui.research.pdf.doubts import has_ocr, has_unread

_OURS = "<!-- made by zhiling"
_OCR_TRIED = "<!-- OCR was at hand -->\n"
_VERSION = 3  # raise it to have every file of ours made again
_MARKER = re.compile(r"^<!-- *page:? *(\d{1,4}) *-->[ \t]*$", re.MULTILINE | re.IGNORECASE)


def cache_file(pdf: Path, *, high: bool) -> Path:
    return pdf.parent / ".md-cache" / f"{pdf.name}.{'high' if high else 'std'}.md"


async def pages(
    pdf: Path, source: Path, *, high: bool, progress: Progress = no_progress, project: Path | None = None
) -> list[str]:
    """The Markdown of each page of the PDF whose place is `pdf` and whose bytes are in `source`.

    Another program's file without page markers is one page. Nothing is written outside `project`, if given.
    """
    text = await asyncio.to_thread(_read, cache_file(pdf, high=True))
    if text.strip() and not text.startswith(_OURS):
        return _split(text)
    high = high or bool(text)
    file = cache_file(pdf, high=high)
    if not high:
        text = await asyncio.to_thread(_read, file)
    header = await asyncio.to_thread(_header, source, pdf.name)
    with_ocr = await asyncio.to_thread(has_ocr)
    if text.startswith(header) and not (with_ocr and _OCR_TRIED not in text and has_unread([text])):
        return _split(text)
    made = await convert(source, pdf.name, high=high, progress=progress)
    # A line of the PDF must not pass for a marker.
    made = [_MARKER.sub(r"\\\g<0>", page) for page in made]
    if project is None or pdf.is_relative_to(project):
        await asyncio.to_thread(_write, file, header + _OCR_TRIED * with_ocr, made, high)
    return made


async def pages_of_bytes(data: bytes) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="zhiling-") as folder:
        source = Path(folder, "fetched.pdf")
        await asyncio.to_thread(source.write_bytes, data)
        return await convert(source, "PDF", high=True)


def has_unknown_pages(pdf: Path) -> bool:
    """Whether its text is another program's, with no marks between the pages."""
    text = _read(cache_file(pdf, high=True))
    return bool(text.strip()) and not (text.startswith(_OURS) or _MARKER.search(text) or "\f" in text.strip())


def marked(number: int, page: str) -> str:
    return f"<!-- page {number} -->\n\n{page}\n"


def is_current(file: Path, source: Path) -> bool:
    """Whether `file` is what `pages` reads for these bytes. It is not if it could not be written."""
    text = _read(file)
    foreign = file.name.endswith(".high.md") and bool(text.strip()) and not text.startswith(_OURS)
    return foreign or text.startswith(_header(source, source.name))


def _header(source: Path, name: str) -> str:
    check_size(source, name)
    with source.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{_OURS} (format {_VERSION}) from sha256:{digest} -->\n"


def _linked(file: Path) -> bool:
    """The cache is used without review, so no link may lead it elsewhere."""
    return os.path.islink(file.parent) or os.path.islink(file)


def _read(file: Path) -> str:
    with contextlib.suppress(OSError):
        if not _linked(file) and file.is_file() and file.stat().st_size <= SIZE_LIMIT:
            decoded = decode(file.read_bytes())
            return decoded.text.replace("\r\n", "\n") if decoded else ""
    return ""


def _write(file: Path, header: str, made: list[str], high: bool) -> None:
    with contextlib.suppress(OSError):
        if _linked(file):
            return
        # Another program's file may be unreadable to us, or have appeared during the conversion.
        if high and file.exists() and file.stat().st_size and not _read(file).startswith(_OURS):
            return
        file.parent.mkdir(exist_ok=True)
        text = "\n".join([header, *(marked(number, page) for number, page in enumerate(made, 1))])
        write_atomically(file, text.encode(), durable=False)


def _split(text: str) -> list[str]:
    before, *parts = _MARKER.split(text)
    if not parts:
        return [page.strip() for page in text.rstrip().split("\f")]
    numbers = [int(number) for number in parts[::2]]
    first = min(1, *numbers)  # some programs count from 0
    found = [""] * (max(numbers) - first + 1)
    found[0] = "" if text.startswith(_OURS) else before
    for number, page in zip(numbers, parts[1::2], strict=True):
        found[number - first] += page
    return [page.strip() for page in found]
