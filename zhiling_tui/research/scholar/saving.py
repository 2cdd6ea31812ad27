"""Putting a paper's PDF and its BibTeX entry among the pending changes."""

import contextlib

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.changes.operations.edit import EDIT_LIMIT
from zhiling_tui.changes.store import Changeset
from zhiling_tui.research.scholar import bibtex
from zhiling_tui.research.scholar.finding import more_pdfs
from zhiling_tui.research.scholar.latex import with_latex_accents
from zhiling_tui.research.scholar.work import Work
from zhiling_tui.research.web.fetch import fetch
from zhiling_tui.settings.schema import Settings

PDF_LIMIT = 100 << 20


async def open_pdf(work: Work, settings: Settings) -> bytes:
    reasons: dict[str, str] = {}

    async def first_of(urls: list[str]) -> bytes | None:
        for url in (url for url in urls if url not in reasons):
            try:
                data = (await fetch(url, settings, limit=PDF_LIMIT, accept="application/pdf")).data
            except (Refusal, UserError) as error:
                reasons[url] = str(error)
                continue
            if b"%PDF-" in data[:1024]:
                return data
            reasons[url] = f"{url} sent something else than a PDF, probably a login page."
        return None

    if data := await first_of(work.pdfs) or await first_of(await more_pdfs(settings.scholar, work)):
        return data
    raise Refusal(" ".join(reasons.values()) or "No open-access copy is known.")


def add_pdf(changes: Changeset, path: str, data: bytes, label: str) -> None:
    with changes.lock:
        require_free(changes, path)
        changes.write(path, data, label)


def require_free(changes: Changeset, path: str) -> None:
    changes.writable(path)
    try:
        changes.source(path)
    except Refusal:
        return
    raise Refusal(f"{path} already exists. Read it, or choose another name.")


def add_entry(changes: Changeset, path: str, work: Work, label: str) -> tuple[str, int]:
    """The paper's key in that file, and the number of lines added: none if it was there already."""
    with changes.lock:
        before = b""
        with contextlib.suppress(Refusal), changes.source(path).open("rb") as file:
            before = file.read(EDIT_LIMIT + 1)
        if len(before) > EDIT_LIMIT or (decoded := decode(before)) is None:
            raise Refusal(f"{path} is not text, or is over {EDIT_LIMIT >> 20} MB. Choose another file.")
        text = decoded.text
        entries = bibtex.parse(text.replace("\r\n", "\n").replace("\r", "\n"))
        if (key := bibtex.key_in(entries, work)) is not None:
            return key, 0
        key = bibtex.new_key(entries, work)
        gap = "" if not text else "\n" if text.endswith(("\n", "\r")) else "\n\n"
        entry = gap + bibtex.entry_for(work, key)
        ending = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        try:
            after = decoded.encode(text + entry.replace("\n", ending))
        except Refusal:
            after = decoded.encode(text + with_latex_accents(entry).replace("\n", ending))
        changes.write(path, after, label)
        return key, entry.count("\n")
