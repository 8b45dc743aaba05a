"""A run's draws, and what they become under another model: reweighted, or else fitted anew."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kohlab.analysis.predictions import at_measurements, thinned
from kohlab.arrays import Array
from kohlab.inference.diagnostics import smooth_weights
from kohlab.inference.mixture import softmax
from kohlab.inference.proposals import Proposals
from kohlab.inference.quick import quick_fit
from kohlab.inference.state import Goal
from kohlab.inference.weighted import Weighted, weigh
from kohlab.model.evidence import Estimate, log_evidence, log_units
from kohlab.model.posterior import Posterior
from kohlab.model.starts import first_look
from kohlab.model.surrogate import surrogate_for

__all__ = ["Found", "Sample"]

_WORK, _DRAWS = 0.4, (500, 4000)  # nominal seconds of one reweighting, and its draws
_FIRST_DRAWS = 180  # which show whether more are worth weighing
_LEAST_EFFICIENCY = 0.35  # effective draws for each one, below which a wider sd comes out too small
_EXACT_ENOUGH = 0.02  # the error that uneven weights add to a shift, in sds
_REFIT_WORK, _EFFECTIVE = 0.05, (150, 1000)  # the nominal seconds of a refit's effective draws
_ANCHORS = 32
_EVIDENCE_WORK = 0.2
_MOST_POINTS, _INFLUENTIAL = 3, 0.25  # and the shift, in sds, for which a second one is left out


class Found(NamedTuple):
    draws: dict[str, Array]  # of the parameters
    weights: Array | None
    how: str  # "reweighted", "refitted" or "not converged"
    log_evidence: float  # NaN where there is none


def _idle() -> None: ...


class Sample:
    def __init__(
        self, posterior: Posterior, draws: Mapping[str, Array], evidence: float | None
    ) -> None:
        self.posterior, self._evidence = posterior, evidence
        self._seed, target = posterior.dataset.problem.fit.seed, posterior.target()
        draws = thinned(draws, int(np.clip(_WORK / target.cost, *_DRAWS)))
        order = np.random.default_rng(0).permutation(len(next(iter(draws.values()))))
        self.draws = {name: own[order] for name, own in draws.items()}
        self._scores, self._log_slopes = self._placed(posterior)
        if posterior.needs_anchor:
            posterior.anchor_at(self._scores[:_ANCHORS])
        self._values = target.values(self._scores)

    def under(self, other: Posterior, *, with_evidence: bool) -> Found:
        return self._reweighted(other, with_evidence) or self._refitted(other, with_evidence)

    def influential_points(self) -> list[tuple[str, int]]:
        """Those whose weights move a parameter most."""
        shifts, free = dict[tuple[str, int], float](), self.posterior.parameters.free
        for name, own in self.posterior.likelihoods.items():
            if len(own.output) > 1:
                draws = thinned(self.draws, _FIRST_DRAWS)
                predictive = at_measurements(self.posterior, name, draws, _FIRST_DRAWS)
                theta = np.array([thinned(draws, len(predictive.pulls))[key] for key in free]).T
                weights = softmax(predictive.log_weights[:, : len(own.output)].T)
                moves = np.abs(weights @ theta - theta.mean(0)) / theta.std(0)
                shifts |= {(name, row): move for row, move in enumerate(moves.max(1))}
        worst = sorted(shifts, key=lambda point: -shifts[point])[:_MOST_POINTS]
        return worst[:1] + [point for point in worst[1:] if shifts[point] > _INFLUENTIAL]

    def _placed(self, posterior: Posterior) -> tuple[Array, Array]:
        """The draws as its scores. Unknowns that are new or constant come from their priors."""
        scores, log_slopes = posterior.scores_of(self.draws)
        new = np.isnan(scores)
        scores[new] = np.random.default_rng(1).standard_normal(new.sum())
        return scores, np.where(new, np.nan, log_slopes)

    def _reweighted(self, other: Posterior, with_evidence: bool) -> Found | None:
        base = self.posterior
        for name, own in other.likelihoods.items():
            if len(own.output) == len(base.likelihoods[name].output):
                own.anchor = base.likelihoods[name].anchor
        scores, log_slopes = self._placed(other)
        usable = np.isfinite(scores).all(1)
        if not usable.any():
            return None
        if any(own.anchor is None for own in other.likelihoods.values()) and other.needs_anchor:
            other.anchor_at(scores[usable][:_ANCHORS])
        # Both densities are taken over the values that they share, given the rest.
        names = [[unknown.name for unknown in each.unknowns] for each in (base, other)]
        shared = np.isin(names[0], names[1])
        before = self._values - _given(self._scores, np.where(shared, self._log_slopes, np.nan))
        target, offsets = other.target(), _given(scores, log_slopes) + before
        values = np.full(len(scores), -np.inf)
        for end in sorted({min(_FIRST_DRAWS * 3**power, len(scores)) for power in range(5)}):
            rows = np.flatnonzero((usable & np.isinf(values))[:end])
            values[rows] = target.values(scores[rows])
            log_weights = np.where(usable, values - offsets, -np.inf)
            weighted = Weighted(Proposals(scores[:end], values[:end], log_weights[:end]))
            if weighted.efficiency < _LEAST_EFFICIENCY:
                return None
            if weighted.error < _EXACT_ENOUGH:
                break
        if not weighted.reliable:
            return None
        evidence = np.nan
        if with_evidence and self._evidence is not None:
            own_share = log_evidence(other, weighted, Estimate(0.0), _idle)
            evidence = self._evidence + own_share.value - self._unanchoring
        draws = {name: self.draws[name][:end] for name in other.parameters.free}
        return Found(
            draws, smooth_weights(weighted.proposals.log_weights)[0], "reweighted", evidence
        )

    def _refitted(self, other: Posterior, with_evidence: bool) -> Found:
        other = other.without_anchor()
        peaks, _, saturated, outposts = first_look(other, self._seed)
        target = replace(other.target(), surrogate=surrogate_for(other, peaks, _idle))
        free = other.parameters.free
        goal = Goal(
            len(free),
            int(np.clip(_REFIT_WORK / target.cost, *_EFFECTIVE)),
            self._seed,
            other.prior.values,
        )
        state = quick_fit(target, peaks, outposts, goal)
        report, evidence = other.confined(state.report(goal)), np.nan
        if with_evidence and saturated and report.converged:
            weighted = weigh(target, state, goal, _EVIDENCE_WORK, report.proposals)
            found = log_evidence(other, weighted, self._units, _idle)
            evidence = found.value if found.trusted else np.nan
        draws = other.named(report.draws)
        how = "refitted" if report.converged else "not converged"
        return Found({name: draws[name].ravel() for name in free}, None, how, evidence)

    @cached_property
    def _units(self) -> Estimate:
        return log_units(self.posterior, self._seed, _idle)

    @cached_property
    def _unanchoring(self) -> float:
        even = Weighted(Proposals(self._scores, self._values, np.zeros(len(self._values))))
        return log_evidence(self.posterior, even, Estimate(0.0), _idle).value


def _given(scores: Array, log_slopes: Array) -> Array:
    """What a log density over scores loses as one over values. Where a slope is NaN, that unknown
    is not shared, and it loses its prior."""
    priors = -0.5 * (scores**2 + np.log(2 * np.pi))
    return np.where(np.isnan(log_slopes), priors, log_slopes).sum(1)
