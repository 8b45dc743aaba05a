"""The prior of one number, as the problem gives it."""

from typing import Any

import numpy as np
from scipy import special

from kohlab.arrays import Array
from kohlab.priors.families import NormalMap, log_normal_density
from kohlab.problem.kinds import PRIORS
from kohlab.problem.schema import Parameter, Prior

__all__ = ["density_curve", "normal_map", "quantile", "spread_of"]


def normal_map(prior: Prior) -> NormalMap:
    """The map that turns a standard normal into `prior`."""
    assert prior.prior is not None
    return getattr(prior, "marginal", None) or PRIORS[prior.prior].build(prior)


def quantile(prior: Prior, probability: Any) -> Array:
    return normal_map(prior)(special.ndtri(np.asarray(probability, dtype=float)))[0]


def spread_of(parameter: Parameter) -> float:
    """The size of a notable change in a parameter."""
    if parameter.prior:
        return float(np.ptp(quantile(parameter, [0.16, 0.84]))) / 2
    return float(np.ptp(parameter.levels) if parameter.levels else abs(parameter.fixed or 1.0))


def density_curve(prior: Prior, points: int = 401) -> tuple[Array, Array]:
    """Values that span nearly all of the prior, and its density at them."""
    scores = np.linspace(-3.5, 3.5, points)
    values, slope = normal_map(prior)(scores)
    return values, np.exp(log_normal_density(scores)) / slope
