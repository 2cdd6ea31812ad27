"""The process that reads a table and draws it."""

import os
import sys
from pathlib import Path

import msgspec

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import printable
from zhiling_tui.media.charts.chart import Chart
from zhiling_tui.media.charts.figure import render
from zhiling_tui.media.charts.make import DrawnChart
from zhiling_tui.media.charts.shape import shape
from zhiling_tui.media.charts.table import read_table


def draw_file(source: Path, chart: Chart) -> DrawnChart:
    table = read_table(source, chart)
    try:
        plot = shape(table, chart)
    except Refusal as refusal:
        raise Refusal(f"{refusal}\n{table.report()}") from None
    picture, preview, notes = render(plot, chart.format)
    return DrawnChart(picture, preview, printable("\n".join([table.report(), *notes])))


def main() -> None:
    source, chart = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=tuple[bytes, Chart])
    answer: DrawnChart | str
    try:
        answer = draw_file(Path(os.fsdecode(source)), chart)
    except Refusal as refusal:
        answer = printable(str(refusal))
    sys.stdout.buffer.write(msgspec.msgpack.encode(answer))
