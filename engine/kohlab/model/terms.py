"""An observable is a sum of terms. The first is its simulator, or the emulator of that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model.emulators.base import Emulator
from kohlab.model.linearised import LinearisedEmulator
from kohlab.model.response import Bordered, Moments, Response, Source
from kohlab.priors.joint import Unknown

__all__ = ["COMPLEX_STEP", "Border", "Curve", "Linear", "SimulatorTerm", "Term"]

Border = Callable[[Array, Array], Bordered]  # of θ and a term's own unknowns

COMPLEX_STEP = 1e-20  # it has no subtraction, and so is exact to rounding


class Term(ABC):
    """A Gaussian process over the inputs, in standardised units, given θ and its own unknowns."""

    unknowns: list[Unknown]
    random = False  # whether it has a covariance

    @abstractmethod
    def at(self, inputs: pd.DataFrame) -> Response: ...

    def extra_cost(self, count: int) -> float:
        """Nominal seconds at `count` inputs, beyond those of a stationary kernel."""
        return 0.0

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Border:
        """As `at`, for predictions given the first `size` inputs. This serves unless `random`."""
        respond = self.at(inputs)

        def exact(theta: Array, own: Array) -> Bordered:
            mean = respond(theta, own, False).mean
            return Bordered(mean, np.zeros_like(mean), np.zeros((*mean.shape, 0)))

        return exact


class Curve(Term):
    """A known function of the inputs, θ [batch, parameters] and its own unknowns, [batch, n].

    It is differentiated by the complex step.
    """

    def __init__(
        self,
        function: Callable[[pd.DataFrame, Array, Array], Array | float],
        unknowns: Sequence[Unknown] = (),
    ) -> None:
        self._function, self.unknowns = function, list(unknowns)

    def at(self, inputs: pd.DataFrame) -> Response:
        def respond(theta: Array, own: Array | None, gradient: bool) -> Moments:
            both, split = theta if own is None else np.hstack([theta, own]), theta.shape[1]

            def curve(at: Array) -> Array:
                values = self._function(inputs, at[:, :split], at[:, split:])
                return np.broadcast_to(values, (len(at), len(inputs)))

            def pullback(by_mean: Array, _: Array | None) -> tuple[Array, Array]:
                steps = 1j * COMPLEX_STEP * np.eye(both.shape[1])
                rises = [np.vecdot(np.imag(curve(both + step)), by_mean) for step in steps]
                by_both = np.reshape(rises, both.T.shape).T / COMPLEX_STEP
                return by_both[:, :split], by_both[:, split:]

            return Moments(curve(both), None, pullback)

        return respond


class Linear(Term):
    """Its unknowns times a basis [unknowns, n] that depends on the inputs."""

    def __init__(self, basis: Callable[[pd.DataFrame], Array], unknowns: Sequence[Unknown]) -> None:
        self._basis, self.unknowns = basis, list(unknowns)

    def at(self, inputs: pd.DataFrame) -> Response:
        basis = self._basis(inputs)
        return lambda theta, own, _: Moments(
            np.asarray(own) @ basis, None, lambda by_mean, _: (0 * theta, by_mean @ basis.T)
        )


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

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Border:
        if self.random and isinstance(self.source, Emulator | LinearisedEmulator):
            bordered = self.source.bordered_at(inputs, size)
            return lambda theta, own: bordered(theta, own if self.unknowns else None)
        return super().bordered_at(inputs, size)
