"""Adaptive importance sampling: propose, weigh, and refit the proposals until the weights hold."""

from dataclasses import dataclass, field

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.adaptation import Adaptive
from kohlab.inference.mixture import resample
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import Goal, Report, empty, extended
from kohlab.inference.target import Target

__all__ = ["Importance"]

_MOST_REFITS = 12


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
        if self.learns_from_surrogate(target):
            self.surrogate_round(target, goal, rng)
        else:
            weights = self._add(self.proposer.propose(target, self._batch(target, goal), rng))
            self._judge(target, goal, weights, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        return "Importance sampling", min(1.0, self.effective_draws / goal.min_ess)

    def report(self, goal: Goal) -> Report:
        """Draws resampled by the smoothed weights, or those of the mixture while there are few."""
        rng = np.random.default_rng([goal.seed, 2])
        draws = self.mixture.normal_draws(rng, 4000)
        if self.effective_draws <= 20:
            return Report(draws[None], self.passed)
        weights, _ = diagnostics.smooth_weights(self.log_weights)
        count = int(np.clip(2 * self.effective_draws, 4000, 40000))
        draws = self.points[rng.permutation(resample(rng, weights, count))]
        return Report(draws[None], self.passed, None, min(self.effective_draws, count))

    @staticmethod
    def _batch(target: Target, goal: Goal) -> int:
        return int(np.clip(0.12 / target.cost, 100, 10000) * min(1, goal.min_ess / 400))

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
        if count < 300 * 1.5**self.refits:
            return
        enough = count >= 1000 and self.effective_draws >= goal.min_ess
        if enough:
            factors = diagnostics.tail_factor(goal.quantities(self.points), weights)
            enough = self.effective_draws >= goal.min_ess * float(factors.max())
        # Tails that are too light hide from k until they are sampled, so be stricter where cheap.
        wanted = 0.03 if self.refits >= 4 else 0.35 if target.cost < 1e-3 else 0.12
        thrifty = self.effective_draws > wanted * count
        self.passed = self.done = reliable and enough and (thrifty or self.refits >= 4)
        if self.done or (thrifty and (reliable or count < 1000)):
            return
        if self.refits == _MOST_REFITS:
            self.done = not reliable or count > 1000 * goal.min_ess
            return
        self.efficiency = diagnostics.independence_efficiency(self.log_weights)
        self.add_proposals(Proposals(self.points, self.values, self.log_weights), reach=True)
        self.learn(goal, rng)
        self.refits, self.stale = self.refits + 1, True
