"""What the model knows of each file, so that it never rewrites lines that it has not seen."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.browse import PAGE_BYTES, PAGE_LINES, FilePage, read_page
from zhiling_tui.changes.operations.edit import EDIT_LIMIT, encoding_note
from zhiling_tui.changes.operations.line_reader import HEAD
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import LARGE
from zhiling_tui.media.store import is_picture, keep


class ReadTracker:
    """Remembers which lines of which files the model has read, and what the files held then."""

    def __init__(self) -> None:
        self._digests: dict[Path, bytes] = {}
        self._spans: dict[Path, list[tuple[int, int]]] = {}
        self._whole: set[Path] = set()

    def read(
        self, changes: Changeset, path: str, offset: int = 1, limit: int | None = None, column: int = 1
    ) -> FilePage:
        page = read_page(changes, path, offset, limit, column)
        place, source = changes.locate(path), changes.source(path)
        editable = source.stat().st_size <= EDIT_LIMIT
        with source.open("rb") as file:
            data = file.read(EDIT_LIMIT if editable else HEAD)
        if editable and self._digests.get(place) != (digest := _digest(data)):
            self._digests[place], self._spans[place] = digest, []
            self._whole.discard(place)
        spans, reached = self._spans.setdefault(place, []), 0
        if not page.clipped:
            spans.append((page.first, page.last))
        for first, last in sorted(spans):
            reached = max(reached, last) if first <= reached + 1 else reached
        if page.total is not None and reached >= page.total:
            self._whole.add(place)
        note = encoding_note(data)
        return replace(page, text=f"{page.text}\n{note}") if note else page

    def require_known(self, place: Path, path: str, data: bytes, contested: bool) -> None:
        """A short file that was never read may be replaced: then the model builds on nothing in it."""
        if contested and place not in self._digests:
            raise Refusal(f"{path} holds changes that you have not read. Read it first, or use edit_file.")
        if self._digests.get(place, _digest(data)) != _digest(data):
            raise Refusal(f"{path} has changed since you read it. Read it again, or use edit_file.")
        long = data.count(b"\n") > PAGE_LINES or len(data) > PAGE_BYTES
        if place not in self._whole and (long or place in self._spans):
            raise Refusal(f"You have not read all of {path}; the rest would be lost. Use edit_file.")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """After an error, the writes inside are forgotten."""
        before = dict(self._digests), set(self._whole)
        try:
            yield
        except BaseException:
            self._digests, self._whole = before
            raise

    def rewrote(self, place: Path, data: bytes) -> None:
        self._digests[place] = _digest(data)
        self._whole.add(place)

    def edited(self, place: Path, before: bytes, after: bytes) -> None:
        if self._digests.get(place) == _digest(before):
            self._digests[place] = _digest(after)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def keep_if_picture(media: Path, source: Path) -> str:
    """The key under which a model can be shown the file, if it is a picture."""
    with source.open("rb") as file:
        if not is_picture(file.read(32)):
            return ""
    if source.stat().st_size > LARGE:
        raise Refusal(f"That picture is over {LARGE >> 20} MB. Make a smaller copy first.")
    return keep(media, source.read_bytes())
