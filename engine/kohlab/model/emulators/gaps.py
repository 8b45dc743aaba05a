"""Filling a campaign's missing outputs, so that all its points can still share their factors."""

from collections.abc import Callable, Sequence

import numpy as np

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.process import Process
from kohlab.model.training import fit_and_hold, precision
from kohlab.priors.joint import Unknown

__all__ = ["fill_gaps"]

_MOSTLY_WHOLE = 0.7  # the share of design points that must be whole over the points used


def fill_gaps(
    process: Process, table: Array, unknowns: Sequence[Unknown], tick: Callable[[], None]
) -> tuple[Array, Array]:
    """Replace each NaN of [design points, points] by its prediction from that point's own outputs.

    That leaves the process's mean exactly as it is without them. Also returns, for each point, the
    variance that the filled values hide, averaged over the design.
    """
    missing, hidden = np.isnan(table), np.zeros(table.shape[1])
    if not missing.any():
        return table, hidden
    order = np.argsort(missing.sum(0), kind="stable")
    whole = ~np.logical_or.accumulate(missing[:, order], axis=1)
    used = max(1, int(np.sum(whole.mean(0) >= _MOSTLY_WHOLE)))
    rows = np.flatnonzero(whole[:, used - 1])
    learnt = fit_and_hold(process.subset(rows), table[np.ix_(rows, order[:used])].T, unknowns, tick)
    filled = np.where(missing, 0.0, table)
    inverse = linalg.symmetric(precision(process.hold(learnt.hyperparameters, filled.T[None]))[0])
    for point in np.flatnonzero(missing.any(0)):
        gaps = missing[:, point]
        covariance = np.linalg.inv(inverse[np.ix_(gaps, gaps)])
        filled[gaps, point] = -covariance @ inverse[gaps] @ filled[:, point]
        noise = 0.0 if process.noise is None else process.noise[0, gaps].sum()
        hidden[point] = max(np.trace(covariance) - noise, 0.0) / len(table)
    return filled, hidden
