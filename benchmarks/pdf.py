"""Converting 300 pages, beside `pdftotext` if it is installed. `--pdf FILE` gives the pages."""

import asyncio
import shutil
import subprocess
import tempfile
import time
from argparse import Namespace
from pathlib import Path

import pypdfium2

from benchmarks.figures import Figures
from tests.support.pdfs import pdf, put
from zhiling_tui.research.pdf.cache import pages

PAGES = 300


def write_book(book: Path, sample: Path | None) -> None:
    """The sample's pages over and over, or else full pages in two columns."""
    line = "of a column that is filled to all of its usual width"
    page = "".join(put(x, 60 + 12 * n, f"{n} {line}") for x in (60, 320) for n in range(56))
    source, document = pypdfium2.PdfDocument(sample or pdf(page)), pypdfium2.PdfDocument.new()
    document.import_pages(source, [n % len(source) for n in range(PAGES)])
    document.save(book)


def measure(options: Namespace) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        book = Path(folder, "book.pdf")
        write_book(book, options.pdf)
        for name, high in (("Standard", False), ("High", True), ("High, from the cache", True)):
            start = time.perf_counter()
            asyncio.run(pages(book, book, high=high))
            yield name, "Seconds", time.perf_counter() - start
        if shutil.which("pdftotext"):
            start = time.perf_counter()
            subprocess.run(["pdftotext", "-q", book], check=True)
            yield "`pdftotext`", "Seconds", time.perf_counter() - start
