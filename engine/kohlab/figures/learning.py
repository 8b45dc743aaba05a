"""Catalogue figures of what the data can teach, what they taught, and where to simulate next."""

import numpy as np

from kohlab.analysis import draws as analysis
from kohlab.analysis.scales import is_logarithmic
from kohlab.analysis.sensitivity import sobol_indices
from kohlab.figures.marks import bars, columns_for, intervals, plot, row_ticks
from kohlab.figures.style import GREY, INK, ORANGE, dots, rule
from kohlab.figures.view import Drawing, View, result_table
from kohlab.phrases import listed
from kohlab.planning import next_design

__all__ = ["narrowing", "proposals", "sobol"]


def sobol(view: View) -> Drawing:
    table = view.once("sobol", lambda: sobol_indices(view.run, problem=view.problem))
    rows = table[table["observable"] == view.name].sort_values("total", ascending=False)
    y = -np.arange(len(rows))
    layers = [
        bars(rows["total"], y, "#C5CBD4", label="total, with interactions", height=0.7),
        bars(rows["first_order"].clip(lower=0), y, view.colour, label="first order", height=0.4),
    ]
    for key, at in (("total", y + 0.27), ("first_order", y)):
        low, high = (rows[key] + sign * rows[f"{key}_se"] for sign in (-1, 1))
        layers.append(intervals(low, high, at, INK, width=1.2))
    xlabel = f"share of the variance of {view.settings.symbol or view.settings.output} / error"
    ticks = row_ticks([view.symbol(name) for name in rows["parameter"]])
    panel = plot(layers, xlabel, "", xlim=(0, max(1, rows["total"].max()) * 1.02), **ticks)
    weak = [view.symbol(name) for name in rows.loc[rows["reach"] < 1, "parameter"]]
    notes = [
        "Strokes are ± one standard error. "
        + (
            f"Over its prior, {listed(weak)} moves these data by less than their errors."
            if weak
            else "Over its prior, each moves these data by more than their errors."
        )
    ]
    return Drawing([panel], aspect=_aspect(len(rows)), notes=notes, lines=len(rows))


def narrowing(view: View) -> Drawing:
    names, count = view.chosen(derived=False), len(view.runs)
    layers, longest, thickness = [], 1.0, min(0.6 / count, 0.15 * len(names))
    for place, (label, run) in enumerate(view.named.items()):
        ratio = analysis.narrowing(run).set_index("parameter")["sd_ratio"].reindex(names)
        y = -np.arange(len(names)) + 1.15 * thickness * ((count - 1) / 2 - place)
        layers.append(bars(ratio, y, view.colours[label], label=label, height=thickness))
        longest = max(longest, ratio.fillna(0).max())
    layers.append(rule(1, INK, upright=True, dashed=True))
    ticks = row_ticks([view.symbol(name) for name in names])
    panel = plot(layers, "sd after the fit / prior sd", "", xlim=(0, 1.05 * longest), **ticks)
    logged = [view.symbol(name) for name in names if is_logarithmic(view.parameter(name))]
    notes = [f"The sds of {listed(logged)} are those of the logarithm."] * bool(logged)
    lines = len(names) * max(1, count / 2)
    return Drawing([panel], aspect=_aspect(lines), notes=notes, lines=lines)


def proposals(view: View) -> Drawing:
    """Each parameter against the next, since all pairs would be too many panels."""
    table = view.once(
        ("proposals", view.points),
        lambda: next_design(view.run, view.points, problem=view.problem),
    )
    draws, names, panels = result_table(view.run, "draws").iloc[::4], view.chosen(derived=False), []
    order = [f"proposal {number + 1}" for number in range(len(table))]
    for first in range(0, len(names), 2):
        pair = names[first : first + 2] if first + 1 < len(names) else names[-2:]
        layers = []
        for data in view.run.dataset.observables.values():
            if data.simulations and set(pair) <= set(data.simulated):
                columns = [data.simulated.index(name) for name in pair]
                known = np.unique(data.simulations.parameters[:, columns], axis=0)
                known = known[:: -(-len(known) // 2000)]
                y = known[:, -1] if pair[1:] else np.zeros(len(known))
                size = 5 if len(known) < 300 else 2
                layers.append(dots(known[:, 0], y, GREY, label="simulated", size=size, alpha=0.6))
        x, colour = table[pair[0]].to_numpy(), INK if view.colour == ORANGE else ORANGE
        if pair[1:]:
            cloud, y, ylabel = draws[pair[1]], table[pair[1]].to_numpy(), view.label(pair[1])
        else:
            cloud, y, ylabel = np.full(len(draws), -1.0), np.arange(1.0, len(x) + 1), "proposal"
        across, up = draws[pair[0]].to_numpy(), np.asarray(cloud)
        layers += [
            dots(across, up, view.colour, label="posterior", size=3, alpha=0.3),
            dots(x, y, colour, label="proposed", size=8, square=True, names=order),
        ]
        rungs = [(rank, str(rank)) for rank in range(1, len(x) + 1, -(-len(x) // 10))]
        ticks = view.log_axes(*pair) | ({} if pair[1:] else {"yticks": rungs})
        panels.append(plot(layers, view.label(pair[0]), ylabel, narrow=len(names) > 2, **ticks))
    return Drawing(panels, columns_for(len(panels)), 1.25)


def _aspect(rows: float) -> float:
    return float(np.clip(14 / (rows + 3), 0.45, 2.4))
