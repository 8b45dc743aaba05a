"""What every method of inference has in common: a state that advances a step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.diagnostics import lesson_counts
from kohlab.inference.mixture import Mixture, resample, softmax
from kohlab.inference.target import Target

__all__ = ["Goal", "Report", "State"]

_TAILS = 0.15  # for one normal coordinate, a third of the lessons then go to its tails


def empty() -> Array:
    return np.empty(0)


def extended(array: Array, more: Array, axis: int = 0) -> Array:
    return np.concatenate([array, more], axis) if array.size else more


@dataclass(frozen=True)
class Goal:
    watched: int  # the first so many coordinates must meet the goal
    min_ess: int = 400
    seed: int = 0


@dataclass(frozen=True)
class Report:
    """The result so far."""

    draws: Array  # [chains, draws, dimension]
    converged: bool = False
    diverging: np.ndarray | None = None  # [chains, draws]
    # Where draws are no Markov chain, how many independent ones they are worth.
    effective_draws: float | None = None
    centre: Array | None = None  # the mode or the variational mean
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def approximate(self) -> bool:
        """Whether the draws are of the mixture alone, which knows nothing of forbidden regions."""
        return self.diverging is None and self.effective_draws is None


@dataclass(kw_only=True)
class State(ABC):
    """Plain arrays and numbers. Each step's randomness comes from the seed and the step's number,
    so a fit restored from `saved` goes on exactly as it would have."""

    mixture: Mixture
    steps: int = 0
    done: bool = False
    # Points that the mixture learns from, and how many independent draws each is worth.
    lessons: Array = field(default_factory=empty)
    lesson_counts: Array = field(default_factory=empty)

    def advance(self, target: Target, goal: Goal) -> None:
        """One step. If the target interrupts it, the state stays as it was."""
        before = dict(vars(self))
        try:
            self._step(target, goal, np.random.default_rng([goal.seed, 1, self.steps]))
        except BaseException:
            vars(self).update(before)
            raise
        self.steps += 1

    @property
    def can_reach(self) -> bool:
        """Whether a new component could be learnt. In many dimensions one point says too little."""
        return bool(self.lesson_counts.sum() > max(30, self.mixture.dimension**2 / 3))

    def study(self, points: Array, counts: Array) -> None:
        self.lessons = extended(self.lessons, points)
        self.lesson_counts = extended(self.lesson_counts, counts)

    def study_proposals(self, points: Array, log_weights: Array) -> None:
        """Lessons are clipped, so a point of outstanding weight gets a component of its own."""
        self.study(points, lesson_counts(log_weights))
        if np.isfinite(log_weights).any() and self.can_reach:
            weights = softmax(log_weights)
            for row in np.argsort(-weights)[:2]:
                if weights[row] > max(0.03, 40 / len(weights)):
                    self.mixture = self.mixture.reaching(points[row], min(weights[row], 0.1))

    def learn(self, goal: Goal, rng: np.random.Generator) -> None:
        """Refit the mixture. Lessons then fade, since later ones come from a better mixture.

        A variance is decided in the tails, so those of the watched coordinates count for more.
        """
        total = self.lesson_counts.sum()
        if total < 2:
            return
        offsets = self.lessons[:, : goal.watched]
        offsets = offsets - np.average(offsets, axis=0, weights=self.lesson_counts)
        squares = offsets**2 / (np.average(offsets**2, axis=0, weights=self.lesson_counts) + 1e-300)
        emphasis = 1 + _TAILS * np.clip(squares, 0, 16).max(1) ** 2
        emphasis /= np.average(emphasis, weights=self.lesson_counts)
        count = int(np.clip(4 * total, 500, 8000))
        chosen = resample(rng, emphasis * self.lesson_counts, count)
        rows, repeats = np.unique(chosen, return_counts=True)
        self.lessons, counts = self.lessons[rows], repeats * total / count
        self.mixture = self.mixture.refit(rng, self.lessons, counts)
        self.lesson_counts = 0.75 * counts / emphasis[rows]

    def saved(self) -> dict[str, Any]:
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "mixture"}
        return own | {f.name: getattr(self.mixture, f.name) for f in fields(Mixture)}

    @classmethod
    def restore(cls, saved: Mapping[str, np.ndarray]) -> Self:
        values: dict[str, Any] = {k: v.item() if v.ndim == 0 else v for k, v in saved.items()}
        return cls(mixture=Mixture(*(values.pop(f.name) for f in fields(Mixture))), **values)

    @abstractmethod
    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        """Replace attributes, and never change an array in place."""

    @abstractmethod
    def progress(self, goal: Goal) -> tuple[str, float]:
        """The stage, and the share of the work done as far as can be told."""

    @abstractmethod
    def report(self, goal: Goal) -> Report: ...
