"""Simulators that are called directly: a formula, or a Python function."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.types import ObservableData
from kohlab.errors import FitError
from kohlab.formula import Formula
from kohlab.model import linalg
from kohlab.model.response import Moments, Response
from kohlab.model.scaling import Scale
from kohlab.model.terms import COMPLEX_STEP
from kohlab.problem.schema import Observable

__all__ = ["DirectSimulator"]

_STEP, _ROUNDING_STEP = 1e-6, 1e-10  # of central differences: of a prior's spread, and of θ
# θ [batch, parameters] to outputs [batch, n], and to their derivatives [batch, parameters, n].
_Pair = tuple[Callable[[Array], Array], Callable[[Array], Array]]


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
        size = observed.error.max() or np.abs(observed.typical()).max() or 1.0
        self.scale = Scale.of_spread(observed.typical(), fallback=float(size))
        self.failures = 0  # evaluations that gave no number
        self._settings, self._names, self._typical = settings, data.simulated, typical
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
            steps = COMPLEX_STEP * self._typical
            return np.imag(outputs(theta[:, None] + 1j * np.diag(steps))) / steps[:, None]

        return outputs, derivatives

    def _python(self, columns: Mapping[str, Array], count: int) -> _Pair:
        traced: list[_Pair | None] = []  # filled by the first call

        def call(values: Any) -> Any:
            assert self._function is not None
            # Copies, since a simulator may well write `x *= 2`.
            arguments = {name: column.copy() for name, column in columns.items()}
            return self._function(**arguments, **dict(zip(self._names, values, strict=True)))

        def checked(values: Array) -> Any:
            try:
                result = call(values)
            except (Exception, SystemExit) as error:
                where = ", ".join(f"{n} = {v}" for n, v in zip(self._names, values, strict=True))
                raise FitError(
                    f"The simulator raised {type(error).__name__} at {where}: {error}"
                ) from error
            if np.shape(result) not in ((), (count,)):
                raise FitError(
                    f"The simulator returned shape {np.shape(result)} for {count} inputs. "
                    "It must return one number for each."
                )
            if np.asarray(result).dtype.kind not in "fiub":
                raise FitError(f"The simulator must return real numbers: {result!r:.60}")
            if not traced:
                in_tensorflow = type(result).__module__.startswith("tensorflow")
                traced.append(_trace(call, values, count) if in_tensorflow else None)
            return np.broadcast_to(result, count)

        def outputs(theta: Array) -> Array:
            with self._lock:
                if traced and traced[0]:
                    return traced[0][0](theta)
                return np.array([checked(values) for values in theta], dtype=float)

        def derivatives(theta: Array) -> Array:
            if traced[0]:
                with self._lock:
                    return traced[0][1](theta)
            return _differences(
                outputs, theta, _STEP * self._typical + _ROUNDING_STEP * np.abs(theta)
            )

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


def _trace(call: Callable[[Any], Any], theta: Array, count: int) -> _Pair | None:
    """A TensorFlow simulator as graphs over a batch, or None if it only runs eagerly."""
    import tensorflow as tf

    def output(row: tf.Tensor) -> tf.Tensor:
        return tf.broadcast_to(tf.cast(call(tf.unstack(row)), tf.float64), [count])

    def jacobian(row: tf.Tensor) -> tf.Tensor:
        # The gradient of a weighted sum is linear in the weights, and its slope is the Jacobian.
        weights = tf.ones(count, tf.float64)
        (by_row,) = tf.gradients(output(row), row, weights, unconnected_gradients="zero")
        slopes = [
            tf.gradients(by, weights, unconnected_gradients="zero") for by in tf.unstack(by_row)
        ]
        return tf.concat(slopes, axis=0)

    def batched(function: Callable[[tf.Tensor], tf.Tensor]) -> Callable[[Array], Array]:
        signature = [tf.TensorSpec([None, len(theta)], tf.float64)]
        graph = tf.function(lambda rows: tf.map_fn(function, rows), signature, autograph=False)
        graph(theta[None])

        def evaluate(rows: Array) -> Array:
            try:
                return graph(rows).numpy()
            except tf.errors.OpError as error:
                raise FitError(f"The simulator raised {type(error).__name__}: {error}") from error

        return evaluate

    try:
        return batched(output), batched(jacobian)
    except Exception:  # it mixes in NumPy or branches on θ, so differences must do
        return None
