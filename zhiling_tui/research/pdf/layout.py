"""The layout-aware Markdown of a document: headings, paragraphs, tables and code."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from zhiling_tui.research.pdf.columns import regions
from zhiling_tui.research.pdf.floats import CAPTION, with_floats
from zhiling_tui.research.pdf.runs import Direction, Row, Run, touching_joined, whole
from zhiling_tui.research.pdf.tables import plain_lines, table
from zhiling_tui.research.pdf.text import is_cjk, join_lines, words_of

_NUMBERED = re.compile(r"((?:\d{1,2}|[A-Z])(?:\.\d{1,2})*)\.? +[^\W\d]")
_ITEM = re.compile(r"[•◦▪●] ?|\[\d+\] |\(?\d{1,2}[.)] ")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


_ENDED = re.compile(r"[.!?:。！？：][\"”’)）\]]*(\^\{[^{}]*\})?$")
_CLAUSE = re.compile(r"(?:\d{1,2}|[A-Z])(?:\.\d{1,2})+\.?|\[\d{1,3}\]|[•◦▪●]")


@dataclass
class _Block:
    """A paragraph, a heading, a table or the like, as Markdown."""

    text: str
    size: float = 0  # of a paragraph's type; 0 for anything else
    is_aside: bool = False  # it may stand in the middle of a sentence
    is_open: bool = False  # a paragraph whose sentence goes on
    opens_region: bool = False


class Layout:
    """Turns a PDF's pages into Markdown, by the whole document's usual type and words."""

    def __init__(self, pages: list[list[Direction]]) -> None:
        runs = [run for page in pages for direction in page for run in direction.runs]
        sizes: Counter[float] = Counter()
        fonts: Counter[bytes] = Counter()
        for run in runs:
            sizes[round(run.size, 1)] += 1 if run.mono else len(run.text)
            fonts[run.font] += len(run.text)
        self._body = max(sizes, key=sizes.__getitem__, default=10.0)
        self._body_font = max(fonts, key=fonts.__getitem__, default=b"")
        self._words = words_of("\n".join(run.text for run in runs))

    def markdown(self, page: list[Direction], plain: str) -> str:
        """The page, or its `plain` text if a number of that would be lost."""
        blocks: list[_Block] = []
        for direction in page:
            for rows in regions(with_floats(direction.runs, direction.graphics, self._body, self._join)):
                blocks += (found := self._blocks(rows))
                found[0].opens_region = True
        text = "\n\n".join(block.text for block in self._mended(blocks))
        unmarked = re.sub(r"[_^]\{|\}| \| ", "", text)  # the plain text joins cells that nearly touch
        return text if all(number in unmarked for number in set(_NUMBER.findall(plain))) else plain

    def _join(self, lines: list[str]) -> str:
        return join_lines(lines, self._words)

    def _mended(self, blocks: list[_Block]) -> list[_Block]:
        """A sentence that a column's end, a table or a figure interrupts is joined, and they follow it."""
        mended: list[_Block] = []
        open_block: _Block | None = None
        for block in blocks:
            if block.is_aside or (open_block and 0 < block.size < 0.93 * open_block.size):
                mended.append(block)
            elif (
                open_block
                and (block.opens_region or mended[-1] is not open_block)
                and abs(block.size - open_block.size) < 0.05 * block.size
                and not _ITEM.match(block.text)
                and any(map(str.isalpha, block.text))  # no page number
            ):
                open_block.text = self._join([open_block.text, block.text])
                open_block = open_block if block.is_open else None
            else:
                mended.append(block)
                open_block = block if block.is_open else None
        return mended

    def _blocks(self, rows: list[Row]) -> list[_Block]:
        blocks: list[_Block] = []
        for has_float, part in groupby(rows, key=lambda row: any(run.is_float for run in row)):
            if has_float:
                blocks += [_Block(run.text, is_aside=True) for row in part for run in row]
            else:
                blocks += self._text_blocks([touching_joined(row) for row in part])
        return blocks

    def _text_blocks(self, rows: list[Row]) -> list[_Block]:
        ends = sorted(row[-1].right for row in rows)
        right = ends[-1 - len(ends) // 8]  # a few lines may overrun
        blocks = []
        for kind, group in groupby(zip(self._kinds(rows), rows, strict=True), key=lambda pair: pair[0]):
            same = [row for _, row in group]
            if kind == "text":
                blocks += self._paragraphs([whole(row) for row in same], right)
            elif kind == "code":
                blocks.append(_Block(plain_lines(same)))
            else:
                blocks += [_Block(table(part), is_aside=len(part) > 2) for part in _parted(same)]
        return blocks

    def _kinds(self, rows: list[Row]) -> list[str]:
        gapped = [
            len(row) > 1
            and not (_is_clause(row) or CAPTION.match(row[0].text) or self._level(whole(row), alone=False))
            for row in rows
        ]
        kinds = []
        for index, row in enumerate(rows):
            wide = any(b.left - a.right > 2.5 * a.size for a, b in pairwise(row))
            if all(run.mono for run in row):
                kinds.append("code")
            elif gapped[index] and (wide or sum(gapped[max(index - 2, 0) : index + 3]) > 2):
                kinds.append("cells")
            else:
                kinds.append("text")
        for index, row in enumerate(rows[:-1]):  # a table's head is often bold, and may look numbered
            if len(row) > 1 and kinds[index + 1] == "cells" and len(row) == len(rows[index + 1]):
                kinds[index] = "cells"
        for index in range(1, len(rows)):
            if kinds[index - 1] == "cells" and "cells" in kinds[index + 1 : index + 4]:
                kinds[index] = "cells" if _continues(rows[index], rows[index - 1]) else kinds[index]
        return kinds

    def _paragraphs(self, lines: list[Run], right: float) -> list[_Block]:
        steps = sorted((b.y - a.y) / b.size for a, b in pairwise(lines))
        leading = min(max(steps[len(steps) // 3], 1.1), 2.2) if len(steps) > 3 else 1.4
        groups, left = [[lines[0]]], min(line.left for line in lines)
        for above, line in pairwise(lines):
            heading = self._level(above, alone=False)
            if not above.text.endswith("-") and (
                abs(line.size - above.size) > 0.08 * line.size
                or (heading and above.bold and not line.bold)
                or line.y - above.y > (leading + 0.3) * line.size
                or (not heading and _ends_early(above, line, right))
                or (line.bold and _NUMBERED.match(line.text))
                or (CAPTION.match(line.text) and line.y - above.y > (leading + 0.1) * line.size)
                or (_ITEM.match(line.text) and above.text[-1] in ".:;。：；")
            ):
                groups.append([])
            groups[-1].append(line)
        blocks = []
        for group in groups:
            text = self._join([line.text for line in group])
            joined = replace(group[0], text=text, bold=all(line.bold for line in group))
            level = self._level(joined, alone=True) if len(group) < 4 else 0
            if level:
                blocks.append(_Block(f"{'#' * level} {text}"))
            else:
                last = group[-1]
                is_prose = len(group) > 1 or abs(last.size - self._body) < 0.1  # and no running head
                is_full = last.width > 10 * last.size and right - last.right < 4 * last.size
                is_open = (
                    is_prose and is_full and last.left - left < 3 * last.size and not _ENDED.search(text)
                )
                blocks.append(
                    _Block(re.sub("^#", r"\\#", text), last.size, bool(CAPTION.match(text)), is_open)
                )
        return blocks

    def _level(self, line: Run, *, alone: bool) -> int:
        """The level of a heading, or 0. Bold type is enough only where the line stands `alone`."""
        text, scale = line.text, line.size / self._body
        worded = re.search(r"[^\W\d_]{3}", text) or sum(map(is_cjk, text)) > 1
        if not worded or len(text) > 160 or scale < 0.85 or CAPTION.match(text) or text[-1] in ",;，。":
            return 0
        # A publisher's fonts may have names that do not say "bold".
        set_off = (
            alone
            and line.font != self._body_font
            and scale > 0.95
            and len(text) < 80
            and not _ENDED.search(text)
        )
        if (numbered := _NUMBERED.match(text)) and (line.bold or scale > 1.08 or set_off) and scale < 1.7:
            return min(2 + numbered[1].count("."), 6)
        if scale > 1.15:
            return 1 if scale > 1.45 else 2
        return 3 if alone and line.bold and len(text) < 80 and not text[0].islower() else 0


def _is_clause(row: Row) -> bool:
    """A paragraph that begins with its number."""
    return (
        len(row) == 2
        and bool(_CLAUSE.fullmatch(row[0].text))
        and row[1].left - row[0].right < 2 * row[1].size
    )


def _continues(row: Row, above: Row) -> bool:
    """Whether `row` holds the rest of some cells of the row above."""
    close = row[0].y - above[0].y < 1.6 * row[0].size
    return close and all(sum(a.left < b.right and b.left < a.right for a in above) == 1 for b in row)


def _ends_early(above: Run, line: Run, right: float) -> bool:
    """Whether the next line's first word would have fitted, with room to spare."""
    word = 1 if is_cjk(line.text[0]) else len(line.text.split(" ")[0])
    room = min(right, max(line.right, above.right + 0.25 * (right - above.left))) - above.right
    return room > (0.5 * word + 1.5) * line.size


def _parted(rows: list[Row]) -> list[list[Row]]:
    parts = [[rows[0]]]
    for above, row in pairwise(rows):
        if row[0].y - above[0].y > 3 * row[0].size:
            parts.append([])
        parts[-1].append(row)
    return parts
