"""Catalogue figures of the draws: densities, contours, correlations and chains."""

from itertools import combinations
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from kohlab.analysis import draws as analysis
from kohlab.analysis.study import BAYESIAN
from kohlab.errors import InputError
from kohlab.figures import posterior
from kohlab.figures.contours import contour_lines
from kohlab.figures.marks import cells, columns_for, plot
from kohlab.figures.style import GREY, INK, PALETTE, area, dots, line, rule, styled
from kohlab.figures.view import Drawing, View, result_table
from kohlab.priors import density_curve
from kohlab.problem.schema import Parameter

__all__ = [
    "corner",
    "correlations",
    "densities",
    "hyperparameters",
    "joint",
    "ranks",
    "traces",
]

_CORNER_DEFAULT, _CORNER_MOST = 5, 10
_DIVERGENT = "#D62728"


def densities(view: View) -> Drawing:
    """A classical estimate is three lines, since it has no posterior."""
    draws, panels, notes = view.draws(), [], []
    for name in view.chosen():
        having = {
            run: own["parameters"][name]
            for run, own in view.summaries.items()
            if name in own["parameters"]
        }
        sampled = {run: draws[run] for run in having if view.summaries[run]["method"] in BAYESIAN}
        parameter = view.parameter(name)
        base = posterior.density(sampled, name, parameter, "", colours=view.colours)
        layers, top = list(base), base.range("y")[1]
        if parameter.prior:  # alone, it would come in a run's colour
            layers[0] = area(layers[0]["x"], layers[0]["y"], GREY, label="prior", alpha=0.3)
        for run, moments in having.items():
            if run not in sampled:
                layers += _estimate(moments, top, view.colours[run], run)
            elif _prior(own := view.named[run].dataset.parameters[name]) != _prior(parameter):
                layers += _other_prior(own, base.range("x"), view.colours[run], run)
        if set(having) - set(sampled):
            notes = ["Upright lines are a classical estimate and, dashed, ± 2σ."]
        ylabel = "share" if parameter.levels else "density"
        options = {"ylim": _headroom(layers), "padding": (0.05 if parameter.levels else 0.015, 0)}
        narrow = len(view.chosen()) > 1
        panels.append(plot(layers, view.label(name), ylabel, narrow=narrow, **options))
    return Drawing(panels, columns_for(len(panels)), notes=notes)


def hyperparameters(view: View) -> Drawing:
    draws, panels = view.draws(), []
    names = {name: 0 for own in view.summaries.values() for name in own["hyperparameters"]}
    for name in (name for name in names if name.startswith(f"{view.name}.")):
        having = {
            run: pd.DataFrame({name: table[name]})
            for run, table in draws.items()
            if name in table and table[name].nunique() > 5
        }
        if not having:
            continue
        label = name.removeprefix(f"{view.name}.")
        # Scales and lengths have long tails, which would squeeze their bulk against the axis.
        if all((table[name] > 0).all() for table in having.values()):
            having, label = {run: np.log10(table) for run, table in having.items()}, f"lg {label}"
        layers = list(posterior.density(having, name, Parameter(), "", colours=view.colours))
        panels.append(plot(layers, label, "density", ylim=_headroom(layers), narrow=True))
    if not panels:
        raise InputError(f"These runs sampled no hyperparameter of {view.name}.")
    return Drawing(panels, min(3, columns_for(len(panels))), 1.8)  # their names are long


def joint(view: View) -> Drawing:
    names = view.chosen()[:2] if view.parameters else _most_correlated(view, 2)
    if len(names) < 2:
        raise InputError("Joint contours need two parameters.")
    panel = plot(_contours(view, view.draws(), *names), *map(view.label, names))
    return Drawing([panel], aspect=1.25, notes=["Contours enclose 68% (thick) and 95% (thin)."])


def corner(view: View) -> Drawing:
    names = view.chosen() if view.parameters else _most_correlated(view, _CORNER_DEFAULT)
    if len(names) > _CORNER_MOST:
        raise InputError(f"A corner plot holds at most {_CORNER_MOST} parameters. Choose fewer.")
    draws, panels = view.draws(), list[Any]()
    limits = {name: _limits([t[name] for t in draws.values() if name in t]) for name in names}
    for row, up in enumerate(names):
        for across in names[:row]:
            layers = _contours(view, draws, across, up) + _divergences(draws, across, up)
            labels = view.label(across), view.label(up)
            panels.append(plot(layers, *labels, xlim=limits[across], ylim=limits[up], narrow=True))
        having = {run: table for run, table in draws.items() if up in table}
        bare = Parameter(levels=view.parameter(up).levels)
        layers = list(posterior.density(having, up, bare, "", colours=view.colours))
        options = {"xlim": limits[up], "ylim": _headroom(layers), "yaxis": None, "narrow": True}
        panels += [plot(layers, view.label(up), "", **options), *[None] * (len(names) - row - 1)]
    notes = ["Contours enclose 68% (thick) and 95% (thin)."]
    if len(names) < len(view.free) and not view.parameters:
        notes.append(f"The {len(names)} most correlated of {len(view.free)} parameters are shown.")
    return Drawing(panels, len(names), 1.0, notes, corner=True)


