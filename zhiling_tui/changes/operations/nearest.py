"""Telling the model which lines come closest to text that is not there."""

import re
from bisect import bisect_right
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import accumulate

from zhiling_tui.base.text import clip_line

_PIECE = re.compile(r"[A-Za-z0-9_]{1,8}|[^\x00-\x7f]{1,2}")
_MOST_PIECES = 60
_MOST_HITS = 200
_MOST_LINES = 40
_WIDTH = 300
_COMPARED = 600


def describe_miss(path: str, text: str, old: str, new: str) -> str:
    message = f"The old text is not in {path}."
    if all(re.match(r" *\d+\t", line) for line in old.splitlines()):
        message += " Leave out the line numbers that reading shows."
    elif len(new.strip()) > 20 and new not in old and new in text:
        line = text.count("\n", 0, text.index(new)) + 1
        message += f" The new text is already there, at line {line}."
    lines, wanted = text.removesuffix("\n").split("\n"), old.strip("\n").split("\n")[:_MOST_LINES]
    first = _nearest(text, lines, wanted)
    if first is None:
        return f"{message} The file is empty."
    shown = range(max(0, first - 2), min(len(lines), first + len(wanted) + 2))
    excerpt = "\n".join(f"{at + 1}\t{clip_line(lines[at], _WIDTH)}" for at in shown)
    return f"{message} The nearest lines follow; copy from them exactly, without the numbers.\n{excerpt}"


def _nearest(text: str, lines: list[str], wanted: list[str]) -> int | None:
    """Pieces of the wanted lines vote for where they would start; rare pieces count most."""
    offsets = list(accumulate((len(line) + 1 for line in lines), initial=0))
    pieces = {
        piece: at
        for at, line in enumerate(wanted)
        for piece in (line.strip(), *_PIECE.findall(line[:_WIDTH]))
        if piece
    }
    votes: defaultdict[int, float] = defaultdict(float)
    for piece in list(pieces)[:: len(pieces) // _MOST_PIECES + 1]:
        hits: list[int] = []
        start = text.find(piece)
        while start >= 0 and len(hits) < _MOST_HITS:
            hits.append(bisect_right(offsets, start) - 1)
            start = text.find(piece, offsets[hits[-1] + 1])
        for hit in hits:
            votes[max(0, hit - pieces[piece])] += len(piece) / len(hits)

    def likeness(first: int) -> float:
        return SequenceMatcher(None, _gist(lines[first : first + len(wanted)]), _gist(wanted)).ratio()

    candidates = sorted(votes, key=votes.__getitem__, reverse=True)[:10]
    return (
        max(candidates or range(min(len(lines), 100)), key=likeness, default=None) if text.strip() else None
    )


def _gist(lines: list[str]) -> str:
    return "\n".join(line.strip()[:_COMPARED] for line in lines)[:_COMPARED]
