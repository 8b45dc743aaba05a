"""An emulator on inducing points, for many scattered simulations."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from kohlab.arrays import Array
from kohlab.data.types import Simulations
from kohlab.model import fitc, linalg
from kohlab.model.emulators.dense import DenseEmulator
from kohlab.model.emulators.recipe import Recipe
from kohlab.model.process import Factor, Process
from kohlab.parallel import map_threads

__all__ = ["INDUCING_POINTS", "SparseEmulator"]

INDUCING_POINTS = 1500
_PIECE = 1000  # simulations at a time
_PIECES_HELD = 8  # each gives a matrix of 18 MB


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
        return self._as_dense(self._information)

    def _given(self, rows: np.ndarray) -> tuple[Process, Factor]:
        without = map(
            np.subtract, self._information, self._gathered(np.flatnonzero(~rows)), strict=True
        )
        return self.process, self._as_dense(fitc.Information(*without))

    def _as_dense(self, information: fitc.Information) -> Factor:
        """The factor of a dense process on the inducing points that predicts just as FITC does."""
        excess = information.precision.copy()
        linalg.diagonal(excess)[:] += 1e-9 + 1e-13 * linalg.diagonal(self._information[0]).max()
        linalg.cholesky(excess)
        widened = linalg.invert(excess)
        linalg.diagonal(widened)[:] += 1
        linalg.cholesky(widened)
        whitened = information.posterior()[2][:, None] @ np.tril(widened)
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
        return fitc.inducing_factor(prior)

    @cached_property
    def _information(self) -> fitc.Information:
        return self._gathered(np.arange(len(self._standardised)))

    def _gathered(self, rows: np.ndarray) -> fitc.Information:
        def gather(piece: np.ndarray) -> fitc.Information:
            return self._projected(piece).information(self._standardised[piece])

        size, pieces = self._prior.shape[1], _pieces(rows)
        precision, pull = np.zeros((1, size, size)), np.zeros((1, 1, size))
        for start in range(0, len(pieces), _PIECES_HELD):
            for part in map_threads(gather, pieces[start : start + _PIECES_HELD]):
                precision += part.precision
                pull += part.pull
        return fitc.Information(precision, pull)

    @property
    def _noise_variances(self) -> Array:
        return (self._noise / self._inner.width) ** 2

    def _each_left_out(self) -> tuple[Array, Array]:
        lower, _, mean = self._information.posterior()

        def leave_out(piece: np.ndarray) -> Array:
            (features,), (noise,) = self._projected(piece)
            residuals = self._standardised[piece] - features @ mean[0]
            linalg.solve(lower, features[None])
            unexplained = np.maximum(1 - np.vecdot(features, features) / noise, 1e-9)
            return np.array([residuals, noise]) / unexplained

        pieces = _pieces(np.arange(len(self._standardised)))
        errors, variances = np.hstack(map_threads(leave_out, pieces))
        return errors, variances

    def _projected(self, rows: np.ndarray) -> fitc.Projection:
        lengths, variance, nugget = self.process.unpack(self.hyperparameters)
        points, kernel = self._whole.points[None, rows], self.process.kernel
        cross, _ = kernel.between(points, self.process.points[None], lengths, variance, False)
        variances = kernel.alone(points, lengths, variance)[0]
        return fitc.project(self._prior, cross, variances, nugget + self._noise_variances[rows])


def _pieces(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _PIECE] for start in range(0, len(rows), _PIECE)]
