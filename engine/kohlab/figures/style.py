"""Colours, labels and the marks that figures are drawn with, once for both backends."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh.models import HoverTool, NoOverlap
from bokeh.models.annotations.labels import Title

__all__ = [
    "BLUE",
    "GREY",
    "INK",
    "ORANGE",
    "PALETTE",
    "PLAIN",
    "area",
    "axis_label",
    "compose",
    "dots",
    "error_bars",
    "hover",
    "line",
    "literal",
    "load_matplotlib",
    "rule",
    "styled",
]

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, ORANGE = PALETTE[:2]
GREY, INK, _GRID = "#8A94A3", "#1D2733", "#EAEDF1"
_UNSLANTED = ("horizontal", np.pi / 2)

Options = Mapping[str, object]
PLAIN = ["dictionary"]  # a DataFrame for each layer would take a quarter of a live update


def load_matplotlib() -> None:
    import holoviews.plotting.mpl  # noqa: F401


def axis_label(name: str, symbol: str | None = None, unit: str | None = None) -> str:
    return f"{symbol or name} ({unit})" if unit else symbol or name


def literal(text: str) -> str:
    """Bokeh would typeset a label that holds TeX's delimiters. An invisible joiner parts them."""
    return re.sub(r"([$\\])", "\\1\u2060", text)


def hover(*columns: str) -> HoverTool:
    """Shows a point's `name` and these numbers. Bokeh escapes each field, so names stay text."""
    numbers = ", ".join(f"@{column}{{%.4g}}" for column in columns)
    formatters: Any = {f"@{column}": "printf" for column in columns}
    return HoverTool(tooltips=f"<b>@name</b><br>{numbers}", formatters=formatters)


def styled(element: Any, *, bokeh: Options, matplotlib: Options, **both: Any) -> Any:
    for backend, options in (("bokeh", bokeh), ("matplotlib", matplotlib)):
        if backend in hv.Store.renderers:
            element = element.opts(backend=backend, **both, **options)
    return element


def line(
    x: Any, y: Any, colour: str, *, label: str = "", width: float = 2, dashed: bool = False
) -> hv.Curve:
    dash = "dashed" if dashed else "solid"
    return styled(
        hv.Curve((x, y), label=label, datatype=PLAIN),
        color=colour,
        bokeh={"line_width": width, "line_dash": dash},
        matplotlib={"linewidth": 0.75 * width, "linestyle": dash},
    )


def area(x: Any, y: Any, colour: str, *, label: str = "", alpha: float = 0.2) -> hv.Area:
    return styled(
        hv.Area((x, y), label=label, datatype=PLAIN),
        color=colour,
        alpha=alpha,
        bokeh={"line_alpha": 0},
        matplotlib={"linewidth": 0, "facecolor": colour},
    )


def dots(
    x: Any,
    y: Any,
    colour: str,
    *,
    label: str = "",
    size: float = 6,
    alpha: float = 1,
    square: bool = False,
    names: Any = None,
) -> hv.Scatter:
    """Points, which show their `names` on hover."""
    if names is None:
        points, tools = hv.Scatter((x, y), label=label, datatype=PLAIN), []
    else:
        points = hv.Scatter(
            (x, y, np.asarray(names, object)), "x", ["y", "name"], label=label, datatype=PLAIN
        )
        tools = [hover("x", "y")]
    return styled(
        points,
        color=colour,
        alpha=alpha,
        bokeh={"size": size, "marker": "square" if square else "circle", "tools": tools},
        matplotlib={"s": 0.6 * size**2, "marker": "s" if square else "o", "linewidth": 0},
    )


def error_bars(
    x: Any,
    low: Any,
    high: Any,
    colour: str,
    *,
    label: str = "",
    alpha: float = 0.5,
    width: float = 1,
) -> hv.Segments:
    return styled(
        hv.Segments((x, low, x, high), ["x", "y", "x1", "y1"], label=label, datatype=PLAIN),
        color=colour,
        alpha=alpha,
        bokeh={"line_width": width},
        matplotlib={"linewidth": 0.7 * width},
    )


