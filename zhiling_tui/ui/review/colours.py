"""Syntax colours from the top of each whole file, read in short slices to a little beyond the screen."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator

from rich.style import Style

from zhiling_tui.changes.diffing.diff import FileDiff
from zhiling_tui.ui.text.highlight import highlight
from zhiling_tui.ui.theme import palette

Runs = tuple[tuple[int, Style | None], ...]  # lengths and their looks

_SLICE_S = 0.005
_QUIET_S = 0.06  # a lexer holds the interpreter, so it waits for a pause in the keys
_AHEAD = 1500


class _Side:
    def __init__(self, lines: list[str], path: str) -> None:
        self.done: list[Runs] = []
        self.wanted = 0
        self.size = len(lines)
        self._source = self._lex(lines, path)
        self._lock = threading.Lock()  # a cancelled slice may still be running

    def advance(self) -> None:
        deadline = time.monotonic() + _SLICE_S
        with self._lock:
            while len(self.done) < self.size:
                self.done.append(next(self._source, ()))
                if time.monotonic() > deadline:
                    break

    @staticmethod
    def _lex(lines: list[str], path: str) -> Iterator[Runs]:
        shared: dict[Runs, Runs] = {}
        for line in highlight("".join(lines).replace("\r\n", "\n"), filename=path):
            runs = tuple((len(text), look) for text, look, _ in line)
            yield shared.setdefault(runs, runs)


class Colours:
    """The syntax colours of both sides of a diff, worked out a little at a time as the user scrolls."""

    def __init__(self, diff: FileDiff) -> None:
        self.palette = palette()
        old_path = diff.change.moved_from or diff.change.path
        self._sides = _Side(diff.old_lines, old_path), _Side(diff.new_lines, diff.change.path)
        self._drawn_at = 0.0
        self._missing = False

    def new_frame(self) -> None:
        self._drawn_at, self._missing = time.monotonic(), False
        for side in self._sides:
            side.wanted = 0

    def of(self, new: bool, line: int) -> Runs | None:
        """None if the lexer has not come that far."""
        side = self._sides[new]
        side.wanted = max(side.wanted, line + 1)
        if line < len(side.done):
            return side.done[line]
        self._missing = True
        return None

    async def catch_up(self, on_ready: Callable[[], None]) -> None:
        """Lex for the last frame and call `on_ready`; or, if it lacked nothing, lex ahead."""
        while side := self._behind(0) or self._behind(_AHEAD):
            if (wait := self._drawn_at + _QUIET_S - time.monotonic()) > 0:
                await asyncio.sleep(wait)
                continue
            await asyncio.to_thread(side.advance)
            if self._missing and not self._behind(0):
                break
        if self._missing:
            on_ready()

    def _behind(self, ahead: int) -> _Side | None:
        return next((s for s in self._sides if len(s.done) < min(s.wanted + ahead, s.size)), None)
