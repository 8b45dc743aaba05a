"""The distribution of noise in units of its scale: a normal, divided by a precision's root."""

import numpy as np
from scipy import special

from kohlab.arrays import Array
from kohlab.model.limits import hazard
from kohlab.priors import NormalMap, families

__all__ = ["NoiseModel", "StudentT"]


class NoiseModel:
    """The normal. Heavier tails come from a prior on each measurement's precision."""

    precision: NormalMap | None = None
    variance = 1.0

    def log_density(self, squares: Array) -> Array:
        return -0.5 * (squares + np.log(2 * np.pi))

    def weights(self, squares: Array) -> Array | float:
        """The expected precision given the noise, which is −2 d log density / d square."""
        return 1.0

    def cdf(self, noise: Array) -> Array:
        return special.ndtr(noise)

    def log_cdf(self, noise: Array) -> tuple[Array, Array]:
        """And its slope."""
        if self.precision is None:
            return special.log_ndtr(noise), hazard(noise)
        logs = np.log(self.cdf(noise))
        return logs, np.exp(self.log_density(noise**2) - logs)

    def quantile(self, level: float) -> float:
        return special.ndtri(level)

    def widenings(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Draws of what multiplies normal noise."""
        if self.precision is None:
            return np.ones(shape)
        return self.precision(rng.standard_normal(shape))[0] ** -0.5


class StudentT(NoiseModel):
    def __init__(self, noise_dof: float) -> None:
        self._dof, self.variance = noise_dof, noise_dof / (noise_dof - 2)
        self.precision = families.gamma(noise_dof / 2, noise_dof / 2)

    def log_density(self, squares: Array) -> Array:
        front = -special.betaln(self._dof / 2, 0.5) - 0.5 * np.log(self._dof)
        return front - (self._dof + 1) / 2 * np.log1p(squares / self._dof)

    def weights(self, squares: Array) -> Array:
        return (self._dof + 1) / (self._dof + squares)

    def cdf(self, noise: Array) -> Array:
        return special.stdtr(self._dof, noise)

    def quantile(self, level: float) -> float:
        return special.stdtrit(self._dof, level)
