"""Chains that alternate one NUTS step with many independence steps.

Warm-up fits the proposal and the step size, in rounds. Then everything is frozen, so the kept draws
are exact, and their number is doubled until they have converged. If the chains crawl or diverge
often, the draws so far become one more round of warm-up.
"""

from dataclasses import dataclass, field

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.adaptation import GOOD_EFFICIENCY, NUTS_EFFICIENCY, Adaptive, surrogate_holds
from kohlab.inference.figures import Figures
from kohlab.inference.moves import (
    DEEP,
    DualAveraging,
    NutsStep,
    independence_steps,
    nuts_step,
    surrogate_nuts_step,
)
from kohlab.inference.proposals import Proposals
from kohlab.inference.scouting import scout
from kohlab.inference.state import Goal, Report, empty, extended
from kohlab.inference.target import Target

__all__ = ["REPORT_WORK", "Mcmc"]

# Nominal seconds, from which the chains plan their moves.
_LEAPFROG = 6e-4  # one step of all chains, besides its arithmetic
_GRADIENT = 2.5  # as a multiple of a value
_INDEPENDENCE_STEP = 5e-5  # of all chains, besides their proposals
REPORT_WORK = 0.15  # between two reports
_LONGEST_PIECE = 0.8  # of independence steps in one batch, so that plots move in a costly model
_LEAST_WORK = 0.5  # of sampling, so that a cheap model gets many draws
_SCOUTED = 2e-5  # a value so cheap that hundreds of chains cost little more than four
_CHEAP = 5e-5  # a value that costs this little gets the largest rounds

_ROUND = 100, 1500  # proposals in the first. Between, they fall as the root of their cost.
_ROUND_GROWTH, _MOST_GROWTH = 1.3, 5.0  # a better proposal can learn from more
_LEAST_ROUNDS, _MOST_ROUNDS = 3, 16
_ROUNDS_COUNTED = 6  # of an earlier warm-up, so that another has rounds to spare
_NUTS_TIME = 1 / 8, 1.0  # for each unit of time in independence steps, at least and at most
_EVEN_SPLIT = 1 / 60  # the efficiency at which both moves get the same time
_SHALLOW = 4  # the depth of a tree that is enough to free a chain
_TURN = 2.0  # the least time along a path, of the π that half a turn takes
_THINNING = 0.4  # independent draws for each one kept
_SHOWN = 250  # draws of each chain, in warm-up
_MOST_OFFERED = 8000  # proposals kept, which is ample to learn from
_MOST_STUDIED = 200  # draws of crawling chains whose density is found again

_MARGIN = 1.3  # on the first length, since doubling costs more than it does
_CRAWLING = 0.3  # the share of the goal below which doubling would not be enough
_MOST_ACCEPTANCE = 0.99  # where a step that gives this still diverges, a shorter one will not help
_STEP_CUT = 0.7  # after too many divergences
_FIRST_STEP = 0.8  # over the fourth root of the dimension, which suits a standard normal
_START_TRIES = 4  # the best is taken, since a mode's normal may reach a forbidden region


