"""What differs inside a line, and which removed line became which added one."""

import re
from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import AnyStr

from zhiling_tui.changes.diffing.lines import Block, compare

Span = tuple[int, int]
Pair = tuple[int | None, int | None]

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # each character is a word
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[ \t]+|.", re.DOTALL)
_LONGEST = 2000  # characters compared word by word
_MOST_PAIRS = 2500  # pairs of lines weighed in one block
_ALIKE = 0.3


def changed_spans(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """The (start, end) ranges of characters that differ, in each of two lines."""
    if max(len(old), len(new)) > _LONGEST:
        start = shared_start(old, new)
        end = shared_start(old[start:][::-1], new[start:][::-1])
        return _filled([(start, len(old) - end)]), _filled([(start, len(new) - end)])
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    old_at, new_at = [0, *accumulate(map(len, old_words))], [0, *accumulate(map(len, new_words))]
    blocks = compare(old_words, new_words)
    return (
        _filled([(old_at[block.old_start], old_at[block.old_end]) for block in blocks]),
        _filled([(new_at[block.new_start], new_at[block.new_end]) for block in blocks]),
    )


def shared_start(one: AnyStr, other: AnyStr) -> int:
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def pair_lines(old: Sequence[str], new: Sequence[str], block: Block) -> list[Pair]:
    """A block's lines in order, as (old index, new index): like beside like, the rest by position."""
    a, a_end, b, b_end = block
    pairs: list[Pair] = []
    if 1 < (a_end - a) * (b_end - b) <= _MOST_PAIRS:
        for i, j in _alike(old[a:a_end], new[b:b_end]):
            i, j = block.old_start + i, block.new_start + j
            pairs += [*zip_longest(range(a, i), range(b, j)), (i, j)]
            a, b = i + 1, j + 1
    return [*pairs, *zip_longest(range(a, a_end), range(b, b_end))]


def _alike(old: Sequence[str], new: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """The ordered pairing whose lines have the most words in common."""
    new_words = [_words_in(line) for line in new]
    best: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0, ())] * (len(new) + 1)
    for i, words in enumerate(map(_words_in, old)):
        above = best.copy()
        for j, others in enumerate(new_words):
            likeness = len(words & others) / (len(words | others) or 1)
            options = [above[j + 1], best[j]]
            if likeness >= _ALIKE:
                options.append((above[j][0] + likeness, (*above[j][1], (i, j))))
            best[j + 1] = max(options, key=lambda option: option[0])
    return best[-1][1]


def _words_in(line: str) -> set[str]:
    return {word for word in _WORD.findall(line[:200]) if not word.isspace()}


def _filled(spans: list[Span]) -> list[Span]:
    return [(start, end) for start, end in spans if start < end]
