"""Finding a model's text in a file's text, and replacing it without touching anything else."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate, islice

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import storable
from zhiling_tui.changes.diffing.lines import compare
from zhiling_tui.changes.operations.indentation import reindent
from zhiling_tui.changes.operations.nearest import describe_miss

_Edit = tuple[int, int, str]
LOOSENINGS: tuple[Callable[[str], str], ...] = (str.rstrip, str.strip, lambda line: " ".join(line.split()))
_STRAY = re.compile("[\ud800-\udfff\ufffd]")
_LINES_NAMED = 10


def plain(text: str) -> str:
    """The text as the model sees it: LF line ends, and U+FFFD for undecodable bytes."""
    return storable(text.replace("\r\n" if "\n" in text else "\r", "\n"))


def replace(path: str, text: str, old: str, new: str, every: bool) -> str:
    """`text` with `old` replaced, in the first of: exactly, then by ever looser whitespace."""
    if "\r" in text and "\n" not in text:
        return replace(path, text.replace("\r", "\n"), old, new, every).replace("\n", "\r")
    seen, old, new = plain(text), old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old == new:
        raise Refusal("The old and new text are the same. Line endings always follow the file's own.")
    if not old:
        if text:
            raise Refusal(
                f"The old text is empty. Give some text of {path} to replace, or to insert next to."
            )
        return new
    edits = [(start, start + len(old), new) for start in _find(path, seen, old, every, len(old))]
    edits = edits or _loose_edits(path, seen, old, new, every)
    if not edits:
        raise Refusal(describe_miss(path, seen, old, new))
    return _splice(text, edits)


def replace_lines(text: str, places: list[tuple[int, list[str], list[str]]]) -> str:
    """Each place is a line's index, the model's copy of the lines from there, and the lines to put there."""
    if "\r" in text and "\n" not in text:
        return replace_lines(text.replace("\r", "\n"), places).replace("\n", "\r")
    if text and not text.endswith("\n"):
        ending = "\r\n" if text[: text.rfind("\n") + 1].endswith("\r\n") else "\n"
        return re.sub(r"\r?\n\Z", "", replace_lines(text + ending, places))
    lines = plain(text).split("\n")
    offsets = list(accumulate((len(line) + 1 for line in lines), initial=0))
    edits = []
    for first, old, new in places:
        after = first + len(old)
        if new and lines[first:after] != old:
            nearby = lines[max(0, first - 100) : after + 100]
            new = reindent(old, lines[first:after], new, _align(old, new), nearby)
        edits.append((offsets[first], offsets[after], "".join(f"{line}\n" for line in new)))
    return _splice(text, edits)


def restyle(original: str, new: str, ending: str = "\n") -> str:
    """`new` with the line endings and undecodable bytes of the lines that it replaces in `original`."""
    lines, wanted = original.split("\n"), new.split("\n")
    endings = ["\r\n" if line.endswith("\r") else "\n" for line in lines[:-1]] or [ending]
    if len(set(endings)) == 1 and not _STRAY.search(original):
        return new.replace("\n", endings[0])
    lines[:-1] = [line.removesuffix("\r") for line in lines[:-1]]
    places = _align([storable(line) for line in lines], wanted)
    parts = []
    for line, place in zip(wanted, places, strict=True):
        parts += [_with_strays(line, lines[place]), endings[min(place, len(endings) - 1)]]
    return "".join(parts[:-1])


def _with_strays(line: str, original: str) -> str:
    strays = _STRAY.findall(original)
    if not strays or len(strays) != line.count("\ufffd"):
        return line
    return "".join(map(str.__add__, line.split("\ufffd"), [*strays, ""]))


def _align(old: list[str], new: list[str]) -> list[int]:
    """For each new line, the old line that it is, replaces or follows."""
    places: list[int] = []
    done = 0
    for block in compare(old, new):
        places += range(done, block.old_start)
        last = max(block.old_end - 1, 0)
        places += (min(block.old_start + at, last) for at in range(block.new_end - block.new_start))
        done = block.old_end
    return places + list(range(done, len(old)))


def _occurrences(text: str, wanted: str, step: int) -> Iterator[int]:
    start = text.find(wanted)
    while start >= 0:
        yield start
        start = text.find(wanted, start + step)


def _find(path: str, text: str, wanted: str, every: bool, step: int) -> list[int]:
    if every:
        return list(_occurrences(text, wanted, step))
    starts = list(islice(_occurrences(text, wanted, 1), _LINES_NAMED + 1))
    if len(starts) > 1:
        lines = dict.fromkeys(str(text.count("\n", 0, start) + 1) for start in starts[:_LINES_NAMED])
        raise Refusal(
            f"The old text occurs more than once in {path}, at line{'s' if len(lines) > 1 else ''} "
            f"{', '.join(lines)}{' and further on' if len(starts) > _LINES_NAMED else ''}. "
            "Add neighbouring text to make it unique, or set all=true to replace every one."
        )
    return starts


def _loose_edits(path: str, text: str, old: str, new: str, every: bool) -> list[_Edit]:
    """Matches of whole lines only: with its spaces ignored, part of a line could be anything."""
    if not old.strip():
        return []
    attempts = dict.fromkeys([(old, new), _without_blank_edges(old, new)])
    lines = text.split("\n")
    for loosen in LOOSENINGS:
        keys = [f"\0{loosen(line)}\n" for line in lines]  # text holds no NUL, so it can mark a line's start
        loose_text = "".join(keys)
        for old, new in attempts:
            wanted = "".join(f"\0{loosen(line)}\n" for line in old.removesuffix("\n").split("\n"))
            if starts := _find(path, loose_text, wanted, every, len(wanted)):
                offsets = list(accumulate(map(len, keys), initial=0))
                return _line_edits(lines, [bisect_left(offsets, start) for start in starts], old, new)
    return []


def _without_blank_edges(old: str, new: str) -> tuple[str, str]:
    olds, news = old.split("\n"), new.split("\n")
    filled = [at for at, line in enumerate(olds) if line.strip()]
    for edge, count in ((0, filled[0]), (-1, len(olds) - filled[-1] - 2)):
        for _ in range(count):
            del olds[edge]
            if len(news) > 1 and not news[edge].strip():
                del news[edge]
    return "\n".join(olds), "\n".join(news)


def _line_edits(lines: list[str], firsts: list[int], old: str, new: str) -> list[_Edit]:
    offsets = list(accumulate((len(line) + 1 for line in lines), initial=0))
    olds, news = old.removesuffix("\n").split("\n"), new.removesuffix("\n").split("\n")
    places = _align(olds, news)
    edits = []
    for first in firsts:
        after = first + len(olds)
        nearby = lines[max(0, first - 100) : after + 100]
        replacement = "\n".join(reindent(olds, lines[first:after], news, places, nearby))
        if not new:
            replacement = ""
        elif new.endswith("\n"):
            replacement += "\n"
        end = offsets[after] - 1
        if old.endswith("\n") and after < len(lines):
            end += 1
        elif old.endswith("\n"):
            replacement = replacement.removesuffix("\n")
        edits.append((offsets[first], end, replacement))
    return edits


def _splice(text: str, edits: list[_Edit]) -> str:
    """Apply edits whose positions count each CRLF as one character."""
    crlfs = [match.start() - count for count, match in enumerate(re.finditer("\r\n", text))]
    parts, done, newline = [], 0, -1
    for start, end, new in edits:
        start, end = start + bisect_left(crlfs, start), end + bisect_left(crlfs, end)
        if newline < start:
            newline = text.find("\n", start) % (len(text) + 1)
            ending_at = newline if newline < len(text) else text.rfind("\n")
        ending = "\r\n" if ending_at > 0 and text[ending_at - 1] == "\r" else "\n"
        parts += [text[done:start], restyle(text[start:end], new, ending)]
        done = end
    return "".join(parts) + text[done:]
