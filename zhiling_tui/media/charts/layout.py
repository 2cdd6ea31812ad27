"""How a text file lays its table out: the delimiter, the header and the first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from zhiling_tui.base.errors import Refusal
from zhiling_tui.media.charts.cells import is_missing, is_number, is_value
from zhiling_tui.media.charts.chart import Delimiter

Record = tuple[int, list[str]]  # a line's number and its cells

_DELIMITERS: dict[Delimiter, str] = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ","}
COMMENT = re.compile(r"\s*(?:#(?!N/A|\d+[,;\t])|//|```|[%!@](?![^\s,;]+[,;]))[#%]*")
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_NAME = re.compile(r"\S+(?:\s+[(\[][^)\]]*[)\]])?")  # with its unit
_UNIT = re.compile(r"[(\[（].*[)\]）]|[-%]?|°.|[kmMµμnc]?(?:[smgKVAWNJL]|Pa|Hz|eV|mol)(?:/\w+)?|min|h")
_SPOILT = re.compile(r"#[A-Z/0]+[!?]|[-+]?(?i:inf|infinity|err|error)|[<>≤≥~] ?[\d.]+|\*{3,}")


def split(lines: Iterable[tuple[int, str]], delimiter: Delimiter) -> Iterator[Record]:
    if delimiter == "space":
        for number, line in lines:
            words = line.partition(" #")[0]
            yield number, [a or b for a, b in _WORD.findall(words)] if '"' in line else words.split()
        return
    taken: list[int] = []

    def feed() -> Iterator[str]:
        for number, line in lines:
            taken.append(number)
            if len(taken) > 50:
                raise csv.Error("a quotation mark is never closed")
            yield line
        if taken:
            raise csv.Error("a quotation mark is never closed")

    try:
        for cells in csv.reader(feed(), delimiter=_DELIMITERS[delimiter], skipinitialspace=True):
            yield taken[0], cells
            taken.clear()
    except csv.Error as error:
        raise Refusal(f"Line {taken[0]} cannot be read: {error}.") from None


def usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, [row for row in rows if any(map(is_value, row))] or rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_delimiter(lines: list[str]) -> Delimiter:
    def numeric_rows(delimiter: Delimiter) -> int:
        rows = [next(split([(0, line.replace('"', ""))], delimiter))[1][:20] for line in lines]
        width = usual_width(rows)
        full = [row for row in rows if len(row) == width > 1]
        return sum(all(is_number(cell) or is_missing(cell) for cell in row) for row in full)

    lines = [line[:2000] for line in lines[-100:]]
    body = [re.sub('"[^"]*"', "", line) for line in lines[len(lines) // 2 :]]
    shares = {name: sum(mark in line for line in body) for name, mark in _DELIMITERS.items()}
    for name, share in shares.items():
        if share and share * 2 >= len(body) and share >= 0.7 * max(shares.values()):
            spaced = numeric_rows("space")
            return "space" if spaced * 2 > len(lines) and spaced > numeric_rows(name) else name
    return "space"


def header_names(line: str, delimiter: Delimiter, width: int) -> list[str]:
    marker = COMMENT.match(line)
    bare = line[marker.end() :] if marker else line
    if delimiter != "space":
        return next(csv.reader([bare.lstrip(" ")], delimiter=_DELIMITERS[delimiter]), [])
    bare = re.sub(r"(?i)^\s*(columns|fields):", "", bare).strip()
    words = [a or b for a, b in _WORD.findall(bare)]
    ways = (words, _NAME.findall(bare), re.split(r"\s{2,}|\t", bare), bare.split(","))
    return next((names for names in ways if len(names) == width), words)


def first_row(head: list[Record], width: int, delimiter: Delimiter) -> int:
    """Where the data starts: at the first row with values, and no words, where later rows have values."""
    rows = [cells[:50] for _, cells in head]
    later = [cells[:50] for _, cells in head[max(1, len(head) // 3) :] if len(cells) == width] or rows[-1:]
    valued = []
    for index, column in enumerate(zip(*later, strict=False)):
        known = [cell for cell in column if not is_missing(cell)]
        if known and sum(map(is_value, known)) * 2 >= len(known):
            valued.append(index)
    if not valued:
        return min(1, len(head) - 1)

    def kind(n: int) -> str:
        cells = [rows[n][index] for index in valued if index < len(rows[n])]
        values = [is_value(cell) or bool(_SPOILT.fullmatch(cell)) for cell in cells if not is_missing(cell)]
        if not values or (len(head[n][1]) != width and (delimiter == "space" or len(rows[n]) == 1)):
            return "other"
        return "data" if all(values) else "mixed" if any(values) else "words"

    kinds = [kind(n) for n in range(len(rows))]
    start = kinds.index("data") if "data" in kinds else min(1, len(head) - 1)
    if "words" not in kinds[:start]:
        for n in range(start + 1, min(len(rows) - 2, 40)):  # what came so far may be a block of settings
            if kinds[n : n + 2] == ["words", "data"] and head[n][0] > head[n - 1][0] + 1:
                return n + 1
        return start + (start + 1 < len(rows) and _names_in_numbers(rows[start], rows[start + 1]))
    if start > 1 and kinds[start - 2 : start] == ["words", "mixed"] and all(rows[start - 2][:width]):
        start -= 1  # a first row with a bad cell
    return start


def _names_in_numbers(row: list[str], below: list[str]) -> bool:
    """A header such as `country,2023,2024`, or a matrix's with its empty corner."""
    years = all(re.fullmatch(r"(19|20)\d\d年?", cell.strip()) for cell in row[-2:])
    return len(row) > 2 and (
        (years and not is_value(row[0]) and row[-2] < row[-1]) or (not row[0] and bool(below[0]))
    )


def header_lines(above: dict[int, list[str]], width: int) -> list[int]:
    """The last of the fullest lines above the data; or two lines, if the second holds units."""
    filled = {line: sum(bool(cell.strip()) for cell in cells) for line, cells in above.items()}
    lines = [line for line in above if len(above[line]) >= width - 1 and filled[line] >= min(2, width)]
    lines = lines or [line for line in above if len(above[line]) == width == 2]
    if len(lines) > 1 and all(_UNIT.fullmatch(cell.strip()) for cell in above[lines[-1]]):
        return lines[-2:]
    full = width - 1 if width > 2 else width  # a column of row names may have no heading
    return sorted(lines, key=lambda line: min(filled[line], full))[-1:]
