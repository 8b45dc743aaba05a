"""A guide's likelihood for very many observations: δ is carried by a few of them (FITC)."""

from functools import cached_property

import numpy as np

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.likelihood import Likelihood
from kohlab.model.scaling import named_columns

__all__ = ["LowRankLikelihood", "low_rank_saving"]

_CARRIERS = 64
_LEAST_OBSERVATIONS = 800


def low_rank_saving(likelihood: Likelihood) -> float:
    """The nominal seconds that the low rank would save, or 0 where it does not apply."""
    count = len(likelihood.output)
    plain = likelihood.dof is None and not named_columns(likelihood.observed.inputs)
    if count < _LEAST_OBSERVATIONS or not likelihood.discrepancy or not plain:
        return 0.0
    return likelihood.own_cost(True) - linalg.seconds(3 * count * _CARRIERS**2, count * _CARRIERS)


class LowRankLikelihood(Likelihood):
    """It leaves out correlations between errors, and takes its gradient by differences."""

    @property
    def cost(self) -> float:
        return self.frozen_cost - low_rank_saving(self)

    def __call__(
        self, theta: Array, values: Array, gradient: bool
    ) -> tuple[Array, tuple[Array, Array] | None]:
        hyper = self.split(values)
        moments = self._respond(theta, None, gradient)
        residuals = self.output - moments.mean
        value, weights = self._density(residuals, values)
        if not gradient:
            return value, None
        by_values = np.zeros_like(values)
        for column in range(hyper.noise.shape[1] + hyper.discrepancy.shape[1]):
            moved = values.copy()
            moved[:, column] *= 1 + 1e-5
            rise = self._density(residuals, moved)[0] - value
            by_values[:, column] = rise / (1e-5 * values[:, column])
        return value, (moments.pullback(weights, None)[0], by_values)

    def _density(self, residuals: Array, values: Array) -> tuple[Array, Array]:
        """The log density and K⁻¹ residuals, by Woodbury's identity."""
        assert self.discrepancy is not None
        hyper, (points, carriers), kernel = (
            self.split(values),
            self._points,
            self.discrepancy.kernel,
        )
        shape = hyper.discrepancy[:, :-1], hyper.discrepancy[:, -1] ** 2
        own = kernel.within(carriers, *shape, False)[0]
        linalg.diagonal(own)[:] *= 1 + 1e-8
        linalg.cholesky(own)
        features = linalg.solve(own, kernel.between(points, carriers, *shape, False)[0])
        left = kernel.alone(points, *shape)[0] - np.vecdot(features, features)
        sds = np.sqrt(self.noise_variances(hyper) + np.maximum(left, 0))
        features /= sds[..., None]
        scaled = residuals / sds
        inner = linalg.add_products(np.tile(np.eye(own.shape[1]), (len(own), 1, 1)), 1.0, features)
        log_determinant = linalg.cholesky(inner) + 2 * np.log(sds).sum(1)
        pull = linalg.solve(inner, linalg.solve(inner, scaled[:, None] @ features), transposed=True)
        weights = (scaled - np.matvec(features, pull[:, 0])) / sds
        constant = residuals.shape[1] * np.log(2 * np.pi)
        return -0.5 * (np.vecdot(residuals, weights) + log_determinant + constant), weights

    @cached_property
    def _points(self) -> tuple[Array, Array]:
        """All the scaled inputs, and the carriers: each the farthest from those before it."""
        assert self.discrepancy is not None
        points = self.discrepancy.scale(self.observed.inputs)
        chosen, gaps = [0], np.full(len(points), np.inf)
        for _ in range(_CARRIERS - 1):
            gaps = np.minimum(gaps, ((points - points[chosen[-1]]) ** 2).sum(1))
            chosen.append(int(np.argmax(gaps)))
        return points[None], points[None, sorted(set(chosen))]
