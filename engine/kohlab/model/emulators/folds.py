"""Leaving whole design points out of one process over inputs and parameters.

This is for design points that were each run at several inputs, if not at the same ones. A process
that knows a design point at one input all but knows it at the next, so leaving out single
simulations would flatter it, and its own covariance would draw θ toward the design points.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.model.emulators.measured_error import Spectrum, folds_of, spectrum
from kohlab.model.process import Factor, Process
from kohlab.parallel import map_threads

__all__ = ["Folds"]

_FOLDS = 8  # each costs a factorisation
_MOST_MEASURED = 200  # design points on which the error's covariance is measured
_PIECE = 1000  # points asked at a time


class Folds:
    """Everything is in the process's own coordinates, the inputs' coming first."""

    def __init__(
        self,
        given: Callable[[np.ndarray], tuple[Process, Factor]],
        points: Array,
        design_point: np.ndarray,
        anchors: Array,
    ) -> None:
        """`given` conditions on the simulations marked. v(θ) is the mean variance at `anchors`."""
        self._design = points[np.unique(design_point, return_index=True)[1], anchors.shape[1] :]
        self.means, self.variances = np.empty((2, len(points)))
        self.sizes = np.empty(len(self._design))

        def leave_out(fold: np.ndarray) -> tuple[np.ndarray, Process, Factor]:
            held = np.isin(design_point, fold)
            process, factor = given(~held)
            self.means[held], self.variances[held] = _moments(process, factor, points[held])
            variances = _moments(process, factor, self._grid(anchors, fold))[1]
            self.sizes[fold] = variances.reshape(len(fold), -1).mean(1)
            measured = fold[: _MOST_MEASURED // _FOLDS]
            return measured, process, replace(factor, lower=np.empty(0))

        self._folds = map_threads(leave_out, folds_of(len(self._design), _FOLDS))
        self.measured = np.concatenate([fold for fold, _, _ in self._folds])

    def errors(self, process: Process, factor: Factor, inputs: Array) -> Array:
        """[measured design points, inputs], each over its √v. The whole process stands in for the
        simulator, which it follows closely at a design point."""
        rows = []
        for fold, other, without in self._folds:
            for number in fold:
                at = self._grid(inputs, number[None])[None]
                gap = process.mean(factor, at, False).mean - other.mean(without, at, False).mean
                rows.append(gap.ravel() / np.sqrt(self.sizes[number]))
        return np.array(rows)

    @staticmethod
    def spectrum(errors: Array) -> Spectrum:
        splits = ((np.delete(errors, fold, 0), errors[fold]) for fold in folds_of(len(errors)))
        return spectrum(errors, splits)

    def _grid(self, inputs: Array, design_points: np.ndarray) -> Array:
        theta = np.repeat(self._design[design_points], len(inputs), 0)
        return np.hstack([np.tile(inputs, (len(design_points), 1)), theta])


def _moments(process: Process, factor: Factor, points: Array) -> tuple[Array, Array]:
    pieces = (points[None, start : start + _PIECE] for start in range(0, len(points), _PIECE))
    given = [
        (c.mean, c.covariance)
        for c in (process.conditional(factor, p, joint=False) for p in pieces)
    ]
    means, variances = (
        np.concatenate([a.ravel() for a in arrays]) for arrays in zip(*given, strict=True)
    )
    return means, np.maximum(variances, 1e-30)
