"""Marks and plots that the catalogue's figures add to those of `style`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.figures.style import INK, PLAIN, compose, error_bars, hover, line, literal, styled
from kohlab.untyped import Untyped

__all__ = [
    "DIVERGENT",
    "band",
    "bars",
    "cell_numbers",
    "cells",
    "columns_for",
    "intervals",
    "joined",
    "limit_arrows",
    "matrix_plot",
    "measured_bars",
    "outlines",
    "plot",
    "points",
    "row_ticks",
]

DIVERGENT = "#D62728"
_MOST_OUTLINED = 300  # cells; more are so small that their outlines would hide their colour


def columns_for(panels: int) -> int:
    return min(panels, 2 if panels == 4 else 3 if panels <= 9 else 4 if panels <= 16 else 5)


def row_ticks(names: Sequence[str]) -> Untyped:
    """Options for a plot with one row for each name, the first on top at y = 0."""
    return {
        "yticks": [(-row, name) for row, name in enumerate(names)],
        "ylim": (0.4 - len(names), 0.6),
    }


def plot(layers: Sequence[Any], xlabel: str, ylabel: str, **options: Any) -> hv.Overlay:
    """`compose`, for ticks that may be users' text."""
    for axis in ("xticks", "yticks"):
        if axis in options:
            # Rising, or Bokeh would take each tick to overlap the one before.
            options[axis] = sorted((at, literal(text)) for at, text in options[axis])
    options.setdefault("padding", 0.04)
    return compose(layers, xlabel, ylabel, **options)


def points(
    x: Any,
    y: Any,
    colour: str,
    rows: Any,
    *,
    label: str = "",
    test: bool = False,
    size: float = 6,
) -> hv.Scatter:
    """Measurements, each with the `label` and `key` of its row. Test points are open squares."""
    columns = (np.asarray(x), np.asarray(y), *_identities(rows))
    size = size if len(rows) <= 150 else 0.6 * size
    fill = "none" if test else colour
    return styled(
        hv.Scatter(columns, "x", ["y", "name", "key"], label=label, datatype=PLAIN),
        bokeh={
            "marker": "square" if test else "circle",
            "size": size,
            "color": colour,
            "fill_alpha": 0 if test else 0.9,
            "tools": [hover("x", "y")],
        },
        matplotlib={
            "s": 0.45 * size**2,
            "marker": "s" if test else "o",
            "facecolors": fill,
            "edgecolors": colour,
            "linewidth": 0.7,
        },
    )


def band(x: Any, low: Any, high: Any, colour: str, *, label: str = "", alpha: float = 0.2) -> Any:
    return styled(
        hv.Area((x, low, high), "x", ["y", "y2"], label=label, datatype=PLAIN),
        color=colour,
        alpha=alpha,
        bokeh={"line_alpha": 0},
        matplotlib={"linewidth": 0, "facecolor": colour},
    )


def intervals(
    low: Any, high: Any, y: Any, colour: str, *, label: str = "", width: float = 2
) -> hv.Curve:
    """Horizontal strokes."""
    gap = np.full(len(y), math.nan)
    across, up = (np.column_stack([*ends, gap]).ravel() for ends in ((low, high), (y, y)))
    return line(across, up, colour, label=label, width=width)


def outlines(x: Any, y: Any, width: float, height: float) -> tuple[Array, Array]:
    """Of rectangles about these centres, as one broken line."""
    corners = np.array([[-1, 1, 1, -1, -1, np.nan], [-1, -1, 1, 1, -1, np.nan]]) / 2
    return (x[:, None] + width * corners[0]).ravel(), (y[:, None] + height * corners[1]).ravel()


def joined(paths: Sequence[Array]) -> tuple[Array, Array]:
    """The x and y of several [points, 2], with a gap after each."""
    gap = np.full((1, 2), np.nan)
    x, y = np.vstack([gap[:0], *(piece for path in paths for piece in (path, gap))]).T
    return x, y


