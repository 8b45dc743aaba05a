"""The FITC approximation (Snelson and Ghahramani 2006), for many scattered simulations."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.data.types import Simulations
from kohlab.model import linalg
from kohlab.model.emulators.dense import DenseEmulator
from kohlab.model.emulators.recipe import Recipe
from kohlab.model.process import Factor, Process
from kohlab.parallel import map_threads

__all__ = ["INDUCING_POINTS", "SparseEmulator"]

INDUCING_POINTS = 1500
_PIECE = 1000  # simulations at a time


class _Whitened(NamedTuple):
    """The posterior of the whitened values at the inducing points."""

    information: Array  # its precision, [1, inducing, inducing]
    pull: Array  # its precision times its mean, [1, 1, inducing]

    def solved(self) -> tuple[Array, Array]:
        """The precision's factor, and the mean."""
        lower = self.information.copy()
        linalg.cholesky(lower)
        return lower, linalg.solve(lower, linalg.solve(lower, self.pull.copy()), transposed=True)


class SparseEmulator(DenseEmulator):
    """Random simulations are the inducing points, and set the hyperparameters. All inform it."""

    def __init__(
        self, simulations: Simulations, recipe: Recipe, inducing: int = INDUCING_POINTS
    ) -> None:
        super().__init__(simulations, recipe)
        self._inducing = np.random.default_rng(0).permutation(len(simulations.output))[:inducing]

    def _lay_out(self, warps: Array, tick: Callable[[], None], parts: int | None) -> None:
        super()._lay_out(warps, tick, parts)
        self.process = self._whole.subset(self._inducing)
        self.outputs = self.outputs[..., self._inducing]

    @cached_property
    def held(self) -> Factor:
        return self._as_dense(self._posterior)

    def _given(self, rows: np.ndarray) -> tuple[Process, Factor]:
        information, pull = self._gathered(np.flatnonzero(~rows))
        whole = self._posterior
        return self.process, self._as_dense(
            _Whitened(whole.information - information, whole.pull - pull)
        )

    def _as_dense(self, posterior: _Whitened) -> Factor:
        """The factor of a dense process on the inducing points that predicts just as FITC does."""
        excess = posterior.information.copy()
        linalg.diagonal(excess)[:] -= 1 - 1e-9 - 1e-13 * linalg.diagonal(self._posterior[0]).max()
        linalg.cholesky(excess)
        widened = linalg.invert(excess)
        linalg.diagonal(widened)[:] += 1
        linalg.cholesky(widened)
        whitened = posterior.solved()[1] @ np.tril(widened)
        lower = np.tril(self._prior) @ np.tril(widened)
        weights = linalg.solve(lower, whitened.copy(), transposed=True)
        lengths = self.process.unpack(self.hyperparameters)[0]
        prepared = self.process.kernel.prepare(self.process.points[None], lengths)
        return Factor(self.hyperparameters, lower, whitened, weights, np.zeros(1), None, prepared)

    @cached_property
    def _prior(self) -> Array:
        """The factor of the inducing points' covariance."""
        lengths, variance, _ = self.process.unpack(self.hyperparameters)
        prior, _ = self.process.kernel.within(self.process.points[None], lengths, variance, False)
        linalg.diagonal(prior)[:] += 1e-9 * variance
        linalg.cholesky(prior)
        return prior

    @cached_property
    def _posterior(self) -> _Whitened:
        information, pull = self._gathered(np.arange(len(self._standardised)))
        return _Whitened(information + np.eye(information.shape[1]), pull)

    def _gathered(self, rows: np.ndarray) -> _Whitened:
        """What some simulations add to the posterior."""

        def gather(piece: np.ndarray) -> tuple[Array, Array]:
            features, noise = self._features(piece)
            features /= np.sqrt(noise)[:, None]
            return features.T @ features, (self._standardised[piece] / np.sqrt(noise)) @ features

        size, pieces = self._prior.shape[1], _pieces(rows)
        information, pull = np.zeros((1, size, size)), np.zeros((1, 1, size))
        for start in range(0, len(pieces), 8):
            for matrix, vector in map_threads(gather, pieces[start : start + 8]):
                information += matrix
                pull += vector
        return _Whitened(information, pull)

    @property
    def _noise_variances(self) -> Array:
        return (self._noise / self._inner.width) ** 2

    def _each_left_out(self) -> tuple[Array, Array]:
        lower, mean = self._posterior.solved()

        def leave_out(piece: np.ndarray) -> Array:
            features, noise = self._features(piece)
            residuals = self._standardised[piece] - features @ mean[0, 0]
            linalg.solve(lower, features[None])
            unexplained = np.maximum(1 - np.vecdot(features, features) / noise, 1e-9)
            return np.array([residuals, noise]) / unexplained

        pieces = _pieces(np.arange(len(self._standardised)))
        errors, variances = np.hstack(map_threads(leave_out, pieces))
        return errors, variances

    def _features(self, rows: np.ndarray) -> tuple[Array, Array]:
        """Simulations in terms of the whitened inducing points, and the variance left."""
        lengths, variance, nugget = self.process.unpack(self.hyperparameters)
        points, kernel = self._whole.points[None, rows], self.process.kernel
        cross, _ = kernel.between(points, self.process.points[None], lengths, variance, False)
        features = linalg.solve(self._prior, cross)[0]
        left = kernel.alone(points, lengths, variance)[0][0] - np.vecdot(features, features)
        return features, np.maximum(left, 0) + nugget + self._noise_variances[rows]


def _pieces(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _PIECE] for start in range(0, len(rows), _PIECE)]
