"""Going uphill: from one start by SciPy's L-BFGS, or from many at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from kohlab.arrays import Array
from kohlab.inference.target import Target

__all__ = ["Peak", "climb", "climb_together"]

_WALL = 10.0  # below the best so far: a line search steps back from it, but would end at −inf
_MEMORY = 30  # of L-BFGS, enough for the whole curvature of a process's hyperparameters
_ITERATIONS = 150, 5  # of a climb, and more for each dimension. Hard ones are climbed again.
_LEFT = 1e-3  # twice the height that is left to climb at the end
_ARMIJO, _BACKTRACK, _REGROWTH = 1e-4, (0.1, 0.5), 4.0  # as in Nocedal and Wright 2006, chapter 3


@dataclass(frozen=True)
class Peak:
    point: Array
    value: float


def climb(target: Target, start: Array, scale: Array | None = None, *, tolerance: float) -> Peak:
    """L-BFGS from `start`, in coordinates whitened by `scale`."""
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
        return -best.value + _WALL if np.isfinite(best.value) else 0.0, np.zeros_like(step)

    options = {"gtol": tolerance, "ftol": 1e-9, "maxcor": _MEMORY, "maxfun": 2 * _most(len(start))}
    optimize.minimize(loss, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
    return best


def climb_together(
    target: Target,
    starts: Array,
    scales: Array | None = None,
    arrived: Callable[[Array, Array], np.ndarray] | None = None,
    left: float = _LEFT,
) -> list[Peak]:
    """BFGS from every start in step, since a batch of gradients costs little more than one.

    `scales` are first guesses at the roots of the inverse curvature. A climb ends early where
    `arrived` says, of points and values, that it has reached a known place.
    """
    count, dimension = starts.shape
    points, (values, gradients) = starts.copy(), target.gradients(starts)
    inverses = np.tile(np.eye(dimension), (count, 1, 1)) if scales is None else scales @ scales.mT
    lengths, active = np.ones(count), np.isfinite(values)
    for _ in range(_most(dimension)):
        rows = np.flatnonzero(active)
        if not len(rows):
            break
        steps = np.matvec(inverses[rows], gradients[rows])
        steps *= (lengths[rows] / np.maximum(1, np.abs(steps).max(1)))[:, None]
        new_values, new_gradients = target.gradients(points[rows] + steps)
        promised, gained = np.vecdot(steps, gradients[rows]), new_values - values[rows]
        rose = gained >= _ARMIJO * promised
        # After a failed step, go to the top of the parabola through what is known.
        with np.errstate(over="ignore"):
            back = np.clip(0.5 * promised / np.maximum(promised - gained, 1e-300), *_BACKTRACK)
        lengths[rows] = np.where(
            rose, np.minimum(1.0, _REGROWTH * lengths[rows]), back * lengths[rows]
        )

        changes = gradients[rows] - new_gradients
        curved = rose & (np.vecdot(steps, changes) > 1e-10 * np.abs(promised))
        inverses[rows[curved]] = _updated(inverses[rows[curved]], steps[curved], changes[curved])
        moved = rows[rose]
        points[moved] += steps[rose]
        values[moved], gradients[moved] = new_values[rose], new_gradients[rose]

        rest = np.vecdot(gradients[rows], np.matvec(inverses[rows], gradients[rows]))
        active[rows] = (rest > left) & (promised > 1e-6 * left)
        target.watch(points[best := values.argmax()], inverses[best])
        if arrived:
            active[rows] &= ~arrived(points[rows], values[rows])
    return [Peak(point, float(value)) for point, value in zip(points, values, strict=True)]


def _most(dimension: int) -> int:
    return _ITERATIONS[0] + _ITERATIONS[1] * dimension


def _updated(inverses: Array, steps: Array, changes: Array) -> Array:
    curvatures = np.vecdot(steps, changes)[:, None]
    pushed = np.matvec(inverses, changes) / curvatures
    half = 0.5 * (1 + np.vecdot(changes, pushed)[:, None]) * steps / curvatures - pushed
    update = steps[:, :, None] * half[:, None]
    return inverses + update + update.mT
