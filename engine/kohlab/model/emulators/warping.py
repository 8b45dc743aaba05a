"""Stretching an axis, where a simulator changes fast at one end of it only.

A stationary kernel cannot follow such a response. With t on [0, 1], the warp is
ln(1 + (eᵃ − 1) t) / a: a logarithm for a > 0, its mirror image for a < 0, and a line at 0.
Past the steep end, and short of the logarithm's pole, it goes on as a line.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.climbing import climb
from kohlab.inference.target import Target
from kohlab.model import linalg
from kohlab.model.process import Process
from kohlab.model.training import SMALL, compressed, train
from kohlab.priors.joint import JointPrior, Unknown

__all__ = ["even_warps", "fit_warps", "warp"]

_TRIALS, _STEP = 241, 1e-4  # warps on a grid; and the step of a slope by one
_TOLERANCE = 0.05  # of the gradient, since a warp matters only to a few per cent
_WARP_SD = 1.5  # of the prior on a: slopes that differ some five times from end to end
_STEEPEST = 30.0  # 13 decades, beyond which a scaled coordinate has no digits left
_UNEVEN = 5.0  # the gain in log likelihood that shows a design to be spaced unevenly


def warp(points: Array, warps: Array) -> tuple[Array, Array]:
    """Points whose range is [−½, ½], warped onto the same range, and the slopes there."""
    straight = np.abs(warps) < 1e-6
    if straight.all():
        return points, np.ones_like(points)
    # Measured from the steep end, where small differences must keep their digits.
    side, size = np.where(warps < 0, -1.0, 1.0), np.clip(np.abs(warps), 1e-6, _STEEPEST)
    growth, along = np.expm1(size), 0.5 + side * points
    inside = np.maximum(along, -0.5 / growth)
    slopes = growth / (size * (1 + growth * inside))
    warped = np.log1p(growth * inside) / size + slopes * (along - inside)
    return side * (warped - 0.5), slopes


def even_warps(points: Array) -> Array:
    """For each axis, the warp under which the design is evenly spread: 0, unless it is spaced
    like a logarithm. Whoever chose that spacing expected the simulator to follow it."""
    trials, warps = np.linspace(-_STEEPEST, _STEEPEST, _TRIALS), np.zeros(points.shape[1])
    for axis, column in enumerate(points.T):
        # The ends are left out: a steep enough warp makes either of them as likely as one likes.
        inner = np.unique(column)[1:-1]
        some = inner[:: 1 + len(inner) // SMALL]
        gains = np.log(warp(some[:, None] + 0 * trials, trials)[1]).sum(0)
        if gains.max() > _UNEVEN:
            warps[axis] = trials[gains.argmax()]
    return warps


def fit_warps(
    process: Process,
    outputs: Array,
    unknowns: Sequence[Unknown],
    tick: Callable[[], None],
    axes: np.ndarray,
    start: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """The most probable warps of `axes` for one kernel over `outputs` [columns, s], and the
    hyperparameters' scores that go with them. `start` is such a pair."""
    centres = even_warps(process.points) * axes
    rows = np.random.default_rng(0).permutation(outputs.shape[1])[:SMALL]
    process, outputs = process.subset(rows), compressed(outputs[:, rows])[0]
    # Points that move together are one piece of evidence, not many.
    shares = np.linalg.svd(outputs, compute_uv=False) ** 2
    weight = max(1.0, shares.sum() ** 2 / max(float(shares @ shares), 1e-300)) / len(outputs)
    size, prior = len(unknowns), JointPrior(unknowns)

    def warps_of(scores: Array) -> Array:
        return centres + _WARP_SD * axes * scores[size:]

    def log_density(scores: Array, _: bool) -> tuple[Array, Array]:
        values, to_scores = prior(scores[:, :size])
        warps = warps_of(scores[0])
        here, up, down = (warp(process.points, warps + step)[0] for step in (0, _STEP, -_STEP))
        warped = replace(process, points=here)
        factor = warped.factor(values, outputs[None], gradient=True)
        by_values, by_points = warped.evidence_gradients(factor)
        by_warps = _WARP_SD * axes * (by_points * (up - down)).sum(1) / (2 * _STEP)
        value = weight * factor.log_evidence - 0.5 * np.vecdot(scores, scores)
        return value, weight * np.hstack([to_scores(by_values), by_warps]) - scores

    if start is None:
        even = replace(process, points=warp(process.points, centres)[0])
        start = centres, train(even, outputs, unknowns, tick)
    first = np.r_[start[1], (start[0] - centres) / _WARP_SD]
    target = Target(len(first), log_density, linalg.seconds(len(rows) ** 3), tick)
    best = climb(target, first, tolerance=_TOLERANCE).point
    return warps_of(best), best[:size]
