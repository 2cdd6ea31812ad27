"""Finding the table in a data file. Whatever is decided or left out goes into the report."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.media.charts import layout
from zhiling_tui.media.charts.cells import is_missing, is_number, is_value
from zhiling_tui.media.charts.chart import Chart, Delimiter
from zhiling_tui.media.charts.records import MOST_COLUMNS, json_rows

SIZE_LIMIT_MB = 200

_SAMPLE = 300
_JSON = re.compile(r'\s*(?:(?://|#|```).*\n\s*){0,20}(?=\{\s*["}]|\[\s*(?:[-\d"\[\]{]|null))')
_TOTALS = {"total", "totals", "sum", "grand total", "合计", "总计", "小计"}


@dataclass
class Table:
    """The table found in a data file, with notes on how it was read."""

    names: list[str] = field(default_factory=list)
    sample: list[list[str]] = field(default_factory=list)
    records: Iterator[layout.Record] = field(default_factory=lambda: iter(()))
    delimiter: Delimiter | None = None  # None for JSON
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, list[int]] = field(default_factory=dict)

    def skip(self, why: str, *lines: int) -> None:
        if lines:
            self.skipped.setdefault(why, []).extend(lines)

    def columns(self, wanted: list[int]) -> tuple[list[int], dict[int, list[str]]]:
        """The rows' line numbers and the wanted columns. The file can be gone through once."""
        width = len(self.names)
        lines: list[int] = []
        columns: dict[int, list[str]] = {index: [] for index in wanted}
        for line, cells in self.records:
            if len(cells) != width:
                # Between spaces, there is no telling which cell is the missing one.
                if "".join(cells[width:]).strip() or (len(cells) < width and self.delimiter == "space"):
                    self.skip(f"not {width} cells", line)
                    continue
                cells = cells + [""] * (width - len(cells))
            if cells[0].strip().lower() in _TOTALS:
                self.skip("a total", line)
                continue
            lines.append(line)
            for index, column in columns.items():
                column.append(cells[index])
        return lines, columns

    def sampled(self, index: int) -> list[str]:
        return [row[index] for row in self.sample if index < len(row) and not is_missing(row[index])]

    def is_numeric(self, index: int) -> bool:
        cells = self.sampled(index)
        return bool(cells) and sum(map(is_number, cells)) * 2 >= len(cells)

    def report(self) -> str:
        names = ", ".join(f"{n} {name!r}" for n, name in enumerate(self.names[:40], 1))
        more = f" and {len(self.names) - 40} more" if len(self.names) > 40 else ""
        unit = "line" if self.delimiter else "row"
        skipped = [
            f"Skipped {len(at):,} ({why}): {unit} {', '.join(map(str, at[:5]))}{', …' if len(at) > 5 else ''}"
            for why, at in self.skipped.items()
        ]
        return "\n".join([f"Columns: {names}{more}.", *self.notes, *(skipped or ["Skipped nothing."])])


def read_table(source: Path, chart: Chart) -> Table:
    if source.stat().st_size > SIZE_LIMIT_MB << 20:
        raise Refusal(f"The file is over {SIZE_LIMIT_MB} MB. Cut it down with a command first.")
    decoded = decode(source.read_bytes())
    if decoded is None:
        raise Refusal("The file is not text. Export a spreadsheet or other binary data as CSV first.")
    text = storable(decoded.text).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")
    table = Table()
    if not chart.delimiter and (start := _JSON.match(text)):
        table.notes.append(f"Read as JSON in {decoded.name}.")
        _read_json(table, "\n" * start[0].count("\n") + text[start.end() :].rstrip("` \n"))
    else:
        _read_delimited(table, text, chart)
        table.notes.insert(0, f"Read as {decoded.name} with delimiter={table.delimiter}.")
    if not table.sample:
        raise Refusal("The file has no rows of data.")
    return table


