"""The χ² surface over two parameters."""

import numpy as np
import pandas as pd

from kohlab.analysis.reopen import reopen
from kohlab.analysis.scales import is_logarithmic
from kohlab.analysis.study import Trusted, free_parameter
from kohlab.arrays import Array
from kohlab.classical.chi2 import ChiSquare
from kohlab.classical.space import Space
from kohlab.classical.squares import Squares
from kohlab.errors import FitError, InputError
from kohlab.parallel import single_threaded_blas
from kohlab.runs.folder import RunFolder

__all__ = ["chi2_surface"]

_REACH = 4.0  # sds to each side; the 99.7% contour lies at 3.44
_SECONDS = 1.0
_MOST_VALLEYS = 4


def chi2_surface(
    run: RunFolder, first: str, second: str, *, valleys: bool = False, problem: Trusted = None
) -> pd.DataFrame:
    """Δχ² on a grid about the best fit, with the other parameters profiled and the weights held.

    It is NaN where a constraint fails or the simulator gives no number. The run may be of any
    method. `problem` supplies Python simulators.

    A rectangular grid steps over a narrow valley. With `valleys`, the values of `second` follow
    the valley as `first` changes, and each minimum has a grid, numbered in the column `valley`.
    """
    pair = [free_parameter(run, first), free_parameter(run, second)]
    if first == second:
        raise InputError(f"A surface needs two different parameters, and both are {first}.")
    with single_threaded_blas():
        surface = _Surface(ChiSquare(Space(reopen(run, problem, plain=True))), pair)
        followed = valleys and surface.can_follow
        grids = surface.valleys() if followed else [surface.rectangle()]
        grid = np.vstack(grids)
        table = pd.DataFrame({first: grid[:, 0], second: grid[:, 1], "delta_chi2": surface(grid)})
    numbers = np.repeat(range(len(grids)), list(map(len, grids)))
    return pd.concat([table, pd.Series(numbers, name="valley")], axis=1) if valleys else table


class _Surface:
    def __init__(self, fit: ChiSquare, pair: list[int]) -> None:
        self._space, self._squares, self._pair = fit.space, fit.squares, pair
        space, squares, best = fit.space, self._squares, fit.minima[0]
        self._least, self._others = best.value, np.setdiff1d(space.continuous, pair)
        self._covariance = np.diag(space.spread**2)
        try:
            root = squares.covariance_root(best.point)
            self._covariance[np.ix_(space.continuous, space.continuous)] = root @ root.T
        except FitError:
            pass  # the surface is then the way to see why, over the width of the priors
        self._sds = np.sqrt(self._covariance.diagonal())
        self.rivals = np.array([m.point for m in fit.minima if m.value < best.value + _REACH**2])
        self.can_follow = len(self.rivals) <= _MOST_VALLEYS and set(pair) <= set(space.continuous)
        count = len(self._others)
        cost = squares.cost + (3 * squares.cost * (2 * count + 2) + 1e-3) * bool(count)
        self._side = int(np.clip(np.sqrt(_SECONDS / cost / len(self.rivals)), 21, 81))

    def __call__(self, grid: Array) -> Array:
        """Δχ² at [points, 2]."""
        space, pair, covariance = self._space, self._pair, self._covariance
        # Where the others would lie if χ² were quadratic.
        follow = np.linalg.solve(covariance[np.ix_(pair, pair)], covariance[pair])
        values = np.full(len(grid), np.inf)
        for rival in self.rivals:
            starts = np.tile(rival, (len(grid), 1))
            starts[:, pair] = grid
            guesses = np.clip(rival + (grid - rival[pair]) @ follow, space.low, space.high)
            guesses[:, pair] = grid
            values = np.minimum(values, _profile(self._squares, starts, guesses, self._others))
        return np.where(np.isfinite(values), np.maximum(values - self._least, 0), np.nan)

    def rectangle(self) -> Array:
        space, rivals = self._space, self.rivals
        axes = [_axis(space, c, rivals[:, c], self._sds[c], self._side) for c in self._pair]
        return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2)

    def valleys(self) -> list[Array]:
        """A grid for each minimum, unless it lies in the valley of a better one."""
        grids: list[Array] = []
        for minimum in self.rivals:
            x, y = minimum[self._pair]
            ends = [
                [
                    np.interp(x, grid[:, side, 0], grid[:, side, 1], np.nan, np.nan)
                    for side in (0, -1)
                ]
                for grid in grids
            ]
            if not any(low <= y <= high for low, high in ends):
                grids.append(self._valley(minimum))
        return [grid.reshape(-1, 2) for grid in grids]

    def _valley(self, minimum: Array) -> Array:
        """At each value of the first parameter, values of the second about its best one there."""
        space, (first, second) = self._space, self._pair
        free, columns = np.append(second, self._others), []
        slope = self._covariance[first] / self._covariance[first, first]
        for value in _axis(space, first, minimum[[first]], self._sds[first], self._side):
            start = np.clip(minimum + slope * (value - minimum[first]), space.low, space.high)
            start[first] = value
            floor = self._squares.descend(start, free, tolerance=1e-6).point
            # The sd of the second, given the first: what the others cannot take up of its slope.
            slopes = self._squares.jacobian(floor, free) * space.spread[free]
            own, rest = slopes[:, 0], slopes[:, 1:]
            left = np.linalg.norm(own - rest @ np.linalg.lstsq(rest, own)[0])
            sd = min(space.spread[second] / (float(left) or 1), _REACH * self._sds[second])
            across = _axis(space, second, floor[[second]], sd, self._side)
            columns.append(np.column_stack([np.full(len(across), value), across]))
        return np.array(columns)


def _axis(space: Space, column: int, centres: Array, sd: float, count: int) -> Array:
    """Evenly spaced, but for the value that is moved onto the best fit."""
    if levels := space.given[column].levels:
        return np.sort(levels)
    low = max(centres.min() - _REACH * sd, space.low[column])
    spaced = np.geomspace if is_logarithmic(space.given[column]) else np.linspace
    axis = spaced(low, min(centres.max() + _REACH * sd, space.high[column]), count)
    axis[np.abs(axis - centres[0]).argmin()] = centres[0]
    return axis


def _profile(squares: Squares, starts: Array, guesses: Array, others: np.ndarray) -> Array:
    def values(points: Array) -> Array:
        return np.where(squares.space.allowed(points), squares.values(points), np.inf)

    if not len(others):
        return values(starts)
    starts = np.where((values(guesses) <= values(starts))[:, None], guesses, starts)
    return np.array([squares.descend(start, others, tolerance=1e-6).value for start in starts])
