"""Figures of one parameter's rows of a closure test."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from scipy import stats

from kohlab.closure_test.result import Closure
from kohlab.figures.emulator import against_the_normal, coverage_curve
from kohlab.figures.marks import band
from kohlab.figures.style import BLUE, GREY, INK, area, compose, dots, error_bars, line
from kohlab.untyped import Untyped

__all__ = ["PANELS", "layout", "panels"]

_RANK_BINS = 10
_PULL_BINS = 20


def recovery(rows: pd.DataFrame, label: str) -> hv.Overlay:
    """The median and the 90% interval of each case, against its truth."""
    truth, logged = rows["truth"].to_numpy(), bool(rows["log_axis"].any())
    ends, names = [truth.min(), truth.max()], [f"case {number}" for number in rows["case"]]
    layers = [
        line(ends, ends, INK, width=1, dashed=True),
        error_bars(truth, rows["q05"].to_numpy(), rows["q95"].to_numpy(), BLUE),
        dots(truth, rows["q50"].to_numpy(), BLUE, size=5, names=names),
    ]
    options: Untyped = {"legend": False, "padding": 0.05, "logx": logged, "logy": logged}
    return compose(layers, f"true {label}", "fitted, with 90% interval", **options)


def pulls(rows: pd.DataFrame, label: str) -> hv.Overlay:
    return against_the_normal(rows["pull"].dropna().to_numpy(), "pull", _PULL_BINS)


def ranks(rows: pd.DataFrame, label: str) -> hv.Overlay:
    """With the band that holds nine in ten of the counts by chance."""
    counts, edges = np.histogram(rows["rank"].dropna(), _RANK_BINS, (0, 1))
    low, high = stats.binom.interval(0.9, counts.sum(), 1 / _RANK_BINS)
    layers = [
        band([0, 1], [low] * 2, [high] * 2, GREY, label="by chance", alpha=0.25),
        area(np.repeat(edges, 2)[1:-1], np.repeat(counts, 2), BLUE, label="found", alpha=0.5),
    ]
    return compose(layers, "rank of the truth", "cases", ylim=(0, None))


def coverage(rows: pd.DataFrame, label: str) -> hv.Overlay:
    return coverage_curve(2 * np.abs(rows["rank"].dropna().to_numpy() - 0.5))


PANELS = {"recovery": recovery, "pulls": pulls, "ranks": ranks, "coverage": coverage}


def panels(found: Closure, labels: dict[str, str]) -> list[hv.Overlay]:
    """A row of all four for each parameter in `labels`."""
    rows = dict(list(found.cases.groupby("parameter")))
    return [draw(rows[name], label) for name, label in labels.items() for draw in PANELS.values()]


def layout(found: Closure) -> Any:
    drawn = panels(found, {name: name for name in found.parameters.index})
    sized = [panel.opts(backend="bokeh", height=240, clone=True) for panel in drawn]
    options = {"shared_axes": False, "merge_tools": False, "sizing_mode": "stretch_width"}
    return hv.Layout(sized).cols(len(PANELS)).opts(backend="bokeh", **options)
