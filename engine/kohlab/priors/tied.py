"""Parameters whose priors are tied together: by a joint prior, or as members of a population."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field
from scipy import special

from kohlab.arrays import Array
from kohlab.priors.families import log_normal_density
from kohlab.priors.joint import Block, JointPrior, Unknown
from kohlab.priors.marginal import normal_map, spread_of
from kohlab.priors.mixture import NormalMixture
from kohlab.problem.schema import Parameter

__all__ = ["Bounds", "Joint", "Population", "Tied"]

_SECONDS = 3e-7  # nominal, for each coordinate of each component of a mixture


class Tied(Parameter):
    """Its own keys give only its bounds and its rough shape."""

    block: Any = Field(exclude=True)
    marginal: Any = Field(None, exclude=True)  # its own map, where the keys do not give that


@dataclass(frozen=True, eq=False)
class Bounds:
    """From unbounded coordinates to values: by a probit between two bounds, or an exponential."""

    low: Array
    high: Array

    def __call__(self, points: Array) -> tuple[Array, Array]:
        values, slopes = points.copy(), np.ones_like(points)
        for axis, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            x = points[:, axis]
            if np.isfinite(high - low):
                values[:, axis] = low + (high - low) * special.ndtr(x)
                slopes[:, axis] = (high - low) * np.exp(log_normal_density(x))
            elif np.isfinite(low):
                values[:, axis], slopes[:, axis] = low + np.exp(x), np.exp(x)
            elif np.isfinite(high):
                values[:, axis], slopes[:, axis] = high - np.exp(-x), np.exp(-x)
        return values, slopes

    def unbounded(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            above, below = values - self.low, self.high - values
            choices = special.ndtri(above / (above + below)), np.log(above), -np.log(below)
        lower, upper = np.isfinite(self.low), np.isfinite(self.high)
        return np.select([lower & upper, lower, upper], choices, values)


@dataclass(frozen=True, eq=False)
class Joint(Block):
    mixture: NormalMixture
    bounds: Bounds
    width: float = 1.0  # of the scores

    @property
    def cost(self) -> float:
        return _SECONDS * self.mixture.means.size * (len(self.mixture.weights) > 1)

    def __call__(self, scores: Array) -> tuple[Array, Array]:
        points, jacobians = self.mixture(self.width * scores)
        values, slopes = self.bounds(points)
        return values, self.width * slopes[..., None] * jacobians

    def inverse(self, values: Array) -> Array:
        return self.mixture.scores(self.bounds.unbounded(values))[0] / self.width

    def marginal(self, axis: int) -> _Marginal:
        bounds = Bounds(self.bounds.low[[axis]], self.bounds.high[[axis]])
        return _Marginal(replace(self, mixture=self.mixture.marginal(axis), bounds=bounds))


@dataclass(frozen=True)
class _Marginal:
    joint: Joint

    def __call__(self, scores: Array) -> tuple[Array, Array]:
        values, slopes = self.joint(np.reshape(scores, (-1, 1)))
        return values.reshape(np.shape(scores)), slopes.reshape(np.shape(scores))


@dataclass(frozen=True, eq=False)
class Population(Block):
    """Of its spread, its centre and its members, each of which alone has the prior as given.

    In that prior's normal scores, the members have an sd s about the centre, and s is uniform
    from 0 to 1. The spread is s times the prior's own.
    """

    prior: Parameter

    def __call__(self, scores: Array) -> tuple[Array, Array]:
        share, rise = special.ndtr(scores[:, :1]), np.exp(log_normal_density(scores[:, :1]))
        rest, centre = np.sqrt(special.ndtr(-scores[:, :1]) * (1 + share)), scores[:, 1:2]
        own = np.c_[0 * centre, scores[:, 2:]]
        values, slopes = normal_map(self.prior)(rest * centre + share * own)
        jacobians = np.zeros((*scores.shape, scores.shape[1]))
        np.einsum("bii->bi", jacobians)[:, 2:] = share * slopes[:, 1:]
        jacobians[:, 1:, 0] = slopes * rise * (own - centre * share / (rest + 1e-300))
        jacobians[:, 1:, 1], jacobians[:, :1, 0] = slopes * rest, rise * spread_of(self.prior)
        return np.c_[share * spread_of(self.prior), values], jacobians

    def inverse(self, values: Array) -> Array:
        each = JointPrior([Unknown("", normal_map(self.prior))] * (values.shape[1] - 1))
        share, scores = values[:, :1] / spread_of(self.prior), each.inverse(values[:, 1:])[0]
        centre, own = scores[:, :1], scores[:, 1:]
        return np.c_[special.ndtri(share), centre / np.sqrt(1 - share**2), (own - centre) / share]
