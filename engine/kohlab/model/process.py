"""Gaussian process regression, for a batch of hyperparameters at once.

A row of hyperparameters holds the length scales, then the sd, then the nugget's sd.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.response import Bordered
from kohlab.model.stationary import KernelGradient, Pullback, StationaryKernel

__all__ = ["Conditional", "Factor", "Process"]

NUGGET_FLOOR = 1e-8  # as a share of the process variance
# A mean can leave the process next to no variance, and its own must then survive rounding.
_MEAN_FLOOR = 1e-11


@dataclass(frozen=True)
class Factor:
    """All that conditioning on the outputs z needs."""

    hyperparameters: Array  # [batch, lengths + 2]
    lower: Array  # [batch, s, s] L
    whitened: Array  # [batch, columns, s] L⁻¹z
    weights: Array | None  # [batch, columns, s] K⁻¹z, needed for gradients only
    log_evidence: Array  # [batch] log p(z)
    pullback: Pullback | None = None  # where the hyperparameters are being inferred
    prepared: list[Array] | None = None  # where they are held: the points, ready for the kernel


@dataclass(frozen=True)
class Conditional:
    mean: Array  # [batch, n, columns]
    covariance: Array  # the lower triangle [batch, n, n], or the variances [batch, n]
    # From the adjoints of both to gradients by the points and, log p(z) included, by the
    # hyperparameters. It uses up a factor whose hyperparameters are being inferred.
    pullback: Callable[[Array, Array], tuple[Array, Array | None]]
    projected: Array | None = None  # [batch, n, s] k(points, z) L⁻ᵀ, until the pullback is called


@dataclass(frozen=True)
class Process:
    kernel: StationaryKernel
    points: Array  # [s, dimensions]
    length_of: NDArray[np.intp]  # [dimensions] which length scale each dimension uses
    # [parts, s] known variances of the outputs' noise. Unlike the nugget, no prediction has it.
    noise: Array | None = None

    def subset(self, rows: NDArray[np.intp]) -> Process:
        noise = None if self.noise is None else self.noise[:, rows]
        return replace(self, points=self.points[rows], noise=noise)

    def part(self, number: int) -> Process:
        return self if self.noise is None else replace(self, noise=self.noise[None, number])

    def unpack(self, hyperparameters: Array) -> tuple[Array, Array, Array]:
        """Length scales by dimension, the variance, and the nugget's variance."""
        variance = hyperparameters[:, -2] ** 2
        nugget = hyperparameters[:, -1] ** 2 + NUGGET_FLOOR * variance
        nugget += _MEAN_FLOOR * (self.kernel.mean != "zero")
        return hyperparameters[:, self.length_of], variance, nugget

    def factor(self, hyperparameters: Array, outputs: Array, gradient: bool) -> Factor:
        """Factorise for `outputs` [batch or 1, columns, s], whose columns are independent."""
        lengths, variance, nugget = self.unpack(hyperparameters)
        matrix, pullback = self.kernel.within(self.points[None], lengths, variance, gradient)
        linalg.diagonal(matrix)[:] += nugget[:, None]
        if self.noise is not None:
            linalg.diagonal(matrix)[:] += np.tile(self.noise, (len(matrix) // len(self.noise), 1))
        log_determinant = linalg.cholesky(matrix)
        whitened = np.broadcast_to(outputs, (len(matrix), *outputs.shape[1:])).copy()
        linalg.solve(matrix, whitened)
        weights = linalg.solve(matrix, whitened.copy(), transposed=True) if gradient else None
        log_evidence = linalg.gaussian_log_density(log_determinant, whitened)
        return Factor(hyperparameters, matrix, whitened, weights, log_evidence, pullback)

    def hold(self, hyperparameters: Array, outputs: Array) -> Factor:
        """A factor to keep and use many times."""
        factor = self.factor(hyperparameters, outputs, gradient=False)
        weights = linalg.solve(factor.lower, factor.whitened.copy(), transposed=True)
        prepared = self.kernel.prepare(self.points[None], self.unpack(hyperparameters)[0])
        return replace(factor, weights=weights, pullback=None, prepared=prepared)

    def evidence_gradients(
        self, factor: Factor, extra: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array]:
        """Of log p(z), by the hyperparameters and by the points.

        With `extra`, (AᵀB + BᵀA) / 2 is added to the adjoint of K.
        """
        assert factor.pullback is not None and factor.weights is not None
        adjoint = linalg.gaussian_adjoint(factor.lower, factor.weights)
        if extra:
            linalg.add_products(adjoint, 0.5, *extra)
        by_nugget = linalg.diagonal(adjoint).sum(1)
        by = factor.pullback(adjoint)
        return self._pack(factor.hyperparameters, by_nugget, by), by.points

    def conditional(
        self, factor: Factor, points: Array, *, joint: bool, gradient: bool = False
    ) -> Conditional:
        """The process, nugget included, at `points` [batch, n, dimensions], given the outputs."""
        lengths, variance, nugget = self.unpack(factor.hyperparameters)
        batch, count, dimensions = points.shape
        rows = points.reshape(len(lengths), -1, dimensions)  # one factor takes all rows at once
        cross, pull_cross = self.kernel.between(
            rows, self.points[None], lengths, variance, gradient, factor.prepared
        )
        mean = linalg.solve(factor.lower, cross) @ factor.whitened.mT
        projected = cross.reshape(batch, count, -1)
        if joint:
            covariance, pull_own = self.kernel.within(points, lengths, variance, gradient)
            linalg.diagonal(covariance)[:] += nugget[:, None]
            linalg.add_products(covariance, -1.0, np.ascontiguousarray(projected.mT))
        else:
            covariance, pull_own = self.kernel.alone(points, lengths, variance)
            covariance = covariance + nugget[:, None] - np.vecdot(projected, projected)

        def pullback(by_mean: Array, by_covariance: Array) -> tuple[Array, Array | None]:
            solved = linalg.solve(factor.lower, projected, transposed=True)  # k(points, z) K⁻¹
            if joint:
                through_covariance = linalg.symmetric(by_covariance) @ solved
                by_nugget = linalg.diagonal(by_covariance).sum(1)
            else:
                through_covariance = by_covariance[..., None] * solved
                by_nugget = by_covariance.sum(1)
            assert factor.weights is not None
            by_simulations = through_covariance - by_mean @ factor.weights
            by_cross = pull_cross((-by_simulations - through_covariance).reshape(cross.shape))
            by_own = pull_own(by_covariance)
            by_points = by_cross.points.reshape(points.shape) + by_own.points
            if factor.pullback is None:
                return by_points, None
            direct = self._pack(factor.hyperparameters, by_nugget, by_cross, by_own)
            return by_points, direct + self.evidence_gradients(factor, (solved, by_simulations))[0]

        return Conditional(mean.reshape(batch, count, -1), covariance, pullback, projected)

    def bordered(self, factor: Factor, points: Array, size: int) -> Bordered:
        """As `conditional` for one column, but of the covariance only the first `size` columns."""
        lengths, variance, nugget = self.unpack(factor.hyperparameters)
        given = self.conditional(factor, points, joint=False)
        assert given.projected is not None
        border, _ = self.kernel.between(points, points[:, :size], lengths, variance, False)
        linalg.diagonal(border[:, :size])[:] += nugget[:, None]
        border -= given.projected @ given.projected[:, :size].mT
        return Bordered(given.mean[..., 0], given.covariance, border)

    def mean(self, factor: Factor, points: Array, gradient: bool) -> Conditional:
        """As `conditional` for a held factor, but without the variance and nearly all the cost."""
        assert factor.weights is not None
        lengths, variance, _ = self.unpack(factor.hyperparameters)
        rows, weights = points.reshape(len(lengths), -1, points.shape[2]), factor.weights
        cross, pull = self.kernel.between(
            rows, self.points[None], lengths, variance, gradient, factor.prepared
        )

        def pullback(by_mean: Array, _: Array) -> tuple[Array, None]:
            by_cross = by_mean.reshape(*rows.shape[:2], -1) @ weights
            return pull(by_cross).points.reshape(points.shape), None

        mean = (cross @ weights.mT).reshape(*points.shape[:2], -1)
        return Conditional(mean, np.zeros(points.shape[:2]), pullback)

    def _pack(self, hyperparameters: Array, by_nugget: Array, *parts: KernelGradient) -> Array:
        gradient = np.zeros_like(hyperparameters)
        np.add.at(gradient.T, self.length_of, np.sum([part.lengths for part in parts], 0).T)
        by_variance = sum(part.variance for part in parts) + NUGGET_FLOOR * by_nugget
        gradient[:, -2] = 2 * hyperparameters[:, -2] * by_variance
        gradient[:, -1] = 2 * hyperparameters[:, -1] * by_nugget
        return gradient
