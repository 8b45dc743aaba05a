"""A mixture of ellipsoids that approximates the target, and learns from weighted points."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from scipy import special

from kohlab.arrays import Array

__all__ = ["Mixture", "pick", "resample", "softmax", "triangular"]

_NOTABLE = 0.01  # a weight, as a share of the largest
_MOST_COMPONENTS = 48  # beyond this, each new one takes the place of the lightest
_EM_STEPS = 6  # in one refit, which the next round carries on
_DRAWS_PER_COMPONENT = 30  # besides one for each of its free numbers
_WEIGHT_PRIOR = 5.0  # draws that the earlier weights count for, so that no mode is lost by chance
_FREE_DIMENSIONS = 8  # beyond which the earlier mean counts for two more draws with each
_MOST_SHAPE_PRIOR = 200.0  # draws that the earlier covariance counts for
_LEAST_DOF = 5.0  # of a component, with one degree more for each dimension
_EVEN_SHARE, _WIDE_SHARE = 0.03, 0.15  # of the proposal: for all components alike, and the wide one
_TILT = 0.1  # more by their part in a variance, which a faint, far mode may dominate
_WIDENING = 1.6  # of that, over the root of the dimension, which keeps its weights bounded
_ENTRY = 1e-8  # nominal seconds for each coordinate of each component


def softmax(log_weights: Array) -> Array:
    """Weights that sum to 1 along the last axis."""
    weights = np.exp(log_weights - log_weights.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def pick(rng: np.random.Generator, log_weights: Array) -> np.ndarray:
    """One index for each row, drawn in proportion to the weights."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=-1)


