"""The families of priors. Each takes its numbers, and gives the map from a standard normal."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from kohlab.arrays import Array

# From normal scores to (values, d value / d score), element by element.
NormalMap = Callable[[Array], tuple[Array, Array]]

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


def normal(mean: float, sd: float) -> NormalMap:
    return lambda u: (mean + sd * u, np.full_like(u, sd))


@lru_cache  # equal priors are then one map, which is applied to all their parameters at once
def uniform(low: float, high: float) -> NormalMap:
    width = high - low
    return lambda u: (low + width * special.ndtr(u), width * np.exp(log_normal_density(u)))


def log_uniform(low: float, high: float) -> NormalMap:
    logarithm = uniform(np.log(low), np.log(high))

    def transform(u: Array) -> tuple[Array, Array]:
        exponent, slope = logarithm(u)
        value = np.clip(np.exp(exponent), low, high)
        return value, value * slope

    return transform


def log_normal_density(u: Array) -> Array:
    return -0.5 * u * u - _LOG_ROOT_TWO_PI


def log_normal(log_mean: float, log_sd: float) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        value = np.exp(log_mean + log_sd * u)
        return value, log_sd * value

    return transform


def half_normal(sd: float) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        # Each tail has its own form, so that a value of 1e-12 sd keeps its digits.
        z = np.where(
            u < 0,
            np.sqrt(2) * special.erfinv(special.ndtr(u)),
            -special.ndtri_exp(special.log_ndtr(-u) - np.log(2)),
        )
        return sd * z, 0.5 * sd * np.exp(0.5 * (z * z - u * u))

    return transform


def truncated_normal(
    mean: float, sd: float, low: float = -np.inf, high: float = np.inf
) -> NormalMap:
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


def gamma(shape: float, rate: float) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        tail = special.ndtr(-np.abs(u))
        z = np.where(u < 0, special.gammaincinv(shape, tail), special.gammainccinv(shape, tail))
        log_density = special.xlogy(shape - 1, z) - z - special.gammaln(shape)
        return z / rate, np.exp(log_normal_density(u) - log_density) / rate

    return transform


def gamma_precision(shape: float, rate: float) -> NormalMap:
    """Of an sd whose 1 / sd² has the gamma distribution."""
    precision_of = gamma(shape, rate)

    def transform(u: Array) -> tuple[Array, Array]:
        precision, slope = precision_of(-u)
        return precision**-0.5, 0.5 * precision**-1.5 * slope

    return transform


def constant(value: float) -> NormalMap:
    return lambda u: (np.full_like(u, value), np.zeros_like(u))


def divided(prior: NormalMap, unit: float) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        value, slope = prior(u)
        return value / unit, slope / unit

    return transform


def beta(alpha: float, beta: float, low: float = 0.0, high: float = 1.0) -> NormalMap:
    def transform(u: Array) -> tuple[Array, Array]:
        z = special.betaincinv(alpha, beta, special.ndtr(u))
        rest = special.betaincinv(beta, alpha, special.ndtr(-u))
        z, rest = np.where(u < 0, z, 1 - rest), np.where(u < 0, 1 - z, rest)
        log_density = (
            special.xlogy(alpha - 1, z)
            + special.xlogy(beta - 1, rest)
            - special.betaln(alpha, beta)
        )
        return low + (high - low) * z, (high - low) * np.exp(log_normal_density(u) - log_density)

    return transform
