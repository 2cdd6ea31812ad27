"""What a chart is asked to be."""

from typing import Literal

import msgspec

Kind = Literal["line", "scatter", "bar", "histogram", "heatmap"]
Delimiter = Literal["comma", "semicolon", "tab", "pipe", "space"]
Decimal = Literal["point", "comma"]
Aggregate = Literal["sum", "mean", "count"]

FORMATS = ("png", "svg", "pdf")


class Chart(msgspec.Struct):
    """A request for a chart: its kind, columns and labels."""

    kind: Kind
    format: str = "png"
    x: str = ""
    y: list[str] = []
    group: str = ""
    value: str = ""
    aggregate: Aggregate | None = None
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    log_y: bool = False
    bins: int | None = None
    header_line: int | None = None
    delimiter: Delimiter | None = None
    decimal: Decimal | None = None
