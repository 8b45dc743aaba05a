"""A simulator replaced by its tangent, for the linear error propagation of χ²."""

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.emulators.base import mean_at
from kohlab.model.response import Moments, Response, Source

__all__ = ["Linearised", "tangent"]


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
        self._draws, self._steps = draws, 1e-3 * (draws - draws[0]).std(0)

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
