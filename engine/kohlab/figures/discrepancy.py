"""Draws of the discrepancy about the simulator, over the measurements."""

import holoviews as hv
import numpy as np

from kohlab.analysis.discrepancy_curves import Curves
from kohlab.data.types import Dataset
from kohlab.figures.marks import joined, plot
from kohlab.figures.style import BLUE, INK, axis_label, dots, error_bars, line
from kohlab.model.scaling import named_groups

__all__ = ["around_the_simulator"]

_PALE = "#A9CCE6"
_HELD, _MARGIN = 0.85, 0.08  # the share of the curves' points in view, and the room beyond them


def around_the_simulator(dataset: Dataset, name: str, curves: Curves, kind: str) -> hv.Overlay:
    """`kind` is one of the measurements' `sets`, or "" for all."""
    settings, measured = dataset.problem.observables[name], dataset.observables[name].observations
    chosen = (measured.sets == kind) | (not kind)
    seen = measured.rows(chosen)
    names = seen.inputs.select_dtypes(exclude="number")
    rows = np.flatnonzero(
        chosen[curves.inputs.index] if len(names.columns) else np.ones(len(curves.inputs))
    )
    if curves.line:
        axis = str(seen.inputs.select_dtypes("number").columns[0])
        x, along = seen.inputs[axis].to_numpy(), curves.inputs[axis].to_numpy()
        xlabel = axis_label(axis, unit=settings.input_units.get(axis))
    else:
        x, along, xlabel = np.flatnonzero(chosen) + 1.0, curves.inputs.index.to_numpy() + 1.0, "row"
    rows = rows[np.argsort(along[rows])]
    groups = named_groups(curves.inputs)[rows]
    pieces = [rows[groups == group] for group in np.unique(groups)]
    logged = settings.transform == "log10"

    def shown(values: np.ndarray) -> np.ndarray:
        return 10.0 ** np.clip(values, -300, 300) if logged else values

    def paths(each: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return joined([np.c_[along[own], shown(y[own])] for y in each for own in pieces])

    ends = np.r_[seen.output - seen.error, seen.output + seen.error, curves.simulator[rows]]
    if (drawn := curves.draws[:, rows]).size and np.isfinite(drawn).any():
        ends = np.r_[ends, np.nanquantile(drawn, [(1 - _HELD) / 2, (1 + _HELD) / 2])]
    low, high = np.nanmin(ends), np.nanmax(ends)
    limits = shown(np.array([low, high]) + _MARGIN * (high - low or 1) * np.array([-1, 1]))
    layers = [
        line(*paths(curves.draws), _PALE, label="with a discrepancy" * bool(drawn.size), width=1.3),
        line(*paths(curves.simulator[None]), BLUE, label="simulator", width=3),
        error_bars(x, shown(seen.output - seen.error), shown(seen.output + seen.error), INK),
        dots(x, shown(seen.output), INK, label="measured", names=seen.labels),
    ]
    ylabel = axis_label(settings.output, settings.symbol, settings.unit)
    return plot(layers, xlabel, ylabel, logy=logged, ylim=tuple(limits))
