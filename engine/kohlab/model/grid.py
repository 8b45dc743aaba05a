"""A smooth process at very many points, as cubic interpolation between the nodes of a grid.

This is structured kernel interpolation (Wilson and Nickisch 2015). With W the interpolation, the
observations' covariance is W K Wᵀ + D, and all that they say of the nodes is a normal of that size.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from kohlab.arrays import Array
from kohlab.data.types import DENSE, Dataset
from kohlab.methods import BAYESIAN
from kohlab.model import linalg
from kohlab.model.scaling import named_groups, numeric_columns

__all__ = ["Compressed", "Grid", "grid_of"]

_LEAST_OBSERVATIONS = 600  # below which the dense density costs under 5 ms
_MOST_NODES = 1200  # whose density costs a quarter of a second
_LEAST_SAVING = 2.5  # observations for each node, from which the grid is the cheaper
_FIRST_NODES, _GROWTH = (32, 10), (2.0, 2**0.5)  # along each of one input, or of two
_STENCIL = 4
_RIDGE = 1e-13  # lets nodes that no observation tells apart be factorised


def grid_of(dataset: Dataset, name: str) -> Grid | None:
    """None where the observable's covariance is dense, or where it has none."""
    data, settings = dataset.observables[name], dataset.problem.observables[name]
    seen, fit, count = data.observations, dataset.problem.fit, len(data.observations.output)
    if count < _LEAST_OBSERVATIONS or data.resolution >= DENSE or fit.method not in BAYESIAN:
        return None
    plain = seen.covariance is None and seen.sides is None and settings.noise == "normal"
    plain &= not (seen.faint or seen.skew or seen.sources)
    # A campaign's error is known at its own points, and need not be smooth between them.
    smooth = data.simulations is None or data.simulations.campaign is None
    random = dataset.problem.discrepancy_of(name) != "none" or data.simulations is not None
    if not (plain and smooth and random and 0 < len(numeric_columns(seen.inputs)) < 3):
        return None
    grid = Grid(seen.inputs, data.resolution)
    return grid if len(grid.nodes) <= min(_MOST_NODES, count / _LEAST_SAVING) else None


class Grid:
    """Each combination of named inputs has its own. Nodes far from all points are left out."""

    def __init__(self, inputs: pd.DataFrame, resolution: int) -> None:
        axes, groups = numeric_columns(inputs), named_groups(inputs)
        along = round(_FIRST_NODES[len(axes) - 1] * _GROWTH[len(axes) - 1] ** resolution)
        numbers, weights, ticks = groups[:, None], np.ones((len(inputs), 1)), {}
        for axis in axes:
            x = inputs[axis].to_numpy()
            ticks[axis] = np.linspace(x.min(), x.max(), along)
            first, own = _cubic((x - x.min()) / (np.ptp(x) or 1) * (along - 1), along)
            numbers = (along * numbers[:, :, None] + first[:, None]).reshape(len(x), -1)
            weights = (weights[:, :, None] * own[:, None]).reshape(len(x), -1)
        used, columns = np.unique(numbers, return_inverse=True)
        group, *places = np.unravel_index(used, (groups.max() + 1, *[along] * len(axes)))
        members = np.unique(groups, return_index=True)[1][group]
        self.nodes = inputs.iloc[members].reset_index(drop=True)
        for axis, place in zip(axes, places, strict=True):
            self.nodes[axis] = ticks[axis][place]
        self._columns, self._weights = columns.reshape(weights.shape), weights
        self._matrix = _rows(self._weights, self._columns, len(used))

    @property
    def cost(self) -> float:
        """Nominal seconds of one `Compressed`."""
        size, (count, stencil) = len(self.nodes), self._weights.shape
        return linalg.seconds(5 * size**3 + 40 * count * stencil**2, 4 * (size**2 + count), calls=6)

    def spread(self, values: Array) -> Array:
        """W: from [..., nodes] to [..., points]."""
        return _times(self._matrix, values)

    def gathered(self, values: Array) -> Array:
        """Wᵀ."""
        return _times(self._matrix.T, values)

    def information(self, precisions: Array) -> Array:
        """Wᵀ D⁻¹ W, for [batch, points]."""
        return _times(self._pairs.T, precisions).reshape(len(precisions), len(self.nodes), -1)

    def variances(self, covariance: Array) -> Array:
        """The diagonal of W S Wᵀ, for whole matrices."""
        return _times(self._pairs, covariance.reshape(len(covariance), -1))

    @cached_property
    def _pairs(self) -> sparse.csr_array:
        size, weights, columns = len(self.nodes), self._weights, self._columns
        products = weights[:, :, None] * weights[:, None]
        return _rows(products, size * columns[:, :, None] + columns[:, None], size**2)


