"""What all emulators share: one or more Gaussian processes, trained once and then held."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.types import Simulations, logarithm
from kohlab.model import linalg
from kohlab.model.emulators import measured_error
from kohlab.model.emulators.logarithm import Logarithm
from kohlab.model.emulators.measured_error import ErrorCurves
from kohlab.model.emulators.recipe import Recipe
from kohlab.model.emulators.validation import Validation
from kohlab.model.process import Factor, Process
from kohlab.model.response import Bordered, Response, Source
from kohlab.model.scaling import Scale
from kohlab.model.training import leave_one_out, train
from kohlab.model.unknowns import RMS_ERROR_SCALE, error_scale
from kohlab.parallel import map_threads
from kohlab.priors.joint import JointPrior, Unknown

__all__ = ["Emulator", "State", "mean_at", "mean_cost"]

_LARGE_FACTOR, _LEAST_ROWS = 400, 48  # its size; and the rows over which its reading is spread
State = Mapping[str, np.ndarray]


class Emulator(ABC):
    """Subclasses work on the inner scale: the outputs, or their logarithm.

    `train` or `restore` makes an emulator ready. A response takes `error_unknowns`, and after them
    `unknowns` if they are inferred. With None, these are held and τ is 1.
    """

    # Set by `_lay_out`.
    process: Process
    outputs: Array  # [parts, columns, s]: each part has its own hyperparameters
    unknowns: list[Unknown]  # part by part
    warps: Array

    scores: Array  # the trained hyperparameters as normal scores, [unknowns]
    hyperparameters: Array  # and as values, [parts, lengths + 2]

    def __init__(self, simulations: Simulations, recipe: Recipe) -> None:
        self.simulations, self.recipe, self.kind = simulations, recipe, recipe.form.kind
        # Inferred hyperparameters give a covariance the tails that τ gives a held one.
        scaled = self.measured or not recipe.inferred
        self.error_unknowns = [error_scale(recipe.name)] * scaled
        self.scale = self._inner = Scale.of_spread(simulations.output)
        self._output, self._noise, self._logarithm = simulations.output, simulations.error, None
        if recipe.form.logged:
            self._output, self._noise = logarithm(simulations.output, simulations.error)
            self._inner = Scale.of_spread(self._output)
            self._logarithm = Logarithm(self._inner, self.scale, np.sign(simulations.output[0]))

    @property
    def measured(self) -> bool:
        """Whether the error's covariance is measured, or is the process's own."""
        return True

    def train(self, tick: Callable[[], None], start: State | None = None) -> None:
        """`start` is the state of a like emulator, from which the climbs then set out."""
        first = self._fit_warps(tick, start)
        self._lay_out(self.warps, tick, None)
        parts, _, size = self.outputs.shape
        unknowns = self.unknowns[: len(self.unknowns) // parts]
        starts = [first] * parts
        if start is not None:
            known = start["scores"].reshape(-1, len(unknowns))
            starts = [known[min(part, len(known) - 1)] for part in range(parts)]

        def fit(part: int) -> Array:
            return train(self.process.part(part), self.outputs[part], unknowns, tick, starts[part])

        scores = np.array(map_threads(fit, range(parts), linalg.seconds(elements=size**2)))
        self.scores, self.hyperparameters = scores.ravel(), JointPrior(unknowns)(scores)[0]

    def restore(self, saved: State) -> None:
        self.scores, self.hyperparameters = saved["scores"], saved["hyperparameters"]
        self._lay_out(saved["warps"], lambda: None, len(self.hyperparameters))

    def saved(self) -> dict[str, np.ndarray]:
        form = {key: np.array(value) for key, value in self.recipe.form._asdict().items()}
        state = {"scores": self.scores, "hyperparameters": self.hyperparameters}
        return form | state | {"warps": self.warps}

    def without(self, design_points: np.ndarray) -> Emulator:
        """One of the same form that knows nothing of the design points marked."""
        other = type(self)(self.simulations.only(~design_points), self.recipe)
        other.train(lambda: None, self.saved())
        return other

    def at(self, inputs: pd.DataFrame, *, mean_only: bool = False) -> Response:
        respond, outer = self._response(inputs, mean_only), self._logarithm
        if self.measured and not mean_only:
            respond = measured_error.with_error(respond, self._error_at(inputs))
        elif self.error_unknowns and not mean_only:
            respond = measured_error.widened(respond, self._optimism)
        if outer is None:
            return respond
        return lambda theta, own, gradient: outer.moments(respond(theta, own, gradient))

    def bordered_at(
        self, inputs: pd.DataFrame, size: int
    ) -> Callable[[Array, Array | None], Bordered]:
        """As `at`, for predictions given the first `size` inputs."""
        respond, outer = self._bordered(inputs, size), self._logarithm
        if outer is None:
            return respond
        return lambda theta, own: outer.bordered(respond(theta, own))

    @property
    def typical_scale(self) -> Array | None:
        """What a response takes, for one θ, to have τ at its root mean square."""
        return np.full((1, 1), RMS_ERROR_SCALE) if self.error_unknowns else None

    def typical_error(
        self, inputs: pd.DataFrame, theta: Array, scale: float | None = None
    ) -> Array:
        """The covariance of the error, averaged over `theta` [count, parameters], and over τ
        unless that is given as `scale`."""
        respond, own = (
            self.at(inputs),
            self.typical_scale if scale is None else np.full((1, 1), scale),
        )
        each = (np.asarray(respond(row[None], own, False).covariance)[0] for row in theta)
        return linalg.symmetric(np.asarray(sum(each))) / len(theta)

    @cached_property
    def validation(self) -> Validation:
        """Whole design points are left out: their other points would give them away."""
        errors, sds, point = self._left_out()
        simulations, predicted = self.simulations, self._output - errors
        if self._logarithm:
            with np.errstate(over="ignore"):
                sds, predicted = sds * np.exp(predicted), self._logarithm.sign * np.exp(predicted)
        return Validation(
            simulations.output, predicted, sds, simulations.error, simulations.design_point, point
        )

    def cavities(self) -> tuple[Array, Array]:
        """Of a lone process: each simulation's miss, and the process's variance there, given all
        the others. Both are in units of that simulation's own noise."""
        (misses, variances), noise = self._each_left_out(), self._noise_variances
        return misses / np.sqrt(noise), np.maximum(variances / noise - 1, 0)

    @property
    def _noise_variances(self) -> Array:
        assert self.process.noise is not None
        return self.process.noise[0]

    def _each_left_out(self) -> tuple[Array, Array]:
        errors, variances = leave_one_out(self.held)
        return errors[0, 0], variances[0]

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
        return -(-_LEAST_ROWS // self.rows(count)) if self.outputs.shape[2] > _LARGE_FACTOR else 1

    @cached_property
    def score_scale(self) -> Array:
        """A rough root of the covariance of `scores`, to precondition the integrated scheme."""
        return np.eye(len(self.scores)) * min(1.0, 2 / np.sqrt(self.outputs[0].size))

    @property
    def nugget_sd(self) -> float:
        """Of a lone process, on the inner scale."""
        return float(self.hyperparameters[0, -1] * self._inner.width)

    @property
    def _optimism(self) -> float:
        """How much larger new errors are than left-out ones, whose design points did have a say
        in the hyperparameters. It is the factor of generalised cross-validation, to first order."""
        fitted = self.hyperparameters.shape[1] + np.count_nonzero(self.warps)
        return 1 + fitted / len(self.simulations.design)

    def _factor_cost(self, inferred: bool) -> float:
        parts, columns, size = self.outputs.shape
        return (
            inferred * parts * linalg.seconds(size**3 / 3 + size**2 * columns, size**2 / 2, calls=5)
        )

    def _bordered(
        self, inputs: pd.DataFrame, size: int
    ) -> Callable[[Array, Array | None], Bordered]:
        return measured_error.bordered(self._response(inputs, False), self._error_at(inputs), size)

    @abstractmethod
    def _fit_warps(self, tick: Callable[[], None], start: State | None) -> Array | None:
        """Set `warps`, and return the hyperparameters' scores if any were found on the way."""

    @abstractmethod
    def _lay_out(self, warps: Array, tick: Callable[[], None], parts: int | None) -> None: ...

    @abstractmethod
    def _response(self, inputs: pd.DataFrame, mean_only: bool) -> Response:
        """Where the error is measured, its covariance is only the process's variance."""

    @abstractmethod
    def _error_at(self, inputs: pd.DataFrame) -> ErrorCurves: ...

    @abstractmethod
    def _left_out(self) -> tuple[Array, Array, np.ndarray | None]:
        """For each simulation: its error, the sd of that, and in a campaign its point."""

    @abstractmethod
    def coordinates(self, inputs: pd.DataFrame, theta: Array) -> Array:
        """The points [batch, rows, dimensions] at which the processes are asked."""

    @abstractmethod
    def rows(self, count: int) -> int:
        """At how many points each process is asked, for one θ at `count` inputs."""

    @abstractmethod
    def cost(self, count: int, inferred: bool) -> float: ...


def mean_cost(source: Source, count: int) -> float:
    return source.mean_cost(count) if isinstance(source, Emulator) else source.cost(count, False)


def mean_at(source: Source, inputs: pd.DataFrame) -> Response:
    """A simulator, or its emulator without the variance, which is nearly all of the cost."""
    return source.at(inputs, mean_only=True) if isinstance(source, Emulator) else source.at(inputs)
