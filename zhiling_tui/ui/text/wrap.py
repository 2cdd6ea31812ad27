"""Fitting text to a width in cells. The text must already be `printable`."""

import re
from collections.abc import Callable, Iterable, Iterator

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment

Row = list[Segment]
_Spans = Iterator[tuple[int, int]]

CJK = "\u2e80-\u9fff\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff"
_OPENING = re.escape("（［｛〈《「『【〔“‘([{")
_CLOSING = re.escape("，。、；：？！．％）］｝〉》」』】〕”’…,.;:?!)]}%")
# What stays together: a word or one Chinese character, with the punctuation that clings to it.
UNIT = f"[{_OPENING}]*(?:[^ {CJK}]+|[^ ])[{_CLOSING}]*"


def wrap(segments: Iterable[Segment], width: int) -> list[Row]:
    """Prose: breaks at newlines, at spaces (which are dropped) and between Chinese characters."""
    return _break(segments, width, _between_words)


def chop(segments: Iterable[Segment], width: int) -> list[Row]:
    """Code: breaks at newlines and at the edge, and drops nothing."""
    return _break(segments, width, _at_edge)


def fit(text: str, width: int) -> str:
    """One line, clipped with an ellipsis if it is too wide. It is not padded."""
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 1).rstrip() + "…" if width > 0 else ""


def fit_row(segments: Iterable[Segment], width: int) -> Row:
    """`fit` for styled text."""
    row = list(segments)
    if cells(row) <= width:
        return row
    if width <= 0:
        return []
    row = Segment.adjust_line_length(row, width - 1)
    return [*row, Segment("…", row[-1].style if row else None)]


def cells(segments: Iterable[Segment]) -> int:
    return sum(cell_len(segment.text) for segment in segments)


def _break(segments: Iterable[Segment], width: int, spans: Callable[[str, int], _Spans]) -> list[Row]:
    width = max(width, 2)
    rows: list[Row] = []
    for line in _lines(segments):
        text = "".join(segment.text for segment in line)
        if cell_len(text) <= width:
            rows.append(line)
        else:
            rows += list(_slices(line, spans(text, width))) or [[]]
    return rows


def _lines(segments: Iterable[Segment]) -> Iterator[Row]:
    line: Row = []
    for text, style, _ in segments:
        for index, part in enumerate(text.replace("\t", "    ").split("\n")):
            if index:
                yield line
                line = []
            if line and line[-1].style == style:
                line[-1] = Segment(line[-1].text + part, style)
            elif part:
                line.append(Segment(part, style))
    yield line


def _at_edge(text: str, width: int, start: int = 0) -> _Spans:
    for part in chop_cells(text, width):
        yield start, start + len(part)
        start += len(part)


def _between_words(text: str, width: int) -> _Spans:
    start = end = used = 0
    for match in re.finditer("[^ ]+" if text.isascii() else UNIT, text):
        unit = match[0]
        size, space = cell_len(unit), match.start() - end
        if used + space + size <= width:
            used += space + size
        else:
            if end > start:
                yield start, end
            start, used = match.start(), size
            if size > width:
                *full, (start, stop) = _at_edge(unit, width, start)
                yield from full
                used = cell_len(text[start:stop])
        end = match.end()
    if end > start:
        yield start, end


def _slices(line: Row, spans: _Spans) -> Iterator[Row]:
    index = offset = 0  # line[index] starts at this offset in the text
    for start, end in spans:
        row: Row = []
        while start < end:
            text, style, _ = line[index]
            if start >= offset + len(text):
                index, offset = index + 1, offset + len(text)
            else:
                row.append(Segment(text[start - offset : end - offset], style))
                start = offset + len(text)
        yield row
