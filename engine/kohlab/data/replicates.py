"""Simulations repeated at the same inputs and parameters: their mean, and its error."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import special

from kohlab.arrays import Array
from kohlab.data.rows import Index, group_ids, group_means

__all__ = ["averaged", "differing", "telling_column"]

# A few replicates give a poor variance, so that of their point counts as this many more.
_POOLED_DOF = 8
# With fewer than this behind it, a point's variance is not lent to simulations run once.
_LEAST_DOF = 4
_CHANCE = 1e-6  # of faulting true replicates, with true errors
_UNLIKE = 2.0  # errors this many times apart, with none between, are of different precisions


def differing(output: Array, cell: Index, first: Index) -> np.ndarray:
    """Which outputs are not just a copy of the first in their cell."""
    return np.abs(output - output[first[cell]]) > 1e-9 * np.minimum(np.ptp(output), np.abs(output))


def averaged(output: Array, error: Array, cell: Index, pool: Index) -> tuple[Array, Array, float]:
    """Each cell's mean and its error, and by how much the stated errors had to be raised.

    `pool` numbers, for each cell, those of like noise. Where a cell has no stated errors, the
    scatter gives one.
    """
    counts = np.bincount(cell)
    squares = np.bincount(cell, _about_means(output, cell) ** 2)
    dof = np.bincount(pool, counts - 1)[pool]
    pooled = np.bincount(pool, squares)[pool] / np.maximum(dof, 1)
    variances = (_POOLED_DOF * pooled + squares) / (_POOLED_DOF + counts - 1)
    variances[(counts == 1) & (dof < _LEAST_DOF)] = 0.0
    stated = np.bincount(cell, error > 0) == counts
    weights = 1 / _evened(np.where(stated[cell], error, 1.0), cell)
    totals = np.bincount(cell, weights)
    means = np.bincount(cell, weights * output) / totals
    chi2, free = np.sum(stated[cell] * weights * (output - means[cell]) ** 2), stated @ (counts - 1)
    birge = float(np.sqrt(chi2 / free)) if free and special.chdtrc(free, chi2) < _CHANCE else 1.0
    return means, np.sqrt(np.where(stated, birge**2, variances) / totals), birge


def _evened(error: Array, cell: Index) -> Array:
    """Variances, equal among a cell's replicates of like precision.

    An error such as √N follows its own value, and weights from it would pull the mean low.
    """
    order = np.lexsort((error, cell))
    apart = (np.diff(cell[order]) != 0) | (error[order][1:] > _UNLIKE * error[order][:-1])
    classes = np.empty_like(cell)
    classes[order] = np.r_[0, np.cumsum(apart)]
    return group_means(error**2, classes)


def telling_column(
    output: Array, cell: Index, point: Index, columns: Iterable[tuple[str, pd.Series]]
) -> str | None:
    """A column that explains most of the scatter within cells, which then is no noise.

    This is the F test of an analysis of variance, point by point.
    """
    scatter = _about_means(output, cell)
    total, dof = scatter @ scatter, len(output) - cell.max() - 1
    for name, column in columns:
        groups = group_ids(pd.DataFrame({"point": point, "level": column.to_numpy()}))[0]
        used = groups.max() + 1 - len(np.unique(point))
        left = max(float(np.sum(_about_means(scatter, groups) ** 2)), 1e-12 * float(total))
        if 0 < used < dof and left < total / 2:
            ratio = (total - left) / used / (left / (dof - used))
            if special.fdtrc(used, dof - used, ratio) < _CHANCE:
                return name
    return None


def _about_means(values: Array, groups: Index) -> Array:
    return values - group_means(values, groups)
