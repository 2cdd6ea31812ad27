"""Giving a model's replacement the indentation of the file that it goes into."""

from collections import Counter
from itertools import pairwise

_TAB = 4


def reindent(
    old: list[str], found: list[str], new: list[str], places: list[int], nearby: list[str]
) -> list[str]:
    """`new` as it must read, given that `old` stood for `found`. `places` aligns `new` with `old`."""
    pairs = [
        (_indent(theirs), _indent(ours)) for theirs, ours in zip(old, found, strict=True) if theirs.strip()
    ]
    # A model often starts quoting at the first word, and has the lines after it right.
    cut_first = len(pairs) > 1 and not pairs[0][0] and all(theirs == ours for theirs, ours in pairs[1:])
    known = dict(pairs[1:] if cut_first else pairs)
    tabs = _uses_tabs(found if any(known.values()) else nearby)
    scale = _scale(known, new, nearby)

    def translate(indent: str) -> str:
        if indent in known:
            return known[indent]
        base = min(known, key=lambda theirs: abs(_width(theirs) - _width(indent)))
        width = max(0, _width(known[base]) + round((_width(indent) - _width(base)) * scale))
        return "\t" * (width // _TAB) + " " * (width % _TAB) if tabs else " " * width

    as_given = all(theirs == ours for theirs, ours in known.items())
    lines = []
    for at, (line, place) in enumerate(zip(new, places, strict=True)):
        indent = _indent(line)
        if not line.strip():
            lines.append(found[place] if line == old[place] else "")
        elif line == old[place]:
            lines.append(found[place])
        elif cut_first and at == 0 and not indent:
            lines.append(pairs[0][1] + line)
        elif old[place].strip() and indent == _indent(old[place]) and not cut_first:
            lines.append(_indent(found[place]) + line[len(indent) :])
        else:
            lines.append(line if as_given else translate(indent) + line[len(indent) :])
    return lines


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB))


def _uses_tabs(lines: list[str]) -> bool:
    starts = Counter(line[:1] for line in lines if line.strip())
    return starts["\t"] > starts[" "]


def _scale(known: dict[str, str], new: list[str], nearby: list[str]) -> float:
    """The file's columns for each of the model's."""
    widths = sorted((_width(theirs), _width(ours)) for theirs, ours in known.items())
    theirs, ours = widths[-1][0] - widths[0][0], widths[-1][1] - widths[0][1]
    if theirs <= 0 or ours <= 0:
        theirs, ours = _step(new), _step(nearby)
    return ours / theirs if theirs and ours else 1


def _step(lines: list[str]) -> int:
    """The usual size of one level, or 0 if the lines do not show it."""
    widths = [_width(_indent(line)) for line in lines if line.strip()]
    steps = Counter(abs(after - before) for before, after in pairwise(widths))
    best = max((4, 2), key=steps.__getitem__)
    return best if steps[best] else 0
