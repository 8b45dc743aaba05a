"""A masked autoregressive flow (Papamakarios et al. 2017): a density that can bend and narrow.

Each coordinate is skewed noise, whose centre and width depend on the coordinates before it. The
watched ones come last, so the funnel that a variance makes of them is followed into its tails.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from kohlab.arrays import Array
from kohlab.inference.mixture import Mixture, softmax, triangular

__all__ = ["Examples", "Flow"]

_SHARED_UNITS = 12  # hidden units that see all the unwatched coordinates
_REACH = 5.0  # widths and centres level off this many sds out, so that they extrapolate safely
_WIDE = 0.3  # the share of draws from Student's t noise
_WIDENING = 0.7  # of that noise, over the root of the dimension, which keeps it within reach
_LEAST_DOF = 5.0  # of that noise, with half a degree more for each dimension
_ITERATIONS, _TOLERANCE = 60, 0.02  # of one fit, which the next round carries on
_MOST_EXAMPLES = 5000  # several for each weight of the largest flow
_PLAIN_LIKELIHOOD = 0.05  # its share in the loss, which keeps the flow's mass by the examples
_HIDDEN_PACE = 3.0  # hidden weights move the density less than the others, so take longer steps
_HIDDEN_SPREAD = 1.2  # the sd of a shared unit's first input, which spans its bend
_UNIT_SLOPE = 0.7  # of the activation, which gives it about mean 0 there
_MOST_ANGLE = 25.0  # which keeps its square within a float32
_COORDINATE, _ITERATION = 2e-7, 2e-4  # nominal seconds, for each of a draw and of a fit


class Examples(NamedTuple):
    """Points at which the target is known, and how many independent draws each stands for."""

    points: Array
    values: Array
    log_counts: Array


class _Layers(NamedTuple):
    heads: np.ndarray  # [2, dimension, features] for centres and log widths
    shapes: np.ndarray  # [2, dimension, 1] skews and log tail weights
    hidden: np.ndarray  # [units, 1 + dimension]


@dataclass(frozen=True)
class Flow:
    centre: Array
    root: Array  # lower triangular, over the coordinates in the flow's order
    watched: int
    weights: Array  # the layers' free entries; all zero gives a normal
    anchor: Array  # the weights that fitting shrinks toward

    @classmethod
    def around(cls, mixture: Mixture, watched: int) -> Flow:
        centre, root = mixture.overall
        order = np.roll(np.arange(len(centre)), -watched)
        blank = cls(centre[order], triangular(root[order]), watched, np.empty(0), np.empty(0))
        weights = np.zeros(sum(int(mask.sum()) for mask in blank._masks))
        return replace(blank, weights=weights, anchor=weights)

    @property
    def cost(self) -> float:
        """Nominal seconds to draw one point and find its density."""
        return _COORDINATE * len(self.centre)

    def fitting_cost(self, examples: int) -> float:
        return _ITERATIONS * (_ITERATION + min(examples, _MOST_EXAMPLES) * self.cost / 4)

    @property
    def origin(self) -> Array:
        return np.roll(self.centre, self.watched)

    def draws(self, rng: np.random.Generator, count: int) -> Array:
        stretch = self._widening * np.sqrt(self._dof / rng.chisquare(self._dof, count))
        stretch[rng.uniform(size=count) >= _WIDE] = 1.0
        noise = rng.standard_normal((len(self.centre), count)) * stretch
        with np.errstate(all="ignore"):  # far in the tails, where the proposal drops them
            return self.origin + self.offsets(noise.T)[0]

    def offsets(self, noise: Array) -> tuple[Array, Array]:
        """From `origin`, for noise [count, dimension]; and the log Jacobian, up to a constant."""
        dimension, layers = len(self.centre), self._own_layers
        angles = (np.arcsinh(noise.T) + layers.shapes[0]) * np.exp(-layers.shapes[1])
        skewed, log_volume = np.sinh(angles), np.log(np.cosh(angles) / np.hypot(1, noise.T)).sum(0)
        features = np.zeros((layers.heads.shape[2], len(noise)))
        levelled, whitened, units = np.split(features, [1 + dimension, 1 + 2 * dimension])
        levelled[0] = 1.0
        for axis in range(dimension):
            ready = self._degrees == axis
            units[ready] = _activation(layers.hidden[ready] @ levelled)
            centre, log_width = layers.heads[:, axis] @ features
            whitened[axis] = centre + np.exp(log_width) * skewed[axis]
            levelled[1 + axis] = _level(whitened[axis])
            log_volume += log_width
        return np.roll((self.root @ whitened).T, self.watched, axis=1), log_volume

    def noise(self, points: Array) -> Array:
        return _to_noise(self._own_layers, self._inputs(points))[0].T

    def log_density(self, points: Array) -> Array:
        dimension, layers = len(self.centre), self._own_layers
        noise, log_slope, _ = _to_noise(layers, self._inputs(points))
        squares = (noise * noise).sum(0)
        half, spread = self._dof / 2, self._dof * self._widening**2
        narrow = -0.5 * (squares + dimension * np.log(2 * np.pi))
        wide = special.gammaln(half + dimension / 2) - special.gammaln(half)
        wide -= dimension / 2 * np.log(spread * np.pi)
        wide -= (half + dimension / 2) * np.log1p(squares / spread)
        noise = np.logaddexp(np.log(1 - _WIDE) + narrow, np.log(_WIDE) + wide)
        return noise + log_slope - np.log(np.diag(self.root)).sum()

    def telling(self, examples: Examples) -> Examples:
        """The examples where the target or the flow has most mass, and no more than can be used."""
        mass = np.logaddexp(
            special.log_softmax(examples.log_counts),
            special.log_softmax(
                examples.log_counts - examples.values + self.log_density(examples.points)
            ),
        )
        kept = np.argsort(-mass, kind="stable")[:_MOST_EXAMPLES]
        return Examples(*(column[kept] for column in examples))

    def fitted(self, examples: Examples, stiffness: float) -> Flow:
        """Minimise the KL divergence from the target, with both normalised over the examples.

        Unlike maximum likelihood, this has no sampling noise where the flow can match the target,
        so a few hundred values do the work of many thousand draws.
        """
        counts, log_volumes = np.exp(examples.log_counts), examples.log_counts - examples.values
        total = counts.sum()
        inputs: np.ndarray = self._inputs(examples.points).astype(np.float32)
        normalised = (1 - _PLAIN_LIKELIHOOD) * total
        unit = 1 / np.sqrt(total + stiffness)

        def loss(steps: Array) -> tuple[float, Array]:
            layers = self._layers((self.anchor + unit * steps).astype(np.float32))
            noise, log_slope, pullback = _to_noise(layers, inputs)
            log_flow = (log_slope - 0.5 * (noise * noise).sum(0)).astype(float)
            value = normalised * special.logsumexp(log_flow + log_volumes) - counts @ log_flow
            adjoint = normalised * softmax(log_flow + log_volumes) - counts
            by_layers = zip(pullback(adjoint.astype(np.float32)), self._masks, strict=True)
            slope = np.concatenate([by[mask] for by, mask in by_layers])
            pull = stiffness * unit**2 * steps
            return value + 0.5 * pull @ steps, unit * slope + pull

        options = {"maxiter": _ITERATIONS, "gtol": _TOLERANCE, "ftol": 1e-12}
        with np.errstate(all="ignore"):
            start = (self.weights - self.anchor) / unit
            best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        usable = np.isfinite(best.fun) and np.isfinite(best.x).all()
        return replace(self, weights=self.anchor + unit * best.x) if usable else self

    def _inputs(self, points: Array) -> Array:
        """[1 + 2 dimensions, points]: a row of ones, the levelled and the whitened coordinates."""
        whitened = self._whitening @ (np.roll(points, -self.watched, axis=1) - self.centre).T
        return np.vstack([np.ones(len(points)), _level(whitened), whitened])

    def _layers(self, weights: Array) -> _Layers:
        layers = _Layers(*(np.zeros(mask.shape, weights.dtype) for mask in self._masks))
        ends = np.cumsum([mask.sum() for mask in self._masks])
        for layer, mask, part in zip(layers, self._masks, np.split(weights, ends[:2]), strict=True):
            layer[mask] = part
        layers.hidden[:] = self._first_hidden + _HIDDEN_PACE * layers.hidden
        return layers

    @cached_property
    def _own_layers(self) -> _Layers:
        return self._layers(self.weights)

    @cached_property
    def _degrees(self) -> np.ndarray:
        """How many coordinates each hidden unit sees."""
        dimension = len(self.centre)
        shared = dimension - self.watched or dimension // 2
        return np.r_[1:dimension, np.full(_SHARED_UNITS * (shared > 0), shared)]

    @cached_property
    def _masks(self) -> _Layers:
        axes = np.arange(len(self.centre))
        always, before = np.ones((len(axes), 1), bool), axes < axes[:, None]
        never, units = np.zeros_like(before), self._degrees <= axes[:, None]
        heads = np.array([np.c_[always, never, before, units], np.c_[always, before, never, units]])
        hidden = np.r_[-1, axes] < self._degrees[:, None]
        return _Layers(heads, np.array([always, always]), hidden)

    @cached_property
    def _first_hidden(self) -> Array:
        """One unit for each coordinate, and the shared ones in scattered directions."""
        mask, own = self._masks.hidden, len(self.centre) - 1
        first = np.random.default_rng(0).standard_normal(mask.shape) * mask
        first *= _HIDDEN_SPREAD / np.sqrt(self._degrees)[:, None]
        first[:own] = np.eye(own, mask.shape[1], 1)
        return first

    @cached_property
    def _whitening(self) -> Array:
        return np.linalg.inv(self.root).astype(float)

    @property
    def _dof(self) -> float:
        return _LEAST_DOF + len(self.centre) / 2

    @property
    def _widening(self) -> float:
        return 1 + _WIDENING / len(self.centre) ** 0.5


def _level(whitened: Array) -> Array:
    return _REACH * np.tanh(whitened / _REACH)


def _activation(sums: Array) -> Array:
    return _UNIT_SLOPE * np.sqrt(1 + sums * sums) - 1


def _to_noise(layers: _Layers, inputs: Array) -> tuple[Array, Array, Callable[[Array], _Layers]]:
    """Each point's noise and log Jacobian, and the pullback of log Jacobian − |noise|² / 2.

    Noise is skewed by the sinh-arcsinh map (Jones and Pewsey 2009).
    """
    dimension = layers.heads.shape[1]
    levelled, whitened = inputs[: 1 + dimension], inputs[1 + dimension :]
    sums = layers.hidden @ levelled
    features = np.vstack([inputs, units := _activation(sums)])
    centres, log_widths = layers.heads @ features
    narrowing, tails = np.exp(-log_widths), np.exp(layers.shapes[1])
    scaled = (whitened - centres) * narrowing
    radii = np.sqrt(1 + scaled * scaled)
    angles = tails * np.copysign(np.log(np.abs(scaled) + radii), scaled)
    growth = np.exp(np.clip(angles - layers.shapes[0], -_MOST_ANGLE, _MOST_ANGLE))
    noise, slopes = (growth - 1 / growth) / 2, (growth + 1 / growth) / 2
    log_slope = (np.log(slopes / radii) - log_widths).sum(0) + layers.shapes[1].sum()

    def pullback(adjoint: Array) -> _Layers:
        by_angles = (noise / slopes - noise * slopes) * adjoint
        by_scaled = (by_angles * tails - adjoint * scaled / radii) / radii
        by_heads = -np.array([by_scaled * narrowing, by_scaled * scaled + adjoint])
        by_shapes = np.array([-by_angles, by_angles * angles + adjoint]).sum(2, keepdims=True)
        by_units = np.tensordot(layers.heads[..., len(inputs) :], by_heads, ((0, 1), (0, 1)))
        by_sums = by_units * _UNIT_SLOPE**2 * sums / (units + 1)
        return _Layers(by_heads @ features.T, by_shapes, by_sums @ levelled.T)

    return noise, log_slope, pullback
