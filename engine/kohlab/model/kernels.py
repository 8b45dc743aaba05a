"""Kernels: terms of mean zero, which add, multiply and scale."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.response import Bordered, Moments, Response
from kohlab.model.scaling import InputScale, named_groups
from kohlab.model.stationary import StationaryKernel
from kohlab.model.terms import Border, Term
from kohlab.priors.joint import Unknown, columns_of, merged

__all__ = ["Kernel", "SameNames", "Stationary"]

_JITTER = 1e-10  # as a share of the variance; it lets replicates without error be factorised


class Kernel(Term):
    random = True

    def __add__(self, other: Kernel) -> Kernel:
        return _Pair(self, other, product=False)

    def __mul__(self, other: Kernel) -> Kernel:
        return _Pair(self, other, product=True)

    def scaled(self, size: Term) -> Kernel:
        """s(x) k(x, x′) s(x′), where s is the mean of `size`."""
        return self * _Outer(size)


class Stationary(Kernel):
    """Its unknowns are a length scale for each numeric input, and then any sd."""

    def __init__(
        self, shape: StationaryKernel, scale: InputScale, unknowns: Sequence[Unknown]
    ) -> None:
        self._shape, self._scale, self.unknowns = shape, scale, list(unknowns)

    def at(self, inputs: pd.DataFrame) -> Response:
        points = self._scale(inputs)[None]

        def moments(theta: Array, own: Array | None, gradient: bool) -> Moments:
            assert own is not None
            lengths, sd = self._split(own)
            matrix, pull = self._shape.within(points, lengths, sd**2, gradient)
            linalg.diagonal(matrix)[:] += _JITTER * sd[:, None] ** 2

            def pullback(_: Array, adjoint: Array | None) -> tuple[Array, Array]:
                assert adjoint is not None
                by = pull(adjoint)
                by_variance = by.variance + _JITTER * linalg.diagonal(adjoint).sum(1)
                by_own = np.column_stack([by.lengths, 2 * sd * by_variance])
                return np.zeros_like(theta), by_own[:, : own.shape[1]]

            return Moments(np.zeros(matrix.shape[:2]), matrix, pullback)

        return moments

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Border:
        points = self._scale(inputs)[None]

        def moments(theta: Array, own: Array) -> Bordered:
            lengths, sd = self._split(own)
            variance = sd**2
            border, _ = self._shape.between(points, points[:, :size], lengths, variance, False)
            jitter = _JITTER * variance[:, None]
            linalg.diagonal(border[:, :size])[:] += jitter
            variances = self._shape.alone(points, lengths, variance)[0] + jitter
            return Bordered(np.zeros_like(variances), variances, border)

        return moments

    def _split(self, own: Array) -> tuple[Array, Array]:
        count = len(self._scale.widths)
        return own[:, :count], own[:, count:].prod(1)


class SameNames(Kernel):
    """1 between points whose named inputs are the same, and else 0."""

    def __init__(self) -> None:
        self.unknowns = []

    def at(self, inputs: pd.DataFrame) -> Response:
        bordered = self.bordered_at(inputs, len(inputs))

        def moments(theta: Array, own: Array | None, gradient: bool) -> Moments:
            mean, _, matrix = bordered(theta, theta)
            return Moments(mean, matrix, lambda *_: (np.zeros_like(theta), None))

        return moments

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Border:
        groups = named_groups(inputs)
        same = (groups[:, None] == groups[:size]).astype(float)

        def moments(theta: Array, own: Array) -> Bordered:
            zero = np.zeros((len(theta), len(same)))
            return Bordered(zero, zero + 1, np.broadcast_to(same, (len(theta), *same.shape)))

        return moments


class _Outer(Kernel):
    """s(x) s(x′)."""

    def __init__(self, size: Term) -> None:
        self._size, self.unknowns = size, size.unknowns

    def extra_cost(self, count: int) -> float:
        return self._size.extra_cost(count)

    def at(self, inputs: pd.DataFrame) -> Response:
        respond = self._size.at(inputs)

        def moments(theta: Array, own: Array | None, gradient: bool) -> Moments:
            size = respond(theta, own, gradient)

            def pullback(_: Array, adjoint: Array | None) -> tuple[Array, Array | None]:
                assert adjoint is not None
                return size.pullback(2 * np.matvec(linalg.symmetric(adjoint), size.mean), None)

            matrix = size.mean[:, :, None] * size.mean[:, None]
            return Moments(np.zeros_like(size.mean), matrix, pullback)

        return moments

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Border:
        respond = self._size.at(inputs)

        def moments(theta: Array, own: Array) -> Bordered:
            sizes = respond(theta, own, False).mean
            return Bordered(0 * sizes, sizes**2, sizes[:, :, None] * sizes[:, None, :size])

        return moments


class _Pair(Kernel):
    def __init__(self, left: Kernel, right: Kernel, *, product: bool) -> None:
        self.unknowns, self._product = merged(left.unknowns, right.unknowns), product
        self._parts = [(part, columns_of(part.unknowns, self.unknowns)) for part in (left, right)]
        self._join = np.multiply if product else np.add

    def extra_cost(self, count: int) -> float:
        parts = sum(part.extra_cost(count) for part, _ in self._parts)
        return parts + linalg.seconds(elements=count**2 / 4)

    def at(self, inputs: pd.DataFrame) -> Response:
        responses = [(part.at(inputs), columns) for part, columns in self._parts]

        def moments(theta: Array, own: Array | None, gradient: bool) -> Moments:
            assert own is not None
            pair = [respond(theta, own[:, columns], gradient) for respond, columns in responses]
            matrices = [np.asarray(part.covariance) for part in pair]

            def pullback(by_mean: Array, adjoint: Array | None) -> tuple[Array, Array]:
                by_theta, by_own = np.zeros_like(theta), np.zeros_like(own)
                for part, other, (_, columns) in zip(pair, matrices[::-1], responses, strict=True):
                    by = part.pullback(by_mean, other * adjoint if self._product else adjoint)
                    by_theta += by[0]
                    by_own[:, columns] += 0.0 if by[1] is None else by[1]
                return by_theta, by_own

            return Moments(pair[0].mean, self._join(*matrices), pullback)

        return moments

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Border:
        borders = [(part.bordered_at(inputs, size), columns) for part, columns in self._parts]

        def moments(theta: Array, own: Array) -> Bordered:
            left, right = (border(theta, own[:, columns]) for border, columns in borders)
            return Bordered(*map(self._join, left, right, strict=True))

        return moments