def correlations(view: View) -> Drawing:
    names = view.chosen()
    matrix = analysis.correlations(view.run).loc[names, names].to_numpy()
    row, column = np.tril_indices(len(names), -1)
    values, symbols = matrix[row, column], [view.symbol(name) for name in names]
    pairs = [f"{symbols[j]}, {symbols[i]}" for i, j in zip(row, column, strict=True)]
    layers = [cells(column, -row, values, {"label": pairs, "key": pairs}, "correlation", (-1, 1))]
    for strong, colour in ((True, "white"), (False, INK)):
        shown = np.isfinite(values) & ((np.abs(values) > 0.6) == strong)
        if len(names) <= 10 and shown.any():
            texts = [f"{value:.2f}".replace("-", "−") for value in values[shown]]
            layers.append(
                styled(
                    hv.Labels((column[shown], -row[shown], texts)),
                    bokeh={"text_color": colour, "text_font_size": "12px"},
                    matplotlib={"color": colour, "size": 8},
                )
            )
    panel = plot(
        layers,
        "",
        "",
        legend=False,
        xticks=list(enumerate(symbols[:-1])),
        yticks=[(-place, symbol) for place, symbol in enumerate(symbols)][1:],
        xrotation=90 if len(names) * max(map(len, symbols)) > 40 else 0,
        padding=0,
    )
    return Drawing([_without_grid(panel)], aspect=1.2)


def traces(view: View) -> Drawing:
    draws, panels = result_table(view.run, "draws"), []
    for name in view.chosen():
        layers = [*posterior.traces(draws, name, ""), *_divergences({"": draws}, "draw", name)]
        panels.append(plot(layers, "draw", view.label(name), narrow=True))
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
    layers = []
    for run, table in draws.items():
        if across not in table or up not in table:
            continue
        x, y, colour = table[across].to_numpy(), table[up].to_numpy(), view.colours[run]
        paths = contour_lines(x, y)
        if len(draws) == 1 or not paths:
            every = max(len(x) // 600, 1)
            label, size, alpha = ("", 2.5, 0.25) if paths else (run, 6, 0.7)
            layers.append(dots(x[::every], y[::every], colour, label=label, size=size, alpha=alpha))
        for path, label, width in zip(paths, (run, ""), (2.2, 1), strict=False):
            layers.append(line(path[:, 0], path[:, 1], colour, label=label, width=width))
    return layers or [line([], [], GREY)]


def _divergences(draws: dict[str, pd.DataFrame], across: str, up: str) -> list[Any]:
    tables = [t[t["diverging"].astype(bool)] for t in draws.values() if across in t and up in t]
    if not any(map(len, tables)):
        return []
    rows = pd.concat(tables)
    x, y = rows[across].to_numpy(), rows[up].to_numpy()
    return [dots(x, y, _DIVERGENT, label="divergent", size=4, square=True)]


def _most_correlated(view: View, most: int) -> list[str]:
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


def _limits(samples: list[pd.Series]) -> tuple[float, float]:
    low, high = min(s.min() for s in samples), max(s.max() for s in samples)
    margin = 0.04 * (high - low) or 0.05 * abs(low) or 1.0
    return low - margin, high + margin


def _estimate(moments: dict[str, Any], top: float, colour: str, run: str) -> list[Any]:
    centre = moments["mean"] if moments.get("estimate") is None else moments["estimate"]
    if centre is None:
        return []
    top = top if np.isfinite(top) else 1.0
    layers = [line([centre, centre], [0, top], colour, label=run)]
    if sd := moments["sd"]:
        x = [centre - 2 * sd] * 2 + [np.nan] + [centre + 2 * sd] * 2
        layers.append(line(x, [0, top, np.nan, 0, top], colour, width=1.2, dashed=True))
    return layers


def _prior(parameter: Parameter) -> dict[str, Any]:
    return parameter.model_dump(exclude={"symbol", "unit"})


def _other_prior(own: Parameter, window: tuple[float, float], colour: str, run: str) -> list[Any]:
    if not own.prior:
        return []
    x = np.linspace(*window, 200)
    y = np.interp(x, *density_curve(own), left=0, right=0)
    return [line(x, y, colour, label=f"prior of {run}", width=1, dashed=True)]


def _without_grid(panel: hv.Overlay) -> hv.Overlay:
    return styled(panel, show_grid=False, bokeh={}, matplotlib={})
