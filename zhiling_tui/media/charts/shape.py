"""From a table's columns to what a chart shows."""

from dataclasses import dataclass, field

import numpy as np

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line
from zhiling_tui.media.charts.chart import Chart
from zhiling_tui.media.charts.columns import Columns, Numbers, find_column
from zhiling_tui.media.charts.preview import MOST_SERIES, Preview
from zhiling_tui.media.charts.table import Table
from zhiling_tui.media.charts.ticks import number

MOST_NAMES = 2000
MOST_BARS = 500
MOST_BINS = 1000


@dataclass
class Plot:
    """A chart with all of its data. `frame` has the rest: labels, names and scales."""

    frame: Preview
    series: list[tuple[str, Numbers, Numbers]] = field(default_factory=list)
    cells: Numbers = field(default_factory=lambda: np.empty((0, 0)))


def shape(table: Table, chart: Chart) -> Plot:
    return _Shaper(table, chart).plot()


class _Shaper:
    def __init__(self, table: Table, chart: Chart) -> None:
        self.table, self.chart, self.frame = table, chart, Preview(chart.kind, one_line(chart.title))
        self.x, self.group, self.value = (
            find_column(table, name) if name else None for name in (chart.x, chart.group, chart.value)
        )
        self.ys = [find_column(table, name) for name in chart.y]
        self._check_arguments()
        self._choose_columns()
        wanted = [index for index in (self.x, self.group, self.value, *self.ys) if index is not None]
        self.columns = Columns(table, wanted, chart.decimal)
        self.rows = len(self.columns.lines)
        self.used = np.zeros(self.rows, bool)

    def plot(self) -> Plot:
        frame, chart = self.frame, self.chart
        frame.x_scale, frame.y_scale = ("log" if log else "linear" for log in (chart.log_x, chart.log_y))
        frame.x_label = "" if self.x is None else self.table.names[self.x]
        frame.y_label = self.table.names[self.ys[0]] if len(self.ys) == 1 else ""
        if not self.rows:
            raise Refusal("No row of data is left to draw.")
        if chart.kind == "heatmap":
            plot = Plot(frame, cells=self._matrix() if self.value is None else self._pivot(self.value))
        elif chart.kind == "histogram":
            counted = [(name, x, y[~np.isnan(y)]) for name, x, y in self._split(np.zeros(self.rows))]
            plot = Plot(frame, self._histogram([(name, y) for name, _, y in counted]))
        else:
            plot = Plot(frame, self._against_x())
        self._require_rows()
        frame.x_label = one_line(chart.x_label) or frame.x_label
        frame.y_label = one_line(chart.y_label) or frame.y_label
        self.table.notes.append(f"Used {self.used.sum():,} of {self.rows:,} rows.")
        # A histogram's own series are counts in shared bins, which say little about each column's range.
        for name, _, y in counted if chart.kind == "histogram" else plot.series:
            if not np.isnan(y).all():
                low, high = np.nanmin(y), np.nanmax(y)
                self.table.notes.append(f"{name!r} spans {number(low, 6)} to {number(high, 6)}.")
        return plot

    def _require_rows(self) -> None:
        if not self.used.any():
            raise Refusal("No row has all the values that this chart needs.")

    def _check_arguments(self) -> None:
        chart, kind = self.chart, self.chart.kind
        unfit = {
            "value": chart.value and kind != "heatmap",
            "group": chart.group and kind == "heatmap",
            "aggregate": chart.aggregate and kind not in ("bar", "line") and not chart.value,
            "log_x": chart.log_x and kind in ("bar", "heatmap"),
            "log_y": chart.log_y and kind == "heatmap",
        }
        if names := [name for name, given in unfit.items() if given]:
            raise Refusal(f"This {kind} chart has no use for {' or '.join(names)}. Leave that out.")
        if chart.value and (self.x is None or len(self.ys) != 1):
            raise Refusal("With value, a heat map needs x and one y.")
        if chart.bins is not None and not 0 < chart.bins <= MOST_BINS:
            raise Refusal(f"bins must be from 1 to {MOST_BINS}.")

    def _choose_columns(self) -> None:
        table, kind = self.table, self.chart.kind
        free = [index for index in range(len(table.names)) if index not in (self.group, *self.ys)]
        counting = self.chart.aggregate == "count"
        if kind == "histogram":
            self.ys, self.x = self.ys or ([] if self.x is None else [self.x]), None
        elif self.x is None and free and (len(free) > 1 or self.ys or counting):
            texts = [index for index in free if not table.is_numeric(index) and any(table.sampled(index))]
            bare_corner = table.names[0] == "column 1" and table.names[1:2] != ["column 2"]
            if texts and (kind == "bar" or len(free) + len(self.ys) == 2):
                self.x = texts[0]
            elif 0 not in self.ys and (kind != "heatmap" or 0 in texts or bare_corner):
                self.x = free[0]
        if not self.ys and not counting:
            self.ys = [index for index in free if index != self.x and table.is_numeric(index)]
            if not self.ys:
                raise Refusal("No column of numbers was found. Give y, or delimiter and header_line.")
        drawn = ", ".join(repr(table.names[index]) for index in self.ys[:MOST_SERIES]) or "the count"
        against = "the row's number" if self.x is None else repr(table.names[self.x])
        more = " and more" if len(self.ys) > MOST_SERIES else ""
        drawn = drawn if self.value is None else f"{table.names[self.value]!r} at {drawn}"
        versus = "" if kind == "histogram" else f" against {against}"
        table.notes.append(f"Chose {drawn}{more}{versus}.")

    def _numbers(self, index: int, log: bool) -> Numbers:
        values = self.columns.numbers(index)
        if log:
            self.columns.skip(f"{self.table.names[index]!r} is not above 0, on a log axis", values <= 0)
            values[values <= 0] = np.nan
        return values

    def _names(self, index: int, most: int) -> tuple[Numbers, list[str]]:
        places, names = self.columns.names(index)
        if len(names) > most:
            raise Refusal(f"{self.table.names[index]!r} has {len(names):,} different names; {most} fit.")
        return places, names

    def _split(self, x: Numbers) -> list[tuple[str, Numbers, Numbers]]:
        """One series for each column and group."""
        groups = [("", np.ones(self.rows, bool))]
        if self.group is not None:
            places, names = self._names(self.group, MOST_SERIES)
            groups = [(name, places == place) for place, name in enumerate(names)]
        if (count := len(groups) * len(self.ys)) > MOST_SERIES:
            raise Refusal(f"That is {count} series, and {MOST_SERIES} fit. Name fewer columns in y.")
        log = self.chart.log_x if self.chart.kind == "histogram" else self.chart.log_y
        columns = [(self.table.names[index], self._numbers(index, log)) for index in self.ys]
        series = []
        for column, y in columns or [("n", np.ones(self.rows))]:
            for group, rows in groups:
                kept = rows & ~np.isnan(x)
                self.used |= kept & ~np.isnan(y)
                name = f"{column}: {group}" if group and len(columns) > 1 else group or column
                series.append((name, x[kept], y[kept]))
        self._require_rows()
        return series

    def _x_values(self) -> Numbers:
        bars = self.chart.kind == "bar"
        if self.x is None:
            if bars and self.rows > MOST_BARS:
                raise Refusal(f"That is {self.rows:,} bars, and {MOST_BARS} fit. Draw a line or histogram.")
            self.frame.x_names = [str(n + 1) for n in range(self.rows if bars else 0)]
            return np.arange(self.rows, dtype=np.float64) + (0 if bars else 1)
        if not bars and (self.table.is_numeric(self.x) or self.chart.log_x):
            return self._numbers(self.x, self.chart.log_x)
        if not bars and (days := self.columns.dates(self.x)) is not None:
            self.frame.x_scale = "date"
            return days
        places, self.frame.x_names = self._names(self.x, MOST_BARS if bars else MOST_NAMES)
        self.table.notes.append("The x values are names, evenly spaced in the order of the file.")
        return places

    def _against_x(self) -> list[tuple[str, Numbers, Numbers]]:
        series = self._split(self._x_values())
        if self.chart.kind == "bar":
            places = np.arange(len(self.frame.x_names), dtype=np.float64)
            return [(name, places, self._gather(x, y, len(places))) for name, x, y in series]
        if self.chart.aggregate:
            distinct = [(name, *np.unique(x, return_inverse=True), y) for name, x, y in series]
            return [(name, x, self._gather(at.astype(float), y, len(x))) for name, x, at, y in distinct]
        if self.chart.kind == "line" and any(len(set(np.sign(np.diff(x))) - {0}) > 1 for _, x, _ in series):
            self.table.notes.append("x goes back and forth, and so does the line. Consider group or scatter.")
        return series

    def _gather(self, places: Numbers, values: Numbers, size: int) -> Numbers:
        """One value for each place."""
        known = ~np.isnan(places + values)
        counts = np.bincount(places[known].astype(int), minlength=size)
        sums = np.bincount(places[known].astype(int), values[known], size)
        how = self.chart.aggregate
        if not how and counts.max(initial=0) > 1:
            raise Refusal("Several rows fall on one bar or cell. Give aggregate: sum, mean or count.")
        totals = counts if how == "count" else sums / np.maximum(counts, 1) if how == "mean" else sums
        return np.where(counts > 0, totals, np.nan)

    def _histogram(self, series: list[tuple[str, Numbers]]) -> list[tuple[str, Numbers, Numbers]]:
        pooled = np.concatenate([y for _, y in series])
        low, high, log = pooled.min(), pooled.max(), self.chart.log_x
        bins = self.chart.bins or int(np.clip(np.sqrt(len(pooled) / len(series)), 5, 60))
        if log:
            margin = 2 if low == high else 1
            edges = np.geomspace(low / margin, high * margin, bins + 1)
        elif not self.chart.bins and (pooled == pooled.round()).all() and high - low < 1e9 > abs(high):
            step = np.ceil((high - low + 1) / max(bins, 20))  # or some bins would span more whole numbers
            edges = np.arange(low - 0.5, high + step, step)
        else:
            margin = (abs(low) / 10 or 0.5) * (low == high)
            edges = np.linspace(low - margin, high + margin, bins + 1)
        self.frame.x_label, self.frame.y_label = self.frame.y_label, "n"
        return [(name, edges, np.histogram(y, edges)[0].astype(float)) for name, y in series]

    def _matrix(self) -> Numbers:
        """The table as it stands: `x` names the rows, and each of `y` is a column."""
        cells = np.column_stack([self._numbers(index, False) for index in self.ys])
        self.used |= ~np.isnan(cells).all(axis=1)
        frame = self.frame
        frame.x_names = [self.table.names[index].removeprefix("column ") for index in self.ys]
        frame.y_names = [str(n + 1) for n in range(self.rows)]
        frame.x_label, frame.y_label = "", "" if frame.x_label == "column 1" else frame.x_label
        if self.x is not None:
            places, names = self.columns.names(self.x)
            frame.y_names = ["" if np.isnan(place) else names[int(place)] for place in places]
        return cells

    def _grid_axis(self, index: int, upwards: bool) -> tuple[Numbers, list[str]]:
        if not self.table.is_numeric(index):
            return self._names(index, MOST_NAMES)
        values = self._numbers(index, False) * (-1 if upwards else 1)
        steps = np.unique(values[~np.isnan(values)])
        if len(steps) > MOST_NAMES:
            raise Refusal(f"{self.table.names[index]!r} has over {MOST_NAMES} values, so it is no grid.")
        if len(steps) > 2 and np.ptp(np.diff(steps)) > np.diff(steps).min() / 10:
            self.table.notes.append(f"The steps of {self.table.names[index]!r} differ, but are drawn alike.")
        places = np.where(np.isnan(values), np.nan, np.searchsorted(steps, values))
        return places, [number(-step if upwards else step, 6) for step in steps]

    def _pivot(self, value: int) -> Numbers:
        assert self.x is not None
        x, self.frame.x_names = self._grid_axis(self.x, upwards=False)
        y, self.frame.y_names = self._grid_axis(self.ys[0], upwards=True)
        values, width = self._numbers(value, False), len(self.frame.x_names)
        self.used, self.frame.value_label = ~np.isnan(x + y + values), self.table.names[value]
        return self._gather(y * width + x, values, width * len(self.frame.y_names)).reshape(-1, width)
