"""The whole model: shared parameters, one likelihood for each observable, and constraints."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.data.types import Dataset
from kohlab.inference.state import Report
from kohlab.inference.target import Target
from kohlab.model.anchor import Anchor
from kohlab.model.emulators.base import Emulator
from kohlab.model.gridded import likelihood_of
from kohlab.model.likelihood import Likelihood
from kohlab.model.response import Source
from kohlab.priors import NormalMap
from kohlab.priors.joint import JointPrior, columns_of, merged
from kohlab.priors.parameters import Parameters

__all__ = ["Posterior"]

# Nominal seconds.
_VALUE = 1e-6  # of the priors
_LONGEST_BATCH = 0.03  # more large covariances at once would gain nothing, and fill the memory


class Posterior:
    """Unknowns are the free parameters, then each observable's hyperparameters."""

    def __init__(self, dataset: Dataset, sources: Mapping[str, Source]) -> None:
        self.dataset, self.sources = dataset, sources
        self.parameters = Parameters(dataset.parameters, dataset.problem.constraints)
        self.unknowns = list(self.parameters.unknowns)
        self.likelihoods: dict[str, Likelihood] = {}
        self._columns: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for name, data in dataset.observables.items():
            likelihood = self.likelihoods[name] = likelihood_of(dataset, name, sources[name])
            # A term may have a parameter among its own unknowns.
            self.unknowns = merged(self.unknowns, likelihood.unknowns, self.parameters.unknowns)
            own = columns_of(likelihood.unknowns, self.unknowns)
            self._columns[name] = self.parameters.columns(data.parameters), own
        # Unknowns that are never shown.
        self.latent = {u.name for own in self.likelihoods.values() for u in own.noise.precisions}
        self.latent |= {
            u.name for o in self.likelihoods.values() if o.limits for u in o.limits.unknowns
        }
        self.prior = JointPrior(self.unknowns)
        self._units = np.array([unknown.unit for unknown in self.unknowns])

    def target(self, tick: Callable[[], None] = lambda: None) -> Target:
        cost = (
            _VALUE
            + self.prior.cost
            + sum(likelihood.cost for likelihood in self.likelihoods.values())
        )
        batch = max(likelihood.least_batch for likelihood in self.likelihoods.values())
        batch = min(batch, max(1, int(_LONGEST_BATCH / cost)))
        return Target(len(self.unknowns), self.log_density, cost, tick, batch)

    @property
    def needs_anchor(self) -> bool:
        return bool(self._measured)

    def anchor_at(self, scores: Array) -> None:
        """Anchor each measured emulator error at its mean over some draws of the posterior."""
        for name, emulator in self._measured.items():
            own, theta = self.likelihoods[name], self.arguments(name, self.named(scores))[0]
            floor, whole = (emulator.typical_error(own.known, theta, scale) for scale in (0.0, 1.0))
            if own.limits:
                floor, whole = own.limits.hidden(floor), own.limits.hidden(whole)
            own.anchor = Anchor(whole - floor, floor)

    def without_anchor(self) -> Posterior:
        other = self._copy()
        for own in other.likelihoods.values():
            own.anchor = None
        return other

    def leaving_out(self, name: str, point: int) -> tuple[Posterior, float]:
        """With one observation's error so large that it says nothing, and its log density then."""
        other = self._copy()
        own = other.likelihoods[name]
        noise, constant = own.noise.leaving_out(point)
        own.columns, own.noise = own.columns | {noise: own.columns[own.noise]}, noise
        own.faint = own.faint and own.faint.leaving_out(point)
        own.skewed = own.skewed and own.skewed.leaving_out(point)
        return other, constant

    def with_priors(self, priors: Mapping[str, NormalMap]) -> Posterior:
        """With other priors for some unknowns, in the engine's units."""
        other = self._copy()
        other.unknowns = [replace(u, prior=priors.get(u.name, u.prior)) for u in self.unknowns]
        other.prior = JointPrior(other.unknowns)
        return other

    def _copy(self) -> Posterior:
        other = copy(self)
        other.likelihoods = {name: copy(own) for name, own in self.likelihoods.items()}
        return other

    @property
    def _measured(self) -> dict[str, Emulator]:
        return {
            name: own.source
            for name, own in self.likelihoods.items()
            if own.uncertain and isinstance(own.source, Emulator) and own.source.measured
        }

    def columns_of(self, other: Posterior) -> np.ndarray:
        """Where the unknowns of a simpler variant are among these."""
        return columns_of(other.unknowns, self.unknowns)

    def log_density(self, scores: Array, gradient: bool) -> tuple[Array, Array | None]:
        """Of the standardised data and the unknowns' normal scores [batch, unknowns]."""
        values, pullback = self.prior(scores)
        theta = self._theta(values)
        total = -0.5 * (np.vecdot(scores, scores) + scores.shape[1] * np.log(2 * np.pi))
        by_theta, by_values = np.zeros_like(theta), np.zeros_like(values)
        for name, likelihood in self.likelihoods.items():
            used, own = self._columns[name]
            value, by = likelihood(theta[:, used], values[:, own], gradient)
            total += value
            if by:
                by_theta[:, used] += by[0]
                by_values[:, own] += by[1]
        total[~self._allowed(values)] = -np.inf
        by_values[:, : len(self.parameters.free)] += by_theta[:, self.parameters.free_columns]
        return total, pullback(by_values) - scores if gradient else None

    def confined(self, report: Report) -> Report:
        """Without the draws that break a constraint, or for which a simulator has no number."""
        if not report.approximate:
            return report
        with np.errstate(all="ignore"):
            values = self.prior.values(report.draws[0])
            theta, kept = self._theta(values), self._allowed(values)
            for name, likelihood in self.likelihoods.items():
                if not isinstance(likelihood.source, Emulator):
                    respond = likelihood.simulator.at(likelihood.observed.inputs)
                    kept &= np.isfinite(
                        respond(theta[:, self._columns[name][0]], None, False).mean
                    ).all(1)
        return replace(report, draws=report.draws[:, kept]) if kept.any() else report

    def named(self, scores: Array) -> dict[str, Array]:
        """Each unknown in the user's units, shaped like `scores` less its last axis."""
        values = self.prior.values(scores.reshape(-1, len(self.unknowns))) * self._units
        return {
            unknown.name: column.reshape(scores.shape[:-1])
            for unknown, column in zip(self.unknowns, values.T, strict=True)
        }

    def scores_of(self, draws: Mapping[str, Array]) -> tuple[Array, Array]:
        """The inverse of `named`, [draws, unknowns], and the log of each value's slope there.

        An unknown that `draws` lacks has the score NaN.
        """
        missing = np.full(next(iter(draws.values())).size, np.nan)
        values = np.column_stack([draws.get(u.name, missing).ravel() for u in self.unknowns])
        scores, slopes = self.prior.inverse(values / self._units)
        return scores, np.log(np.where(slopes > 0, slopes * self._units, 1.0))

    def arguments(self, name: str, draws: Mapping[str, Array]) -> tuple[Array, Array]:
        """θ and the hyperparameters that one likelihood takes, from named draws.

        An observable that is only predicted has had no fit, so its own come from their priors.
        """
        if name in self.dataset.predicted:
            shape = next(iter(draws.values())).size, len(self.unknowns)
            draws = {**self.named(np.random.default_rng(0).standard_normal(shape)), **draws}
        values = np.column_stack([draws[u.name].ravel() for u in self.unknowns]) / self._units
        used, own = self._columns[name]
        return self._theta(values)[:, used], values[:, own]

    def _theta(self, values: Array) -> Array:
        return self.parameters.complete(values[:, : len(self.parameters.free)])

    def _allowed(self, values: Array) -> np.ndarray:
        return self.parameters.allowed(values[:, : len(self.parameters.free)])