@dataclass(kw_only=True)
class Mcmc(Adaptive):
    chains: int = 4
    points: Array = field(default_factory=empty)  # [chains, dimension]
    values: Array = field(default_factory=empty)
    gradients: Array = field(default_factory=empty)  # where the last move left them known

    step_size: float = 0.0
    averaging: Array = field(default_factory=empty)  # a `DualAveraging`, within a round
    wanted_acceptance: float = 0.8
    leapfrogs: float = 8.0  # in a NUTS transition
    nuts_on_surrogate: bool = False

    warming: bool = True
    rounds: int = 0
    warm_work: float = 0.0
    # Of the present round, or of sampling.
    work: float = 0.0
    planned_work: float = 0.0
    least_work: float = _LEAST_WORK
    independence_steps_left: int = 0  # before the next NUTS step
    offered: Array = field(default_factory=empty)  # a table of `Proposals`
    walked: Array = field(default_factory=empty)  # where NUTS went in warm-up, and the values there

    draws: Array = field(default_factory=empty)  # [chains, draws, dimension]
    diverging: Array = field(default_factory=empty)  # empty while the draws are of warm-up
    nuts_steps: int = 0

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        self.add_outposts()
        if self.learns_from_surrogate(target):
            self.surrogate_round(target, goal, rng)
        elif not self.points.size:
            self._start(target, rng)
        elif self.warming:
            self._alternate(target, rng)
            self.draws = self.draws[:, -_SHOWN:]
            if self.work >= self.planned_work:
                self._learn_from_round(target, goal, rng)
                self._plan(target, goal, warming=self._worth_tuning(target, goal))
        else:
            if not self.diverging.size:
                self.draws, self.nuts_steps = empty(), 0
            self.planned_work = self.planned_work or self._first_length(target, goal)
            self._sample(target, rng)
            if self.work >= self.planned_work:
                self._check(target, goal, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        if self.warming:
            return "Warming up", 0.3 * self.rounds / (self.rounds + 2)
        return "Sampling", 0.3 + 0.6 * self.work / max(self.planned_work, self.work, _LEAST_WORK)

    def report(self, goal: Goal) -> Report:
        draws, diverging = self.draws, self.diverging
        if not draws.size:
            return Report(self.approximate_draws(goal))
        if not diverging.size:
            diverging = np.zeros(draws.shape[:2], bool)
        transitions = self.nuts_steps * self.chains
        figures = Figures(divergences=int(diverging.sum()), nuts_transitions=transitions)
        proposals = Proposals.of(self.offered) if self.offered.size else None
        converged = self.done and not self._divergent
        return Report(draws, converged, diverging, figures=figures, proposals=proposals)

    def _start(self, target: Target, rng: np.random.Generator) -> None:
        """Chains start in different modes, so that R-hat shows it if they cannot leave them."""
        mixture, chains = self.mixture, np.arange(self.chains)
        modes = np.flatnonzero(mixture.notable)[chains % mixture.notable.sum()]
        noise = rng.standard_normal((_START_TRIES, self.chains, target.dimension))
        tries = mixture.means[modes] + np.matvec(mixture.scales[modes], noise)
        tries[0] = mixture.means[0]  # the last resort, being sure to be allowed
        values = target.values(tries.reshape(-1, target.dimension)).reshape(_START_TRIES, -1)
        best = np.where(np.isfinite(values[1:]).any(0), 1 + values[1:].argmax(0), 0), chains
        self.points, self.values = tries[best], values[best]
        self.step_size = _FIRST_STEP * target.dimension**-0.25
        self.nuts_on_surrogate = self.surrogate_rounds > 0
        self.planned_work = self._round_work(target)

    def _sample(self, target: Target, rng: np.random.Generator) -> None:
        self._alternate(target, rng)

    def _alternate(self, target: Target, rng: np.random.Generator) -> None:
        """About `REPORT_WORK` of moves. The better the proposal, the less time NUTS gets."""
        nuts_cost, independence_cost = self._costs(target)
        sweep = max(1, int(nuts_cost / self._nuts_time / independence_cost))
        thin = int(np.clip(_THINNING / max(self.efficiency, 1e-9), 1, sweep))
        until = min(self.work + REPORT_WORK, self.planned_work)
        draws: list[Array] = []
        diverging: list[np.ndarray] = []
        while self.work < until or not draws:
            diverged = np.zeros(self.chains, bool)
            if not self.independence_steps_left:
                diverged = self._nuts_step(target, rng, self.nuts_on_surrogate).diverged
                self.independence_steps_left, self.work = sweep, self.work + nuts_cost
            room = np.clip(self.planned_work - self.work, independence_cost, _LONGEST_PIECE)
            count = min(
                thin * int(np.ceil(room / independence_cost / thin)), self.independence_steps_left
            )
            draws.append(self._independence_steps(target, count, rng)[::-thin][::-1])
            diverging.append(np.zeros(draws[-1].shape[:2], bool))
            diverging[-1][0] = diverged
            self.independence_steps_left -= count
            self.work += count * independence_cost
        self.draws = extended(self.draws, np.concatenate(draws).swapaxes(0, 1), axis=1)
        if not self.warming:
            self.diverging = extended(self.diverging, np.concatenate(diverging).T, axis=1)

    def _independence_steps(self, target: Target, count: int, rng: np.random.Generator) -> Array:
        proposals = self.proposer.propose(target, count * self.chains, rng)
        log_weights = self.values - self.proposer.log_density(self.points)
        visited, values = independence_steps(proposals, self.points, self.values, log_weights, rng)
        self.points, self.values, self.gradients = visited[-1], values[-1], empty()
        if len(self.offered) < _MOST_OFFERED:
            self.offered = extended(self.offered, np.column_stack(proposals))
        return visited

    def _nuts_step(self, target: Target, rng: np.random.Generator, on_surrogate: bool) -> NutsStep:
        """The step size adapts unless draws are being kept."""
        step = DualAveraging.starting(self.step_size, self.wanted_acceptance)
        step = DualAveraging(*self.averaging) if self.averaging.size else step
        move = surrogate_nuts_step if on_surrogate else nuts_step
        here = self.points, self.values, self.gradients
        moved = move(target, self.shape, *here, step, self._depth, rng)
        self.points, self.values, self.gradients = moved.points, moved.values, moved.gradients
        if self._adapting:
            self.averaging = np.array(moved.averaging)
            self.step_size = float(np.exp(moved.averaging.log_average_step))
            self.leapfrogs += (moved.leapfrogs - self.leapfrogs) / 3
            self.walked = extended(self.walked, np.column_stack([moved.points, moved.values]))
        else:
            self.nuts_steps += 1
        return moved

    def _learn_from_round(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        proposals = Proposals.of(self.offered)
        self.nuts_on_surrogate = surrogate_holds(target, proposals, rng)
        walked, (weights, k) = self.walked, diagnostics.smooth_weights(proposals.log_weights)
        if k > diagnostics.MOST_PARETO_K and target.cost < _SCOUTED and weights.any():
            walked = np.vstack([walked, scout(target, self.shape, proposals.points, weights, rng)])
        self.study(proposals, walked)
        self.warm_work += self.work + self.learn(goal, rng)
        self.rounds += 1

    def _worth_tuning(self, target: Target, goal: Goal) -> bool:
        """While a round may save more than it costs, and all have not cost what sampling would."""
        if self.rounds + min(self.surrogate_rounds, _LEAST_ROUNDS - 1) < _LEAST_ROUNDS:
            return True
        needed = self._work_needed(target, goal)
        saving = needed * (1 - self.efficiency / GOOD_EFFICIENCY)
        affordable = self.warm_work < needed and self.rounds < _MOST_ROUNDS
        return bool(affordable and saving > self._round_work(target))

    def _plan(self, target: Target, goal: Goal, *, warming: bool) -> None:
        """Begin another round, or sampling."""
        self.warming, self.work, self.independence_steps_left, self.nuts_steps = warming, 0.0, 0, 0
        self.offered = self.walked = self.averaging = self.diverging = empty()
        self.planned_work = self._round_work(target) if warming else 0.0

    def _first_length(self, target: Target, goal: Goal) -> float:
        return max(_MARGIN * self._work_needed(target, goal), self.least_work)

    def _check(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        share = diagnostics.share_converged(self.draws, goal.quantities(self.draws), goal.min_ess)
        if self._divergent and self.wanted_acceptance < _MOST_ACCEPTANCE:
            self.wanted_acceptance = min(_MOST_ACCEPTANCE, (1 + self.wanted_acceptance) / 2)
            self.step_size *= _STEP_CUT
        elif share < _CRAWLING:
            self.least_work = 2 * self.work
        else:
            self.done = share >= 1
            self.planned_work = 2 * self.work
            return
        if not self.offered.size:
            self._independence_steps(target, _ROUND[0], rng)
        states = self.draws.reshape(-1, target.dimension)
        states = states[:: -(-len(states) // _MOST_STUDIED)]
        self.walked = np.column_stack([states, target.values(states)])
        self.rounds, self.warm_work, self.work = min(self.rounds, _ROUNDS_COUNTED), 0.0, 0.0
        self._learn_from_round(target, goal, rng)
        self._plan(target, goal, warming=True)

    @property
    def _adapting(self) -> bool:
        return self.warming

    @property
    def _divergent(self) -> bool:
        transitions = self.nuts_steps * self.chains
        return diagnostics.diverge_too_often(int(self.diverging.sum()), transitions)

    @property
    def _depth(self) -> int:
        """Beside a useful proposal, NUTS need only move a chain off a point where it sticks."""
        return min(self._needed_depth, _SHALLOW)

    @property
    def _needed_depth(self) -> int:
        """In a standard normal, half a turn reaches an independent point, and paths that go on may
        miss their U-turn. The poorer the proposal, the less do NUTS's coordinates give that."""
        turn = _TURN * np.sqrt(max(1.0, GOOD_EFFICIENCY / max(self.efficiency, 1e-9)))
        return int(np.clip(np.ceil(np.log2(1 + turn / self.step_size)), 2, DEEP))

    @property
    def _nuts_time(self) -> float:
        if self.rounds < _LEAST_ROUNDS and self.warming:
            return _NUTS_TIME[0]
        return float(np.clip(_EVEN_SPLIT / max(self.efficiency, 1e-9), *_NUTS_TIME))

    def _round_work(self, target: Target) -> float:
        count = max(_ROUND[1] * min(1.0, np.sqrt(_CHEAP / target.cost)), _ROUND[0])
        count *= min(_ROUND_GROWTH ** max(self.rounds - 1, 0), _MOST_GROWTH)
        nuts_cost, independence_cost = self._costs(target)
        independent = count / self.chains * independence_cost
        return independent + max(nuts_cost, self._nuts_time * independent)

    def _work_needed(self, target: Target, goal: Goal) -> float:
        """What sampling would cost, by the efficiencies so far."""
        wanted = goal.min_ess / self.chains
        if self.sample.size:
            quantities = goal.quantities(self.sample)
            tails = diagnostics.tail_factor(quantities, goal.min_ess, self.sample_weights)
            wanted *= max(1.0, tails.max())
        return wanted * self._draw_cost(target)

    def _draw_cost(self, target: Target) -> float:
        """Of one independent draw in every chain."""
        (nuts_cost, independence_cost), time = self._costs(target), self._nuts_time
        return (1 + time) / (
            time * NUTS_EFFICIENCY / nuts_cost + self.efficiency / independence_cost
        )

    def _costs(self, target: Target) -> tuple[float, float]:
        """Of a NUTS transition and of an independence step, for all chains."""
        followed = target.surrogate if target.surrogate and self.nuts_on_surrogate else target
        correction = self.nuts_on_surrogate * max(self.chains, target.least_batch / 2) * target.cost
        nuts = self.leapfrogs * self._leapfrog_cost(followed) + correction
        return nuts, self.chains * (target.cost + self.proposer.cost) + _INDEPENDENCE_STEP

    def _leapfrog_cost(self, target: Target) -> float:
        return _GRADIENT * max(self.chains, target.least_batch / 2) * target.cost + _LEAPFROG
