"""From normal stand-ins of asymmetric errors to the errors themselves, as for faint points.

It is exact if the points are independent given θ, and else of first order.
"""

import numpy as np
from scipy import special

from kohlab.arrays import Array
from kohlab.data.skew import Skew
from kohlab.model.faint import Correction
from kohlab.model.limits import hazard
from kohlab.model.terms import COMPLEX_STEP

__all__ = ["SkewedPoints"]

_LEAST = 1e-12  # of a stand-in's variance, for the rest; and its root, for a side of 0


class SkewedPoints:
    def __init__(self, skew: Skew) -> None:
        """In standardised units."""
        self._all, self.rows = skew, np.flatnonzero(skew.variance)
        self._skew = skew.take(self.rows)

    @property
    def size(self) -> int:
        """The work of one value, in kernel entries."""
        return 100 * len(self.rows)

    def leaving_out(self, point: int) -> SkewedPoints:
        kept = np.arange(len(self._all.low)) != point
        return SkewedPoints(Skew(self._all.low * kept, self._all.high * kept))

    def __call__(self, weights: Array, precisions: Array) -> Correction:
        """From α and the diagonal of K⁻¹, at all the points."""
        found, alpha, precision = (
            np.zeros((3, *weights.shape)),
            weights[:, self.rows],
            precisions[:, self.rows],
        )
        steps = COMPLEX_STEP * np.array([np.sqrt(precision), precision])
        first = self._gains(alpha + 1j * steps[0], precision)
        second = self._gains(alpha, precision + 1j * steps[1])
        found[..., self.rows] = first.real, first.imag / steps[0], second.imag / steps[1]
        return Correction(*found)

    def gains(self, misses: Array, variances: Array) -> Array:
        """Of each point's log density, from its stand-in's miss and the variance of that."""
        return self(misses / variances, 1 / variances).terms

    def _gains(self, alpha: Array, precision: Array) -> Array:
        skew, miss = self._skew, alpha / precision
        rest = 1 / precision - skew.variance
        rest = np.where(rest.real > _LEAST * skew.variance, rest, _LEAST * skew.variance)
        sides = np.array([skew.low, skew.high])[:, None] + np.sqrt(_LEAST * skew.variance)
        gap, totals = skew.shift - miss, rest + sides**2
        toward = np.array([-gap, gap]) * sides / np.sqrt(rest * totals)
        logs = np.log(sides) - 0.5 * (gap**2 / totals + np.log(totals)) + _log_ndtr(toward)
        top = logs.real.max(0)
        exact = top + np.log(np.exp(logs - top).sum(0) * 2 / sides.sum(0))
        return exact + 0.5 * (miss * alpha - np.log(precision))


def _log_ndtr(z: Array) -> Array:
    """With a complex step, which SciPy's own loses far in the tail."""
    return special.log_ndtr(z.real) + 1j * z.imag * hazard(z.real)
