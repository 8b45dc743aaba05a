"""What every method of inference has in common: a state that advances a step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from kohlab.data.types import Array
from kohlab.inference.mixture import Mixture
from kohlab.inference.target import Target

__all__ = ["Goal", "Report", "State"]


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


@dataclass(kw_only=True)
class State(ABC):
    """Plain arrays and numbers. Each step's randomness comes from the seed and the step's number,
    so a fit restored from `saved` goes on exactly as it would have."""

    mixture: Mixture
    steps: int = 0
    done: bool = False

    def advance(self, target: Target, goal: Goal) -> None:
        """One step. If the target interrupts it, the state stays as it was."""
        before = dict(vars(self))
        try:
            self._step(target, goal, np.random.default_rng([goal.seed, 1, self.steps]))
        except BaseException:
            vars(self).update(before)
            raise
        self.steps += 1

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


def empty() -> Array:
    return np.empty(0)


def extended(array: Array, more: Array, axis: int = 0) -> Array:
    return np.concatenate([array, more], axis) if array.size else more
