"""What a benchmark's `measure(options)` yields, and how that is printed."""

import statistics
from collections.abc import Iterator

Figures = Iterator[tuple[str, str, float]]  # row, column, value
Samples = dict[str, dict[str, list[float]]]


class Skipped(Exception):
    """This machine lacks something that the benchmark needs."""


class Stalled(Exception):
    """The program ended, or never did what was awaited."""


class Broken(Exception):
    """Something that must always hold did not."""


def p95(values: list[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def _cell(values: list[float] | None) -> str:
    if not values:
        return ""
    value = statistics.median(values)
    return f"{value:,.{0 if abs(value) >= 100 or value % 1 == 0 else 1 if abs(value) >= 10 else 2}f}"


def markdown(samples: Samples) -> str:
    if not samples:
        return ""
    columns = list(dict.fromkeys(column for cells in samples.values() for column in cells))
    rows = [[row, *(_cell(cells.get(column)) for column in columns)] for row, cells in samples.items()]
    lines = [["", *columns], ["---", *["---:"] * len(columns)], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
