"""The evidence p(y | z): the density of the measurements in their own units, given the
simulations, under a prior that is normalised after its constraints."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from kohlab.arrays import Array
from kohlab.inference.laplace import Laplace
from kohlab.inference.mixture import Mixture
from kohlab.inference.modes import laplace_scale
from kohlab.inference.state import Goal
from kohlab.inference.weighted import MOST_ERROR, Weighted, weigh
from kohlab.model.emulators.base import Emulator
from kohlab.model.posterior import Posterior
from kohlab.model.training import evidence_target
from kohlab.priors.parameters import Parameters

__all__ = ["Estimate", "log_evidence", "log_units"]

_LEAST_COST = 1e-4  # nominal seconds, so that a cheap process may refit its proposal
Tick = Callable[[], None]

_BLOCK, _MOST_BLOCKS, _ALLOWED = 2**14, 2**8, 2000  # points of the prior, until so many are allowed
_EMULATOR_VALUES = 1500  # of one process's evidence, at most
_UNANCHORED_DRAWS = 100  # at which the anchor's effect is taken out, which varies little


class Estimate(NamedTuple):
    value: float
    error: float = 0.0  # infinite where it cannot be trusted

    @classmethod
    def of(cls, weighted: Weighted) -> Estimate:
        return cls(weighted.log_integral, weighted.error if weighted.reliable else np.inf)

    @property
    def trusted(self) -> bool:
        return bool(self.error <= MOST_ERROR and np.isfinite(self.value))

    def plus(self, other: Estimate, sign: int = 1) -> Estimate:
        return Estimate(self.value + sign * other.value, float(np.hypot(self.error, other.error)))


def log_units(posterior: Posterior, seed: int, tick: Tick) -> Estimate:
    """What the log density must gain for its integral to be the evidence."""
    total = Estimate(0.0).plus(_allowed_share(posterior.parameters, seed), -1)
    for name, own in posterior.likelihoods.items():
        slopes = np.full(len(own.output), np.log(own.source.scale.width))
        if posterior.dataset.problem.observables[name].transform == "log10":
            slopes += own.observed.output * np.log(10) + np.log(np.log(10))
        if own.faint:  # whose densities are in the user's units already
            slopes[own.faint.rows] = 0.0
        if own.limits:  # whose probabilities have none
            slopes[own.limits.rows] = 0.0
        total = total.plus(Estimate(float(slopes.sum())), -1)
        if own.inferred and isinstance(own.source, Emulator):
            total = total.plus(_of_simulations(own.source, seed, tick), -1)
    return total


def log_evidence(posterior: Posterior, weighted: Weighted, units: Estimate, tick: Tick) -> Estimate:
    """An anchored likelihood is no density, so the anchor is taken out again."""
    total = Estimate.of(weighted).plus(units)
    if not posterior.needs_anchor or not total.trusted:
        return total
    rows = weighted.rows(_UNANCHORED_DRAWS, np.random.default_rng(0))
    points, values, _ = (column[rows] for column in weighted.proposals)
    gains: Array = posterior.without_anchor().target(tick).values(points) - values
    ratios = np.exp(gains - gains.max())
    error = ratios.std() / ratios.mean() / np.sqrt(len(rows))
    return total.plus(Estimate(float(gains.max() + np.log(ratios.mean())), float(error)))


def _allowed_share(parameters: Parameters, seed: int) -> Estimate:
    if not parameters.constraints or not parameters.free:
        return Estimate(0.0)
    sobol, allowed = qmc.Sobol(len(parameters.free), rng=np.random.default_rng([seed, 9])), 0
    while allowed < _ALLOWED and sobol.num_generated < _BLOCK * _MOST_BLOCKS:
        allowed += int(parameters.allowed(parameters.from_cube(sobol.random(_BLOCK))).sum())
    share = max(allowed, 1) / sobol.num_generated
    return Estimate(float(np.log(share)), float(np.sqrt((1 - share) / max(allowed, 1))))


def _of_simulations(emulator: Emulator, seed: int, tick: Tick) -> Estimate:
    """p(z), with each process's hyperparameters integrated out."""
    parts, total = len(emulator.outputs), Estimate(0.0)
    unknowns = emulator.unknowns[: len(emulator.unknowns) // parts]
    for part, top in enumerate(emulator.scores.reshape(parts, -1)):
        target = evidence_target(
            emulator.process.part(part), emulator.outputs[part], unknowns, tick
        )
        normal = Laplace(mixture=Mixture(np.ones(1), top[None], laplace_scale(target, top)[None]))
        weighted = weigh(
            target,
            normal,
            Goal(len(top), seed=seed),
            _EMULATOR_VALUES * max(target.cost, _LEAST_COST),
        )
        total = total.plus(Estimate.of(weighted))
    return total