def bars(length: Any, y: Any, colour: str, *, label: str = "", height: float = 0.6) -> Any:
    """Horizontal bars from 0, as one filled outline."""
    y, length = np.asarray(y, float), np.nan_to_num(np.asarray(length, float))
    across = np.column_stack([0 * y, length, length, 0 * y]).ravel()
    up = (y[:, None] + height / 2 * np.array([1, 1, -1, -1])).ravel()
    return styled(
        hv.Polygons([{"x": across, "y": up}], label=label),
        show_legend=True,
        color=colour,
        bokeh={"fill_color": colour, "line_alpha": 0},
        matplotlib={"facecolor": colour, "linewidth": 0},
    )


def cells(
    x: Any,
    y: Any,
    values: Any,
    rows: Any,
    title: str,
    limits: tuple[float, float],
    *,
    sides: tuple[float, float] = (1, 1),
) -> hv.Rectangles:
    """Rectangles coloured by value: red and blue about 0 if `limits` straddle it."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    across, up = np.array(sides) / 2
    columns = (
        x - across,
        y - up,
        x + across,
        y + up,
        np.asarray(values, float),
        *_identities(rows),
    )
    return styled(
        hv.Rectangles(columns, ["x", "y", "x1", "y1"], ["value", "name", "key"], datatype=PLAIN),
        cmap="RdBu_r" if limits[0] < 0 else "viridis",
        clim=limits,
        clabel=literal(title),
        bokeh={
            "color": "value",
            "colorbar": True,
            "line_color": INK,
            "line_alpha": 0.25 if len(x) <= _MOST_OUTLINED else 0.1,
            "line_width": 0.5,
            "tools": [hover("value")],
            "colorbar_opts": {"width": 12, "title_standoff": 6, "title_text_font_style": "normal"},
        },
        matplotlib={"color": "value", "edgecolor": "#B8BEC8", "linewidth": 0.25},
    )


def matrix_plot(
    layers: Sequence[Any], across: Sequence[str], down: Sequence[str], top: int = 0
) -> hv.Overlay:
    """Of cells at whole x and −y, with named columns and rows. The first row is at −`top`."""
    return plot(
        layers,
        "",
        "",
        legend=False,
        grid=False,
        xticks=list(enumerate(across)),
        yticks=[(-place, name) for place, name in enumerate(down, top)],
        xrotation=90 if len(across) * max(map(len, across), default=0) > 40 else 0,
        padding=0,
    )


def cell_numbers(x: np.ndarray, y: np.ndarray, texts: np.ndarray, dark: np.ndarray) -> list[Any]:
    """White on the `dark` cells."""
    return [
        styled(
            hv.Labels((x[own], y[own], texts[own].tolist())),
            bokeh={"text_color": colour, "text_font_size": "12px"},
            matplotlib={"color": colour, "size": 8},
        )
        for own, colour in ((dark, "white"), (~dark, INK))
        if own.any()
    ]


def measured_bars(
    x: Array, rows: pd.DataFrame, colour: str, shown: Callable[[Array], Array], alpha: float = 0.5
) -> list[Any]:
    """Where rows of `predictions` lie, as `shown`, and then their error bars and any arrows."""
    y, below, above = (
        rows.get(key, rows["error"]).to_numpy(float)
        for key in ("observed", "error_low", "error_high")
    )
    sides = np.asarray(rows.get("limit", 0 * y))
    low, high = (shown(y + change * (sides == 0)) for change in (-below, above))
    bars = error_bars(x, low, high, colour, alpha=alpha)
    return [shown(y), bars, *limit_arrows(x, shown(y), sides, colour)]


def limit_arrows(x: Array, y: Array, sides: Array, colour: str) -> list[Any]:
    """From each limit toward the values that it allows, of one length on any scale."""
    return [
        styled(
            hv.Labels((x[own], y[own], [arrow] * own.sum())),
            bokeh={"text_color": colour, "text_font_size": "20px", "text_baseline": baseline},
            matplotlib={"color": colour, "size": 11, "verticalalignment": baseline},
        )
        for own, arrow, baseline in ((sides > 0, "↓", "top"), (sides < 0, "↑", "bottom"))
        if own.any()
    ]


def _identities(rows: Any) -> list[Any]:
    return [np.asarray(rows[column], object) for column in ("label", "key")]
