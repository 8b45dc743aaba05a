"""The groups that ArviZ needs of the fitted points: on the fitted scale, as one chain."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np

from kohlab.arrays import Array
from kohlab.model.likelihood import Likelihood
from kohlab.model.posterior import Posterior
from kohlab.model.prediction import Predictive

__all__ = ["Groups", "arviz_groups"]

Groups = dict[str, dict[str, Array]]  # by group and observable


def arviz_groups(posterior: Posterior, predictives: Mapping[str, Predictive]) -> Groups:
    """A group has one number of draws, so each observable is thinned to the fewest."""
    groups: Groups = {}
    for name, whole in predictives.items():
        likelihood, count = (
            posterior.likelihoods[name],
            min(len(p.pulls) for p in predictives.values()),
        )
        rows, size = np.linspace(0, len(whole.pulls) - 1, count).astype(int), len(likelihood.output)
        own = Predictive(*(getattr(whole, field.name)[rows, :size] for field in fields(Predictive)))
        for group, values in _of_one(likelihood, own).items():
            groups.setdefault(group, {})[name] = values
    return groups


def _of_one(likelihood: Likelihood, own: Predictive) -> dict[str, Array]:
    scale, noise, rng = likelihood.source.scale, likelihood.noise, np.random.default_rng(0)
    variances = noise.reported + own.extra_variance
    unknown = own.process_variance * variances / (own.process_variance + variances)
    variances = unknown + variances * noise.model.widenings(rng, variances.shape) ** 2
    drawn = rng.normal(own.simulator_mean + own.discrepancy_mean, np.sqrt(variances))
    return {
        "observed_data": likelihood.observed.output,
        "posterior_predictive": scale.restore(drawn)[None],
        "log_likelihood": -(own.log_weights + np.log(scale.width))[None],
    }
