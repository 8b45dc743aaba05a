"""A simulator replaced by its tangent, for the linear error propagation of χ²."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator, mean_at
from kohlab.model.response import Bordered, Moments, Response, Source

__all__ = ["Linearised", "LinearisedEmulator", "linearised", "tangent"]

_STEP = 1e-3  # of an sd, for a tangent that an emulator's rounding does not spoil


def tangent(respond: Response, theta: Array, steps: Array) -> tuple[Array, Array]:
    """The mean at θ, and its Jacobian [parameters, n] by central differences. A step may be 0."""
    shifts = np.diag(steps)
    means = respond(np.vstack([theta, theta + shifts, theta - shifts]), None, False).mean
    up, down = np.split(means[1:], 2)
    # At the edge of a simulator's domain, one side must do.
    up, down = (np.where(np.isfinite(a), a, 2 * means[0] - b) for a, b in ((up, down), (down, up)))
    return means[0], (up - down) / np.where(steps > 0, 2 * steps, 1.0)[:, None]


class Linearised:
    def __init__(self, source: Source, draws: Array) -> None:
        """The tangent is taken at the mean of `draws` [draws, parameters]."""
        self.scale, self._source = source.scale, source
        self._centre = np.where(np.ptp(draws, axis=0) > 0, draws.mean(0), draws[0])
        self._draws, self._steps = draws, _STEP * (draws - draws[0]).std(0)

    def matched(self, some: Array) -> Array:
        """Some of the draws, moved so as to have exactly the mean and covariance of them all."""
        varies = self._steps > 0
        if not varies.sum() < len(some) < len(self._draws):
            return some
        axes = np.linalg.qr(some[:, varies] - some[:, varies].mean(0))[0]
        root = np.linalg.qr(self._draws[:, varies] - self._centre[varies])[1]
        moved = some.copy()
        moved[:, varies] = self._centre[varies] + axes @ root * np.sqrt(
            len(some) / len(self._draws)
        )
        return moved

    def at(self, inputs: pd.DataFrame) -> Response:
        mean, jacobian = tangent(mean_at(self._source, inputs), self._centre, self._steps)
        return lambda theta, _, __: Moments(
            mean + (theta - self._centre) @ jacobian,
            None,
            lambda by_mean, _: (by_mean @ jacobian.T, None),
        )

    def cost(self, count: int, inferred: bool) -> float:
        return linalg.seconds(2 * count * len(self._centre))


class LinearisedEmulator(Linearised):
    """Its error is the emulator's at the centre, as in the weights of χ²."""

    def __init__(self, emulator: Emulator, draws: Array) -> None:
        super().__init__(emulator, draws)
        self._emulator = emulator

    def at(self, inputs: pd.DataFrame, *, mean_only: bool = False) -> Response:
        respond = super().at(inputs)
        if mean_only:
            return respond
        error = self._emulator.typical_error(inputs, self._centre[None])
        return lambda theta, _, gradient: replace(
            respond(theta, None, gradient), covariance=np.tile(error, (len(theta), 1, 1))
        )

    def bordered_at(
        self, inputs: pd.DataFrame, size: int
    ) -> Callable[[Array, Array | None], Bordered]:
        respond, emulator = super().at(inputs), self._emulator
        _, variances, border = emulator.bordered_at(inputs, size)(
            self._centre[None], emulator.typical_scale
        )
        return lambda theta, _: Bordered(
            respond(theta, None, False).mean,
            np.repeat(variances, len(theta), 0),
            np.repeat(border, len(theta), 0),
        )


def linearised(source: Source, draws: Array) -> Linearised:
    if isinstance(source, Emulator):
        return LinearisedEmulator(source, draws)
    return Linearised(source, draws)
