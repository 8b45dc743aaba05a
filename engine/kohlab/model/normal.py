"""The normal distribution of the observations: its density, and conditioning on them."""

import numpy as np

from kohlab.arrays import Array
from kohlab.model import linalg

__all__ = ["Normal"]


class Normal:
    """Residuals [batch, n] under lower triangles K [batch, n, n], which become their factors L."""

    def __init__(self, residuals: Array, covariance: Array) -> None:
        self.log_determinant, self._lower = linalg.cholesky(covariance), covariance
        self._whitened = linalg.solve(covariance, residuals[:, None].copy())

    def log_density(self) -> Array:
        return linalg.gaussian_log_density(self.log_determinant, self._whitened)

    def adjoints(self, power: float = 1.0) -> tuple[Array, Array]:
        """The gradients by the mean and by K, with |K| to this `power`. They use up the factor."""
        weights = self.weights
        return weights[:, 0], linalg.gaussian_adjoint(self._lower, weights, power)

    def inverse(self) -> tuple[Array, Array]:
        """α, and all of K⁻¹."""
        return self.weights[:, 0], linalg.symmetric(linalg.invert(self._lower.copy()))

    def condition(self, cross: Array) -> tuple[Array, Array]:
        """For quantities with covariances `cross` [batch, count, n] with the observations: the
        shift in their mean, and R, whose R Rᵀ their covariance loses. `cross` may become R."""
        rows = linalg.solve(self._lower, np.ascontiguousarray(cross))
        return np.vecdot(rows, self._whitened), rows

    def coefficients(self, rows: Array) -> Array:
        """From R of `condition` to cross K⁻¹."""
        return linalg.solve(self._lower, rows.copy(), transposed=True)

    def leave_out(self, rows: Array) -> tuple[Array, Array, Array, Array]:
        """Take each observation's own pull out of the quantity at its point, whose R is `rows`.

        It is a rank-one downdate of K⁻¹. Returns the changes in mean and variance, and each
        observation's miss from what the others predict, with the variance of that.
        """
        weights, (batch, size, _) = self.weights[:, 0], self._lower.shape
        columns = linalg.solve(self._lower, np.tile(np.eye(size), (batch, 1, 1)))  # of L⁻¹
        precision, pull = np.vecdot(columns, columns), (rows * columns).sum(-1)
        misses = weights / precision
        return -pull * misses, pull**2 / precision, misses, 1 / precision

    @property
    def weights(self) -> Array:
        """α = K⁻¹ residuals, [batch, 1, n]."""
        return self.coefficients(self._whitened)
