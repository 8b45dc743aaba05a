"""The errors of one observable: those reported, their correlations, and a fitted scatter σ."""

from copy import copy
from functools import cached_property

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.faint import UNSEEN_VARIANCE
from kohlab.model.noise_models import NoiseModel
from kohlab.model.response import Bordered, Moments, Response
from kohlab.model.site import Site
from kohlab.model.terms import Border, Linear, Term
from kohlab.priors import families
from kohlab.priors.joint import Unknown
from kohlab.problem.kinds import NOISES

__all__ = ["CorrelatedErrors", "Noise", "shared_errors"]

_LEAST_VARIANCE = 1e-12  # of a standardised measurement that reports no error
_STANDARD = families.normal(0, 1)
_ROUNDING = 1e-15  # of the largest eigenvalue
_SILENT = 1e6  # and of one that is left out


class Noise:
    """Its methods take `own` [batch, unknowns]: any σ of each kind, and any precisions.

    Under heavy tails, each variance is divided by its own precision. Those can be integrated out
    only where the measurements are independent.
    """

    def __init__(self, site: Site, *, beside_processes: bool) -> None:
        settings, observed, spread = site.settings, site.data.observations, site.spread
        self._site, self._kinds = site, site.kinds.of(observed.inputs)
        self.reported = self.reported_variances(observed.error, observed.inputs)
        if faint := observed.faint:
            own = np.minimum(
                self.reported_variances(faint.stand_in_sd, observed.inputs), UNSEEN_VARIANCE
            )
            self.reported = own + faint.shared / spread**2
        self.correlations = None  # the reported covariance, less its diagonal
        if observed.covariance is not None:
            self.correlations = observed.covariance / spread**2
            np.fill_diagonal(self.correlations, 0.0)
        self.model: NoiseModel = NOISES[settings.noise].build(settings)
        precision = self.model.precision
        self.sides = observed.sides
        special_points = observed.faint or observed.skew or self.sides is not None
        awkward = precision is not None or bool(special_points) or len(site.kinds) > 1
        self.dense = beside_processes or (self.correlations is not None and awkward)

        self.scatter = site.sds("noise_sd") * settings.extra_noise
        self._shares = self._shares_at(observed.inputs)
        self._every_share = self._shares * np.ones(len(self.reported))
        self.precisions = []
        if precision and self.dense:
            points = range(1, len(self.reported) + 1)
            self.precisions = [
                Unknown(f"{site.name}.precision.{point}", precision) for point in points
            ]
        self.unknowns = self.scatter + self.precisions

    def leaving_out(self, point: int) -> tuple[Noise, float]:
        """Without one measurement's say, and the log density that it then always has."""
        other = copy(self)
        vars(other).pop("_rotation", None)
        other.reported = self.reported.copy()
        other.reported[point] = variance = _SILENT * max(1.0, self.reported[point])
        if self.sides is not None and self.sides[point]:
            return other, float(np.log(0.5))
        return other, float(self.log_terms(np.zeros(()), np.array(variance)))

    def reported_variances(self, errors: Array, inputs: pd.DataFrame) -> Array:
        least = _LEAST_VARIANCE * self._site.spreading(inputs).sum(0) ** 2
        return np.where(errors > 0, (errors / self._site.spread) ** 2, least)

    def typical_variances(self, inputs: pd.DataFrame) -> Array:
        """What a new measurement is taken to report: the median of its kind."""
        return (
            pd.Series(self.reported)
            .groupby(self._kinds)
            .median()
            .to_numpy()[self._site.kinds.of(inputs)]
        )

    def scatter_variance(self, own: Array, inputs: pd.DataFrame | None = None) -> Array:
        """σ², [batch, n] or [batch, 1], by default at the observed inputs."""
        shares = self._shares if inputs is None else self._shares_at(inputs)
        return own[:, : len(self.scatter)] ** 2 @ shares

    def _shares_at(self, inputs: pd.DataFrame) -> Array:
        if len(self.scatter) < 2:
            return np.ones((len(self.scatter), 1))
        return self._site.spreading(inputs) ** 2

    def variances(self, own: Array) -> Array:
        variances = self.reported + self.scatter_variance(own)
        return variances / own[:, len(self.scatter) :] if self.precisions else variances

    def pullback(self, own: Array, by_variances: Array) -> Array:
        by_own, first = np.empty_like(own), len(self.scatter)
        if self.precisions:
            by_variances = by_variances / own[:, first:]
            by_own[:, first:] = -by_variances * self.variances(own)
        by_own[:, :first] = 2 * own[:, :first] * np.vecdot(by_variances[:, None], self._every_share)
        return by_own

    def alone(self, residuals: Array, own: Array) -> tuple[Array, Array, Array]:
        """Where it is not dense: the log density, and its gradients by the mean and by `own`."""
        variances = self.variances(own)
        if self.correlations is not None:
            eigenvalues, axes = self._rotation
            residuals, variances = residuals @ axes, self.scatter_variance(own) + eigenvalues
        squares = residuals**2 / variances
        weights = self.model.weights(squares) / variances
        by_mean = weights * residuals
        if self.correlations is not None:
            by_mean = by_mean @ axes.T
        terms, by_variances = (
            self.log_terms(squares, variances),
            (weights * squares - 1 / variances) / 2,
        )
        if self.sides is not None:
            rows, sds = np.flatnonzero(self.sides), np.sqrt(variances)
            reach = (self.sides * residuals / sds)[:, rows]
            terms[:, rows], slopes = self.model.log_cdf(reach)
            by_mean[:, rows] = -self.sides[rows] * slopes / sds[:, rows]
            by_variances[:, rows] = -slopes * reach / (2 * variances[:, rows])
        return terms.sum(1), by_mean, self.pullback(own, by_variances)

    def each_given_the_rest(self, residuals: Array, own: Array) -> tuple[Array, Array]:
        """Where it is not dense: each y's miss from what the others predict, and its variance."""
        if self.correlations is None:
            return residuals, self.variances(own)
        eigenvalues, axes = self._rotation
        inverse = 1 / (self.scatter_variance(own) + eigenvalues)
        precision = inverse @ (axes**2).T
        return (residuals @ axes * inverse) @ axes.T / precision, 1 / precision

    def log_terms(self, squares: Array, variances: Array) -> Array:
        """The log density of noise whose square, divided by its variance, is `squares`."""
        return self.model.log_density(squares) - 0.5 * np.log(variances)

    @cached_property
    def _rotation(self) -> tuple[Array, Array]:
        """In the eigenbasis of a covariance that never changes, measurements are independent."""
        assert self.correlations is not None
        variances, axes = np.linalg.eigh(self.correlations + np.diag(self.reported))
        return np.maximum(variances, _ROUNDING * variances[-1]), axes


