"""A chart as text, so that its axes and legend can be read in any terminal."""

import math
from dataclasses import dataclass
from typing import Literal

import msgspec
from rich.cells import cell_len

from zhiling_tui.base.language import tr
from zhiling_tui.media.charts.chart import Kind
from zhiling_tui.media.charts.grid import ChartGrid, Row, clipped
from zhiling_tui.media.charts.ticks import Scale, Ticks, number, ticks

_ROLES = ("mode.agent", "mode.debug", "mode.ask", "mode.research", "mode.plan", "mode.custom")
_MARKS = "●×▲+■◇○*▼#□%"
_FILLS = "█▒▚░▓╳≡#+o:%"
_SHADES = "·░▒▓█"
_PANEL_WIDTH, _PANEL_HEIGHT = 32, 8  # the least that can be read
MOST_SERIES = len(_MARKS)


class Series(msgspec.Struct):
    """One data series. `y` is None at a gap; a histogram's `x` holds bin edges, so it is one longer."""

    name: str
    x: list[float]
    y: list[float | None]
    # From a figure's artists. Bars are pairs of corners. A band shares its line's group, and so its colour.
    style: Literal["", "line", "points", "bars", "outline"] = ""
    group: int | None = None


class Preview(msgspec.Struct):
    """A chart with few enough points to store and to draw as text."""

    kind: Kind
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    series: list[Series] = []
    cells: list[list[float | None]] = []  # a heat map, top row first
    x_names: list[str] = []  # where given, x counts these from 0
    y_names: list[str] = []
    x_scale: Scale = "linear"
    y_scale: Scale = "linear"
    value_label: str = ""
    # With a figure's own ticks, all places are shares of the axes. Release 0.1.0 stored values, and no ticks.
    x_ticks: Ticks | None = None
    y_ticks: Ticks | None = None
    notes: list[tuple[float, float, str]] = []
    panels: "list[Preview]" = []
    columns: int = 1  # of panels
    version: Literal[1] = 1


def draw(preview: Preview, width: int, height: int) -> list[Row]:
    """At most `height` rows of (text, theme role), each `width` cells wide."""
    if preview.panels:
        return _panels(preview, width, height)
    grid = ChartGrid(max(width, 0), max(height, 0))
    values = [y for row in preview.cells or [s.y for s in preview.series] for y in row if y is not None]
    if width < 20 or height < 6 or not values:
        grid.put(0, 0, clipped(preview.title, width), "text")
        return grid.rows()[:1]
    top = 1 if preview.title else 0
    _centre(grid, 0, width, 0, preview.title, "text")
    if preview.kind == "heatmap":
        _heat_map(grid, preview, top, min(values), max(values))
        return grid.rows()
    bars = len(preview.x_names) * len(preview.series)
    legend_rows = _legend(ChartGrid(width, height), preview, top, "", _FILLS) - top
    if preview.kind == "bar" and preview.y_scale == "linear" and 0 < bars < height - top - legend_rows:
        used = _bars(grid, preview, _legend(grid, preview, top, preview.x_label, _FILLS), values)
        return grid.rows()[:used]
    filled = {_group(preview, at) for at, series in enumerate(preview.series) if series.style == "bars"}
    marks = "".join((_FILLS if at in filled else _MARKS)[at] for at in range(MOST_SERIES))
    _on_axes(grid, preview, _legend(grid, preview, top, preview.y_label, marks), values)
    return grid.rows()


