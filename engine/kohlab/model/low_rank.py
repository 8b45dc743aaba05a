"""A surrogate's likelihood for very many observations: δ on a few inducing points (FITC)."""

import numpy as np

from kohlab.arrays import Array
from kohlab.data.types import Dataset
from kohlab.model import linalg
from kohlab.model.likelihood import Likelihood
from kohlab.model.response import Source
from kohlab.model.scaling import named_columns

__all__ = ["LowRankLikelihood", "low_rank_saving"]

_INDUCING_POINTS = 64
_LEAST_OBSERVATIONS = 800


def low_rank_saving(likelihood: Likelihood) -> float:
    """The nominal seconds that the low rank would save, or 0 where it does not apply."""
    count = len(likelihood.output)
    plain = likelihood.noise.dof is None and not named_columns(likelihood.observed.inputs)
    if count < _LEAST_OBSERVATIONS or not likelihood.discrepancy or not plain:
        return 0.0
    return likelihood.own_cost(True) - linalg.seconds(
        3 * count * _INDUCING_POINTS**2, count * _INDUCING_POINTS
    )


class LowRankLikelihood(Likelihood):
    """It leaves out correlations between errors, and takes its gradient by differences."""

    def __init__(self, dataset: Dataset, name: str, source: Source, frozen: Array | None) -> None:
        """`frozen` is the emulator's covariance in scaled units, which is carried as δ is."""
        super().__init__(dataset, name, source, discrepancy=True, integrated=False)
        assert self.discrepancy is not None
        points = self.discrepancy.scale(self.observed.inputs)
        self._points, self._rows = points[None], _spread_out(points)
        self._frozen = np.zeros((len(points), len(self._rows)))
        self._frozen_variances = np.zeros(len(points))
        if frozen is not None:
            self._frozen, self._frozen_variances = frozen[:, self._rows], np.diag(frozen).copy()

    @property
    def cost(self) -> float:
        return self.frozen_cost - low_rank_saving(self)

    def __call__(
        self, theta: Array, values: Array, gradient: bool
    ) -> tuple[Array, tuple[Array, Array] | None]:
        moments = self._responses[0](theta, None, gradient)
        residuals = self.output - moments.mean
        value, weights = self._density(residuals, values)
        if not gradient:
            return value, None
        by_values = np.zeros_like(values)
        for column in range(values.shape[1]):
            moved = values.copy()
            moved[:, column] *= 1 + 1e-5
            rise = self._density(residuals, moved)[0] - value
            by_values[:, column] = rise / (1e-5 * values[:, column])
        return value, (moments.pullback(weights, None)[0], by_values)

    def _density(self, residuals: Array, values: Array) -> tuple[Array, Array]:
        """The log density and K⁻¹ residuals, by Woodbury's identity."""
        assert self.discrepancy is not None
        hyper, kernel = self.own(self.discrepancy, values), self.discrepancy.kernel
        points, shape = self._points, (hyper[:, :-1], hyper[:, -1] ** 2)
        cross = kernel.between(points, points[:, self._rows], *shape, False)[0]
        cross += self._frozen
        own = np.ascontiguousarray(cross[:, self._rows])
        linalg.diagonal(own)[:] *= 1 + 1e-8
        linalg.cholesky(own)
        features = linalg.solve(own, cross)
        variances = kernel.alone(points, *shape)[0] + self._frozen_variances
        left = variances - np.vecdot(features, features)
        sds = np.sqrt(self.noise.variances(self.own(self.noise, values)) + np.maximum(left, 0))
        features /= sds[..., None]
        scaled = residuals / sds
        inner = linalg.add_products(np.tile(np.eye(own.shape[1]), (len(own), 1, 1)), 1.0, features)
        log_determinant = linalg.cholesky(inner) + 2 * np.log(sds).sum(1)
        pull = linalg.solve(inner, linalg.solve(inner, scaled[:, None] @ features), transposed=True)
        weights = (scaled - np.matvec(features, pull[:, 0])) / sds
        constant = residuals.shape[1] * np.log(2 * np.pi)
        return -0.5 * (np.vecdot(residuals, weights) + log_determinant + constant), weights


def _spread_out(points: Array) -> list[int]:
    """The rows of the inducing points: each the farthest from those before it."""
    chosen, gaps = [0], np.full(len(points), np.inf)
    for _ in range(_INDUCING_POINTS - 1):
        gaps = np.minimum(gaps, ((points - points[chosen[-1]]) ** 2).sum(1))
        chosen.append(int(np.argmax(gaps)))
    return sorted(set(chosen))
