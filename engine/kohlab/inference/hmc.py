"""Hamiltonian Monte Carlo: every kept draw ends a NUTS transition on the exact density."""

from dataclasses import dataclass, field, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.chains import NUTS_EFFICIENCY, REPORT_WORK, Chains
from kohlab.inference.moves import DEEP, DualAveraging, NutsStep, nuts_step
from kohlab.inference.state import Goal, Report, empty, extended
from kohlab.inference.target import Target

__all__ = ["Hmc"]

# Few, since warm-up has found the metric and a step near the right one, and the chains share it.
_ADAPTING_STEPS = 25
_PATIENT_ESS = 800  # chains that should have had this much, and have little, are tuned again
_INDEPENDENCE_STEPS = 4  # before each transition, which cost less than its leapfrogs


@dataclass(kw_only=True)
class Hmc(Chains):
    averaging: Array = field(default_factory=empty)  # a `DualAveraging`
    # NUTS alone crosses no valley between modes, however light, and crawls along a constraint.
    with_independence_steps: bool = False
    adapting_steps_left: int = _ADAPTING_STEPS
    energies: Array = field(default_factory=empty)  # [chains, draws]

    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        if not self.steps:
            self.with_independence_steps = len(self.mixture.weights) > 1
        if self.warming:
            super()._step(target, goal, rng)
            self.averaging, self.adapting_steps_left = empty(), _ADAPTING_STEPS
        elif self.adapting_steps_left:
            self._adapt(target, rng)
        else:
            super()._step(target, goal, rng)

    def progress(self, goal: Goal) -> tuple[str, float]:
        stage, share = super().progress(goal)
        adapting = self.adapting_steps_left and not self.warming
        return "Adapting the step size" if adapting else stage, share

    def report(self, goal: Goal) -> Report:
        report = super().report(goal)
        if not self.diverging.size:
            return report
        figures = report.figures | {"independence_steps": self.with_independence_steps}
        return replace(report, energies=self.energies, figures=figures)

    def _adapt(self, target: Target, rng: np.random.Generator) -> None:
        averaging = DualAveraging.starting(self.step_size, self.wanted_acceptance)
        if self.averaging.size:
            averaging = DualAveraging(*self.averaging)
        moved = self._transition(target, averaging, rng)
        adapted = moved.averaging
        assert adapted
        self.with_independence_steps |= bool(np.isnan(moved.acceptance).any())
        sweeps = _PATIENT_ESS / (NUTS_EFFICIENCY * self.chains) * 2**self.crawls
        self.patience = max(self.patience, sweeps * moved.leapfrogs * self._leapfrog_cost(target))
        self.averaging, self.step_size = np.array(adapted), float(np.exp(adapted.log_average_step))
        self.adapting_steps_left -= 1

    def _sample(self, target: Target, rng: np.random.Generator) -> None:
        # The same graph as in adapting, which saves tracing another. Its new step is never taken.
        frozen = DualAveraging.starting(self.step_size, self.wanted_acceptance)
        moves, until = [], self.work + REPORT_WORK
        while self.work < until:
            moves.append(moved := self._transition(target, frozen, rng))
            self.work += moved.leapfrogs * self._leapfrog_cost(target)

        def longer(kept: Array, name: str) -> Array:
            return extended(kept, np.stack([getattr(move, name) for move in moves], 1), axis=1)

        self.energies = longer(self.energies if self.nuts_steps else empty(), "energies")
        self.draws, self.diverging = (
            longer(self.draws, "points"),
            longer(self.diverging, "diverged"),
        )
        self.nuts_steps += len(moves)

    def _transition(
        self, target: Target, step: DualAveraging, rng: np.random.Generator
    ) -> NutsStep:
        if self.with_independence_steps:
            self._independence_steps(target, _INDEPENDENCE_STEPS, rng)
        metric = self.mixture if self.modes > 1 else self.mixture.merged
        moved = nuts_step(target, metric, self.points, step, DEEP, rng)
        self.points, self.values = moved.points, moved.values
        return moved
