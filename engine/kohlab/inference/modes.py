"""Finding the modes of a density, and the normal that fits each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.errors import FitError
from kohlab.inference.climbing import Peak, climb_together
from kohlab.inference.mixture import Mixture, softmax, triangular
from kohlab.inference.target import Target

__all__ = ["Found", "Mode", "gathered", "laplace_scale", "mixture_of", "search", "settle"]

MOST_MODES = 512  # each costs every proposal a little, and beyond this the search says so
_NEGLIGIBLE = 12.0  # a mode this far below the best in log mass is dropped
_HOPELESS = 50.0  # and a peak this far below it in height, which no width makes up for
_NEW_MASS = 0.1  # a share that the last wave of a saturated search does not add
_WAVES = 1, 1, 2, 4  # their sizes, so that each is as large as all before it
_OWN_SLOPE, _OWN_HEIGHT = 1.5, 0.1  # in squared sds from a mode's top, and in height above it
_LEAST_CURVATURE = 0.5  # the prior alone has 1
_STEP = 1e-4  # of the differences that give a curvature: in scores, and then in the mode's sds
_SHARP = 1e5  # a curvature beside which the long axes drown in the differences' error
_REFINEMENTS = 4  # of the modes' places and shapes
_NO_GAIN = 1e-5
_EXACTLY = 1e-6  # the height then left to climb, since beside a curved ridge the curvature errs


@dataclass(frozen=True)
class Mode(Peak):
    scale: Array  # lower triangular, the covariance being scale scaleᵀ

    @cached_property
    def log_mass(self) -> float:
        return self.value + float(np.log(np.diag(self.scale)).sum())

    @cached_property
    def whitening(self) -> Array:
        return np.linalg.inv(self.scale).astype(float)


class Found(NamedTuple):
    modes: list[Mode]  # best first
    saturated: bool  # whether more searching had stopped turning up more

    @classmethod
    def since(cls, before: Sequence[Mode], modes: list[Mode]) -> Found:
        """After a last wave. A mode that has only been climbed a little higher is not new."""
        shares = softmax(np.array([mode.log_mass for mode in modes]))
        tops = np.array([mode.point for mode in modes]), np.array([mode.value for mode in modes])
        new = ~_held_by(before)(tops[0], tops[1] - 1)
        return cls(modes, bool(shares[new].sum() < _NEW_MASS) and len(modes) < MOST_MODES)


def laplace_scale(target: Target, point: Array) -> Array:
    """The Cholesky factor of the inverse curvature, from differences of the gradient."""
    basis = _whitened(target, point, np.eye(len(point)), central=False)
    for _ in range(2 * _is_sharp(basis)):
        basis = _whitened(target, point, basis, central=True)
    return triangular(basis)


def search(target: Target, candidates: Array, wave: int, known: Sequence[Mode] = ()) -> Found:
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
    found, used = Found(list(known), False), 0
    for size in wave * np.array(_WAVES):
        modes, used = settle(target, starts[used : used + size], known=found.modes), used + size
        found = Found.since(found.modes or modes[: len(modes) == 1], modes)
        if found.saturated or used >= len(starts):
            break
    return found


def settle(
    target: Target, starts: Array, scales: Array | None = None, known: Sequence[Mode] = ()
) -> list[Mode]:
    """Climb from each start, and return the distinct modes that matter, best first."""

    def measured(peak: Peak) -> Mode:
        return Mode(peak.point, peak.value, laplace_scale(target, peak.point))

    peaks = climb_together(target, starts, scales, _held_by(known) if known else None)
    modes = gathered(peaks, measured, known)
    if not modes:
        raise FitError("The model gives no finite result near its best parameters.")
    # BFGS stalls on a narrow ridge, and goes on once it is told the true curvature.
    for number in range(_REFINEMENTS):
        new = [mode for mode in modes if not any(mode is old for old in known)]
        if not new or (len(modes) == 1 and not _is_sharp(modes[0].scale)):
            break
        shapes = mixture_of(new)
        tops = climb_together(target, shapes.means, shapes.scales, left=_EXACTLY)
        risen = [top.value > mode.value + _NO_GAIN for top, mode in zip(tops, new, strict=True)]
        known = [m for m in modes if not any(m is own for own in compress(new, risen))]
        tops = list(compress(tops, risen))
        if tops and number == _REFINEMENTS - 1:  # what still rises is a ridge, and has one top
            tops = [max(tops, key=lambda top: top.value)]
        modes = gathered(tops, measured, known)
    return modes


def gathered[P: Peak](
    peaks: Sequence[P], measured: Callable[[P], Mode], known: Sequence[Mode]
) -> list[Mode]:
    """The known modes and those that `peaks` add, as far as they matter."""
    modes, peaks = list(known), sorted(peaks, key=lambda peak: -peak.value)
    points, values = np.array([p.point for p in peaks]), np.array([p.value for p in peaks])
    waiting = np.isfinite(values) & ~_held_by(modes)(points, values)
    highest = max((mode.value for mode in modes), default=-np.inf)
    for _ in range(2 * MOST_MODES):
        waiting &= values > highest - _HOPELESS
        if not waiting.any():
            break
        waiting[first := int(waiting.argmax())] = False
        mode = measured(peaks[first])
        highest, holds = max(highest, mode.value), _held_by([mode])
        waiting &= ~holds(points, values)
        if modes:
            lower = holds(np.array([m.point for m in modes]), np.array([m.value for m in modes]))
            modes = [old for old, replaced in zip(modes, lower, strict=True) if not replaced]
        modes.append(mode)
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - _NEGLIGIBLE][:MOST_MODES]


def mixture_of(modes: Sequence[Mode]) -> Mixture:
    return Mixture(
        softmax(np.array([mode.log_mass for mode in modes])),
        np.array([mode.point for mode in modes]),
        np.array([mode.scale for mode in modes]),
    )


def _held_by(modes: Sequence[Mode]) -> Callable[[Array, Array], np.ndarray]:
    """Whether points, at these heights, are on the slope of one of the modes, near its top."""
    if not modes:
        return lambda points, values: np.zeros(len(points), bool)
    tops, heights = np.array([m.point for m in modes]), np.array([m.value for m in modes])
    whitenings = np.array([mode.whitening.T for mode in modes])

    def held(points: Array, values: Array) -> np.ndarray:
        offsets = (points.reshape(-1, tops.shape[1]) - tops[:, None]) @ whitenings
        below = values < heights[:, None] + _OWN_HEIGHT
        return ((np.vecdot(offsets, offsets) < _OWN_SLOPE) & below).any(0)

    return held


def _whitened(target: Target, point: Array, basis: Array, *, central: bool) -> Array:
    """A root of the inverse curvature, measured along the columns of `basis`."""
    steps = _STEP * basis.T
    _, gradients = target.gradients(point + np.vstack([steps, -steps if central else 0 * point]))
    hessian = (gradients[len(point) :] - gradients[: len(point)]) @ basis / (_STEP * (1 + central))
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    axes, sds, _ = np.linalg.svd(basis @ axes / np.sqrt(np.abs(curvatures) + _STEP**2))
    return axes * np.minimum(sds, _LEAST_CURVATURE**-0.5)


def _is_sharp(scale: Array) -> bool:
    return bool(np.linalg.norm(scale, -2) < _SHARP**-0.5)
