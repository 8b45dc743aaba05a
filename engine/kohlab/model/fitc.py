"""The FITC approximation (Snelson and Ghahramani 2006): a process through a few inducing points.

The values are features × w plus independent leftovers, where w is standard normal.
"""

from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.model import linalg

__all__ = ["Information", "Projection", "inducing_factor", "project"]

_JITTER = 1e-9  # as a share of each inducing point's variance


class Information(NamedTuple):
    """What some values say of w. That of separate values adds."""

    precision: Array  # [batch, inducing, inducing], without the prior's
    pull: Array  # [batch, 1, inducing] the posterior's precision times its mean

    def posterior(self) -> tuple[Array, Array, Array]:
        """The factor of w's precision, its log determinant, and w's mean."""
        lower = self.precision + np.eye(self.pull.shape[2])
        log_determinant = linalg.cholesky(lower)
        mean = linalg.solve(lower, linalg.solve(lower, self.pull.copy()), transposed=True)
        return lower, log_determinant, mean[:, 0]


class Projection(NamedTuple):
    features: Array  # [batch, n, inducing]
    leftovers: Array  # [batch, n] variances, noise included

    def information(self, values: Array) -> Information:
        sds = np.sqrt(self.leftovers)
        weighed = self.features / sds[..., None]
        return Information(weighed.mT @ weighed, (values / sds)[..., None, :] @ weighed)


def inducing_factor(covariance: Array) -> Array:
    """Overwrite the inducing points' covariance with its factor."""
    linalg.diagonal(covariance)[:] *= 1 + _JITTER
    linalg.cholesky(covariance)
    return covariance


def project(factor: Array, cross: Array, variances: Array, noise: Array) -> Projection:
    """Of points with these covariances with the inducing ones, which become the features."""
    features = linalg.solve(factor, cross)
    return Projection(features, np.maximum(variances - np.vecdot(features, features), 0) + noise)
