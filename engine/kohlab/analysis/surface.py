"""The χ² surface over two parameters."""

import numpy as np
import pandas as pd

from kohlab.analysis.reopen import reopen
from kohlab.analysis.study import Trusted, free_parameter
from kohlab.arrays import Array
from kohlab.classical.chi2 import ChiSquare
from kohlab.classical.space import Space
from kohlab.classical.squares import Squares
from kohlab.errors import FitError, InputError
from kohlab.parallel import single_threaded_blas
from kohlab.runs.run import Run

__all__ = ["chi2_surface"]

_REACH = 4.0  # sds to each side; the 99.7% contour lies at 3.44
_SECONDS = 1.0


def chi2_surface(run: Run, first: str, second: str, *, problem: Trusted = None) -> pd.DataFrame:
    """Δχ² on a grid about the best fit, with the other parameters profiled and the weights held.

    It is NaN where a constraint fails or the simulator gives no number. The run may be of any
    method. `problem` supplies Python simulators.
    """
    pair = [free_parameter(run, first), free_parameter(run, second)]
    if first == second:
        raise InputError(f"A surface needs two different parameters, and both are {first}.")
    with single_threaded_blas():
        space = Space(reopen(run, problem))
        fit = ChiSquare(space)
        squares, best = fit.squares, fit.minima[0]
        others = np.setdiff1d(space.continuous, pair)
        covariance = np.diag(space.spread**2)
        try:
            root = squares.covariance_root(best.point)
            covariance[np.ix_(space.continuous, space.continuous)] = root @ root.T
        except FitError:
            pass  # the surface is then the way to see why, over the width of the priors
        rivals = np.array([m.point for m in fit.minima if m.value < best.value + _REACH**2])
        cost = squares.cost + (3 * squares.cost * (2 * len(others) + 2) + 1e-3) * bool(len(others))
        side = int(np.clip(np.sqrt(_SECONDS / cost), 21, 81))
        axes = [_axis(space, c, rivals[:, c], np.sqrt(covariance[c, c]), side) for c in pair]
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2)
        # Where the others would lie if χ² were quadratic.
        follow = np.linalg.solve(covariance[np.ix_(pair, pair)], covariance[pair])
        values = np.full(len(grid), np.inf)
        for rival in rivals:
            starts = np.tile(rival, (len(grid), 1))
            starts[:, pair] = grid
            guesses = np.clip(rival + (grid - rival[pair]) @ follow, space.low, space.high)
            guesses[:, pair] = grid
            values = np.minimum(values, _profile(squares, starts, guesses, others))
    delta = np.where(np.isfinite(values), np.maximum(values - best.value, 0), np.nan)
    return pd.DataFrame({first: grid[:, 0], second: grid[:, 1], "delta_chi2": delta})


def _axis(space: Space, column: int, centres: Array, sd: float, count: int) -> Array:
    """Evenly spaced, but for the value that is moved onto the best fit."""
    if levels := space.given[column].levels:
        return np.sort(levels)
    low = max(centres.min() - _REACH * sd, space.low[column])
    axis = np.linspace(low, min(centres.max() + _REACH * sd, space.high[column]), count)
    axis[np.abs(axis - centres[0]).argmin()] = centres[0]
    return axis


def _profile(squares: Squares, starts: Array, guesses: Array, others: np.ndarray) -> Array:
    def values(points: Array) -> Array:
        return np.where(squares.space.allowed(points), squares.values(points), np.inf)

    if not len(others):
        return values(starts)
    starts = np.where((values(guesses) <= values(starts))[:, None], guesses, starts)
    return np.array([squares.descend(start, others, tolerance=1e-6).value for start in starts])
