"""How much a result owes to its emulators' error, from the model made linear about some draws."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kohlab.analysis.predictions import thinned
from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.composed import inner_of
from kohlab.model.emulators.base import Emulator
from kohlab.model.likelihood import Likelihood
from kohlab.model.means import SimulatorMean
from kohlab.model.posterior import Posterior
from kohlab.priors import quantile
from kohlab.priors.marginal import spread_of

__all__ = ["EmulatorWeight", "covariances_of", "weigh_emulators"]

_MOST_DRAWS = 64
_SECONDS = 0.02  # nominal, for one value of the density at each draw
_STEP = 1e-3  # of the way to the prior's median, which no bound is in
_PLACES = 24  # values of θ among the design points, at which an emulator's signal is measured
_MOST_INPUTS = 100


class EmulatorWeight(NamedTuple):
    shares: dict[str, float]  # of each parameter's variance, that exact simulators would remove
    explained: dict[str, float]  # of the variance that θ gives each observable's measured points


def weigh_emulators(posterior: Posterior, draws: Mapping[str, Array]) -> EmulatorWeight:
    cost = sum(own.own_cost(True) + own.cost for own in posterior.likelihoods.values())
    draws = thinned(draws, int(np.clip(_SECONDS / cost, 1, _MOST_DRAWS)))
    explained = {
        name: _explained(own, emulator, posterior.arguments(name, draws)[1])
        for name, own in posterior.likelihoods.items()
        if isinstance(emulator := inner_of(own.source), Emulator) and emulator.recipe.parameters
    }
    return EmulatorWeight(_shares(posterior, draws), explained)


def _shares(posterior: Posterior, draws: Mapping[str, Array]) -> dict[str, float]:
    free, given = posterior.parameters.free, posterior.dataset.parameters
    varied = [column for column, name in enumerate(free) if given[name].prior]
    if not varied:
        return {}
    points = np.column_stack([draws[name] for name in free])
    spreads = np.array([spread_of(given[free[column]]) for column in varied])
    towards = (
        np.array([quantile(given[free[column]], 0.5) for column in varied]) - points[:, varied]
    )
    steps = _STEP * np.where(np.abs(towards) > _STEP * spreads, towards, _STEP * spreads)
    # The information on θ in units of the priors' spreads: with the emulators' error, and without.
    information = np.tile(np.eye(len(varied)), (2, len(points), 1, 1))
    shifts = np.concatenate(
        [np.zeros((len(points), 1, len(free))), steps[..., None] * np.eye(len(free))[varied]], 1
    )
    nearby = (points[:, None] + shifts).reshape(-1, len(free))
    for name, likelihood in posterior.likelihoods.items():
        means = SimulatorMean(posterior, name)(nearby).reshape(*shifts.shape[:2], -1)
        slopes = np.nan_to_num(means[:, 1:] - means[:, :1]) * (spreads / steps)[..., None]
        theta, values = posterior.arguments(name, draws)
        for total, covariance in zip(
            information, covariances_of(likelihood, theta, values), strict=True
        ):
            total += likelihood.weighted(slopes, covariance, values) @ slopes.mT
    with_error, without = np.log(np.diagonal(np.linalg.pinv(information), 0, 2, 3)).mean(1)
    shares = np.clip(1 - np.exp(without - with_error), 0, 1)
    return {free[column]: float(share) for column, share in zip(varied, shares, strict=True)}


def covariances_of(likelihood: Likelihood, theta: Array, values: Array) -> Array:
    """Of the observations at each draw, with the emulator's error and without."""
    simulated, *biases = likelihood.moments(theta, values)
    without = likelihood.covariance((bias.covariance for bias in biases), values)
    error = 0.0 if simulated.covariance is None else simulated.covariance
    if simulated.covariance is None and isinstance(likelihood.source, Emulator):
        error = likelihood.source.typical_error(likelihood.known, theta)
    return np.array([without + np.asarray(error), without])


def _explained(likelihood: Likelihood, emulator: Emulator, values: Array) -> float:
    """Points count by the precision of their measurements."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(likelihood.output))[:_MOST_INPUTS]
    theta = np.column_stack([rng.choice(axis, _PLACES) for axis in emulator.simulations.design.T])
    moments = emulator.at(
        likelihood.observed.inputs[emulator.simulations.inputs.columns].iloc[rows]
    )(theta, None, False)
    assert moments.covariance is not None
    noise = likelihood.noise
    weights = 1 / np.median(noise.variances(likelihood.own(noise, values)), 0)[rows]
    signal, error = moments.mean.var(0), linalg.diagonal(moments.covariance).mean(0)
    return float(signal @ weights / ((signal + error) @ weights))
