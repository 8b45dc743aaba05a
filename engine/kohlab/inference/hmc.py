"""Several chains that alternate NUTS with jumps, until they have converged.

Warm-up fits the mixture and the step size. Draws are kept only while the mixture is fixed, so they
are exact. If the chains then crawl or diverge often, the draws so far become more warm-up.
"""

from dataclasses import dataclass, field

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.moves import DEEP, SHALLOW, Glide, glide, guided_glide, jump
from kohlab.inference.priming import primed
from kohlab.inference.proposals import UNSCREENED, Proposals, log_proposal, propose
from kohlab.inference.state import Goal, Report, State, empty, extended
from kohlab.inference.target import Target

__all__ = ["Hmc"]

# Nominal seconds, from which the chains plan their moves.
_CALL = 6e-4  # one leapfrog step of all chains, besides its arithmetic
_JUMP = 5e-5  # one jump of all chains, likewise
_REPORT = 0.15  # the work between two reports
_LONGEST_PIECE = 0.8  # of jumps, even in a costly model
_LEAST_WORK = 0.5  # so that a cheap model gets many draws

_GLIDE_WORTH = 0.3  # independent draws for each NUTS transition
_MOST_GUIDE_ERROR = 1.0  # half of the guided transitions are then still accepted
_POOR = 0.1  # for each proposal: below this, jumps do worse than their weights promise
_MOST_ROUNDS = 16
_CLEAN_GLIDES = 5  # of every chain, to show that a smaller step has cured a divergence


