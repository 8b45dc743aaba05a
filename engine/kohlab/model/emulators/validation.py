"""Simulations beside their predictions by an emulator that has not seen them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kohlab.arrays import Array

__all__ = ["Validation"]

# Simulations whose noise is below this share of the spread all count alike in a comparison.
_PRECISE = 0.01


@dataclass(frozen=True)
class Validation:
    """On the fitted scale, one entry for each simulation."""

    actual: Array
    predicted: Array
    sd: Array  # of their difference, so with the simulation's noise
    noise: Array
    design_point: np.ndarray
    point: np.ndarray | None = None  # for a campaign, which of its points

    @property
    def miss(self) -> Array:
        """The emulator's share of each difference, without that of the simulation's noise."""
        share = 1 - (self.noise / np.maximum(self.sd, np.finfo(float).tiny)) ** 2
        return (self.predicted - self.actual) * np.sqrt(np.maximum(share, 0))

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.miss**2)))

    @property
    def coverage_90(self) -> float:
        return float(np.mean(np.abs(self.actual - self.predicted) <= 1.6448536 * self.sd))

    @property
    def losses(self) -> Array:
        """The RMS error of each design point, with each point's in units of its own spread, so
        that none drowns the others. Noisy simulations count for less."""
        point = np.zeros(len(self.actual), int) if self.point is None else self.point
        spread = pd.Series(self.actual).groupby(point).transform("std").to_numpy()
        varies = spread > 1e-12 * np.abs(self.actual)
        units = np.where(varies, np.hypot(spread, self.noise / _PRECISE), np.inf)
        squares = np.bincount(self.design_point, ((self.actual - self.predicted) / units) ** 2)
        counts = np.maximum(np.bincount(self.design_point, varies), 1)
        return np.sqrt(np.nan_to_num(squares / counts, nan=np.inf))
