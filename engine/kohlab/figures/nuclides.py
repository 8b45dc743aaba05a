"""The chart of nuclides, coloured by what a run makes of each."""

import holoviews as hv
import numpy as np
import pandas as pd

from kohlab.analysis.units import fitted_unit
from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.figures.marks import cells, plot
from kohlab.figures.scores import miss_label
from kohlab.figures.style import GREY, INK, axis_label, dots, rule
from kohlab.figures.view import Drawing, View, points_of
from kohlab.problem.schema import Observable
from kohlab.untyped import Untyped

__all__ = ["COLOURINGS", "chart", "nuclide_inputs", "nuclides"]

COLOURINGS = ("residual", "discrepancy", "uncertainty")

_MAGIC = (2, 8, 20, 28, 50, 82, 126)
_WITHIN_SCALE = 0.92  # of the nuclides; a few light ones would otherwise take the whole scale


def nuclide_inputs(observable: Observable) -> bool:
    return {"Z", "N"} <= set(observable.inputs) - set(observable.categorical)


def nuclides(view: View) -> Drawing:
    settings = view.settings
    if not nuclide_inputs(settings):
        raise InputError(f"A chart of nuclides needs the inputs Z and N, which {view.name} lacks.")
    if view.colour_by not in COLOURINGS:
        raise InputError(f"colour_by must be one of {', '.join(COLOURINGS)}.")
    rows, inputs = points_of(view.run, view.name)
    unit = fitted_unit(settings)
    values, title = {
        "residual": (rows["mean"] - rows["observed"], miss_label(settings)),
        "discrepancy": (rows["discrepancy_mean"], axis_label("discrepancy", unit=unit)),
        "uncertainty": (rows["sd"], axis_label("sd of the prediction", unit=unit)),
    }[view.colour_by]
    sizes = values.abs().where(np.isfinite(values), 0)
    top = float(sizes.quantile(_WITHIN_SCALE, "higher") or sizes.max() or 1)
    limits = (0.0 if view.colour_by == "uncertainty" else -top, top)
    fitted = (rows["set"] == "fitted").to_numpy()
    # The fewer are marked, since a mark hides colour.
    marked, label = (fitted, "fitted") if fitted.mean() < 0.5 else (~fitted, "test")
    panel, aspect = chart(inputs, values, rows, title, limits, marked, label, INK, 2)
    notes = ["Dashed lines are the magic numbers."]
    if beyond := int((sizes > top).sum()):
        notes.append(f"{beyond} lie beyond the colour scale; the largest is {sizes.max():.3g}.")
    if not sizes.any():
        notes.append(f"The {view.colour_by} of this run is zero everywhere.")
    if inputs[["N", "Z"]].duplicated().any():
        notes.append("A nuclide with several measurements shows the largest value.")
    return Drawing([panel], aspect=aspect, notes=notes)


def chart(
    inputs: pd.DataFrame,
    values: pd.Series,
    rows: pd.DataFrame,
    title: str,
    limits: tuple[float, float],
    marked: np.ndarray,
    label: str,
    colour: str,
    size: float,
) -> tuple[hv.Overlay, float]:
    """The panel and its aspect. The `marked` nuclides have a dot of that label, colour and size."""
    n, z = inputs["N"].to_numpy(float), inputs["Z"].to_numpy(float)
    xlim, ylim = (n.min() - 3, n.max() + 3), (z.min() - 3, z.max() + 3)
    layers, options = [], Untyped(xlim=xlim, ylim=ylim)
    for key, (low, high) in (("xticks", xlim), ("yticks", ylim)):
        magic = [number for number in _MAGIC if low < number < high]
        layers += [rule(number, GREY, upright=key == "xticks", dashed=True) for number in magic]
        if len(magic) > 1:
            options[key] = [(number, str(number)) for number in magic]
    # Of several values for one nuclide, the largest is drawn last, on top.
    order = np.nan_to_num(np.abs(values.to_numpy()), posinf=0).argsort(kind="stable")
    shown = n[order], z[order], values.iloc[order], rows.iloc[order]
    layers.append(cells(*shown, title, limits, sides=(_step(n), _step(z))))
    if marked.any():
        layers.append(dots(n[marked], z[marked], colour, label=label, size=size))
    panel = plot(layers, "neutron number N", "proton number Z", grid=False, **options)
    return panel, float(np.clip(1.1 * np.ptp(xlim) / np.ptp(ylim), 1.0, 2.4))


def _step(numbers: Array) -> float:
    """Where all are even, or all odd, a cell may cover its missing neighbour."""
    return 2.0 if len(np.unique(numbers % 2)) == 1 else 1.0
