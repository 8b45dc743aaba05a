"""Variational inference: climb the ELBO, then check the result by importance sampling.

The family is a normal with full covariance at each mode. Gradients are reparameterised, leave out
the score term (Roeder et al. 2017), and are taken in each component's own whitened coordinates,
which makes them natural gradients and lets the steps be long.
"""

from dataclasses import astuple, dataclass, field, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.backend import bridged, graph, run, seed_from, tf, tfp
from kohlab.inference.figures import Figures
from kohlab.inference.importance import Importance
from kohlab.inference.mixture import Mixture, softmax
from kohlab.inference.state import Goal, Report, empty
from kohlab.inference.target import Target

__all__ = ["Vi"]

_WINDOW, _LEAST_RISE = 8, 0.01  # steps over which the ELBO must rise by this, besides its noise
_FIRST_RATE, _LAST_RATE = 0.4, 0.025  # a natural gradient's, for which 1 is Newton's step
_MOST_STEPS = 2000
_STEP_WORK, _DRAWS = 8e-3, (4, 64)  # nominal seconds of a step; and its draws of each component
_MOST_GROWTH = -0.6, 0.4  # in the log of a variance, in one step. A mean moves one sd at most.
_LEAST_WEIGHT = 1e-6  # from which a component can still recover
_FORBIDDEN = 10.0  # how far below the others a component counts, none of whose draws is allowed


