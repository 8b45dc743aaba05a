"""A log density to explore."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kohlab.arrays import Array
from kohlab.parallel import map_threads

__all__ = ["Target"]

# Points are evaluated in batches of about this many seconds, which keeps them in cache.
_BATCH_SECONDS = 3e-3
_FULL_BATCH, _CALL_SECONDS = 64, 1e-3  # a cheap density needs only enough to hide a call's cost


@dataclass(frozen=True)
class Target:
    """A density over unbounded coordinates whose prior is a standard normal."""

    dimension: int
    # Points [batch, dimension] to log densities and, if asked, gradients.
    log_density: Callable[[Array, bool], tuple[Array, Array | None]]
    cost: float  # nominal seconds for one value in a batch
    tick: Callable[[], None] = lambda: None  # called often; it raises to end the work
    least_batch: int = 1  # where each call must first read a large matrix
    surrogate: Target | None = None  # much cheaper, and resembles this
    # Told of the highest point of a climb, and of its guess at the covariance there.
    watch: Callable[[Array, Array], None] = lambda point, covariance: None

    def values(self, points: Array) -> Array:
        """Log densities, −inf wherever there is no finite one."""
        return self._evaluate(points, gradient=False)[0]

    def gradients(self, points: Array) -> tuple[Array, Array]:
        """Log densities and their gradients. Neither ever holds a NaN."""
        return self._evaluate(points, gradient=True)

    def _evaluate(self, points: Array, gradient: bool) -> tuple[Array, Array]:
        values, gradients = np.empty(len(points)), np.zeros(points.shape)
        size = int(min(_BATCH_SECONDS / self.cost, max(_FULL_BATCH, _CALL_SECONDS / self.cost)))
        if size > 1 and len(points) * self.cost > _BATCH_SECONDS / 2:
            size = min(size, -(-len(points) // 2))  # so that a second core has work
        size = max(size, self.least_batch)

        def fill(start: int) -> None:
            self.tick()
            rows = slice(start, start + size)
            with np.errstate(all="ignore"):
                values[rows], slopes = self.log_density(points[rows], gradient)
            if slopes is not None:
                gradients[rows] = slopes

        map_threads(fill, range(0, len(points), size), self.cost * size)
        broken = ~np.isfinite(gradients).all(1)
        gradients[broken] = 0.0
        values[broken | ~np.isfinite(values)] = -np.inf
        return values, gradients
