"""Markdown as rows of a given width."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from zhiling_tui.ui.text.highlight import highlight
from zhiling_tui.ui.text.inline import formula, inline, parser
from zhiling_tui.ui.text.literals import with_whole_cells
from zhiling_tui.ui.text.pieces import Piece, Splitter
from zhiling_tui.ui.text.wrap import Row, cells, chop, wrap
from zhiling_tui.ui.theme import style

if TYPE_CHECKING:
    from markdown_it.token import Token

CONTINUED = "↪ "  # opens a row that continues the line of code above
_BOLD = Style(bold=True)
_COLUMN_GAP = 3
_NARROWEST_COLUMN = 8
_Tokens = Iterator["Token"]


def render_markdown(text: str, width: int) -> list[Row]:
    splitter = Splitter()
    splitter.feed(text)
    rows: list[Row] = []
    for piece in splitter.pieces():
        if piece.gap and rows:
            rows.append([])
        rows += render_piece(piece, width)
    return rows


def render_piece(piece: Piece, width: int) -> list[Row]:
    indent = min(piece.indent, width // 2)
    width -= indent
    if piece.kind == "code":
        rows = _code(piece.text, piece.language, width)
    elif piece.kind == "math":
        rows = wrap([Segment(formula(piece.text), style("code"))], width)
    else:
        rows = _blocks(
            iter(parser().parse(with_whole_cells(piece.heading + piece.text))), width, piece.indent > 0
        )
    return hang(Segment(" " * indent), rows) if indent else rows


def hang(mark: Segment, rows: list[Row]) -> list[Row]:
    """The rows with `mark` before the first, and as much space before the others."""
    space = Segment(" " * mark.cell_length)
    first, *others = rows or [[]]
    return [[mark, *first], *([space, *row] if row else row for row in others)]


def _blocks(tokens: _Tokens, width: int, in_list: bool) -> list[Row]:
    """The blocks up to the end of the container that `tokens` is in."""
    rows: list[Row] = []
    end = None
    for token in tokens:
        if token.nesting < 0:
            break
        if token.map:
            if end is not None and token.map[0] > end:
                rows.append([])
            end = token.map[1]
        rows += _block(token, tokens, width, in_list)
    return rows


def _block(token: "Token", tokens: _Tokens, width: int, in_list: bool) -> list[Row]:
    match token.type:
        case "paragraph_open":
            return wrap(_content(tokens), width)
        case "heading_open":
            look = _BOLD + style("accent") if token.tag in ("h1", "h2") else _BOLD
            return wrap(Segment.apply_style(_content(tokens), post_style=look), width)
        case "list_item_open":
            mark = f"{token.info}{token.markup} " if token.info else "◦ " if in_list else "• "
            return _item(Segment(mark, style("muted")), _blocks(tokens, width - len(mark), True))
        case "blockquote_open":
            bar = Segment("│ ", style("border"))
            return [[bar, *row] for row in _blocks(tokens, width - 2, in_list) or [[]]]
        case "fence" | "code_block":
            return _code(token.content.removesuffix("\n"), token.info.strip().partition(" ")[0], width)
        case "hr":
            return [[Segment("─" * width, style("border"))]]
        case "table_open":
            return _table(tokens, width)
    return _blocks(tokens, width, in_list) if token.nesting > 0 else []


def _content(tokens: _Tokens) -> Row:
    text, _closing = next(tokens).content, next(tokens)
    return inline(text)


def _item(mark: Segment, rows: list[Row]) -> list[Row]:
    if rows and rows[0] and (first := rows[0][0]).style == style("text") and not mark.text[0].isdigit():
        box = first.text[:4].lower()
        if box in ("[ ] ", "[x] "):
            mark = Segment("✓ ", style("success")) if box == "[x] " else Segment("☐ ", style("muted"))
            rows[0][0] = Segment(first.text[4:], first.style)
    return hang(mark, rows)


def _code(code: str, language: str, width: int) -> list[Row]:
    margin, continued = Segment("  ", style("text")), Segment(CONTINUED, style("border"))
    return [
        [continued if index else margin, *row] if row else row
        for line in highlight(code, language=language)
        for index, row in enumerate(chop(line, width - 2))
    ]


def _table(tokens: _Tokens, width: int) -> list[Row]:
    records: list[list[Row]] = []
    sides: list[str] = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            records.append([])
        elif token.type == "th_open":
            sides.append(str(token.attrs.get("style", "")).removeprefix("text-align:"))
            records[-1].append(list(Segment.apply_style(_content(tokens), post_style=_BOLD)))
        elif token.type == "td_open":
            records[-1].append(_content(tokens))
    wanted = [max(2, *map(cells, column)) for column in zip(*records, strict=True)]
    room = width - _COLUMN_GAP * (len(wanted) - 1)
    if sum(min(size, _NARROWEST_COLUMN) for size in wanted) > room:
        return _stacked(records, width)
    widths = _share(wanted, room)
    heading, *body = (_table_rows(record, widths, sides) for record in records)
    rows = [*heading, [Segment((" " * _COLUMN_GAP).join("─" * size for size in widths), style("border"))]]
    spaced = any(len(record) > 1 for record in body)
    for index, record in enumerate(body):
        rows += [[], *record] if spaced and index else record
    return rows


def _share(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get what they want, and the wide ones share the rest."""
    widths = wanted.copy()
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        room -= widths[column]
    return widths


def _table_rows(record: list[Row], widths: list[int], sides: list[str]) -> list[Row]:
    wrapped = [wrap(cell, size) for cell, size in zip(record, widths, strict=True)]
    rows: list[Row] = []
    for y in range(max(map(len, wrapped))):
        row: Row = []
        owed = 0
        for cell, size, side in zip(wrapped, widths, sides, strict=True):
            text = cell[y] if y < len(cell) else []
            spare = size - cells(text)
            left = {"right": spare, "center": spare // 2}.get(side, 0)
            row += [Segment(" " * (owed + left)), *text] if owed + left else text
            owed = spare - left + _COLUMN_GAP
        rows.append(row)
    return rows


def _stacked(records: list[list[Row]], width: int) -> list[Row]:
    """A table with too many columns for the width: a `heading: value` line for each cell."""
    headings, *body = records
    rows: list[Row] = []
    for record in body or [[[]] * len(headings)]:
        rows.append([])
        for heading, cell in zip(headings, record, strict=True):
            rows += wrap([*heading, Segment(": ", style("muted")), *cell], width)
    return rows[1:]
