"""A surrogate's likelihood for very many observations: δ on a few inducing points."""

import numpy as np

from kohlab.arrays import Array
from kohlab.data.types import Dataset
from kohlab.model import fitc, linalg
from kohlab.model.likelihood import Likelihood
from kohlab.model.response import Source
from kohlab.model.scaling import named_columns

__all__ = ["LowRankLikelihood", "low_rank_saving"]

_INDUCING_POINTS = 64  # enough for a δ of a few wiggles along each of two inputs
_LEAST_OBSERVATIONS = 800  # below which the exact density is under ten times as costly
_STEP = 1e-5  # of a hyperparameter, as a share of it


def low_rank_saving(likelihood: Likelihood) -> float:
    """The nominal seconds that the low rank would save, or 0 where it does not apply."""
    count = len(likelihood.output)
    plain = not likelihood.noise.precisions and not named_columns(likelihood.observed.inputs)
    plain &= not (likelihood.limits or likelihood.skewed or likelihood.systematics)
    if count < _LEAST_OBSERVATIONS or not likelihood.biases or not plain:
        return 0.0
    return likelihood.own_cost(True) - linalg.seconds(
        3 * count * _INDUCING_POINTS**2, count * _INDUCING_POINTS
    )


class LowRankLikelihood(Likelihood):
    """It leaves out correlations between errors, and δ's part in the gradient by θ."""

    def __init__(self, dataset: Dataset, name: str, source: Source, frozen: Array | None) -> None:
        """`frozen` is the emulator's covariance in scaled units, which is carried as δ is."""
        super().__init__(dataset, name, source)
        inputs = self.observed.inputs
        rows = _spread_out(self.site.scale(inputs))
        self._order = np.r_[rows, np.setdiff1d(np.arange(len(inputs)), rows)]
        self._borders = [t.bordered_at(inputs.iloc[self._order], len(rows)) for t in self.biases]
        self._frozen: tuple[Array | float, Array | float] = 0.0, 0.0
        if frozen is not None:
            self._frozen = np.diag(frozen)[self._order], frozen[np.ix_(self._order, rows)]

    @property
    def cost(self) -> float:
        return self.frozen_cost - low_rank_saving(self)

    def __call__(
        self, theta: Array, values: Array, gradient: bool
    ) -> tuple[Array, tuple[Array, Array] | None]:
        moments = self._responses[0](theta, None, gradient)
        residuals = (self.output - moments.mean)[:, self._order]
        value, weights = self._density(residuals, theta, values)
        if not gradient:
            return value, None
        by_values = np.zeros_like(values)
        for column in range(values.shape[1]):
            moved = values.copy()
            moved[:, column] *= 1 + _STEP
            rise = self._density(residuals, theta, moved)[0] - value
            by_values[:, column] = rise / (_STEP * values[:, column])
        return value, (moments.pullback(weights[:, np.argsort(self._order)], None)[0], by_values)

    def _density(self, residuals: Array, theta: Array, values: Array) -> tuple[Array, Array]:
        """The log density and K⁻¹ residuals, by Woodbury's identity."""
        variances, cross = self._frozen
        for term, border in zip(self.biases, self._borders, strict=True):
            own = border(theta, self.own(term, values))
            residuals = residuals - own.mean
            if term.random:
                variances, cross = variances + own.variances, cross + own.border
        cross, noise = np.asarray(cross), self.noise.variances(self.own(self.noise, values))
        factor = fitc.inducing_factor(cross[:, : cross.shape[2]].copy())
        projected = fitc.project(factor, cross, np.asarray(variances), noise[:, self._order])
        _, log_determinant, mean = projected.information(residuals).posterior()
        weights = (residuals - np.matvec(projected.features, mean)) / projected.leftovers
        log_determinant += np.log(2 * np.pi * projected.leftovers).sum(1)
        return -0.5 * (np.vecdot(residuals, weights) + log_determinant), weights


def _spread_out(points: Array) -> list[int]:
    """The rows of the inducing points: each the farthest from those before it."""
    chosen, gaps = [0], np.full(len(points), np.inf)
    for _ in range(_INDUCING_POINTS - 1):
        gaps = np.minimum(gaps, ((points - points[chosen[-1]]) ** 2).sum(1))
        chosen.append(int(np.argmax(gaps)))
    return sorted(set(chosen))
