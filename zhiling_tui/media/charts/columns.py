"""A table's columns as numbers, dates or names."""

import re
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line
from zhiling_tui.media.charts.cells import day_first, decimal_marks, is_missing, to_days, to_number
from zhiling_tui.media.charts.chart import Decimal
from zhiling_tui.media.charts.table import Table

Numbers = NDArray[np.float64]  # NaN where there is none
LARGEST = 1e150  # an axis needs room to square it


def find_column(table: Table, name: str) -> int:
    """By its name, or else by its number."""
    for spelling in (str, lambda text: "".join(text.casefold().split())):
        found = [index for index, own in enumerate(table.names) if spelling(own) == spelling(name)]
        if len(found) > 1:
            raise Refusal(f"Several columns are named {name!r}. Give the column's number.")
        if found:
            return found[0]
    if re.fullmatch("[0-9]{1,4}", name) and 0 < int(name) <= len(table.names):
        return int(name) - 1
    raise Refusal(f"There is no column {one_line(name)!r}. Give a name or number from these.")


class Columns:
    """Reads a table's chosen columns as numbers, dates or names."""

    def __init__(self, table: Table, wanted: list[int], decimal: Decimal | None) -> None:
        self._table, self._decimal = table, decimal
        lines, self._cells = table.columns(wanted)
        self.lines = np.array(lines, dtype=int)

    def skip(self, why: str, rows: NDArray[np.bool_]) -> None:
        self._table.skip(why, *self.lines[rows].tolist())

    def numbers(self, index: int) -> Numbers:
        cells, name = self._cells[index], self._table.names[index]
        joined = "\n".join(cells)
        decimal = self._decimal or self._find_decimal(index, joined)
        if decimal == "comma":
            self._table.notes.append(f"{name!r} was read with decimal=comma.")
        elif re.search(r"\d,\d{3}", joined):
            self._table.notes.append(f"Commas in {name!r} were read as thousands (decimal=point).")
        if signs := [sign for sign in "%$€£¥" if sign in joined]:
            self._table.notes.append(f"The sign {' '.join(signs)} in {name!r} was ignored.")

        def convert(cell: str) -> float:
            try:
                if "_" not in cell and (decimal == "point" or "." not in cell):
                    return float(cell if decimal == "point" else cell.replace(",", "."))
            except ValueError:
                pass
            return to_number(cell, decimal)

        values = np.fromiter(map(convert, cells), float, len(cells))
        values[np.abs(values) > LARGEST] = np.nan
        for marker in (-999, -9999):
            if marker in values:
                self._table.notes.append(f"{name!r} holds {marker}, drawn as a value. It may mark a gap.")
        return self._checked(index, values, "number")

    def dates(self, index: int) -> Numbers | None:
        cells = self._cells[index]
        order = day_first(cells)
        first = [cell for cell in cells[:100] if not is_missing(cell)]
        if sum(not np.isnan(to_days(cell, order)) for cell in first) * 2 <= len(first):
            return None
        if order is not None:
            self._table.notes.append(f"Dates were read with the {'day' if order else 'month'} first.")
        if re.search(r":\d\d(\.\d+)?[-+]\d\d", first[0]):
            self._table.notes.append("Times are shown in UTC.")
        return self._checked(index, np.array([to_days(cell, order) for cell in cells]), "date")

    def names(self, index: int) -> tuple[Numbers, list[str]]:
        """Each row's place among the names, which are in the order of the file."""
        places: dict[str, int] = {}
        cells = map(str.strip, self._cells[index])
        values = np.array([places.setdefault(cell, len(places)) if cell else np.nan for cell in cells], float)
        return self._checked(index, values, "name"), [one_line(name, 60) for name in places]

    def _checked(self, index: int, values: Numbers, noun: str) -> Numbers:
        cells, name = self._cells[index], self._table.names[index]
        absent = np.isnan(values)
        odd = next((cells[row] for row in np.flatnonzero(absent) if not is_missing(cells[row])), "")
        example = f", such as {one_line(odd, 30)!r}" if odd else ""
        if absent.all():
            raise Refusal(f"{name!r} holds no {noun}s{odd and ', only text'}{example}.")
        self.skip(f"no {noun} in {name!r}{example}", absent)
        return values

    def _find_decimal(self, index: int, joined: str) -> Decimal:
        name, delimiter = self._table.names[index], self._table.delimiter
        if "," not in joined and ("." not in joined or delimiter in ("comma", None)):
            return "point"
        marks = decimal_marks(self._cells[index][:20_000])
        if len(marks) > 1:
            raise Refusal(
                f"{name!r} mixes decimal marks: {marks['point']!r} and {marks['comma']!r}. "
                "Mend the file, or give decimal to skip the others."
            )
        marks = marks or decimal_marks(chain.from_iterable(self._table.sample))
        if len(marks) == 1:
            return next(iter(marks))
        unclear = re.search(r"(?<!\d)\d+,\d{3}\b", joined)
        if unclear and delimiter not in ("comma", None):
            raise Refusal(
                f"In {name!r}, the comma of {unclear[0]} may mark decimals or thousands. "
                "Call again with decimal=comma or decimal=point."
            )
        if delimiter == "semicolon" and "." in joined:
            self._table.notes.append(f"{name!r} was read with decimal=point.")
        return "point"
