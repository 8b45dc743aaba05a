"""A stationary kernel and a mean, as matrices between points, each with its pullback.

Points are [batch, count, dimensions] in scaled units, and a batch of 1 serves all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.model.profiles import Profile

__all__ = ["KernelGradient", "Pullback", "StationaryKernel"]

_CACHED = 24_000  # entries that fit a core's cache beside their temporaries
# A constant or linear mean has normal coefficients of this variance, integrated out.
MEAN_VARIANCE = 4.0
# Rows of a symmetric matrix built at a time: few enough to stay in cache and skip the upper half.
_BLOCK = 48


class KernelGradient(NamedTuple):
    points: Array  # [batch, count, dimensions] of the first argument
    lengths: Array  # [batch, dimensions]
    variance: Array  # [batch]


Pullback = Callable[[Array], KernelGradient]
# From a correlation's adjoint to the gradients by its first points and, if asked, its second.
_Spread = Callable[[Array, bool], tuple[Array, Array]]


@dataclass(frozen=True)
class StationaryKernel:
    profile: Profile
    product: bool = False
    mean: str = "zero"

    def between(
        self,
        a: Array,
        b: Array,
        lengths: Array,
        variance: Array,
        gradient: bool,
        held: list[Array] | None = None,
    ) -> tuple[Array, Pullback]:
        """k(a, b), [batch, len(a), len(b)].

        With `held`, from `prepare`, the pullback gives the gradient by the points alone.
        """
        rates = self.profile.stretch / lengths[:, None, :]
        u = a * rates
        correlation, spread = self._correlate(u, held or self.prepare(b, lengths), gradient)
        scale = variance[:, None, None]
        matrix = np.multiply(correlation, scale, out=None if gradient else correlation)
        self._add_mean(matrix, a, b)

        def pullback(adjoint: Array) -> KernelGradient:
            by_u, by_v = spread(adjoint, not held)
            by_points = by_u * rates * scale
            if self.mean == "linear":
                by_points += MEAN_VARIANCE * adjoint @ b
            if held:
                return KernelGradient(by_points, np.empty(0), np.empty(0))
            by_rates = (by_u * a).sum(1) + (by_v * b).sum(1)
            by_lengths = -by_rates * rates[:, 0] / lengths * variance[:, None]
            by_variance = np.einsum("bij,bij->b", adjoint, correlation)
            return KernelGradient(by_points, by_lengths, by_variance)

        return matrix, pullback

    def prepare(self, b: Array, lengths: Array) -> list[Array]:
        """The second argument in units of the length scales, for each factor of the kernel."""
        return [
            _with_norms(v) for v in self._factors(b * (self.profile.stretch / lengths[:, None]))
        ]

    def within(
        self, a: Array, lengths: Array, variance: Array, gradient: bool
    ) -> tuple[Array, Pullback]:
        """The lower triangle of k(a, a). The pullback reads that of a symmetric adjoint."""
        count = a.shape[1]
        u = a * (self.profile.stretch / lengths[:, None, :])
        matrix = np.zeros((len(u), count, count))
        height = count if count <= 2 * _BLOCK else max(_BLOCK, _CACHED // (count * len(u)))
        blocks, prepared = [], self.prepare(a, lengths)
        for start in range(0, count, height):
            stop = min(start + height, count)
            correlation, spread = self._correlate(
                u[:, start:stop], [right[:, :stop] for right in prepared], gradient
            )
            block = matrix[:, start:stop, :stop]
            np.multiply(correlation, variance[:, None, None], out=block)
            self._add_mean(block, a[:, start:stop], a[:, :stop])
            if gradient:
                blocks.append((start, stop, correlation, spread))

        def pullback(adjoint: Array) -> KernelGradient:
            by_u, by_points, by_variance = np.zeros_like(u), np.zeros_like(u), np.zeros(len(u))
            for start, stop, correlation, spread in blocks:
                half = adjoint[:, start:stop, :stop].copy()
                half[:, :, start:] *= _lower_half(stop - start)
                by_variance += 2 * np.einsum("bij,bij->b", half, correlation)
                by_rows, by_columns = spread(half, True)
                by_u[:, start:stop] += by_rows
                by_u[:, :stop] += by_columns
                if self.mean == "linear":
                    by_points[:, start:stop] += 2 * MEAN_VARIANCE * half @ a[:, :stop]
                    by_points[:, :stop] += 2 * MEAN_VARIANCE * half.mT @ a[:, start:stop]
            by_u *= 2 * variance[:, None, None]
            by_points += by_u * (self.profile.stretch / lengths[:, None, :])
            return KernelGradient(by_points, -(by_u * u).sum(1) / lengths, by_variance)

        return matrix, pullback

    def alone(self, a: Array, lengths: Array, variance: Array) -> tuple[Array, Pullback]:
        """The diagonal of k(a, a)."""
        linear = MEAN_VARIANCE * (self.mean == "linear")
        constant = MEAN_VARIANCE * (self.mean != "zero")

        def pullback(adjoint: Array) -> KernelGradient:
            by_points = 2 * linear * adjoint[..., None] * a
            return KernelGradient(by_points, np.zeros_like(lengths), adjoint.sum(1))

        return variance[:, None] + constant + linear * (a * a).sum(-1), pullback

    def _add_mean(self, matrix: Array, a: Array, b: Array) -> None:
        if self.mean != "zero":
            matrix += MEAN_VARIANCE * (1 + a @ b.mT) if self.mean == "linear" else MEAN_VARIANCE

    def _factors(self, points: Array) -> list[Array]:
        split = self.product and points.shape[-1] > 1
        return np.split(points, points.shape[-1], axis=-1) if split else [points]

    def _correlate(self, u: Array, prepared: list[Array], gradient: bool) -> tuple[Array, _Spread]:
        axes = [
            self._radial(*pair, gradient) for pair in zip(self._factors(u), prepared, strict=True)
        ]
        if len(axes) == 1:
            return axes[0]
        correlation = np.maximum(np.prod([factor for factor, _ in axes], axis=0), 1e-100)

        def spread(adjoint: Array, both: bool) -> tuple[Array, Array]:
            weighted = adjoint * correlation
            by_u, by_v = zip(
                *(along(weighted / factor, both) for factor, along in axes), strict=True
            )
            return np.concatenate(by_u, -1), np.concatenate(by_v, -1)

        return correlation, spread

    def _radial(self, u: Array, right: Array, gradient: bool) -> tuple[Array, _Spread]:
        # With the extra columns, one matrix product gives |u|² + |v|² − 2u·v.
        left, v = _with_norms(u), right[..., :-2]
        if self.profile.rough:
            squared = np.zeros((len(u), u.shape[1], v.shape[1]))
            for axis in range(u.shape[-1]):
                squared += (u[:, :, None, axis] - v[:, None, :, axis]) ** 2
        else:
            squared = np.concatenate([-2 * u, left[..., :-3:-1]], -1) @ right.mT
            np.abs(squared, out=squared)
        correlation, slope = self.profile.shape(squared, gradient)

        def spread(adjoint: Array, both: bool) -> tuple[Array, Array]:
            assert slope is not None
            weights = adjoint * slope
            rows = weights @ right
            by_u = rows[..., :-2] - rows[..., -1:] * u
            if not both:
                return by_u, np.empty(0)
            columns = weights.mT @ left
            return by_u, columns[..., :-2] - columns[..., -1:] * v

        return correlation, spread


def _with_norms(points: Array) -> Array:
    extended = np.ones((*points.shape[:-1], points.shape[-1] + 2))
    extended[..., :-2] = points
    np.vecdot(points, points, out=extended[..., -2])
    return extended


@cache
def _lower_half(size: int) -> Array:
    return np.tri(size) - 0.5 * np.eye(size)
