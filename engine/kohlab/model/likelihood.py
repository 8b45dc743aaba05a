"""The likelihood of one observable: y ~ N(f(x, θ), C_f + K_δ + noise)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from kohlab.arrays import Array
from kohlab.data.types import Dataset
from kohlab.methods import BAYESIAN
from kohlab.model import linalg
from kohlab.model.anchor import ANCHORED_SHARE, Anchor
from kohlab.model.discrepancy import Discrepancy
from kohlab.model.emulators.base import Emulator
from kohlab.model.linearised import LinearisedEmulator
from kohlab.model.response import Response, Source
from kohlab.model.unknowns import Unknown, hyperpriors
from kohlab.priors import normal_map
from kohlab.problem.schema import Prior

__all__ = ["Hyperparameters", "Likelihood"]

_LEAST_VARIANCE = 1e-12  # of a standardised measurement that reports no error


class Hyperparameters(NamedTuple):
    """Columns of [batch, unknowns], any of which may be empty."""

    noise: Array  # σ
    discrepancy: Array
    precisions: Array  # for Student's t, what each measurement's variance is divided by
    emulator: Array


class Likelihood:
    """The variants are two switches: whether there is a δ, and whether the emulator is held."""

    def __init__(
        self, dataset: Dataset, name: str, source: Source, *, discrepancy: bool, integrated: bool
    ) -> None:
        settings, data = dataset.problem.observables[name], dataset.observables[name]
        observed, fit = data.observations, dataset.problem.fit
        priors, spread = (
            hyperpriors(fit.hyperpriors, settings.hyperpriors),
            float(source.scale.width),
        )
        self.name, self.source, self.observed = name, source, observed
        self.output = source.scale(observed.output)
        self.variances = self.reported_variances(observed.error)
        self.correlations = None  # the reported covariance, less its diagonal
        if observed.covariance is not None:
            self.correlations = observed.covariance / spread**2
            np.fill_diagonal(self.correlations, 0.0)
        self.dof = settings.noise_dof if settings.noise == "student_t" else None

        emulator = source if isinstance(source, Emulator) else None
        self.inferred = integrated and emulator is not None
        # The classical methods fit the mean alone. χ² then predicts through its tangent.
        erring = isinstance(source, Emulator if fit.method in BAYESIAN else LinearisedEmulator)
        self.uncertain = erring and (self.inferred or fit.emulator_uncertainty)
        self._respond = self.response_at(observed.inputs)
        self.anchor: Anchor | None = None

        self.discrepancy = None
        if discrepancy:
            known = [observed.inputs, *([data.simulations.inputs] if data.simulations else [])]
            numbers = pd.concat([inputs.select_dtypes("number") for inputs in known])
            self.discrepancy = Discrepancy(name, settings, numbers, spread, priors)
            self._discrepancy_at = self.discrepancy.at(observed.inputs)

        correlated = self.correlations is not None
        self.dense = discrepancy or self.uncertain or (correlated and self.dof is not None)
        self._rotation = None
        if self.correlations is not None and not self.dense:
            # In the eigenbasis of a covariance that never changes, measurements are independent.
            self._rotation = np.linalg.eigh(self.correlations + np.diag(self.variances))

        precisions = []
        if self.dof is not None and self.dense:
            gamma = normal_map(Prior(prior="gamma", shape=self.dof / 2, rate=self.dof / 2))
            precisions = [
                Unknown(f"{name}.precision.{i + 1}", gamma) for i in range(len(self.output))
            ]
        groups = [
            [Unknown(f"{name}.noise_sd", priors["noise_sd"], spread)]
            if settings.extra_noise
            else [],
            self.discrepancy.unknowns if self.discrepancy else [],
            precisions,
            (emulator.error_unknowns if emulator and self.uncertain else [])
            + (emulator.unknowns if emulator and integrated else []),
        ]
        self.unknowns = [unknown for group in groups for unknown in group]
        ends = np.cumsum([len(group) for group in groups])
        self._groups = [
            slice(end - len(group), end) for group, end in zip(groups, ends, strict=True)
        ]

    @property
    def cost(self) -> float:
        """Nominal seconds for one value."""
        if not self.uncertain:
            return self.frozen_cost
        count = len(self.output)
        second = linalg.seconds(count**3 / 3, count**2 / 5, calls=1)
        return (
            self.own_cost(True)
            + self.source.cost(count, self.inferred)
            + bool(self.anchor) * second
        )

    @property
    def frozen_cost(self) -> float:
        """The same, without the emulator's variance."""
        count, source = len(self.output), self.source
        own = self.own_cost(self.dense and bool(self.discrepancy or self.dof))
        return own + (
            source.mean_cost(count) if isinstance(source, Emulator) else source.cost(count, False)
        )

    @property
    def least_batch(self) -> int:
        if isinstance(self.source, Emulator) and self.uncertain and not self.inferred:
            return self.source.least_batch(len(self.output))
        return 1

    def own_cost(self, dense: bool) -> float:
        count = len(self.output)
        if dense:
            entries = count**2 * (0.8 if self.discrepancy else 0.2)
            return linalg.seconds(count**3 / 3, entries, calls=3)
        rotated = self.uncertain or self.correlations is not None
        return linalg.seconds(4 * count**2 * rotated, count)

    def reported_variances(self, errors: Array) -> Array:
        return np.where(errors > 0, (errors / self.source.scale.width) ** 2, _LEAST_VARIANCE)

    def split(self, values: Array) -> Hyperparameters:
        return Hyperparameters(*(values[:, group] for group in self._groups))

    def response_at(self, inputs: pd.DataFrame) -> Response:
        """The simulator as this variant sees it."""
        if isinstance(self.source, Emulator | LinearisedEmulator):
            respond = self.source.at(inputs, mean_only=not self.uncertain)
        else:
            respond = self.source.at(inputs)
        return lambda theta, own, gradient: respond(
            theta, own if own is not None and own.size else None, gradient
        )

    def noise_variances(self, hyper: Hyperparameters) -> Array:
        variances = self.variances + (hyper.noise**2).sum(1, keepdims=True)
        return variances / hyper.precisions if hyper.precisions.size else variances

    def __call__(
        self, theta: Array, values: Array, gradient: bool
    ) -> tuple[Array, tuple[Array, Array] | None]:
        """Log likelihoods and, if asked, their gradients by θ and by the hyperparameters."""
        hyper = self.split(values)
        moments = self._respond(theta, hyper.emulator, gradient)
        residuals, variances = self.output - moments.mean, self.noise_variances(hyper)
        by_values = np.zeros_like(values)
        by = self.split(by_values)
        if not self.dense:
            value, by_mean, by_variances = self._independent(residuals, variances)
            if not gradient:
                return value, None
            adjoint = by_error = None
        else:
            pull_discrepancy = None
            if self.discrepancy:
                covariance, pull_discrepancy = self._discrepancy_at(hyper.discrepancy, gradient)
            else:
                covariance = np.zeros((*residuals.shape, residuals.shape[1]))
            self.add_noise(covariance, hyper)
            anchored = self.anchor(covariance, hyper.emulator[:, :1]) if self.anchor else None
            if moments.covariance is not None:
                covariance += moments.covariance
            log_determinant = linalg.cholesky(covariance)
            whitened = linalg.solve(covariance, residuals[:, None])
            if anchored:
                log_determinant = anchored.mixed_with(log_determinant)
            value = linalg.gaussian_log_density(log_determinant, whitened)
            if not gradient:
                return value + moments.log_evidence, None
            weights = linalg.solve(covariance, whitened, transposed=True)
            power = 1 - ANCHORED_SHARE * bool(anchored)
            adjoint = by_error = linalg.gaussian_adjoint(covariance, weights, power)
            if anchored:
                by_rest, by.emulator[:, :1] = anchored.pullback()
                adjoint = adjoint + by_rest
            by_mean, by_variances = weights[:, 0], linalg.diagonal(adjoint)
            if pull_discrepancy:
                by.discrepancy[:] = pull_discrepancy(adjoint)

        if hyper.precisions.size:
            by_variances = by_variances / hyper.precisions
            by.precisions[:] = -by_variances * variances
            if self.correlations is not None and adjoint is not None:
                shared = linalg.symmetric(adjoint) * self._correlated_noise(hyper)
                by.precisions[:] -= shared.sum(2) / hyper.precisions
        by.noise[:] = 2 * hyper.noise * by_variances.sum(1, keepdims=True)
        by_theta, by_emulator = moments.pullback(by_mean, by_error if self.uncertain else None)
        if by_emulator is not None and by.emulator.size:
            by.emulator[:] += by_emulator
        return value + moments.log_evidence, (by_theta, by_values)

    def add_noise(self, covariance: Array, hyper: Hyperparameters) -> None:
        linalg.diagonal(covariance)[:] += self.noise_variances(hyper)
        if self.correlations is not None:
            covariance += self._correlated_noise(hyper)

    def _correlated_noise(self, hyper: Hyperparameters) -> Array:
        assert self.correlations is not None
        if not hyper.precisions.size:
            return self.correlations
        widening = hyper.precisions**-0.5
        return self.correlations * widening[:, None] * widening[:, :, None]

    def each_given_the_rest(self, residuals: Array, variances: Array) -> Array:
        """log p(y_i | the other y), where there is no Gaussian process."""
        if self._rotation is None:
            return self.log_terms(residuals**2 / variances, variances)
        eigenvalues, axes = self._rotation
        inverse = 1 / (variances - self.variances + eigenvalues)
        precision = inverse @ (axes**2).T
        return self.log_terms(
            ((residuals @ axes * inverse) @ axes.T) ** 2 / precision, 1 / precision
        )

    def log_terms(self, squares: Array, variances: Array) -> Array:
        """The log density of noise whose square, divided by its variance, is `squares`."""
        if self.dof is None:
            return -0.5 * (squares + np.log(2 * np.pi * variances))
        front = -special.betaln(self.dof / 2, 0.5) - 0.5 * np.log(self.dof * variances)
        return front - (self.dof + 1) / 2 * np.log1p(squares / self.dof)

    def _independent(self, residuals: Array, variances: Array) -> tuple[Array, Array, Array]:
        """The log density, and its gradients by the mean and by the variances."""
        if self._rotation is not None:
            eigenvalues, axes = self._rotation
            residuals, variances = residuals @ axes, variances - self.variances + eigenvalues
        squares = residuals**2 / variances
        weights = (1.0 if self.dof is None else (self.dof + 1) / (self.dof + squares)) / variances
        by_mean = weights * residuals
        if self._rotation is not None:
            by_mean = by_mean @ self._rotation[1].T
        value = self.log_terms(squares, variances).sum(1)
        return value, by_mean, 0.5 * (weights * squares - 1 / variances)
