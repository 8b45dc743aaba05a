"""Figures of one observable's rows of the `emulator_check` table."""

import holoviews as hv
import numpy as np
import pandas as pd
from scipy import special

from kohlab.arrays import Array
from kohlab.data.types import Measurements
from kohlab.figures.style import BLUE, INK, ORANGE, area, compose, dots, line

__all__ = [
    "against_the_normal",
    "coverage",
    "coverage_curve",
    "errors_by_point",
    "predicted_against_actual",
    "standardised_errors",
]

_WIDEST_ERROR = 5.0  # standard deviations
_VISIBLE = 0.02  # the least share of an axis in which a cloud of points can be made out
_DECADES = 6  # shown below the largest error; a point that never varies has none at all


def predicted_against_actual(check: pd.DataFrame, label: str) -> hv.Overlay:
    """Where some points would shrink to a dot, each is put in units of its own spread."""
    actual, predicted = check["actual"].to_numpy(), check["predicted"].to_numpy()
    names, logged = check["point"] if check["point"].any() else None, False
    xlabel, ylabel = f"simulated {label}", "emulated"
    if names is not None:
        groups = check.groupby(check.get("point_number", names))["actual"]
        centre, spread = (groups.transform(what).to_numpy() for what in ("mean", "std"))
        varies = spread > 1e-12 * np.abs(centre)
        if varies.any() and 4 * spread[varies].min() < _VISIBLE * np.ptp(actual):
            actual, predicted = ((v - centre)[varies] / spread[varies] for v in (actual, predicted))
            xlabel, names = f"{xlabel}, in sds about each point's mean", names[varies]
    elif min(actual.min(), predicted.min()) > 0:
        logged = bool(np.quantile(actual, 0.25) < _VISIBLE * actual.max())
    ends = [actual.min(), actual.max()]
    layers = [
        line(ends, ends, INK, width=1, dashed=True),
        dots(actual, predicted, BLUE, size=3 if len(actual) > 300 else 6, alpha=0.5, names=names),
    ]
    return compose(layers, xlabel, ylabel, legend=False, padding=0.04, logx=logged, logy=logged)


def standardised_errors(check: pd.DataFrame) -> hv.Overlay:
    return against_the_normal(_standardised(check), "(emulated − simulated) / sd", 40)


def against_the_normal(scores: Array, label: str, bins: int) -> hv.Overlay:
    """Their histogram beside the standard normal. The outermost bins hold all that lie beyond."""
    span = (-_WIDEST_ERROR, _WIDEST_ERROR)
    counts, edges = np.histogram(np.clip(scores, *span), bins, span)
    heights, z = counts / (max(len(scores), 1) * np.diff(edges)), np.linspace(*span, 200)
    layers = [
        area(np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), BLUE, label="found", alpha=0.5),
        line(z, np.exp(-z * z / 2) / np.sqrt(2 * np.pi), INK, label="ideal", width=1, dashed=True),
    ]
    return compose(layers, label, "density", ylim=(0, None))


def coverage(check: pd.DataFrame) -> hv.Overlay:
    return coverage_curve(2 * special.ndtr(np.abs(_standardised(check))) - 1)


def coverage_curve(levels: Array) -> hv.Overlay:
    """`levels` are the sizes of the smallest central intervals that hold each truth."""
    nominal = np.linspace(0, 0.99, 100)
    found = np.searchsorted(np.sort(levels), nominal) / max(len(levels), 1)
    layers = [
        line([0, 100], [0, 100], INK, label="ideal", width=1, dashed=True),
        line(100 * nominal, 100 * found, BLUE, label="found"),
    ]
    return compose(layers, "nominal coverage (%)", "actual coverage (%)")


def errors_by_point(check: pd.DataFrame, observations: Measurements, label: str) -> hv.Overlay:
    """The emulator's RMSE at each point, beside the reported error of its measurement.

    Scattered simulations have no points, so their one RMSE is drawn across all measurements.
    """
    squared = check["miss"] ** 2
    if check["point"].any():
        points = check.assign(squared=squared).groupby("point_number")
        rmse, names = np.sqrt(points["squared"].mean().to_numpy()), points["point"].first()
        x, reported = names.index.to_numpy() + 1, points["reported_error"].first().to_numpy()
        least = 10.0**-_DECADES * rmse.max()
        layers = [dots(x, np.maximum(rmse, least), BLUE, label="emulator RMSE", names=names)]
    else:
        reported, names = observations.error, pd.Series(observations.labels)
        x, height = np.arange(len(reported)) + 1, [np.sqrt(squared.mean())] * 2
        layers = [line([0.5, len(x) + 0.5], height, BLUE, label="emulator RMSE")]
    if (given := reported > 0).any():
        options = {"label": "reported error", "size": 5, "square": True, "names": names[given]}
        layers.append(dots(x[given], reported[given], ORANGE, **options))
    return compose(layers, "point", f"error of {label}", padding=0.06, logy=True)


def _standardised(check: pd.DataFrame) -> np.ndarray:
    sd = np.maximum(check["sd"].to_numpy(), np.finfo(float).tiny ** 0.5)
    return (check["predicted"] - check["actual"]).to_numpy() / sd
