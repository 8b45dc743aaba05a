"""What the samplers and VI share: a proposal that learns from the surrogate, then the target."""

from dataclasses import dataclass, field, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.flow import Examples, Flow
from kohlab.inference.mixture import Mixture, resample
from kohlab.inference.proposals import Proposals, Proposer
from kohlab.inference.state import Goal, State, empty, extended
from kohlab.inference.target import Target

__all__ = ["GOOD_EFFICIENCY", "NUTS_EFFICIENCY", "Adaptive", "surrogate_holds"]

GOOD_EFFICIENCY = 0.5  # independent draws for each proposal, beyond which little can be gained
NUTS_EFFICIENCY = 0.3  # and for each NUTS transition
_MOST_SURROGATE_ERROR = 1.0  # half of the NUTS steps on it are then still accepted
_SURROGATE_CHECKS = 32  # points, which give that error to a fifth
_SURROGATE_ROUNDS = 3, 10  # at least and at most
_SURROGATE_ROUND = 60  # its cost, in exact values
_SURROGATE_PROPOSALS = 300, 40  # in a round at least, and at most this many more for each dimension
_MOST_FLOW_DIMENSIONS = 48  # its weights grow as their square
_FIRST_FLOW_SHARE = 0.7  # until a round has compared it with the mixture
_FLOW_TRUSTED = 0.5  # the share from which NUTS moves in the flow's coordinates
_STIFFNESS, _PRIMED_STIFFNESS = 5, 15  # how many draws the flow's anchor counts for
_FADING, _EXAMPLE_FADING = 0.75, 0.9  # each round, since later points come from better proposals
_SAMPLE = 500, 8000  # points that the mixture is fitted to: 4 for each independent draw, between
_OUTPOST_SHARE = 0.3  # of the first proposal
_OUTSTANDING = 50.0  # times the mean weight: a point so hardly proposed gets its own component
_REACHES, _REACH_SHARE = 3, 0.03  # such components in a round, and the weight of each
_MOST_LOG_WEIGHT = 7.0  # of a chain's state, so that one alone cannot condemn the proposal


def surrogate_holds(target: Target, proposals: Proposals, rng: np.random.Generator) -> bool:
    """Whether its error in the log density has a small sd, leaving out a few wild points."""
    if target.surrogate is None or not np.isfinite(proposals.values).any():
        return False
    counts = np.exp(diagnostics.log_clipped_weights(proposals.log_weights))
    rows = np.unique(resample(rng, counts, _SURROGATE_CHECKS))
    gaps = proposals.values[rows] - target.surrogate.values(proposals.points[rows])
    if len(gaps) < _SURROGATE_CHECKS / 4 or not np.isfinite(gaps).all():
        return False
    return bool(np.ptp(np.quantile(gaps, [0.16, 0.84])) / 2 < _MOST_SURROGATE_ERROR)