def shared_errors(site: Site) -> Term:
    """Each source of error that observables may share is an unknown, in its own sds."""
    sources = site.data.observations.sources
    shifts = np.array([*sources.values()]) / site.spread
    unknowns = [Unknown(f"systematic.{name}", _STANDARD) for name in sources]
    # It belongs to the measurements that were made, which come first among any inputs.
    return Linear(
        lambda inputs: np.pad(shifts, [(0, 0), (0, len(inputs) - shifts.shape[1])]), unknowns
    )


class CorrelatedErrors(Term):
    """What the reported covariance adds to the noise's variances, widened as they are.

    It belongs to the measurements that were made, so at any inputs it gives just their block.
    """

    random = True

    def __init__(self, correlations: Array, precisions: list[Unknown]) -> None:
        self._correlations, self.unknowns = correlations, precisions

    def at(self, inputs: pd.DataFrame) -> Response:
        def moments(theta: Array, own: Array | None, gradient: bool) -> Moments:
            assert own is not None
            matrix = self._matrix(own)

            def pullback(_: Array, adjoint: Array | None) -> tuple[Array, Array | None]:
                if adjoint is None or not self.unknowns:
                    return np.zeros_like(theta), None
                return np.zeros_like(theta), -(linalg.symmetric(adjoint) * matrix).sum(2) / own

            return Moments(np.zeros((len(theta), len(inputs))), matrix, pullback)

        return moments

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Border:
        return lambda theta, own: Bordered(
            zero := np.zeros((len(theta), len(inputs))), zero, self._matrix(own)
        )

    def _matrix(self, own: Array) -> Array:
        matrix = self._correlations
        if self.unknowns:
            matrix = matrix / np.sqrt(own[:, None] * own[:, :, None])
        return np.broadcast_to(matrix, (len(own), *self._correlations.shape))
