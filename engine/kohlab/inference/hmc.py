"""Several chains that alternate NUTS with jumps, until they have converged.

Warm-up fits the proposals and the step size. Draws are kept only while the proposals are fixed, so
they are exact. If the chains then crawl or diverge often, the draws so far become more warm-up.
"""

from dataclasses import dataclass, field

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.adaptation import GOOD_WORTH, MOST_GUIDE_ERROR, Adaptive, guide_error
from kohlab.inference.mixture import Mixture, resample
from kohlab.inference.moves import DEEP, SHALLOW, Glide, glide, guided_glide, jump
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import Goal, Report, empty, extended
from kohlab.inference.target import Target

__all__ = ["Hmc"]

# Nominal seconds, from which the chains plan their moves.
_CALL = 6e-4  # one leapfrog step of all chains, besides its arithmetic
_JUMP = 5e-5  # one jump of all chains, likewise
_REPORT = 0.15  # the work between two reports
_LONGEST_PIECE = 0.8  # of jumps, even in a costly model
_LEAST_WORK = 0.5  # so that a cheap model gets many draws

_GLIDE_WORTH = 0.3  # independent draws for each NUTS transition
_POOR = 0.1  # for each proposal: below this, jumps do worse than their weights promise
_MOST_ROUNDS = 16
_TOLERATED = diagnostics.MOST_DIVERGENT / 2
_CLEAN_GLIDES = 5  # of every chain, to show that a smaller step has cured a divergence


