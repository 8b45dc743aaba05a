"""The values that the free parameters may take: bounds, levels and constraints."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.stats import qmc

from kohlab.arrays import Array
from kohlab.classical.margins import margins
from kohlab.classical.result import Minimum
from kohlab.errors import InputError
from kohlab.model.means import SimulatorMean
from kohlab.model.posterior import Posterior
from kohlab.phrases import listed
from kohlab.priors import quantile
from kohlab.priors.marginal import spread_of

__all__ = ["MOST_COMBINATIONS", "Space"]

MOST_COMBINATIONS = 1000


class Space:
    """Of a prior only its bounds count, and where it sends the search."""

    def __init__(self, posterior: Posterior, tick: Callable[[], None] = lambda: None) -> None:
        dataset = posterior.dataset
        if limited := [name for name, own in posterior.likelihoods.items() if own.limits]:
            raise InputError(
                f"{listed(limited)} holds limits, which only the Bayesian methods can use."
            )
        self.posterior, self.tick, self.names = posterior, tick, posterior.parameters.free
        self.given = [dataset.parameters[name] for name in self.names]
        has_levels = np.array([bool(given.levels) for given in self.given], dtype=bool)
        self.discrete, self.continuous = np.flatnonzero(has_levels), np.flatnonzero(~has_levels)
        bounds = [(min(p.levels), max(p.levels)) if p.levels else p.support for p in self.given]
        self.low, self.high = np.reshape(bounds, (-1, 2)).T
        self.spread = np.array([spread_of(given) for given in self.given])
        levels = [given.levels for given in self.given if given.levels]
        if (count := math.prod(map(len, levels))) > MOST_COMBINATIONS:
            raise InputError(
                f"The parameters' levels make {count:,} combinations, and the limit is "
                f"{MOST_COMBINATIONS:,}. Give some of them a prior instead."
            )
        self.combinations = list(itertools.product(*levels))
        self._margins = margins(dataset.problem.constraints, list(dataset.parameters))
        # Of an objective. An emulator's mean is a sum that cancels, and keeps only some 9 digits.
        emulated = any(data.simulations for data in dataset.observables.values())
        self.precision = 1e-8 if emulated else 1e-12

    @cached_property
    def simulators(self) -> dict[str, SimulatorMean]:
        """At the observed inputs."""
        return {name: SimulatorMean(self.posterior, name) for name in self.posterior.likelihoods}

    def misses(self, name: str, points: Array) -> Array:
        """y − f(x, θ), standardised, [batch, observations]."""
        return self.posterior.likelihoods[name].misses(self.simulators[name](points))

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.posterior.dataset.problem.fit.seed, stream])

    def allowed(self, points: Array) -> np.ndarray:
        return self.posterior.parameters.allowed(points)

    def margins(self, point: Array) -> Array:
        theta = self.posterior.parameters.complete(point[None])[0]
        values = dict(zip(self.posterior.dataset.parameters, theta, strict=True))
        return np.array([margin(values) for margin in self._margins])

    def candidates(self, levels: Sequence[float], count: int) -> Array:
        """Up to `count` allowed points spread over the priors."""
        if not len(self.continuous):
            points = np.array([levels], dtype=float)
        else:
            cube = self._cube if self._margins else self._cube[:count]
            points = np.empty((len(cube), len(self.names)))
            points[:, self.discrete] = levels
            for column, shares in zip(self.continuous, cube.T, strict=True):
                points[:, column] = quantile(self.given[column], shares)
        return points[self.allowed(points)][:count]

    def levels_of(self, point: Array) -> dict[str, float]:
        return {self.names[column]: float(point[column]) for column in self.discrete}

    def best_of_each_level(self, minima: Sequence[Minimum]) -> list[Minimum]:
        best: dict[tuple[float, ...], Minimum] = {}
        for minimum in minima:
            best.setdefault(tuple(minimum.point[self.discrete]), minimum)
        return list(best.values())

    def rivals(self, minima: Sequence[Minimum], below: float) -> list[str]:
        """A caution for each of a few other minima whose objective is under `below`."""
        cautions = []
        for rival in (minimum for minimum in minima[1:4] if minimum.value <= below):
            where = [f"{n} = {v:.4g}" for n, v in zip(self.names, rival.point, strict=True)]
            cautions.append(
                f"Another minimum fits about as well ({rival.value:.4g} against "
                f"{minima[0].value:.4g}), at {listed(where)}."
            )
        return cautions

    @cached_property
    def _cube(self) -> Array:
        sobol = qmc.Sobol(len(self.continuous), rng=self.rng(0))
        return np.clip(sobol.random_base2(17 if self._margins else 10), 1e-6, 1 - 1e-6)
