"""Whether draws can be trusted, by ArviZ's rank-normalised R-hat, ESS and Pareto k."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from kohlab.arrays import Array
from kohlab.inference.mixture import softmax

__all__ = [
    "MOST_DIVERGENT",
    "MOST_PARETO_K",
    "MOST_R_HAT",
    "Mixing",
    "effective_count",
    "jump_worth",
    "lesson_counts",
    "mixing",
    "smooth_weights",
]

MOST_R_HAT = 1.01
MOST_PARETO_K = 0.7
MOST_DIVERGENT = 0.01  # as a share of the NUTS transitions


class Mixing(NamedTuple):
    r_hat: Array
    ess_bulk: Array
    ess_tail: Array


def mixing(draws: Array) -> Mixing:
    """For draws [unknowns, chains, draws]. Too few, or a chain that never moves, fails."""
    if draws.shape[-1] < 8:
        return Mixing(np.full(len(draws), np.inf), np.zeros(len(draws)), np.zeros(len(draws)))
    with np.errstate(all="ignore"):
        r_hat = np.nan_to_num(array_stats.rhat(draws), nan=np.inf, posinf=np.inf)
        bulk = np.nan_to_num(array_stats.ess(draws))
        tail = np.nan_to_num(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))
    return Mixing(r_hat, bulk, tail)


def effective_count(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def lesson_counts(log_weights: Array) -> Array:
    """How many independent draws each proposal is worth to a mixture that learns from it.

    The largest weights are clipped, or one lucky point would collapse the mixture onto itself.
    """
    if not np.isfinite(log_weights).any():
        return np.zeros(len(log_weights))
    finite = np.sort(log_weights[np.isfinite(log_weights)])
    weights = softmax(np.minimum(log_weights, finite[-int(np.ceil(np.sqrt(len(finite)) / 2))]))
    return weights * effective_count(weights)


def jump_worth(log_weights: Array) -> float:
    """Independent draws that an independence sampler would get for each of these proposals."""
    if np.isfinite(log_weights).sum() < 2:
        return 0.0
    efficiency = (effective_count(softmax(log_weights)) - 1) / len(log_weights)
    return efficiency / (2 - efficiency)


def smooth_weights(log_weights: Array) -> tuple[Array, float]:
    """Pareto-smoothed importance weights that sum to 1, and k (Vehtari et al. 2024)."""
    finite = np.isfinite(log_weights)
    if finite.sum() < 50:
        return softmax(log_weights) if finite.any() else np.zeros(len(log_weights)), np.inf
    if np.ptp(log_weights[finite]) < 0.01:  # an exact proposal has no tail to fit
        return softmax(log_weights), 0.0
    weights = np.zeros(len(log_weights))
    with np.errstate(all="ignore"):
        # ArviZ takes log likelihoods, which are minus the log weights.
        smoothed, k = array_stats.psislw(-log_weights[finite])
    weights[finite] = np.exp(smoothed)
    return weights, float(np.nan_to_num(k, nan=np.inf))