@dataclass(kw_only=True)
class Hmc(Adaptive):
    chains: int = 4
    points: Array = field(default_factory=empty)  # [chains, dimension]
    values: Array = field(default_factory=empty)

    step_size: float = 0.0
    wanted_acceptance: float = 0.8
    depth: int = SHALLOW
    leapfrogs: float = 8.0  # in a NUTS transition
    guided: bool = False  # whether NUTS runs on the guide
    modes: int = 0

    warming: bool = True
    rounds: int = 0
    warm_work: float = 0.0

    draws: Array = field(default_factory=empty)  # [chains, draws, dimension]
    diverging: Array = field(default_factory=empty)  # empty while the draws are of warm-up
    glides: int = 0
    jumps_left: int = 0  # in the present sweep
    clean_glides: int = _CLEAN_GLIDES
    work: float = 0.0  # nominal seconds behind the draws held
    checked_work: float = 0.0
    patience: float = 0.0  # the work after which slow chains are tuned again
    crawls: int = 0  # how often that has happened
    share_done: float = 0.0

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        self.modes = self.modes or int(np.sum(self.mixture.weights > 0.01))
        if self.needs_priming(target):
            self.prime(target, goal, rng)
        elif not self.points.size:
            self._start(target, rng)
        elif self.warming:
            self._warm_up(target, goal, rng)
        else:
            self._sample(target, rng)
            if self.work >= 1.1 * self.checked_work:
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
        figures = {"divergences": diverging.sum(), "nuts_transitions": self.glides * self.chains}
        return Report(draws, self.done, diverging, figures=figures)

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
        visited, proposals = self._jump(target, count, rng)
        self.guided = _guide_holds(target, proposals, rng)

        # Where jumps fail, NUTS must explore, and teach the mixture.
        glide_cost, jump_cost = self._costs(target)
        glides = np.clip(0.15 * count * jump_cost / glide_cost, 1, 6)
        if self.depth == DEEP:
            glides = 30 * np.sqrt(effort)
        elif self.rounds >= 3 and self.jump_worth < _POOR:
            glides = max(glides, count * jump_cost / glide_cost)
        path, heights = self._tune_step(target, int(np.ceil(glides)), rng)
        self._study_round(proposals, path.reshape(heights.size, -1), heights.ravel())
        self.warm_work += self.learn(goal, rng, grow=self.depth == SHALLOW)
        self.rounds += 1
        self._choose_depth()

        glide_cost, jump_cost = self._costs(target)
        self.warm_work += len(path) * glide_cost + count * jump_cost
        self.warming = self._worth_tuning(target, goal)
        shown = np.concatenate([visited[:: max(1, count // 50)], path]).swapaxes(0, 1)
        self.draws, self.diverging = extended(self.draws, shown, axis=1)[:, -250:], empty()

    def _worth_tuning(self, target: Target, goal: Goal) -> bool:
        """Tuning goes on until it has cost a fair share of what sampling then would."""
        glide_cost, jump_cost = self._costs(target)
        per_draw = min(glide_cost / _GLIDE_WORTH, jump_cost / max(self.jump_worth, 1e-9))
        ahead = (400 if self.jump_worth > _POOR else 700) * per_draw / self.chains
        if self.lessons.size:
            tails = diagnostics.tail_factor(goal.quantities(self.lessons), self.lesson_counts)
            ahead *= max(1.0, tails.max())
        self.patience = max(3.0, 2 * ahead) * 2**self.crawls
        good = self.jump_worth > GOOD_WORTH
        if self.rounds < (3 if not self.primings else 1 if good else 2):
            return True
        # Poor jumps hide regions where chains stick, and each one found now saves a long wait.
        share = 0.1 if good else 4 if self.jump_worth < _POOR and self.depth == SHALLOW else 1
        return bool(self.warm_work < share * ahead and self.rounds < _MOST_ROUNDS)

    def _choose_depth(self) -> None:
        """Beside useful jumps, NUTS need only move a chain off a point that they rarely leave."""
        hopeless = self.jump_worth < (_POOR / 5 if self.modes == 1 else _POOR / 100)
        if self.depth == SHALLOW and hopeless and self.rounds >= (6 if self.flow else 2):
            self.depth, self.warm_work = DEEP, 0.0
            if self.modes == 1:  # long paths are only hindered by a patchwork of metrics
                self.mixture = Mixture(np.ones(1), *(part[None] for part in self.mixture.overall))
        elif self.jump_worth > _POOR:
            self.depth = SHALLOW

    def _tune_step(
        self, target: Target, glides: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Returns the states visited and their log densities."""
        moves = []
        for number in range(glides):
            moves.append(moved := self._glide(target, rng))
            if np.isfinite(moved.acceptance).any():
                gain = 1.5 / np.sqrt(1 + min(self.rounds, 4) + number / 2)
                miss = np.nanmean(moved.acceptance) - self.wanted_acceptance
                self.step_size = min(self.step_size * float(np.exp(gain * miss)), 1.2)
            self.leapfrogs += 0.3 * (moved.leapfrogs - self.leapfrogs)
        return np.array([m.points for m in moves]), np.array([m.values for m in moves])

    def _study_round(self, proposals: Proposals, states: Array, heights: Array) -> None:
        """Proposals cannot show what they miss, but chains walk into it, and weigh much there."""
        log_weights = heights - self.proposer.log_density(states)
        worth = diagnostics.jump_worth(proposals.log_weights)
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
        self.jump_worth = worth if self.rounds < 2 else (self.jump_worth + 2 * worth) / 3
        self.study_proposals(proposals, reach=self.depth == SHALLOW)
        self.note(states, heights, np.full(len(states), np.log(_GLIDE_WORTH)))
        self.study(states, np.full(len(states), _GLIDE_WORTH))

    def _sample(self, target: Target, rng: np.random.Generator) -> None:
        """Sweeps of one NUTS transition and many jumps. A long one takes several steps."""
        glide_cost, jump_cost = self._costs(target)
        ratio = 0.15 if self.depth == DEEP else np.clip(60 * self.jump_worth, 1, 8)  # of time
        jumps = max(1, int(ratio * glide_cost / jump_cost))
        thin = int(np.clip(0.4 / max(self.jump_worth, 1e-9), 1, jumps))
        piece = thin * int(np.ceil(_LONGEST_PIECE / (thin * jump_cost)))
        if not self.diverging.size:
            self.draws, self.glides, self.work = empty(), 0, 0.0
            self.checked_work, self.jumps_left = 0.0, 0

        draws: list[Array] = []
        diverging: list[np.ndarray] = []
        until = self.work + _REPORT
        while self.work < until:
            diverged = np.zeros(self.chains, bool)
            if not self.jumps_left:
                diverged = self._glide(target, rng).diverged
                self.clean_glides = 0 if diverged.any() else self.clean_glides + 1
                before = self.diverging.sum() + sum(flags.sum() for flags in diverging)
                if diverged.any() and before >= _TOLERATED * self.glides * self.chains:
                    self.step_size *= 0.8
                self.glides, self.jumps_left = self.glides + 1, jumps
                self.work += glide_cost
            count = min(piece, self.jumps_left)
            visited, proposals = self._jump(target, count, rng)
            draws.append(visited[::-thin][::-1])
            self._remember(proposals)
            diverging.append(np.zeros(draws[-1].shape[:2], bool))
            diverging[-1][0] = diverged
            self.jumps_left, self.work = self.jumps_left - count, self.work + count * jump_cost
        self.draws = extended(self.draws, np.concatenate(draws).swapaxes(0, 1), axis=1)
        self.diverging = extended(self.diverging, np.concatenate(diverging).T, axis=1)

    def _remember(self, proposals: Proposals) -> None:
        """Keep what surprised the flow, in case it must be tuned again."""
        if len(proposals.values) > 20 and np.isfinite(proposals.values).any():
            log_counts = diagnostics.log_lesson_counts(proposals.log_weights)
            rows = np.argsort(-proposals.log_weights)[: 1 + len(log_counts) // 200]
            self.note(proposals.points[rows], proposals.values[rows], log_counts[rows])

    def _check(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        self.checked_work = self.work
        by_unknown = np.moveaxis(self.draws, 2, 0)
        mixed = diagnostics.mixing(by_unknown[: goal.watched])
        ess = min(mixed.ess_bulk.min(), mixed.ess_tail.min())
        ess = min(ess, diagnostics.spread_ess(goal.quantities(self.draws)).min())
        agreement = (diagnostics.MOST_R_HAT - 1) / max(mixed.r_hat.max() - 1, 1e-9)
        shares = [ess / goal.min_ess, agreement, self.work / _LEAST_WORK, 1.0]
        crawling = self.work > self.patience and min(ess / 400, agreement) < 0.3
        if min(shares) == 1 and len(by_unknown) > goal.watched:
            # θ is an average over the other unknowns, so they too must have mixed somewhat.
            others = diagnostics.mixing(by_unknown[goal.watched :])
            shares += [others.ess_bulk.min() / 100, 0.05 / max(others.r_hat.max() - 1, 1e-9)]
        self.share_done = float(min(shares))

        divergences, transitions = self.diverging.sum(), self.glides * self.chains
        rare = divergences <= diagnostics.MOST_DIVERGENT * transitions
        divergent = divergences >= 4 + 0.05 * transitions
        cured = rare or self.clean_glides >= _CLEAN_GLIDES
        self.done = bool(self.share_done == 1 and cured and not divergent)
        if crawling or divergent:
            lessons = self.draws.reshape(-1, len(by_unknown))
            worth = max(np.median(mixed.ess_bulk), _GLIDE_WORTH * transitions)
            self.study(lessons, np.full(len(lessons), worth / len(lessons)))
            if self.depth == SHALLOW:
                self._reach_sticky(target, lessons[:: -(-len(lessons) // 200)])
            self.learn(goal, rng, grow=self.depth == SHALLOW)
            self.warming, self.share_done = True, 0.0
            if divergent:
                self.wanted_acceptance = min(0.99, (1 + self.wanted_acceptance) / 2)
            else:
                self.rounds, self.warm_work = min(self.rounds, _MOST_ROUNDS - 4), 0.0
                self.crawls += 1

    def _reach_sticky(self, target: Target, states: Array) -> None:
        """Give components to the states that are proposed least for their density."""
        values = target.values(states)
        for _ in range(3):
            log_weights = values - self.proposer.log_density(states)
            if log_weights.max() > np.median(log_weights) + np.log(10):
                self.mixture = self.mixture.reaching(states[np.argmax(log_weights)], 0.03)

    def _costs(self, target: Target) -> tuple[float, float]:
        """Of a NUTS transition and of a jump, for all chains."""
        followed = target.guide if target.guide and self.guided else target
        leapfrog = 2.5 * max(self.chains, followed.least_batch / 2) * followed.cost + _CALL
        correction = self.guided * max(self.chains, target.least_batch / 2) * target.cost
        proposal = target.cost + self.proposer.cost
        return self.leapfrogs * leapfrog + correction, self.chains * proposal + _JUMP

    def _glide(self, target: Target, rng: np.random.Generator) -> Glide:
        # An occasional short step frees a chain from a place narrower than its component.
        short = (rng.uniform(size=self.chains) < 0.25) & (self.depth == SHALLOW)
        step = self.step_size * rng.uniform(0.7, 1.1, self.chains) * np.where(short, 0.35, 1.0)
        if self.guided:
            moved = guided_glide(
                target, self.mixture, self.points, self.values, step, self.depth, rng
            )
        else:
            moved = glide(target, self.mixture, self.points, step, self.depth, rng)
        self.points, self.values = moved.points, moved.values
        return moved

    def _jump(
        self, target: Target, count: int, rng: np.random.Generator
    ) -> tuple[Array, Proposals]:
        proposals = self.proposer.propose(target, count * self.chains, rng)
        log_weights = self.values - self.proposer.log_density(self.points)
        visited, values = jump(proposals, self.points, self.values, log_weights, rng)
        self.points, self.values = visited[-1], values[-1]
        return visited, proposals


def _guide_holds(target: Target, proposals: Proposals, rng: np.random.Generator) -> bool:
    if target.guide is None or not np.isfinite(proposals.values).any():
        return False
    counts = np.exp(diagnostics.log_lesson_counts(proposals.log_weights))
    rows = np.unique(resample(rng, counts, 40))
    return guide_error(target, proposals.points[rows], proposals.values[rows]) < MOST_GUIDE_ERROR
