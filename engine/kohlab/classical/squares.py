"""Minimising a sum of squares over the parameters, within their bounds and constraints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from kohlab.arrays import Array
from kohlab.classical.result import Minimum
from kohlab.classical.space import Space
from kohlab.errors import FitError
from kohlab.inference.mixture import triangular
from kohlab.model.linearised import tangent
from kohlab.model.response import Moments
from kohlab.phrases import listed

__all__ = ["Squares"]

Columns = NDArray[np.intp]

_STEP = 1e-4  # of a prior's spread, at most
_SINGULAR = 1e-7  # differences cannot tell a smaller singular value from 0


@dataclass(frozen=True)
class Squares:
    """The sum of the squares of weigh(outputs(θ))."""

    space: Space
    outputs: Callable[[Array], Array]  # [batch, free] to standardised values [batch, n]
    weigh: Callable[[Array], Array]  # linear, along the last axis
    cost: float  # nominal seconds of one θ
    slopes: Callable[[Array], Array] | None = None  # of the outputs, [free, n]; else differences

    def residuals(self, points: Array) -> Array:
        self.space.tick()
        with np.errstate(all="ignore"):
            return self.weigh(self.outputs(points))

    def values(self, points: Array) -> Array:
        """Infinite wherever there is no number."""
        with np.errstate(all="ignore"):
            parts = (self.residuals(points[row : row + 32]) for row in range(0, len(points), 32))
            values = np.concatenate([np.empty(0), *(np.vecdot(part, part) for part in parts)])
        return np.where(np.isfinite(values), values, np.inf)

    def jacobian(self, point: Array, columns: Columns) -> Array:
        """Of the residuals, [n, columns]."""
        if self.slopes:
            return self.weigh(self.slopes(point)[columns]).T

        def respond(values: Array, *_: object) -> Moments:
            points = np.tile(point, (len(values), 1))
            points[:, columns] = values
            # A simulator may be undefined past a bound, so it is never called there.
            inside = ((points >= self.space.low) & (points <= self.space.high)).all(1)
            found = self.outputs(points[inside])
            outputs = np.full((len(points), found.shape[1]), np.nan)
            outputs[inside] = found
            return Moments(outputs, None, lambda by_mean, _: (by_mean, None))

        steps, centre = _STEP * self.space.spread[columns], point[columns]
        for _ in range(4):
            steps = np.maximum(centre + steps - centre, np.spacing(np.abs(centre)))
            with np.errstate(all="ignore"):
                mean, slopes = tangent(respond, centre, steps)
            # A very wide prior makes steps so long that the curvature would show.
            change = np.nan_to_num(np.abs(slopes).max(1) * steps / (1 + np.abs(mean).max()), nan=1)
            if (change < 10 * _STEP).all():
                break
            steps = steps * np.clip(_STEP / np.maximum(change, _STEP), 1e-3, 1)
        return self.weigh(np.nan_to_num(slopes, posinf=0, neginf=0)).T

    def search(self, starts: Sequence[Array] = (), *, widely: bool = True) -> list[Minimum]:
        """The distinct minima, best first, from `starts` and from all over the priors."""
        space, starts = self.space, list(starts)
        share = len(space.combinations)
        count = int(np.clip(0.1 / (share * self.cost), 32, 1024))
        descent = 10 * (3e-4 + self.cost * (2 * len(space.continuous) + 2))
        each = int(np.clip(0.05 / (share * descent), 3, 8))
        for levels in space.combinations if widely else ():
            candidates = space.candidates(levels, count)
            values = self.values(candidates)
            finite = np.flatnonzero(np.isfinite(values))
            # The best, and as many that are evenly spread, which may lie in other basins.
            chosen = {*finite[np.argsort(values[finite])][:each], *finite[:each]}
            starts += list(candidates[sorted(chosen)])
        minima: list[Minimum] = []
        for found in sorted(map(self.descend, starts), key=lambda minimum: minimum.value):
            if np.isfinite(found.value) and not any(self._same(found, m) for m in minima):
                minima.append(found)
        if not minima:
            raise FitError(
                "The simulator gives no finite result at any point tried from the priors. Check "
                "that the constraints can be met, and that it returns numbers (positive ones "
                "under log10) over the whole range of the observed inputs."
            )
        return minima

    def descend(
        self, start: Array, columns: Columns | None = None, tolerance: float | None = None
    ) -> Minimum:
        """To the nearest minimum over `columns`, by default all that are continuous."""
        space, tolerance = self.space, tolerance or self.space.precision
        moved = space.continuous if columns is None else columns
        value = float(self.values(start[None])[0])
        if not len(moved) or not np.isfinite(value):
            return Minimum(start, value if space.allowed(start[None])[0] else np.inf)
        spread = space.spread[moved]
        # SciPy takes the size of its first step from the start, so that is placed at 1.
        low, high = (1 + (bound - start)[moved] / spread for bound in (space.low, space.high))

        def at(scaled: Array) -> Array:
            point = start.copy()
            point[moved] += (scaled - 1) * spread
            return np.clip(point, space.low, space.high)

        with np.errstate(all="ignore"):
            found = optimize.least_squares(
                lambda scaled: self.residuals(at(scaled)[None])[0],
                np.ones(len(moved)),
                lambda scaled: self.jacobian(at(scaled), moved) * spread,
                bounds=(low, high),
                ftol=tolerance,
                xtol=1e-13,
                gtol=1e-15,
                max_nfev=20 + 2 * len(moved),
            )
        # SciPy stops a hair short of a bound.
        point = at(found.x + (found.x > high - 1e-11) - (found.x < low + 1e-11))
        if not np.isfinite(self.values(point[None])[0]):
            point = at(found.x)
        if not space.allowed(point[None])[0]:
            return self._quasi_newton(start, moved, tolerance)
        if found.status == 0:  # Gauss-Newton crawls where the misses' own curvature matters
            return self._quasi_newton(point, moved, tolerance)
        return Minimum(point, 2 * float(found.cost))

    def covariance_root(self, point: Array) -> Array:
        """R with R Rᵀ = (JᵀJ)⁻¹ over the continuous parameters, which must be determined."""
        columns = self.space.continuous
        if not len(columns):
            return np.empty((0, 0))
        jacobian = self.jacobian(point, columns)
        sizes = np.linalg.norm(jacobian, axis=0)
        scaled = np.vstack([jacobian / np.where(sizes > 0, sizes, 1), np.zeros((len(sizes),) * 2)])
        _, singular, axes = np.linalg.svd(scaled, full_matrices=False)
        if (free := singular < _SINGULAR).any():
            involved = columns[np.abs(axes[free]).max(0) > 0.01]
            names = listed([self.space.names[column] for column in involved])
            why = "it does not" if len(involved) == 1 else "some combination of them does not"
            raise FitError(
                f"The data do not determine {names}: at the best fit, {why} move the simulator. "
                f"Fix {'it' if len(involved) == 1 else 'one of them'}, or use a Bayesian method, "
                "where the prior decides."
            )
        return triangular(axes.T / singular) / sizes[:, None]

    def _same(self, worse: Minimum, better: Minimum) -> bool:
        """Whether no hill lies between two points of the same levels."""
        discrete = self.space.discrete
        if (worse.point[discrete] != better.point[discrete]).any():
            return False
        between = better.point + np.outer([0.3, 0.5, 0.8], worse.point - better.point)
        near = (np.abs(worse.point - better.point) < 1e-6 * self.space.spread).all()
        return bool(
            near
            or (
                self.space.allowed(between).all()
                and (self.values(between) <= worse.value * (1 + 1e-6) + 1e-20).all()
            )
        )

    def _quasi_newton(self, start: Array, columns: Columns, tolerance: float) -> Minimum:
        """SLSQP, which follows the constraints, in coordinates where the curvature is about 1."""
        space, spread, best = self.space, self.space.spread[columns], Minimum(start, np.inf, False)
        point = start
        for _ in range(5):
            value = float(self.values(point[None])[0]) or 1.0
            scaled = self.jacobian(point, columns) * spread
            curvatures, axes = np.linalg.eigh(2 * scaled.T @ scaled / value)
            basis = np.zeros((len(point), len(columns)))
            basis[columns] = spread[:, None] * axes / np.sqrt(np.maximum(curvatures, 1.0))
            point, success = self._sequential(point, columns, basis, value, tolerance)
            reached = float(self.values(point[None])[0])
            if not space.allowed(point[None])[0] or reached > best.value:
                break
            best = Minimum(point, reached, success)
            if success and reached > 0.9 * value:
                break
        if space.allowed(start[None])[0] and not np.isfinite(best.value):
            return Minimum(start, float(self.values(start[None])[0]), False)
        return best

    def _sequential(
        self, start: Array, columns: Columns, basis: Array, size: float, tolerance: float
    ) -> tuple[Array, bool]:
        space = self.space

        def at(step: Array) -> Array:
            return np.clip(start + basis @ step, space.low, space.high)

        def loss(step: Array) -> tuple[float, Array]:
            residuals = self.residuals(at(step)[None])[0]
            if not np.isfinite(residuals).all():
                return 1e6, np.zeros_like(step)
            slope = 2 * residuals @ self.jacobian(at(step), columns) @ basis[columns]
            return residuals @ residuals / size, slope / size

        def room(step: Array) -> Array:
            point = start + basis @ step
            gaps = np.r_[(point - space.low)[columns], (space.high - point)[columns]]
            return np.r_[np.nan_to_num(space.margins(point), nan=-1), gaps[np.isfinite(gaps)]]

        origin = np.zeros(len(columns))
        shifted = np.array([room(1e-3 * axis) for axis in np.eye(len(columns))])
        slopes = 1e3 * np.linalg.norm(shifted - room(origin), axis=0)
        # Each inequality in units of the step, and kept a hair inside so that `<` holds too.
        units, inside = np.where(slopes > 0, slopes, 1.0), 1e-8 * (slopes > 0)
        found = optimize.minimize(
            loss,
            origin,
            jac=True,
            method="SLSQP",
            constraints={
                "type": "ineq",
                "fun": lambda step: room(step) / units - inside,
                "jac": lambda step: (
                    np.transpose(
                        [room(step + h) - room(step - h) for h in 1e-4 * np.eye(len(step))]
                    )
                    / (2e-4 * units[:, None])
                ),
            },
            options={"ftol": max(tolerance, 1e-10), "maxiter": 100},
        )
        return at(found.x), bool(found.success)
