"""Values of the calibration parameters spread over their priors, within the constraints."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import qmc

from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.formula import Constraint
from kohlab.priors import quantile
from kohlab.problem.schema import Parameter

__all__ = ["PriorDraws"]

_BLOCK, _MOST_TRIES = 2**14, 2**22


class PriorDraws:
    """Points are [count, free parameters]. Levels are equally likely."""

    def __init__(self, parameters: Mapping[str, Parameter], constraints: Sequence[str]) -> None:
        self.free = {name: given for name, given in parameters.items() if given.fixed is None}
        self.fixed = {name: p.fixed for name, p in parameters.items() if p.fixed is not None}
        self.constraints = [Constraint(text, parameters) for text in constraints]

    def from_cube(self, cube: Array) -> Array:
        """Each column through its prior's quantile function."""
        points, cube = np.empty_like(cube), np.clip(cube, 1e-9, 1 - 1e-9)
        for column, given in enumerate(self.free.values()):
            shares = cube[:, column]
            if given.levels:
                points[:, column] = np.sort(given.levels)[(shares * len(given.levels)).astype(int)]
            else:
                points[:, column] = quantile(given, shares)
        return points

    def allowed(self, points: Array) -> np.ndarray:
        values = {**self.fixed, **dict(zip(self.free, points.T, strict=True))}
        allowed = np.ones(len(points), bool)
        for constraint in self.constraints:
            allowed &= constraint(values)
        return allowed

    def sample(self, count: int, rng: np.random.Generator, least: int | None = None) -> Array:
        """The first `count` allowed points of a Sobol sequence. Of rare ones, `least` will do."""
        sobol, found = qmc.Sobol(len(self.free), rng=rng), [np.empty((0, len(self.free)))]
        while (total := sum(map(len, found))) < count and sobol.num_generated < _MOST_TRIES:
            points = self.from_cube(sobol.random(_BLOCK))
            found.append(points[self.allowed(points)])
        if total < (least or count):
            raise InputError(
                f"Only {total:,} of {_MOST_TRIES:,} draws from the priors meet the constraints, "
                f"and {least or count:,} are needed. Narrow the priors to where they hold."
            )
        return np.vstack(found)[:count]
