"""Correlation as a function of distance: the squared exponential and the Matérn family."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from kohlab.arrays import Array

__all__ = ["Profile", "profile"]

_FARTHEST = 150.0  # in z. Beyond it lie denormal numbers, which slow LAPACK many times over.
_KNOTS = 8000  # of the spline, which is then exact to rounding for a fit
Shape = Callable[[Array, bool], tuple[Array, Array | None]]


@dataclass(frozen=True)
class Profile:
    """`shape` takes z², where z = stretch × r, and may overwrite it.

    It returns the correlation k and, if asked, the slope −k′(z) / z.
    """

    stretch: float
    shape: Shape
    rough: bool = False  # k has a cusp at 0, so small distances need all their digits


@cache
def profile(name: str, nu: float | None = None) -> Profile:
    if name == "squared_exponential":
        return Profile(1.0, _squared_exponential)
    order = nu or {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}[name]
    closed_form = {0.5: _matern12, 1.5: _matern32, 2.5: _matern52}.get(order)
    return Profile(np.sqrt(2 * order), closed_form or _matern(order), rough=order < 1.5)


def _decay(z: Array) -> Array:
    decay = np.minimum(z, _FARTHEST)
    np.negative(decay, out=decay)
    return np.exp(decay, out=decay)


def _squared_exponential(squared: Array, slope: bool) -> tuple[Array, Array | None]:
    squared *= 0.5
    correlation = _decay(squared)
    return correlation, correlation if slope else None


def _matern12(squared: Array, slope: bool) -> tuple[Array, Array | None]:
    z = np.sqrt(squared, out=squared)
    decay = _decay(z)
    return decay, np.divide(decay, z, out=z, where=z > 0) if slope else None


def _matern32(squared: Array, slope: bool) -> tuple[Array, Array | None]:
    z = np.sqrt(squared, out=squared)
    decay = _decay(z)
    z += 1
    z *= decay
    return z, decay if slope else None


def _matern52(squared: Array, slope: bool) -> tuple[Array, Array | None]:
    z = np.sqrt(squared)
    decay = _decay(z)
    z += 1
    z *= decay
    squared *= decay
    squared *= 1 / 3
    squared += z
    return squared, np.multiply(z, 1 / 3, out=z) if slope else None


def _matern(nu: float) -> Shape:
    """Any order, from a table over ln z: the Bessel function itself is 10 times slower."""
    grid = np.linspace(max(-30.0, -500 / nu), np.log(_FARTHEST + 4 * nu), _KNOTS)
    z = np.exp(grid)
    front = (1 - nu) * np.log(2) - special.gammaln(nu) - z
    correlations = CubicSpline(grid, np.exp(front + nu * grid + np.log(special.kve(nu, z))))
    log_slopes = CubicSpline(grid, front + (nu - 1) * grid + np.log(special.kve(nu - 1, z)))

    def shape(squared: Array, slope: bool) -> tuple[Array, Array | None]:
        apart = squared > 0
        log_z = np.clip(0.5 * np.log(squared + 1e-300), grid[0], grid[-1])
        correlation = np.where(apart, correlations(log_z), 1.0)
        return correlation, np.exp(log_slopes(log_z)) * apart if slope else None

    return shape
