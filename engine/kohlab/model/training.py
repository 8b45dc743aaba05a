"""Fitting a Gaussian process to outputs alone, and checking it by leaving points out."""

from collections.abc import Callable, Sequence

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.climbing import climb
from kohlab.inference.modes import laplace_scale
from kohlab.inference.target import Target
from kohlab.model import linalg
from kohlab.model.process import Factor, Process
from kohlab.model.unknowns import Transform, Unknown

__all__ = ["fit_and_hold", "leave_one_out", "precision", "train"]

# Larger sets are first fitted on a quarter of their points, which costs a 64th.
_SMALL = 300


def train(
    process: Process, outputs: Array, unknowns: Sequence[Unknown], tick: Callable[[], None]
) -> Array:
    """The normal scores of the most probable hyperparameters for `outputs` [columns, s]."""
    return _train(process, outputs, Transform(unknowns), len(unknowns), tick)[0]


def fit_and_hold(
    process: Process,
    outputs: Array,
    unknowns: Sequence[Unknown],
    tick: Callable[[], None] = lambda: None,
) -> Factor:
    scores = train(process, outputs, unknowns, tick)
    return process.hold(Transform(unknowns)(scores[None])[0], outputs[None])


def precision(factor: Factor) -> Array:
    """The lower triangles of K⁻¹."""
    return linalg.invert(factor.lower.copy())


def leave_one_out(factor: Factor) -> tuple[Array, Array]:
    """Errors [batch, columns, s] and variances [batch, s] of each point given all the others."""
    assert factor.weights is not None
    variance = 1 / linalg.diagonal(precision(factor))
    return factor.weights * variance[:, None], variance


def _train(
    process: Process, outputs: Array, transform: Transform, size: int, tick: Callable[[], None]
) -> tuple[Array, Target]:
    count = len(process.points)

    def log_density(scores: Array, gradient: bool) -> tuple[Array, Array | None]:
        values, slopes = transform(scores)
        factor = process.factor(values, outputs[None], gradient)
        value = factor.log_evidence - 0.5 * np.vecdot(scores, scores)
        return value, process.evidence_gradients(factor)[0] * slopes - scores if gradient else None

    cost = linalg.seconds(count**3 / 3 + count**2 * len(outputs), count**2 / 2)
    target = Target(size, log_density, cost, tick)
    if count > _SMALL:
        rows = np.random.default_rng(0).permutation(count)[: max(count // 4, _SMALL // 2)]
        start, smaller = _train(process.subset(rows), outputs[:, rows], transform, size, tick)
        scale = laplace_scale(smaller, start) * np.sqrt(len(rows) / count)
        return climb(target, start, scale, tolerance=0.1).point, target
    # Two explanations compete: a wiggly signal, and a smooth one under noise.
    wiggly, noisy = np.zeros((2, size))
    wiggly[:-2], noisy[-1] = -1.0, 2.5
    peaks = [climb(target, start, tolerance=0.02) for start in (wiggly, noisy)]
    return max(peaks, key=lambda peak: peak.value).point, target
