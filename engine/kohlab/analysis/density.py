"""The density of one unknown, from its draws, with no more bumps than they can vouch for.

Its logarithm is a spline with a penalty on third differences, fitted to a histogram (Eilers and
Marx 1996), and BIC sets the penalty. With few draws this tends to a normal, or to a cut normal at
a bound. Unlike a kernel's estimate, it is neither widened by smoothing nor pulled down at a bound.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.interpolate import BSpline

from kohlab.analysis.peaks import effective_count, valleys
from kohlab.arrays import Array

__all__ = ["density_of"]

_BINS = 160
_FEWEST_VALUES = 5  # distinct ones
_EMPTY = 0.02  # peaks with less than this share of their height between them are fitted apart
_REACH = 12.0  # robust sds from the median; a longer tail would leave the bulk too few bins
_MARGIN = 0.15  # beyond the outermost draws, as a share of their range
_SHARP = 0.25  # a twentieth of the draws within this many sds of their end is an edge, not a tail
_KNOTS_PER_SD, _KNOTS = 3, (20, 50)
_PENALTIES = 10.0 ** np.arange(5, -3, -1)
_NEWTON_STEPS = 30


def density_of(
    values: Array, bounds: tuple[float, float] = (-np.inf, np.inf)
) -> tuple[Array, Array]:
    """Rising values and the density at them, or nothing if the draws hardly vary."""
    values = values[np.isfinite(values)]
    if len(np.unique(values)) < _FEWEST_VALUES:
        return np.empty(0), np.empty(0)
    # The normal errors of a classical fit know no bound.
    low = bounds[0] if values.min() >= bounds[0] else -np.inf
    high = bounds[1] if values.max() <= bounds[1] else np.inf
    worth, pieces = effective_count(values) / len(values), []
    for start, end in pairwise([low, *valleys(values, _EMPTY), high]):
        own = values[(values >= start) & (values <= end)]
        if np.ptp(own) > 0:
            x, y = _one_peak(own, start, end, worth)
            pieces.append((x, y * len(own) / len(values)))
    across, up = zip(*pieces, strict=True) if pieces else ([[]], [[]])
    return np.concatenate(across), np.concatenate(up)


def _one_peak(values: Array, start: float, end: float, worth: float) -> tuple[Array, Array]:
    lower, median, upper = np.quantile(values, [0.16, 0.5, 0.84])
    spread = (upper - lower) / 2 or values.std()
    scaled = (values - median) / spread
    low, high = max(scaled.min(), -_REACH), min(scaled.max(), _REACH)
    margin, (first, last) = _MARGIN * (high - low), np.quantile(scaled, [0.05, 0.95])
    low = max(low - margin * (first - low > _SHARP), (start - median) / spread)
    high = min(high + margin * (high - last > _SHARP), (end - median) / spread)
    counts = np.histogram(scaled, _BINS, (low, high))[0]
    knots = int(np.clip(_KNOTS_PER_SD * (high - low), *_KNOTS))
    at_bins, at_edges = _bases(knots)
    heights = np.exp(at_edges @ _coefficients(worth * counts.astype(float), at_bins))
    in_a_bin = worth * len(values) * spread * (high - low) / _BINS
    return median + spread * np.linspace(low, high, _BINS + 1), heights / in_a_bin


@lru_cache
def _bases(intervals: int) -> tuple[Array, Array]:
    """Cubic B-splines at the bins' centres and at their edges."""
    knots, edges = np.arange(-3, intervals + 4) / intervals, np.linspace(0, 1, _BINS + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    first, second = (BSpline.design_matrix(x, knots, 3).toarray() for x in (centres, edges))
    return first, second


def _coefficients(counts: Array, basis: Array) -> Array:
    """Poisson regression by Newton's method, from the stiffest penalty down."""
    differences = np.diff(np.eye(basis.shape[1]), 3, axis=0)
    roughness, fits = differences.T @ differences, []
    coefficients = np.full(basis.shape[1], np.log(counts.mean()))
    for penalty in _PENALTIES:
        for _ in range(_NEWTON_STEPS):
            expected = np.exp(basis @ coefficients)
            information = basis.T @ (expected[:, None] * basis)
            curvature = information + penalty * roughness + 1e-8 * np.eye(len(roughness))
            slope = basis.T @ (counts - expected) - penalty * roughness @ coefficients
            step = np.linalg.solve(curvature, slope)
            rise = (basis @ (coefficients + step)).max() - np.log(expected.max())
            coefficients = coefficients + step / max(1, rise)  # a full step can overshoot
            if slope @ step < 1e-3:
                break
        logarithms = basis @ coefficients
        deviance = -2 * (counts @ logarithms - np.exp(logarithms).sum())
        freedom = np.trace(np.linalg.solve(curvature, information))
        fits.append((deviance + np.log(counts.sum()) * freedom, coefficients))
    return min(fits, key=lambda fit: fit[0])[1]
