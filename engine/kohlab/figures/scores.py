"""Catalogue figures of how well runs predict, and how fast they got there."""

import numpy as np

from kohlab.analysis.comparison import coverage_curves, loo_ranking
from kohlab.closure_test.running import closure_of_run
from kohlab.errors import InputError
from kohlab.figures import closure, emulator
from kohlab.figures.elbo import ElboAxis, ascent
from kohlab.figures.marks import columns_for, intervals, plot, points, row_ticks
from kohlab.figures.misses import misses_of, ways_to_show
from kohlab.figures.observations import fitted_scale_label
from kohlab.figures.style import GREY, INK, axis_label, dots, error_bars, line, rule
from kohlab.figures.view import Drawing, View, points_of, result_table
from kohlab.problem.schema import Observable

__all__ = [
    "closure_test",
    "coverage",
    "emulator_check",
    "miss_label",
    "progress",
    "ranking",
    "residuals",
]

_MOST_ROWS = 6  # of a closure test, one for each parameter
_SETS = {"fitted": "fitted, left out", "test": "test"}


def miss_label(observable: Observable) -> str:
    if observable.transform == "log10":
        return "lg(calc / exp)"
    return axis_label("calc − exp", unit=observable.unit)


def residuals(view: View) -> Drawing:
    """A panel for each run, all on the same axes."""
    if view.part not in ("process", "simulator"):
        raise InputError('part must be "process" or "simulator".')
    settings, drawn = view.settings, []
    logged, whole = settings.transform == "log10", view.part == "process"
    way = view.misses or ways_to_show(points_of(view.run, view.name)[0], settings)[0]
    runs = {
        label: run
        for label, run in view.named.items()
        if (own := run.problem.observables.get(view.name)) and own.transform == settings.transform
    }
    reach = 0.0
    for label, run in runs.items():
        table, colour = points_of(run, view.name)[0], view.colours[label]
        misses = misses_of(table, settings, way, whole=whole)
        layers = [rule(misses.level)]
        for kind, rows in reversed(list(table.groupby("set"))):
            observed, miss, spread = (
                rows["observed"].to_numpy(),
                misses.values[rows.index],
                misses.sds[rows.index],
            )
            x = 10.0**observed if logged else observed
            test = kind == "test"
            name = _SETS[str(kind)] if whole else str(kind)
            name = name if len(runs) == 1 else "" if test else label
            faint = 0.25 if test or len(x) > 150 else 0.7
            layers += [
                error_bars(x, miss - spread, miss + spread, colour, alpha=faint),
                points(x, miss, colour, rows, label=name, test=test, size=5 if test else 7),
            ]
            extent = np.abs(miss - misses.level) + np.nan_to_num(spread)
            reach = max(reach, extent[np.isfinite(extent)].max(initial=0))
        drawn.append(layers)
    xlabel = axis_label(f"measured {settings.symbol or settings.output}", unit=settings.unit)
    limits = tuple(misses.level + np.array([-1.05, 1.05]) * (reach or 1))
    panels = [plot(own, xlabel, misses.label, logx=misses.logx, ylim=limits) for own in drawn]
    notes = [
        "Bars are ± 1 sd of a new measurement. Fitted points are predicted leave-one-out."
        if whole
        else "The simulator alone, without the discrepancy, ± 1 sd."
    ]
    if len(runs) > 1 and any(run.dataset.observables[view.name].test for run in runs.values()):
        notes.append("Open squares are test points.")
    if others := [label for label in view.named if label not in runs]:
        notes.append(f"Not fitted on this scale, and left out: {', '.join(others)}.")
    return Drawing(panels, columns_for(len(panels)), notes=notes, titled=len(runs) > 1)


def coverage(view: View) -> Drawing:
    table, panels = coverage_curves(view.runs), []
    for kind, curves in table[table["observable"] == view.name].groupby("set"):
        layers = [line([0, 100], [0, 100], GREY, label="ideal", width=1, dashed=True)]
        for run, rows in curves.groupby("run", sort=False):
            x, y = 100 * rows["nominal"].to_numpy(), 100 * rows["empirical"].to_numpy()
            layers.append(line(x, y, view.colours[str(run)], label=str(run)))
        ylabel = f"{'test' if kind == 'test' else 'left-out'} points covered (%)"
        panels.append(plot(layers, "nominal coverage (%)", ylabel, padding=0.02))
    return Drawing(panels, len(panels), 1.2)


