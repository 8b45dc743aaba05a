"""Keeping an emulator's error from drawing θ toward the design points.

The likelihood's ln |K(θ)| rewards θ wherever the emulator is sure of itself, by half a unit for
every direction in which its error exceeds the data's. That is right only if the error's size is
known to a few per cent, and it never is. So part of the determinant is taken with the emulator's
error held at its size near the fit. The misses are still weighed by K(θ) itself. With all of it
held, this would be the continuously updated estimator of Hansen, Heaton and Yaron (1996).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.model import linalg

__all__ = ["ANCHORED_SHARE", "Anchor"]

# At 0, closure tests cover too little. At 1, θ drifts to where the emulator knows least.
ANCHORED_SHARE = 0.6


class Anchored(NamedTuple):
    log_determinant: Array
    # The gradients of its part in the log density, by the rest of K and by τ.
    pullback: Callable[[], tuple[Array, Array]]

    def mixed_with(self, log_determinant: Array) -> Array:
        return (1 - ANCHORED_SHARE) * log_determinant + ANCHORED_SHARE * self.log_determinant


@dataclass(frozen=True)
class Anchor:
    """The held error is τ² shape + floor."""

    shape: Array
    floor: Array

    def __call__(self, rest: Array, scale: Array) -> Anchored:
        """`rest` [batch, n, n] is K without the emulator's error, and `scale` is τ [batch, 1]."""
        factor = scale[..., None] ** 2 * self.shape
        factor += self.floor
        factor += rest

        def pullback() -> tuple[Array, Array]:
            adjoint = -ANCHORED_SHARE / 2 * linalg.invert(factor)
            return adjoint, 2 * scale * np.tensordot(linalg.symmetric(adjoint), self.shape)[:, None]

        return Anchored(linalg.cholesky(factor), pullback)
