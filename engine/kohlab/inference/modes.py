"""Finding the modes of a density, and the normal that fits each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kohlab.arrays import Array
from kohlab.errors import FitError
from kohlab.inference.climbing import Peak, climb_together
from kohlab.inference.mixture import Mixture, triangular
from kohlab.inference.target import Target

__all__ = ["Mode", "laplace_scale", "mixture_of", "search", "settle"]

MOST_MODES = 32
_NEGLIGIBLE = 12.0  # a mode this far below the best in log mass is dropped
_LEAST_CURVATURE = 0.5  # the prior alone has 1


@dataclass(frozen=True)
class Mode(Peak):
    scale: Array  # lower triangular, the covariance being scale scaleᵀ

    @property
    def log_mass(self) -> float:
        return self.value + float(np.log(np.diag(self.scale)).sum())

    def holds(self, points: Array, values: Array | float) -> np.ndarray:
        """Whether points are on this mode's own slope, near its top."""
        offsets = (points - self.point) @ self._whitening.T
        return (np.vecdot(offsets, offsets) < 1.5) & (values < self.value + 0.1)

    @cached_property
    def _whitening(self) -> Array:
        return np.linalg.inv(self.scale).astype(float)


def laplace_scale(target: Target, point: Array) -> Array:
    """The Cholesky factor of the inverse curvature, from differences of the gradient."""
    steps = 1e-4 * np.eye(len(point))
    _, gradients = target.gradients(np.vstack([point, point + steps]))
    hessian = (gradients[0] - gradients[1:]) / 1e-4
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    if curvatures[-1] > 1e5:
        # So sharp a peak needs steps of its own size, or its long axes drown in the error.
        basis = axes / np.sqrt(np.maximum(np.abs(curvatures), _LEAST_CURVATURE))
        _, gradients = target.gradients(point + 0.01 * np.vstack([basis.T, -basis.T]))
        whitened = np.subtract(*np.split(gradients, 2)[::-1]) @ basis / 0.02
        inverse = np.linalg.inv(basis)
        curvatures, axes = np.linalg.eigh(inverse.T @ (whitened + whitened.T) @ inverse / 2)
    return triangular(axes / np.sqrt(np.maximum(curvatures, _LEAST_CURVATURE)))


def search(target: Target, candidates: Array, wave: int, known: Sequence[Mode] = ()) -> list[Mode]:
    """Climb from the best candidates and from evenly spread ones, in waves while modes turn up."""
    values = target.values(candidates)
    allowed = np.flatnonzero(np.isfinite(values))
    if not len(allowed):
        raise FitError(
            f"The model gives no finite result at any of {len(candidates)} points drawn from the "
            "priors. Check that the constraints can be met, and that the formula or simulator "
            "returns numbers there (positive ones under log10)."
        )
    by_turns = np.column_stack([allowed[np.argsort(-values[allowed])], allowed]).ravel()
    starts = candidates[list(dict.fromkeys(by_turns))]
    modes, used = list(known), 0
    for size in wave * np.array([1, 1, 2, 4]):
        before, taken = modes, starts[used : used + size]
        modes, used = settle(target, taken, known=before), used + size
        new = [mode for mode in modes if not any(mode is old for old in before)]
        notable = any(mode.log_mass > modes[0].log_mass - 5 for mode in new)
        if len(modes) == 1 or not notable or used >= len(starts):
            break
    return modes


def settle(
    target: Target, starts: Array, scales: Array | None = None, known: Sequence[Mode] = ()
) -> list[Mode]:
    """Climb from each start, and return the distinct modes that matter, best first."""
    modes = list(known)

    def arrived(points: Array, values: Array | float) -> np.ndarray:
        return np.any([mode.holds(points, values) for mode in modes], axis=0)

    peaks = climb_together(target, starts, scales, arrived if modes else None)
    for peak in sorted(peaks, key=lambda peak: -peak.value):
        hopeless = peak.value <= max((mode.value for mode in modes), default=-np.inf) - 50
        if hopeless or arrived(peak.point, peak.value):
            continue
        found = Mode(peak.point, peak.value, laplace_scale(target, peak.point))
        modes = [mode for mode in modes if not found.holds(mode.point, mode.value)] + [found]
    if not modes:
        raise FitError("The model gives no finite result near its best parameters.")
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - _NEGLIGIBLE][:MOST_MODES]


def mixture_of(modes: Sequence[Mode]) -> Mixture:
    weights = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    return Mixture(
        weights / weights.sum(),
        np.array([mode.point for mode in modes]),
        np.array([mode.scale for mode in modes]),
    )
