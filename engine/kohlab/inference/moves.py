"""The two exact moves of a chain.

NUTS (Hoffman and Gelman 2014), from TensorFlow Probability, explores locally. Independence
Metropolis-Hastings (Tierney 1994) goes anywhere that the proposal reaches, which carries chains
between modes and needs no gradient.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.backend import bridged, graph, run, seed_from, tf, tfp
from kohlab.inference.mixture import Mixture, pick
from kohlab.inference.proposals import Proposals
from kohlab.inference.target import Target

__all__ = [
    "DEEP",
    "SHALLOW",
    "DualAveraging",
    "NutsStep",
    "independence_steps",
    "nuts_step",
    "surrogate_nuts_step",
]

SHALLOW, DEEP = 4, 8  # tree depths
_PRIOR_REACH = 8.0  # in normal scores. Beyond it, a path has not met a wall but blown up.


class DualAveraging(NamedTuple):
    """What TFP's step-size adaptation carries from one transition to the next."""

    step: float
    acceptance: float  # that is aimed at
    log_first_step: float
    log_average_step: float
    error_sum: float = 0.0
    updates: float = 0.0

    @classmethod
    def starting(cls, step: float, acceptance: float) -> DualAveraging:
        return cls(step, acceptance, np.log(step), np.log(step))


class NutsStep(NamedTuple):
    points: Array  # [chains, dimension]
    values: Array  # [chains]
    acceptance: Array  # [chains] NaN where the path met a forbidden region, whatever its step
    diverged: np.ndarray
    energies: Array
    leapfrogs: int
    averaging: DualAveraging | None


def nuts_step(
    target: Target,
    mixture: Mixture,
    points: Array,
    step: Array | DualAveraging,
    depth: int,
    rng: np.random.Generator,
) -> NutsStep:
    """One NUTS transition of every chain, whitened by a component near it.

    The component is an auxiliary variable drawn from q(k | x), and the move leaves
    p(x) q(k | x) invariant. So modes of any shapes each get their own metric, exactly.
    """
    joint, offsets = mixture.log_components(points)
    members, chains = pick(rng, joint), np.arange(len(points))
    means, scales = mixture.means[members], mixture.scales[members]
    walled, leapfrogs = np.zeros(len(points), dtype=bool), 0

    def density(whitened: Array) -> tuple[Array, Array]:
        nonlocal leapfrogs
        leapfrogs += 1
        at = means + np.matvec(scales, whitened)
        values, gradients = target.gradients(at)
        walled[np.isinf(values) & (np.abs(at).max(1) < _PRIOR_REACH)] = True
        if len(mixture.weights) > 1:
            with np.errstate(all="ignore"):
                shares, slopes = mixture.log_membership(at, members)
            values, gradients = values + np.nan_to_num(shares), gradients + np.nan_to_num(slopes)
        return values, np.vecmat(gradients, scales)

    transition = (_adapting_nuts if isinstance(step, DualAveraging) else _nuts)(depth)
    whitened, values, log_acceptance, diverged, energies, *adapted = run(
        transition, density, seed_from(rng), offsets[members, chains], step
    )
    moved = means + np.matvec(scales, whitened)
    values = values - mixture.log_membership(moved, members)[0]
    acceptance = np.where(walled, np.nan, np.exp(np.minimum(np.nan_to_num(log_acceptance), 0)))
    averaging = None
    if isinstance(step, DualAveraging):  # no step is short enough to pass through a wall
        averaging = step if walled.any() else DualAveraging(*adapted[0].tolist())
    return NutsStep(moved, values, acceptance, diverged & ~walled, energies, leapfrogs, averaging)


def surrogate_nuts_step(
    target: Target,
    mixture: Mixture,
    points: Array,
    values: Array,
    step: Array,
    depth: int,
    rng: np.random.Generator,
) -> NutsStep:
    """NUTS on the surrogate, accepted by the exact density (Liu 2001, surrogate transitions)."""
    assert target.surrogate is not None
    moved = nuts_step(target.surrogate, mixture, points, step, depth, rng)
    heights = np.array([values, target.values(moved.points)])
    log_weights = heights - [target.surrogate.values(points), moved.values]
    (taken,) = _accept(log_weights, rng).astype(bool)
    points = np.where(taken[:, None], moved.points, points)
    return moved._replace(points=points, values=np.where(taken, heights[1], values))


def independence_steps(
    proposals: Proposals, points: Array, values: Array, log_weights: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Offer the proposals to the chains in turn. The other arguments describe where they are.

    Returns the states visited and their log densities, [steps, chains, ...].
    """
    chains = len(points)
    steps = _accept(np.r_[log_weights, proposals.log_weights].reshape(-1, chains), rng)
    visited = steps * chains + np.arange(chains)
    return np.vstack([points, proposals.points])[visited], np.r_[values, proposals.values][visited]


def _accept(log_weights: Array, rng: np.random.Generator) -> np.ndarray:
    """From row 0 of [1 + steps, chains], the row that each chain is on after each step.

    For an independent proposal, the Hastings ratio is the ratio of importance weights.
    """
    bids = log_weights[1:] + rng.exponential(size=log_weights[1:].shape)
    held, taken = log_weights[0].copy(), np.empty(bids.shape, bool)
    for bid, weights, accepted in zip(bids, log_weights[1:], taken, strict=True):
        np.copyto(held, weights, where=np.greater(bid, held, out=accepted))
    return np.maximum.accumulate(taken * np.arange(1, len(log_weights))[:, None])


def _outcome(moved: tf.Tensor, results: Any) -> list[tf.Tensor]:
    """TFP's energy is the log density of position and momentum, so minus the Hamiltonian."""
    values, acceptance = results.target_log_prob, results.log_accept_ratio
    return [moved, values, acceptance, results.has_divergence, -results.energy]


@cache
def _nuts(depth: int) -> Any:
    @graph(2, 1)
    def transition(key: tf.Tensor, seed: tf.Tensor, points: tf.Tensor, step: tf.Tensor) -> Any:
        kernel = tfp.mcmc.NoUTurnSampler(bridged(key), step[:, None], max_tree_depth=depth)
        return _outcome(*kernel.one_step(points, kernel.bootstrap_results(points), seed=seed))

    return transition


@cache
def _adapting_nuts(depth: int) -> Any:
    @graph(2, 1)
    def transition(key: tf.Tensor, seed: tf.Tensor, points: tf.Tensor, carried: tf.Tensor) -> Any:
        before = DualAveraging(*tf.unstack(carried, len(DualAveraging._fields)))
        kernel = tfp.mcmc.DualAveragingStepSizeAdaptation(
            tfp.mcmc.NoUTurnSampler(bridged(key), before.step, max_tree_depth=depth),
            num_adaptation_steps=tf.int32.max,
            target_accept_prob=before.acceptance,
        )
        results = kernel.bootstrap_results(points)._replace(
            log_shrinkage_target=[before.log_first_step],
            log_averaging_step=[before.log_average_step],
            error_sum=[before.error_sum],
            step=tf.cast(before.updates, tf.int32),
        )
        moved, results = kernel.one_step(points, results, seed=seed)
        after = before._replace(
            step=results.new_step_size,
            log_average_step=results.log_averaging_step[0],
            error_sum=results.error_sum[0],
            updates=before.updates + 1,
        )
        return [*_outcome(moved, results.inner_results), tf.stack(list(after))]

    return transition
