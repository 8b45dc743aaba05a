"""The noise of one observable: reported errors, their correlations, and a fitted scatter σ."""

from functools import cached_property

import numpy as np
from scipy import special

from kohlab.arrays import Array
from kohlab.data.types import Measurements
from kohlab.model import linalg
from kohlab.model.unknowns import Unknown
from kohlab.priors import NormalMap, normal_map
from kohlab.problem.schema import Observable, Prior

__all__ = ["Noise"]

_LEAST_VARIANCE = 1e-12  # of a standardised measurement that reports no error


class Noise:
    """Its methods take `own` [batch, unknowns]: σ if there is one, and then any precisions.

    Under Student's t, each variance is divided by its own precision. Those can be integrated out
    only where the measurements are independent.
    """

    def __init__(
        self,
        name: str,
        settings: Observable,
        observed: Measurements,
        spread: float,
        scatter_prior: NormalMap,
        *,
        beside_processes: bool,
    ) -> None:
        self._spread, self.reported = spread, self._standardised(observed.error, spread)
        self.correlations = None  # the reported covariance, less its diagonal
        if observed.covariance is not None:
            self.correlations = observed.covariance / spread**2
            np.fill_diagonal(self.correlations, 0.0)
        self.dof = settings.noise_dof if settings.noise == "student_t" else None
        self.dense = beside_processes or (self.correlations is not None and self.dof is not None)

        self.scatter = [Unknown(f"{name}.noise_sd", scatter_prior, spread)] * settings.extra_noise
        self.precisions = []
        if self.dof is not None and self.dense:
            gamma = normal_map(Prior(prior="gamma", shape=self.dof / 2, rate=self.dof / 2))
            points = range(1, len(self.reported) + 1)
            self.precisions = [Unknown(f"{name}.precision.{point}", gamma) for point in points]
        self.unknowns = self.scatter + self.precisions

    def reported_variances(self, errors: Array) -> Array:
        return self._standardised(errors, self._spread)

    def scatter_variance(self, own: Array) -> Array:
        """σ², [batch, 1]."""
        return (own[:, : len(self.scatter)] ** 2).sum(1, keepdims=True)

    def variances(self, own: Array) -> Array:
        variances = self.reported + self.scatter_variance(own)
        return variances / own[:, len(self.scatter) :] if self.precisions else variances

    def add_to(self, covariance: Array, own: Array) -> None:
        linalg.diagonal(covariance)[:] += self.variances(own)
        if self.correlations is not None:
            covariance += self._correlated(own)

    def pullback(self, own: Array, by_variances: Array, adjoint: Array | None) -> Array:
        """The gradient by `own`, from that by the variances and, if dense, by the covariance."""
        by_own, first = np.empty_like(own), len(self.scatter)
        if self.precisions:
            by_variances = by_variances / own[:, first:]
            by_own[:, first:] = -by_variances * self.variances(own)
            if self.correlations is not None and adjoint is not None:
                shared = linalg.symmetric(adjoint) * self._correlated(own)
                by_own[:, first:] -= shared.sum(2) / own[:, first:]
        by_own[:, :first] = 2 * own[:, :first] * by_variances.sum(1, keepdims=True)
        return by_own

    def alone(self, residuals: Array, own: Array) -> tuple[Array, Array, Array]:
        """Where it is not dense: the log density, and its gradients by the mean and by `own`."""
        variances = self.variances(own)
        if self.correlations is not None:
            eigenvalues, axes = self._rotation
            residuals, variances = residuals @ axes, self.scatter_variance(own) + eigenvalues
        squares = residuals**2 / variances
        weights = (1.0 if self.dof is None else (self.dof + 1) / (self.dof + squares)) / variances
        by_mean = weights * residuals
        if self.correlations is not None:
            by_mean = by_mean @ axes.T
        by_own = self.pullback(own, 0.5 * (weights * squares - 1 / variances), None)
        return self.log_terms(squares, variances).sum(1), by_mean, by_own

    def each_given_the_rest(self, residuals: Array, own: Array) -> Array:
        """log p(y_i | the other y), where it is not dense."""
        if self.correlations is None:
            variances = self.variances(own)
            return self.log_terms(residuals**2 / variances, variances)
        eigenvalues, axes = self._rotation
        inverse = 1 / (self.scatter_variance(own) + eigenvalues)
        precision = inverse @ (axes**2).T
        misses = (residuals @ axes * inverse) @ axes.T
        return self.log_terms(misses**2 / precision, 1 / precision)

    def log_terms(self, squares: Array, variances: Array) -> Array:
        """The log density of noise whose square, divided by its variance, is `squares`."""
        if self.dof is None:
            return -0.5 * (squares + np.log(2 * np.pi * variances))
        front = -special.betaln(self.dof / 2, 0.5) - 0.5 * np.log(self.dof * variances)
        return front - (self.dof + 1) / 2 * np.log1p(squares / self.dof)

    @cached_property
    def _rotation(self) -> tuple[Array, Array]:
        """In the eigenbasis of a covariance that never changes, measurements are independent."""
        assert self.correlations is not None
        return np.linalg.eigh(self.correlations + np.diag(self.reported))

    def _correlated(self, own: Array) -> Array:
        assert self.correlations is not None
        if not self.precisions:
            return self.correlations
        widening = own[:, len(self.scatter) :] ** -0.5
        return self.correlations * widening[:, None] * widening[:, :, None]

    @staticmethod
    def _standardised(errors: Array, spread: float) -> Array:
        return np.where(errors > 0, (errors / spread) ** 2, _LEAST_VARIANCE)
