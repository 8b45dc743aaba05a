"""From the stand-ins of faint measurements under log10 to the measurements themselves.

Each one's likelihood over its stand-in's is averaged over what the fit leaves of its true value, by
Gauss-Hermite quadrature. That is exact if the points are independent given θ. With a discrepancy or
an emulator's error it is the first-order correction of Opper, Paquet and Winther (2013).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from kohlab.arrays import Array
from kohlab.data.faint import LN_10, Faint
from kohlab.model.scaling import Scale

__all__ = ["UNSEEN_VARIANCE", "Correction", "FaintPoints"]

UNSEEN_VARIANCE = 1e3  # of a stand-in that says nothing, standardised
_LEAST_VARIANCE = 1e-10  # of a true value, which rounding leaves that large
_NODES, _WEIGHTS = special.roots_hermitenorm(24)


class Correction(NamedTuple):
    """Each [batch, points], and 0 where a point is not faint."""

    terms: Array  # what the log likelihood gains
    by_weights: Array  # their derivatives by α = K⁻¹ residuals
    by_precisions: Array  # and by the diagonal of K⁻¹


class FaintPoints:
    def __init__(self, faint: Faint, output: Array, variances: Array, scale: Scale) -> None:
        """`output` and `variances` are those of all the stand-ins, standardised by `scale`."""
        self.rows, self._all, self._given = np.flatnonzero(faint.error), faint, (output, variances)
        self._faint, self._scale = faint.take(self.rows), scale
        self._output, self.variances = output[self.rows], variances[self.rows]

    @property
    def size(self) -> int:
        """The work of one value, in kernel entries."""
        return 6 * len(_NODES) * len(self.rows)

    def leaving_out(self, point: int) -> FaintPoints:
        errors = self._all.error * (np.arange(len(self._all.error)) != point)
        return FaintPoints(replace(self._all, error=errors), *self._given, self._scale)

    def __call__(self, weights: Array, precisions: Array) -> Correction:
        """From α and the diagonal of K⁻¹, at all the points."""
        own, faint = self.variances, self._faint
        sds = np.sqrt(np.maximum(own - own**2 * precisions[:, self.rows], _LEAST_VARIANCE))
        gaps = own * weights[:, self.rows] - _NODES[:, None, None] * sds
        decades = np.minimum(self._scale.restore(self._output - gaps), 150)
        logs = faint.log_density(decades) + 0.5 * (gaps**2 / own + np.log(2 * np.pi * own))
        logs += np.log(_WEIGHTS / _WEIGHTS.sum())[:, None, None]
        true = 10**decades
        slopes = (faint.value - true) / faint.error * true / faint.error * LN_10 * self._scale.width
        terms = np.logaddexp.reduce(logs)
        slopes = np.nan_to_num(np.exp(logs - terms) * (slopes - gaps / own))
        by_sds = np.tensordot(_NODES, slopes, 1) * (sds**2 > 2 * _LEAST_VARIANCE)
        found = np.zeros((3, *weights.shape))
        found[..., self.rows] = terms, -own * slopes.sum(0), -(own**2) * by_sds / (2 * sds)
        return Correction(*found)
