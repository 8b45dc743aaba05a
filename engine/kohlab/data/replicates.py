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
_CHANCE = 1e-6  # of refusing true replicates because of a column that merely numbers them


def differing(output: Array, cell: Index, first: Index) -> np.ndarray:
    """Which outputs are not just a copy of the first in their cell."""
    return np.abs(output - output[first[cell]]) > 1e-9 * np.minimum(np.ptp(output), np.abs(output))


def averaged(output: Array, error: Array, cell: Index, pool: Index) -> tuple[Array, Array]:
    """Each cell's mean and its error. `pool` numbers, for each cell, those of like noise.

    Stated errors weigh the mean. Where a cell has none, the scatter gives one.
    """
    counts = np.bincount(cell)
    squares = np.bincount(cell, _about_means(output, cell) ** 2)
    dof = np.bincount(pool, counts - 1)[pool]
    pooled = np.bincount(pool, squares)[pool] / np.maximum(dof, 1)
    variances = (_POOLED_DOF * pooled + squares) / (_POOLED_DOF + counts - 1)
    variances[(counts == 1) & (dof < _LEAST_DOF)] = 0.0
    stated = np.bincount(cell, error > 0) == counts
    weights = np.where(stated[cell], np.where(error > 0, error, 1.0) ** -2.0, 1.0)
    totals = np.bincount(cell, weights)
    errors = np.sqrt(np.where(stated, 1.0, variances) / totals)
    return np.bincount(cell, weights * output) / totals, errors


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
