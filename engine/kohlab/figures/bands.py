"""Figures with a band of the prior and one of the posterior: of the data, and of functions of θ."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from kohlab.analysis import data_sets
from kohlab.analysis.averaging import average
from kohlab.analysis.curves import along
from kohlab.analysis.derived import function_band, prior_draws
from kohlab.data.types import Dataset
from kohlab.figures.marks import band, columns_for, measured_bars, plot, points
from kohlab.figures.predictions import axis_of, curve_axis, measured_on_curve, output_label
from kohlab.figures.style import GREY, INK, axis_label, dots, error_bars, line, rule
from kohlab.figures.view import Drawing, View, points_of

__all__ = ["averaged", "bands", "function_panel", "functions"]

_MOST_PANELS, _COLUMNS = 24, 4
_RATIO_HEIGHT = 0.55  # of the panel above


def functions(view: View) -> Drawing:
    owners: dict[str, Dataset] = {}
    for run in view.runs:
        owners = {n: run.dataset for n, own in run.derived.items() if own.over} | owners
    draws, panels = view.draws(), []
    for name, dataset in owners.items():
        tables = {
            label: function_band(run.dataset, name, draws[label])
            for label, run in view.named.items()
            if name in run.derived and run.derived[name].over
        }
        panels.append(function_panel(dataset, name, tables, view.colours))
    return Drawing(panels, columns_for(len(panels)), 1.35, ["Medians with 90% bands."])


def function_panel(
    dataset: Dataset,
    name: str,
    tables: Mapping[str, pd.DataFrame],
    colours: Mapping[str, str],
    *,
    legend: bool = True,
) -> hv.Overlay:
    given, prior = dataset.problem.derived[name], function_band(dataset, name, prior_draws(dataset))
    layers = [band(prior["x"], prior["q05"], prior["q95"], GREY, label="prior", alpha=0.25)]
    for label, own in tables.items():
        layers.append(band(own["x"], own["q05"], own["q95"], colours[label], alpha=0.35))
        layers.append(line(own["x"], own["q50"], colours[label], label=label))
    ylabel = axis_label(name, given.symbol, given.unit)
    return plot(
        layers, next(iter(given.over)), ylabel, legend=legend, narrow=True, padding=(0, 0.04)
    )


def bands(view: View) -> Drawing:
    part: Any = view.part
    table = view.once(
        ("bands", part), lambda: data_sets.bands(view.run, part, problem=view.problem)
    )
    chi2 = data_sets.chi2_by_set(view.run).set_index(["observable", "dataset"])
    groups = [rows for _, rows in table.groupby(["observable", "dataset"], sort=False)]
    pairs = [_data_set(view, rows, chi2) for rows in groups[:_MOST_PANELS]]
    columns = len(pairs) if len(pairs) <= _COLUMNS else min(columns_for(len(pairs)), _COLUMNS)
    panels: list[Any] = []
    for start in range(0, len(pairs), columns):
        for own in zip(*pairs[start : start + columns], strict=True):
            panels += [*own, *[None] * (columns - len(own))]
    added = ", and the posterior's adds any discrepancy" * (part != "simulator")
    notes = [
        f"Bands hold 90% of the simulator{added}. Ratios are to the posterior's median. "
        "χ² / points is by the reported errors."
    ]
    if len(groups) > len(pairs):
        notes.append(f"The first {len(pairs)} of {len(groups)} data sets are drawn.")
    return Drawing(panels, columns, 1.6 if columns < 3 else 1.2, notes, heights=(1, _RATIO_HEIGHT))


def _data_set(view: View, rows: pd.DataFrame, chi2: pd.DataFrame) -> tuple[Any, Any]:
    name, own = rows[["observable", "dataset"]].iloc[0]
    settings, data = view.run.problem.observables[name], view.run.dataset.every[name]
    inputs, logged = data.observations.inputs.iloc[rows["row"]], settings.transform == "log10"
    varied = [column for column in inputs if inputs[column].nunique() > 1]
    x, xlabel, ticks, smooth = np.arange(1.0, len(rows) + 1), "row", dict[str, Any](), False
    if len(varied) == 1:
        place, xlabel, ticks = axis_of(inputs, varied[0], settings)
        x, smooth = place(inputs[varied[0]]), not ticks
    elif len(rows) == 1:
        xlabel, ticks = "", {"xticks": [(1, "")], "xlim": (0, 2)}
    order = np.argsort(x, kind="stable")
    x, rows = x[order], rows.iloc[order]
    measured = None if name in view.run.dataset.predicted else points_of(view.run, name)[0]
    median = rows["q50"].to_numpy()
    # A ratio means nothing near zero.
    ratio = bool((rows["q05"] > 0).all() or (rows["q95"] < 0).all())

    def layers(shown: Any, with_prior: bool) -> list[Any]:
        found = []
        for label, prefix, colour in (("prior", "prior_", GREY), ("posterior", "", view.colour)):
            ends = shown(rows[f"{prefix}q05"].to_numpy()), shown(rows[f"{prefix}q95"].to_numpy())
            if smooth and (with_prior or not prefix):
                found.append(band(x, *ends, colour, label=label, alpha=0.25 if prefix else 0.45))
            elif with_prior or not prefix:
                width = float(np.clip(150 / len(x), 1, 12))
                found.append(error_bars(x, *ends, colour, label=label, alpha=0.4, width=width))
        found.append((line if smooth else dots)(x, shown(median), view.colour))
        if measured is not None:
            mine = measured.iloc[rows["row"]]
            middle, *bars = measured_bars(x, mine, INK, lambda v: shown(10.0**v if logged else v))
            found += [*bars, points(x, middle, INK, mine, label="measured", size=5)]
        return found

    title = own if own and len(view.run.dataset.every) == 1 else f"{name} {own}".strip()
    if measured is None:
        title += ", predicted"
    elif (name, own) in chi2.index and np.isfinite((score := chi2.loc[name, own])["chi2"]):
        title += (
            f", χ² {score['chi2']:,.{0 if score['chi2'] >= 100 else 1}f} / {score['points']:.0f}"
        )
    options = {"narrow": True, **ticks}
    above = plot(
        layers(np.asarray, True), "", output_label(settings), title=title, logy=logged, **options
    )
    relative = layers((lambda v: v / median) if ratio else (lambda v: v - median), False)
    below = plot(
        [rule(float(ratio), GREY), *relative], xlabel, "ratio" if ratio else "diff.", **options
    )
    return above, below


def averaged(view: View) -> Drawing:
    settings, axis = view.settings, curve_axis(view)

    def work_out() -> tuple[Any, pd.DataFrame, dict[str, pd.Series]]:
        run = view.run
        table = along(run, axis, view.name, at=view.at, span=view.span, problem=view.problem)
        inputs = table[table["part"] == "process"].rename(
            columns=lambda c: c.removesuffix("_input")
        )
        inputs = inputs.iloc[:, : len(run.dataset.every[view.name].observations.inputs.columns)]
        by: Any = view.by
        found = average(view.runs, inputs, view.name, by=by, problem=view.problem)
        alone = {
            label: average([own], inputs, view.name, problem=view.problem).predictions["q50"]
            for label, own in view.named.items()
        }
        return found, inputs, alone

    key = ("average", view.name, axis, view.by, repr(view.at), repr(view.span))
    found, inputs, alone = view.once(key, work_out)
    place, xlabel, ticks, marks, notes = measured_on_curve(view, axis)
    x, mixed = place(inputs[axis]), found.predictions
    layers = [band(x, mixed["q05"], mixed["q95"], GREY, alpha=0.35)]
    for label, median in alone.items():
        weighted = f"{label}, {found.weights[label]:.0%}"
        layers.append(line(x, median, view.colours[label], label=weighted, width=1.4, dashed=True))
    layers += [line(x, mixed["q50"], INK, label="average"), *marks]
    panel = plot(
        layers, xlabel, output_label(settings), logy=settings.transform == "log10", **ticks
    )
    note = f"Each run's median with its weight by {view.by}, and their mixture with its 90% band."
    return Drawing([panel], notes=[note, *notes])
