"""Catalogue figures of which data constrain which parameter, and of what to measure next."""

import numpy as np
import pandas as pd

from kohlab.analysis.information import constraint_map
from kohlab.data.measurements import written_out
from kohlab.figures.marks import cell_numbers, cells, matrix_plot, plot
from kohlab.figures.nuclides import chart, nuclide_inputs
from kohlab.figures.predictions import axis_of
from kohlab.figures.style import ORANGE, dots
from kohlab.figures.view import Drawing, View
from kohlab.phrases import listed
from kohlab.planning.measurements import measure_next

__all__ = ["constraints", "measure", "ranked_candidates"]

_MOST_ROWS, _MOST_NUMBERED = 40, 200
_BEST = 5
_NOTICEABLE = 1.0  # percent. Smaller gains are within the noise of the draws.


def constraints(view: View) -> Drawing:
    table = view.once("constraints", lambda: constraint_map(view.run, problem=view.problem))
    names, notes = view.chosen(), ["Each column adds to 100%, with the model taken as linear."]
    if len(table) > _MOST_ROWS:
        notes.append(f"The {_MOST_ROWS} largest of {len(table)} rows are drawn.")
        table = table[table[names].max(axis=1).rank(method="first", ascending=False) <= _MOST_ROWS]
    if any(data.observations.sides is not None for data in view.run.dataset.observables.values()):
        notes.append("Limits are not counted.")
    shares, symbols = 100 * table[names].to_numpy(), [view.symbol(name) for name in names]
    row, column = np.indices(shares.shape).reshape(2, -1)
    pairs = [f"{symbols[j]}: {table.index[i]}" for i, j in zip(row, column, strict=True)]
    values = shares.ravel()
    layers = [cells(column, -row, values, {"label": pairs, "key": pairs}, "share (%)", (0, 100))]
    if values.size <= _MOST_NUMBERED:
        texts = np.array([f"{round(value):d}".replace("-", "−") for value in values])
        layers += cell_numbers(column, -row, texts, values < 55)
    panel = matrix_plot(layers, symbols, list(table.index))
    return Drawing([panel], aspect=1.8, notes=notes, lines=1.3 * len(table), inches=7.0)


def ranked_candidates(view: View) -> pd.DataFrame:
    asked = view.run, view.candidates, view.name
    return view.once(
        ("measure", view.name, view.target, view.error, repr(view.at)),
        lambda: measure_next(
            *asked, target=view.target, at=view.at, error=view.error, problem=view.problem
        ),
    )


def measure(view: View) -> Drawing:
    table, settings = ranked_candidates(view).dropna(subset="sd_ratio"), view.settings
    target = table["target"].iloc[0]
    target = view.symbol(target) if target in view.quantities else f"predicted {target}"
    given = table.iloc[:, : list(table).index("expected")]
    given = given.rename(columns=lambda name: name.removesuffix("_input"))
    inputs = given[list(view.run.dataset.every[view.name].observations.inputs)]
    names = (written_out(inputs) if given.shape == inputs.shape else given.iloc[:, 0]).to_numpy()
    gains, title = 100 * (1 - table["sd_ratio"]), f"narrows {target} by (%)"
    best = [
        f"{name} ({gain:.{0 if gain > 9 else 1}f}%)"
        for name, gain in zip(names[:_BEST], gains, strict=False)
    ]
    notes = [f"The best for {target}, each measured alone: {listed(best, _BEST)}."]
    notes += ["None makes a difference."] * bool(gains.max() < _NOTICEABLE)
    if nuclide_inputs(settings):
        rows = pd.DataFrame({"label": names, "key": names})
        limits, marked = (0.0, max(float(gains.max()), _NOTICEABLE)), np.arange(len(rows)) < _BEST
        panel, aspect = chart(inputs, gains, rows, title, limits, marked, "best", ORANGE, 6)
        return Drawing([panel], aspect=aspect, notes=notes)
    x, xlabel, ticks = np.arange(1.0, len(table) + 1), "rank", dict[str, object]()
    if len(inputs.columns):
        axis = str(inputs.nunique().idxmax())
        place, xlabel, ticks = axis_of(inputs.sort_values(axis), axis, settings)
        x = place(inputs[axis])
    layers = [
        dots(x, gains, view.colour, label="candidates", names=names),
        dots(x[:1], gains[:1], ORANGE, label="best", size=10, square=True, names=names[:1]),
    ]
    top = 1.1 * max(float(gains.max()), _NOTICEABLE)
    return Drawing([plot(layers, xlabel, title, ylim=(0, top), **ticks)], notes=notes)
