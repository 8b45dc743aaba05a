"""The discrepancy δ: a Gaussian process over the inputs, independent across named ones."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.kernels import Kernel
from kohlab.model.profiles import profile
from kohlab.model.response import Bordered, Moments, Response
from kohlab.model.scaling import InputScale, named_groups
from kohlab.model.terms import Term
from kohlab.model.unknowns import process_unknowns
from kohlab.priors import NormalMap
from kohlab.problem.schema import Observable

__all__ = ["Discrepancy"]

_JITTER = 1e-10  # as a share of the variance; it lets replicates without error be factorised


class Discrepancy(Term):
    random = True

    def __init__(
        self,
        name: str,
        settings: Observable,
        inputs: pd.DataFrame,
        spread: float,
        priors: Mapping[str, NormalMap],
    ) -> None:
        """`inputs` are all those known, whose range sets the unit of the length scales."""
        self.scale = InputScale(inputs, names=False)
        self.kernel = Kernel(
            profile(settings.discrepancy_kernel, settings.discrepancy_nu),
            settings.discrepancy_form == "product",
            settings.discrepancy_mean,
        )
        self.unknowns = process_unknowns(name, "discrepancy", self.scale.widths, spread, priors)

    def at(self, inputs: pd.DataFrame) -> Response:
        points, together = self.scale(inputs)[None], _same_group(inputs, len(inputs))

        def moments(theta: Array, values: Array | None, gradient: bool) -> Moments:
            assert values is not None
            sd = values[:, -1]
            matrix, pull = self.kernel.within(points, values[:, :-1], sd**2, gradient)
            if together is not None:
                matrix *= together
            linalg.diagonal(matrix)[:] += _JITTER * sd[:, None] ** 2

            def pullback(_: Array, adjoint: Array | None) -> tuple[Array, Array]:
                assert adjoint is not None
                by = pull(adjoint if together is None else adjoint * together)
                by_variance = by.variance + _JITTER * linalg.diagonal(adjoint).sum(1)
                return np.zeros_like(theta), np.column_stack([by.lengths, 2 * sd * by_variance])

            return Moments(np.zeros(matrix.shape[:2]), matrix, pullback)

        return moments

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Callable[[Array, Array], Bordered]:
        points, together = self.scale(inputs)[None], _same_group(inputs, size)

        def moments(theta: Array, values: Array) -> Bordered:
            lengths, variance = values[:, :-1], values[:, -1] ** 2
            border, _ = self.kernel.between(points, points[:, :size], lengths, variance, False)
            if together is not None:
                border *= together
            jitter = _JITTER * variance[:, None]
            linalg.diagonal(border[:, :size])[:] += jitter
            variances = self.kernel.alone(points, lengths, variance)[0] + jitter
            return Bordered(np.zeros_like(variances), variances, border)

        return moments


def _same_group(inputs: pd.DataFrame, size: int) -> Array | None:
    """1 where a row has the same named inputs as one of the first `size`. None if all do."""
    groups = named_groups(inputs)
    return (groups[:, None] == groups[:size]).astype(float) if groups.any() else None
