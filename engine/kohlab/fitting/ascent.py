"""The ELBO of each approximation that a fit passes through, in the units of the evidence."""

from collections.abc import Callable

import numpy as np

from kohlab.fitting.monitor import Monitor
from kohlab.inference.diagnostics import elbo_of
from kohlab.inference.mixture import Mixture
from kohlab.inference.target import Target

__all__ = ["Ascent"]

_WORK, _DRAWS = 0.01, (8, 200)  # nominal seconds of one estimate, and its draws


class Ascent:
    """Records nothing unless it is `wanted`."""

    def __init__(
        self, monitor: Monitor, target: Callable[[], Target], offset: float, *, wanted: bool
    ) -> None:
        self._monitor, self._target, self._offset, self._wanted = monitor, target, offset, wanted

    def record(self, step: int, elbo: float) -> None:
        if self._wanted and np.isfinite(elbo):
            self._monitor.record(step, {"elbo": elbo + self._offset})

    def of_prior(self) -> None:
        unit = np.eye(self._target().dimension)
        self.of_normals(Mixture(np.ones(1), 0 * unit[:1], unit[None]))

    def of_normals(self, mixture: Mixture) -> None:
        if self._wanted:
            target = self._target()
            count = int(np.clip(_WORK / target.cost, *_DRAWS))
            points = mixture.normal_draws(np.random.default_rng(0), count)
            self.record(0, elbo_of(target.values(points) - mixture.normal_log_density(points)))
