"""The likelihood of one observable: y ~ N(Σ means, Σ covariances + noise), over its terms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.skew import Skew
from kohlab.data.types import Dataset
from kohlab.methods import BAYESIAN
from kohlab.model import linalg
from kohlab.model.anchor import ANCHORED_SHARE, Anchor
from kohlab.model.emulators.base import Emulator, mean_cost
from kohlab.model.faint import FaintPoints
from kohlab.model.limits import Limits
from kohlab.model.linearised import LinearisedEmulator
from kohlab.model.noise import CorrelatedErrors, Noise, shared_errors
from kohlab.model.normal import Normal
from kohlab.model.response import Moments, Source
from kohlab.model.site import Site
from kohlab.model.skewed import SkewedPoints
from kohlab.model.terms import SimulatorTerm, Term
from kohlab.priors.joint import columns_of, merged
from kohlab.problem.kinds import DISCREPANCIES

__all__ = ["Likelihood"]

_UNIT_DENSITY = 1 / (2 * np.pi)  # the variance at which a miss of 0 adds nothing


class Likelihood:
    """The variants are two switches: whether there is a δ, and whether the emulator is held.

    `values` [batch, unknowns] are always those of the noise and all the terms together.
    """

    def __init__(
        self, dataset: Dataset, name: str, source: Source, known: pd.DataFrame | None = None
    ) -> None:
        """`known` are the inputs at which processes are conditioned: by default those observed."""
        settings, data = dataset.problem.observables[name], dataset.observables[name]
        observed, fit, spread = data.observations, dataset.problem.fit, float(source.scale.width)
        self.name, self.source, self.observed = name, source, observed
        self.output = source.scale(observed.stand_in)
        self.anchor: Anchor | None = None
        self.is_measured = name not in dataset.predicted

        self.inferred = fit.scheme == "integrated" and isinstance(source, Emulator)
        # The classical methods fit the mean alone. χ² then predicts through its tangent.
        erring = isinstance(source, Emulator if fit.method in BAYESIAN else LinearisedEmulator)
        self.uncertain = erring and (self.inferred or fit.emulator_uncertainty)
        self.simulator = SimulatorTerm(source, random=self.uncertain, inferred=self.inferred)
        self.site, kind = Site(dataset, name, source), dataset.problem.discrepancy_of(name)
        self.biases: list[Term] = DISCREPANCIES[kind].build(settings, self.site)
        self.terms = [self.simulator, *self.biases]
        random = any(term.random for term in self.terms)
        noise = self.noise = Noise(self.site, beside_processes=random)
        # The stand-ins' own variances, without any error that the points share.
        own = noise.reported - (0 if observed.faint is None else observed.faint.shared / spread**2)
        self.faint = observed.faint and FaintPoints(observed.faint, self.output, own, source.scale)
        self.skewed: SkewedPoints | None = None
        if skew := observed.skew:
            self.skewed = SkewedPoints(Skew(skew.low / spread, skew.high / spread))
        self.limits = (
            None if observed.sides is None else Limits(name, observed.sides, latent=noise.dense)
        )
        self.systematics = (
            [shared_errors(self.site)] if observed.sources and fit.method in BAYESIAN else []
        )
        self.terms += self.systematics
        if noise.correlations is not None:
            self.terms.append(CorrelatedErrors(noise.correlations, noise.precisions))
        self.dense, self.known = noise.dense, observed.inputs if known is None else known
        self._responses = [
            term.at(self.known if self.is_at_known(term) else observed.inputs)
            for term in self.terms
        ]

        # Saved checkpoints have the unknowns in this order.
        later: list[Term | Limits] = [
            self.simulator,
            *self.systematics,
            *filter(None, [self.limits]),
        ]
        biases = (term.unknowns for term in self.biases)
        self.unknowns = merged(
            noise.scatter, *biases, noise.precisions, *(p.unknowns for p in later)
        )
        parts: list[Term | Noise | Limits] = [*self.terms, noise, *filter(None, [self.limits])]
        self.columns = {part: columns_of(part.unknowns, self.unknowns) for part in parts}

    def is_at_known(self, term: Term) -> bool:
        return True

    def own(self, part: Term | Noise | Limits, values: Array) -> Array:
        return values.take(self.columns[part], axis=1)

    def moments(self, theta: Array, values: Array, gradient: bool = False) -> list[Moments]:
        """Of each term, at the observed inputs."""
        pairs = zip(self.terms, self._responses, strict=True)
        return [respond(theta, self.own(term, values), gradient) for term, respond in pairs]

    def residuals(self, means: Iterable[Array], theta: Array, values: Array) -> Array:
        """From each term's mean at the `known` inputs."""
        return self.output - sum(means)

    def weighted(self, rows: Array, covariance: Array, values: Array) -> Array:
        """Rows [batch, count, n] times the inverse of a `covariance`, which is used up."""
        linalg.cholesky(covariance)
        return linalg.solve(covariance, linalg.solve(covariance, rows.copy()), transposed=True)

    def misses(self, simulated: Array) -> Array:
        """y − f for least squares. A faint point's is on the linear scale, in stand-in sds."""
        misses, faint = self.output - simulated, self.observed.faint
        if faint and self.faint:
            rows = self.faint.rows
            true = 10 ** np.minimum(self.source.scale.restore(simulated[:, rows]), 150)
            pulls = (faint.value[rows] - true) / faint.error[rows]
            misses[:, rows] = pulls * np.sqrt(self.faint.variances)
        if self.limits:  # one that is met is not missed
            misses *= self.limits.sides * misses <= 0
        return misses

    @property
    def correction(self) -> FaintPoints | SkewedPoints | None:
        """From normal stand-ins to the measurements' own errors."""
        return self.faint or self.skewed

    def conditioned(self, residuals: Array, covariance: Array, values: Array) -> tuple[Any, Array]:
        """The observations' normal, with any limits at their latent values, and its residuals."""
        if self.limits:
            scores = self.own(self.limits, values)
            residuals = self.limits.given_the_rest(covariance, residuals, scores).residuals
        return Normal(residuals, covariance), residuals

    def covariance(self, blocks: Iterable[Array | None], values: Array) -> Array:
        """K: the sum of some terms' lower triangles and the noise. It overwrites the first."""
        first, *rest = [block for block in blocks if block is not None] or [
            np.zeros((len(values), len(self.output), len(self.output)))
        ]
        total = np.require(first, requirements=["C", "W"])
        for block in rest:
            total += block
        linalg.diagonal(total)[:] += self.noise.variances(self.own(self.noise, values))
        return total

    def __call__(
        self, theta: Array, values: Array, gradient: bool
    ) -> tuple[Array, tuple[Array, Array] | None]:
        """Log likelihoods and, if asked, their gradients by θ and by `values`."""
        parts = self.moments(theta, values, gradient)
        residuals = self.output - sum(part.mean for part in parts)
        by_values, noise = np.zeros_like(values), self.own(self.noise, values)
        if self.dense:
            value, by_mean, adjoints = self._normal(residuals, parts, values, by_values, gradient)
        else:
            value, by_mean, by_values[:, self.columns[self.noise]] = self.noise.alone(
                residuals, noise
            )
            adjoints = [None] * len(parts)
            if correction := self.correction:
                precisions = 1 / self.noise.variances(noise)
                gains, by_weights, by_precisions = correction(residuals * precisions, precisions)
                by_variances = -(by_weights * residuals + by_precisions) * precisions**2
                by_values[:, self.columns[self.noise]] += self.noise.pullback(noise, by_variances)
                value, by_mean = value + gains.sum(1), by_mean - by_weights * precisions
        value += sum(part.log_evidence for part in parts)
        if not gradient:
            return value, None
        by_theta = np.zeros_like(theta)
        for term, part, adjoint in zip(self.terms, parts, adjoints, strict=True):
            self._pull(term, part, by_mean, adjoint, by_theta, by_values)
        return value, (by_theta, by_values)

    def _pull(
        self,
        term: Term,
        part: Moments,
        by_mean: Array,
        adjoint: Array | None,
        by_theta: Array,
        by_values: Array,
    ) -> None:
        """Add one term's part to the last two."""
        by_parameters, by_own = part.pullback(by_mean, adjoint if term.random else None)
        by_theta += by_parameters
        if by_own is not None and term.unknowns:
            by_values[:, self.columns[term]] += by_own

    def _normal(
        self,
        residuals: Array,
        parts: list[Moments],
        values: Array,
        by_values: Array,
        gradient: bool,
    ) -> tuple[Array, Array, list[Array | None]]:
        """The log density, and its gradients by the mean and by each term's covariance.

        Those by the noise's unknowns, and by τ through the anchor, go into `by_values`.
        """
        simulated, *biases = parts
        tau = self.columns[self.simulator][:1]
        covariance = self.covariance((bias.covariance for bias in biases), values)
        limits, correction, anchored = self.limits, self.correction, None
        if self.anchor:
            rest = limits.hidden(covariance, _UNIT_DENSITY) if limits else covariance
            anchored = self.anchor(rest, values[:, tau])
        if simulated.covariance is not None:
            covariance += simulated.covariance
        if limits:
            limited = limits.given_the_rest(covariance, residuals, self.own(limits, values))
            residuals, covariance = (
                residuals * limits.measured,
                limits.hidden(covariance, _UNIT_DENSITY),
            )
        normal = Normal(residuals, covariance)
        if anchored:
            normal.log_determinant = anchored.mixed_with(normal.log_determinant)
        value = normal.log_density() + (limited.log_probability if limits else 0.0)
        if correction:
            weights, inverse = normal.inverse()
            gains, by_weights, by_precisions = correction(weights, linalg.diagonal(inverse))
            value += gains.sum(1)
        if not gradient:
            return value, residuals, []
        by_mean, by_error = normal.adjoints(1 - ANCHORED_SHARE * bool(anchored))
        if correction:
            pulls = np.matvec(inverse, by_weights)
            by_mean, outer = by_mean - pulls, pulls[:, :, None] * weights[:, None]
            by_error -= (inverse * by_precisions[:, None]) @ inverse + (outer + outer.mT) / 2
        if limits:
            through_mean, through_error, by_values[:, self.columns[limits]] = limited.pullback()
            by_mean, by_error = by_mean + through_mean, limits.hidden(by_error) + through_error
        by_rest = by_error
        if anchored:
            through_anchor, by_values[:, tau] = anchored.pullback()
            by_rest = by_error + (limits.hidden(through_anchor) if limits else through_anchor)
        by_values[:, self.columns[self.noise]] = self.noise.pullback(
            self.own(self.noise, values), linalg.diagonal(by_rest)
        )
        return value, by_mean, [by_error, *[by_rest] * len(biases)]

    def simulate(self, theta: Array, values: Array, rng: np.random.Generator) -> Array:
        """Standardised observations [n], for one θ [1, parameters] and its `values`."""
        parts, noise = self.moments(theta, values), self.noise
        mean = np.sum([part.mean[0] for part in parts], axis=0)
        if self.dense or noise.correlations is not None:
            covariance = self.covariance((part.covariance for part in parts), values)
            factor = linalg.root(linalg.symmetric(covariance[0]))
            return mean + factor @ rng.standard_normal(factor.shape[1])
        misses = rng.normal(size=len(mean)) * noise.model.widenings(rng, mean.shape)
        return mean + misses * np.sqrt(noise.variances(self.own(noise, values))[0])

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
        own = self.own_cost(self.dense and bool(self.biases or self.noise.precisions))
        return own + mean_cost(source, count)

    @property
    def least_batch(self) -> int:
        if isinstance(self.source, Emulator) and self.uncertain and not self.inferred:
            return self.source.least_batch(len(self.known))
        return 1

    def own_cost(self, dense: bool) -> float:
        count, own = len(self.output), self.correction
        extra = linalg.seconds(dense * count**3, own.size) if own else 0.0
        if self.limits and dense:
            extra += linalg.seconds(count**3 / 3, count**2 + 30 * len(self.limits.rows), calls=3)
        return extra + self._normal_cost(dense)

    def _normal_cost(self, dense: bool) -> float:
        count = len(self.output)
        if dense:
            entries = count**2 * (0.8 if self.biases else 0.2)
            extra = sum(term.extra_cost(count) for term in self.biases)
            return linalg.seconds(count**3 / 3, entries, calls=3) + extra
        rotated = self.uncertain or self.noise.correlations is not None
        return linalg.seconds(4 * count**2 * rotated, count)
