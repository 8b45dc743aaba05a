"""Asymmetric errors: the likelihood of the true value is half a normal on either side."""

from dataclasses import dataclass

import numpy as np

from kohlab.arrays import Array

__all__ = ["Skew"]


@dataclass(frozen=True)
class Skew:
    """For each measurement, and 0 where its errors are symmetric."""

    low: Array
    high: Array

    def take(self, rows: np.ndarray) -> Skew:
        return Skew(self.low[rows], self.high[rows])

    @property
    def shift(self) -> Array:
        """From the measured value to the mean of that likelihood."""
        return np.sqrt(2 / np.pi) * (self.high - self.low)

    @property
    def variance(self) -> Array:
        return (1 - 2 / np.pi) * (self.high - self.low) ** 2 + self.low * self.high
