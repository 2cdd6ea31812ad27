"""A chart as a picture file."""

import contextlib
import io
import math
from typing import Any

import matplotlib
import msgspec
import numpy as np
from matplotlib import dates, font_manager, ticker
from matplotlib.figure import Figure
from rich.cells import cell_len

from zhiling_tui.media.charts.preview import Preview
from zhiling_tui.media.charts.shape import Plot
from zhiling_tui.media.charts.ticks import number
from zhiling_tui.media.figures.artists import describe

_FONT = "DejaVu Sans"  # comes with matplotlib
_CHINESE_FONTS = ("Sans CJK SC", "Sans SC", "PingFang", "YaHei", "Sans CJK", "Hei", "Hiragino", "CJK", "Song")
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # safe for the colour-blind
_MARKERS = "ox^+sDv*P1hp"
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "agg.path.chunksize": 10_000,
    "svg.hashsalt": "zhiling",
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # the same data gives the same file
_MANY = 20_000  # more points than this go into SVG and PDF as pixels


def render(plot: Plot, format: str) -> tuple[bytes, Preview, list[str]]:
    """The file, its preview, and notes for the model."""
    frame = plot.frame
    texts = [frame.title, frame.x_label, frame.y_label, frame.value_label, *frame.x_names, *frame.y_names]
    names = [name for name, _, _ in plot.series] if len(plot.series) > 1 else []
    fonts, missing = _fonts("".join(texts + names))
    with matplotlib.rc_context(_STYLE | {"font.family": fonts}):
        figure = Figure(figsize=(8, 5), dpi=150, layout="constrained")
        axes: Any = figure.add_subplot()
        axes.set_title(frame.title, wrap="$" not in frame.title)  # wrapping measures $…$ as maths
        axes.set(xlabel=frame.x_label, ylabel=frame.y_label)
        if frame.kind == "heatmap":
            _heat_map(figure, axes, plot)
        else:
            handles = [_series(axes, plot, index) for index in range(len(plot.series))]
            _scales(axes, plot)
            if names:
                figure.legend(handles, names, loc="outside right upper")
        if frame.x_names:
            places = range(0, len(frame.x_names), math.ceil(len(frame.x_names) / 24))
            labels = [frame.x_names[place] for place in places]
            crowded = max(map(cell_len, labels)) * len(labels) > 64
            slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
            axes.set_xticks(places, labels, **slant)
        file = io.BytesIO()
        figure.savefig(file, format=format, metadata=_UNDATED.get(format))
        preview = msgspec.convert(describe(figure) or frame, Preview)
    note = (
        f"No installed font has {missing[:20]!r}, so the file shows boxes there. Use English labels, "
        "or tell the user to install a font such as Noto Sans CJK."
    )
    return file.getvalue(), preview, [note] if missing else []


def _fonts(text: str) -> tuple[list[str], str]:
    """Font families that cover the text, and the characters that none has."""
    manager, families = font_manager.fontManager, [_FONT]

    def lacking(path: str, characters: set[str]) -> set[str]:
        with contextlib.suppress(OSError, RuntimeError):
            font = font_manager.get_font(path)
            return {character for character in characters if not font.get_char_index(ord(character))}
        return characters

    def rank(font: Any) -> tuple[int, int]:
        liked = (n for n, part in enumerate(_CHINESE_FONTS) if part in font.name)
        return next(liked, len(_CHINESE_FONTS)), font.weight not in (400, "normal")

    missing = lacking(manager.findfont(_FONT), set(text))
    if missing:
        for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
            with contextlib.suppress(OSError, RuntimeError, ValueError):  # installed since the list was made
                manager.addfont(path)
    for font in sorted(manager.ttflist, key=rank):
        if missing and "Last Resort" not in font.name and (rest := lacking(font.fname, missing)) != missing:
            families.append(font.name)
            missing = rest
    return families, "".join(sorted(missing))


def _series(axes: Any, plot: Plot, index: int) -> Any:
    _, x, y = plot.series[index]
    kind, count = plot.frame.kind, len(plot.series)
    colour, again = _COLOURS[index % len(_COLOURS)], index >= len(_COLOURS)
    if kind == "bar":
        places = x + (index + 0.5) / count * 0.8 - 0.4
        return axes.bar(places, y, 0.8 / count, color=colour, hatch="//" if again else None)
    if kind == "histogram":
        return axes.stairs(y, x, fill=True, color=colour, alpha=0.9 if count == 1 else 0.5, hatch="/" * again)
    style = {"color": colour, "marker": _MARKERS[index], "rasterized": len(x) > _MANY}
    if kind == "scatter":
        size, alpha = (5, 0.9) if len(x) < 300 else (2.5, 0.6) if len(x) < _MANY else (1.5, 0.4)
        return axes.plot(x, y, linestyle="", markersize=size, alpha=alpha, **style)[0]
    absent = np.pad(np.isnan(y), 1, constant_values=True)
    marked = (absent[:-2] & absent[2:]) | (len(x) <= 40)  # a point between gaps has no line to show it
    dashes, width = "--" if again else "-", 1.6 if len(x) < 2000 else 0.8
    style["marker"] = style["marker"] if marked.any() else ""
    return axes.plot(x, y, linestyle=dashes, linewidth=width, markersize=4, markevery=marked, **style)[0]


def _scales(axes: Any, plot: Plot) -> None:
    frame = plot.frame
    axes.grid(axis="y" if frame.kind in ("bar", "histogram") else "both")
    for name, axis, scale in (("xscale", axes.xaxis, frame.x_scale), ("yscale", axes.yaxis, frame.y_scale)):
        if scale == "log":
            axes.set(**{name: "log"})
            # The usual labels are written as maths, which is off.
            low, high = axis.get_view_interval()
            label = ticker.FuncFormatter(lambda value, _: number(value))
            axis.set_major_formatter(label)
            axis.set_minor_formatter(label if high < low * 12 else ticker.NullFormatter())
        elif scale == "date":
            axis.set_major_locator(locator := dates.AutoDateLocator())
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif axis is axes.xaxis and all((x == x.round()).all() for _, x, _ in plot.series):
            axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _heat_map(figure: Any, axes: Any, plot: Plot) -> None:
    cells, names = plot.cells, plot.frame.y_names
    image = axes.imshow(cells, aspect="auto", cmap="viridis")
    figure.colorbar(image, label=plot.frame.value_label)
    places = range(0, len(names), math.ceil(len(names) / 20))
    axes.set_yticks(places, [names[place] for place in places])
    if max(cells.shape) <= 12:
        for (row, column), value in np.ndenumerate(cells):
            if not np.isnan(value):
                colour = "black" if image.norm(value) > 0.6 else "white"
                axes.text(column, row, number(value, 3), ha="center", va="center", color=colour, size=8)
