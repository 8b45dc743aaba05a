"""Variational inference: climb the ELBO, then check the result by importance sampling.

The family is a normal with full covariance at each mode. Gradients are reparameterised, leave out
the score term (Roeder et al. 2017), and are taken in each component's own whitened coordinates,
which makes them natural gradients and lets the steps be long.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.backend import bridged, graph, run, seed_from, tf, tfp
from kohlab.inference.importance import Importance
from kohlab.inference.mixture import Mixture, softmax
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import Goal, Report, empty
from kohlab.inference.target import Target

__all__ = ["Vi"]

_WINDOW = 8  # steps over which the ELBO must rise
_FIRST_RATE, _LAST_RATE = 0.4, 0.025
_MOST_STEPS = 2000


@dataclass(kw_only=True)
class Vi(Importance):
    family: str = "auto"  # "full_rank" and "mean_field" are checked, but left as they are
    metric: Array = field(default_factory=empty)  # for the steps of a mean-field mean
    rate: float = _FIRST_RATE
    climbing: bool = True

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        if self.steps == 0:
            self._choose_family()
        if self.climbing:
            self._climb(target, rng)
        elif self.family == "auto":
            super()._step(target, goal, rng)
        else:
            self._check(target, goal, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        if self.climbing:
            halvings = np.log(_FIRST_RATE / self.rate) / np.log(2 * _FIRST_RATE / _LAST_RATE)
            return "Climbing the ELBO", 0.55 * halvings
        share = super().progress(goal)[1]
        return "Checking by importance sampling", 0.55 + 0.45 * share

    def report(self, goal: Goal) -> Report:
        rng, mixture = np.random.default_rng([goal.seed, 2]), self.mixture
        figures = {"elbo": float(self.elbos[-_WINDOW:].mean())} if self.elbos.size else {}
        centre = mixture.means[np.argmax(mixture.weights)]
        if not self.climbing:
            figures |= {"pareto_k": self.pareto_k, "components": len(mixture.weights)}
        if self.family == "auto":
            return replace(super().report(goal), centre=centre, figures=figures)
        draws = mixture.normal_draws(rng, 4000)
        return Report(draws[None], self.passed, centre=centre, figures=figures)

    def _choose_family(self) -> None:
        mixture = self.mixture
        if self.family != "auto":
            scales = self.metric = mixture.scales[:1]
            if self.family == "mean_field":
                scales = np.diag((mixture.inverse_scales[0] ** 2).sum(0) ** -0.5)[None]
            self.mixture = Mixture(np.ones(1), mixture.means[:1], scales)

    def _climb(self, target: Target, rng: np.random.Generator) -> None:
        mixture, (components, dimension) = self.mixture, self.mixture.means.shape
        pairs = int(np.clip(4e-3 / (target.cost * components), 2 + 2 / components, 32))
        noise = rng.standard_normal((components, pairs, dimension))
        gains, by_means, by_scales, allowed = run(
            _elbo_gradient,
            target.gradients,
            seed_from(rng),
            mixture.weights,
            mixture.means,
            mixture.scales,
            np.concatenate([noise, -noise], axis=1),
        )
        metric = self.metric if self.family == "mean_field" else mixture.scales
        shifts = self.rate * np.vecmat(by_means, metric)
        shifts /= np.maximum(1, np.linalg.norm(shifts, axis=1, keepdims=True))
        stretch = mixture.scales.mT @ by_scales
        if self.family == "mean_field":
            stretch = stretch * np.eye(dimension)
        changes, axes = np.linalg.eigh((stretch + stretch.mT) / 2)
        growth = np.exp(np.clip(self.rate * changes, -0.6, 0.4))
        scales = mixture.scales @ np.linalg.cholesky((axes * growth[:, None]) @ axes.mT)
        elbo = float(mixture.weights @ gains)
        weights = softmax(np.log(mixture.weights) + np.clip(self.rate * (gains - elbo), -1, 1))
        weights = (weights + 1e-6) / (1 + 1e-6 * components)
        self.mixture = Mixture(weights, mixture.means + np.matvec(metric, shifts), scales)
        self.elbos = np.r_[self.elbos, elbo]

        if mixture.weights @ allowed < 0.5:
            # Pressed against a constraint, the ELBO of a normal is −∞. Only sampling can go on.
            self.mixture, self.climbing = mixture, False
        elif len(self.elbos) % _WINDOW == 0 and len(self.elbos) > _WINDOW:
            before, now = self.elbos[-2 * _WINDOW :].reshape(2, -1)
            if now.mean() - before.mean() < 0.01 + now.std() / np.sqrt(_WINDOW):
                self.climbing = self.rate > _LAST_RATE and self.steps < _MOST_STEPS
                self.rate = max(self.rate / 2, _LAST_RATE)

    def _check(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        """Weigh the normal's own draws, and leave it as it is."""
        points = self.mixture.normal_draws(rng, self._batch(target, goal))
        offsets, values = self.mixture.log_components(points)[1][0], target.values(points)
        weights = self._add(Proposals(points, values, values + 0.5 * np.vecdot(offsets, offsets)))
        self.done = len(weights) >= 1000
        self.passed = self.done and self.pareto_k <= diagnostics.MOST_PARETO_K


@graph(1, 2, 3, 3)
def _elbo_gradient(
    key: tf.Tensor,
    seed: tf.Tensor,
    weights: tf.Tensor,
    means: tf.Tensor,
    scales: tf.Tensor,
    noise: tf.Tensor,
) -> list[tf.Tensor]:
    """For each component: E[log p − log q], its gradients, and the share of draws allowed."""
    components = tfp.distributions.MultivariateNormalTriL(means, scales)
    with tf.GradientTape() as tape:
        # Copies are watched, so that no gradient passes through q's own parameters.
        moving = [tf.identity(means), tf.identity(scales)]
        tape.watch(moving)
        draws = moving[0][:, None] + tf.matmul(noise, moving[1], transpose_b=True)
        points = tf.reshape(draws, [-1, tf.shape(means)[1]])
        log_q = tf.reduce_logsumexp(components.log_prob(points[:, None]) + tf.math.log(weights), 1)
        terms = tf.reshape(bridged(key)(points) - log_q, tf.shape(noise)[:2])
        allowed = tf.math.is_finite(terms)
        shares = tf.reduce_mean(tf.cast(allowed, tf.float64), 1)
        totals = tf.reduce_mean(tf.where(allowed, terms, tf.zeros_like(terms)), 1)
        gains = tf.math.divide_no_nan(totals, shares)
    by_means, by_scales = tape.gradient(gains, moving)
    lowest = tf.reduce_min(gains) - 10
    return [tf.where(shares > 0, gains, lowest), by_means, by_scales, shares]
