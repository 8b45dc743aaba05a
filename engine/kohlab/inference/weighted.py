"""A weighted sample of a density, and the integral of that density which it gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.adaptation import Adaptive
from kohlab.inference.importance import Importance
from kohlab.inference.mixture import resample
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import Goal, State
from kohlab.inference.target import Target

__all__ = ["Weighted", "weigh"]

_WANTED_ERROR, MOST_ERROR = 0.035, 0.1  # of the log integral: a third of that which is trusted
_WANTED_DRAWS = 100  # effective ones, however small the error looks
_EVEN = 1 / 3  # effective draws for each proposal, above which a fitted tail means little
_POOR = 0.25  # and below which the proposal is fitted again
_BATCH_WORK, _BATCH = 0.03, (128, 2000)  # nominal seconds; and proposals


@dataclass(frozen=True)
class Weighted:
    proposals: Proposals

    @cached_property
    def _smoothed(self) -> tuple[Array, float]:
        return diagnostics.smooth_weights(self.proposals.log_weights)

    @property
    def effective_draws(self) -> float:
        return diagnostics.effective_count(self._smoothed[0]) if self._smoothed[0].any() else 0.0

    @property
    def efficiency(self) -> float:
        return self.effective_draws / len(self.proposals.values)

    @property
    def log_integral(self) -> float:
        log_weights = self.proposals.log_weights
        return float(np.logaddexp.reduce(log_weights) - np.log(len(log_weights)))

    @property
    def error(self) -> float:
        """Of `log_integral`."""
        return float(np.sqrt(max(1 - self.efficiency, 0) / max(self.effective_draws, 1e-9)))

    @property
    def reliable(self) -> bool:
        tame = self._smoothed[1] <= diagnostics.MOST_PARETO_K or self.efficiency > _EVEN
        return tame and self.error <= MOST_ERROR

    def rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Of so many draws from the density, in a random order."""
        return rng.permutation(resample(rng, self._smoothed[0], count))

    def draws(self, count: int, seed: int = 0) -> Array:
        return self.proposals.points[self.rows(count, np.random.default_rng(seed))]


def weigh(
    target: Target, state: State, goal: Goal, work: float, known: Proposals | None = None
) -> Weighted:
    """By adaptive importance sampling from what `state` has learnt, for at most about `work`
    nominal seconds. `known` are proposals that it has made already."""
    share = state.flow_share if isinstance(state, Adaptive) else 0.0
    learner = Importance(
        mixture=state.mixture, outposts=state.outposts, flow=state.flow, flow_share=share
    )
    learner.add_outposts()
    rng, best = np.random.default_rng([goal.seed, 8]), known and Weighted(known)
    count = int(np.clip(_BATCH_WORK / target.cost, *_BATCH))
    while not best or (work > 0 and not _suffices(best)):
        if known and Weighted(known).efficiency < _POOR and work > 2 * count * target.cost:
            learner.study(known)
            work, known = work - learner.learn(goal, rng), None
        more = learner.proposer.propose(target, count, rng)
        known = Proposals(*map(np.concatenate, zip(known, more, strict=True))) if known else more
        work -= count * (target.cost + learner.proposer.cost)
        if not best or best.error > Weighted(known).error or not best.reliable:
            best = Weighted(known)
    return best


def _suffices(weighted: Weighted) -> bool:
    enough = weighted.error <= _WANTED_ERROR and weighted.effective_draws >= _WANTED_DRAWS
    return enough and weighted.reliable
