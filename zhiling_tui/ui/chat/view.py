"""Which rows of a transcript are in view. Rows have no global number, so nothing far away is laid out."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from textual.strip import Strip

from zhiling_tui.ui.chat.entries import AnswerEntry, ChatEntry
from zhiling_tui.ui.chat.parts import part_rows
from zhiling_tui.ui.pictures.picture import TerminalTraits
from zhiling_tui.ui.text.pieces import Piece


class Place(NamedTuple):
    """A position in the transcript: an entry, a part of that entry, and a row of that part."""

    entry: int
    part: int = 0
    row: int = 0


class View:
    """The transcript's scroll position, and the rows that it brings into view.

    Every method but `visible` needs at least one entry.
    """

    def __init__(self, entries: list[ChatEntry]) -> None:
        self.entries = entries
        self.width, self.height = 80, 0
        self.terminal = TerminalTraits()
        self.top = Place(0)
        self.following = True
        self.more_below = False
        self.resting = True  # no text is on its way, so no room is kept for any

    def resize(self, width: int, height: int) -> None:
        """A change of height alone, as when the prompt grows, moves nothing that still fits."""
        rewrapped = width != self.width or not self.height
        self.width, self.height = width, height
        if rewrapped and self.following and self.entries:
            self.follow()

    def visible(self) -> list[tuple[Place, Strip]]:
        if not self.entries:
            return []
        if self.following and self.resting:
            self.follow()
        rows = self._page()
        if self.following and (len(rows) > self.height or len(rows) < self.height // 3):
            # Scrolling repaints the whole pane, so make room for a third of a page at a time.
            self.top = self.step(self.end(), 1 - (self.height - self.height // 3))
            rows = self._page()
        self.more_below = len(rows) > self.height
        return rows[: self.height]

    def follow(self) -> None:
        self.following = True
        self.top = self.step(self.end(), 1 - self.height)

    def scroll(self, rows: int) -> None:
        if rows < 0:
            top = self.step(self.top, rows)
            self.following = self.following and top == self.top
            self.top = top
        elif self.end_in_view():
            self.following = True
        else:
            self.top, self.following = self.step(self.top, rows), False
            if self.end_in_view():
                self.follow()

    def reveal(self, first: Place, last: Place) -> None:
        """Scroll as little as shows these rows, or the first of them if they do not fit."""
        top = min(first, max(self.top, self.step(last, 1 - self.height)))
        if top != self.top:
            self.top = top
            self.following = self.end_in_view()

    def end_in_view(self) -> bool:
        return len(self._page()) <= self.height

    def end(self) -> Place:
        return self.clamp(Place(len(self.entries)))

    def clamp(self, place: Place) -> Place:
        """The nearest place that exists, since entries shrink and queued ones go."""
        entry = min(place.entry, len(self.entries) - 1)
        part = len(self.entries[entry].parts) - 1
        if entry == place.entry:
            part = min(part, place.part)
        row = len(self._rows(entry, part)) - 1
        return Place(entry, part, min(row, place.row) if (entry, part) == place[:2] else row)

    def step(self, place: Place, rows: int) -> Place:
        place = self.clamp(place)
        places = self._backwards(place) if rows < 0 else (found for found, _ in self.forwards(place))
        return list(islice(places, abs(rows) + 1))[-1]

    def forwards(self, start: Place) -> Iterator[tuple[Place, Strip]]:
        _, first_part, first_row = start
        for entry in range(start.entry, len(self.entries)):
            for part in range(first_part, len(self.entries[entry].parts)):
                for row, strip in enumerate(self._rows(entry, part)[first_row:], first_row):
                    yield Place(entry, part, row), strip
                first_row = 0
            first_part = 0

    def block(self, place: Place) -> tuple[Place, Place]:
        """The first and last rows of the entry at `place`; in an answer, of the paragraph, list or fence."""
        entry, first, _ = self.clamp(place)
        parts, last = self.entries[entry].parts, first
        while first and not parts[first].gap:
            first -= 1
        while last + 1 < len(parts) and not parts[last + 1].gap:
            last += 1
        return Place(entry, first, int(parts[first].gap)), Place(
            entry, last, len(self._rows(entry, last)) - 1
        )

    def block_source(self, place: Place) -> str:
        first, last = self.block(place)
        entry = self.entries[first.entry]
        if not isinstance(entry, AnswerEntry):
            return entry.source()
        pieces = [part for part in entry.parts[first.part : last.part + 1] if isinstance(part, Piece)]
        return "\n".join(
            " " * (piece.indent - pieces[0].indent) + line
            for piece in pieces
            for line in piece.text.split("\n")
        )

    def _page(self) -> list[tuple[Place, Strip]]:
        """The rows from the top, with one more than fits if there is one."""
        if (top := self.clamp(self.top))[:2] != self.top[:2]:  # what was there has been folded away
            top = self.block(top)[0]
        self.top = top
        return list(islice(self.forwards(top), self.height + 1))

    def _backwards(self, start: Place) -> Iterator[Place]:
        for entry in range(start.entry, -1, -1):
            last_part = start.part if entry == start.entry else len(self.entries[entry].parts) - 1
            for part in range(last_part, -1, -1):
                last_row = start.row if (entry, part) == start[:2] else len(self._rows(entry, part)) - 1
                for row in range(last_row, -1, -1):
                    yield Place(entry, part, row)

    def _rows(self, entry: int, part: int) -> list[Strip]:
        return part_rows(self.entries[entry].parts[part], self.width, self.terminal)
