"""Catalogue figures that set a model's output beside the measurements."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kohlab.analysis.curves import along, typical_inputs
from kohlab.analysis.extrapolation import on_line
from kohlab.analysis.prior_check import prior_predictive
from kohlab.analysis.what_if import WhatIf
from kohlab.arrays import Array
from kohlab.data.types import Dataset
from kohlab.errors import InputError
from kohlab.figures.marks import band, measured_bars, plot, points
from kohlab.figures.style import BLUE, GREY, INK, axis_label, dots, error_bars, line, rule
from kohlab.figures.view import Drawing, View, keyed, points_of
from kohlab.problem.file import as_problem
from kohlab.problem.schema import Observable
from kohlab.untyped import Untyped

__all__ = [
    "axis_of",
    "curve_axis",
    "curves",
    "measured_on_curve",
    "output_label",
    "prior_check",
    "prior_check_of",
    "what_if",
    "what_if_of",
]

_SIMULATOR, _DISCREPANCY = "#6B7685", "#8C510A"


def curve_axis(view: View) -> str:
    if not view.settings.inputs:
        raise InputError(f"{view.name} has no inputs to predict along.")
    return view.axis or _richest(view.run.dataset.every[view.name].observations.inputs)


def measured_on_curve(
    view: View, axis: str, *, misses: bool = False
) -> tuple[Any, str, Untyped, list[Any], list[str]]:
    """What `axis_of` gives, the marks of the measurements on a curve, and a note of its place."""
    data = view.run.dataset.every[view.name]
    inputs = pd.concat([own.inputs for own in (data.observations, data.test) if own])
    held = {**typical_inputs(view.run, view.name), **(view.at or {})}
    del held[axis]
    place, xlabel, ticks = axis_of(inputs, axis, view.settings)
    marks = []
    if view.name in view.run.dataset.observables:
        rows, on_curve = points_of(view.run, view.name)[0], on_line(inputs, held)
        rows = rows.assign(observed=rows["observed"] - misses * rows["simulator_mean"])
        marks = _measured(place(inputs[axis])[on_curve], rows[on_curve], view.settings)
    values = ", ".join(
        f"{name} = {value if isinstance(value, str) else format(value, '.6g')}"
        for name, value in held.items()
    )
    notes = [f"At {values}; only the measurements made there are shown."] * bool(held)
    return place, xlabel, ticks, marks, notes


def curves(view: View) -> Drawing:
    settings, axis = view.settings, curve_axis(view)
    table = view.once(
        ("along", view.name, axis, repr(view.at), repr(view.span)),
        lambda: along(view.run, axis, view.name, at=view.at, span=view.span, problem=view.problem),
    )
    place, xlabel, ticks, measured, where = measured_on_curve(view, axis)
    logged = settings.transform == "log10"

    scattered = any(
        key.startswith(f"{view.name}.noise_sd") and moments["mean"]
        for key, moments in view.summary["hyperparameters"].items()
    )

    def part(name: str, colour: str, label: str, dashed: bool = False) -> list[Any]:
        own = table[table["part"] == name]
        if own.empty:
            return []
        at = place(own[f"{axis}_input" if f"{axis}_input" in own else axis])
        low, middle, high = own[["q05", "q50", "q95"]].to_numpy(float).T
        if ticks:  # nothing lies between two names
            at = at + (0.15 if dashed else -0.15)
            marks = [
                error_bars(at, low, high, colour, alpha=1),
                dots(at, middle, colour, label=label),
            ]
        else:
            marks = [
                band(at, low, high, colour),
                line(at, middle, colour, label=label, dashed=dashed),
            ]
        if name == "process" and scattered:
            low, high = own[["value_q05", "value_q95"]].to_numpy(float).T
            wider = error_bars if ticks else partial(band, label="with scatter")
            marks.insert(0, wider(at, low, high, colour, alpha=0.4 if ticks else 0.12))
        return marks

    discrepancy = part("discrepancy", _DISCREPANCY, "discrepancy")
    layers = part("simulator", _SIMULATOR, "simulator", dashed=True) if discrepancy else []
    layers += part(
        "process", view.colour, "simulator + discrepancy" if discrepancy else "simulator"
    )
    layers += measured
    panels = [plot(layers, xlabel, output_label(settings), logy=logged, **ticks)]
    if discrepancy:
        ylabel = axis_label("discrepancy", unit="factor" if logged else settings.unit)
        layers = [rule(1 if logged else 0, GREY), *discrepancy]
        layers += measured_on_curve(view, axis, misses=True)[3]
        panels.append(plot(layers, xlabel, ylabel, logy=logged, **ticks))
    notes = [
        "Medians with 90% bands." + " The palest adds the scatter of single points." * scattered
    ]
    notes += where
    warned = table.loc[(table["part"] == "process") & (table["warning"] != ""), "warning"]
    if len(warned):
        share = len(warned) / (table["part"] == "process").sum()
        notes.append(f"{share:.0%} of the curve: {warned.mode()[0]}")
    return Drawing(panels, len(panels), 1.35, notes)


def what_if_of(view: View) -> WhatIf:
    return view.once("what_if", lambda: WhatIf(view.run, problem=view.problem))


def what_if(view: View) -> Drawing:
    model, settings = what_if_of(view), view.settings
    start, moved = (keyed(model(values)) for values in (None, view.values))
    start, moved = (table[table["observable"] == view.name] for table in (start, moved))
    x, xlabel, ticks = _abscissa(view.run.dataset, view.name, view.axis)
    layers = [
        dots(x, _shown(start["simulator"], settings), GREY, label="at the mode", size=5, alpha=0.6),
        *_measured(x, moved, settings),
        points(x, _shown(moved["simulator"], settings), view.colour, moved, label="simulator"),
    ]
    values = {**model.mode, **(view.values or {})}
    told = {k: v for k, v in values.items() if len(values) <= 6 or v != model.mode[k]}
    where = [f"{view.symbol(name)} = {value:.5g}" for name, value in told.items()]
    where += ["otherwise the mode" if told else "the mode"] * (len(told) < len(values))
    notes = [f"At {', '.join(where)}."]
    if not model.allowed(values):
        notes.append("These values break a constraint.")
    logged = settings.transform == "log10"
    return Drawing(
        [plot(layers, xlabel, output_label(settings), logy=logged, **ticks)], notes=notes
    )


def prior_check(view: View) -> Drawing:
    table = view.once("prior_check", lambda: _prior_table(view))
    return prior_check_of(view.run.dataset, table, view.name, view.axis)


def prior_check_of(
    dataset: Dataset, table: pd.DataFrame, observable: str, axis: str | None = None
) -> Drawing:
    """`table` is that of `prior_predictive`, so no fit is needed."""
    rows, settings = keyed(table), dataset.problem.observables[observable]
    rows = rows[rows["observable"] == observable]
    x, xlabel, ticks = _abscissa(dataset, observable, axis)
    layers = []
    for kind, colour, label, width in (
        ("measurement", "#B9DCF2", "expected", 5),
        ("simulator", BLUE, "simulator", 2),
    ):
        ends = [_shown(rows[f"{kind}_{end}"], settings) for end in ("q05", "q95")]
        gap = np.full(len(x), np.nan)
        across, up = np.column_stack([x, x, gap]).ravel(), np.column_stack([*ends, gap]).ravel()
        layers.append(
            line(across, up, colour, label=label, width=width * min(1, 8 / len(x) ** 0.6))
        )
    layers += _measured(x, rows, settings)
    panel = plot(
        layers, xlabel, output_label(settings), logy=settings.transform == "log10", **ticks
    )
    outside = int(((rows["pit"] < 0.05) | (rows["pit"] > 0.95)).sum())
    note = (
        "Bars span 90% of the prior of the simulator and, with discrepancy and noise, of a "
        f"measurement. {outside} of {len(rows)} measurements lie outside."
    )
    return Drawing([panel], notes=[note])


def _prior_table(view: View) -> pd.DataFrame:
    trusted = None if view.problem is None else as_problem(view.problem)
    return prior_predictive(view.run.dataset, problem=trusted)


def _richest(inputs: pd.DataFrame) -> str:
    return str(inputs.nunique().idxmax())


def axis_of(inputs: pd.DataFrame, axis: str, settings: Observable) -> tuple[Any, str, Untyped]:
    """The map from an input's values to x, the label, and the ticks of a named input."""
    label = axis_label(axis, unit=settings.input_units.get(axis))
    if pd.api.types.is_numeric_dtype(inputs[axis]):
        return lambda values: values.to_numpy(float), label, {}
    names = pd.Index(inputs[axis].unique())
    ticks = list(enumerate(names))[:: -(-len(names) // 25)]
    options = {"xticks": ticks, "xrotation": 45 if len(names) > 4 else 0}
    return lambda values: names.get_indexer(values).astype(float), label, options


def _abscissa(dataset: Dataset, name: str, axis: str | None) -> tuple[Array, str, Untyped]:
    """Of the fitted points. Along one of several inputs they would hide each other."""
    inputs = dataset.observables[name].observations.inputs
    if axis is None and len(inputs.columns) != 1:
        return np.arange(1.0, len(dataset.observables[name].observations.output) + 1), "row", {}
    axis = axis or _richest(inputs)
    if axis not in inputs:
        raise InputError(f"{name} has no input {axis}. It has: {', '.join(inputs) or 'none'}.")
    place, label, ticks = axis_of(inputs, axis, dataset.problem.observables[name])
    return place(inputs[axis]), label, ticks


def _shown(values: Any, settings: Observable) -> Array:
    values = np.asarray(values, float)
    return 10.0**values if settings.transform == "log10" else values


def output_label(settings: Observable) -> str:
    return axis_label(settings.output, settings.symbol, settings.unit)


def _measured(x: Array, rows: pd.DataFrame, settings: Observable) -> list[Any]:
    layers = []
    tested = (rows["set"] == "test").to_numpy() if "set" in rows else np.zeros(len(rows), bool)
    for test, label in ((True, "test"), (False, "measured")):
        if len(own := rows[tested == test]):
            at = x[tested == test]
            middle, *bars = measured_bars(at, own, INK, partial(_shown, settings=settings))
            layers += bars
            layers.append(points(at, middle, INK, own, label=label, test=test, size=5))
    return layers
