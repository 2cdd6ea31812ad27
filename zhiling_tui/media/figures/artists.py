"""Describing a matplotlib figure by its own artists, as the JSON of a `Preview`.

It imports nothing of Zhiling's. Places are shares of an axes' width and height, so any scale is right.
"""

from __future__ import annotations

import contextlib
import re
from typing import Any

import numpy as np
from matplotlib import collections, colors, container, lines, mathtext, patches

MOST_PANELS = 12
_POINTS, _ROWS, _COLUMNS = 3000, 50, 100  # of a panel; a terminal shows no more
_RAISED = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def describe(figure: Any) -> dict[str, Any] | None:
    """Call it once the figure has been drawn. None if text cannot show it, as with 3D or a photograph."""
    shown = [axes for axes in figure.axes if axes.get_visible() and axes.has_data()]
    shown = [axes for axes in shown if not hasattr(axes, "_colorbar") and axes.get_label() != "<colorbar>"]
    if not 0 < len(shown) <= MOST_PANELS or any(
        axes.name != "rectilinear" or not axes.axison for axes in shown
    ):
        return None
    panels = [panel for panel in map(_panel, shown) if panel]
    if len(panels) < len(shown):
        return None
    title = " ".join(_plain(text) for text in figure.texts)
    if len(panels) == 1:
        return {**panels[0], "title": " ".join(filter(None, (title, panels[0]["title"])))}
    columns = len({round(axes.get_position().x0, 2) for axes in shown})
    return {"kind": "line", "title": title, "panels": panels, "columns": columns}


def _panel(axes: Any) -> dict[str, Any] | None:
    titles = " ".join(filter(None, (axes.get_title(place) for place in ("left", "center", "right"))))
    panel: dict[str, Any] = {"kind": "line", "title": _without_maths(titles, axes.title)}
    panel.update(x_label=_label(axes.xaxis), y_label=_label(axes.yaxis))
    x_ticks, y_ticks = _ticks(axes, 0), _ticks(axes, 1)
    meshes = [*axes.images, *(each for each in axes.collections if isinstance(each, collections.QuadMesh))]
    if meshes:
        heat_map = _heat_map(axes, meshes[0], x_ticks, y_ticks)
        return heat_map and {**panel, **heat_map}
    artists = [each for each in (*axes.lines, *axes.patches, *axes.collections) if each.get_visible()]
    names = _names(axes, artists)
    bars = _named_bars(axes, artists, names, x_ticks)
    if bars:
        return {**panel, **bars}
    places = [
        (_shares(axes, text.get_transform(), [text.get_unitless_position()])[0], text) for text in axes.texts
    ]
    notes = [(*map(float, place), _plain(text)) for place, text in places if np.isfinite(place).all()]
    return {
        **panel,
        "series": _series(axes, artists, names),
        "x_ticks": x_ticks,
        "y_ticks": y_ticks,
        "notes": notes[:40],
    }


# Text


def _plain(text: Any) -> str:
    return _without_maths(text.get_text(), text)


def _without_maths(text: str, artist: Any) -> str:
    if getattr(artist, "get_parse_math", lambda: True)():
        text = re.sub(r"(?<!\\)\$(.*?)(?<!\\)\$", lambda match: _maths(match[1]), text).replace(r"\$", "$")
    return " ".join(text.split())[:200]


def _maths(text: str) -> str:
    def symbol(match: re.Match[str]) -> str:
        with contextlib.suppress(ValueError):
            return chr(mathtext.get_unicode_index(match[0]))
        return match[0][1:]

    def script(match: re.Match[str]) -> str:
        inner = match[2] or match[3]
        small = inner.translate(_RAISED if match[1] == "^" else _LOWERED)
        return (
            small if not set(small) & set(inner) else match[1] + (inner if len(inner) == 1 else f"({inner})")
        )

    text = re.sub(r"\\(math[a-z]+|text[a-z]*|rm|left|right)\b|\\[,;! ]", "", text)
    text = re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"(\1)/(\2)", text).replace(r"^\circ", "°")
    text = re.sub(r"([\^_])(?:\{+([^{}]+)\}+|(\w))", script, re.sub(r"\\[A-Za-z]+", symbol, text))
    return re.sub(r"[{}\\]", "", text)


def _label(axis: Any) -> str:
    """With the factor or the offset that the ticks leave out."""
    offset = _plain(axis.get_offset_text())
    return " ".join(filter(None, (_plain(axis.label), offset and f"({offset})")))


