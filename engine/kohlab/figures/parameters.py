"""Catalogue figures of the draws: densities, contours, correlations and chains."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kohlab.analysis import draws as analysis
from kohlab.analysis.density import density_of
from kohlab.analysis.derived import prior_draws
from kohlab.analysis.scales import is_logarithmic, restored, scaled
from kohlab.analysis.units import units_of
from kohlab.errors import InputError
from kohlab.figures import posterior
from kohlab.figures.contours import contour_lines
from kohlab.figures.marks import DIVERGENT, cell_numbers, cells, columns_for, matrix_plot, plot
from kohlab.figures.style import GREY, PALETTE, area, axis_label, dots, line, rule
from kohlab.figures.view import Drawing, View, result_table
from kohlab.methods import BAYESIAN
from kohlab.problem.schema import Parameter
from kohlab.runs.summary import Moments, quantities_of

__all__ = [
    "CONTOURS_NOTE",
    "correlations",
    "densities",
    "hyperparameters",
    "joint",
    "most_correlated",
    "ranks",
    "traces",
]

CONTOURS_NOTE = "Contours enclose 68% (thick) and 95% (thin)."


def densities(view: View) -> Drawing:
    """A classical estimate is three lines, since it has no posterior."""
    draws, panels, notes = view.draws(), [], []
    for name in view.chosen():
        having = {
            run: quantities_of(own)[name]
            for run, own in view.summaries.items()
            if name in quantities_of(own)
        }
        sampled = {run: draws[run] for run in having if view.summaries[run]["method"] in BAYESIAN}
        parameter = view.parameter(name)
        logged = is_logarithmic(parameter)
        base = posterior.density(sampled, name, parameter, "", colours=view.colours)
        layers, top = list(base), base.range("y")[1]
        if parameter.prior:  # alone, it would come in a run's colour
            layers[0] = area(layers[0]["x"], layers[0]["y"], GREY, label="prior", alpha=0.3)
        if name in view.derived and sampled:
            dataset = view.named[next(iter(sampled))].dataset
            low, high = base.range("x")
            x = np.linspace(low, high, 200)
            before = prior_draws(dataset)[name]
            y = np.interp(x, *density_of(before[np.isfinite(before)], (-np.inf, np.inf)), 0, 0)
            layers.insert(0, area(x, y, GREY, label="prior", alpha=0.3))
        for run, moments in having.items():
            if run not in sampled:
                layers += _estimate(moments, top, logged, view.colours[run], run)
            elif (own := view.named[run].dataset.parameters.get(name)) and _prior(own) != _prior(
                parameter
            ):
                layers += _other_prior(own, base.range("x"), logged, view.colours[run], run)
        if set(having) - set(sampled):
            notes = ["Upright lines are a classical estimate and, dashed, ± 2σ."]
        ylabel = "share" if parameter.levels else posterior.density_label(logged)
        options = {"ylim": _headroom(layers), "padding": (0.05 if parameter.levels else 0.015, 0)}
        narrow = len(view.chosen()) > 1
        panels.append(plot(layers, view.label(name), ylabel, narrow=narrow, logx=logged, **options))
    return Drawing(panels, columns_for(len(panels)), notes=notes)


def hyperparameters(view: View) -> Drawing:
    draws, panels = view.draws(), []
    names = {name: 0 for own in view.summaries.values() for name in own["hyperparameters"]}
    units = units_of(view.run.problem, names)
    for name in (name for name in names if name.startswith(f"{view.name}.")):
        having = {
            run: pd.DataFrame({name: table[name]})
            for run, table in draws.items()
            if name in table and table[name].nunique() > 5
        }
        if not having:
            continue
        label = axis_label(name.removeprefix(f"{view.name}."), unit=units.get(name))
        # Scales and lengths have long tails, which would squeeze their bulk against the axis.
        logged = all((table[name] > 0).all() for table in having.values())
        layers = list(
            posterior.density(
                having, name, Parameter(), "", colours=view.colours, logarithmic=logged
            )
        )
        options = {"ylim": _headroom(layers), "logx": logged, "narrow": True}
        panels.append(plot(layers, label, posterior.density_label(logged), **options))
    if not panels:
        raise InputError(f"These runs sampled no hyperparameter of {view.name}.")
    return Drawing(panels, min(3, columns_for(len(panels))), 1.8)  # their names are long


def joint(view: View) -> Drawing:
    names = view.chosen()[:2] if view.parameters else most_correlated(view, 2)
    if len(names) < 2:
        raise InputError("Joint contours need two parameters.")
    layers = _contours(view, view.draws(), *names)
    panel = plot(layers, *map(view.label, names), **view.log_axes(*names))
    return Drawing([panel], aspect=1.25, notes=[CONTOURS_NOTE])


def correlations(view: View) -> Drawing:
    names = view.chosen()
    matrix = analysis.correlations(view.run).loc[names, names].to_numpy()
    row, column = np.tril_indices(len(names), -1)
    values, symbols = matrix[row, column], [view.symbol(name) for name in names]
    pairs = [f"{symbols[j]}, {symbols[i]}" for i, j in zip(row, column, strict=True)]
    layers = [cells(column, -row, values, {"label": pairs, "key": pairs}, "correlation", (-1, 1))]
    if len(names) <= 10:
        shown = np.isfinite(values)
        texts = np.array([f"{value:.2f}".replace("-", "−") for value in values[shown]])
        layers += cell_numbers(column[shown], -row[shown], texts, np.abs(values[shown]) > 0.6)
    panel = matrix_plot(layers, symbols[:-1], symbols[1:], top=1)
    return Drawing([panel], aspect=1.2, lines=len(names))


def traces(view: View) -> Drawing:
    draws, panels = result_table(view.run, "draws"), []
    for name in view.chosen():
        layers = [*posterior.traces(draws, name, ""), *_divergences(draws, name)]
        panels.append(plot(layers, "draw", view.label(name), narrow=True, **view.log_axes(up=name)))
    return Drawing(
        panels, columns_for(len(panels)), 1.6, [_chains_note(draws, posterior.MOST_CHAINS)]
    )


def ranks(view: View) -> Drawing:
    table, panels = view.once("ranks", lambda: analysis.rank_histograms(view.run, 10)), []
    for name in view.chosen():
        layers = [rule(1, GREY, dashed=True)]
        chains = table[table["parameter"] == name].groupby("chain")
        for colour, (_, rows) in zip(PALETTE, chains, strict=False):
            edges = np.repeat(np.linspace(0, 1, len(rows) + 1), 2)[1:-1]
            height = np.repeat((rows["count"] / rows["expected"]).to_numpy(), 2)
            layers.append(line(edges, height, colour, width=1.4))
        label = f"rank of {view.symbol(name)}"
        panels.append(
            plot(layers, label, "found / expected", ylim=_headroom(layers[1:], 2), narrow=True)
        )
    return Drawing(panels, columns_for(len(panels)), 1.6, [_chains_note(table, len(PALETTE))])


def _contours(view: View, draws: dict[str, pd.DataFrame], across: str, up: str) -> list[Any]:
    layers, (logx, logy) = [], view.log_axes(across, up).values()
    for run, table in draws.items():
        if across not in table or up not in table:
            continue
        x, y = scaled(table[across], logx), scaled(table[up], logy)
        paths, colour = contour_lines(x, y), view.colours[run]
        x, y = restored(x, logx), restored(y, logy)
        if len(draws) == 1 or not paths:
            every = max(len(x) // 600, 1)
            label, size, alpha = ("", 2.5, 0.25) if paths else (run, 6, 0.7)
            layers.append(dots(x[::every], y[::every], colour, label=label, size=size, alpha=alpha))
        for path, label, width in zip(paths, (run, ""), (2.2, 1), strict=False):
            x, y = restored(path[:, 0], logx), restored(path[:, 1], logy)
            layers.append(line(x, y, colour, label=label, width=width))
    return layers or [line([], [], GREY)]


def _divergences(draws: pd.DataFrame, name: str) -> list[Any]:
    rows = draws[draws["diverging"].astype(bool)]
    x, y = rows["draw"].to_numpy(), rows[name].to_numpy()
    return [dots(x, y, DIVERGENT, label="divergent", size=4, square=True)] if len(rows) else []


def most_correlated(view: View, most: int) -> list[str]:
    if len(view.quantities) <= most:
        return view.quantities
    if len(view.free) <= most:
        return view.free
    names = list(view.summary["parameters"])
    strength = result_table(view.run, "draws")[names].corr().abs().fillna(0)
    pairs = sorted(combinations(names, 2), key=lambda pair: -strength.loc[pair])
    kept = list(dict.fromkeys([*(name for pair in pairs for name in pair), *view.free]))[:most]
    return [name for name in view.free if name in kept]


def _chains_note(table: pd.DataFrame, most: int) -> str:
    count = table["chain"].nunique()
    return "Each colour is one chain." + f" The first {most} of {count} are shown." * (count > most)


def _headroom(layers: list[Any], least: float = 0) -> tuple[float, float]:
    heights = np.concatenate([[least], *(layer["y"] for layer in layers)])
    return 0, 1.08 * float(np.nanmax(heights)) or 1.0


def _estimate(moments: Moments, top: float, logged: bool, colour: str, run: str) -> list[Any]:
    centre = moments["mean"] if moments.get("estimate") is None else moments["estimate"]
    if centre is None:
        return []
    top = top if np.isfinite(top) else 1.0
    layers = [line([centre, centre], [0, top], colour, label=run)]
    if sd := moments["sd"]:
        low = np.nan if logged and centre <= 2 * sd else centre - 2 * sd
        x = [low, low, np.nan] + [centre + 2 * sd] * 2
        layers.append(line(x, [0, top, np.nan, 0, top], colour, width=1.2, dashed=True))
    return layers


def _prior(parameter: Parameter) -> dict[str, object]:
    return parameter.model_dump(exclude={"symbol", "unit"})


def _other_prior(
    own: Parameter, window: tuple[float, float], logged: bool, colour: str, run: str
) -> list[Any]:
    if not own.prior:
        return []
    low, high = scaled(window, logged)
    x = np.linspace(low, high, 200)
    y = np.interp(x, *posterior.prior_curve(own, logged), left=0, right=0)
    return [line(restored(x, logged), y, colour, label=f"prior of {run}", width=1, dashed=True)]
