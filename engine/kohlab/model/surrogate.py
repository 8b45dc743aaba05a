"""A cheap approximation of the posterior, which steers searches and proposals but never decides.

Nearly all of an emulator's cost lies in its variance and its factor. The surrogate keeps its mean
and freezes its covariance, which then counts as one more reported error. Over very many
observations, it also gives δ a low rank.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.mixture import Mixture, triangular
from kohlab.inference.target import Target
from kohlab.model.emulators.base import Emulator
from kohlab.model.gridded import Gridded
from kohlab.model.low_rank import LowRankLikelihood, low_rank_saving
from kohlab.model.posterior import Posterior

__all__ = ["frozen", "surrogate_for"]

_FREEZING_DRAWS = 16  # over which the emulator's covariance is averaged
_WORTHWHILE = 2e-4  # seconds of one exact evaluation
_LEAST_SAVING = 3.0


def surrogate_for(posterior: Posterior, modes: Mixture, tick: Callable[[], None]) -> Target | None:
    """Over all the unknowns. Those that freezing removes follow the best mode's normal."""
    cheap = frozen(posterior, modes.normal_draws(np.random.default_rng(0), _FREEZING_DRAWS))
    if cheap is None:
        return None
    seen, dimension = posterior.columns_of(cheap), len(posterior.unknowns)
    order = np.r_[seen, np.setdiff1d(np.arange(dimension), seen)]
    given_seen = np.linalg.inv(triangular(modes.scales[0][order]))[len(seen) :, np.argsort(order)]

    def log_density(scores: Array, gradient: bool) -> tuple[Array, Array | None]:
        values, slopes = cheap.log_density(scores[:, seen], gradient)
        whitened = (scores - modes.means[0]) @ given_seen.T
        gradients = -whitened @ given_seen
        if slopes is not None:
            gradients[:, seen] += slopes
        return values - 0.5 * np.vecdot(whitened, whitened), gradients

    return replace(cheap.target(tick), dimension=dimension, log_density=log_density)


def frozen(posterior: Posterior, anchors: Array) -> Posterior | None:
    """Freeze the covariance at its average over the normal scores `anchors`, if that pays."""
    dataset, exact = posterior.dataset, posterior.target().cost
    cheap = sum(each.frozen_cost - low_rank_saving(each) for each in posterior.likelihoods.values())
    unsuited = any(own.faint or isinstance(own, Gridded) for own in posterior.likelihoods.values())
    if unsuited or exact < max(_WORTHWHILE, _LEAST_SAVING * cheap):
        return None
    observables, draws = dict(dataset.observables), posterior.named(anchors)
    problem = dataset.problem.with_settings(scheme="modular", emulator_uncertainty=False)
    low_rank = {}
    for name, likelihood in posterior.likelihoods.items():
        source, observed = likelihood.source, likelihood.observed
        covariance = None
        if likelihood.uncertain and isinstance(source, Emulator):
            covariance = source.typical_error(observed.inputs, posterior.arguments(name, draws)[0])
        if low_rank_saving(likelihood):
            plain = replace(dataset, problem=problem)
            low_rank[name] = LowRankLikelihood(plain, name, source, covariance)
        elif covariance is not None:
            reported = observed.covariance
            covariance *= source.scale.width**2
            covariance += np.diag(observed.error**2) if reported is None else reported
            observed = replace(observed, covariance=covariance, error=np.diag(covariance) ** 0.5)
            observables[name] = replace(observables[name], observations=observed)
    surrogate = Posterior(
        replace(dataset, problem=problem, observables=observables), posterior.sources
    )
    surrogate.likelihoods |= low_rank
    return surrogate
