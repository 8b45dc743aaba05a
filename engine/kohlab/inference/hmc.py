"""Hamiltonian Monte Carlo: every kept draw ends a NUTS transition on the exact density.

It warms up as MCMC does, and what that learns of the posterior preconditions it.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.figures import Figures
from kohlab.inference.mcmc import REPORT_WORK, Mcmc
from kohlab.inference.moves import NutsStep
from kohlab.inference.state import Goal, Report, empty, extended
from kohlab.inference.target import Target

__all__ = ["Hmc"]

# Few, since warm-up has found the metric and a step near the right one, and the chains share it.
_ADAPTING_STEPS = 20
_EFFICIENCY = 0.6  # independent draws for each transition of half a turn, as measured
_INDEPENDENCE_STEPS = 4  # before each transition, which cost less than its leapfrogs


@dataclass(kw_only=True)
class Hmc(Mcmc):
    # NUTS alone crosses no valley between modes, however light, and crawls along a constraint.
    with_independence_steps: bool = False
    adapting_steps_left: int = _ADAPTING_STEPS
    energies: Array = field(default_factory=empty)  # [chains, draws]

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        if not self.steps:
            self.with_independence_steps = len(self.mixture.weights) > 1 or bool(self.outposts)
        if self.warming:
            self.adapting_steps_left = _ADAPTING_STEPS
        if self.warming or not self.adapting_steps_left:
            super()._step(target, goal, rng)
            return
        self.with_independence_steps |= self._transition(target, rng).walled
        self.adapting_steps_left -= 1
        if not self.adapting_steps_left:
            self._plan(target, goal, warming=False)

    def progress(self, goal: Goal) -> tuple[str, float]:
        stage, share = super().progress(goal)
        return "Adapting the step size" if self._adapting and not self.warming else stage, share

    def report(self, goal: Goal) -> Report:
        report = super().report(goal)
        if not self.diverging.size:
            return report
        figures = report.figures | Figures(independence_steps=self.with_independence_steps)
        return replace(report, energies=self.energies, figures=figures)

    def _sample(self, target: Target, rng: np.random.Generator) -> None:
        energies = self.energies if self.nuts_steps else empty()
        moves, until = [], self.work + REPORT_WORK
        while self.work < until:
            moves.append(self._transition(target, rng))
            self.work += self.leapfrogs * self._leapfrog_cost(target)

        def longer(kept: Array, name: str) -> Array:
            return extended(kept, np.stack([getattr(move, name) for move in moves], 1), axis=1)

        self.energies, self.draws = longer(energies, "energies"), longer(self.draws, "points")
        self.diverging = longer(self.diverging, "diverged")

    def _transition(self, target: Target, rng: np.random.Generator) -> NutsStep:
        if self.with_independence_steps:
            self._independence_steps(target, _INDEPENDENCE_STEPS, rng)
        return self._nuts_step(target, rng, on_surrogate=False)

    @property
    def _adapting(self) -> bool:
        return self.warming or self.adapting_steps_left > 0

    @property
    def _depth(self) -> int:
        return super()._depth if self.warming else self._needed_depth

    def _draw_cost(self, target: Target) -> float:
        return self.leapfrogs * self._leapfrog_cost(target) / _EFFICIENCY
