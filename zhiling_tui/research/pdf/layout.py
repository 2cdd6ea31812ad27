"""The layout-aware Markdown of a document: headings, paragraphs, tables and code."""

import re
from collections import Counter
from dataclasses import replace
from itertools import groupby, pairwise

from zhiling_tui.research.pdf.columns import regions
from zhiling_tui.research.pdf.runs import Row, Run
from zhiling_tui.research.pdf.tables import plain_lines, table
from zhiling_tui.research.pdf.text import is_cjk, join_lines, words_of

_NUMBERED = re.compile(r"((?:\d{1,2}|[A-Z])(?:\.\d{1,2})*)\.? +[^\W\d]")
_CAPTION = re.compile(r"(fig(ure)?|table|图|表)\.? ?\d", re.IGNORECASE)
_ITEM = re.compile(r"[•◦▪●] ?|\[\d+\] |\(?\d{1,2}[.)] ")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


class Layout:
    """Turns a PDF's pages into Markdown, by the whole document's usual type size and words."""

    def __init__(self, pages: list[list[list[Run]]]) -> None:
        runs = [run for page in pages for direction in page for run in direction]
        sizes: Counter[float] = Counter()
        for run in runs:
            sizes[round(run.size, 1)] += 1 if run.mono else len(run.text)
        self._body = max(sizes, key=sizes.__getitem__, default=10.0)
        self._words = words_of("\n".join(run.text for run in runs))

    def markdown(self, page: list[list[Run]], plain: str) -> str:
        """The page, or its `plain` text if a number of that would be lost."""
        parts = [rows for direction in page for rows in regions(direction)]
        text = "\n\n".join(block for rows in parts for block in self._blocks(rows))
        unmarked = re.sub(r"[_^]\{|\}", "", text)
        return text if all(number in unmarked for number in set(_NUMBER.findall(plain))) else plain

    def _blocks(self, rows: list[Row]) -> list[str]:
        rows = [_touching_joined(row) for row in rows]
        right = max(row[-1].right for row in rows)
        blocks = []
        for kind, group in groupby(zip(self._kinds(rows), rows, strict=True), key=lambda pair: pair[0]):
            same = [row for _, row in group]
            if kind == "text":
                blocks += self._paragraphs([_whole(row) for row in same], right)
            elif kind == "code":
                blocks.append(plain_lines(same))
            else:
                blocks += map(table, _parted(same))
        return blocks

    def _kinds(self, rows: list[Row]) -> list[str]:
        gapped = [len(row) > 1 and not self._level(_whole(row), alone=False) for row in rows]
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

    def _paragraphs(self, lines: list[Run], right: float) -> list[str]:
        steps = sorted((b.y - a.y) / b.size for a, b in pairwise(lines))
        leading = min(max(steps[len(steps) // 3], 1.1), 2.2) if len(steps) > 3 else 1.4
        groups = [[lines[0]]]
        for above, line in pairwise(lines):
            heading = self._level(above, alone=False)
            if not above.text.endswith("-") and (
                abs(line.size - above.size) > 0.08 * line.size
                or (heading and above.bold and not line.bold)
                or line.y - above.y > (leading + 0.3) * line.size
                or (not heading and _ends_early(above, line, right))
                or (line.bold and _NUMBERED.match(line.text))
                or (_ITEM.match(line.text) and above.text[-1] in ".:;。：；")
            ):
                groups.append([])
            groups[-1].append(line)
        blocks = []
        for group in groups:
            text = join_lines([line.text for line in group], self._words)
            whole = replace(group[0], text=text, bold=all(line.bold for line in group))
            level = self._level(whole, alone=True) if len(group) < 4 else 0
            blocks.append(f"{'#' * level} {text}" if level else re.sub("^#", r"\\#", text))
        return blocks

    def _level(self, line: Run, *, alone: bool) -> int:
        """The level of a heading, or 0. Bold type is enough only where the line stands `alone`."""
        text, scale = line.text, line.size / self._body
        worded = re.search(r"[^\W\d_]{3}", text) or sum(map(is_cjk, text)) > 1
        if not worded or len(text) > 160 or scale < 0.85 or _CAPTION.match(text) or text[-1] in ",;，。":
            return 0
        if (numbered := _NUMBERED.match(text)) and (line.bold or scale > 1.08) and scale < 1.7:
            return min(2 + numbered[1].count("."), 6)
        if scale > 1.15:
            return 1 if scale > 1.45 else 2
        return 3 if alone and line.bold and len(text) < 80 and not text[0].islower() else 0


def _continues(row: Row, above: Row) -> bool:
    """Whether `row` holds the rest of some cells of the row above."""
    close = row[0].y - above[0].y < 1.6 * row[0].size
    return close and all(sum(a.left < b.right and b.left < a.right for a in above) == 1 for b in row)


def _ends_early(above: Run, line: Run, right: float) -> bool:
    """Whether the next line's first word would have fitted, with room to spare."""
    word = 1 if is_cjk(line.text[0]) else len(line.text.split(" ")[0])
    room = min(right, max(line.right, above.right + 0.25 * (right - above.left))) - above.right
    return room > (0.5 * word + 1.5) * line.size


def _whole(row: Row) -> Run:
    main = max(row, key=lambda run: run.width)
    text = " ".join(run.text for run in row)
    return replace(main, left=row[0].left, right=max(run.right for run in row), text=text)


def _touching_joined(row: Row) -> Row:
    """Neighbours that the file stores apart."""
    joined = [row[0]]
    for run in row[1:]:
        last = joined[-1]
        gap = (run.left - last.right) / last.size
        if gap > 0.5:
            joined.append(run)
            continue
        level = abs(run.y - last.y) < 0.1 * last.size
        tight = (level and abs(gap) < 0.1) or (is_cjk(last.text[-1]) and is_cjk(run.text[0]))
        joined[-1] = replace(_whole([last, run]), text=last.text + ("" if tight else " ") + run.text)
    return joined


def _parted(rows: list[Row]) -> list[list[Row]]:
    parts = [[rows[0]]]
    for above, row in pairwise(rows):
        if row[0].y - above[0].y > 3 * row[0].size:
            parts.append([])
        parts[-1].append(row)
    return parts
