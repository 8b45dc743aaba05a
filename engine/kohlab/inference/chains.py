"""What MCMC and HMC share: several chains, their warm-up, and the test of convergence.

Warm-up fits the proposal and the step size. Nothing adapts while draws are kept, so they are
exact. If the chains then crawl or diverge often, the draws so far become more warm-up.
"""

from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.adaptation import (
    GOOD_EFFICIENCY,
    MOST_SURROGATE_ERROR,
    Adaptive,
    surrogate_error,
)
from kohlab.inference.mixture import resample
from kohlab.inference.moves import (
    DEEP,
    SHALLOW,
    NutsStep,
    independence_steps,
    nuts_step,
    surrogate_nuts_step,
)
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import Goal, Report, empty, extended
from kohlab.inference.target import Target

__all__ = ["NUTS_EFFICIENCY", "REPORT_WORK", "Chains"]

# Nominal seconds, from which the chains plan their moves.
_LEAPFROG = 6e-4  # one step of all chains, besides its arithmetic
_INDEPENDENCE_STEP = 5e-5  # likewise
REPORT_WORK = 0.15  # between two reports
_LEAST_WORK = 0.5  # so that a cheap model gets many draws

NUTS_EFFICIENCY = 0.3  # independent draws for each NUTS transition
_POOR = 0.1  # for each proposal: below this, independence steps do worse than their weights promise
_MOST_ROUNDS = 16
_CHECK_GROWTH = 1.1  # of the work between two checks, which overshoots the goal by 5% on average
_MOST_ACCEPTANCE = 0.99  # where a step that gives this still diverges, a shorter one will not help
_STEP_CUT = 0.7  # after too many divergences
# θ is an average over the other unknowns, so they too must have mixed, if less well.
_OTHERS_ESS, _OTHERS_R_HAT = 100, 1.05


