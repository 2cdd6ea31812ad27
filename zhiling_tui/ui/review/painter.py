"""A document's rows as terminal lines: gutter, one or two columns of code, folds and comments."""

import re
from functools import lru_cache
from itertools import zip_longest

from rich.segment import Segment
from rich.style import Style

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.changes.diffing.diff import WHOLE
from zhiling_tui.changes.store.changeset import Comment
from zhiling_tui.ui.review import code
from zhiling_tui.ui.review.colours import Colours
from zhiling_tui.ui.review.document import DiffDocument, DiffRow
from zhiling_tui.ui.text.wrap import Row, cells, fit_row, wrap
from zhiling_tui.ui.theme import palette, style

_SIGNS = {"added": "+", "removed": "-", "": " "}


class Painter:
    """Draws the rows of a `DiffDocument` as terminal lines."""

    def __init__(self, document: DiffDocument) -> None:
        self.document = document
        self.search: re.Pattern[str] | None = None
        self.unfolded: set[DiffRow] = set()  # rows whose long lines are shown at length
        diff = document.diff
        self._digits = max(3, len(str(max(len(diff.old_lines), len(diff.new_lines)))))
        first = (diff.old_lines or diff.new_lines or [""])[0]
        self._usual_ending = code.ending_of(first) or "\n"
        self._drawn: dict[tuple[int, int, bool], list[Row]] = {}  # scrolling measures rows many times
        self._wrapped = lru_cache(1000)(self._wrap)

    def new_frame(self, search: re.Pattern[str] | None) -> None:
        self.search = search
        self._drawn.clear()
        if self.document.colours.palette is not palette():
            self.document.colours = Colours(self.document.diff)
            self._wrapped.cache_clear()
        self.document.colours.new_frame()

    def is_long(self, row: DiffRow) -> bool:
        old, new = self.document.diff.old_lines, self.document.diff.new_lines
        return any(len(old[-n - 1] if n < 0 else new[n - 1]) > code.LONG for n in row.lines if n)

    def draw(self, index: int, width: int, marked: bool = False) -> list[Row]:
        """`marked` lights up the line numbers."""
        if (key := (index, width, marked)) not in self._drawn:
            self._drawn[key] = self._draw(*key)
        return self._drawn[key]

    def _draw(self, index: int, width: int, marked: bool) -> list[Row]:
        document = self.document
        row = document.rows[index]
        if row.kind == "whole":
            lines = self._whole(width)
        elif row.kind == "fold":
            lines = [self._fold(row, width, marked)]
        elif document.split:
            half = (width - 1) // 2
            sides = self._side(row, False, half, marked), self._side(row, True, width - 1 - half, marked)
            lines = [
                [*(left or [Segment(" " * half)]), Segment("│", style("border")), *(right or [])]
                for left, right in zip_longest(*sides)
            ]
        else:
            lines = self._side(row, row.new is not None, width, marked)
        for comment in document.comments_at(index) if document.comments else ():
            lines += self._comment(comment, width)
        return lines

    def _verdict(self, unit: int) -> Segment:
        change = self.document.change
        if unit in change.accepted:
            return Segment("✓", style("success") + Style(bold=True))
        return Segment("✗", style("error") + Style(bold=True)) if unit in change.rejected else Segment(" ")

    def _whole(self, width: int) -> list[Row]:
        look = (
            style("muted") + Style(strike=True) if WHOLE in self.document.change.rejected else style("accent")
        )
        lines = wrap([Segment("\n".join(self.document.as_a_whole), look)], width - 2)
        return [[self._verdict(WHOLE), Segment(" "), *line] for line in lines]

    def _fold(self, row: DiffRow, width: int, marked: bool) -> Row:
        count = tr(f"{row.size:,} unchanged lines", f"{row.size:,} 行未改动")
        line = [Segment(f" {'⋯':>{self._digits}} {count}", style("muted"))]
        if heading := self.document.heading(row):
            line.append(Segment(f"  {one_line(heading)}", style("muted") + Style(italic=True)))
        line = _padded(fit_row(line, width), width)
        return _under(style("selection") if marked else Style(bgcolor=style("surface").color), line)

    def _side(self, row: DiffRow, new: bool, width: int, marked: bool) -> list[Row]:
        document = self.document
        index = row.new if new else row.old
        if index is None:
            return []
        texts = document.diff.old_lines, document.diff.new_lines
        role = "" if row.kind == "same" else "added" if new else "removed"
        unit = index + 1 if new else -index - 1
        both = document.has_two_sides() and not document.split
        numbers = "".join(
            f"{'' if number is None else number + 1:>{self._digits}} "
            for number in ((row.old, row.new) if both else (index,))
        )
        pair = document.partner(row)
        other = (pair.old if new else pair.new) if role else None
        line = code.CodeLine(
            texts[new][index],
            role,
            None if other is None else texts[not new][other],
            document.colours.of(new or not role, index if role else row.new or 0),
            self.search,
            row in self.unfolded,
            self._usual_ending,
        )
        rejected = bool(role) and unit in document.change.rejected
        back = Style.null() if rejected else code.background(role)
        look = back + style(role if role and not rejected else "muted")
        gutter = [
            self._verdict(unit) if role else Segment(" "),
            Segment(numbers, style("selection") + Style(bold=True) if marked else look),
            Segment(f"{_SIGNS[role]} ", look),
        ]
        more = [Segment(" "), Segment(f"{'↪ ':>{len(numbers) + 2}}", back + style("muted"))]
        body = self._wrapped(line, max(width - len(numbers) - 3, 4), rejected)
        return [[*(more if number else gutter), *text] for number, text in enumerate(body)]

    @staticmethod
    def _wrap(line: code.CodeLine, width: int, rejected: bool) -> list[Row]:
        segments, back = code.draw(line), code.background(line.role)
        if rejected:  # a line that will not be added is struck out; one that will not be removed is plain
            look = style("muted") + Style(strike=True) if line.role == "added" else style("text")
            segments, back = [Segment(segment.text, look) for segment in segments], Style.null()
        return [_under(back, _padded(part, width)) for part in wrap(segments, width)]

    def _comment(self, comment: Comment, width: int) -> list[Row]:
        indent, look = Segment(" " * (self._digits + 2)), style("warning")
        first, last = abs(comment.first), abs(comment.last)
        place = tr(f"line {first}", f"第 {first} 行") if first else tr("the file", "整个文件")
        if first != last:
            place = tr(f"lines {first}–{last}", f"第 {first}–{last} 行")
        heading = tr(f"╭ Your comment on {place}", f"╭ 你的评论：{place}")
        text = wrap([Segment(printable(comment.text))], width - self._digits - 4)
        lines = [[indent, Segment("╰ " if n == len(text) else "│ ", look), *t] for n, t in enumerate(text, 1)]
        return [[indent, Segment(heading, look)], *lines]


def _padded(line: Row, width: int) -> Row:
    return [*line, Segment(" " * (width - cells(line)))]


def _under(back: Style, line: Row) -> Row:
    return [Segment(text, back + own) for text, own, _ in line]
