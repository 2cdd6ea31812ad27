"""Converting 300 pages, beside `pdftotext`: `python -m benchmarks.pdf [FILE]`."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pypdfium2

from tests.support.pdfs import pdf, put
from zhiling_tui.cli.output import print_table
from zhiling_tui.research.pdf.cache import pages

PAGES = 300


def write_book(book: Path, sample: str | None) -> None:
    """The sample's pages over and over, or else full pages in two columns."""
    line = "of a column that is filled to all of its usual width"
    page = "".join(put(x, 60 + 12 * n, f"{n} {line}") for x in (60, 320) for n in range(56))
    source, document = pypdfium2.PdfDocument(sample or pdf(page)), pypdfium2.PdfDocument.new()
    document.import_pages(source, [n % len(source) for n in range(PAGES)])
    document.save(book)


def main() -> None:
    rows = [[f"{PAGES} pages", "seconds"]]
    with tempfile.TemporaryDirectory() as folder:
        book = Path(folder, "book.pdf")
        write_book(book, sys.argv[1] if sys.argv[1:] else None)
        for name, high in (("standard", False), ("high", True), ("high, from the cache", True)):
            start = time.perf_counter()
            asyncio.run(pages(book, book, high=high))
            rows.append([name, f"{time.perf_counter() - start:.2f}"])
        if shutil.which("pdftotext"):
            start = time.perf_counter()
            subprocess.run(["pdftotext", "-q", book], check=True)
            rows.append(["pdftotext", f"{time.perf_counter() - start:.2f}"])
        else:
            rows.append(["pdftotext", "not installed"])
    print_table(rows)


if __name__ == "__main__":
    main()
