"""Figures of one observable's rows of the `emulator_check` table."""

import holoviews as hv
import numpy as np
import pandas as pd
from scipy import special

from kohlab.data.types import Measurements
from kohlab.figures.style import BLUE, GREY, INK, ORANGE, area, compose, dots, line

__all__ = ["coverage", "errors_by_point", "predicted_against_actual", "standardised_errors"]

_WIDEST_ERROR = 5.0  # standard deviations


def predicted_against_actual(check: pd.DataFrame, label: str) -> hv.Overlay:
    actual, predicted = check["actual"].to_numpy(), check["predicted"].to_numpy()
    ends = [actual.min(), actual.max()]
    names = check["point"] if check["point"].any() else None
    layers = [
        line(ends, ends, INK, width=1, dashed=True),
        dots(actual, predicted, BLUE, size=3 if len(actual) > 300 else 6, alpha=0.5, names=names),
    ]
    return compose(layers, f"simulated {label}", "emulated", legend=False, padding=0.04)


def standardised_errors(check: pd.DataFrame) -> hv.Overlay:
    """Their histogram beside the standard normal. The outermost bins hold all that lie beyond."""
    errors = np.clip(_standardised(check), -_WIDEST_ERROR, _WIDEST_ERROR)
    heights, edges = np.histogram(errors, 40, (-_WIDEST_ERROR, _WIDEST_ERROR), density=True)
    z = np.linspace(-_WIDEST_ERROR, _WIDEST_ERROR, 200)
    layers = [
        area(np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), BLUE, label="found", alpha=0.5),
        line(z, np.exp(-z * z / 2) / np.sqrt(2 * np.pi), INK, label="ideal", width=1, dashed=True),
    ]
    return compose(layers, "(emulated − simulated) / sd", "density", ylim=(0, None))


def coverage(check: pd.DataFrame) -> hv.Overlay:
    """The share of simulations inside the central interval of each nominal size."""
    nominal = np.linspace(0, 0.99, 100)
    errors = np.sort(np.abs(_standardised(check)))
    found = np.searchsorted(errors, special.ndtri(0.5 + nominal / 2)) / len(errors)
    layers = [
        line([0, 100], [0, 100], INK, label="ideal", width=1, dashed=True),
        line(100 * nominal, 100 * found, BLUE, label="found"),
    ]
    return compose(layers, "nominal coverage (%)", "actual coverage (%)")


def errors_by_point(check: pd.DataFrame, observations: Measurements, label: str) -> hv.Overlay:
    """The emulator's RMSE at each point, beside the reported error of its measurement.

    Scattered simulations have no points, so their one RMSE is drawn across all measurements.
    """
    squared = (check["predicted"] - check["actual"]) ** 2
    rmse = np.sqrt(squared.groupby(check["point"], sort=False).mean())
    measured = pd.Series(observations.error, index=observations.labels)
    scattered = list(rmse.index) == [""]
    points = measured.index.append(rmse.index[:0] if scattered else rmse.index).unique()
    reported = measured[measured > 0]
    if scattered:
        height = [rmse.iloc[0]] * 2
        emulator = line([0.5, len(points) + 0.5], height, BLUE, label="emulator RMSE")
    else:
        x = points.get_indexer(rmse.index) + 1
        emulator = dots(x, rmse.to_numpy(), BLUE, label="emulator RMSE", names=rmse.index)
    layers = [line([1, len(points)], [0, 0], GREY, width=1), emulator]
    if len(reported):
        x, y = points.get_indexer(reported.index) + 1, reported.to_numpy()
        layers.append(
            dots(x, y, ORANGE, label="reported error", size=5, square=True, names=reported.index)
        )
    return compose(layers, "point", f"error of {label}", padding=0.06)


def _standardised(check: pd.DataFrame) -> np.ndarray:
    sd = np.maximum(check["sd"].to_numpy(), np.finfo(float).tiny ** 0.5)
    return (check["predicted"] - check["actual"]).to_numpy() / sd
