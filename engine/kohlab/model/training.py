"""Fitting a Gaussian process to outputs alone, and checking it by leaving points out."""

from collections.abc import Callable, Sequence

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.climbing import climb
from kohlab.inference.modes import laplace_scale
from kohlab.inference.target import Target
from kohlab.model import linalg
from kohlab.model.process import Factor, Process
from kohlab.priors.joint import JointPrior, Unknown

__all__ = [
    "SMALL",
    "compressed",
    "evidence_target",
    "fit_and_hold",
    "leave_one_out",
    "precision",
    "train",
]

# Gradients at which a climb ends: of a first, rough one, and of the last for each column.
_ROUGHLY, _TOLERANCE = 0.1, 0.02
# Larger sets are first fitted on a quarter of their points, which costs a 64th.
SMALL = 300


def train(
    process: Process,
    outputs: Array,
    unknowns: Sequence[Unknown],
    tick: Callable[[], None],
    start: Array | None = None,
) -> Array:
    """The normal scores of the most probable hyperparameters for `outputs` [columns, s]."""
    return _train(process, outputs, unknowns, tick, start)[0]


def compressed(outputs: Array) -> tuple[Array, float]:
    """At most s columns with the same mean products, and how many of the old each stands for."""
    columns, count = outputs.shape
    if columns <= count:
        return np.ascontiguousarray(outputs), 1.0
    return np.linalg.qr(outputs, mode="r") * np.sqrt(count / columns), columns / count


def fit_and_hold(
    process: Process,
    outputs: Array,
    unknowns: Sequence[Unknown],
    tick: Callable[[], None] = lambda: None,
) -> Factor:
    scores = train(process, outputs, unknowns, tick)
    return process.hold(JointPrior(unknowns)(scores[None])[0], outputs[None])


def precision(factor: Factor) -> Array:
    """The lower triangles of K⁻¹."""
    return linalg.invert(factor.lower.copy())


def leave_one_out(factor: Factor) -> tuple[Array, Array]:
    """Errors [batch, columns, s] and variances [batch, s] of each point given all the others."""
    assert factor.weights is not None
    variance = 1 / linalg.diagonal(precision(factor))
    return factor.weights * variance[:, None], variance


def evidence_target(
    process: Process, outputs: Array, unknowns: Sequence[Unknown], tick: Callable[[], None]
) -> Target:
    """The density of `outputs` [columns, s] and the hyperparameters' normal scores."""
    prior, constant = JointPrior(unknowns), len(unknowns) * np.log(2 * np.pi)
    count, (columns, weight) = len(process.points), compressed(outputs)

    def log_density(scores: Array, gradient: bool) -> tuple[Array, Array | None]:
        values, pullback = prior(scores)
        factor = process.factor(values, columns[None], gradient)
        value = weight * factor.log_evidence - 0.5 * (np.vecdot(scores, scores) + constant)
        if not gradient:
            return value, None
        return value, weight * pullback(process.evidence_gradients(factor)[0]) - scores

    cost = linalg.seconds(count**3 / 3 + count**2 * len(columns), count**2 / 2)
    return Target(len(unknowns), log_density, cost, tick)


def _train(
    process: Process,
    outputs: Array,
    unknowns: Sequence[Unknown],
    tick: Callable[[], None],
    start: Array | None,
) -> tuple[Array, Target]:
    target, count = evidence_target(process, outputs, unknowns, tick), len(process.points)
    if count > SMALL:
        rows = np.random.default_rng(0).permutation(count)[: max(count // 4, SMALL // 2)]
        start, smaller = _train(process.subset(rows), outputs[:, rows], unknowns, tick, start)
        scale = laplace_scale(smaller, start) * np.sqrt(len(rows) / count)
        return climb(target, start, scale, tolerance=_ROUGHLY).point, target
    # Two explanations compete: a wiggly signal, and a smooth one under noise.
    wiggly, noisy = np.zeros((2, len(unknowns)))
    wiggly[:-2], noisy[-1] = -1.0, 2.5
    # The evidence grows with the columns, and so does the slope that counts as flat.
    tolerance = _TOLERANCE * len(outputs)
    starts = (wiggly, noisy) if start is None else (start,)
    peaks = [climb(target, first, tolerance=tolerance) for first in starts]
    return max(peaks, key=lambda peak: peak.value).point, target
