"""Cutting Markdown into small pieces that can each be drawn alone.

A finished piece never changes, so a stream costs only its last piece, however long its list, fence or
paragraph grows. Cuts depend on the text alone, never on the chunks that it arrived in.
"""

import copy
import re
from typing import Literal, NamedTuple

from zhiling_tui.base.text import printable

_CHARACTERS = 3000  # a line or a piece is cut beyond this
_FEWEST_CODE_LINES = 6
_MOST_LINES = 60
_FENCE = re.compile(r"( *(?:(?:[-*+]|\d{1,9}[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,})\s*([^\s{,]*)")
_ITEM = re.compile(r" *(?:[-*+]|\d{1,9}[.)]) +\S")
_HEADING = re.compile(r" {0,3}#{1,6} ")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:-]+$")
_MATH_ENDS = {"$$": "$$", "\\[": "\\]"}


class Piece(NamedTuple):
    """A piece of Markdown that can be drawn on its own, such as a paragraph or some lines of code."""

    kind: Literal["prose", "code", "math"]
    text: str
    indent: int = 0  # columns, inside a list
    gap: bool = False  # an empty row goes before it, and it opens a block that can be copied
    language: str = ""
    heading: str = ""  # the first two lines of a table that began in an earlier piece


class Splitter:
    """Cuts Markdown into pieces as it streams in."""

    def __init__(self) -> None:
        self._done: list[Piece] = []
        self._rest = ""  # the line that is still arriving
        self._lines: list[str] = []
        self._open = Piece("prose", "")  # what `_lines` will become
        self._closer = ""  # what ends the open fence or formula
        self._in_list = False
        self._gap = True

    def feed(self, text: str) -> None:
        text, start = self._rest + text, 0
        while True:
            if (end := text.find("\n", start, start + _CHARACTERS + 1)) >= 0:
                self._take(text[start:end].removesuffix("\r"))
                start = end + 1
            elif len(text) - start > _CHARACTERS:
                line = _to_last_pause(text[start : start + _CHARACTERS])
                self._take(line)
                start += len(line)
            else:
                self._rest = text[start:]
                return

    def pieces(self) -> list[Piece]:
        """All of them, as if the text ended here."""
        tail = copy.copy(self)
        tail._done, tail._lines = [], self._lines.copy()
        if line := self._rest.removesuffix("\r"):
            tail._take(line)
        tail._close()
        return self._done + tail._done

    def _take(self, line: str) -> None:
        line = printable(line)
        if self._open.kind == "code":
            self._take_code(line)
        elif not line.strip():
            self._end_block()
        elif self._open.kind == "math":
            self._add(line)
            if line.rstrip().endswith(self._closer):
                self._end_block()
        else:
            self._take_prose(line.replace("\t", "    "))

    def _take_prose(self, line: str) -> None:
        indent = len(line) - len(line.lstrip(" "))
        may_open = self._in_list or indent < 4
        if may_open and (fence := _FENCE.match(line)):
            if fence[1].strip():
                self._begin(Piece("prose", "", indent, self._gap))
                self._add(fence[1])
                self._in_list = True
            self._begin(Piece("code", "", len(fence[1]), True, fence[3]))
            self._closer = fence[2]
            return
        if may_open and line.strip() in _MATH_ENDS:
            self._begin(Piece("math", "", indent, True))
            self._closer = _MATH_ENDS[line.strip()]
        elif may_open and _ITEM.match(line):
            self._begin(Piece("prose", "", indent, self._gap))
            self._in_list = True
        elif not self._lines and (self._gap or not self._open.heading):
            self._in_list = self._in_list and indent > 0
            self._begin(Piece("prose", "", indent if self._in_list else 0, self._gap))
        elif _HEADING.match(line):
            self._begin(Piece("prose", "", 0, True))
            self._in_list = False
        self._add(line)

    def _take_code(self, line: str) -> None:
        mark = line.strip()
        shallow = len(line) - len(line.lstrip(" ")) < self._open.indent + 4
        if shallow and mark.startswith(self._closer) and not mark.strip(self._closer[0]):
            self._end_block()
            return
        self._add(line)
        if not mark and len(self._lines) > _FEWEST_CODE_LINES and not _inside_string("\n".join(self._lines)):
            self._close()

    def _add(self, line: str) -> None:
        lines, indent = self._lines, self._open.indent
        lines.append(line[:indent].lstrip(" ") + line[indent:])
        if len(lines) >= _MOST_LINES or sum(map(len, lines)) > _CHARACTERS:
            heading = self._open.heading
            if not heading and self._open.kind == "prose" and lines[1:] and _TABLE_RULE.match(lines[1]):
                heading = f"{lines[0]}\n{lines[1]}\n"
            self._close()
            self._open = self._open._replace(heading=heading)

    def _begin(self, piece: Piece) -> None:
        self._close()
        self._open, self._gap = piece, False

    def _end_block(self) -> None:
        self._begin(Piece("prose", ""))
        self._gap = True

    def _close(self) -> None:
        if self._lines:
            self._done.append(self._open._replace(text="\n".join(self._lines)))
            self._open, self._lines = self._open._replace(gap=False), []


def _to_last_pause(text: str) -> str:
    for pause in ("。", ". ", " "):
        if (end := text.rfind(pause, len(text) // 2)) >= 0:
            return text[: end + len(pause)]
    return text


def _inside_string(code: str) -> bool:
    """A guess, so that a cut does not leave half a docstring or comment to be coloured as code."""
    return any(code.count(quote) % 2 for quote in ('"""', "'''", "`")) or code.rfind("/*") > code.rfind("*/")
