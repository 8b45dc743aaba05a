"""A run's posterior under other priors, at once, by importance weights on its draws."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.inference.mixture import resample
from kohlab.inference.proposals import Proposals
from kohlab.inference.weighted import Weighted
from kohlab.priors.families import log_normal_density
from kohlab.priors.joint import JointPrior
from kohlab.priors.parameters import Parameters
from kohlab.problem.schema import Parameter

__all__ = ["reweighted"]

_CLEAR = 1.0  # sds between the draws and a bound that is lifted, or the posterior may go on past it
_LEAST_EFFICIENCY = 0.2  # effective draws for each one, since a chain's draws are not independent


def reweighted(
    draws: pd.DataFrame, before: Mapping[str, Parameter], after: Mapping[str, Parameter]
) -> pd.DataFrame | None:
    """Draws under the independent priors `after`, or None where that would not be reliable."""
    log_weights = np.zeros(len(draws))
    for name, new in after.items():
        if not (new.prior and before[name].prior):
            return None
        old, values = before[name], draws[name].to_numpy(float)
        (low, high), margin = old.support, _CLEAR * values.std()
        lifted = new.support[0] < low, new.support[1] > high
        if np.any(lifted, where=[values.min() < low + margin, values.max() > high - margin]):
            return None
        with np.errstate(invalid="ignore"):
            log_weights += _log_prior(new, values) - _log_prior(old, values)
    log_weights[~np.isfinite(log_weights)] = -np.inf
    weighted = Weighted(Proposals(draws.index.to_numpy(), log_weights, log_weights))
    if weighted.efficiency < _LEAST_EFFICIENCY or not weighted.reliable:
        return None
    weights = np.exp(log_weights - log_weights.max())
    return draws.iloc[resample(np.random.default_rng(0), weights, len(draws))]


def _log_prior(parameter: Parameter, values: Array) -> Array:
    scores, slopes = JointPrior(Parameters({"": parameter}, []).unknowns).inverse(values[:, None])
    with np.errstate(all="ignore"):
        return (log_normal_density(scores) - np.log(slopes))[:, 0]
