"""Finding the modes of a density, and the normal that fits each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from kohlab.data.types import Array
from kohlab.errors import FitError
from kohlab.inference.mixture import Mixture, triangular
from kohlab.inference.target import Target
from kohlab.parallel import map_threads

__all__ = ["Mode", "Peak", "climb", "laplace_scale", "mixture_of", "search", "settle"]

MOST_MODES = 24
_NEGLIGIBLE = 12.0  # a mode this far below the best in log mass is dropped
_LEAST_CURVATURE = 0.5  # the prior alone has 1
_WAVE = 4


@dataclass(frozen=True)
class Peak:
    point: Array
    value: float


@dataclass(frozen=True)
class Mode(Peak):
    scale: Array  # lower triangular, the covariance being scale scaleᵀ

    @property
    def log_mass(self) -> float:
        return self.value + float(np.log(np.diag(self.scale)).sum())

    def holds(self, point: Array, value: float) -> bool:
        """Whether a point is on this mode's own slope, near its top."""
        squared = float(np.sum(np.linalg.solve(self.scale, point - self.point) ** 2))
        return squared < 1.5 and value < self.value + 0.1


def climb(
    target: Target,
    start: Array,
    scale: Array | None = None,
    *,
    known: Sequence[Mode] = (),
    tolerance: float = 5e-3,
) -> Peak:
    """L-BFGS from `start`, in coordinates whitened by `scale`. It ends early at a known mode."""
    whitening = np.eye(len(start)) if scale is None else scale
    best = Peak(start, -np.inf)

    def loss(step: Array) -> tuple[float, Array]:
        nonlocal best
        point = start + whitening @ step
        (value,), (gradient,) = target.gradients(point[None])
        if value > best.value:
            best = Peak(point, float(value))
        if np.isfinite(value):
            return -value, -gradient @ whitening
        # A finite wall makes the line search step back; an infinite one would end it.
        return -best.value + 10 if np.isfinite(best.value) else 0.0, np.zeros_like(step)

    def stop_at_known_mode(_: Array) -> None:
        if any(mode.holds(best.point, best.value) for mode in known):
            raise StopIteration

    options = {"gtol": tolerance, "ftol": 1e-11, "maxcor": 30, "maxfun": 300 + 10 * len(start)}
    optimize.minimize(
        loss,
        np.zeros_like(start),
        jac=True,
        method="L-BFGS-B",
        callback=stop_at_known_mode,
        options=options,
    )
    return best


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


def search(target: Target, candidates: Array, least_starts: int) -> list[Mode]:
    """Climb from the best candidates and from evenly spread ones, and go on while modes turn up."""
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
    modes: list[Mode] = []
    for used in range(0, len(starts), _WAVE):
        if used >= least_starts * min(max(len(modes), 1), 8):
            break
        modes = settle(target, [(start, None) for start in starts[used : used + _WAVE]], modes)
    return modes


def settle(
    target: Target, starts: Sequence[tuple[Array, Array | None]], known: Sequence[Mode] = ()
) -> list[Mode]:
    """Climb from each (start, scale), and return the distinct modes that matter, best first."""
    peaks = map_threads(lambda start: climb(target, *start, known=known), starts, target.cost)
    modes = list(known)
    for peak in sorted(peaks, key=lambda peak: -peak.value):
        hopeless = peak.value <= max((mode.value for mode in modes), default=-np.inf) - 50
        if hopeless or any(mode.holds(peak.point, peak.value) for mode in modes):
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
