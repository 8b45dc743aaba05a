"""Upper and lower limits: measurements of which only the side of a value is known.

Beside a covariance, each has a latent value, drawn in turn from its truncated normal given the
measurements and the limits before it (the GHK scheme of Geweke, Hajivassiliou and Keane). The
likelihood is then a product of probabilities, and the latent scores stay nearly standard normal.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.normal import Normal
from kohlab.priors import families
from kohlab.priors.joint import Unknown

__all__ = ["Limited", "Limits", "hazard"]

_SCORE = families.normal(0, 1)


def hazard(z: Array) -> Array:
    """φ(z) / Φ(z)"""
    return np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))


class Limited(NamedTuple):
    log_probability: Array
    residuals: Array  # of all the points, with the latent values in place of the limits
    # To the gradients by the mean, by K and by the latent scores.
    pullback: Callable[[], tuple[Array, Array, Array]]


class Limits:
    def __init__(self, name: str, sides: Array, *, latent: bool) -> None:
        """`sides` [n] is 1 for an upper limit, −1 for a lower one, and else 0."""
        self.sides, self.rows = sides, np.flatnonzero(sides)
        self.unknowns = [Unknown(f"{name}.limit.{row + 1}", _SCORE) for row in self.rows] * latent
        self.measured = sides == 0

    def hidden(self, matrices: Array, diagonal: float = 0.0) -> Array:
        """A copy without the limits' rows and columns."""
        matrices = matrices * np.outer(self.measured, self.measured)
        linalg.diagonal(matrices)[..., self.rows] = diagonal
        return matrices

    def given_the_rest(self, covariance: Array, residuals: Array, scores: Array) -> Limited:
        rows, whole = self.rows, linalg.symmetric(covariance)
        normal = Normal(residuals * self.measured, self.hidden(whole, 1.0))
        shifts, explained = normal.condition(whole[:, rows] * self.measured)
        lower = np.ascontiguousarray(whole[:, rows][..., rows] - explained @ explained.mT)
        failed = ~np.isfinite(linalg.cholesky(lower))
        lower, signs = np.tril(lower), self.sides[rows]
        sds, (reach, drawn) = linalg.diagonal(lower), np.zeros((2, *shifts.shape))
        for k, sign in enumerate(signs):
            gap = residuals[:, rows[k]] - shifts[:, k] - np.vecdot(lower[:, k], drawn)
            reach[:, k] = sign * gap / sds[:, k]
            within = special.log_ndtr(scores[:, k]) + special.log_ndtr(reach[:, k])
            drawn[:, k] = sign * special.ndtri_exp(within)
        filled = residuals.copy()
        filled[:, rows] = shifts + np.matvec(lower, drawn)

        def pullback() -> tuple[Array, Array, Array]:
            (by_drawn, by_centres, by_scores), by_lower = (
                np.zeros((3, *drawn.shape)),
                np.zeros_like(lower),
            )
            for k in reversed(range(len(rows))):
                by_within = signs[k] * by_drawn[:, k] / hazard(signs[k] * drawn[:, k])
                by_scores[:, k] = by_within * hazard(scores[:, k])
                by_reach = (1 + by_within) * hazard(reach[:, k]) / sds[:, k]
                by_centres[:, k] = -signs[k] * by_reach
                by_drawn += by_centres[:, k, None] * lower[:, k]
                by_lower[:, k, :k] = by_centres[:, k, None] * drawn[:, :k]
                by_lower[:, k, k] = -by_reach * reach[:, k]
            # The limits' covariance is T K Tᵀ, and T takes out what the measurements explain.
            takes = np.eye(len(self.sides))[rows] - normal.coefficients(explained)
            halved = np.tril(lower.mT @ by_lower) * (1 - np.eye(len(rows)) / 2)
            whitened = np.linalg.solve(lower, takes)
            by_mean = np.vecmat(by_centres, takes)
            by_whole = whitened.mT @ halved @ whitened + by_mean[..., None] * normal.weights
            return by_mean, (by_whole + by_whole.mT) / 2, by_scores

        total = np.where(failed, -np.inf, special.log_ndtr(reach).sum(1))
        return Limited(total, filled, pullback)
