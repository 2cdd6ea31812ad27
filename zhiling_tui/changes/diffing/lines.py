"""Which lines differ: patience anchors, then a shortest edit script on a budget.

Decisions are stored by line number, so the result depends on the input alone and never on a clock.
"""

import io
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_MOST_EDITS = 128  # in one round of the shortest-edit search
_Trail = tuple[int, int, int, "_Trail"] | None


class Block(NamedTuple):
    """A run of changed lines: old[old_start:old_end] became new[new_start:new_end]."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Only LF ends a line."""
    return io.StringIO(text, newline="\n").readlines()


def compare(old: Sequence[str], new: Sequence[str]) -> list[Block]:
    """The blocks of change, in order, with at least one equal line between any two."""
    blocks: list[Block] = []
    size = len(old) + len(new)
    scan_budget, search_budget = 1000 + 8 * size, 200_000 + 4 * size
    regions = [Block(0, len(old), 0, len(new))]
    while regions:
        a, a_end, b, b_end = regions.pop()
        while a < a_end and b < b_end and old[a] == new[b]:
            a, b = a + 1, b + 1
        while a < a_end and b < b_end and old[a_end - 1] == new[b_end - 1]:
            a_end, b_end = a_end - 1, b_end - 1
        region = Block(a, a_end, b, b_end)
        if a == a_end and b == b_end:
            continue
        if a == a_end or b == b_end or _unrelated(old[a:a_end], new[b:b_end]):
            _add(blocks, region)
            continue
        scan_budget -= a_end - a + b_end - b
        gaps = _between_anchors(old, new, region) if scan_budget > 0 else None
        if gaps is not None:
            regions += reversed(gaps)
            continue
        while a < a_end and b < b_end and search_budget > 0:
            a, b, cost = _search(old, new, Block(a, a_end, b, b_end), blocks)
            search_budget -= cost
        if a < a_end or b < b_end:
            _add(blocks, Block(a, a_end, b, b_end))
    return _slid_down(blocks, old, new)


def hunks(blocks: list[Block], context: int) -> list[list[Block]]:
    """The blocks, grouped where their lines of context would meet."""
    groups: list[list[Block]] = []
    for block in blocks:
        if not groups or block.old_start - groups[-1][-1].old_end > 2 * context:
            groups.append([])
        groups[-1].append(block)
    return groups


def _unrelated(old: Sequence[str], new: Sequence[str]) -> bool:
    # A sample spares most large regions the full test.
    return set(old[:100]).isdisjoint(new[:100]) and set(old).isdisjoint(new)


def _add(blocks: list[Block], block: Block) -> None:
    if blocks and blocks[-1].old_end == block.old_start:
        last = blocks.pop()
        block = Block(last.old_start, block.old_end, last.new_start, block.new_end)
    blocks.append(block)


def _between_anchors(old: Sequence[str], new: Sequence[str], region: Block) -> list[Block] | None:
    """What lies between the longest ordered series of lines that each side has exactly once."""
    a, a_end, b, b_end = region
    place = dict(zip(new[b:b_end], range(b, b_end), strict=True))
    for side in (old[a:a_end], new[b:b_end]):
        for line in [line for line, count in Counter(side).items() if count > 1]:
            place.pop(line, None)
    # Runs of neighbours stand or fall together, which keeps the series below short.
    runs: list[list[int]] = []
    expected = -1
    for i, j in enumerate(map(place.get, old[a:a_end]), a):
        if j is None:
            expected = -1
            continue
        if j == expected:
            runs[-1][2] += 1
        else:
            runs.append([i, j, 1])
        expected = j + 1
    if not runs:
        return None
    gaps = []
    for i, j, length in _heaviest_series(runs):
        gaps.append(Block(a, i, b, j))
        a, b = i + length, j + length
    return [*gaps, Block(a, a_end, b, b_end)]


def _heaviest_series(runs: list[list[int]]) -> list[list[int]]:
    # The best series found so far, by where they end in the new text; a later end must weigh more.
    ends, weights, tips = [-1], [0], [-1]
    previous = []
    for number, (_, j, length) in enumerate(runs):
        at = stop = bisect_left(ends, j)
        weight = weights[at - 1] + length
        previous.append(tips[at - 1])
        while stop < len(ends) and weights[stop] <= weight:
            stop += 1
        ends[at:stop], weights[at:stop], tips[at:stop] = [j], [weight], [number]
    series = []
    number = tips[-1]
    while number >= 0:
        series.append(runs[number])
        number = previous[number]
    return series[::-1]


def _search(
    old: Sequence[str], new: Sequence[str], region: Block, blocks: list[Block]
) -> tuple[int, int, int]:
    """Myers' search, as far as a few edits reach. Adds their blocks; returns that place and the cost."""
    a, a_end, b, b_end = region
    # For each diagonal, how far into the old text it got, and a linked list of the edits on the way.
    reached: dict[int, tuple[int, _Trail]] = {a - b: (a, None)}
    cost = 0
    for edits in range(_MOST_EDITS + 1):
        for diagonal, (start, trail) in reached.items():
            x = start
            while x < a_end and x - diagonal < b_end and old[x] == new[x - diagonal]:
                x += 1
            reached[diagonal] = x, trail
            cost += 1 + (x - start) // 8
        if edits == _MOST_EDITS or reached.get(a_end - b_end, (-1, None))[0] == a_end:
            break
        further: dict[int, tuple[int, _Trail]] = {}
        for diagonal, (x, trail) in reached.items():
            y = x - diagonal
            if x < a_end and further.get(diagonal + 1, (-1, None))[0] <= x:
                further[diagonal + 1] = x + 1, (x, y, 1, trail)
            if y < b_end and further.get(diagonal - 1, (-1, None))[0] < x:
                further[diagonal - 1] = x, (x, y, 0, trail)
        reached = further
    best = max(reached, key=lambda diagonal: 2 * reached[diagonal][0] - diagonal)
    end, trail = reached[best]
    found = []
    while trail:
        x, y, removes, trail = trail
        found.append(Block(x, x + removes, y, y + 1 - removes))
    for block in reversed(found):
        _add(blocks, block)
    return end, end - best, cost


def _slid_down(blocks: list[Block], old: Sequence[str], new: Sequence[str]) -> list[Block]:
    """A pure insertion or removal that could stand in several places takes the last, as in git."""
    slid: list[Block] = []
    for number, (a, a_end, b, b_end) in enumerate(blocks, 1):
        if slid and slid[-1].old_end == a:
            a, _, b, _ = slid.pop()
        limit = blocks[number].old_start if number < len(blocks) else len(old)
        while a_end < limit and (
            (a == a_end and new[b] == new[b_end]) or (b == b_end and old[a] == old[a_end])
        ):
            a, a_end, b, b_end = a + 1, a_end + 1, b + 1, b_end + 1
        slid.append(Block(a, a_end, b, b_end))
    return slid
