"""Levenberg and Marquardt's descent of a sum of squares, from many starts in step.

Geodesic acceleration (Transtrum and Sethna 2012) lets it follow a narrow, curved valley.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.mixture import triangular
from kohlab.inference.modes import Mode
from kohlab.inference.target import Target

__all__ = ["Misfit", "descend", "perturbed"]

_MOST_ENTRIES = 2**21  # of the Jacobians held at once
_ITERATIONS = 200
_PATIENCE, _FOLLOWED = 40, 16  # after so many iterations, only the best few descents go on
_STEP = 1e-7  # of the Jacobian's differences, in scores
_PROBE, _MOST_BEND = 0.1, 0.4  # shares of a step: where its bend is measured, and the most allowed
_EXCESS = 1.6  # of a perturbation over the real noise, so that a few hundred ends span the tails
_LEFT = 1e-4  # twice the height left to climb at the end
_DAMPING = 1e-3, 1e8  # at first and at most
_EASING, _STIFFENING = 0.1, 4.0  # of the damping, after a step that is taken and one that is not


@dataclass(frozen=True)
class Misfit:
    """Whitened misses over normal scores, whose noise may have any size above `floor`.

    So a point far from any fit is not drowned, and one that fits much better stands out.
    """

    dimension: int
    misses: Callable[[Array], Array]  # [batch, dimension] to [batch, count]; NaN where forbidden
    count: int
    floor: float | None  # the least variance of a whitened miss. With None, that is always 1.
    cost: float
    tick: Callable[[], None]

    def values(self, points: Array) -> Array:
        def log_density(points: Array, _: bool) -> tuple[Array, None]:
            return self.heights(points, self.misses(points))[0], None

        return Target(self.dimension, log_density, self.cost, self.tick).values(points)

    def heights(self, points: Array, misses: Array) -> tuple[Array, Array]:
        """Log densities, and the variance that each point takes its misses to have."""
        squares = np.vecdot(misses, misses) / self.count
        variances = np.ones(len(points)) if self.floor is None else np.maximum(squares, self.floor)
        heights = -self.count / 2 * (np.log(variances) + squares / variances)
        return np.nan_to_num(
            heights - np.vecdot(points, points) / 2, nan=-np.inf, neginf=-np.inf
        ), variances


def descend(misfit: Misfit, starts: Array) -> tuple[list[Mode], int]:
    """Where the descents ended, each with its Gauss-Newton shape, and how many values they took."""
    room = max(1, _MOST_ENTRIES // (misfit.count * misfit.dimension))
    with np.errstate(all="ignore"):
        pieces = [
            _in_step(misfit, starts[i : i + room].copy()) for i in range(0, len(starts), room)
        ]
    return [mode for modes, _ in pieces for mode in modes], sum(count for _, count in pieces)


def perturbed(misfit: Misfit, starts: Array, rng: np.random.Generator) -> list[Mode]:
    """Where descents end if each has new noise in its data and in its prior's centre."""
    starts = starts[: max(1, _MOST_ENTRIES // (misfit.count * misfit.dimension))].copy()
    noise = rng.normal(0, _EXCESS, (len(starts), misfit.count + misfit.dimension))
    with np.errstate(all="ignore"):
        return _in_step(replace(misfit, floor=None), starts, noise)[0]


def _in_step(misfit: Misfit, points: Array, noise: Array | None = None) -> tuple[list[Mode], int]:
    count, dimension = points.shape
    followed = _FOLLOWED if noise is None else None
    noise = np.zeros((count, misfit.count + dimension)) if noise is None else noise
    shifts, centres = np.split(noise, [misfit.count], axis=1)
    misses, unit, used = misfit.misses(points), np.eye(dimension), 0
    heights, variances = misfit.heights(points - centres, misses + shifts)
    damping, jacobians = np.full(count, _DAMPING[0]), np.zeros((count, dimension, misfit.count))
    roots, active = np.tile(unit, (count, 1, 1)), np.isfinite(heights)
    moved = active.copy()
    for number in range(_ITERATIONS):
        misfit.tick()
        if len(rows := np.flatnonzero(moved)):
            near = misfit.misses((points[rows, None] + _STEP * unit).reshape(-1, dimension))
            rises = near.reshape(len(rows), dimension, -1) - misses[rows, None]
            slopes = rises / (_STEP * np.sqrt(variances[rows, None, None]))
            jacobians[rows] = np.where(np.abs(slopes) < 1e100, slopes, 0.0)
            roots[rows] = _with_diagonal(jacobians[rows], np.ones((len(rows), dimension)))
        if number == _PATIENCE:
            behind = np.argsort(np.where(active, -heights, np.inf))[
                followed or count : active.sum()
            ]
            active[behind], heights[behind] = False, -np.inf
        if not len(rows := np.flatnonzero(active)):
            break
        used += (dimension + 2) * len(rows)
        here, jacobian, root, sds = (
            points[rows],
            jacobians[rows],
            roots[rows],
            variances[rows, None] ** 0.5,
        )
        slopes = -np.matvec(jacobian, (misses + shifts)[rows] / sds) - here + centres[rows]
        damped = np.linalg.inv(
            _with_diagonal(root, np.sqrt(damping[rows, None] * np.vecdot(root, root)))
        )
        steps = np.vecmat(np.matvec(damped, slopes), damped)
        steps /= np.maximum(1, np.abs(steps).max(1, keepdims=True))
        rises = (misfit.misses(here + _PROBE * steps) - misses[rows]) / (_PROBE * sds)
        pulls = np.matvec(jacobian, (np.vecmat(steps, jacobian) - rises) / _PROBE)
        bends = np.vecmat(np.matvec(damped, pulls), damped)
        gentle = np.vecdot(bends, bends) < _MOST_BEND**2 * np.vecdot(steps, steps)
        tried = here + steps + np.where(gentle[:, None], bends, 0.0)

        new_misses = misfit.misses(tried)
        new_heights, new_variances = misfit.heights(
            tried - centres[rows], new_misses + shifts[rows]
        )
        gains, moved = new_heights - heights[rows], np.zeros(count, bool)
        moved[rows] = rose = gains > 0
        points[moved], misses[moved] = tried[rose], new_misses[rose]
        heights[moved], variances[moved] = new_heights[rose], new_variances[rose]
        left = np.linalg.solve(root, slopes[..., None])[..., 0]
        stalled = rose & (gains < _LEFT) & (damping[rows] > _DAMPING[0])
        damping[rows] *= np.where(rose, _EASING, _STIFFENING)
        active[rows] = (np.vecdot(left, left) > _LEFT) & (damping[rows] < _DAMPING[1]) & ~stalled
    # A descent that has not ended marks no minimum, but the best of them may be all that there is.
    kept = np.isfinite(heights) & (~active | (heights == heights.max()) | (followed is None))
    scales = triangular(np.linalg.inv(roots[kept]).mT)
    ends = zip(points[kept], heights[kept].tolist(), scales, strict=True)
    return [Mode(*end) for end in ends], used


def _with_diagonal(roots: Array, sizes: Array) -> Array:
    """The Cholesky factor of root rootᵀ + diag(sizes²)."""
    return triangular(np.concatenate([roots, sizes[..., None] * np.eye(sizes.shape[1])], 2))
