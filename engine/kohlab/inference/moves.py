"""The two exact moves of a chain.

NUTS (Hoffman and Gelman 2014), from TensorFlow Probability, explores locally. Independence
Metropolis-Hastings (Tierney 1994) goes anywhere that the proposal reaches, which carries chains
between modes and needs no gradient.
"""

from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.backend import bridged, graph, run, seed_from, tf, tfp
from kohlab.inference.charts import chart
from kohlab.inference.flow import Flow
from kohlab.inference.mixture import Mixture
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import empty
from kohlab.inference.target import Target

__all__ = [
    "DEEP",
    "DualAveraging",
    "NutsStep",
    "independence_steps",
    "nuts_step",
    "surrogate_nuts_step",
]

DEEP = 8  # the depth of a tree that crosses any whitened mode
_ROUND_TRIP = 1e-6  # the error allowed, in scores, from a point to its coordinates and back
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
    gradients: Array  # or empty, where they are not known
    diverged: np.ndarray
    energies: Array
    leapfrogs: int
    averaging: DualAveraging
    walled: bool  # whether a path met a forbidden region, which no step is short enough to pass


def nuts_step(
    target: Target,
    shape: Mixture | Flow,
    points: Array,
    values: Array,
    gradients: Array,
    step: DualAveraging,
    depth: int,
    rng: np.random.Generator,
) -> NutsStep:
    """One NUTS transition of every chain, in the coordinates that `shape` gives.

    Unless `gradients` is empty, it and `values` save evaluating the target at the start.
    """
    if not gradients.size:
        values, gradients = target.gradients(points)
    start, place = chart(shape, points, rng)
    walled, path = np.zeros(len(points), dtype=bool), list[tuple[Array, ...]]()

    def density(coordinates: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            at, log_factor, pullback = place(coordinates)
            heights, slopes = target.gradients(at) if path else (values, gradients)
            path.append((coordinates.copy(), at, heights, slopes))
            walled[np.isinf(heights) & (np.abs(at).max(1) < _PRIOR_REACH)] = True
            total = heights + log_factor
            return np.where(np.isfinite(total), total, -np.inf), np.nan_to_num(pullback(slopes))

    moved, diverged, energies, adapted = run(_nuts, density, seed_from(rng), start, step, depth)
    visited, *found = map(np.array, zip(*path, strict=True))
    # Far outside a flow its coordinates overflow, and a chain there stays where it is.
    charted, found[0][0] = (np.abs(found[0][0] - points) < _ROUND_TRIP).all(1), points
    ends = (visited == moved).all(2).argmax(0) * charted, np.arange(len(points))
    points, values, gradients = (along[ends] for along in found)
    step = step if walled.any() else DualAveraging(*adapted.tolist())
    return NutsStep(
        points,
        values,
        gradients,
        diverged & ~walled & charted,
        energies,
        len(path) - 1,
        step,
        bool(walled.any()),
    )


def surrogate_nuts_step(
    target: Target,
    shape: Mixture | Flow,
    points: Array,
    values: Array,
    gradients: Array,
    step: DualAveraging,
    depth: int,
    rng: np.random.Generator,
) -> NutsStep:
    """NUTS on the surrogate, accepted by the exact density (Liu 2001, surrogate transitions)."""
    assert target.surrogate is not None
    rough, slopes = target.surrogate.gradients(points)
    moved = nuts_step(target.surrogate, shape, points, rough, slopes, step, depth, rng)
    heights = np.array([values, target.values(moved.points)])
    (taken,) = _accept(heights - [rough, moved.values], rng).astype(bool)
    points = np.where(taken[:, None], moved.points, points)
    return moved._replace(
        points=points, values=np.where(taken, heights[1], values), gradients=empty()
    )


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


@graph(2, 1, 0)
def _nuts(
    key: tf.Tensor, seed: tf.Tensor, points: tf.Tensor, carried: tf.Tensor, depth: tf.Tensor
) -> list[tf.Tensor]:
    """One graph serves warm-up and sampling, which ignores the adapted step."""

    class Nuts(tfp.mcmc.NoUTurnSampler):
        # It is built for the deepest tree, and asks this only where to stop.
        max_tree_depth = tf.cast(depth, tf.int32)

    before = DualAveraging(*tf.unstack(carried, len(DualAveraging._fields)))
    kernel = tfp.mcmc.DualAveragingStepSizeAdaptation(
        Nuts(bridged(key), before.step, max_tree_depth=DEEP),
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
    # TFP's energy is the log density of position and momentum, so minus the Hamiltonian.
    inner = results.inner_results
    return [moved, inner.has_divergence, -inner.energy, tf.stack(list(after))]