def _ticks(axes: Any, direction: int) -> list[tuple[float, str]]:
    axis = (axes.xaxis, axes.yaxis)[direction]
    transform = axes.get_yaxis_transform() if direction else axes.get_xaxis_transform()
    found = []
    for minor in (False, True):
        places = axis.get_ticklocs(minor=minor)
        formatter = axis.get_minor_formatter() if minor else axis.get_major_formatter()
        for place, label in zip(places, formatter.format_ticks(places)):
            share = _shares(axes, transform, [(0, place) if direction else (place, 0)])[0][direction]
            if label and -1e-6 <= share <= 1 + 1e-6:
                found.append((float(share), _without_maths(label, axis.label)))
    return sorted(found)[:: len(found) // 100 + 1]


# Series


def _shares(axes: Any, transform: Any, points: Any) -> Any:
    with np.errstate(all="ignore"):
        filled: Any = np.ma.filled(np.ma.asarray(points, dtype=float), np.nan).reshape(-1, 2)
        return axes.transAxes.inverted().transform(transform.transform(filled))


def _colour(artist: Any) -> str:
    for name in ("get_facecolor", "get_color", "get_edgecolor"):
        with contextlib.suppress(AttributeError, IndexError, ValueError):
            rgba = colors.to_rgba_array(getattr(artist, name)())[0]
            if rgba[3]:
                return str(colors.to_hex(rgba))
    return ""


def _names(axes: Any, artists: list[Any]) -> dict[int, str]:
    """What the legend calls each artist, by its id: found by its label, or else by its looks."""

    def looks(artist: Any) -> tuple[str, ...]:
        line = isinstance(artist, lines.Line2D)
        return (_colour(artist), str(artist.get_linestyle()), str(artist.get_marker())) if line else ()

    groups = [(each.get_label(), [*each.get_children()]) for each in axes.containers]
    grouped = {id(artist) for _, group in groups for artist in group}
    groups += [(each.get_label(), [each]) for each in artists if id(each) not in grouped]
    legends = [
        *filter(
            None, (each.get_legend() for each in axes.figure.axes if each.bbox.bounds == axes.bbox.bounds)
        )
    ]
    names: dict[int, str] = {}
    for legend in legends or axes.figure.legends:
        handles = getattr(legend, "legend_handles", None) or getattr(legend, "legendHandles", [])
        for handle, text in zip(handles, legend.get_texts()):
            free = [(label, group) for label, group in groups if group and id(group[0]) not in names]
            found = [group for label, group in free if label == text.get_text()]
            unlabelled = [group for label, group in free if not label or label.startswith("_")]
            found += [group for group in unlabelled if looks(handle) and looks(group[0]) == looks(handle)]
            found += [group for group in unlabelled if _colour(group[0]) == _colour(handle)]
            names.update((id(artist), _plain(text)) for group in found[:1] for artist in group)
    return names


def _series(axes: Any, artists: list[Any], names: dict[int, str]) -> list[dict[str, Any]]:
    """One for each name, or colour, and way of drawing. Error bars and bands go with their colour's name."""
    named = {_colour(artist): names[id(artist)] for artist in reversed(artists) if id(artist) in names}
    errors = [each for each in axes.containers if isinstance(each, container.ErrorbarContainer)]
    caps = {id(cap) for each in errors for cap in each.lines[1]}
    parts: dict[tuple[str, str, str], list[Any]] = {}
    for artist in (each for each in artists if id(each) not in caps):
        style, points = _outline(axes, artist)
        name = names.get(id(artist)) or (named.get(_colour(artist), "") if style == "outline" else "")
        parts.setdefault((name, "" if name else _colour(artist), style), []).append(points)
    found, keys = [], [*dict.fromkeys(key[:2] for key in parts)]
    for (name, colour, style), pieces in list(parts.items())[:60]:
        gap = [[np.nan, np.nan]] * (style != "bars")
        points = np.concatenate([np.vstack([piece, *gap]) for piece in pieces])
        most = max(200, _POINTS // len(parts))
        points = (
            _cloud(points, most)
            if style == "points"
            else points
            if style == "bars"
            else _extremes(points, most)
        )
        known = np.isfinite(points).all(axis=1)
        points = np.where(known[:, None], points, 0).clip(-1e3, 1e3).round(4)[: 2 * _POINTS]
        x, y = points[:, 0].tolist(), [y if ok else None for y, ok in zip(points[:, 1].tolist(), known)]
        found.append({"name": name, "x": x, "y": y, "style": style, "group": keys.index((name, colour))})
    return found


def _outline(axes: Any, artist: Any) -> tuple[str, Any]:
    if isinstance(artist, lines.Line2D):
        style = "points" if artist.get_linestyle() == "None" else "line"
        return style, _shares(axes, artist.get_transform(), artist.get_path().vertices)
    if isinstance(artist, patches.Rectangle) and artist.get_fill():
        return "bars", _shares(axes, artist.get_transform(), [(0, 0), (1, 1)])
    if isinstance(artist, collections.PathCollection) and len(artist.get_sizes()):
        return "points", _shares(axes, artist.get_offset_transform(), artist.get_offsets())
    pieces = [np.empty((0, 2))]
    for path in [artist.get_path()] if isinstance(artist, patches.Patch) else artist.get_paths()[:2000]:
        transformed = artist.get_transform().transform_path(path)
        for polygon in transformed.to_polygons(closed_only=False):
            pieces += [axes.transAxes.inverted().transform(polygon), np.full((1, 2), np.nan)]
    return "outline", np.concatenate(pieces)


def _extremes(points: Any, most: int) -> Any:
    """The lowest and highest point of each stretch, so that spikes stay."""
    if len(points) <= most:
        return points
    y, kept = points[:, 1], {0, len(points) - 1}
    bounds = np.linspace(0, len(points), most // 3).astype(int)
    for start, end in zip(bounds, bounds[1:]):
        part = y[start:end]
        gaps = np.flatnonzero(np.isnan(part))
        kept.update(start + gaps[:1])
        if len(gaps) < len(part):
            kept.update((start + np.nanargmin(part), start + np.nanargmax(part)))
    return points[sorted(kept)]


def _cloud(points: Any, most: int) -> Any:
    """One point from each square of the finest grid that leaves few enough."""
    points, side = points[((points >= 0) & (points <= 1)).all(axis=1)], 256
    while len(points) > most:
        squares = (points * side).astype(int)
        points, side = points[np.unique(squares @ (side + 1, 1), return_index=True)[1]], side * 3 // 4
    return points


def _named_bars(
    axes: Any, artists: list[Any], names: dict[int, str], ticks: list[Any]
) -> dict[str, Any] | None:
    """Plain bars, one of each series at each tick, read best lying down with their values."""
    groups = [each for each in axes.containers if isinstance(each, container.BarContainer)]
    if axes.get_yscale() != "linear" or sum(map(len, groups)) != len(artists) or not 0 < len(ticks) <= 40:
        return None
    places = np.array([place for place, _ in ticks])
    for group in groups:
        middles = [_shares(axes, bar.get_transform(), [(0.5, 0)])[0][0] for bar in group]
        nearest = [abs(places - middle).argmin() for middle in middles]
        is_centred = len(groups) > 1 or np.allclose(middles[:1], places[0], atol=1e-3)
        if nearest != list(range(len(ticks))) or not is_centred or any(bar.get_y() for bar in group):
            return None
    series = [
        {
            "name": names.get(id(group[0]), ""),
            "x": list(range(len(group))),
            "y": _listed([bar.get_height() for bar in group]),
        }
        for group in groups
    ]
    return {"kind": "bar", "series": series, "x_names": [label for _, label in ticks]}


def _listed(values: Any) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in values]


def _heat_map(axes: Any, mesh: Any, x_ticks: list[Any], y_ticks: list[Any]) -> dict[str, Any] | None:
    cells: Any = np.ma.filled(np.ma.asarray(mesh.get_array(), dtype=float), np.nan)
    if isinstance(mesh, collections.QuadMesh):
        corners: Any = mesh.get_coordinates()
        cells, first, last = cells.reshape(len(corners) - 1, -1), corners[0, 0], corners[-1, -1]
    else:
        left, right, bottom, top = mesh.get_extent()
        first, last = (
            ((left, top), (right, bottom)) if mesh.origin == "upper" else ((left, bottom), (right, top))
        )
    start, end = _shares(axes, axes.transData, [first, last])
    if cells.ndim != 2 or not np.allclose(abs(end - start), 1, atol=0.02):
        return None
    cells = cells[:: 1 if start[1] > end[1] else -1, :: 1 if start[0] < end[0] else -1]
    cells = _fewer_rows(_fewer_rows(cells, _ROWS).T, _COLUMNS).T

    def names(ticks: list[Any], count: int) -> list[str]:
        placed = {min(int(share * count), count - 1): label for share, label in ticks}
        return [placed.get(at, "") for at in range(count)]

    return {
        "kind": "heatmap",
        "cells": [_listed(row) for row in cells],
        "x_names": names(x_ticks, cells.shape[1]),
        "y_names": names(y_ticks, len(cells))[::-1],
        "value_label": _plain(mesh.colorbar.ax.yaxis.label) if mesh.colorbar else "",
    }


def _fewer_rows(cells: Any, most: int) -> Any:
    """With the values farthest from the usual."""
    bounds = np.linspace(0, len(cells), min(most, len(cells)) + 1).astype(int)
    distance, columns = np.nan_to_num(np.abs(cells - np.nanmedian(cells)), nan=-1), np.arange(cells.shape[1])
    return np.array(
        [cells[start + distance[start:end].argmax(axis=0), columns] for start, end in zip(bounds, bounds[1:])]
    )
