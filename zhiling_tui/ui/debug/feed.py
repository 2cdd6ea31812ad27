"""The latest lines of a round's log, and their counts, in bounded memory. No widget in here."""

import asyncio
import contextlib
import heapq
import json
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path

from zhiling_tui.base.watch import POLL_S, on_network, watch_folders
from zhiling_tui.debug.records import count_hypotheses, is_about, stamp_of
from zhiling_tui.debug.tail import LogChunk, Tail, debug_folder
from zhiling_tui.sessions.events import LogMark

KEPT_LINES, _KEPT_BYTES, _READ_BYTES = 10_000, 16 * 2**20, 2**20
_FRAME_S, _LOOK_S = 0.04, 0.4  # the watcher does not look into subfolders


class NamedLine(bytes):
    """A line from a file of one writer's own, such as a rank's."""

    writer: str


def _lines_of(piece: LogChunk) -> list[bytes]:
    lines = [line for line in piece.lines if line.strip()]
    if piece.name == "debug.log":
        return lines
    writer, named = Path(piece.name).stem.removeprefix("debug-"), list(map(NamedLine, lines))
    for line in named:
        line.writer = writer
    return [*named]


class Feed:
    """The latest lines of a debug round's log, with a count for each hypothesis."""

    def __init__(self, project: Path, marks: list[LogMark]) -> None:
        self.unfinished: list[bytes] = []
        self._folder, self._tail = debug_folder(project), Tail(project, marks)
        self.clear()

    def clear(self) -> None:
        self.lines: deque[bytes] = deque(maxlen=KEPT_LINES)
        self.counts: Counter[str] = Counter()
        self.total = 0
        self.skipped = False

    def matching(self, text: str, hypothesis: str) -> list[bytes]:
        lines = [*self.lines, *self.unfinished]
        if text:  # as it is, and as a JSON writer may have escaped it
            spellings = {text.encode().lower(), json.dumps(text)[1:-1].encode().lower()}
            lines = [line for line in lines if any(map(line.lower().__contains__, spellings))]
        return [line for line in lines if is_about(line, hypothesis)] if hypothesis else lines

    async def follow(self, on_lines: Callable[[], None]) -> None:
        changed = asyncio.Event()
        watching = asyncio.create_task(watch_folders([self._folder], changed.set, step_ms=20))
        every = POLL_S if await asyncio.to_thread(on_network, self._folder) else _LOOK_S
        try:
            while True:
                changed.clear()
                lines, counts, skipped = await asyncio.to_thread(self._read)
                if lines or self.unfinished != self._tail.unfinished:
                    self._take(lines, counts, skipped)
                    on_lines()
                    await asyncio.sleep(_FRAME_S)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), every)
        finally:
            watching.cancel()

    def _read(self) -> tuple[list[bytes], Counter[str], bool]:
        pieces, counts = self._tail.read(0, _READ_BYTES), Counter[str]()
        lines = list(heapq.merge(*map(_lines_of, pieces), key=stamp_of))
        count_hypotheses(lines, counts)
        return lines, counts, any(piece.skipped for piece in pieces)

    def _take(self, lines: list[bytes], counts: Counter[str], skipped: bool) -> None:
        self.lines += lines
        self.counts.update(
            {name: count for name, count in counts.items() if name in self.counts or len(self.counts) < 100}
        )
        self.total, self.skipped, self.unfinished = (
            self.total + len(lines),
            self.skipped or skipped,
            self._tail.unfinished,
        )
        excess = sum(map(len, self.lines)) - _KEPT_BYTES
        while excess > 0:
            excess -= len(self.lines.popleft())
