"""A simulator or an emulator as the experiment sees it: at each name's own parameter values, and
through a `response`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.rows import group_ids
from kohlab.data.sizes import SIMULATOR
from kohlab.data.types import Dataset, member_name
from kohlab.errors import InputError
from kohlab.formula import Formula
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator
from kohlab.model.response import Bordered, Moments, Response, Source
from kohlab.model.scaling import Scale, numeric_columns
from kohlab.model.terms import COMPLEX_STEP
from kohlab.phrases import quoted
from kohlab.priors import quantile

__all__ = ["Composed", "composed", "inner_of"]

_LN_10 = np.log(10)


def composed(dataset: Dataset, name: str, source: Source) -> Source:
    if not dataset.observables[name].per and not dataset.problem.observables[name].response:
        return source
    return (_ComposedEmulator if isinstance(source, Emulator) else Composed)(dataset, name, source)


def inner_of(source: Source) -> Source:
    return source.inner if isinstance(source, Composed) else source


class Composed:
    """An emulator's errors at different values of the parameters are taken as independent."""

    def __init__(self, dataset: Dataset, name: str, inner: Any) -> None:
        settings, data = dataset.problem.observables[name], dataset.observables[name]
        self.inner, self.scale, self._data = inner, inner.scale, data
        self._logged, self._formula = settings.transform == "log10", None
        inputs = data.observations.inputs
        self._inner_inputs = list(data.simulations.inputs if data.simulations else settings.inputs)
        if settings.response:
            names = [*numeric_columns(inputs), *dataset.problem.parameters, SIMULATOR]
            self._formula = Formula(settings.response, names)
        if settings.response and data.simulations:  # it may change the unit, which δ's prior has
            given = (dataset.parameters[name] for name in data.parameters)
            theta = np.array(
                [[quantile(p, 0.5) if p.prior else p.fixed or 1.0 for p in given]], float
            )
            ends = self._measured(inputs, theta, np.array([[-1.0], [1.0]]))[0]
            low, high = self.scale.restore(ends)
            width = np.sqrt(np.nanmean((high - low) ** 2)) / 2
            if width > 0:
                self.scale = Scale(np.nanmean(high + low) / 2, width)

    def cost(self, count: int, inferred: bool) -> float:
        return self.inner.cost(count, inferred) + linalg.seconds(elements=4 * count)

    def at(self, inputs: pd.DataFrame, **options: bool) -> Response:
        respond = self._by_name(inputs, options)
        if not self._formula:
            return respond
        measure = self._response(inputs)

        def moments(theta: Array, own: Array | None, gradient: bool) -> Moments:
            inner = respond(theta, own, gradient)
            mean, slopes, pull = measure(theta, inner.mean)
            outer = None if inner.covariance is None else slopes[..., None] * slopes[:, None]

            def pullback(by_mean: Array, adjoint: Array | None) -> tuple[Array, Array | None]:
                by_slopes = np.zeros_like(mean)
                if adjoint is not None and outer is not None and inner.covariance is not None:
                    by_slopes = 2 * np.matvec(linalg.symmetric(adjoint * inner.covariance), slopes)
                    adjoint = adjoint * outer
                by_theta, by_simulated = pull(by_mean, by_slopes)
                through, by_own = inner.pullback(by_simulated, adjoint)
                return by_theta + through, by_own

            covariance = None if outer is None else outer * inner.covariance
            return Moments(mean, covariance, pullback, inner.log_evidence)

        return moments

    def measured(self, inputs: pd.DataFrame, theta: Array, simulated: Array) -> tuple[Array, Array]:
        """Of a simulation at one θ, on the fitted scale: what would be measured, and its slope."""
        mean, slopes, _ = self._measured(inputs, theta[None], self.inner.scale(simulated)[None])
        return self.scale.restore(mean[0]), slopes[0] * self.scale.width / self.inner.scale.width

    def _measured(self, inputs: pd.DataFrame, theta: Array, simulated: Array) -> tuple[Any, ...]:
        if not self._formula:
            return simulated, np.ones_like(simulated), None
        return self._response(inputs)(theta, simulated)

    def _columns(self, name: str, inputs: pd.DataFrame) -> np.ndarray:
        """For each row, the column of θ that holds a parameter."""
        names = pd.Series(name, inputs.index)
        if column := self._data.per.get(name):
            names = inputs[column].map(lambda value: member_name(name, value))
        columns = pd.Index(self._data.parameters).get_indexer(names)
        if (columns < 0).any():
            unknown = inputs[column].iloc[columns.argmin()]
            raise InputError(
                f"{name} has no value for the {column} {quoted(unknown)}, which was not fitted."
            )
        return columns

    def _groups(self, inputs: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """Rows that share the simulator's parameters, and the columns of those in θ."""
        table = pd.DataFrame(
            {n: self._columns(n, inputs) for n in self._data.simulated}, range(len(inputs))
        )
        groups, first = group_ids(table)
        return [
            (np.flatnonzero(groups == g), table.to_numpy(int)[row]) for g, row in enumerate(first)
        ]

    def _by_name(self, inputs: pd.DataFrame, options: Mapping[str, bool]) -> Response:
        groups, points = self._groups(inputs), inputs[self._inner_inputs]
        responses = [
            self.inner.at(points.iloc[rows].reset_index(drop=True), **options) for rows, _ in groups
        ]

        def moments(theta: Array, own: Array | None, gradient: bool) -> Moments:
            pairs = zip(responses, groups, strict=True)
            parts = [respond(theta[:, columns], own, gradient) for respond, (_, columns) in pairs]
            mean, covariance = np.empty((len(theta), len(inputs))), None
            if parts[0].covariance is not None:
                covariance = np.zeros((*mean.shape, len(inputs)))
            for part, (rows, _) in zip(parts, groups, strict=True):
                mean[:, rows] = part.mean
                if covariance is not None:
                    covariance[:, rows[:, None], rows] = part.covariance

            def pullback(by_mean: Array, adjoint: Array | None) -> tuple[Array, Array | None]:
                by_theta, by_owns = np.zeros_like(theta), []
                for part, (rows, columns) in zip(parts, groups, strict=True):
                    block = (
                        None
                        if adjoint is None
                        else np.ascontiguousarray(adjoint[:, rows[:, None], rows])
                    )
                    by_parameters, by_own = part.pullback(by_mean[:, rows], block)
                    by_theta[:, columns] += by_parameters
                    by_owns += [] if by_own is None else [by_own]
                if len(parts) > 1 and np.any(parts[0].log_evidence):  # each gave its gradient too
                    again = responses[0](theta[:, groups[0][1]], own, True)
                    nothing = np.zeros_like(again.mean), np.zeros_like(again.covariance)
                    by_owns.append((1 - len(parts)) * again.pullback(*nothing)[1])
                return by_theta, np.sum(by_owns, 0) if by_owns else None

            return Moments(mean, covariance, pullback, parts[0].log_evidence)

        return moments

    def _response(self, inputs: pd.DataFrame) -> Callable[[Array, Array], tuple[Any, ...]]:
        """From θ and the standardised simulator to the same of a × simulator + b, the slope of one
        by the other, and the pullback of both."""
        formula, inner, logged = self._formula, self.inner.scale, self._logged
        assert formula
        numbers = {name: inputs[name].to_numpy() for name in numeric_columns(inputs)}
        names = [name for name in formula.variables if name not in (*numbers, SIMULATOR)]
        columns = {name: self._columns(name, inputs) for name in names}
        unit = 10**inner.centre if logged else np.abs(inner.centre) + inner.width

        def linear(values: Mapping[str, Array]) -> tuple[Array, Array]:
            b, at_unit = (formula({**numbers, **values, SIMULATOR: at}) for at in (0.0, unit))
            return (at_unit - b) / unit, b

        def measure(theta: Array, simulated: Array) -> tuple[Any, ...]:
            values = {name: theta[:, own] for name, own in columns.items()}
            (a, b), f = linear(values), inner.restore(simulated)
            f, ratio = 10**f if logged else f, inner.width / self.scale.width
            y = (a * f + b) * np.ones(len(inputs))
            share = (a * f / y if logged else a) * np.ones_like(y)

            def pullback(by_mean: Array, by_slopes: Array) -> tuple[Array, Array]:
                by_y, by_share, by_theta = by_mean / self.scale.width, by_slopes * ratio, 0 * theta
                by_a, by_b, by_simulated = by_y * f + by_share, by_y, by_mean * share * ratio
                if logged:
                    by_a = (by_y / _LN_10 + by_share * (1 - share)) * f / y
                    by_b = (by_y / _LN_10 - by_share * share) / y
                    by_simulated += by_share * share * (1 - share) * _LN_10 * inner.width
                for name, own in columns.items():
                    step = COMPLEX_STEP * (np.abs(values[name]) + COMPLEX_STEP)
                    rise_a, rise_b = (
                        np.imag(linear(values | {name: values[name] + 1j * step})) / step
                    )
                    np.add.at(by_theta.T, own, (by_a * rise_a + by_b * rise_b).T)
                return by_theta, by_simulated

            return self.scale(np.log10(y) if logged else y), share * ratio, pullback

        return measure


@Emulator.register
class _ComposedEmulator(Composed):
    """In all that does not take θ, it is the emulator itself."""

    typical_error = Emulator.typical_error

    def __getattr__(self, name: str) -> Any:
        if name == "inner":  # while it is being copied
            raise AttributeError(name)
        return getattr(self.inner, name)

    def bordered_at(
        self, inputs: pd.DataFrame, size: int
    ) -> Callable[[Array, Array | None], Bordered]:
        groups, points = self._groups(inputs), inputs[self._inner_inputs]
        borders = [
            self.inner.bordered_at(
                points.iloc[rows].reset_index(drop=True), max(1, (rows < size).sum())
            )
            for rows, _ in groups
        ]

        def moments(theta: Array, own: Array | None) -> Bordered:
            mean, variances = np.empty((2, len(theta), len(inputs)))
            border = np.zeros((*mean.shape, size))
            for bordered, (rows, columns) in zip(borders, groups, strict=True):
                mean[:, rows], variances[:, rows], block = bordered(theta[:, columns], own)
                border[:, rows[:, None], rows[rows < size]] = block[..., : (rows < size).sum()]
            mean, slopes, _ = self._measured(inputs, theta, mean)
            return Bordered(
                mean, slopes**2 * variances, slopes[..., None] * border * slopes[:, None, :size]
            )

        return moments
