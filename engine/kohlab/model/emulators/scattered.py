"""One Gaussian process over inputs and parameters together, for simulations laid out anyhow."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.types import Simulations
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator, Recipe, Validation
from kohlab.model.process import Factor, Process
from kohlab.model.response import Bordered, Moments, Response
from kohlab.model.scaling import InputScale, Scale
from kohlab.model.training import leave_one_out
from kohlab.parallel import map_threads

__all__ = ["INDUCING_POINTS", "DenseEmulator", "SparseEmulator"]

INDUCING_POINTS = 1500


class DenseEmulator(Emulator):
    kind = "dense"

    def __init__(self, simulations: Simulations, recipe: Recipe) -> None:
        self.scale = Scale.of_spread(simulations.output)
        self._inputs = InputScale(simulations.inputs)
        self._theta = Scale.of_range(simulations.parameters)
        self._actual = simulations.output
        points = np.hstack([self._inputs(simulations.inputs), self._theta(simulations.parameters)])
        widths = self._inputs.widths | dict(zip(recipe.parameters, self._theta.width, strict=True))
        theta_lengths = np.arange(len(self._inputs.widths), len(widths))
        self.process = Process(recipe.kernel, points, np.r_[self._inputs.length_of, theta_lengths])
        self.outputs = self.scale(simulations.output)[None, None]
        self.unknowns = recipe.unknowns(widths, float(self.scale.width))

    def coordinates(self, inputs: pd.DataFrame, theta: Array) -> Array:
        return self._joined(self._inputs(inputs), theta)

    def _joined(self, coordinates: Array, theta: Array) -> Array:
        count, width = coordinates.shape
        points = np.empty((len(theta), count, width + theta.shape[1]))
        points[..., :width], points[..., width:] = coordinates, self._theta(theta)[:, None]
        return points

    def rows(self, count: int) -> int:
        return count

    def at(self, inputs: pd.DataFrame, *, mean_only: bool = False) -> Response:
        coordinates = self._inputs(inputs)
        width = coordinates.shape[1]

        def respond(theta: Array, hyperparameters: Array | None, gradient: bool) -> Moments:
            points = self._joined(coordinates, theta)
            factor = self.factor(hyperparameters, gradient)
            if mean_only:
                given = self.process.mean(factor, points, gradient)
            else:
                given = self.process.conditional(factor, points, joint=True, gradient=gradient)

            def pullback(by_mean: Array, by_covariance: Array | None) -> tuple[Array, Array | None]:
                if by_covariance is None:
                    by_covariance = np.zeros_like(given.covariance)
                by_points, by_hyperparameters = given.pullback(by_mean[..., None], by_covariance)
                return by_points[..., width:].sum(1) / self._theta.width, by_hyperparameters

            evidence = 0.0 if hyperparameters is None else factor.log_evidence
            covariance = None if mean_only else given.covariance
            return Moments(given.mean[..., 0], covariance, pullback, evidence)

        return respond

    def bordered_at(
        self, inputs: pd.DataFrame, size: int
    ) -> Callable[[Array, Array | None], Bordered]:
        coordinates = self._inputs(inputs)
        return lambda theta, hyperparameters: self.process.bordered(
            self.factor(hyperparameters, False), self._joined(coordinates, theta), size
        )

    def slopes_at(self, inputs: pd.DataFrame) -> Callable[[Array], Array]:
        """From one θ to the derivatives of the mean, [parameters, inputs]."""
        coordinates = self._inputs(inputs)
        count, width = coordinates.shape

        def slopes(theta: Array) -> Array:
            given = self.process.mean(self.held, self._joined(coordinates, theta[None]), True)
            # Each mean depends on its own point alone, so one pullback gives them all.
            by_points, _ = given.pullback(np.ones((1, count, 1)), given.covariance)
            return (by_points[0, :, width:] / self._theta.width).T

        return slopes

    def cost(self, count: int, inferred: bool) -> float:
        size = len(self.process.points)
        flops, elements = count * size * (size + count), count * (size + count / 2)
        return linalg.seconds(flops, elements) + self._factor_cost(inferred)

    @cached_property
    def validation(self) -> Validation:
        errors, variances = self._left_out()
        width = self.scale.width
        return Validation(self._actual, self._actual - width * errors, width * np.sqrt(variances))

    def _left_out(self) -> tuple[Array, Array]:
        errors, variances = leave_one_out(self.held)
        return errors[0, 0], variances[0]


class SparseEmulator(DenseEmulator):
    """The FITC approximation (Snelson and Ghahramani 2006), on a random subset of simulations.

    The subset sets the hyperparameters and carries the process. Every simulation informs it.
    """

    kind = "sparse"

    def __init__(
        self, simulations: Simulations, recipe: Recipe, inducing: int = INDUCING_POINTS
    ) -> None:
        super().__init__(simulations, recipe)
        self._all_points, self._all_outputs = self.process.points, self.outputs[0, 0]
        rows = np.random.default_rng(0).permutation(len(self._all_points))[:inducing]
        self.process, self.outputs = self.process.subset(rows), self.outputs[..., rows]

    @cached_property
    def held(self) -> Factor:
        """The factor of a dense process on the subset that predicts just as FITC does."""
        _, _, information, mean = self._posterior
        excess = information.copy()
        linalg.diagonal(excess)[:] -= 1 - 1e-9
        linalg.cholesky(excess)
        widened = linalg.invert(excess)
        linalg.diagonal(widened)[:] += 1
        linalg.cholesky(widened)
        whitened = mean[None, None] @ np.tril(widened)
        lower = np.tril(self._posterior[0]) @ np.tril(widened)
        weights = linalg.solve(lower, whitened.copy(), transposed=True)
        lengths = self.process.unpack(self.hyperparameters)[0]
        prepared = self.process.kernel.prepare(self.process.points[None], lengths)
        return Factor(self.hyperparameters, lower, whitened, weights, np.zeros(1), None, prepared)

    @cached_property
    def _posterior(self) -> tuple[Array, Array, Array, Array]:
        """The subset's prior factor, and of its whitened values the posterior precision's factor,
        that precision, and the mean."""
        lengths, variance, _ = self.process.unpack(self.hyperparameters)
        prior, _ = self.process.kernel.within(self.process.points[None], lengths, variance, False)
        linalg.diagonal(prior)[:] += 1e-9 * variance
        linalg.cholesky(prior)

        def gather(rows: slice) -> tuple[Array, Array]:
            features, noise = self._features(prior, rows)
            features /= np.sqrt(noise)[:, None]
            return features.T @ features, (self._all_outputs[rows] / np.sqrt(noise)) @ features

        information, pull = np.eye(prior.shape[1])[None].copy(), np.zeros((1, 1, prior.shape[1]))
        pieces = self._pieces()
        for start in range(0, len(pieces), 8):
            for matrix, vector in map_threads(gather, pieces[start : start + 8]):
                information += matrix
                pull += vector
        lower = information.copy()
        linalg.cholesky(lower)
        mean = linalg.solve(lower, linalg.solve(lower, pull), transposed=True)
        return prior, lower, information, mean[0, 0]

    def _left_out(self) -> tuple[Array, Array]:
        prior, lower, _, mean = self._posterior

        def leave_out(rows: slice) -> Array:
            features, noise = self._features(prior, rows)
            residuals = self._all_outputs[rows] - features @ mean
            linalg.solve(lower, features[None])
            unexplained = np.maximum(1 - np.vecdot(features, features) / noise, 1e-9)
            return np.array([residuals, noise]) / unexplained

        errors, variances = np.hstack(map_threads(leave_out, self._pieces()))
        return errors, variances

    def _features(self, prior: Array, rows: slice) -> tuple[Array, Array]:
        """Simulations in terms of the whitened subset, and the variance that this leaves."""
        lengths, variance, nugget = self.process.unpack(self.hyperparameters)
        points, kernel = self._all_points[None, rows], self.process.kernel
        cross, _ = kernel.between(points, self.process.points[None], lengths, variance, False)
        features = linalg.solve(prior, cross)[0]
        left = kernel.alone(points, lengths, variance)[0][0] - np.vecdot(features, features)
        return features, np.maximum(left, 0) + nugget

    def _pieces(self) -> list[slice]:
        return [slice(start, start + 1000) for start in range(0, len(self._all_points), 1000)]
