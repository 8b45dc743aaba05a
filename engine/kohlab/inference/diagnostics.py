"""Whether draws can be trusted, by ArviZ's rank-normalised R-hat, ESS and Pareto k."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from kohlab.arrays import Array
from kohlab.inference.mixture import softmax

__all__ = [
    "MOST_PARETO_K",
    "MOST_R_HAT",
    "Mixing",
    "diverge_too_often",
    "effective_count",
    "elbo_of",
    "independence_efficiency",
    "log_clipped_weights",
    "mixing",
    "share_converged",
    "smooth_weights",
    "spread_draws",
    "squared_scores",
    "tail_factor",
]

MOST_R_HAT = 1.01  # Vehtari et al. 2021
MOST_PARETO_K = 0.7  # Vehtari et al. 2024
# θ is an average over the other unknowns, so they too must have mixed, if less well.
_OTHERS_ESS, _OTHERS_R_HAT = 100, 1.05
_MOST_DIVERGENT = 0.01  # as a share of the NUTS transitions
_BY_CHANCE = 0.01  # the level of the test of that share
_TAIL_FACTORS = 0.5, 12.0  # a normal's, and a cap, since a kurtosis may not exist
_SD_ESS = 400  # gives an sd to 5%. One that rests on a rare tail improves only very slowly.
_LEAST_DRAWS, _LEAST_WEIGHTS = 8, 50  # that ArviZ needs, for an ESS and to fit a tail
_EXACT = 0.01  # log weights within this range have no tail to fit


class Mixing(NamedTuple):
    r_hat: Array
    ess_bulk: Array
    ess_tail: Array


def mixing(draws: Array) -> Mixing:
    """For draws [unknowns, chains, draws]. Too few, or a chain that never moves, fails."""
    if draws.shape[-1] < _LEAST_DRAWS:
        return Mixing(np.full(len(draws), np.inf), np.zeros(len(draws)), np.zeros(len(draws)))
    with np.errstate(all="ignore"):
        r_hat = np.nan_to_num(array_stats.rhat(draws), nan=np.inf, posinf=np.inf)
        bulk = np.nan_to_num(array_stats.ess(draws))
        tail = np.nan_to_num(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))
    return Mixing(r_hat, bulk, tail)


def diverge_too_often(divergences: int, transitions: int) -> bool:
    """Whether their share is above the limit by more than chance."""
    if not divergences:
        return False
    return bool(special.bdtrc(divergences - 1, transitions, _MOST_DIVERGENT) < _BY_CHANCE)


def effective_count(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def elbo_of(log_weights: Array, among: int = 1) -> float:
    """Of the proposal within the allowed region, outside which the target has no density.

    Or of picking by weight `among` so many proposals (Domke and Sheldon 2018).
    """
    allowed = log_weights[np.isfinite(log_weights)]
    if len(allowed) < among:
        return -np.inf
    groups = allowed[: len(allowed) // among * among].reshape(-1, among)
    bound = np.logaddexp.reduce(groups, 1).mean() - np.log(among)
    return float(bound + np.log(len(allowed) / len(log_weights)))


def log_clipped_weights(log_weights: Array) -> Array:
    """The log of how many independent draws each proposal is worth to whatever learns from it.

    The largest weights are clipped, or one lucky point would collapse the learner onto itself.
    """
    finite = np.sort(log_weights[np.isfinite(log_weights)])
    clipped = np.minimum(log_weights, finite[-int(np.ceil(np.sqrt(len(finite)) / 2))])
    return special.log_softmax(clipped) + np.log(effective_count(softmax(clipped)))


def tail_factor(draws: Array, min_ess: int, weights: Array | None = None) -> Array:
    """For draws [unknowns, draws]: how many times `min_ess` each sd needs.

    The relative error of an sd is √((kurtosis − 1) / 4 ESS). This factor brings it down to that of
    a mean, in sds, which is √(1 / ESS), though no further than to 5%.
    """
    squares = (draws - np.average(draws, 1, weights)[:, None]) ** 2
    kurtosis = np.average(squares**2, 1, weights) / (np.average(squares, 1, weights) ** 2 + 1e-300)
    factor = np.clip((kurtosis - 1) / 4, *_TAIL_FACTORS) * min(1.0, _SD_ESS / min_ess)
    return np.maximum(factor, _TAIL_FACTORS[0])


def spread_draws(draws: Array, weights: Array) -> float:
    """For weighted draws [unknowns, draws]: the N for which the least known sd errs by 1 / √N."""
    return float(4 / ((squared_scores(draws, weights) - 1) ** 2 @ weights**2).max())


def squared_scores(draws: Array, weights: Array) -> Array:
    """Of weighted draws [unknowns, draws]: the square of each one's distance, in sds."""
    squares = (draws - (draws @ weights)[:, None]) ** 2
    return squares / (squares @ weights + 1e-300)[:, None]


def share_converged(draws: Array, quantities: Array, min_ess: int) -> float:
    """1 or more once chains [chains, draws, unknowns] have converged.

    `quantities` [watched, chains, draws] are the first unknowns as the summary will see them. Each
    needs `min_ess` in its bulk and its tails, and for its sd more where those are long.
    """
    mixed = mixing(quantities)
    if not mixed.ess_bulk.all():
        return 0.0
    with np.errstate(all="ignore"):
        spread = np.nan_to_num(array_stats.ess(quantities, method="sd"))
    spread /= tail_factor(quantities.reshape(len(quantities), -1), min_ess)
    share = min(np.min([*mixed[1:], spread]) / min_ess, _agreement(mixed, MOST_R_HAT))
    if share < 1 or draws.shape[2] == len(quantities):
        return float(share)
    others = mixing(np.moveaxis(draws, 2, 0)[len(quantities) :])
    return float(min(others.ess_bulk.min() / _OTHERS_ESS, _agreement(others, _OTHERS_R_HAT)))


def _agreement(mixed: Mixing, most_r_hat: float) -> float:
    return (most_r_hat - 1) / max(float(mixed.r_hat.max()) - 1, 1e-9)


def independence_efficiency(log_weights: Array) -> float:
    """Independent draws that an independence sampler would get for each of these proposals."""
    if np.isfinite(log_weights).sum() < 2:
        return 0.0
    efficiency = (effective_count(softmax(log_weights)) - 1) / len(log_weights)
    return efficiency / (2 - efficiency)


def smooth_weights(log_weights: Array) -> tuple[Array, float]:
    """Pareto-smoothed importance weights that sum to 1, and k (Vehtari et al. 2024)."""
    finite = np.isfinite(log_weights)
    if finite.sum() < _LEAST_WEIGHTS:
        return softmax(log_weights) if finite.any() else np.zeros(len(log_weights)), np.inf
    if np.ptp(log_weights[finite]) < _EXACT:
        return softmax(log_weights), 0.0
    weights = np.zeros(len(log_weights))
    with np.errstate(all="ignore"):
        # ArviZ takes log likelihoods, which are minus the log weights.
        smoothed, k = array_stats.psislw(-log_weights[finite])
    weights[finite] = np.exp(smoothed)
    return weights, float(np.nan_to_num(k, nan=np.inf))
