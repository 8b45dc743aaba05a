"""The two exact moves of a chain, both TensorFlow Probability kernels.

NUTS (Hoffman and Gelman 2014) explores locally. Independence Metropolis-Hastings jumps anywhere
that the proposals reach, which carries chains between modes and needs no gradient.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.backend import bridged, graph, run, seed_from, tf, tfp
from kohlab.inference.mixture import Mixture, pick
from kohlab.inference.proposals import Proposals
from kohlab.inference.target import Target

__all__ = ["DEEP", "SHALLOW", "Glide", "glide", "guided_glide", "jump"]

SHALLOW, DEEP = 4, 8  # tree depths


class Glide(NamedTuple):
    points: Array  # [chains, dimension]
    values: Array  # [chains]
    acceptance: Array  # [chains] NaN where the path met a forbidden region, whatever its step
    diverged: np.ndarray
    leapfrogs: int


def glide(
    target: Target,
    mixture: Mixture,
    points: Array,
    step: Array,
    depth: int,
    rng: np.random.Generator,
) -> Glide:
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
        # Far beyond the prior's reach, a path has not met a wall but blown up.
        walled[np.isinf(values) & (np.abs(at).max(1) < 8)] = True
        if len(mixture.weights) > 1:
            with np.errstate(all="ignore"):
                shares, slopes = mixture.log_membership(at, members)
            values, gradients = values + np.nan_to_num(shares), gradients + np.nan_to_num(slopes)
        return values, np.vecmat(gradients, scales)

    whitened, values, log_acceptance, diverged = run(
        _nuts(depth), density, seed_from(rng), offsets[members, chains], step
    )
    moved = means + np.matvec(scales, whitened)
    values = values - mixture.log_membership(moved, members)[0]
    acceptance = np.where(walled, np.nan, np.exp(np.minimum(np.nan_to_num(log_acceptance), 0)))
    return Glide(moved, values, acceptance, diverged & ~walled, leapfrogs)


def guided_glide(
    target: Target,
    mixture: Mixture,
    points: Array,
    values: Array,
    step: Array,
    depth: int,
    rng: np.random.Generator,
) -> Glide:
    """NUTS on the guide, accepted by the exact density (Liu 2001, surrogate transitions)."""
    assert target.guide is not None
    moved = glide(target.guide, mixture, points, step, depth, rng)
    heights = np.array([values, target.values(moved.points)])
    log_weights = heights - [target.guide.values(points), moved.values]
    (taken,) = _accept(log_weights, rng).astype(bool)
    points = np.where(taken[:, None], moved.points, points)
    return moved._replace(points=points, values=np.where(taken, heights[1], values))


def jump(
    proposals: Proposals, points: Array, values: Array, log_weights: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Offer the proposals to the chains in turn. The other arguments describe where they are.

    Returns the states visited and their log densities, [jumps, chains, ...].
    """
    chains = len(points)
    steps = _accept(np.r_[log_weights, proposals.log_weights].reshape(-1, chains), rng)
    visited = steps * chains + np.arange(chains)
    return np.vstack([points, proposals.points])[visited], np.r_[values, proposals.values][visited]


def _accept(log_weights: Array, rng: np.random.Generator) -> np.ndarray:
    """From row 0 of [1 + steps, chains], the row that each chain is on after each step."""
    return run(_jumps, None, seed_from(rng), log_weights)[0]


@cache
def _nuts(depth: int) -> Any:
    @graph(2, 1)
    def transition(key: tf.Tensor, seed: tf.Tensor, points: tf.Tensor, step: tf.Tensor) -> Any:
        kernel = tfp.mcmc.NoUTurnSampler(bridged(key), step[:, None], max_tree_depth=depth)
        moved, results = kernel.one_step(points, kernel.bootstrap_results(points), seed=seed)
        return [moved, results.target_log_prob, results.log_accept_ratio, results.has_divergence]

    return transition


class _Proposed(NamedTuple):
    target_log_prob: tf.Tensor
    log_acceptance_correction: tf.Tensor


class _QueuedProposal(tfp.mcmc.TransitionKernel):
    """Proposes a point that was evaluated beforehand. States are numbers in the queue.

    For an independent proposal, the Hastings ratio is the ratio of importance weights.
    """

    is_calibrated = False

    def __init__(self, number: Any, log_weights: tf.Tensor) -> None:
        self._number, self._log_weights = number, log_weights

    def one_step(self, state: tf.Tensor, _: _Proposed, seed: Any = None) -> tuple[Any, _Proposed]:
        return tf.fill(tf.shape(state), self._number), self.bootstrap_results(state)

    def bootstrap_results(self, _: tf.Tensor) -> _Proposed:
        log_weights = self._log_weights[self._number]
        return _Proposed(log_weights, tf.zeros_like(log_weights))


@graph(2)
def _jumps(key: tf.Tensor, seed: tf.Tensor, log_weights: tf.Tensor) -> list[tf.Tensor]:
    def kernel(number: Any) -> Any:
        return tfp.mcmc.MetropolisHastings(_QueuedProposal(number, log_weights))

    def step(previous: tuple[Any, Any], number: tf.Tensor) -> tuple[Any, Any]:
        return kernel(number).one_step(*previous, seed=tf.stack([seed[0], seed[1] - number]))

    start = tf.zeros(tf.shape(log_weights)[1], tf.int32)
    numbers = tf.range(1, tf.shape(log_weights)[0])
    states, _ = tf.scan(step, numbers, (start, kernel(0).bootstrap_results(start)))
    return [states]