@dataclass(kw_only=True)
class Vi(Importance):
    family: str = "auto"  # "full_rank" and "mean_field" are checked, but left as they are
    metric: Array = field(default_factory=empty)  # for the steps of a mean-field mean
    rate: float = _FIRST_RATE
    climbing: bool = True
    elbo: float = np.nan  # of the normals, over their last steps

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        if self.steps == 0:
            self._choose_family()
            # The ELBO prefers too narrow a normal, and on a curved ridge may lead it astray.
            self.outposts = self.mixture.beside(self.outposts) if self.outposts else self.mixture
        if self.climbing:
            self._climb(target, rng)
        elif self.family == "auto":
            super()._step(target, goal, rng)
        else:
            self._check_alone(target, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        if self.climbing:
            halvings = np.log(_FIRST_RATE / self.rate) / np.log(2 * _FIRST_RATE / _LAST_RATE)
            return "Climbing the ELBO", 0.55 * halvings
        share = super().progress(goal)[1]
        return "Checking by importance sampling", 0.55 + 0.45 * share

    def report(self, goal: Goal) -> Report:
        mixture = self.mixture
        figures = Figures(elbo=self.elbo) if self.elbos.size else Figures()
        centre = mixture.means[np.argmax(mixture.weights)]
        if not self.climbing:
            figures |= {"pareto_k": self.pareto_k, "components": len(mixture.weights)}
        if self.family == "auto":
            return replace(super().report(goal), centre=centre, figures=figures)
        return Report(self.approximate_draws(goal), self.passed, centre=centre, figures=figures)

    def _choose_family(self) -> None:
        mixture = self.mixture
        if self.family != "auto":
            scales = self.metric = mixture.scales[:1]
            if self.family == "mean_field":
                scales = np.diag((mixture.inverse_scales[0] ** 2).sum(0) ** -0.5)[None]
            self.mixture = Mixture(np.ones(1), mixture.means[:1], scales)

    def _climb(self, target: Target, rng: np.random.Generator) -> None:
        mixture, (components, dimension) = self.mixture, self.mixture.means.shape
        count = 2 * np.round(np.clip(_STEP_WORK / (target.cost * components), *_DRAWS) / 2)
        gains, by_means, by_scales, allowed = run(
            _elbo_gradient, target.gradients, seed_from(rng), count, *astuple(mixture)
        )
        metric = self.metric if self.family == "mean_field" else mixture.scales
        shifts = self.rate * np.vecmat(by_means, metric)
        shifts /= np.maximum(1, np.linalg.norm(shifts, axis=1, keepdims=True))
        stretch = mixture.scales.mT @ by_scales
        if self.family == "mean_field":
            stretch = stretch * np.eye(dimension)
        changes, axes = np.linalg.eigh(stretch)  # of its lower triangle
        growth = np.exp(np.clip(self.rate * changes, *_MOST_GROWTH))
        scales = mixture.scales @ np.linalg.cholesky((axes * growth[:, None]) @ axes.mT)
        elbo = float(mixture.weights @ gains)
        weights = softmax(np.log(mixture.weights) + np.clip(self.rate * (gains - elbo), -1, 1))
        weights = (weights + _LEAST_WEIGHT) / (1 + _LEAST_WEIGHT * components)
        self.mixture = Mixture(weights, mixture.means + np.matvec(metric, shifts), scales)
        self.elbos = np.r_[self.elbos, elbo + np.log(mixture.weights @ allowed + 1e-300)]
        self.elbo = float(self.elbos[-_WINDOW:].mean())

        if mixture.weights @ allowed < 0.5:
            # Pressed against a constraint, the ELBO of a normal is −∞. Only sampling can go on.
            self.mixture, self.climbing = mixture, False
        elif len(self.elbos) % _WINDOW == 0 and len(self.elbos) > _WINDOW:
            before, now = self.elbos[-2 * _WINDOW :].reshape(2, -1)
            if now.mean() - before.mean() < _LEAST_RISE + now.std() / np.sqrt(_WINDOW):
                self.climbing = self.rate > _LAST_RATE and self.steps < _MOST_STEPS
                self.rate = max(self.rate / 2, _LAST_RATE)


class _Antithetic(tfp.distributions.Normal):
    """Draws in opposite pairs, which cancels the odd part of an estimate's noise."""

    def _sample_n(self, n: tf.Tensor, seed: tf.Tensor | None = None) -> tf.Tensor:
        half = super()._sample_n(n // 2, seed)
        return tf.concat([half, -half], 0)


def _normals(means: tf.Tensor, scales: tf.Tensor) -> tfp.distributions.Distribution:
    noise = _Antithetic(tf.zeros_like(means), tf.ones_like(means))
    shape = tfp.bijectors.Shift(means)(tfp.bijectors.ScaleMatvecTriL(scales))
    return tfp.distributions.TransformedDistribution(tfp.distributions.Independent(noise, 1), shape)


@graph(0, 1, 2, 3)
def _elbo_gradient(
    key: tf.Tensor,
    seed: tf.Tensor,
    count: tf.Tensor,
    weights: tf.Tensor,
    means: tf.Tensor,
    scales: tf.Tensor,
) -> list[tf.Tensor]:
    """For each component: E[log p − log q], its gradients, and the share of draws allowed."""
    held, shares = _normals(tf.stop_gradient(means), tf.stop_gradient(scales)), []

    def own_part(draws: tf.Tensor) -> tf.Tensor:
        """log p(x) q(k | x) / weight, whose ELBO for component k is its term in the mixture's."""
        points = tf.reshape(draws, [-1, tf.shape(means)[1]])
        log_q = tf.reduce_logsumexp(held.log_prob(points[:, None]) + tf.math.log(weights), 1)
        terms = tf.reshape(bridged(key)(points) - log_q, tf.shape(draws)[:2])
        allowed = tf.math.is_finite(terms)
        shares.append(tf.reduce_mean(tf.cast(allowed, tf.float64), 0))
        return tf.where(allowed, terms, tf.zeros_like(terms)) + held.log_prob(draws)

    with tf.GradientTape() as tape:
        tape.watch([means, scales])
        losses = tfp.vi.monte_carlo_variational_loss(
            own_part,
            _normals(means, scales),
            tf.cast(count, tf.int32),
            gradient_estimator=tfp.vi.GradientEstimators.DOUBLY_REPARAMETERIZED,
            stopped_surrogate_posterior=held,
            seed=seed,
        )
        gains = tf.math.divide_no_nan(-losses, shares[0])
    by_means, by_scales = tape.gradient(gains, [means, scales])
    lowest = tf.reduce_min(gains) - _FORBIDDEN
    return [tf.where(shares[0] > 0, gains, lowest), by_means, by_scales, shares[0]]
