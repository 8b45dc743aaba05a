"""What each classical method finds."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special
from scipy.stats import qmc

from kohlab.arrays import Array
from kohlab.runs.summary import Diagnostics

__all__ = ["Minimum", "Result", "matched_normals"]


@dataclass(frozen=True)
class Minimum:
    point: Array  # [free]
    value: float  # the sum of squares
    converged: bool = True


@dataclass(frozen=True)
class Result:
    minima: list[Minimum]  # best first
    draws: Array  # [draws, free]
    figures: Diagnostics = field(default_factory=Diagnostics)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # for the verdict
    scatters: dict[str, float] | None = None  # standardised, where the method fits them
    converged: bool = True
    left_out: dict[str, Array] = field(default_factory=dict)  # as in an `Outcome`


def matched_normals(count: int, dimensions: int, rng: np.random.Generator) -> Array:
    """An even number of normal draws whose mean is exactly 0 and whose covariance exactly 1."""
    if not dimensions:
        return np.empty((count, 0))
    half = qmc.LatinHypercube(dimensions, scramble=False, rng=rng).random(count // 2)
    # The nearest matrix with orthogonal columns.
    left, _, right = np.linalg.svd(special.ndtri(half), full_matrices=False)
    whitened = left @ right * np.sqrt(count // 2)
    return np.vstack([whitened, -whitened])
