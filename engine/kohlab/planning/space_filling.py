"""A Latin hypercube from the priors, for a simulator that has not been run yet."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import qmc

from kohlab.analysis.study import check_count
from kohlab.arrays import Array
from kohlab.data.load import load_data
from kohlab.errors import InputError
from kohlab.phrases import listed
from kohlab.priors.parameters import Parameters
from kohlab.problem.schema import Parameter, Problem

__all__ = ["MOST_POINTS", "design_table", "first_design"]

MOST_POINTS = 100_000

_SWAPS = 200  # rounds of mending the points that break a constraint


def first_design(problem: Problem, points: int, *, seed: int | None = None) -> pd.DataFrame:
    """One row for each design point. Each parameter has one value in each of `points` equally
    probable slices of its prior, as the constraints leave that."""
    check_count("design points", points, MOST_POINTS)
    parameters = _with_priors(problem)
    priors = Parameters(parameters, problem.constraints)
    if not priors.free:
        raise InputError("Every parameter is fixed, so there is nothing to design.")
    rng = np.random.default_rng(problem.fit.seed if seed is None else seed)
    if priors.constraints:
        return design_table(parameters, _constrained(priors, points, rng))
    # Swaps that lower the discrepancy cost much and gain little in a large design.
    improve = "random-cd" if points * len(priors.free) <= 2000 else None
    cube = qmc.LatinHypercube(len(priors.free), optimization=improve, rng=rng).random(points)
    return design_table(parameters, priors.from_cube(cube))


def design_table(parameters: Mapping[str, Parameter], points: Array) -> pd.DataFrame:
    """Free values [count, free] with the fixed ones beside them."""
    columns = iter(points.T)
    return pd.DataFrame(
        {name: next(columns) if p.fixed is None else p.fixed for name, p in parameters.items()}
    )


def _with_priors(problem: Problem) -> Mapping[str, Parameter]:
    """Tables are read only if a parameter takes its range from them."""
    bare = [
        name
        for name, given in problem.parameters.items()
        if not given.prior and not given.levels and given.fixed is None
    ]
    if not bare and not problem.joint_prior:
        return problem.parameters
    try:
        loaded = load_data(problem).parameters
        return {
            name: given if given.per else loaded[name] for name, given in problem.parameters.items()
        }
    except InputError as error:
        raise InputError(
            f"Give a prior to {listed(bare)}. Without one the range is that of the simulations, "
            "and the tables cannot be used:",
            *error.complaints,
        ) from error


def _constrained(priors: Parameters, count: int, rng: np.random.Generator) -> Array:
    """Evenly spread allowed points, each moved into a slice of its own where that is allowed."""
    pool = priors.sample(max(2**13, 8 * count), rng, least=count)
    spread = pool[:count]
    shares = (stats.rankdata(spread, "ordinal", axis=0) - 0.5) / count
    points = np.take_along_axis(np.sort(pool, axis=0), (shares * len(pool)).astype(int), axis=0)
    for _ in range(_SWAPS):
        allowed = priors.allowed(points)
        pairs = min(allowed.sum(), (~allowed).sum())
        if not pairs:
            break
        # Swapping one parameter between two points keeps the hypercube Latin.
        broken, sound = (rng.permutation(np.flatnonzero(m))[:pairs] for m in (~allowed, allowed))
        swapped = rng.integers(points.shape[1], size=(pairs, 1)) == np.arange(points.shape[1])
        one = np.where(swapped, points[sound], points[broken])
        other = np.where(swapped, points[broken], points[sound])
        mended = priors.allowed(one) & priors.allowed(other)
        points[broken[mended]], points[sound[mended]] = one[mended], other[mended]
    return np.where(priors.allowed(points)[:, None], points, spread)
