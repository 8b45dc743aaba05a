"""Carrying a campaign's outputs to inputs where it has no simulations.

Under a kernel k_x(x, x′) k_θ(θ, θ′), the Kronecker structure makes this exact: the output at a new
input is a fixed weighted sum of those at the campaign's points, plus an independent remainder.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.emulators.recipe import Recipe
from kohlab.model.emulators.warping import even_warps, warp
from kohlab.model.process import Factor, Process
from kohlab.model.scaling import InputScale, Scale
from kohlab.model.training import fit_and_hold

__all__ = ["Interpolation", "curves_meet"]

_ALIKE = 10.0  # the ratio of spreads that one scale can serve
_MOST_CURVES = 100  # that are ample to learn how smooth the curves are


def curves_meet(spreads: Array) -> bool:
    """At a few points. There the logarithm of their spread has a pole that the curves have not."""
    return bool(_ALIKE * spreads.min() < spreads.max() < _ALIKE * np.quantile(spreads, 0.25))


class Interpolation:
    def __init__(
        self, points: pd.DataFrame, scale: Scale, table: Array, recipe: Recipe, one_spread: bool
    ) -> None:
        """`table` [design points, points] holds the outputs, standardised by `scale`."""
        self._scale, self._table, self._recipe = scale, table, recipe
        self._index = {row: i for i, row in enumerate(_rows(points))}
        spreads = scale.width * table.std(0)
        self._widths = np.full(len(spreads), spreads.mean()) if one_spread else scale.width
        self._inputs = InputScale(points)
        # A grid that is spaced like a logarithm is interpolated in that logarithm.
        self._warps = even_warps(self._inputs(points))
        self._process = Process(recipe.input_kernel, self._placed(points), self._inputs.length_of)

    def __call__(self, inputs: pd.DataFrame) -> tuple[Array, Array, Array]:
        """Outputs as centre + weights × standardised outputs, and the covariance left over."""
        known = np.array([self._index.get(row, -1) for row in _rows(inputs)])
        centre, widths = self._scale.centre[known], self._scale.width[known]
        weights = np.zeros((len(inputs), len(self._index)))
        weights[np.arange(len(inputs)), known] = 1.0
        covariance = np.zeros((len(inputs), len(inputs)))
        if (new := known < 0).any():
            coordinates = self._placed(inputs[new])[None]
            (centres, log_widths), (of_centre, of_width, of_table) = self._factors
            means, centre_covariance = self._given(of_centre, coordinates)
            centre[new] = centres.restore(means[:, 0])
            means, width_covariance = self._given(of_width, coordinates)
            widths[new] = np.exp(log_widths.restore(means[:, 0]))
            weights[new], remainder = self._given(of_table, coordinates)
            weights[new] *= self._scale.width / self._widths
            remainder += log_widths.width**2 * width_covariance
            remainder *= np.outer(widths[new], widths[new])
            covariance[np.ix_(new, new)] = remainder + centres.width**2 * centre_covariance
        return centre, weights * widths[:, None], covariance

    def _placed(self, inputs: pd.DataFrame) -> Array:
        return warp(self._inputs(inputs), self._warps)[0]

    def _given(self, factor: Factor, coordinates: Array) -> tuple[Array, Array]:
        given = self._process.conditional(factor, coordinates, joint=True)
        return given.mean[0], linalg.symmetric(given.covariance[0])

    @cached_property
    def _factors(self) -> tuple[list[Scale], list[Factor]]:
        """Processes over the inputs for each point's mean, its log spread, and the rest."""
        unknowns = self._recipe.unknowns(self._inputs.widths, 1.0)
        curves = [self._scale.centre, np.log(self._widths)]
        table = self._table[:_MOST_CURVES] * self._scale.width / self._widths
        scales = [Scale.of_spread(curve, fallback=1e-9) for curve in curves]
        outputs = [scale(curve)[None] for scale, curve in zip(scales, curves, strict=True)]
        factors = [fit_and_hold(self._process, z, unknowns) for z in [*outputs, table]]
        # The mean for unit outputs is the weights themselves.
        unit = np.eye(len(self._index))[None]
        return scales, [*factors[:2], self._process.hold(factors[2].hyperparameters, unit)]


def _rows(frame: pd.DataFrame) -> list[tuple]:
    return [tuple(row) for row in frame.to_numpy(object)]
