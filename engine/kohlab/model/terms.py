"""An observable is a sum of terms. The first is its simulator, or the emulator of that."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model.emulators.base import Emulator
from kohlab.model.linearised import LinearisedEmulator
from kohlab.model.response import Bordered, Response, Source
from kohlab.model.unknowns import Unknown

__all__ = ["SimulatorTerm", "Term"]


class Term(ABC):
    """A Gaussian process over the inputs, in standardised units, given θ and its own unknowns."""

    unknowns: list[Unknown]
    random: bool  # whether it has a covariance

    @abstractmethod
    def at(self, inputs: pd.DataFrame) -> Response: ...

    @abstractmethod
    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Callable[[Array, Array], Bordered]:
        """As `at`, for predictions given the first `size` inputs."""


class SimulatorTerm(Term):
    def __init__(self, source: Source, *, random: bool, inferred: bool) -> None:
        """`random` counts an emulator's error, and `inferred` frees its hyperparameters."""
        self.source, self.random, self.unknowns = source, random, []
        if isinstance(source, Emulator):
            self.unknowns = source.error_unknowns * random + source.unknowns * inferred

    def at(self, inputs: pd.DataFrame) -> Response:
        if isinstance(self.source, Emulator | LinearisedEmulator):
            respond = self.source.at(inputs, mean_only=not self.random)
        else:
            respond = self.source.at(inputs)
        return lambda theta, own, gradient: respond(theta, own if self.unknowns else None, gradient)

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Callable[[Array, Array], Bordered]:
        if self.random and isinstance(self.source, Emulator | LinearisedEmulator):
            bordered = self.source.bordered_at(inputs, size)
            return lambda theta, own: bordered(theta, own if self.unknowns else None)
        respond = self.at(inputs)

        def exact(theta: Array, own: Array) -> Bordered:
            mean = respond(theta, own, False).mean
            return Bordered(mean, np.zeros_like(mean), np.zeros((*mean.shape, 0)))

        return exact
