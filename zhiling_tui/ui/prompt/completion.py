"""Completing `/commands` and `@files` above the prompt."""

import asyncio
import heapq
import itertools
import re
import threading
import time
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment

from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store import Changeset
from zhiling_tui.ui.text.wrap import Row
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.listing import Listing

_SHOWN, _OFFERED = 8, 50
_MOST_FILES, _WALK_S, _FRESH_S = 100_000, 1.0, 10.0
_WORD = re.compile(r"\A/[\w:-]*\Z|\A/mode \S*\Z|(?<![A-Za-z0-9._])@[^\s@]*\Z")


@dataclass(frozen=True)
class Suggestion:
    """One completion: the text to insert, and a note shown beside it."""

    text: str
    detail: str = ""


class Completions(Listing[Suggestion], can_focus=False):
    """The list of matching `/commands` or `@files` above the prompt."""

    DEFAULT_CSS = "Completions { display: none; height: 1; padding: 0 2; }"
    always_show_cursor = True

    word = ""  # what a suggestion would replace
    _files: list[str] = []
    _listed_at = 0.0

    def on_mount(self) -> None:
        self._one_search = asyncio.Lock()

    def draw(self, item: Suggestion, width: int) -> list[Row]:
        gap = " " * max(2, 18 - cell_len(item.text))
        return [[Segment(one_line(item.text) + gap), Segment(item.detail, style("muted"))]]

    def choose(self, item: Suggestion) -> None:
        """A click only moves the cursor; the prompt takes the suggestion."""

    def close(self) -> None:
        self._offer("", [])

    def complete(self, before_caret: str, commands: list[Suggestion], changes: Changeset | None) -> None:
        match = _WORD.search(before_caret)
        if match and match[0].startswith("/"):
            word = match[0].lower()
            self._offer(
                match[0],
                [c for c in commands if c.text.startswith(word) and (" " in c.text) == (" " in word)],
            )
        elif match and changes:
            self.word = match[0]
            self._finding = asyncio.create_task(self._complete_file(match[0], changes))
        elif self.items or self.word:
            self.close()

    async def _complete_file(self, word: str, changes: Changeset) -> None:
        async with self._one_search:
            if word != self.word:
                return  # the user has typed on
            paths = await asyncio.to_thread(self._matching_files, word[1:].lower(), changes)
        if word == self.word:
            self._offer(word, [Suggestion(f'@"{path}"' if " " in path else f"@{path}") for path in paths])

    def _matching_files(self, wanted: str, changes: Changeset) -> list[str]:
        from zhiling_tui.changes.operations.browse import project_files

        if time.monotonic() - self._listed_at > _FRESH_S:
            enough = threading.Event()
            timer = threading.Timer(_WALK_S, enough.set)
            timer.start()
            self._files = list(itertools.islice(project_files(changes, enough), _MOST_FILES))
            self._listed_at = time.monotonic()
            timer.cancel()
        ranked = ((rank, len(path), path) for path in self._files if (rank := _rank(wanted, path.lower())))
        return [path for _, _, path in heapq.nsmallest(_OFFERED, ranked)]

    def _offer(self, word: str, suggestions: list[Suggestion]) -> None:
        self.word = word
        self.display = bool(suggestions)
        self.styles.height = min(_SHOWN, len(suggestions))
        self.show(suggestions, 0)


def _rank(wanted: str, path: str) -> int:
    """Lower is better; 0 is no match."""
    name = path.rpartition("/")[2]
    if wanted in path:
        return 1 if name.startswith(wanted) else 2 if wanted in name else 3
    letters = iter(path)
    return 4 if all(letter in letters for letter in wanted) else 0
