"""Simulators that are called directly: a formula, or a Python function."""

import runpy
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kohlab.data.types import Array, ObservableData
from kohlab.errors import FitError, InputError
from kohlab.formula import Formula
from kohlab.model import linalg
from kohlab.model.response import Moments, Response
from kohlab.model.scaling import Scale
from kohlab.problem.schema import Observable

__all__ = ["DirectSimulator", "load_function"]

# θ [batch, parameters] to outputs [batch, n], and to their derivatives [batch, parameters, n].
_Pair = tuple[Callable[[Array], Array], Callable[[Array], Array]]


def load_function(reference: str) -> Callable[..., Any]:
    """Run the user's "model.py:function" file and return the function."""
    path, _, name = reference.rpartition(":")
    if not Path(path).is_file():
        raise InputError(f'simulator = "{reference}": there is no file {path or reference}.')
    try:
        function = runpy.run_path(path).get(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{path} defines no function {name}.")
    return function


class DirectSimulator:
    def __init__(
        self,
        settings: Observable,
        data: ObservableData,
        typical: Array,
        function: Callable[..., Any] | None,
    ) -> None:
        """`typical` is the spread of each parameter, which sets finite-difference steps."""
        observed = data.observations
        size = observed.error.max() or np.abs(observed.output).max() or 1.0
        self.scale = Scale.of_spread(observed.output, fallback=float(size))
        self.failures = 0  # evaluations that gave no number
        self._settings, self._names, self._typical = settings, data.parameters, typical
        self._function = function
        self._lock = threading.Lock()  # the user's function need not be thread-safe

    def cost(self, count: int, inferred: bool) -> float:
        return linalg.seconds(elements=4 * count) + (2e-4 if self._function else 0.0)

    def at(self, inputs: pd.DataFrame) -> Response:
        columns = {str(name): inputs[name].to_numpy() for name in inputs}
        build = self._python if self._function else self._formula
        outputs, derivatives = build(columns, len(inputs))
        logged = self._settings.transform == "log10"

        def respond(theta: Array, _: Array | None, gradient: bool) -> Moments:
            raw = outputs(theta)
            mean = self.scale(np.log10(raw) if logged else raw)
            self.failures += int((~np.isfinite(mean)).any(1).sum())

            def pullback(by_mean: Array, _: Array | None) -> tuple[Array, None]:
                by_raw = by_mean / (self.scale.width * (raw * np.log(10) if logged else 1.0))
                return np.matvec(derivatives(theta), by_raw), None

            return Moments(mean, None, pullback)

        return respond

    def _formula(self, columns: Mapping[str, Array], count: int) -> _Pair:
        formula = Formula(self._settings.formula or "", [*columns, *self._names])

        def outputs(theta: Array) -> Array:
            values = {name: theta[..., index, None] for index, name in enumerate(self._names)}
            return np.broadcast_to(formula({**columns, **values}), (*theta.shape[:-1], count))

        def derivatives(theta: Array) -> Array:
            # The complex step has no subtraction, and so is exact to rounding.
            steps = 1e-20 * self._typical
            return np.imag(outputs(theta[:, None] + 1j * np.diag(steps))) / steps[:, None]

        return outputs, derivatives

    def _python(self, columns: Mapping[str, Array], count: int) -> _Pair:
        uses_tensorflow = False

        def call(values: Any) -> Any:
            assert self._function is not None
            # Copies, since a simulator may well write `x *= 2`.
            arguments = {name: column.copy() for name, column in columns.items()}
            try:
                return self._function(**arguments, **dict(zip(self._names, values, strict=True)))
            except (Exception, SystemExit) as error:
                where = ", ".join(f"{n} = {v}" for n, v in zip(self._names, values, strict=True))
                raise FitError(
                    f"The simulator raised {type(error).__name__} at {where}: {error}"
                ) from error

        def outputs(theta: Array) -> Array:
            nonlocal uses_tensorflow
            results = np.empty((len(theta), count))
            with self._lock:
                for row, values in zip(results, theta, strict=True):
                    result = call(values)
                    uses_tensorflow = type(result).__module__.startswith("tensorflow")
                    if np.shape(result) not in ((), (count,)):
                        raise FitError(
                            f"The simulator returned shape {np.shape(result)} for {count} inputs. "
                            "It must return one number for each."
                        )
                    if np.asarray(result).dtype.kind not in "fiub":
                        raise FitError(f"The simulator must return real numbers: {result!r:.60}")
                    row[:] = result
            return results

        def derivatives(theta: Array) -> Array:
            if uses_tensorflow:
                with self._lock:
                    return np.array([_tensorflow_jacobian(call, row, count) for row in theta])
            return _differences(outputs, theta, 1e-6 * self._typical + 1e-10 * np.abs(theta))

        return outputs, derivatives


def _differences(outputs: Callable[[Array], Array], theta: Array, steps: Array) -> Array:
    """Central differences; where one side gives no number, the other side's."""
    shifts = steps[:, :, None] * np.eye(theta.shape[1])
    up, down = (
        outputs((theta[:, None] + sign * shifts).reshape(-1, theta.shape[1])).reshape(
            *theta.shape, -1
        )
        for sign in (1, -1)
    )
    rise = (up - down) / 2
    if not np.isfinite(rise).all():
        centre = outputs(theta)[:, None]
        rise = np.where(
            np.isfinite(rise), rise, np.where(np.isfinite(up), up - centre, centre - down)
        )
    return rise / steps[:, :, None]


def _tensorflow_jacobian(call: Callable[[Any], Any], theta: Array, count: int) -> Array:
    import tensorflow as tf

    values = [tf.constant(value) for value in theta]
    # The gradient of a weighted sum is linear in the weights, and its slope is the Jacobian.
    with tf.GradientTape(persistent=True) as outer:
        weights = tf.ones(count, tf.float64)
        outer.watch(weights)
        with tf.GradientTape() as inner:
            inner.watch(values)
            total = tf.reduce_sum(weights * tf.cast(call(values), tf.float64))
        gradients = inner.gradient(total, values, unconnected_gradients="zero")
    return np.array([outer.gradient(g, weights, unconnected_gradients="zero") for g in gradients])
