"""The calibration parameters: their priors, their fixed values and their constraints."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special
from scipy.stats import qmc

from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.formula import Constraint
from kohlab.priors.families import NormalMap
from kohlab.priors.joint import Block, JointPrior, Unknown
from kohlab.priors.marginal import normal_map
from kohlab.priors.tied import Tied
from kohlab.problem.schema import Parameter

__all__ = ["Parameters"]

_BLOCK, _MOST_TRIES = 2**14, 2**22  # Sobol points at a time, and in all: about a second's worth


class Parameters:
    """Points are [count, free parameters], and θ is [count, all of them]."""

    def __init__(self, parameters: Mapping[str, Parameter], constraints: Sequence[str]) -> None:
        self.given, self._names = parameters, list(parameters)
        self.free = [name for name, given in parameters.items() if given.fixed is None]
        self.free_columns = self.columns(self.free)
        self.unknowns = [Unknown(name, _map(parameters[name])) for name in self.free]
        self.constraints = [Constraint(text, parameters) for text in constraints]
        self._fixed = np.array([given.fixed or 0.0 for given in parameters.values()])

    def columns(self, names: list[str]) -> np.ndarray:
        return np.array([self._names.index(name) for name in names], dtype=int)

    def complete(self, points: Array) -> Array:
        theta = np.tile(self._fixed, (len(points), 1))
        theta[:, self.free_columns] = points
        return theta

    def allowed(self, points: Array) -> np.ndarray:
        allowed = np.ones(len(points), bool)
        if self.constraints:
            values = dict(zip(self._names, self.complete(points).T, strict=True))
            for constraint in self.constraints:
                allowed &= constraint(values)
        return allowed

    def from_cube(self, cube: Array) -> Array:
        """Uniform points to points of the prior, without its constraints."""
        return JointPrior(self.unknowns).values(special.ndtri(np.clip(cube, 1e-9, 1 - 1e-9)))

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


def _map(parameter: Parameter) -> NormalMap | Block:
    """Levels are equally likely. Only the classical methods take them."""
    if isinstance(parameter, Tied):
        return parameter.block
    if not parameter.levels:
        return normal_map(parameter)
    levels = np.sort(parameter.levels)
    edges = special.ndtri(np.arange(1, len(levels)) / len(levels))
    return lambda u: (levels[np.searchsorted(edges, u, "right")], np.zeros_like(u))
