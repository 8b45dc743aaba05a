"""A cheap approximation of the posterior, which steers searches and proposals but never decides.

Nearly all of an emulator's cost lies in its variance and its factor. The guide keeps its mean and
freezes its covariance, which then counts as one more reported error. Over very many
observations, it also gives δ a low rank.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.target import Guide
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator
from kohlab.model.low_rank import LowRankLikelihood, low_rank_saving
from kohlab.model.posterior import Posterior

__all__ = ["guide_for"]

_WORTHWHILE = 2e-4  # seconds of one exact evaluation
_LEAST_SAVING = 3.0


def guide_for(posterior: Posterior, anchors: Array, tick: Callable[[], None]) -> Guide | None:
    """Freeze the covariance at its average over the normal scores `anchors`, if that pays."""
    dataset, exact = posterior.dataset, posterior.target().cost
    cheap = sum(each.frozen_cost - low_rank_saving(each) for each in posterior.likelihoods.values())
    if exact < max(_WORTHWHILE, _LEAST_SAVING * cheap):
        return None
    observables, draws = dict(dataset.observables), posterior.named(anchors)
    for name, likelihood in posterior.likelihoods.items():
        source, observed = likelihood.source, likelihood.observed
        if isinstance(source, Emulator) and likelihood.uncertain:
            respond, total = source.at(observed.inputs), np.zeros(1)
            for theta in posterior.arguments(name, draws)[0]:
                total = total + np.asarray(respond(theta[None], None, False).covariance)
            covariance = linalg.symmetric(total[0]) * source.scale.width**2 / len(anchors)
            reported = observed.covariance
            covariance += np.diag(observed.error**2) if reported is None else reported
            observed = replace(observed, covariance=covariance, error=np.diag(covariance) ** 0.5)
            observables[name] = replace(observables[name], observations=observed)
    problem = dataset.problem.with_settings(scheme="modular", emulator_uncertainty=False)
    frozen = Posterior(
        replace(dataset, problem=problem, observables=observables), posterior.sources
    )
    for name, likelihood in frozen.likelihoods.items():
        if low_rank_saving(likelihood):
            frozen.likelihoods[name] = LowRankLikelihood(
                frozen.dataset, name, likelihood.source, discrepancy=True, integrated=False
            )
    return Guide(frozen.target(tick), posterior.columns_of(frozen))
