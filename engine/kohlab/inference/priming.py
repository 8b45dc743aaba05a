"""Fitting the mixture to a guide, before a very costly target is asked at all."""

import numpy as np

from kohlab.inference.laplace import Laplace
from kohlab.inference.mixture import Mixture
from kohlab.inference.proposals import UNSCREENED, propose
from kohlab.inference.state import Goal
from kohlab.inference.target import Target

__all__ = ["primed"]

_LEAST_SAVING = 8
_COSTLY = 0.01  # seconds
_MOST_CORRELATION = 0.5
_ROUNDS, _PROPOSALS = 5, 2500


def primed(mixture: Mixture, target: Target, goal: Goal) -> Mixture:
    """Learn the coordinates that the guide sees from thousands of cheap points, if it can be
    trusted with them. Any others keep the normal of the best mode."""
    guide = target.guide
    if guide is None or target.cost < _LEAST_SAVING * guide.target.cost:
        return mixture
    seen, others = guide.columns, np.setdiff1d(np.arange(target.dimension), guide.columns)
    part, rng = mixture.marginal(seen), np.random.default_rng([goal.seed, 4])
    if len(others):
        rest, root = mixture.marginal(others), mixture.scales[0]
        whitened = part.inverse_scales[0] @ root[seen], rest.inverse_scales[0] @ root[others]
        if np.linalg.norm(whitened[0] @ whitened[1].T, 2) > _MOST_CORRELATION:
            return mixture
    elif target.cost < _COSTLY:  # the exact warm-up is then affordable, and better
        return mixture
    else:
        points = mixture.normal_draws(rng, 12)
        if not np.std(target.values(points) - guide.target.values(points)) < 1:
            return mixture

    student = Laplace(mixture=part)
    for _ in range(_ROUNDS):
        drawn = propose(guide.target, student.mixture.defended, UNSCREENED, _PROPOSALS, rng)
        student.study_proposals(drawn.points, drawn.log_weights)
        student.learn(goal, rng)
    learnt = student.mixture
    if not len(others):
        return learnt
    means = np.tile(mixture.means[0], (len(learnt.weights), 1))
    scales = np.zeros((*means.shape, target.dimension))
    means[:, seen] = learnt.means
    # Both sets of columns ascend, so the interleaved blocks are still lower triangular.
    scales[:, seen[:, None], seen] = learnt.scales
    scales[:, others[:, None], others] = rest.scales[0]
    return Mixture(learnt.weights, means, scales)