@dataclass(kw_only=True)
class Chains(Adaptive):
    chains: int = 4
    points: Array = field(default_factory=empty)  # [chains, dimension]
    values: Array = field(default_factory=empty)

    step_size: float = 0.0
    wanted_acceptance: float = 0.8
    depth: int = SHALLOW
    leapfrogs: float = 8.0  # in a NUTS transition
    nuts_on_surrogate: bool = False
    modes: int = 0

    warming: bool = True
    rounds: int = 0
    warm_work: float = 0.0

    draws: Array = field(default_factory=empty)  # [chains, draws, dimension]
    diverging: Array = field(default_factory=empty)  # empty while the draws are of warm-up
    nuts_steps: int = 0
    work: float = 0.0  # nominal seconds behind the draws held
    checked_work: float = 0.0
    patience: float = 0.0  # the work after which slow chains are tuned again
    crawls: int = 0  # how often that has happened
    share_done: float = 0.0

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        self.modes = self.modes or int(np.sum(self.mixture.weights > 0.01))
        if self.learns_from_surrogate(target):
            self.surrogate_round(target, goal, rng)
        elif not self.points.size:
            self._start(target, rng)
        elif self.warming:
            self._warm_up(target, goal, rng)
        else:
            if not self.diverging.size:
                self.draws, self.nuts_steps, self.work, self.checked_work = empty(), 0, 0.0, 0.0
            self._sample(target, rng)
            if self.work >= _CHECK_GROWTH * self.checked_work:
                self._check(target, goal, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        if self.warming:
            return "Warming up", 0.3 * self.rounds / (self.rounds + 2)
        return "Sampling", 0.3 + 0.7 * self.share_done

    def report(self, goal: Goal) -> Report:
        draws, diverging = self.draws, self.diverging
        if not draws.size:
            return Report(self.mixture.normal_draws(np.random.default_rng(0), 1000)[None])
        if not diverging.size:
            diverging = np.zeros(draws.shape[:2], bool)
        figures = {
            "divergences": diverging.sum(),
            "nuts_transitions": self.nuts_steps * self.chains,
        }
        return Report(draws, self.done and not self._divergent, diverging, figures=figures)

    @abstractmethod
    def _sample(self, target: Target, rng: np.random.Generator) -> None:
        """Keep about `REPORT_WORK` more of draws."""

    @property
    def _divergent(self) -> bool:
        transitions = self.nuts_steps * self.chains
        return diagnostics.diverge_too_often(int(self.diverging.sum()), transitions)

    def _start(self, target: Target, rng: np.random.Generator) -> None:
        """Chains start in different modes, so that R-hat shows it if they cannot leave them."""
        mixture = self.mixture
        modes = np.arange(self.chains) % np.sum(mixture.weights > 0.01 * mixture.weights.max())
        noise = rng.standard_normal((4, self.chains, target.dimension))
        tries = mixture.means[modes] + np.matvec(mixture.scales[modes], noise)
        tries[0] = mixture.means[0]  # the last resort, being sure to be allowed
        values = target.values(tries.reshape(-1, target.dimension)).reshape(4, -1)
        best = np.argmax(values + np.array([[-1e6], [0], [0], [0]]), axis=0), np.arange(self.chains)
        self.points, self.values = tries[best], values[best]
        self.step_size = 0.8 * target.dimension**-0.25

    def _warm_up(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        effort = float(np.clip(np.sqrt(5e-5 / target.cost), 0.07, 1.0))
        growth = 1.3 ** min(max(self.rounds - 1, 0), 6) if self.depth == SHALLOW else 1.0
        count = int(np.ceil(1500 * effort * growth / self.chains))
        visited, proposals = self._independence_steps(target, count, rng)
        self.nuts_on_surrogate = _surrogate_holds(target, proposals, rng)

        # Where independence steps fail, NUTS must explore, and teach the mixture.
        nuts_cost, independence_cost = self._costs(target)
        nuts_steps = np.clip(0.15 * count * independence_cost / nuts_cost, 1, 6)
        if self.depth == DEEP:
            nuts_steps = 30 * np.sqrt(effort)
        elif self.rounds >= 3 and self.efficiency < _POOR:
            nuts_steps = max(nuts_steps, count * independence_cost / nuts_cost)
        path, heights = self._tune_step(target, int(np.ceil(nuts_steps)), rng)
        self._study_round(proposals, path.reshape(heights.size, -1), heights.ravel())
        self.warm_work += self.learn(goal, rng, grow=self.depth == SHALLOW)
        self.rounds += 1
        self._choose_depth()

        nuts_cost, independence_cost = self._costs(target)
        self.warm_work += len(path) * nuts_cost + count * independence_cost
        self.warming = self._worth_tuning(target, goal)
        shown = np.concatenate([visited[:: max(1, count // 50)], path]).swapaxes(0, 1)
        self.draws, self.diverging = extended(self.draws, shown, axis=1)[:, -250:], empty()

    def _worth_tuning(self, target: Target, goal: Goal) -> bool:
        """Tuning goes on until it has cost a fair share of what sampling then would."""
        nuts_cost, independence_cost = self._costs(target)
        per_draw = min(nuts_cost / NUTS_EFFICIENCY, independence_cost / max(self.efficiency, 1e-9))
        ahead = (400 if self.efficiency > _POOR else 700) * per_draw / self.chains
        if self.sample.size:
            tails = diagnostics.tail_factor(goal.quantities(self.sample), self.sample_weights)
            ahead *= max(1.0, tails.max())
        self.patience = max(3.0, 2 * ahead) * 2**self.crawls
        good = self.efficiency > GOOD_EFFICIENCY
        if self.rounds < (3 if not self.surrogate_rounds else 1 if good else 2):
            return True
        # A poor proposal hides regions where chains stick, and each found now saves a long wait.
        share = 0.1 if good else 4 if self.efficiency < _POOR and self.depth == SHALLOW else 1
        return bool(self.warm_work < share * ahead and self.rounds < _MOST_ROUNDS)

    def _choose_depth(self) -> None:
        """Beside a useful proposal, NUTS need only move a chain off a point where it sticks."""
        hopeless = self.efficiency < (_POOR / 5 if self.modes == 1 else _POOR / 100)
        if self.depth == SHALLOW and hopeless and self.rounds >= (6 if self.flow else 2):
            self.depth, self.warm_work = DEEP, 0.0
            if self.modes == 1:  # long paths are only hindered by a patchwork of metrics
                self.mixture = self.mixture.merged
        elif self.efficiency > _POOR:
            self.depth = SHALLOW

    def _tune_step(
        self, target: Target, nuts_steps: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Returns the states visited and their log densities."""
        moves = []
        for number in range(nuts_steps):
            moves.append(moved := self._nuts_step(target, rng))
            if np.isfinite(moved.acceptance).any():
                gain = 1.5 / np.sqrt(1 + min(self.rounds, 4) + number / 2)
                miss = np.nanmean(moved.acceptance) - self.wanted_acceptance
                self.step_size = min(self.step_size * float(np.exp(gain * miss)), 1.2)
            self.leapfrogs += 0.3 * (moved.leapfrogs - self.leapfrogs)
        return np.array([m.points for m in moves]), np.array([m.values for m in moves])

    def _study_round(self, proposals: Proposals, states: Array, heights: Array) -> None:
        """Proposals cannot show what they miss, but chains walk into it, and weigh much there."""
        log_weights = heights - self.proposer.log_density(states)
        worth = diagnostics.independence_efficiency(proposals.log_weights)
        if worth > 0:
            log_weights -= np.logaddexp.reduce(proposals.log_weights) - np.log(
                len(proposals.points)
            )
            missed = np.flatnonzero(log_weights > np.log(100))
            if len(missed) and self.rounds:
                worth = min(worth, 1 / np.exp(np.minimum(log_weights, 7)).mean())
            if self.depth == SHALLOW and self.can_reach:
                last_of_chain = dict(zip(missed % self.chains, missed, strict=True))
                for row in last_of_chain.values():
                    self.mixture = self.mixture.reaching(states[row], 0.03)
        self.efficiency = worth if self.rounds < 2 else (self.efficiency + 2 * worth) / 3
        self.add_proposals(proposals, reach=self.depth == SHALLOW)
        self.add_examples(states, heights, np.full(len(states), np.log(NUTS_EFFICIENCY)))
        self.add_to_sample(states, np.full(len(states), NUTS_EFFICIENCY))

    def _check(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        self.checked_work = self.work
        by_unknown = np.moveaxis(self.draws, 2, 0)
        # R-hat folds the draws about their median, so it must see them as the summary will.
        mixed = diagnostics.mixing(quantities := goal.quantities(self.draws))
        ess = min(mixed.ess_bulk.min(), mixed.ess_tail.min())
        ess = min(ess, diagnostics.spread_ess(quantities).min())
        agreement = _agreement(mixed, diagnostics.MOST_R_HAT)
        shares = [ess / goal.min_ess, agreement, self.work / _LEAST_WORK, 1.0]
        crawling = self.work > self.patience and min(ess / 400, agreement) < 0.3
        if min(shares) == 1 and len(by_unknown) > goal.watched:
            others = diagnostics.mixing(by_unknown[goal.watched :])
            shares += [others.ess_bulk.min() / _OTHERS_ESS, _agreement(others, _OTHERS_R_HAT)]
        self.share_done = float(min(shares))

        if self._divergent and self.wanted_acceptance < _MOST_ACCEPTANCE:
            self.wanted_acceptance = min(_MOST_ACCEPTANCE, (1 + self.wanted_acceptance) / 2)
            self.step_size *= _STEP_CUT
        elif crawling:
            self.rounds, self.warm_work = min(self.rounds, _MOST_ROUNDS - 4), 0.0
            self.crawls += 1
        else:
            self.done = self.share_done == 1
            return
        self._warm_up_again(target, goal, float(np.median(mixed.ess_bulk)), rng)

    def _warm_up_again(
        self, target: Target, goal: Goal, ess: float, rng: np.random.Generator
    ) -> None:
        states = self.draws.reshape(-1, target.dimension)
        worth = max(ess, NUTS_EFFICIENCY * self.nuts_steps * self.chains)
        self.add_to_sample(states, np.full(len(states), worth / len(states)))
        if self.depth == SHALLOW:
            self._reach_sticky(target, states[:: -(-len(states) // 200)])
        self.learn(goal, rng, grow=self.depth == SHALLOW)
        self.warming, self.share_done = True, 0.0

    def _reach_sticky(self, target: Target, states: Array) -> None:
        """Give components to the states that are proposed least for their density."""
        values = target.values(states)
        for _ in range(3):
            log_weights = values - self.proposer.log_density(states)
            if log_weights.max() > np.median(log_weights) + np.log(10):
                self.mixture = self.mixture.reaching(states[np.argmax(log_weights)], 0.03)

    def _costs(self, target: Target) -> tuple[float, float]:
        """Of a NUTS transition and of an independence step, for all chains."""
        followed = target.surrogate if target.surrogate and self.nuts_on_surrogate else target
        leapfrog = self._leapfrog_cost(followed)
        correction = self.nuts_on_surrogate * max(self.chains, target.least_batch / 2) * target.cost
        proposal = target.cost + self.proposer.cost
        return self.leapfrogs * leapfrog + correction, self.chains * proposal + _INDEPENDENCE_STEP

    def _leapfrog_cost(self, target: Target) -> float:
        return 2.5 * max(self.chains, target.least_batch / 2) * target.cost + _LEAPFROG

    def _nuts_step(self, target: Target, rng: np.random.Generator) -> NutsStep:
        # An occasional short step frees a chain from a place narrower than its component.
        short = (rng.uniform(size=self.chains) < 0.25) & (self.depth == SHALLOW)
        step = self.step_size * rng.uniform(0.7, 1.1, self.chains) * np.where(short, 0.35, 1.0)
        if self.nuts_on_surrogate:
            moved = surrogate_nuts_step(
                target, self.mixture, self.points, self.values, step, self.depth, rng
            )
        else:
            moved = nuts_step(target, self.mixture, self.points, step, self.depth, rng)
        self.points, self.values = moved.points, moved.values
        return moved

    def _independence_steps(
        self, target: Target, count: int, rng: np.random.Generator
    ) -> tuple[Array, Proposals]:
        proposals = self.proposer.propose(target, count * self.chains, rng)
        log_weights = self.values - self.proposer.log_density(self.points)
        visited, values = independence_steps(proposals, self.points, self.values, log_weights, rng)
        self.points, self.values = visited[-1], values[-1]
        return visited, proposals


def _agreement(mixed: diagnostics.Mixing, most_r_hat: float) -> float:
    """At least 1 where every R-hat is within the bound."""
    return (most_r_hat - 1) / max(float(mixed.r_hat.max()) - 1, 1e-9)


def _surrogate_holds(target: Target, proposals: Proposals, rng: np.random.Generator) -> bool:
    if target.surrogate is None or not np.isfinite(proposals.values).any():
        return False
    counts = np.exp(diagnostics.log_clipped_weights(proposals.log_weights))
    rows = np.unique(resample(rng, counts, 40))
    return (
        surrogate_error(target, proposals.points[rows], proposals.values[rows])
        < MOST_SURROGATE_ERROR
    )
