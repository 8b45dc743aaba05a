"""What the samplers and VI share: a proposal that learns from the surrogate, then the target."""

from dataclasses import dataclass, field, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.flow import Examples, Flow
from kohlab.inference.mixture import resample, softmax
from kohlab.inference.proposals import Proposals, Proposer
from kohlab.inference.state import Goal, State, empty, extended
from kohlab.inference.target import Target

__all__ = ["GOOD_EFFICIENCY", "MOST_SURROGATE_ERROR", "Adaptive", "surrogate_error"]

_MOST_FLOW_DIMENSIONS = 48
GOOD_EFFICIENCY = 0.5  # independent draws for each proposal
MOST_SURROGATE_ERROR = 1.0  # half of the NUTS steps on it are then still accepted
_MOST_SURROGATE_ROUNDS = 10
_FADING = 0.75  # later points come from better proposals
_STIFFNESS, _PRIMED_STIFFNESS = 5, 15  # how many draws the flow's anchor counts for


def surrogate_error(target: Target, points: Array, values: Array | None = None) -> float:
    """The sd of the surrogate's error in the log density, leaving out a few wild points."""
    assert target.surrogate
    values = target.values(points) if values is None else values
    allowed = np.isfinite(values)
    gaps = values[allowed] - target.surrogate.values(points[allowed])
    if len(gaps) < 8 or not np.isfinite(gaps).all():
        return np.inf
    return float(np.ptp(np.quantile(gaps, [0.16, 0.84]))) / 2


@dataclass(kw_only=True)
class Adaptive(State):
    flow_share: float = 0.0
    efficiency: float = 0.0  # independent draws for each proposal
    surrogate_rounds: int = 0
    on_surrogate: bool = True
    # The mixture's points, and how many independent draws each is worth.
    sample: Array = field(default_factory=empty)
    sample_weights: Array = field(default_factory=empty)
    # The flow's `Examples`, as columns of one table.
    examples: Array = field(default_factory=empty)

    @property
    def proposer(self) -> Proposer:
        return Proposer(self.mixture.defended, self.flow, self.flow_share)

    def learns_from_surrogate(self, target: Target) -> bool:
        return target.surrogate is not None and self.on_surrogate

    def surrogate_round(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        """One round on the surrogate. The last leaves a flow that the target need only correct."""
        assert target.surrogate
        if (
            not self.surrogate_rounds
            and surrogate_error(target, self.mixture.normal_draws(rng, 24)) > MOST_SURROGATE_ERROR
        ):
            self.on_surrogate = False
            return
        count = int(
            np.clip(60 * target.cost / target.surrogate.cost, 300, 400 + 40 * target.dimension)
        )
        proposals = self.proposer.propose(target.surrogate, count, rng)
        self.efficiency = diagnostics.independence_efficiency(proposals.log_weights)
        self.add_proposals(proposals, reach=True)
        self.learn(goal, rng)
        self.surrogate_rounds += 1
        if self.surrogate_rounds == _MOST_SURROGATE_ROUNDS or (
            self.surrogate_rounds > 2 and self.efficiency > GOOD_EFFICIENCY
        ):
            self.on_surrogate, self.examples = False, empty()
            self.sample_weights = self.sample_weights / 2
            if self.flow:
                self.flow = replace(self.flow, anchor=self.flow.weights)

    @property
    def can_reach(self) -> bool:
        """Whether a new component could be learnt. In many dimensions one point says too little."""
        return bool(self.sample_weights.sum() > max(30, self.mixture.dimension**2 / 3))

    def add_to_sample(self, points: Array, counts: Array) -> None:
        """The weighted sample that the mixture is fitted to."""
        self.sample = extended(self.sample, points)
        self.sample_weights = extended(self.sample_weights, counts)

    def add_examples(self, points: Array, values: Array, log_counts: Array) -> None:
        """Examples for the flow."""
        rows = np.column_stack([points, values, log_counts])
        if self.mixture.dimension <= _MOST_FLOW_DIMENSIONS:
            self.examples = extended(self.examples, rows[np.isfinite(rows).all(1)])

    def add_proposals(self, proposals: Proposals, *, reach: bool) -> None:
        """Weights are clipped, so with `reach` a point of outstanding weight gets a component."""
        points, values, log_weights = proposals
        if not np.isfinite(log_weights).any():
            return
        log_counts = diagnostics.log_clipped_weights(log_weights)
        if self.flow:
            self.flow_share = self.proposer.best_share(points, np.exp(log_counts))
        self.add_to_sample(points, np.exp(log_counts))
        self.add_examples(points, values, log_counts)
        if reach and self.can_reach:
            weights = softmax(log_weights)
            for row in np.argsort(-weights)[:2]:
                if weights[row] > max(0.03, 40 / len(weights)):
                    self.mixture = self.mixture.reaching(points[row], min(weights[row], 0.1))

    def learn(self, goal: Goal, rng: np.random.Generator, *, grow: bool = True) -> float:
        """Refit the mixture and the flow, and return the nominal seconds that it took."""
        total = self.sample_weights.sum()
        if total < 2:
            return 0.0
        count = int(np.clip(4 * total, 500, 8000))
        rows, repeats = np.unique(resample(rng, self.sample_weights, count), return_counts=True)
        self.sample, counts = self.sample[rows], repeats * total / count
        grow &= self.flow_share < 0.8 or self.efficiency < GOOD_EFFICIENCY / 5
        self.mixture = self.mixture.refit(rng, self.sample, counts, grow=grow and self.steps > 1)
        self.sample_weights = _FADING * counts
        return self._fit_flow(goal) if self.examples.size else 0.0

    def _fit_flow(self, goal: Goal) -> float:
        flow = self.flow or Flow.around(self.mixture, goal.watched)
        examples = flow.telling(Examples(self.examples[:, :-2], *self.examples[:, -2:].T))
        self.flow = flow.fitted(examples, _PRIMED_STIFFNESS if flow.anchor.any() else _STIFFNESS)
        self.flow_share = self.flow_share or 0.7
        self.examples = np.column_stack(examples._replace(log_counts=examples.log_counts - 0.1))
        return flow.fitting_cost(len(self.examples))
