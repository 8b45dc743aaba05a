"""Stretching a parameter's axis, where a simulator changes fast at one end of it only.

A stationary kernel cannot follow such a response. With t on [0, 1], the warp is
ln(1 + (eᵃ − 1) t) / a: a logarithm for a > 0, its mirror image for a < 0, and a line at 0.
Outside the range it goes on as a line, so that the emulator's variance keeps growing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.climbing import climb
from kohlab.inference.target import Target
from kohlab.model import linalg
from kohlab.model.process import Process
from kohlab.model.training import train
from kohlab.model.unknowns import Transform, Unknown

__all__ = ["fit_bends", "warp"]

_BEND_SD = 1.5
_MOST_POINTS = 300


def warp(points: Array, bends: Array) -> tuple[Array, Array]:
    """Points whose range is [−½, ½], warped onto the same range, and the slopes there."""
    inside = np.clip(points, -0.5, 0.5)
    bends = np.where(np.abs(bends) < 1e-6, 1e-6, bends)
    growth = np.expm1(bends)
    stretched = growth * (inside + 0.5)
    slopes = growth / (bends * (1 + stretched))
    beyond = np.maximum(slopes, 1.0) * (points - inside)
    warped = np.log1p(stretched) / bends - 0.5 + beyond
    return warped, np.where(points == inside, slopes, np.maximum(slopes, 1.0))


def fit_bends(
    process: Process, table: Array, unknowns: Sequence[Unknown], tick: Callable[[], None]
) -> Array:
    """The most probable a of each axis, for one kernel over `table` [design points, points]."""
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_POINTS]
    process, table = process.subset(rows), table[rows]
    left, singular, _ = np.linalg.svd(table, full_matrices=False)
    # Points that move together are one piece of evidence, not many.
    independent = (singular**2).sum() ** 2 / max((singular**4).sum(), 1e-300)
    outputs = np.ascontiguousarray((left * singular).T) * np.sqrt(len(singular) / table.shape[1])
    weight, size, transform = independent / len(outputs), len(unknowns), Transform(unknowns)

    def log_density(scores: Array, _: bool) -> tuple[Array, Array]:
        values, slopes = transform(scores[:, :size])
        bends = _BEND_SD * scores[0, size:]
        warped = replace(process, points=warp(process.points, bends)[0])
        factor = warped.factor(values, outputs[None], gradient=True)
        by_values, by_points = warped.evidence_gradients(factor)
        shifts = warp(process.points, bends + 1e-4)[0] - warp(process.points, bends - 1e-4)[0]
        by_bends = _BEND_SD * (by_points * shifts).sum(1) / 2e-4
        value = weight * factor.log_evidence - 0.5 * np.vecdot(scores, scores)
        return value, weight * np.hstack([by_values * slopes, by_bends]) - scores

    start = np.r_[train(process, outputs, unknowns, tick), np.zeros(process.points.shape[1])]
    target = Target(len(start), log_density, linalg.seconds(len(rows) ** 3), tick)
    return _BEND_SD * climb(target, start, tolerance=0.02).point[size:]
