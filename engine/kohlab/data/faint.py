"""Measurements under log10 whose errors are too large for their logarithm to be normal.

Such a measurement is normal about the quantity itself, and may be zero or less. It gets a stand-in
on the log scale, from the tangent at its neighbours' level, which its own noise does not bias. The
likelihood then corrects for the difference (`model/faint.py`).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from kohlab.arrays import Array

__all__ = ["LARGE", "LN_10", "Faint", "on_log_scale"]

LN_10 = float(np.log(10))
LARGE, _NEGLIGIBLE = 0.3, 0.01  # shares of a value: one such error, and all above the second count
_CLEAR = 5.0  # errors above zero, from which a value is its own level
_NEIGHBOURS = 5  # whose median is the level, and follows any trend that only rises or falls
_REACH = 2.0  # errors from the value, beyond which its neighbours are of another level
_UNSEEN = 0.5  # a level below this many errors says too little for a stand-in


@dataclass(frozen=True)
class Faint:
    """For each measurement."""

    value: Array
    error: Array  # in the user's units, and 0 where the logarithm will do
    stand_in: Array  # in decades
    stand_in_sd: Array  # infinite where it says nothing
    shared: Array  # the variance, in decades², that a normalisation error adds

    def take(self, rows: np.ndarray) -> Faint:
        return Faint(*(column[rows] for column in vars(self).values()))

    @property
    def clear(self) -> np.ndarray:
        """Far enough above the noise that no fluctuation has put them there."""
        return self.value > 2 * _CLEAR * self.error

    def log_density(self, decades: Array, rows: np.ndarray | slice = slice(None)) -> Array:
        """Of the measurements, given the logarithms of what they measure."""
        pulls = (self.value[rows] - 10 ** np.minimum(decades, 150)) / self.error[rows]
        return -0.5 * (pulls**2 + np.log(2 * np.pi)) - np.log(self.error[rows])


def on_log_scale(
    inputs: pd.DataFrame, value: Array, error: Array
) -> tuple[Array, Array, Faint | None]:
    """The logarithms and errors to show. A value below its error is shown at that error."""
    if (error <= LARGE * value).all():
        return np.log10(value), error / (value * LN_10), None
    level = np.where(value > _CLEAR * error, value, _local_medians(inputs, value))
    level = np.clip(level, value - _REACH * error, value + _REACH * error)
    unseen = level < _UNSEEN * error
    level = np.where(unseen, error, level)
    stand_in = np.log10(level) + np.where(unseen, 0.0, (value - level) / (level * LN_10))
    sds, shown = np.where(unseen, np.inf, error / (level * LN_10)), np.maximum(value, error)
    faint = Faint(
        value, np.where(error > _NEGLIGIBLE * value, error, 0.0), stand_in, sds, 0 * value
    )
    return np.log10(shown), error / (shown * LN_10), faint


def _local_medians(inputs: pd.DataFrame, values: Array) -> Array:
    """By the ranks of the inputs, with different names far apart."""
    numbers = inputs.select_dtypes("number")
    names = (
        pd.get_dummies(inputs.drop(columns=numbers.columns)) if numbers.size < inputs.size else []
    )
    places = [numbers.rank(pct=True), 10.0 * np.reshape(names, (len(values), -1))]
    points = np.hstack([*places, np.zeros((len(values), 1))])
    nearest = KDTree(points).query(points, range(1, min(_NEIGHBOURS, len(values)) + 1))[1]
    return np.median(values[nearest], axis=1)