def _cubic(places: Array, count: int) -> tuple[np.ndarray, Array]:
    """The four nearest of `count` nodes at whole numbers, and Lagrange's weights."""
    nodes = np.clip(places.astype(int) - 1, 0, count - _STENCIL)[:, None] + np.arange(_STENCIL)
    a, b, c, d = (places[:, None] - nodes).T
    return nodes, np.column_stack([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6])


def _rows(values: Array, columns: np.ndarray, width: int) -> sparse.csr_array:
    starts = np.arange(0, values.size + 1, values[0].size)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(values), width))


def _times(matrix: sparse.sparray, rows: Array) -> Array:
    found = [matrix @ row for row in rows.reshape(-1, rows.shape[-1])]
    return np.reshape(found, (*rows.shape[:-1], -1))


class Compressed:
    """Σ = W K Wᵀ + D, through C = I + Rᵀ K R, where R Rᵀ = Wᵀ D⁻¹ W.

    Rows of misses are [batch, count, points].
    """

    def __init__(self, grid: Grid, covariance: Array, variances: Array) -> None:
        """`covariance` is the whole of K, and `variances` is the diagonal of D."""
        self._grid, self._covariance, self._variances = grid, covariance, variances[:, None]
        root = grid.information(1 / variances)
        linalg.diagonal(root)[:] += _RIDGE * linalg.diagonal(root) + np.finfo(float).tiny ** 0.5
        failed = np.isinf(linalg.cholesky(root))
        self._root = np.tril(root)
        self._lower = self._root.mT @ covariance @ self._root
        linalg.diagonal(self._lower)[:] += 1
        self.log_determinant = linalg.cholesky(self._lower) + np.log(variances).sum(1)
        self.log_determinant[failed] = np.inf

    def squares(self, misses: Array) -> Array:
        """rᵀ Σ⁻¹ r."""
        before, after = self._summaries(misses)
        plain = np.vecdot(misses, misses / self._variances)
        return plain - np.vecdot(before, before) + np.vecdot(after, after)

    def at_nodes(self, misses: Array) -> Array:
        """Wᵀ Σ⁻¹ r, whose product with any covariance with the nodes is the shift of a mean."""
        return (
            linalg.solve(self._lower, self._summaries(misses)[1], transposed=True) @ self._root.mT
        )

    def weighted(self, misses: Array) -> Array:
        """Σ⁻¹ r."""
        shifts = self._grid.spread(self.at_nodes(misses) @ self._covariance)
        return (misses - shifts) / self._variances

    def whitened(self, misses: Array) -> Array:
        before, after = self._summaries(misses)
        change = linalg.solve(self._root, after - before, transposed=True)
        return (misses + self._grid.spread(change)) / np.sqrt(self._variances)

    def rows(self, cross: Array) -> Array:
        """For covariances with the nodes: X, whose X Xᵀ they lose to the observations."""
        return linalg.solve(self._lower, cross @ self._root)

    @cached_property
    def precision(self) -> Array:
        """Wᵀ Σ⁻¹ W."""
        rows = linalg.solve(self._lower, self._root.copy())
        return rows @ rows.mT

    def left(self, covariance: Array | None = None) -> Array:
        """The variance at each point, given the observations, of K or of a part of it."""
        own = self._covariance if covariance is None else covariance
        rows = self.rows(own)
        return np.maximum(self._grid.variances(own - rows @ rows.mT), 0)

    def _summaries(self, misses: Array) -> tuple[Array, Array]:
        """z = R⁻¹ Wᵀ D⁻¹ r, which is N(0, C); and z whitened."""
        before = linalg.solve(self._root, self._grid.gathered(misses / self._variances))
        return before, linalg.solve(self._lower, before.copy())