def resample(rng: np.random.Generator, weights: Array, count: int) -> np.ndarray:
    """Systematic resampling: `count` sorted indices, in proportion to the weights."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, edges[-1] * (1 - rng.uniform() + np.arange(count)) / count).clip(
        max=len(edges) - 1
    )


def triangular(roots: Array) -> Array:
    """The Cholesky factor of root rootᵀ, without squaring its condition number."""
    lower = np.asarray(np.linalg.qr(roots.mT, mode="r")).mT
    return lower * np.sign(np.einsum("...ii->...i", lower))[..., None, :]


@dataclass(frozen=True)
class Mixture:
    """Densities and `heavy_draws` take the components as Student's t, so as to starve no tail."""

    weights: Array  # [components]
    means: Array  # [components, dimension]
    scales: Array  # [components, dimension, dimension] lower triangular

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @property
    def notable(self) -> np.ndarray:
        return self.weights > _NOTABLE * self.weights.max()

    @property
    def cost(self) -> float:
        """Nominal seconds for the density at one point."""
        return _ENTRY * self.means.size

    def affordable(self, draws: float) -> float:
        """How many components so many independent draws can determine."""
        return draws / (self.dimension * (self.dimension + 3) / 2 + _DRAWS_PER_COMPONENT)

    @cached_property
    def inverse_scales(self) -> Array:
        return np.linalg.inv(self.scales).astype(float)

    @property
    def overall(self) -> tuple[Array, Array]:
        """The mean, and the Cholesky factor of the covariance."""
        centre = self.weights @ self.means
        roots = np.concatenate([self.scales, (self.means - centre)[..., None]], axis=2)
        return centre, triangular(np.hstack(np.sqrt(self.weights)[:, None, None] * roots))

    @cached_property
    def defended(self) -> Mixture:
        """The mixture to propose from (Hesterberg 1995), in case this one has missed something.

        Every component keeps a share, and one more is spread widely over them all.
        """
        centre, overall = self.overall
        far = self.weights * (1 + ((self.means - centre) ** 2 / np.vecdot(overall, overall)).max(1))
        own = (
            (1 - _EVEN_SHARE - _WIDE_SHARE) * (self.weights + _TILT * far / far.sum()) / (1 + _TILT)
        )
        widening = 1 + _WIDENING / np.sqrt(self.dimension)
        return Mixture(
            np.r_[own + _EVEN_SHARE / len(own), _WIDE_SHARE],
            np.vstack([self.means, centre]),
            np.concatenate([self.scales, widening * overall[None]]),
        )

    def normal_draws(self, rng: np.random.Generator, count: int) -> Array:
        return self._place(rng, rng.standard_normal((count, self.dimension)))

    def heavy_draws(self, rng: np.random.Generator, count: int) -> Array:
        stretch = np.sqrt(self._dof / rng.chisquare(self._dof, (count, 1)))
        return self._place(rng, stretch * rng.standard_normal((count, self.dimension)))

    def log_density(self, points: Array) -> Array:
        return np.logaddexp.reduce(self.log_components(points)[0], axis=1)

    def normal_log_density(self, points: Array) -> Array:
        """That of `normal_draws`."""
        offsets = (points - self.means[:, None]) @ self.inverse_scales.mT
        squares = np.vecdot(offsets, offsets).T + self.dimension * np.log(2 * np.pi)
        return np.logaddexp.reduce(self._log_heights - squares / 2, axis=1)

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

    def refit(self, points: Array, counts: Array) -> Mixture:
        """Learn from points that are each worth `counts` independent draws of the target."""
        mixture = self
        for _ in range(_EM_STEPS if len(self.weights) > 1 else 1):
            mixture = mixture._maximise(points, counts, self)
        return mixture

    def reaching(self, point: Array, share: float) -> Mixture:
        """With one more component, at a point that deserves `share` of the weight but was hardly
        proposed (Raftery and Bao 2010). It takes the shape of its nearest neighbour."""
        nearest = int(np.argmax(self.log_components(point[None])[0]))
        kept = np.argsort(-self.weights, kind="stable")[
            : max(_MOST_COMPONENTS, len(self.weights) + int(self.notable.all())) - 1
        ]
        weights = np.r_[self.weights[kept], share]
        return Mixture(
            weights / weights.sum(),
            np.vstack([self.means[kept], point]),
            self.scales[[*kept, nearest]],
        )

    def beside(self, other: Mixture, share: float = 0.5) -> Mixture:
        """With the other's components too, which get that share."""
        _, means, scales = map(np.concatenate, zip(astuple(self), astuple(other), strict=True))
        return Mixture(np.r_[(1 - share) * self.weights, share * other.weights], means, scales)

    def _maximise(self, points: Array, counts: Array, anchor: Mixture) -> Mixture:
        """One EM step, with the anchor's components counted as a few points each."""
        shares = softmax(self.log_components(points)[0]).T * counts
        # Noise in a mean costs in proportion to the dimension, and in a covariance to its square.
        totals, mean_prior = shares.sum(1), 2.0 * max(1, self.dimension - _FREE_DIMENSIONS)
        prior = max(2.0 * self.dimension + 2, min(self.dimension**2 / 4, _MOST_SHAPE_PRIOR))
        # In the anchor's whitened coordinates even a very thin component is well conditioned.
        offsets = (points - anchor.means[:, None]) @ anchor.inverse_scales.mT
        shift = np.einsum("kn,knd->kd", shares, offsets) / (totals + mean_prior)[:, None]
        offsets -= shift[:, None]
        scatter = (offsets * shares[..., None]).mT @ offsets + prior * np.eye(self.dimension)
        roots = np.linalg.cholesky(scatter / (totals + prior)[:, None, None])
        weights = totals + _WEIGHT_PRIOR * anchor.weights + 1e-9
        means = anchor.means + np.matvec(anchor.scales, shift)
        return Mixture(weights / weights.sum(), means, anchor.scales @ roots)

    def _place(self, rng: np.random.Generator, noise: Array) -> Array:
        members = rng.choice(len(self.weights), len(noise), p=self.weights)
        for component, (mean, scale) in enumerate(zip(self.means, self.scales, strict=True)):
            noise[members == component] = mean + noise[members == component] @ scale.T
        return noise

    @property
    def _dof(self) -> float:
        return _LEAST_DOF + self.dimension

    @cached_property
    def _log_fronts(self) -> Array:
        half, d = self._dof / 2, self.dimension
        constant = special.gammaln(half + d / 2) - special.gammaln(half)
        return self._log_heights + constant - d / 2 * np.log(self._dof * np.pi)

    @cached_property
    def _log_heights(self) -> Array:
        return np.log(self.weights) - np.log(np.einsum("kii->ki", self.scales)).sum(1)
