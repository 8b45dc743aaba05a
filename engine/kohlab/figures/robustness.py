"""The forest plot of a robustness test."""

import holoviews as hv
import numpy as np

from kohlab.figures.marks import band, intervals, plot, row_ticks
from kohlab.figures.style import BLUE, GREY, INK, ORANGE, PALETTE, dots, rule
from kohlab.figures.view import Drawing, View
from kohlab.robustness_test.result import Robustness
from kohlab.robustness_test.running import kept_robustness, robustness

__all__ = ["NOTE", "forest", "forests"]

NOTE = (
    "Medians and 68% intervals, with the ln Bayes factor against the fit in brackets. The "
    "systematic error is the largest shift of a mean under a model or prior that the data allow."
)
_COLOURS = {"model": BLUE, "prior": PALETTE[2], "data": ORANGE, "not counted": GREY, "fit": INK}
_LEGEND = {"model": "other models", "prior": "other priors", "data": "fewer data", "fit": ""}
_COLUMNS, _MOST_PARAMETERS = 3, 12
_LONGEST_LABEL = 34


def forest(found: Robustness, name: str, label: str, logarithmic: bool, named: bool) -> hv.Overlay:
    """One parameter under each variation so far. The rows are `named` in the first of a line."""
    table = found.variations
    counted = found.counted | table["group"].isin(["fit", "data"]) & (
        table["how"] != "not converged"
    )
    table = table.assign(group=table["group"].where(counted, "not counted"))
    names: list[str] = []
    for text, evidence in table.groupby("number")[["variation", "log_evidence"]].first().to_numpy():
        gain = evidence - table["log_evidence"].iloc[0]
        text = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
        shown = f" ({round(gain, 1) + 0.0:+.1f})".replace("-", "−")
        names.append(text + shown * bool(names and np.isfinite(gain)))
    rows = table[table["parameter"] == name]
    ticks = row_ticks([*(own * named for own in names), *[""] * (found.planned - found.done)])
    low, middle, high = rows[["q16", "q50", "q84"]].iloc[0]
    bottom, top = ticks["ylim"]
    layers = [band([low, high], [bottom] * 2, [top] * 2, GREY), rule(middle, GREY, upright=True)]
    for group, colour in _COLOURS.items():
        own = rows[rows["group"] == group]
        y, legend = -own["number"].to_numpy(float), _LEGEND.get(group, group) * bool(len(own))
        layers += [
            intervals(own["q16"], own["q84"], y, colour, width=2.5),
            dots(own["q50"].to_numpy(), y, colour, label=legend, size=8),
        ]
    return plot(layers, label, "", logx=logarithmic, narrow=True, legend=named, **ticks)


def forests(view: View) -> Drawing:
    found = view.once(
        "robustness",
        lambda: kept_robustness(view.run) or robustness(view.run, problem=view.problem),
    )
    names = view.chosen()[:_MOST_PARAMETERS]
    panels = [
        forest(found, name, view.label(name), view.log_axes(name)["logx"], place % _COLUMNS == 0)
        for place, name in enumerate(names)
    ]
    notes = [found.verdict["headline"], *found.verdict["reasons"], NOTE]
    if len(names) < len(view.chosen()):
        notes.append(f"The first {len(names)} parameters are drawn.")
    columns = min(len(names), _COLUMNS)
    aspect = 30 / (found.planned + 4) / columns**0.8
    return Drawing(panels, columns, aspect, notes, lines=found.planned)