@dataclass(kw_only=True)
class Hmc(State):
    chains: int = 4
    points: Array = field(default_factory=empty)  # [chains, dimension]
    values: Array = field(default_factory=empty)

    step_size: float = 0.0
    wanted_acceptance: float = 0.8
    depth: int = SHALLOW
    leapfrogs: float = 8.0  # in a NUTS transition
    guided: bool = False  # whether NUTS runs on the guide
    threshold: float = UNSCREENED
    proposal_cost: float = 0.0
    jump_worth: float = 0.0  # independent draws for each proposal

    primed: bool = False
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
    share_done: float = 0.0

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        if not self.points.size:
            self._start(target, goal, rng)
        elif self.warming:
            self._warm_up(target, goal, rng)
        else:
            self._sample(target, rng)
            if self.work >= 1.1 * self.checked_work:
                self._check(goal, rng)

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

    def _start(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        """Chains start in different modes, so that R-hat shows it if they cannot leave them."""
        mixture = primed(self.mixture, target, goal)
        self.primed, self.mixture = mixture is not self.mixture, mixture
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
        count = int(np.ceil(2000 * effort * growth / self.chains))
        visited, proposals = self._jump(target, count, rng, tuning=True)
        whole = target.guide is not None and len(target.guide.columns) == target.dimension
        self.guided = whole and proposals.guide_error < _MOST_GUIDE_ERROR
        self.proposal_cost = proposals.cost

        # Where jumps fail, NUTS must explore, and teach the mixture.
        glide_cost, jump_cost = self._costs(target)
        glides = 6 * effort
        if self.depth == DEEP:
            glides = 30 * np.sqrt(effort)
        elif self.rounds >= 2 and self.jump_worth < _POOR:
            glides = max(glides, count * jump_cost / glide_cost)
        path, heights = self._tune_step(target, int(np.ceil(glides)), rng)
        self._improve_mixture(target, proposals, path.reshape(heights.size, -1), heights.ravel())
        self.learn(goal, rng)
        self.threshold = proposals.best_threshold(target)
        self.rounds += 1
        if self.rounds >= 3:
            # Beside useful jumps, NUTS need only move a chain off a point that they rarely leave.
            several = np.sum(self.mixture.weights > 0.01) > 1
            self.depth = SHALLOW if self._advantage(target) > 0.3 / (1 + 9 * several) else DEEP

        # Tuning goes on until it has cost a fair share of what sampling then would.
        glide_cost, jump_cost = self._costs(target)
        self.warm_work += len(path) * glide_cost + count * jump_cost
        per_draw = min(glide_cost / _GLIDE_WORTH, jump_cost / max(self.jump_worth, 1e-9))
        ahead = (400 if self.jump_worth > _POOR else 700) * per_draw / self.chains
        self.warming = self.rounds < 2 or (self.warm_work < ahead and self.rounds < _MOST_ROUNDS)
        if self.primed and self.rounds == 2 and self.jump_worth > _POOR / 2:
            self.warming = False  # a few exact points can add little to what the guide taught
        self.patience = max(self.patience, 3.0, 2 * ahead)
        shown = np.concatenate([visited[:: max(1, count // 50)], path]).swapaxes(0, 1)
        self.draws, self.diverging = extended(self.draws, shown, axis=1)[:, -250:], empty()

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

    def _improve_mixture(
        self,
        target: Target,
        proposals: Proposals,
        states: Array,
        heights: Array,
    ) -> None:
        """Proposals cannot show what they miss, but chains walk into it, and weigh much there."""
        log_weights = heights - log_proposal(target, self.mixture.defended, self.threshold, states)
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
        self.study_proposals(proposals.points, proposals.log_weights)
        self.study(states, np.full(len(states), _GLIDE_WORTH))

    def _sample(self, target: Target, rng: np.random.Generator) -> None:
        """Sweeps of one NUTS transition and many jumps. A long one takes several steps."""
        # Time goes mostly to whichever move gives independent draws more cheaply.
        glide_cost, jump_cost = self._costs(target)
        ratio = np.clip(self._advantage(target) ** 2, 0.15, np.clip(40 * self.jump_worth, 1, 4))
        jumps = max(1, int(ratio * glide_cost / jump_cost))
        thin = int(np.clip(0.4 / max(self.jump_worth, 1e-9), 1, jumps))
        piece = thin * int(np.ceil(_LONGEST_PIECE / (thin * jump_cost)))
        if not self.diverging.size:
            self.draws, self.glides, self.work = empty(), 0, 0.0
            self.checked_work, self.jumps_left = 0.0, 0

        draws, diverging, until = [], [], self.work + _REPORT
        while self.work < until:
            diverged = np.zeros(self.chains, bool)
            if not self.jumps_left:
                diverged = self._glide(target, rng).diverged
                self.clean_glides = 0 if diverged.any() else self.clean_glides + 1
                self.step_size *= 0.8 if diverged.any() else 1.0
                self.glides, self.jumps_left = self.glides + 1, jumps
                self.work += glide_cost
            count = min(piece, self.jumps_left)
            draws.append(self._jump(target, count, rng)[0][::-thin][::-1])
            diverging.append(np.zeros(draws[-1].shape[:2], bool))
            diverging[-1][0] = diverged
            self.jumps_left, self.work = self.jumps_left - count, self.work + count * jump_cost
        self.draws = extended(self.draws, np.concatenate(draws).swapaxes(0, 1), axis=1)
        self.diverging = extended(self.diverging, np.concatenate(diverging).T, axis=1)

    def _check(self, goal: Goal, rng: np.random.Generator) -> None:
        self.checked_work = self.work
        by_unknown = np.moveaxis(self.draws, 2, 0)
        mixed = diagnostics.mixing(by_unknown[: goal.watched])
        ess = min(mixed.ess_bulk.min(), mixed.ess_tail.min())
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
            self.learn(goal, rng)
            self.warming, self.share_done = True, 0.0
            if divergent:
                self.wanted_acceptance = min(0.99, (1 + self.wanted_acceptance) / 2)
            else:
                self.rounds, self.warm_work = min(self.rounds, _MOST_ROUNDS - 4), 0.0
                self.patience *= 2

    def _costs(self, target: Target) -> tuple[float, float]:
        """Of a NUTS transition and of a jump, for all chains."""
        followed = target.guide.target if target.guide and self.guided else target
        leapfrog = 2.5 * max(self.chains, followed.least_batch / 2) * followed.cost + _CALL
        correction = self.guided * max(self.chains, target.least_batch / 2) * target.cost
        return self.leapfrogs * leapfrog + correction, self.chains * self.proposal_cost + _JUMP

    def _advantage(self, target: Target) -> float:
        """How many times faster jumps give independent draws than NUTS does."""
        glide_cost, jump_cost = self._costs(target)
        return (self.jump_worth / jump_cost) / (_GLIDE_WORTH / glide_cost)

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
        self, target: Target, count: int, rng: np.random.Generator, tuning: bool = False
    ) -> tuple[Array, Proposals]:
        screen = target, self.mixture.defended, self.threshold
        proposals = propose(*screen, count * self.chains, rng, tuning=tuning)
        log_weights = self.values - log_proposal(*screen, self.points)
        visited, values = jump(proposals, self.points, self.values, log_weights, rng)
        self.points, self.values = visited[-1], values[-1]
        return visited, proposals
