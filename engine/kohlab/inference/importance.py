"""Adaptive importance sampling: propose, weigh, and refit the proposals until the weights hold."""

from dataclasses import dataclass, field

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.adaptation import Adaptive
from kohlab.inference.mixture import resample
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import LEAST_DRAWS, Goal, Report, empty, extended
from kohlab.inference.target import Target

__all__ = ["Importance"]

_BATCH_WORK, _BATCH = 0.12, (100, 10_000)  # nominal seconds between two reports; and proposals
_LEAST_PROPOSALS = 1000  # from which Pareto k is known to a tenth
_FIRST_ROUND, _ROUND_GROWTH = 300, 1.5  # proposals before a refit
_EAGER_REFITS, _MOST_REFITS = 4, 12
# Effective draws for each proposal that spare a refit: where a value is cheap, where it is not, and
# after the eager refits. Tails that are too light hide from k until they are sampled.
_THRIFTY, _CHEAP = (0.35, 0.12, 0.03), 1e-3
_PICKED_AMONG = 16  # for the ELBO of the corrected draws, which the real thousands can only exceed
_MOST_PROPOSALS = 1000  # for each effective draw wanted
_FEWEST_SHOWN, _MOST_DRAWS = 20, 40_000  # effective draws that make a plot; and draws saved


@dataclass(kw_only=True)
class Importance(Adaptive):
    points: Array = field(default_factory=empty)  # from the present proposals
    values: Array = field(default_factory=empty)
    log_weights: Array = field(default_factory=empty)
    refits: int = 0
    stale: bool = False  # whether the points came from earlier proposals
    pareto_k: float = np.inf
    effective_draws: float = 0.0
    passed: bool = False

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        self.add_outposts()
        if self.learns_from_surrogate(target):
            self.surrogate_round(target, goal, rng)
        else:
            weights = self._add(self.proposer.propose(target, self._batch(target), rng))
            latest = self.log_weights[-self._batch(target) :]
            self.elbos = np.r_[self.elbos, diagnostics.elbo_of(latest, _PICKED_AMONG)]
            self._judge(target, goal, weights, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        return "Importance sampling", min(1.0, self.effective_draws / goal.min_ess)

    def report(self, goal: Goal) -> Report:
        """Draws resampled by the smoothed weights, or those of the mixture while there are few."""
        if self.effective_draws <= _FEWEST_SHOWN:
            return Report(self.approximate_draws(goal), self.passed)
        weights, _ = diagnostics.smooth_weights(self.log_weights)
        count = int(np.clip(2 * self.effective_draws, LEAST_DRAWS, _MOST_DRAWS))
        rng = np.random.default_rng([goal.seed, 2])
        # In the order of their distance, so that a long tail gets exactly its share of the draws.
        order = np.argsort(diagnostics.squared_scores(goal.quantities(self.points), weights).max(0))
        draws = self.points[order[rng.permutation(resample(rng, weights[order], count))]]
        proposals = None if self.stale else Proposals(self.points, self.values, self.log_weights)
        worth = min(self.effective_draws, count)
        return Report(draws[None], self.passed, effective_draws=worth, proposals=proposals)

    @staticmethod
    def _batch(target: Target) -> int:
        return int(np.clip(_BATCH_WORK / target.cost, *_BATCH))

    def _add(self, proposals: Proposals) -> Array:
        """Returns the smoothed weights of all the points so far."""
        if self.stale:
            self.points = self.values = self.log_weights = empty()
            self.stale = False
        self.points = extended(self.points, proposals.points)
        self.values = extended(self.values, proposals.values)
        self.log_weights = extended(self.log_weights, proposals.log_weights)
        weights, self.pareto_k = diagnostics.smooth_weights(self.log_weights)
        self.effective_draws = diagnostics.effective_count(weights) if weights.any() else 0.0
        return weights

    def _judge(self, target: Target, goal: Goal, weights: Array, rng: np.random.Generator) -> None:
        count, reliable = len(weights), self.pareto_k <= diagnostics.MOST_PARETO_K
        if count < _FIRST_ROUND * _ROUND_GROWTH**self.refits:
            return
        enough = count >= _LEAST_PROPOSALS and self.effective_draws >= goal.min_ess
        if enough:
            enough = diagnostics.spread_draws(goal.quantities(self.points), weights) >= goal.min_ess
        eager = self.refits < _EAGER_REFITS
        thrifty = self.effective_draws > _THRIFTY[target.cost >= _CHEAP if eager else 2] * count
        self.passed = self.done = reliable and enough and (thrifty or not eager)
        if self.done or (thrifty and (reliable or count < _LEAST_PROPOSALS)):
            return
        if self.refits == _MOST_REFITS:
            self.done = not reliable or count > _MOST_PROPOSALS * goal.min_ess
            return
        self.study(Proposals(self.points, self.values, self.log_weights))
        self.learn(goal, rng)
        self.refits, self.stale = self.refits + 1, True

    def _check_alone(self, target: Target, rng: np.random.Generator) -> None:
        """Weigh the draws of the mixture's one normal, and leave it as it is."""
        points = self.mixture.normal_draws(rng, self._batch(target))
        values = target.values(points)
        weights = self._add(
            Proposals(points, values, values - self.mixture.normal_log_density(points))
        )
        self.done = len(weights) >= _LEAST_PROPOSALS
        self.passed = self.done and self.pareto_k <= diagnostics.MOST_PARETO_K
