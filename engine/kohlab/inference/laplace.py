"""The modes, each with the normal that matches its curvature: a first look that costs nothing."""

from dataclasses import dataclass

import numpy as np

from kohlab.inference.state import Goal, Report, State
from kohlab.inference.target import Target

__all__ = ["Laplace"]


@dataclass(kw_only=True)
class Laplace(State):
    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        self.done = True

    def progress(self, goal: Goal) -> tuple[str, float]:
        return "Measuring the curvature", 1.0

    def report(self, goal: Goal) -> Report:
        return Report(self.approximate_draws(goal), self.done, centre=self.mixture.means[0])