def rule(at: float, colour: str = INK, *, upright: bool = False, dashed: bool = False) -> Any:
    """A line across the whole plot."""
    dash = "dashed" if dashed else "solid"
    return styled(
        hv.VLine(at) if upright else hv.HLine(at),
        color=colour,
        bokeh={"line_width": 1, "line_dash": dash},
        matplotlib={"linewidth": 0.8, "linestyle": dash},
    )


def compose(
    layers: Sequence[Any],
    xlabel: str,
    ylabel: str,
    *,
    legend: bool = True,
    narrow: bool = False,
    grid: bool = True,
    title: str = "",
    hooks: Options | None = None,
    **options: Any,
) -> hv.Overlay:
    """One plot of the layers, first at the back. A `narrow` one has room for few ticks.

    `hooks` has a last touch for each backend.
    """
    last = {backend: [hooks[backend]] if hooks else [] for backend in ("bokeh", "matplotlib")}
    return styled(
        hv.Overlay(list(layers)),
        xlabel=xlabel,
        ylabel=ylabel,
        title="",  # HoloViews would take braces in it for fields
        show_grid=grid,
        show_legend=legend,
        bokeh={
            "hooks": [partial(_finish_bokeh, narrow=narrow, title=title), *last["bokeh"]],
            "responsive": True,
        },
        matplotlib={
            "hooks": [partial(_finish_matplotlib, title=title), *last["matplotlib"]],
            "aspect": 1.5,
        },
        **options,
    )


def _finish_bokeh(plot: Any, _: Any, *, narrow: bool, title: str) -> None:
    figure = plot.state
    if title:
        figure.title = Title(text=literal(title), text_font_size="12px", text_color=INK, standoff=2)
    figure.update(outline_line_color=None, min_border=6, min_border_right=14)
    figure.toolbar.update(logo=None, autohide=True, active_scroll=None)
    for grid in figure.grid:
        grid.grid_line_color = _GRID if plot.show_grid else None
    for axis in figure.axis:
        axis.update(
            axis_label=literal(axis.axis_label or ""),
            axis_label_text_font_style="normal",
            axis_label_text_font_size="13px",
            axis_label_text_color=INK,
            axis_label_standoff=3,
            axis_line_color=GREY,
            major_tick_line_color=GREY,
            major_tick_in=0,
            major_tick_out=4,
            minor_tick_line_color=None,
        )
        # Ticks that are given cannot be thinned beforehand. Slanted ones pass each other.
        side_by_side = axis in figure.below and axis.major_label_orientation == "horizontal"
        if axis.major_label_overrides and axis.major_label_orientation in _UNSLANTED:
            axis.major_label_policy = NoOverlap(min_distance=4 * side_by_side)
    figure.xaxis.ticker.desired_num_ticks = 3 if narrow else 6
    for legend in figure.legend:
        legend.update(
            orientation="horizontal",
            ncols=2 if narrow and len(legend.items) > 3 else 4 if len(legend.items) > 4 else "auto",
            location="top_left",
            label_text_font_size="11px",
            border_line_color=None,
            background_fill_alpha=0,
            glyph_width=14,
            glyph_height=12,
            label_height=12,
            padding=0,
            margin=2,
            spacing=10,
        )
        figure.center.remove(legend)
        figure.add_layout(legend, "above")


def _finish_matplotlib(plot: Any, _: Any, *, title: str) -> None:
    axes = plot.handles["axis"]
    axes.set_title(title, loc="left", size=7.5, pad=3, parse_math=False)
    if plot.show_grid:
        axes.grid(color=_GRID)
    axes.set_axisbelow(True)
    legend = axes.get_legend()
    for text in (axes.xaxis.label, axes.yaxis.label, *(legend.get_texts() if legend else ())):
        text.set_parse_math(False)