def _name_columns(table: Table, names: list[str], width: int) -> None:
    if width > MOST_COLUMNS:
        raise Refusal(f"The table has over {MOST_COLUMNS} columns. Put the values in rows.")
    names = [one_line(name, 80) for name in names] + [""] * width
    table.names = [name or f"column {n}" for n, name in enumerate(names[:width], 1)]


def _read_json(table: Table, text: str) -> None:
    names, rows = json_rows(text, table.notes)
    if not names and len(rows) > 1 and not any(is_value(cell) or is_missing(cell) for cell in rows[0]):
        names = rows.pop(0)
    table.sample, table.records = rows[:_SAMPLE], enumerate(rows, 1)
    _name_columns(table, names, len(names) or max(map(len, rows), default=0))


def _read_delimited(table: Table, text: str, chart: Chart) -> None:
    comments: list[tuple[int, str]] = []

    def content() -> Iterator[tuple[int, str]]:
        for number, line in enumerate(io.StringIO(text), 1):
            if number == chart.header_line or layout.COMMENT.match(line):
                table.skip("comments", number)
                comments.append((number, line))
            elif number < (chart.header_line or 0) or (number == 1 and re.match('"?sep=', line)):
                table.skip("above the table", number)
            elif line.strip(' \t\n,;"\xa0\u3000'):
                yield number, line

    lines = content()
    first = list(islice(lines, _SAMPLE))
    table.delimiter = delimiter = chart.delimiter or layout.find_delimiter([line for _, line in first])
    records = layout.split(chain(first, lines), delimiter)
    head = list(islice(records, _SAMPLE))
    if not head:
        return
    width = layout.usual_width([cells for _, cells in head[len(head) // 3 :]])
    start = 0 if chart.header_line is not None else layout.first_row(head, width, delimiter)
    above = dict(head[:start])
    if delimiter == "space":
        above |= {line: layout.header_names(raw, delimiter, width) for line, raw in first if line in above}
    header = [] if chart.header_line is not None else layout.header_lines(above, width)
    if not header and chart.header_line != 0:
        # The header is among the comments, or the line that was asked for.
        for line, raw in reversed([comment for comment in comments if comment[0] < head[start][0]]):
            names = layout.header_names(raw, delimiter, width)
            fits = len(names) == width and not all(map(is_value, names)) and re.search(r"\w", raw)
            if line == chart.header_line or (fits and chart.header_line is None):
                above[line], header = names, [line]
                table.skipped["comments"].remove(line)
                break
    table.skipped = {why: numbers for why, numbers in table.skipped.items() if numbers}
    table.skip("above the table", *(line for line in above if line not in header))
    table.sample, table.records = [cells for _, cells in head[start:]], chain(head[start:], records)
    _take_header(table, {line: above[line] for line in header}, width)
    pairs = all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in table.sample)
    if pairs and delimiter == "comma" and above and len(above[max(above)]) == 1 and not chart.delimiter:
        raise Refusal(
            "This is either two columns, or one with decimal commas. "
            "Call again with delimiter=comma for two, or delimiter=semicolon for one."
        )


def _take_header(table: Table, header: dict[int, list[str]], width: int) -> None:
    names, *rest = list(header.values()) or [[]]
    for units in rest:
        bare = [unit.strip(" ()[]（）-") for unit in units] + [""] * len(names)
        names = [f"{name} ({unit})" if unit else name for name, unit in zip(names, bare, strict=False)]
    while len(names) >= width > 1 and not names[-1].strip():
        if any("".join(row[len(names) - 1 :]).strip() for row in table.sample):
            break
        names = names[:-1]
        width = min(width, len(names))
    ends_empty = not any("".join(row[len(names) :]).strip() for row in table.sample)
    if names and ends_empty and table.delimiter != "space":
        width = len(names)
    elif names and len(names) != width:
        table.notes.append(f"The header has {len(names)} names for {width} columns, so they are not used.")
        names = []
    _name_columns(table, names, width)
    found = f"The header is line {min(header)}" if header else "No header was found"
    table.notes.append(f"{found}; if that is wrong, give header_line (0 for none).")