def _panels(preview: Preview, width: int, height: int) -> list[Row]:
    """As in the figure if there is room, or else as many as can be read."""
    grid, count = ChartGrid(max(width, 0), max(height, 0)), len(preview.panels)
    top = 1 if preview.title else 0
    most_columns, most_rows = max(1, width // _PANEL_WIDTH), max(1, (height - top - 1) // _PANEL_HEIGHT)
    columns = min(most_columns, max(1, preview.columns, math.ceil(count / most_rows)))
    rows = min(most_rows, math.ceil(count / columns))
    hidden = max(0, count - rows * columns)
    each_width, each_height = (width + 2) // columns, (height - top - bool(hidden)) // rows
    _centre(grid, 0, width, 0, preview.title, "text")
    for at, panel in enumerate(preview.panels[: rows * columns]):
        for down, row in enumerate(
            draw(panel, each_width - 2, each_height), top + at // columns * each_height
        ):
            column = at % columns * each_width
            for text, role in row:
                grid.put(column, down, text, role)
                column += cell_len(text)
    if hidden:
        _centre(grid, 0, width, height - 1, tr(f"+{hidden} more panels", f"另有 {hidden} 个子图"), "warning")
    return grid.rows()


@dataclass
class _Axis:
    low: float
    high: float
    first: int = 0  # the dots at which `low` and `high` stand
    last: int = 0

    def __post_init__(self) -> None:
        if self.high - self.low <= abs(self.high) * 1e-14:
            margin = min(abs(self.high) / 10, 1) if 0 < abs(self.high) < 1e6 else abs(self.high) / 10 or 1
            self.low, self.high = self.low - margin, self.high + margin

    def dot(self, value: float) -> int:
        return round(self.first + (value - self.low) / (self.high - self.low) * (self.last - self.first))


def _role(index: int) -> str:
    return _ROLES[index % len(_ROLES)]


def _group(preview: Preview, index: int) -> int:
    group = preview.series[index].group
    return index if group is None else group


def _centre(grid: ChartGrid, left: int, right: int, row: int, text: str, role: str) -> None:
    text = clipped(text, right - left)
    grid.put((left + right - cell_len(text)) // 2, row, text, role)


def _legend(grid: ChartGrid, preview: Preview, row: int, label: str, marks: str) -> int:
    """The label of the upright axis, and the series' names beside or below it. Returns the next free row."""
    label = clipped(label, grid.width)
    grid.put(0, row, label, "muted")
    named = {_group(preview, at): each.name for at, each in enumerate(preview.series) if each.name}
    if len(named) < (2 if preview.x_ticks is None else 1):
        return row + 1 if label else row
    names = [clipped(name, grid.width // 2 - 4) for name in named.values()]
    column = grid.width - sum(cell_len(name) + 4 for name in names) + 2
    if column < cell_len(label) + 2:
        row, column = row + 1 if label else row, 0
    for index, name in zip(named, names, strict=True):
        if column + cell_len(name) + 2 > grid.width:
            if row + 1 >= grid.height // 2 - 1:
                grid.put(min(column, grid.width - 1), row, "…", "muted")
                break
            row, column = row + 1, 0
        grid.put(column, row, marks[index % len(marks)], _role(index))
        grid.put(column + 2, row, name, "text")
        column += cell_len(name) + 4
    return row + 1


def _frame(grid: ChartGrid, left: int, top: int, floor: int, y_labels: dict[int, str]) -> None:
    grid.put(left - 1, floor, "└" + "─" * (grid.width - left), "border")
    for row in range(top, floor):
        label = y_labels.get(row, "")
        grid.put(left - 2 - cell_len(label), row, label, "muted")
        grid.put(left - 1, row, "┤" if label else "│", "border")


def _x_labels(grid: ChartGrid, floor: int, labels: list[tuple[int, str]]) -> None:
    """Every label, or every second or third and so on, until none touches the next."""
    starts = [max(0, min(at - cell_len(text) // 2, grid.width - cell_len(text))) for at, text in labels]
    for every in range(1, len(labels) + 1):
        kept = range(0, len(labels), every)
        if all(starts[n] + cell_len(labels[n][1]) < starts[n + every] for n in kept[:-1]):
            for n in kept:
                grid.put(labels[n][0], floor, "┬", "border")
                grid.put(starts[n], floor + 1, labels[n][1], "muted")
            return


def _on_axes(grid: ChartGrid, preview: Preview, top: int, values: list[float]) -> None:
    floor = grid.height - (3 if preview.x_label and grid.height - top > 5 else 2)
    if preview.x_ticks is not None:
        _figure(grid, preview, top, floor)
        return
    xs = [x for series in preview.series for x in series.x]
    if preview.kind in ("bar", "histogram"):
        values = [*values, 0 if preview.y_scale == "linear" else min(values) - 0.5]
    margin = 0.5 if preview.kind == "bar" else 0
    y = _Axis(min(values), max(values), floor * 4 - 1, top * 4)
    y_ticks = ticks(y.low, y.high, min(8, (floor - top + 1) // 2), preview.y_scale)
    left = max(cell_len(label) for _, label in y_ticks) + 2
    x = _Axis(min(xs) - margin, max(xs) + margin, left * 2, grid.width * 2 - 1)
    x_ticks: Ticks = [(n, clipped(name, 14)) for n, name in enumerate(preview.x_names)]
    x_ticks = x_ticks or ticks(x.low, x.high, min(12, (grid.width - left) // 8), preview.x_scale)
    _frame(grid, left, top, floor, {y.dot(value) // 4: label for value, label in y_ticks})
    _x_labels(grid, floor, [(x.dot(value) // 2, label) for value, label in x_ticks])
    _centre(grid, left, grid.width, floor + 2, preview.x_label, "muted")
    if preview.kind == "histogram" and len(preview.series) == 1:
        _columns(grid, preview.series[0], x, y)
        return
    traces = [_trace(grid, preview, index, x, y) for index in range(len(preview.series))]
    for index, points in enumerate(traces):
        if len(traces) > 1 or (preview.kind == "scatter" and len(points) <= 60):
            every = max(1, len(points) // 5) if preview.kind in ("line", "histogram") else 1
            # Each series starts elsewhere, so that marks on lines that run together all show.
            for across, down in points[every * index // len(traces) :: every]:
                grid.put(across // 2, down // 4, _MARKS[index % len(_MARKS)], _role(index))


def _figure(grid: ChartGrid, preview: Preview, top: int, floor: int) -> None:
    y = _Axis(0, 1, floor * 4 - 1, top * 4)
    y_labels = {y.dot(share) // 4: clipped(label, grid.width // 3) for share, label in preview.y_ticks or ()}
    left = max(map(cell_len, y_labels.values()), default=0) + 2
    x = _Axis(0, 1, left * 2, grid.width * 2 - 1)
    _frame(grid, left, top, floor, y_labels)
    _x_labels(
        grid, floor, [(x.dot(share) // 2, clipped(label, 14)) for share, label in preview.x_ticks or ()]
    )
    _centre(grid, left, grid.width, floor + 2, preview.x_label, "muted")
    marks: list[tuple[int, int, str, str]] = []
    is_marked = any(series.name for series in preview.series)
    for index, series in sorted(enumerate(preview.series), key=lambda each: each[1].style != "bars"):
        group = _group(preview, index)
        role, mark = _role(group), _MARKS[group % len(_MARKS)]
        points = [
            None if up is None else (across, up) for across, up in zip(series.x, series.y, strict=False)
        ]
        if series.style == "bars":
            for one, other in zip(points[::2], points[1::2], strict=False):
                if one and other and one[0] != other[0] and one[1] != other[1]:
                    _bar(grid, x, y, (one, other), group)
            continue
        ends = zip(points, points if series.style == "points" else [*points[1:], None], strict=True)
        for start, end in filter(None, (_inside(one, other or one) for one, other in ends if one)):
            grid.line((x.dot(start[0]), y.dot(start[1])), (x.dot(end[0]), y.dot(end[1])), role)
        inside = [point for point in points if point and _inside(point, point)]
        if (series.style == "line" and is_marked and series.name) or (
            series.style == "points" and len(inside) <= 60
        ):
            every = max(1, len(inside) // 5) if series.style == "line" else 1
            marks += [(x.dot(a) // 2, y.dot(b) // 4, mark, role) for a, b in inside[group % every :: every]]
    marks += [
        (max(left, x.dot(a) // 2), y.dot(b) // 4, clipped(text, 24), "text")
        for a, b, text in preview.notes
        if _inside((a, b), (a, b))
    ]
    for each in marks:
        grid.put(*each)


_Point = tuple[float, float]


def _inside(start: _Point, end: _Point) -> tuple[_Point, _Point] | None:
    """The part of a line that lies within the axes."""
    low, high = 0.0, 1.0
    for one, other in zip(start, end, strict=True):
        if one != other:
            entry, leaving = sorted((edge - one) / (other - one) for edge in (0, 1))
            low, high = max(low, entry), min(high, leaving)
        elif not 0 <= one <= 1:
            return None
    first, last = (
        (start[0] + (end[0] - start[0]) * at, start[1] + (end[1] - start[1]) * at) for at in (low, high)
    )
    return (first, last) if low <= high else None


def _bar(grid: ChartGrid, x: _Axis, y: _Axis, corners: tuple[_Point, _Point], group: int) -> None:
    (left, right), (low, high) = (
        sorted(min(max(at, 0), 1) for at in ends) for ends in zip(*corners, strict=True)
    )
    first, top = (x.dot(left) + 1) // 2, y.dot(high)
    for column in range(first, max(first + 1, (x.dot(right) + 1) // 2)):
        for row in range(top // 4, (y.dot(low) - 2) // 4 + 1):
            fill = "█▆▄▂"[top % 4] if row == top // 4 and not group else _FILLS[group % len(_FILLS)]
            grid.put(column, row, fill, _role(group))


def _trace(grid: ChartGrid, preview: Preview, index: int, x: _Axis, y: _Axis) -> list[tuple[int, int]]:
    """Draws one series in dots, and returns its points."""
    series, count = preview.series[index], len(preview.series)
    pairs = list(zip(series.x, series.y, strict=False))
    if preview.kind == "histogram":
        pairs = [(edge, value) for n, value in enumerate(series.y) for edge in series.x[n : n + 2]]
    shift = (index + 0.5) / count * 0.8 - 0.4 if preview.kind == "bar" else 0
    points: list[tuple[int, int]] = []
    previous = None
    for place, value in pairs:
        point = None if value is None else (x.dot(place + shift), y.dot(value))
        if point:
            start = point if preview.kind == "scatter" else previous or point
            if preview.kind == "bar":
                start = (point[0], y.dot(0) if preview.y_scale == "linear" else y.first)
            grid.line(start, point, _role(index))
            points.append(point)
        previous = point
    return points


def _columns(grid: ChartGrid, series: Series, x: _Axis, y: _Axis) -> None:
    heights: dict[int, float] = {}
    for start, end, count in zip(series.x, series.x[1:], series.y, strict=False):
        first = x.dot(start) // 2
        for column in range(first, max(first + 1, (x.dot(end) + 1) // 2)):
            heights[column] = max(heights.get(column, y.low), y.low if count is None else count)
    for column, count in heights.items():
        eighths = (y.first + 1 - y.dot(count)) * 2 if count > y.low else 0
        for n in range((eighths + 7) // 8):
            grid.put(column, y.first // 4 - n, " ▁▂▃▄▅▆▇█"[min(8, eighths - n * 8)], _role(0))


def _bars(grid: ChartGrid, preview: Preview, row: int, values: list[float]) -> int:
    """Bars lie on their side, which leaves room for names and values. Returns the number of rows used."""
    names = [clipped(name, grid.width // 3) for name in preview.x_names]
    left = max(map(cell_len, names)) + 2
    room = max(1, grid.width - left - max(len(number(value)) for value in values) - 1)
    axis = _Axis(min(0, *values), max(0, *values) if any(values) else 1, left * 8, (left + room) * 8)
    zero, count = axis.dot(0) // 8, len(preview.series)
    spaced = count > 1 and len(names) * (count + 1) <= grid.height - row
    for place, name in enumerate(names):
        if spaced and place:
            grid.put(left - 1, row, "│", "border")
            row += 1
        grid.put(left - 2 - cell_len(name), row, name, "text")
        for index, series in enumerate(preview.series):
            grid.put(left - 1, row, "│" if index else "┤", "border")
            value = series.y[place]
            full, part = divmod(abs(axis.dot(value or 0) - axis.dot(0)), 8)
            fill = _FILLS[index % len(_FILLS)]
            if count == 1 and (value or 0) > 0:
                bar = fill * full + " ▏▎▍▌▋▊▉"[part].strip() or "▏"
            else:
                bar = fill * (full + 1 if part > 3 else full)
            start = max(left, zero - len(bar)) if (value or 0) < 0 else zero
            grid.put(start, row, bar, _role(index))
            grid.put(start + len(bar) + 1, row, "–" if value is None else number(value), "muted")
            row += 1
    _centre(grid, left, grid.width, row, preview.y_label, "muted")
    return row + 1 if preview.y_label else row


def _heat_map(grid: ChartGrid, preview: Preview, top: int, low: float, high: float) -> None:
    key = clipped(f"{preview.value_label} {number(low)} {_SHADES} {number(high)}", grid.width)
    grid.put(0, top, clipped(preview.y_label, grid.width - cell_len(key) - 2), "muted")
    grid.put(grid.width - cell_len(key), top, key, "muted")
    grid.put(grid.width - cell_len(key.partition(_SHADES)[2]) - len(_SHADES), top, _SHADES, _role(0))
    top, floor = top + 1, grid.height - (3 if preview.x_label else 2)
    names = [clipped(name, grid.width // 4) for name in preview.y_names]
    left = max(map(cell_len, names), default=0) + 2
    cells = preview.cells
    rows, columns = _shares(len(cells), floor - top), _shares(len(cells[0]), grid.width - left)
    labels = {
        top + n: max(names[i] for i in rows[n])
        for n, _ in _middles(rows)
        if names and any(names[i] for i in rows[n])
    }
    _frame(grid, left, top, floor, labels if len(labels) <= 16 else dict(list(labels.items())[::2]))
    x_names = [clipped(name, 14) for name in preview.x_names]
    _x_labels(
        grid,
        floor,
        [
            (left + n, name)
            for n, _ in _middles(columns)
            if x_names and (name := max(x_names[i] for i in columns[n]))
        ],
    )
    _centre(grid, left, grid.width, floor + 2, preview.x_label, "muted")
    known = sorted(value for row in cells for value in row if value is not None)
    usual = known[len(known) // 2]
    for down, ys in enumerate(rows):
        for across, xs in enumerate(columns):
            if block := [value for y in ys for x in xs if (value := cells[y][x]) is not None]:
                value = max(block, key=lambda value: abs(value - usual))  # keeps spikes
                shade = min(int((value - low) / (high - low or 1) * len(_SHADES)), len(_SHADES) - 1)
                grid.put(left + across, top + down, _SHADES[shade], _role(0))


def _shares(count: int, places: int) -> list[range]:
    """Which of `count` items each place shows."""
    return [
        range(n * count // places, max(n * count // places + 1, (n + 1) * count // places))
        for n in range(places)
    ]


def _middles(shares: list[range]) -> list[tuple[int, int]]:
    """(place, item), for the middle one of the places that start with an item."""
    places: dict[int, list[int]] = {}
    for place, share in enumerate(shares):
        places.setdefault(share.start, []).append(place)
    return [(found[len(found) // 2], item) for item, found in places.items()]
