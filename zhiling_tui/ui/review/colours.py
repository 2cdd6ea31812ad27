"""Syntax colours from the top of each whole file, read in short slices and only as far as is on screen."""

import asyncio
import time
from collections.abc import Callable, Iterator

from rich.style import Style

from zhiling_tui.changes.diff import FileDiff
from zhiling_tui.ui.text.highlight import highlight
from zhiling_tui.ui.theme import palette

Runs = tuple[tuple[int, Style | None], ...]  # lengths and their looks

_SLICE_S = 0.01
_QUIET_S = 0.08  # a lexer holds the interpreter, so it waits for a pause in the keys
_AHEAD = 200


class _Side:
    def __init__(self, lines: list[str], path: str) -> None:
        self.done: list[Runs] = []
        self.wanted = 0
        self.size = len(lines)
        self._source = self._lex(lines, path)

    def advance(self) -> None:
        deadline, goal = time.monotonic() + _SLICE_S, min(self.wanted + _AHEAD, self.size)
        while len(self.done) < goal:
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
    def __init__(self, diff: FileDiff, on_ready: Callable[[], None]) -> None:
        self.palette = palette()
        change = diff.change
        self._sides = (
            _Side(diff.old_lines, change.moved_from or change.path),
            _Side(diff.new_lines, change.path),
        )
        self._on_ready = on_ready
        self._asked_at = 0.0
        self._task: asyncio.Task[None] | None = None

    def new_frame(self) -> None:
        """What earlier frames asked for is no longer wanted."""
        for side in self._sides:
            side.wanted = 0

    def of(self, new: bool, line: int) -> Runs | None:
        """None for now, and `on_ready` later, if the lexer has not come that far."""
        side = self._sides[new]
        if line < len(side.done):
            return side.done[line]
        side.wanted = max(side.wanted, line + 1)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._catch_up())
        else:
            self._asked_at = time.monotonic()
        return None

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _catch_up(self) -> None:
        while behind := [side for side in self._sides if len(side.done) < side.wanted]:
            far = behind[0].wanted - len(behind[0].done) > _AHEAD
            if far and (wait := self._asked_at + _QUIET_S - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            else:
                await asyncio.to_thread(behind[0].advance)
        self._on_ready()
