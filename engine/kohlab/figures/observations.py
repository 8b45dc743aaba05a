"""Figures of the measurements: beside the simulations, and against the predictions."""

import holoviews as hv
import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.types import ObservableData
from kohlab.figures.marks import limit_arrows
from kohlab.figures.misses import misses_of
from kohlab.figures.style import BLUE, GREY, ORANGE, axis_label, compose, dots, error_bars, rule
from kohlab.problem.schema import Observable
from kohlab.untyped import Untyped

__all__ = ["fitted_scale_label", "measurements", "residuals"]

_MOST_SIMULATIONS = 3000
_CROWDED = 400  # points


def fitted_scale_label(observable: Observable) -> str:
    if observable.transform == "none":
        return axis_label(observable.output, observable.symbol, observable.unit)
    name = observable.symbol or observable.output
    return f"lg({name} / {observable.unit})" if observable.unit else f"lg {name}"


def measurements(data: ObservableData, observable: Observable, along: str | None) -> hv.Overlay:
    """The measurements over the simulations, along one input or else in the order of the table."""
    logged = observable.transform == "log10"

    def shown(values: Array) -> Array:
        return 10.0**values if logged else values

    measured = None if observable.observations is None else data.observations
    sets = {"test": data.test, "measured": measured}
    tables = [part.inputs for part in (data.observations, data.test, data.simulations) if part]
    names: list[str] = []
    if along and not pd.api.types.is_numeric_dtype(tables[0][along]):
        names = list(pd.concat([table[along] for table in tables if along in table]).unique())

    def position(inputs: pd.DataFrame, count: int) -> Array:
        if along is None:
            return np.arange(1.0, count + 1)
        return (pd.Index(names).get_indexer(inputs[along]) if names else inputs[along]).astype(
            float
        )

    layers = []
    if (simulations := data.simulations) and (not along or along in simulations.inputs):
        count = len(simulations.output)
        rows = np.random.default_rng(0).permutation(count)[:_MOST_SIMULATIONS]
        x = np.asarray(position(simulations.inputs, count)) if along else np.zeros(count)
        y = shown(simulations.output[rows])
        layers.append(dots(x[rows], y, GREY, label="simulations", size=3, alpha=0.45))
    for kind, part in sets.items():
        if part is not None:
            x, y = np.asarray(position(part.inputs, len(part.output))), part.output
            sides, (below, above) = 0 * y if part.sides is None else part.sides, part.bars
            bounds = shown(y - below * (sides == 0)), shown(y + above * (sides == 0))
            layers += _with_bars(x, shown(y), bounds, part.labels, kind, sides)
    ticks: Untyped = (
        {"xticks": list(enumerate(names)), "xrotation": 25} if 0 < len(names) <= 20 else {}
    )
    return compose(
        layers or [dots([], [], GREY)],
        axis_label(along, unit=observable.input_units.get(along)) if along else "row",
        axis_label(observable.output, observable.symbol, observable.unit),
        logy=logged,
        **ticks,
    )


def residuals(predictions: pd.DataFrame, observable: Observable, way: str) -> hv.Overlay:
    """One observable's rows of `predictions`. Under log10, residuals are the log-ratio plot."""
    symbol, observed = observable.symbol or "", predictions["observed"].to_numpy()
    misses = misses_of(predictions, observable, way, symbol=symbol)
    x, layers = (
        10.0**observed if observable.transform == "log10" else observed,
        [rule(misses.level)],
    )
    for kind in ("test", "fitted"):
        rows = (predictions["set"] == kind).to_numpy()
        if rows.any() or kind == "fitted":
            # A measurement below its limit leaves the miss above this one.
            sides = -np.asarray(predictions.get("limit", 0 * observed))[rows]
            miss, sd, labels = misses.values[rows], misses.sds[rows], predictions["label"][rows]
            layers += _with_bars(x[rows], miss, (miss - sd, miss + sd), labels, kind, sides)
    xlabel = axis_label(f"{symbol or observable.output} exp", unit=observable.unit)
    return compose(layers, xlabel, misses.label, logx=misses.logx)


def _with_bars(
    x: Array, y: Array, bounds: tuple[Array, Array], names: object, kind: str, sides: Array
) -> list[hv.Element]:
    """Test points differ from the others in shape as well as colour."""
    test, crowded = kind == "test", len(x) > _CROWDED
    colour = ORANGE if test else BLUE
    size = 3 if crowded else 4 if test else 7
    return [
        error_bars(x, *bounds, colour, alpha=0.12 if crowded else 0.25 if test else 0.8),
        dots(x, y, colour, label=kind, size=size, square=test, alpha=0.8, names=names),
        *limit_arrows(x, y, sides, colour),
    ]
