"""What HMC and VI share: proposals that learn, first from the guide and then from the target."""

from dataclasses import dataclass, field, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.flow import Examples, Flow
from kohlab.inference.mixture import resample, softmax
from kohlab.inference.proposals import Proposals, Proposer
from kohlab.inference.state import Goal, State, empty, extended
from kohlab.inference.target import Target

__all__ = ["GOOD_WORTH", "MOST_GUIDE_ERROR", "Adaptive", "guide_error"]

_MOST_FLOW_DIMENSIONS = 48
GOOD_WORTH = 0.5  # independent draws for each proposal
MOST_GUIDE_ERROR = 1.0  # half of the guided NUTS transitions are then still accepted
_MOST_PRIMINGS = 10
_FADING = 0.75  # later lessons come from better proposals
_STIFFNESS, _PRIMED_STIFFNESS = 5, 15  # how many draws the flow's anchor counts for


def guide_error(target: Target, points: Array, values: Array | None = None) -> float:
    """The sd of the guide's error in the log density, leaving out a few wild points."""
    assert target.guide
    values = target.values(points) if values is None else values
    allowed = np.isfinite(values)
    gaps = values[allowed] - target.guide.values(points[allowed])
    if len(gaps) < 8 or not np.isfinite(gaps).all():
        return np.inf
    return float(np.ptp(np.quantile(gaps, [0.16, 0.84]))) / 2


@dataclass(kw_only=True)
class Adaptive(State):
    flow_share: float = 0.0
    jump_worth: float = 0.0  # independent draws for each proposal
    primings: int = 0
    priming: bool = True
    # The mixture's points, and how many independent draws each is worth.
    lessons: Array = field(default_factory=empty)
    lesson_counts: Array = field(default_factory=empty)
    # The flow's `Examples`, as columns of one table.
    examples: Array = field(default_factory=empty)

    @property
    def proposer(self) -> Proposer:
        return Proposer(self.mixture.defended, self.flow, self.flow_share)

    def needs_priming(self, target: Target) -> bool:
        return target.guide is not None and self.priming

    def prime(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        """One round on the guide. The last leaves a flow that the target need only correct."""
        assert target.guide
        if (
            not self.primings
            and guide_error(target, self.mixture.normal_draws(rng, 24)) > MOST_GUIDE_ERROR
        ):
            self.priming = False
            return
        count = int(np.clip(60 * target.cost / target.guide.cost, 300, 400 + 40 * target.dimension))
        proposals = self.proposer.propose(target.guide, count, rng)
        self.jump_worth = diagnostics.jump_worth(proposals.log_weights)
        self.study_proposals(proposals, reach=True)
        self.learn(goal, rng)
        self.primings += 1
        if self.primings == _MOST_PRIMINGS or (self.primings > 2 and self.jump_worth > GOOD_WORTH):
            self.priming, self.examples = False, empty()
            self.lesson_counts = self.lesson_counts / 2
            if self.flow:
                self.flow = replace(self.flow, anchor=self.flow.weights)

    @property
    def can_reach(self) -> bool:
        """Whether a new component could be learnt. In many dimensions one point says too little."""
        return bool(self.lesson_counts.sum() > max(30, self.mixture.dimension**2 / 3))

    def study(self, points: Array, counts: Array) -> None:
        """Lessons for the mixture."""
        self.lessons = extended(self.lessons, points)
        self.lesson_counts = extended(self.lesson_counts, counts)

    def note(self, points: Array, values: Array, log_counts: Array) -> None:
        """Examples for the flow."""
        rows = np.column_stack([points, values, log_counts])
        if self.mixture.dimension <= _MOST_FLOW_DIMENSIONS:
            self.examples = extended(self.examples, rows[np.isfinite(rows).all(1)])

    def study_proposals(self, proposals: Proposals, *, reach: bool) -> None:
        """Lessons are clipped, so with `reach` a point of outstanding weight gets a component."""
        points, values, log_weights = proposals
        if not np.isfinite(log_weights).any():
            return
        log_counts = diagnostics.log_lesson_counts(log_weights)
        if self.flow:
            self.flow_share = self.proposer.best_share(points, np.exp(log_counts))
        self.study(points, np.exp(log_counts))
        self.note(points, values, log_counts)
        if reach and self.can_reach:
            weights = softmax(log_weights)
            for row in np.argsort(-weights)[:2]:
                if weights[row] > max(0.03, 40 / len(weights)):
                    self.mixture = self.mixture.reaching(points[row], min(weights[row], 0.1))

    def learn(self, goal: Goal, rng: np.random.Generator, *, grow: bool = True) -> float:
        """Refit the mixture and the flow, and return the nominal seconds that it took."""
        total = self.lesson_counts.sum()
        if total < 2:
            return 0.0
        count = int(np.clip(4 * total, 500, 8000))
        rows, repeats = np.unique(resample(rng, self.lesson_counts, count), return_counts=True)
        self.lessons, counts = self.lessons[rows], repeats * total / count
        grow &= self.flow_share < 0.8 or self.jump_worth < GOOD_WORTH / 5
        self.mixture = self.mixture.refit(rng, self.lessons, counts, grow=grow and self.steps > 1)
        self.lesson_counts = _FADING * counts
        return self._fit_flow(goal) if self.examples.size else 0.0

    def _fit_flow(self, goal: Goal) -> float:
        flow = self.flow or Flow.around(self.mixture, goal.watched)
        examples = flow.telling(Examples(self.examples[:, :-2], *self.examples[:, -2:].T))
        self.flow = flow.fitted(examples, _PRIMED_STIFFNESS if flow.anchor.any() else _STIFFNESS)
        self.flow_share = self.flow_share or 0.7
        self.examples = np.column_stack(examples._replace(log_counts=examples.log_counts - 0.1))
        return flow.fitting_cost(len(self.examples))
