"""Cutting a chart's data down to what a terminal can show. Spikes and gaps stay."""

from itertools import pairwise

import msgspec
import numpy as np

from zhiling_tui.media.charts.columns import Numbers
from zhiling_tui.media.charts.preview import Preview, Series
from zhiling_tui.media.charts.shape import Plot

_POINTS = 3000  # for all series together
_ROWS, _COLUMNS = 50, 100


def reduced(plot: Plot) -> Preview:
    preview = msgspec.structs.replace(plot.frame, series=[])
    if preview.kind == "heatmap":
        cells, rows = _extremes(plot.cells, _ROWS)
        cells, columns = _extremes(cells.T, _COLUMNS)
        preview.cells = [_listed(row) for row in cells.T]
        preview.y_names = [preview.y_names[row] for row in rows]
        preview.x_names = [preview.x_names[column] for column in columns]
    for name, x, y in plot.series:
        x = np.log10(x) if preview.x_scale == "log" else x
        y = np.log10(np.where(y > 0, y, np.nan)) if preview.y_scale == "log" else y
        if preview.kind in ("line", "scatter"):
            thin = _outline if preview.kind == "line" else _cloud
            x, y = thin(x, y, _POINTS // len(plot.series))
        preview.series.append(Series(name, x.tolist(), _listed(y)))
    return preview


def _listed(values: Numbers) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def _outline(x: Numbers, y: Numbers, most: int) -> tuple[Numbers, Numbers]:
    """The lowest and highest point of each stretch."""
    if len(x) <= most:
        return x, y
    kept = {0, len(x) - 1, int(x.argmin()), int(x.argmax())}
    for start, end in pairwise(np.linspace(0, len(x), most // 2).astype(int)):
        part = y[start:end]
        kept |= {start} if np.isnan(part).all() else {start + np.nanargmin(part), start + np.nanargmax(part)}
    return x[sorted(kept)], y[sorted(kept)]


def _cloud(x: Numbers, y: Numbers, most: int) -> tuple[Numbers, Numbers]:
    """One point from each square of the finest grid that leaves few enough."""
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    side = 256
    while len(x) > most:
        across, up = (((v - v.min()) / (np.ptp(v) or 1) * side).astype(int) for v in (x, y))
        firsts = np.unique(across * (side + 1) + up, return_index=True)[1]
        kept = np.union1d(firsts, [x.argmin(), x.argmax(), y.argmin(), y.argmax()])
        x, y, side = x[kept], y[kept], side * 3 // 4
    return x, y


def _extremes(cells: Numbers, most: int) -> tuple[Numbers, list[int]]:
    """At most `most` rows, with the values farthest from the usual; and the row that each starts at."""
    bounds = np.linspace(0, len(cells), min(most, len(cells)) + 1).astype(int).tolist()
    distance = np.nan_to_num(np.abs(cells - np.nanmedian(cells)), nan=-1)
    columns = np.arange(cells.shape[1])
    rows = [cells[start + distance[start:end].argmax(axis=0), columns] for start, end in pairwise(bounds)]
    return np.array(rows), bounds[:-1]