def progress(view: View) -> Drawing:
    panels = []
    histories = {label: run.table("history") for label, run in view.named.items()}
    rmse = f"test RMSE of {fitted_scale_label(view.settings)}"
    known = {run: history for run, history in histories.items() if history is not None}
    if climbs := {run: own for run, own in known.items() if own["elbo"].notna().any()}:
        found = {run: view.summaries[run]["diagnostics"].get("log_evidence") for run in climbs}
        axis = ElboAxis.of(*(own["elbo"] for own in climbs.values()), *found.values())
        layers = [
            p for run, own in climbs.items() for p in ascent(own, axis, view.colours[run], run)
        ]
        layers += [
            rule(float(axis.height(evidence)), view.colours[run], dashed=True)
            for run, evidence in found.items()
            if evidence is not None
        ]
        panels.append(plot(layers, "wall time (s)", "ELBO", **axis.options(most_ticks=7)))
    layers, column = [], f"test_rmse.{view.name}"
    for run, history in known.items():
        if column in history and history[column].notna().any():
            x, y = history[["seconds", column]].dropna().to_numpy(float).T
            layers += [
                line(x, y, view.colours[run], label=run),
                dots(x[-1:], y[-1:], view.colours[run]),
            ]
    if layers:
        panels.append(plot(layers, "wall time (s)", rmse))
    if not panels:
        raise InputError(f"These runs recorded neither an ELBO nor a test RMSE of {view.name}.")
    return Drawing(panels, len(panels))


def ranking(view: View) -> Drawing:
    table, panels = loo_ranking(view.runs), []
    xlabels = {"difference": "leave-one-out log score, from the best"}
    if table["log_bayes_factor"].count() > 1:
        xlabels["log_bayes_factor"] = "ln Bayes factor, against the best"
    for column, xlabel in xlabels.items():
        layers = [rule(0, INK, upright=True, dashed=True)]
        for row, run, gap, error in table[["run", column, f"{column}_se"]].dropna().itertuples():
            colour = view.colours[run]
            layers += [
                intervals([gap - 2 * error], [gap + 2 * error], [-row], colour, width=1),
                intervals([gap - error], [gap + error], [-row], colour, width=3.5),
                dots([gap], [-row], colour, size=10),
            ]
        panels.append(plot(layers, xlabel, "", legend=False, **row_ticks(list(table["run"]))))
    notes = ["Bars are ± 1 (thick) and ± 2 (thin) standard errors of the difference."]
    notes += [
        f"The Bayes factor of {run} hangs on the width of the prior of {names}: twice as wide "
        "would change its logarithm by about 0.7 for each."
        for run, names in zip(table["run"], table["hangs_on"], strict=True)
        if names
    ]
    aspect = min(2.2, 18 / len(table)) / len(panels) ** 0.5
    return Drawing(panels, len(panels), aspect, notes, lines=len(table))


def emulator_check(view: View) -> Drawing:
    table = result_table(view.run, "emulator_check")
    check = table[table["observable"] == view.name]
    if check.empty:
        raise InputError(f"{view.name} has no emulator.")
    panels = [
        emulator.predicted_against_actual(check, fitted_scale_label(view.settings)),
        emulator.standardised_errors(check),
    ]
    return Drawing(panels, 2, 1.25)


def closure_test(view: View) -> Drawing:
    found = view.once("closure", lambda: closure_of_run(view.run, problem=view.problem))
    names = view.chosen(derived=False)[:_MOST_ROWS]
    panels = closure.panels(found, {name: view.label(name) for name in names})
    coverages = found.parameters["coverage_90"].items()
    each = ", ".join(f"{view.symbol(name)} {share:.0%}" for name, share in coverages)
    notes = [found.verdict.headline, *found.verdict.reasons, f"By parameter: {each}.", *found.notes]
    if len(names) < len(view.chosen(derived=False)):
        notes.append(f"The first {len(names)} parameters are drawn.")
    return Drawing(panels, len(closure.PANELS), 1.1, notes)
