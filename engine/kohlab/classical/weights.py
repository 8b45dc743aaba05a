"""Sums of squares of the misses at the observed points, with weights for each observable."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kohlab.arrays import Array
from kohlab.classical.space import Space
from kohlab.classical.squares import Squares
from kohlab.model.likelihood import Likelihood
from kohlab.model.means import exact_slopes

__all__ = ["Weights", "reported", "weighted_misses"]


@dataclass(frozen=True)
class Weights:
    """A covariance, as the variances along some axes."""

    variances: Array
    axes: Array | None = None  # [observations, axes]; None where the misses are independent

    def rotate(self, misses: Array) -> Array:
        return misses if self.axes is None else misses @ self.axes

    def __call__(self, misses: Array) -> Array:
        return self.rotate(misses) / np.sqrt(self.variances)

    def plus(self, variance: float) -> Weights:
        return Weights(self.variances + variance, self.axes)


def reported(likelihood: Likelihood, more: Array | None = None) -> Weights:
    """The reported errors, standardised, and any `more` covariance. A point without an error has
    a variance of 1e-12."""
    matrices = [matrix for matrix in (likelihood.noise.correlations, more) if matrix is not None]
    if (shared := likelihood.observed.shared) is not None:
        matrices.append(shared / likelihood.site.spread**2)
    if not matrices:
        return Weights(likelihood.noise.reported)
    variances, axes = np.linalg.eigh(sum(matrices) + np.diag(likelihood.noise.reported))
    return Weights(np.maximum(variances, 1e-14 * variances[-1]), axes)


def weighted_misses(space: Space, weights: Mapping[str, Weights]) -> Squares:
    ends = np.cumsum([space.simulators[name].count for name in weights])[:-1]

    def weigh(misses: Array) -> Array:
        parts = zip(weights.values(), np.split(misses, ends, axis=-1), strict=True)
        return np.hstack([weight(part) for weight, part in parts])

    return Squares(
        space,
        lambda points: np.hstack([space.misses(name, points) for name in weights]),
        weigh,
        sum(space.simulators[name].cost for name in weights),
        exact_slopes([space.simulators[name] for name in weights]),
    )
