"""`search_library` over 200 generated papers of 10 full pages, half of them Chinese."""

import asyncio
import random
import statistics
import tempfile
import time
from argparse import Namespace
from itertools import accumulate
from pathlib import Path

from benchmarks.figures import Figures
from tests.support.pdfs import pdf, put
from zhiling_tui.changes.store import Changeset
from zhiling_tui.research.library.files import library_files
from zhiling_tui.research.library.index import terms_of
from zhiling_tui.research.library.library import Library
from zhiling_tui.research.pdf.convert import no_progress

chance = random.Random(1)
WORDS = ["".join(chance.choices("aeioubcdfglmnprst", k=chance.randint(2, 9))) for _ in range(20_000)]
HANZI = [bytes([row, cell]).decode("gb2312") for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def line(chinese: bool) -> str:
    if chinese:
        return "".join(chance.choices(HANZI, cum_weights=ZIPF[: len(HANZI)], k=44))
    return " ".join(chance.choices(WORDS, cum_weights=ZIPF, k=14))


def paper(chinese: bool) -> bytes:
    return pdf(*("".join(put(72, 80 + 12 * n, line(chinese)) for n in range(50)) for _ in range(10)))


async def timed(library: Library, changes: Changeset, query: str) -> float:
    start = time.perf_counter()
    files = library_files(changes, ".").files
    await library.update(files, lambda _: no_progress)
    assert library.index.search(terms_of(query), [each.name for each in files], 10)
    return 1000 * (time.perf_counter() - start)


async def figures(project: Path) -> list[tuple[str, str, float]]:
    for number in range(200):
        (project / f"{number}.pdf").write_bytes(paper(number % 2 == 1))
    changes, library = Changeset(project, project / ".changes"), Library(project)
    rows = {"The first query, which converts them all": await timed(library, changes, WORDS[0])}
    times = [await timed(library, changes, line(n % 2 == 1)[: 8 if n % 2 else 40]) for n in range(40)]
    rows |= {"A later query: median": statistics.median(times), "A later query: slowest": max(times)}
    (project / "new.pdf").write_bytes(paper(False))
    rows["With one new paper"] = await timed(library, changes, WORDS[0])
    rows["The first query after a restart"] = await timed(Library(project), changes, WORDS[0])
    return [(row, "ms", value) for row, value in rows.items()]


def measure(_: Namespace) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        yield from asyncio.run(figures(Path(folder).resolve()))
