"""What every method of inference has in common: a state that advances a step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.figures import Figures
from kohlab.inference.flow import Flow
from kohlab.inference.mixture import Mixture
from kohlab.inference.proposals import Proposals
from kohlab.inference.target import Target

__all__ = [
    "LEAST_DRAWS",
    "Goal",
    "Report",
    "State",
    "empty",
    "extended",
    "flattened",
    "taken",
]

Saved = dict[str, Any]  # arrays and numbers, by the names of their fields

LEAST_DRAWS = 4000  # of an approximation, which puts their own noise below 2% of an sd
_PARTS = {"mixture": Mixture, "outposts": Mixture, "flow": Flow}


def empty() -> Array:
    return np.empty(0)


def extended(array: Array, more: Array, axis: int = 0) -> Array:
    return np.concatenate([array, more], axis) if array.size else more


def flattened(name: str, part: Mixture | Flow | None) -> Saved:
    return {f"{name}.{f.name}": getattr(part, f.name) for f in fields(part)} if part else {}


def taken(name: str, values: Saved) -> Saved:
    """Remove and return the fields that `flattened` gave."""
    keys = [key for key in values if key.startswith(f"{name}.")]
    return {key.removeprefix(f"{name}."): values.pop(key) for key in keys}


@dataclass(frozen=True)
class Goal:
    watched: int  # the first so many coordinates must meet the goal
    min_ess: int = 400
    seed: int = 0
    # From points [count, dimension] to the quantities whose sds are wanted.
    shown: Callable[[Array], Array] = lambda points: points

    def quantities(self, points: Array) -> Array:
        """[watched, ...] for points [..., dimension]."""
        shown = self.shown(points.reshape(-1, points.shape[-1]))[:, : self.watched]
        return shown.T.reshape(self.watched, *points.shape[:-1])


@dataclass(frozen=True)
class Report:
    """The result so far."""

    draws: Array  # [chains, draws, dimension]
    converged: bool = False
    diverging: np.ndarray | None = None  # [chains, draws]
    # Where draws are no Markov chain, how many independent ones they are worth.
    effective_draws: float | None = None
    centre: Array | None = None  # the mode or the variational mean
    figures: Figures = field(default_factory=Figures)
    energies: Array | None = None  # [chains, draws] the Hamiltonian, where every draw has one
    proposals: Proposals | None = None  # from the final proposal, where it has made any

    @property
    def approximate(self) -> bool:
        """Whether the draws are of the mixture alone, which knows nothing of forbidden regions."""
        return self.diverging is None and self.effective_draws is None


@dataclass(kw_only=True)
class State(ABC):
    """Plain arrays and numbers. Each step's randomness comes from the seed and the step's number,
    so a fit restored from `saved` goes on exactly as it would have."""

    mixture: Mixture
    outposts: Mixture | None = None  # more normals for the first proposal, until that is made
    flow: Flow | None = None
    steps: int = 0
    done: bool = False
    elbos: Array = field(default_factory=empty)  # of a method that has them, step by step

    def advance(self, target: Target, goal: Goal) -> None:
        """One step. If the target interrupts it, the state stays as it was."""
        before = dict(vars(self))
        try:
            self._step(target, goal, np.random.default_rng([goal.seed, 1, self.steps]))
        except BaseException:
            vars(self).update(before)
            raise
        self.steps += 1

    def approximate_draws(self, goal: Goal) -> Array:
        """Of the mixture, as one chain."""
        return self.mixture.normal_draws(np.random.default_rng([goal.seed, 2]), LEAST_DRAWS)[None]

    def saved(self) -> Saved:
        own = {f.name: getattr(self, f.name) for f in fields(self)}
        for name in _PARTS:
            own |= flattened(name, own.pop(name))
        return own

    @classmethod
    def restore(cls, saved: Mapping[str, np.ndarray]) -> Self:
        values: Saved = {k: v.item() if v.ndim == 0 else v for k, v in saved.items()}
        for name, kind in _PARTS.items():
            if part := taken(name, values):
                values[name] = kind(**part)
        # An earlier release may have tuned more, none of which the draws depend on.
        return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})

    @abstractmethod
    def _step(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        """Replace attributes, and never change an array in place."""

    @abstractmethod
    def progress(self, goal: Goal) -> tuple[str, float]:
        """The stage, and the share of the work done as far as can be told."""

    @abstractmethod
    def report(self, goal: Goal) -> Report: ...
