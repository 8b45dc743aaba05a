"""Several chains that alternate NUTS with jumps, until they have converged.

Warm-up fits the mixture and the step size. Draws are kept only while both are fixed, so they are
exact. If the chains then diverge or crawl, the draws so far become more warm-up.
"""

from dataclasses import dataclass, field

import numpy as np

from kohlab.data.types import Array
from kohlab.inference import diagnostics
from kohlab.inference.moves import Glide, glide, guided_glide, jump
from kohlab.inference.proposals import UNSCREENED, Proposals, log_proposal, propose
from kohlab.inference.state import Goal, Report, State, empty, extended
from kohlab.inference.target import Target

__all__ = ["Hmc"]

_STEP_SECONDS = 0.15  # nominal work between two reports
_CALL_SECONDS = 6e-4  # what one leapfrog step of all chains costs besides its arithmetic
_JUMP_SECONDS = 5e-5  # and one jump of all chains
_GLIDE_WORTH = 0.4  # independent draws for each NUTS transition
_LEAST_WORK = 0.8  # nominal seconds of sampling, so that a cheap model gets many draws


@dataclass(kw_only=True)
class Hmc(State):
    chains: int = 4
    points: Array = field(default_factory=empty)  # [chains, dimension]
    values: Array = field(default_factory=empty)
    step_size: float = 0.0
    wanted_acceptance: float = 0.8
    leapfrogs: float = 8.0  # in a NUTS transition
    jump_acceptance: float = 0.0
    proposal_cost: float = 0.0
    threshold: float = UNSCREENED
    guided: bool = False  # whether NUTS runs on the guide

    rounds: int = 0  # of warm-up
    rounds_left: int = 6
    lessons: Array = field(default_factory=empty)  # points that the mixture learns from
    lesson_counts: Array = field(default_factory=empty)

    draws: Array = field(default_factory=empty)  # [chains, draws, dimension]
    diverging: Array = field(default_factory=empty)
    fresh: bool = True  # whether the next draws replace those held
    glides: int = 0
    work: float = 0.0  # nominal seconds behind the draws held
    checked_work: float = 0.0
    patience: float = 2.0  # the work after which slow chains are tuned again
    share_done: float = 0.0

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        if not self.points.size:
            self._start(target, rng)
        elif self.rounds_left:
            self._warm_up(target, rng)
        else:
            self._sample(target, rng)
            if self.work >= 1.12 * self.checked_work:
                self._check(goal, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        if self.rounds_left:
            return "Warming up", 0.3 * self.rounds / (self.rounds + self.rounds_left)
        return "Sampling", 0.3 + 0.7 * self.share_done

    def report(self, goal: Goal) -> Report:
        warming = self.fresh
        draws = self.draws
        if not draws.size:
            draws = self.mixture.normal_draws(np.random.default_rng(0), 50 * self.chains)
            draws = draws.reshape(self.chains, 50, -1)
        figures = {
            "divergences": 0 if warming else int(self.diverging.sum()),
            "nuts_transitions": self.glides * self.chains,
            "jump_acceptance": self.jump_acceptance,
        }
        diverging = np.zeros(draws.shape[:2], bool) if warming else self.diverging
        return Report(draws, self.done, diverging, figures=figures)

    def _start(self, target: Target, rng: np.random.Generator) -> None:
        """Chains start in different modes, so that R-hat shows it if they cannot leave them."""
        mixture = self.mixture
        modes = np.arange(self.chains) % np.sum(mixture.weights > 0.01 * mixture.weights.max())
        noise = rng.standard_normal((4, self.chains, target.dimension))
        noise[0] = 0  # the mode itself is sure to be allowed
        tries = mixture.means[modes] + np.matvec(mixture.scales[modes], noise)
        values = target.values(tries.reshape(-1, target.dimension)).reshape(4, -1)
        best = np.argmax(values + np.array([[-1e6], [0], [0], [0]]), axis=0), np.arange(self.chains)
        self.points, self.values = tries[best], values[best]
        self.step_size = 0.9 * target.dimension**-0.25
        self.patience = max(self.patience, 4000 * target.cost)

    def _warm_up(self, target: Target, rng: np.random.Generator) -> None:
        effort = float(np.clip(np.sqrt(1e-4 / target.cost), 0.06, 1.0))
        count = int(np.ceil(2000 * effort / self.chains))
        visited, proposals = self._jump(target, count, rng, tuning=True)
        acceptance = diagnostics.jump_acceptance(proposals.log_weights)
        self.threshold, self.proposal_cost = proposals.best_threshold(target), proposals.cost
        self.guided = self._guide_is_close(target, proposals)
        # Where jumps fail, the chains alone must teach the mixture.
        glides = int(np.ceil(6 * effort if acceptance > 0.05 else 30 * np.sqrt(effort)))
        path = []
        for number in range(glides):
            moved = self._glide(target, rng)
            path.append(moved.points)
            if np.isfinite(moved.acceptance).any():
                gain = 1.5 / np.sqrt(1 + self.rounds + number / 2)
                miss = np.nanmean(moved.acceptance) - self.wanted_acceptance
                self.step_size = min(self.step_size * float(np.exp(gain * miss)), 1.2)
            self.leapfrogs += 0.3 * (moved.leapfrogs - self.leapfrogs)

        counts = diagnostics.lesson_counts(proposals.log_weights) * min(1.0, acceptance / 0.05)
        lessons = np.vstack([proposals.points, *path])
        self._learn(rng, lessons, np.r_[counts, np.full(glides * self.chains, _GLIDE_WORTH)])

        settled = acceptance < 1.1 * self.jump_acceptance and acceptance > 0.25 and self.rounds >= 2
        good = acceptance > 0.5 and self.rounds >= 1
        self.rounds_left = 0 if settled or good else self.rounds_left - 1
        self.rounds, self.jump_acceptance = self.rounds + 1, acceptance
        shown = np.concatenate([visited[:: max(1, count // 50)], path]).swapaxes(0, 1)
        self.draws = extended(self.draws, shown, axis=1)[:, -250:]

    def _sample(self, target: Target, rng: np.random.Generator) -> None:
        # Time goes mostly to whichever move gives independent draws more cheaply.
        followed = target.guide.target if target.guide and self.guided else target
        batch = max(self.chains, followed.least_batch)
        glide_cost = self.leapfrogs * (2.5 * batch * followed.cost + _CALL_SECONDS)
        glide_cost += self.guided * max(self.chains, target.least_batch) * target.cost
        jump_cost = self.chains * self.proposal_cost + _JUMP_SECONDS
        advantage = (0.5 * self.jump_acceptance / jump_cost) / (_GLIDE_WORTH / glide_cost)
        jumps = max(1, int(np.clip(advantage**2, 0.15, 4.0) * glide_cost / jump_cost))
        thin = int(np.clip(np.ceil(0.7 / max(self.jump_acceptance, 1e-6)), 1, jumps))
        sweep_cost = glide_cost + jumps * jump_cost
        sweeps = int(np.ceil(_STEP_SECONDS / sweep_cost))

        draws, diverging = [], []
        for _ in range(sweeps):
            moved = self._glide(target, rng)
            visited = self._jump(target, jumps, rng)[0][::-thin][::-1]
            draws.append(visited)
            flags = np.zeros((len(visited), self.chains), bool)
            flags[0] = moved.diverged
            diverging.append(flags)
        if self.fresh:
            self.draws, self.diverging, self.fresh = np.empty(0), np.empty(0), False
            self.glides, self.work, self.checked_work = 0, 0.0, 0.0
        self.draws = extended(self.draws, np.concatenate(draws).swapaxes(0, 1), axis=1)
        self.diverging = extended(self.diverging, np.concatenate(diverging).T, axis=1)
        self.glides, self.work = self.glides + sweeps, self.work + sweeps * sweep_cost

    def _check(self, goal: Goal, rng: np.random.Generator) -> None:
        self.checked_work = self.work
        mixed = diagnostics.mixing(np.moveaxis(self.draws[..., : goal.watched], 2, 0))
        ess = min(mixed.ess_bulk.min(), mixed.ess_tail.min())
        by_r_hat = (diagnostics.MOST_R_HAT - 1) / max(mixed.r_hat.max() - 1, 1e-9)
        self.share_done = float(min(ess / goal.min_ess, by_r_hat, self.work / _LEAST_WORK, 1.0))
        divergences = self.diverging.sum()
        divergent = divergences > diagnostics.MOST_DIVERGENT * self.glides * self.chains
        if self.share_done == 1 and self.draws.shape[2] > goal.watched:
            # θ is an average over the other unknowns, so they too must have mixed somewhat.
            others = diagnostics.mixing(np.moveaxis(self.draws[..., goal.watched :], 2, 0))
            ess = min(ess, others.ess_bulk.min())
            self.share_done = float(min(ess / 100, 0.05 / max(others.r_hat.max() - 1, 1e-9), 1.0))
        self.done = self.share_done == 1 and not divergent
        crawling = self.work > self.patience and ess < 100
        if crawling or (divergent and (divergences >= 3 or self.share_done == 1)):
            if divergent:
                self.wanted_acceptance = min(0.99, (1 + self.wanted_acceptance) / 2)
                self.step_size /= 2
            lessons = self.draws[:, :: 1 + self.draws[..., 0].size // 8000].reshape(
                -1, self.points.shape[1]
            )
            worth = max(ess, _GLIDE_WORTH * self.glides * self.chains / 4)
            self._learn(rng, lessons, np.full(len(lessons), worth / len(lessons)))
            self.rounds_left, self.fresh, self.share_done = 2, True, 0.0
            self.patience *= 2 if crawling else 1

    def _learn(self, rng: np.random.Generator, points: Array, counts: Array) -> None:
        # Older lessons came from a worse mixture, and fade.
        self.lessons = extended(self.lessons, points)[-20000:]
        self.lesson_counts = extended(0.7 * self.lesson_counts, counts)[-20000:]
        self.mixture = self.mixture.refit(rng, self.lessons, self.lesson_counts)

    def _glide(self, target: Target, rng: np.random.Generator) -> Glide:
        step = self.step_size * rng.uniform(0.7, 1.1)
        if self.guided:
            moved = guided_glide(target, self.mixture, self.points, self.values, step, rng)
        else:
            moved = glide(target, self.mixture, self.points, step, rng)
        self.points, self.values = moved.points, moved.values
        return moved

    def _jump(
        self, target: Target, count: int, rng: np.random.Generator, tuning: bool = False
    ) -> tuple[Array, Proposals]:
        screen = target, self.mixture, self.threshold
        proposals = propose(*screen, count * self.chains, rng, tuning=tuning)
        log_weights = self.values - log_proposal(*screen, self.points)
        visited, values = jump(proposals, self.points, self.values, log_weights, rng)
        self.points, self.values = visited[-1], values[-1]
        return visited, proposals

    def _guide_is_close(self, target: Target, proposals: Proposals) -> bool:
        """Whether the log densities of target and guide differ by nearly a constant."""
        if target.guide is None or len(target.guide.columns) < target.dimension:
            return False
        counts = diagnostics.lesson_counts(proposals.log_weights)
        used = counts > 0
        guide = proposals.merits + self.mixture.log_proposal(proposals.points)
        gaps = proposals.values[used] - guide[used]
        close = counts.sum() > 10 and np.isfinite(gaps).all()
        return bool(close and np.cov(gaps, aweights=counts[used]) < 1.0)