@dataclass(kw_only=True)
class Adaptive(State):
    modes: int = 0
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

    @property
    def shape(self) -> Mixture | Flow:
        """What preconditions NUTS."""
        trusted = self.modes == 1 and self.flow_share >= _FLOW_TRUSTED
        return self.flow if self.flow and trusted else self.mixture

    def __post_init__(self) -> None:
        self.modes = self.modes or int(self.mixture.notable.sum())

    def add_outposts(self) -> None:
        if self.outposts:
            self.mixture, self.outposts = self.mixture.beside(self.outposts, _OUTPOST_SHARE), None

    def learns_from_surrogate(self, target: Target) -> bool:
        return target.surrogate is not None and self.on_surrogate

    def surrogate_round(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        """One round on the surrogate. The last leaves a flow that the target need only correct."""
        assert target.surrogate
        if not self.surrogate_rounds:
            values = target.values(points := self.mixture.normal_draws(rng, _SURROGATE_CHECKS))
            even = np.where(np.isfinite(values), 0.0, -np.inf)
            if not surrogate_holds(target, Proposals(points, values, even), rng):
                self.on_surrogate = False
                return
        least, more = _SURROGATE_PROPOSALS
        count = _SURROGATE_ROUND * target.cost / target.surrogate.cost
        count = np.clip(count, least, least + more * target.dimension)
        self.study(self.proposer.propose(target.surrogate, int(count), rng))
        self.learn(goal, rng)
        self.surrogate_rounds += 1
        if self.surrogate_rounds >= _SURROGATE_ROUNDS[self.efficiency < GOOD_EFFICIENCY]:
            self.on_surrogate, self.examples = False, empty()
            self.sample_weights = self.sample_weights / 2
            if self.flow:
                self.flow = replace(self.flow, anchor=self.flow.weights)

    def study(self, proposals: Proposals, walked: Array | None = None) -> None:
        """Measure the proposal, and add its points to those that it will learn from.

        Proposals cannot show what they miss, but chains walk into it, and weigh much there.
        `walked` holds their states and values.
        """
        points, values, log_weights = proposals
        self.efficiency = diagnostics.independence_efficiency(log_weights)
        log_counts, log_mean = np.full(len(values), -np.inf), np.inf
        if np.isfinite(log_weights).any():
            log_counts = diagnostics.log_clipped_weights(log_weights)
            log_mean = np.logaddexp.reduce(log_weights) - np.log(len(values))
        share = self.proposer.best_share(points, np.exp(log_counts)) if self.flow else 0.0
        if walked is not None:
            own = walked[:, -1] - self.proposer.log_density(walked[:, :-1])
            if own.max() > log_mean + np.log(_OUTSTANDING):
                typical = np.exp(np.minimum(own - log_mean, _MOST_LOG_WEIGHT)).mean()
                self.efficiency = min(self.efficiency, 1 / typical)
            points, values = np.vstack([points, walked[:, :-1]]), np.r_[values, walked[:, -1]]
            log_weights = np.r_[log_weights, own]
            log_counts = np.r_[log_counts, np.full(len(own), np.log(NUTS_EFFICIENCY))]
        self.flow_share, self.sample = share, extended(self.sample, points)
        self.sample_weights = extended(self.sample_weights, np.exp(log_counts))
        if self.mixture.dimension <= _MOST_FLOW_DIMENSIONS:
            rows = np.column_stack([points, values, log_counts])
            self.examples = extended(self.examples, rows[np.isfinite(rows).all(1)])
        if self.mixture.affordable(self.sample_weights.sum()) >= 1:
            for row in np.argsort(-log_weights)[:_REACHES]:
                if log_weights[row] > log_mean + np.log(_OUTSTANDING):
                    self.mixture = self.mixture.reaching(points[row], _REACH_SHARE)

    def learn(self, goal: Goal, rng: np.random.Generator) -> float:
        """Refit the mixture and the flow, and return the nominal seconds that it took."""
        total = self.sample_weights.sum()
        if total < 2:
            return 0.0
        count = int(np.clip(4 * total, *_SAMPLE))
        rows, repeats = np.unique(resample(rng, self.sample_weights, count), return_counts=True)
        self.sample, counts = self.sample[rows], repeats * total / count
        self.mixture = self.mixture.refit(self.sample, counts)
        self.sample_weights = _FADING * counts
        return self._fit_flow(goal) if self.examples.size else 0.0

    def _fit_flow(self, goal: Goal) -> float:
        flow = self.flow or Flow.around(self.mixture, goal.watched)
        examples = flow.telling(Examples(self.examples[:, :-2], *self.examples[:, -2:].T))
        self.flow = flow.fitted(examples, _PRIMED_STIFFNESS if flow.anchor.any() else _STIFFNESS)
        self.flow_share = self.flow_share or _FIRST_FLOW_SHARE
        self.examples = np.column_stack([*examples[:2], examples[2] + np.log(_EXAMPLE_FADING)])
        return flow.fitting_cost(len(self.examples))
