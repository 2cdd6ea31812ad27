"""One file's diff as rows to move through: hunks, folds, and the decision units on each row."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Literal, NamedTuple

from zhiling_tui.changes.diffing.diff import WHOLE, diff_of, units_of
from zhiling_tui.changes.diffing.lines import Block, hunks
from zhiling_tui.changes.store.changeset import Change, Changeset, Comment
from zhiling_tui.ui.review.colours import Colours
from zhiling_tui.ui.review.encoding import encoding_notes
from zhiling_tui.ui.review.facts import as_a_whole, warnings_about
from zhiling_tui.ui.review.pictures import pictures_of

CONTEXT = 3
UNFOLD = 10  # lines at each edge of a fold
_HEADING_REACH = 300


class DiffRow(NamedTuple):
    """One row of a diff: a line, a pair of lines side by side, or a fold.

    `old` and `new` index the two texts. A fold stands for `size` lines from there.
    """

    kind: Literal["whole", "changed", "same", "fold"]
    old: int | None = None
    new: int | None = None
    size: int = 1

    @property
    def lines(self) -> list[int]:
        """Numbered as decision units are."""
        if self.kind in ("whole", "fold"):
            return [WHOLE] if self.kind == "whole" else []
        removed = [] if self.old is None or self.kind == "same" else [-self.old - 1]
        return removed if self.new is None else [*removed, self.new + 1]

    @property
    def units(self) -> list[int]:
        return [] if self.kind == "same" else self.lines


class Hunk(NamedTuple):
    """A group of nearby changes, as the rows from its first change to its last."""

    first: int
    last: int
    blocks: list[Block]

    @property
    def units(self) -> list[int]:
        return [unit for block in self.blocks for unit in units_of(block)] or [WHOLE]


class DiffDocument:
    """One file's diff, laid out as rows and hunks.

    Making one, and `prepare`, take time that grows with the file: call them from a thread.
    """

    def __init__(self, changeset: Changeset, change: Change, split: bool, media: Path) -> None:
        self.diff = diff = diff_of(changeset, change)
        self.change = change
        self.as_a_whole = as_a_whole(changeset, diff)
        self.warnings = [*warnings_about(diff), *encoding_notes(changeset, diff)]
        self.pictures = pictures_of(changeset, diff, media)
        self.colours = Colours(diff)
        self.rows: list[DiffRow] = []
        self.hunks: list[Hunk] = []
        self.comments: dict[int, list[Comment]] = {}  # by the line that they follow; 0 is the top
        self.whole_file = False
        self.split = False
        self._groups = hunks(diff.blocks, CONTEXT)
        self._open = bytearray(len(diff.new_lines))  # which unchanged lines are out of their fold
        self._pairs = cache(diff.pairs)
        self._changed_rows: dict[bool, dict[Block, list[DiffRow]]] = {}
        for block in diff.blocks:
            self._reveal(block.new_start - CONTEXT, block.new_end + CONTEXT)
        self.take(change)
        self.lay_out(split)

    def take(self, change: Change) -> None:
        """The same revision, with its decisions and comments as they are now."""
        self.change, self.comments = change, {}
        for comment in change.comments:
            line = comment.last
            removed = any(block.old_start < -line <= block.old_end for block in self.diff.blocks)
            if not removed and not (self.diff.blocks and 0 < line <= len(self._open)):
                line = WHOLE
            elif line > 0:
                self._reveal(line - 1, line)
            self.comments.setdefault(line, []).append(comment)

    def comments_at(self, index: int) -> list[Comment]:
        lines = self.rows[index].lines
        if index == 0:  # comments on the whole file stand at its first row
            lines = [WHOLE, *lines]
        return [comment for line in dict.fromkeys(lines) for comment in self.comments.get(line, ())]

    def has_two_sides(self) -> bool:
        return bool(self.diff.blocks and self.diff.old_lines and self.diff.new_lines)

    def prepare(self, split: bool) -> dict[Block, list[DiffRow]]:
        split = split and self.has_two_sides()
        if split not in self._changed_rows:
            self._changed_rows[split] = {block: self._rows_of(block, split) for block in self.diff.blocks}
        return self._changed_rows[split]

    def lay_out(self, split: bool) -> None:
        changed = self.prepare(split)
        rows = [DiffRow("whole")] if self.diff.has_whole_unit else []
        found = [Hunk(0, 0, [])] if rows else []
        old = new = 0
        for group in self._groups:
            first = None
            for block in group:
                rows += self._unchanged(old - new, new, block.new_start)
                first = len(rows) if first is None else first
                rows += changed[block]
                old, new = block.old_end, block.new_end
            found.append(Hunk(first or 0, len(rows) - 1, group))
        rows += self._unchanged(old - new, new, len(self._open))
        self.rows, self.hunks, self.split = rows, found, split and self.has_two_sides()

    def hunk_at(self, index: int) -> Hunk | None:
        """The hunk that this row is in, or is context to."""
        after = bisect_right(self.hunks, index, key=lambda hunk: hunk.first)
        near = [
            hunk
            for hunk in self.hunks[max(after - 1, 0) : after + 1]
            if hunk.first - CONTEXT <= index <= hunk.last + CONTEXT and (hunk.blocks or index == 0)
        ]
        return near[0] if near and self.rows[index].kind != "fold" else None

    def partner(self, row: DiffRow) -> DiffRow:
        """The row with the line that it replaces, or that replaces it."""
        blocks = self.diff.blocks
        if row.kind != "changed" or self.split or not self.has_two_sides():
            return row
        if row.old is not None:
            block = blocks[bisect_right(blocks, row.old, key=lambda block: block.old_start) - 1]
            side, line, start = 0, row.old, block.old_start
        else:
            line = row.new or 0
            block = blocks[bisect_right(blocks, line, key=lambda block: block.new_start) - 1]
            side, start = 1, block.new_start
        if block.old_start == block.old_end or block.new_start == block.new_end:
            return row
        pairs = self._pairs(block)
        return DiffRow(
            "changed", *next(pairs[n] for n in range(line - start, len(pairs)) if pairs[n][side] == line)
        )

    def undecided(self, units: Iterable[int]) -> list[int]:
        return [
            unit for unit in units if unit not in self.change.accepted and unit not in self.change.rejected
        ]

    def next_undecided(self, start: int) -> int | None:
        for hunk in self.hunks[bisect_right(self.hunks, start - 1, key=lambda hunk: hunk.last) :]:
            for index in range(max(start, hunk.first), hunk.last + 1):
                if self.undecided(self.rows[index].units):
                    return index
        return None

    def index_of(self, wanted: DiffRow) -> int:
        """Where a row from an earlier layout is now."""
        if wanted.kind == "whole":
            return 0
        side = 1 if wanted.new is None else 2
        line = (wanted.old if wanted.new is None else wanted.new) or 0
        for index, row in enumerate(self.rows):
            if isinstance(start := row[side], int) and line < start + row.size:
                return index
        return len(self.rows) - 1

    def unfold(self, index: int) -> None:
        """More of the fold at this row, or more context around its hunk."""
        row, hunk = self.rows[index], self.hunk_at(index)
        if row.kind == "fold":
            start = row.new or 0
            end = start + row.size
            if start or row.size <= 2 * UNFOLD:
                self._reveal(start, min(start + UNFOLD, end))
            if end < len(self._open) or row.size <= 2 * UNFOLD:
                self._reveal(max(end - UNFOLD, start), end)
            return
        first, last = (hunk.first, hunk.last) if hunk else (index, index)
        for way, step in ((range(first - 1, -1, -1), -1), (range(last + 1, len(self.rows)), 1)):
            fold = next((self.rows[n] for n in way if self.rows[n].kind != "same"), None)
            if fold and fold.kind == "fold":
                edge = (fold.new or 0) + (fold.size if step < 0 else 0)
                self._reveal(*sorted((edge, edge + step * min(UNFOLD, fold.size))))

    def heading(self, fold: DiffRow) -> str:
        """The unindented line that the rows after a fold stand under, such as a function's first."""
        end = (fold.new or 0) + fold.size
        lines = self.diff.new_lines
        if end >= len(lines) or not lines[end][0].isspace():
            return ""
        above = reversed(lines[max(0, end - _HEADING_REACH) : end])
        return next((line for line in above if line[0].isalpha() or line[0] in "_$"), "")

    def find(self, pattern: re.Pattern[str], start: int | None, step: int) -> DiffRow | None:
        """The next line that matches, beyond row `start` or from the end. A folded one is revealed."""
        old, new = self.diff.old_lines, self.diff.new_lines
        order = range(len(self.rows))
        if start is not None:
            order = order[:start] if step < 0 else order[start + 1 :]
        for index in order[::step]:
            row = self.rows[index]
            if row.kind == "fold":
                first = row.new or 0
                for line in range(first, first + row.size)[::step]:
                    if pattern.search(new[line]):
                        self._reveal(line - CONTEXT, line + CONTEXT + 1)
                        return DiffRow("same", None, line)
            elif any(pattern.search(old[-n - 1] if n < 0 else new[n - 1]) for n in row.lines if n):
                return row
        return None

    def _reveal(self, start: int, end: int) -> None:
        start, end = max(start, 0), min(end, len(self._open))
        self._open[start:end] = b"\1" * (end - start)

    def _rows_of(self, block: Block, split: bool) -> list[DiffRow]:
        removed = zip(range(block.old_start, block.old_end), repeat(None))
        added = zip(repeat(None), range(block.new_start, block.new_end))
        pairs: Iterable[tuple[int | None, int | None]] = (
            self._pairs(block) if split else chain(removed, added)
        )
        return [DiffRow("changed", old, new) for old, new in pairs]

    def _unchanged(self, shift: int, start: int, end: int) -> Iterator[DiffRow]:
        while start < end:
            is_open = self.whole_file or self._open[start]
            stop = -1 if self.whole_file else self._open.find(0 if is_open else 1, start, end)
            stop = end if stop < 0 else stop
            if is_open or stop - start == 1:
                yield from (DiffRow("same", line + shift, line) for line in range(start, stop))
            else:
                yield DiffRow("fold", start + shift, start, stop - start)
            start = stop
