"""Priors as maps from a standard normal.

Every unknown is fitted as a normal score u, with value = F⁻¹(Φ(u)) for its prior F. The prior on u
is then N(0, 1) whatever the units, bounds cannot be crossed, and there is no Jacobian to forget.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from kohlab.arrays import Array
from kohlab.problem.schema import Prior

__all__ = ["NormalMap", "density_curve", "normal_map", "quantile", "support"]

# From normal scores to (values, d value / d score), element by element.
NormalMap = Callable[[Array], tuple[Array, Array]]

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


def support(prior: Prior) -> tuple[float, float]:
    """The least and greatest values that the prior allows."""
    low = -np.inf if prior.prior in ("normal", "truncated_normal") else 0.0
    high = 1.0 if prior.prior == "beta" else np.inf
    return (low if prior.low is None else prior.low, high if prior.high is None else prior.high)


def normal_map(prior: Prior) -> NormalMap:
    """The map that turns a standard normal into `prior`."""
    low, high = support(prior)
    given: Any = prior  # the schema guarantees the fields of each family
    match prior.prior:
        case "uniform":
            return _uniform(low, high)
        case "log_uniform":
            return _log_uniform(low, high)
        case "normal":
            return lambda u: (given.mean + given.sd * u, np.full_like(u, given.sd))
        case "truncated_normal":
            return _truncated_normal(given.mean, given.sd, low, high)
        case "half_normal":
            return _half_normal(given.sd)
        case "log_normal":
            return _log_normal(given.log_mean, given.log_sd)
        case "gamma":
            return _gamma(given.shape, given.rate)
        case "beta":
            return _beta(given.alpha, given.beta, low, high)
    raise ValueError("the prior has no family")


def quantile(prior: Prior, probability: Any) -> Array:
    return normal_map(prior)(special.ndtri(np.asarray(probability, dtype=float)))[0]


def density_curve(prior: Prior, points: int = 401) -> tuple[Array, Array]:
    """Values that span nearly all of the prior, and its density at them."""
    scores = np.linspace(-3.5, 3.5, points)
    values, slope = normal_map(prior)(scores)
    return values, np.exp(_log_normal_density(scores)) / slope


@lru_cache  # equal priors are then one map, which is applied to all their parameters at once
def _uniform(low: float, high: float) -> NormalMap:
    width = high - low
    return lambda u: (low + width * special.ndtr(u), width * np.exp(_log_normal_density(u)))


def _log_uniform(low: float, high: float) -> NormalMap:
    logarithm = _uniform(np.log(low), np.log(high))

    def transform(u: Array) -> tuple[Array, Array]:
        exponent, slope = logarithm(u)
        value = np.clip(np.exp(exponent), low, high)
        return value, value * slope

    return transform


def _log_normal_density(u: Array) -> Array:
    return -0.5 * u * u - _LOG_ROOT_TWO_PI


def _log_normal(log_mean: float, log_sd: float) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        value = np.exp(log_mean + log_sd * u)
        return value, log_sd * value

    return transform


def _half_normal(sd: float) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        # Each tail has its own form, so that a value of 1e-12 sd keeps its digits.
        z = np.where(
            u < 0,
            np.sqrt(2) * special.erfinv(special.ndtr(u)),
            -special.ndtri_exp(special.log_ndtr(-u) - np.log(2)),
        )
        return sd * z, 0.5 * sd * np.exp(0.5 * (z * z - u * u))

    return transform


def _truncated_normal(mean: float, sd: float, low: float, high: float) -> NormalMap:
    a, b = (low - mean) / sd, (high - mean) / sd
    below_a, below_b, above_a, above_b = special.log_ndtr([a, b, -a, -b])
    outer, inner = (above_a, above_b) if a > 0 else (below_b, below_a)
    log_mass = outer + np.log1p(-np.exp(inner - outer))

    def transform(u: Array) -> tuple[Array, Array]:
        below = np.logaddexp(below_a, log_mass + special.log_ndtr(u))
        above = np.logaddexp(above_b, log_mass + special.log_ndtr(-u))
        z = special.ndtri_exp(np.minimum(below, above)) * np.where(below < above, 1, -1)
        return np.clip(mean + sd * z, low, high), sd * np.exp(log_mass + 0.5 * (z * z - u * u))

    return transform


def _gamma(shape: float, rate: float) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        tail = special.ndtr(-np.abs(u))
        z = np.where(u < 0, special.gammaincinv(shape, tail), special.gammainccinv(shape, tail))
        log_density = special.xlogy(shape - 1, z) - z - special.gammaln(shape)
        return z / rate, np.exp(_log_normal_density(u) - log_density) / rate

    return transform


def _beta(alpha: float, beta: float, low: float, high: float) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        z = special.betaincinv(alpha, beta, special.ndtr(u))
        rest = special.betaincinv(beta, alpha, special.ndtr(-u))
        z, rest = np.where(u < 0, z, 1 - rest), np.where(u < 0, 1 - z, rest)
        log_density = (
            special.xlogy(alpha - 1, z)
            + special.xlogy(beta - 1, rest)
            - special.betaln(alpha, beta)
        )
        return low + (high - low) * z, (high - low) * np.exp(_log_normal_density(u) - log_density)

    return transform
