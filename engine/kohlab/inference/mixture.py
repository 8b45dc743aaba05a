"""A mixture of ellipsoids that approximates the target, and learns from weighted points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from kohlab.data.types import Array

__all__ = ["Mixture", "pick", "softmax", "triangular"]

_MOST_COMPONENTS = 12


def softmax(log_weights: Array) -> Array:
    """Weights that sum to 1 along the last axis."""
    weights = np.exp(log_weights - log_weights.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def pick(rng: np.random.Generator, log_weights: Array) -> np.ndarray:
    """One index for each row, drawn in proportion to the weights."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=-1)


def triangular(roots: Array) -> Array:
    """The Cholesky factor of root rootᵀ, without squaring its condition number."""
    lower = np.linalg.qr(roots.mT, mode="r").mT
    return lower * np.sign(np.einsum("...ii->...i", lower))[..., None, :]


@dataclass(frozen=True)
class Mixture:
    """As a proposal its components are Student's t, so that no tail of the target is starved."""

    weights: Array  # [components]
    means: Array  # [components, dimension]
    scales: Array  # [components, dimension, dimension] lower triangular

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @cached_property
    def inverse_scales(self) -> Array:
        return np.linalg.inv(self.scales)

    def marginal(self, columns: np.ndarray) -> "Mixture":
        if len(columns) == self.dimension:
            return self
        return Mixture(self.weights, self.means[:, columns], triangular(self.scales[:, columns]))

    def normal_draws(self, rng: np.random.Generator, count: int) -> Array:
        return self._place(rng, self.weights, rng.standard_normal((count, self.dimension)))

    def propose(self, rng: np.random.Generator, count: int) -> Array:
        stretch = np.sqrt(self._dof / rng.chisquare(self._dof, (count, 1)))
        return self._place(
            rng, self._shares, stretch * rng.standard_normal((count, self.dimension))
        )

    def log_proposal(self, points: Array) -> Array:
        return np.logaddexp.reduce(self.log_components(points)[0], axis=1)

    def log_components(self, points: Array) -> tuple[Array, Array]:
        """log q(point, component) [points, components], and the whitened offsets behind it."""
        offsets = (points - self.means[:, None]) @ self.inverse_scales.mT
        decay = np.log1p(np.vecdot(offsets, offsets).T / self._dof)
        return self._log_fronts - (self._dof + self.dimension) / 2 * decay, offsets

    def log_membership(self, points: Array, members: np.ndarray) -> tuple[Array, Array]:
        """log q(component | point) of the given components, and its gradient."""
        joint, offsets = self.log_components(points)
        pull = (self._dof + self.dimension) / (self._dof + np.vecdot(offsets, offsets))
        slopes = -(offsets * pull[..., None]) @ self.inverse_scales
        log_shares = joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)
        rows = np.arange(len(points))
        average = np.einsum("nk,knd->nd", np.exp(log_shares), slopes)
        return log_shares[rows, members], slopes[members, rows] - average

    def refit(self, rng: np.random.Generator, points: Array, counts: Array) -> "Mixture":
        """Learn from points that are each worth `counts` independent draws of the target.

        Components are added where the mixture is thin, as far as the points can determine them.
        """
        if counts.sum() < 2:
            return self
        useful = counts > 1e-3 * counts.mean()
        points, counts = points[useful], counts[useful]
        affordable = counts.sum() / (self.dimension * (self.dimension + 3) + 20)
        mixture = self
        for _ in range(min(int(min(affordable, _MOST_COMPONENTS)) - len(self.weights), 3)):
            mixture = mixture._split(rng)
        anchor = mixture
        for _ in range(6 if len(mixture.weights) > 1 else 1):
            mixture = mixture._maximise(points, counts, anchor)
        return mixture

    def _split(self, rng: np.random.Generator) -> "Mixture":
        """Halve the heaviest component along a direction that favours its long axes."""
        parent = int(np.argmax(self.weights))
        scale = self.scales[parent]
        direction = scale.T @ rng.standard_normal(self.dimension)
        shift = 0.5 * scale @ direction / np.linalg.norm(direction)
        order = [*range(len(self.weights)), parent]
        weights, means = self.weights[order], self.means[order]
        weights[[parent, -1]] /= 2
        means[[parent, -1]] += [shift, -shift]
        return Mixture(weights, means, self.scales[order])

    def _maximise(self, points: Array, counts: Array, anchor: "Mixture") -> "Mixture":
        """One EM step, with the anchor's components counted as a few points each."""
        shares = softmax(self.log_components(points)[0]).T * counts
        totals, prior = shares.sum(1), 2.0 * self.dimension + 2
        # In the anchor's whitened coordinates even a very thin component is well conditioned.
        offsets = (points - anchor.means[:, None]) @ anchor.inverse_scales.mT
        shift = np.einsum("kn,knd->kd", shares, offsets) / (totals + 2)[:, None]
        offsets -= shift[:, None]
        scatter = (offsets * shares[..., None]).mT @ offsets + prior * np.eye(self.dimension)
        roots = np.linalg.cholesky(scatter / (totals + prior)[:, None, None])
        weights = totals + 5 * anchor.weights
        means = anchor.means + np.matvec(anchor.scales, shift)
        return Mixture(weights / weights.sum(), means, anchor.scales @ roots)

    def _place(self, rng: np.random.Generator, weights: Array, noise: Array) -> Array:
        members = rng.choice(len(weights), len(noise), p=weights)
        for component, (mean, scale) in enumerate(zip(self.means, self.scales, strict=True)):
            noise[members == component] = mean + noise[members == component] @ scale.T
        return noise

    @property
    def _dof(self) -> float:
        return 5.0 + self.dimension

    @cached_property
    def _shares(self) -> Array:
        """Every component keeps being proposed, in case its weight was underestimated."""
        return 0.95 * self.weights + 0.05 / len(self.weights)

    @cached_property
    def _log_fronts(self) -> Array:
        half, d = self._dof / 2, self.dimension
        constant = special.gammaln(half + d / 2) - special.gammaln(half)
        volumes = np.log(np.einsum("kii->ki", self.scales)).sum(1)
        return np.log(self._shares) - volumes + constant - d / 2 * np.log(self._dof * np.pi)
