"""What all emulators share: one or more Gaussian processes, trained once and then held."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.kernels import Kernel
from kohlab.model.process import Factor, Process
from kohlab.model.response import Bordered, Response, Source
from kohlab.model.scaling import Scale
from kohlab.model.training import train
from kohlab.model.unknowns import Transform, Unknown, process_unknowns
from kohlab.parallel import map_threads
from kohlab.priors import NormalMap

__all__ = ["Emulator", "Recipe", "Validation", "mean_at"]


@dataclass(frozen=True)
class Recipe:
    """The settings that an emulator is built with."""

    name: str
    parameters: list[str]
    kernel: Kernel
    priors: Mapping[str, NormalMap]

    def unknowns(self, widths: Mapping[str, float], spread: float, part: str = "") -> list[Unknown]:
        name = self.name + part
        nugget = Unknown(f"{name}.nugget_sd", self.priors["nugget_sd"], spread)
        return [*process_unknowns(name, "emulator", widths, spread, self.priors), nugget]


@dataclass(frozen=True)
class Validation:
    """Simulations and their predictions from the others, on the fitted scale."""

    actual: Array
    predicted: Array
    sd: Array
    point: np.ndarray | None = None  # for a campaign, which of its points

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.actual - self.predicted) ** 2)))

    @property
    def relative_rmse(self) -> float:
        """With each point's errors in units of its own spread, so that none drowns the others."""
        point = np.zeros(len(self.actual), int) if self.point is None else self.point
        spread = pd.Series(self.actual).groupby(point).transform("std").to_numpy()
        varies = spread > 1e-12 * np.abs(self.actual)
        errors = (self.actual - self.predicted)[varies] / spread[varies]
        return float(np.sqrt(np.mean(errors**2))) if varies.any() else 0.0

    @property
    def coverage_90(self) -> float:
        return float(np.mean(np.abs(self.actual - self.predicted) <= 1.6448536 * self.sd))


class Emulator(ABC):
    """Subclasses set the four attributes below; `train` or `restore` then makes it ready."""

    kind: str
    scale: Scale
    process: Process
    outputs: Array  # [parts, columns, s]: each part has its own hyperparameters
    unknowns: list[Unknown]  # part by part

    scores: Array  # the trained hyperparameters as normal scores, [unknowns]
    hyperparameters: Array  # and as values, [parts, lengths + 2]

    def train(self, tick: Callable[[], None]) -> None:
        unknowns = self.unknowns[: len(self.unknowns) // len(self.outputs)]
        cost = linalg.seconds(elements=len(self.process.points) ** 2)
        fitted = map_threads(lambda z: train(self.process, z, unknowns, tick), self.outputs, cost)
        scores = np.array(fitted)
        self.restore({"scores": scores.ravel(), "hyperparameters": Transform(unknowns)(scores)[0]})

    def restore(self, saved: Mapping[str, Array]) -> None:
        self.scores, self.hyperparameters = saved["scores"], saved["hyperparameters"]

    def saved(self) -> dict[str, np.ndarray]:
        return {
            "kind": np.array(self.kind),
            "scores": self.scores,
            "hyperparameters": self.hyperparameters,
        }

    @cached_property
    def held(self) -> Factor:
        return self.process.hold(self.hyperparameters, self.outputs)

    def factor(self, hyperparameters: Array | None, gradient: bool) -> Factor:
        """The held factor, or one for each row of [batch, unknowns] and part."""
        if hyperparameters is None:
            return self.held
        rows = hyperparameters.reshape(-1, self.hyperparameters.shape[1])
        outputs = self.outputs
        if len(outputs) > 1:
            outputs = np.tile(outputs, (len(hyperparameters), 1, 1))
        factor = self.process.factor(rows, outputs, gradient)
        total = factor.log_evidence.reshape(len(hyperparameters), -1).sum(1)
        return replace(factor, log_evidence=total, pullback=factor.pullback if gradient else None)

    def mean_cost(self, count: int) -> float:
        parts, columns, size = self.outputs.shape
        entries = parts * size * self.rows(count)
        return linalg.seconds(2 * columns * (entries + parts * count), entries)

    def least_batch(self, count: int) -> int:
        """Reading a large held factor takes as long as solving some 16 rows with it."""
        return -(-48 // self.rows(count)) if self.outputs.shape[2] > 400 else 1

    @cached_property
    def score_scale(self) -> Array:
        """A rough root of the covariance of `scores`, to precondition the integrated scheme."""
        return np.eye(len(self.scores)) * min(1.0, 2 / np.sqrt(self.outputs[0].size))

    def _factor_cost(self, inferred: bool) -> float:
        parts, columns, size = self.outputs.shape
        return (
            inferred * parts * linalg.seconds(size**3 / 3 + size**2 * columns, size**2 / 2, calls=5)
        )

    @abstractmethod
    def at(self, inputs: pd.DataFrame, *, mean_only: bool = False) -> Response: ...

    @abstractmethod
    def bordered_at(
        self, inputs: pd.DataFrame, size: int
    ) -> Callable[[Array, Array | None], Bordered]:
        """As `at`, for predictions given the first `size` inputs."""

    @abstractmethod
    def coordinates(self, inputs: pd.DataFrame, theta: Array) -> Array:
        """The points [batch, rows, dimensions] at which the processes are asked."""

    @abstractmethod
    def rows(self, count: int) -> int:
        """At how many points each process is asked, for one θ at `count` inputs."""

    @abstractmethod
    def cost(self, count: int, inferred: bool) -> float: ...

    @property
    @abstractmethod
    def validation(self) -> Validation: ...


def mean_at(source: Source, inputs: pd.DataFrame) -> Response:
    """A simulator, or its emulator without the variance, which is nearly all of the cost."""
    return source.at(inputs, mean_only=True) if isinstance(source, Emulator) else source.at(inputs)
