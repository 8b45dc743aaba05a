"""Variational inference: climb the ELBO, then check the result by importance sampling.

The family is a normal with full covariance at each mode. Gradients are reparameterised, leave out
the score term (Roeder et al. 2017), and are taken in each component's own whitened coordinates,
which makes them natural gradients and lets the steps be long.
"""

from dataclasses import dataclass, field

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.adaptation import Adaptive
from kohlab.inference.backend import bridged, graph, run, seed_from, tf, tfp
from kohlab.inference.mixture import Mixture, resample, softmax
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import Goal, Report, empty, extended
from kohlab.inference.target import Target

__all__ = ["Vi"]

_WINDOW = 8  # steps over which the ELBO must rise
_FIRST_RATE, _LAST_RATE = 0.4, 0.025
_MOST_STEPS = 2000
_MOST_REFITS = 12


@dataclass(kw_only=True)
class Vi(Adaptive):
    family: str = "auto"  # "full_rank" and "mean_field" are checked, but left as they are
    metric: Array = field(default_factory=empty)  # for the steps of a mean-field mean
    rate: float = _FIRST_RATE
    climbing: bool = True

    points: Array = field(default_factory=empty)  # importance samples from the present mixture
    values: Array = field(default_factory=empty)
    log_weights: Array = field(default_factory=empty)
    refits: int = 0
    stale: bool = False  # whether the samples came from an earlier mixture
    pareto_k: float = np.inf
    effective_draws: float = 0.0
    passed: bool = False

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        if self.steps == 0:
            self._choose_family()
        if self.climbing:
            self._climb(target, rng)
        elif self.family == "auto" and self.needs_priming(target):
            self.prime(target, goal, rng)
        else:
            self._check(target, goal, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        if self.climbing:
            halvings = np.log(_FIRST_RATE / self.rate) / np.log(2 * _FIRST_RATE / _LAST_RATE)
            return "Climbing the ELBO", 0.55 * halvings
        share = min(1.0, self.effective_draws / goal.min_ess)
        return "Checking by importance sampling", 0.55 + 0.45 * share

    def report(self, goal: Goal) -> Report:
        rng, mixture = np.random.default_rng([goal.seed, 2]), self.mixture
        figures = {"elbo": float(self.elbos[-_WINDOW:].mean())} if self.elbos.size else {}
        centre = mixture.means[np.argmax(mixture.weights)]
        draws, effective = mixture.normal_draws(rng, 4000), None
        if not self.climbing:
            figures |= {"pareto_k": self.pareto_k, "components": len(mixture.weights)}
        if self.family == "auto" and self.effective_draws > 20:
            weights, _ = diagnostics.smooth_weights(self.log_weights)
            count = int(np.clip(2 * self.effective_draws, 4000, 40000))
            draws = self.points[rng.permutation(resample(rng, weights, count))]
            effective = min(self.effective_draws, count)
        return Report(draws[None], self.passed, None, effective, centre, figures)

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
        batch = int(np.clip(0.12 / target.cost, 100, 10000))
        corrected = self.family == "auto"
        if corrected:
            points, values, log_weights = self.proposer.propose(target, batch, rng)
        else:
            points = self.mixture.normal_draws(rng, batch)
            offsets = self.mixture.log_components(points)[1][0]
            values = target.values(points)
            log_weights = values + 0.5 * np.vecdot(offsets, offsets)
        if self.stale:
            self.points = self.values = self.log_weights = empty()
            self.stale = False
        self.points, self.values = extended(self.points, points), extended(self.values, values)
        self.log_weights = extended(self.log_weights, log_weights)
        weights, self.pareto_k = diagnostics.smooth_weights(self.log_weights)
        count = len(weights)
        self.effective_draws = diagnostics.effective_count(weights) if weights.any() else 0.0
        reliable = self.pareto_k <= diagnostics.MOST_PARETO_K
        if not corrected:
            self.passed, self.done = reliable and count >= 1000, count >= 1000
            return
        if count < 300 * 1.5**self.refits:
            return
        enough = count >= 1000 and self.effective_draws >= goal.min_ess
        if enough:
            factors = diagnostics.tail_factor(goal.quantities(self.points), weights)
            enough = self.effective_draws >= goal.min_ess * factors.max()
        # Tails that are too light hide from k until they are sampled, so be stricter where cheap.
        wanted = 0.03 if self.refits >= 4 else 0.35 if target.cost < 1e-3 else 0.12
        thrifty = self.effective_draws > wanted * count
        self.passed = self.done = reliable and enough and (thrifty or self.refits >= 4)
        if self.done or (thrifty and (reliable or count < 1000)):
            return
        if self.refits == _MOST_REFITS:
            self.done = not reliable or count > 1000 * goal.min_ess
            return
        self.jump_worth = diagnostics.jump_worth(self.log_weights)
        self.study_proposals(Proposals(self.points, self.values, self.log_weights), reach=True)
        self.learn(goal, rng)
        self.refits, self.stale = self.refits + 1, True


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
