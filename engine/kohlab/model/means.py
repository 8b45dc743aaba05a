"""The simulator, or its emulator's mean, as a plain function of the free parameters."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model.emulators.base import mean_at, mean_cost
from kohlab.model.emulators.dense import DenseEmulator
from kohlab.model.posterior import Posterior

__all__ = ["SimulatorMean", "exact_slopes"]

_BATCH_SECONDS = 1e-3  # which keeps a batch in cache


class SimulatorMean:
    """From [batch, free parameters] to standardised [batch, inputs]; NaN where undefined."""

    def __init__(self, posterior: Posterior, name: str, inputs: pd.DataFrame | None = None) -> None:
        """By default at the observed inputs."""
        data, source = posterior.dataset.observables[name], posterior.sources[name]
        inputs = data.observations.inputs if inputs is None else inputs
        self.scale, self.count = source.scale, len(inputs)
        self._parameters = posterior.parameters
        self._used = posterior.parameters.columns(data.parameters)
        self._respond = mean_at(source, inputs)
        self.cost = mean_cost(source, self.count)
        # Where one value is costly, differences would be too.
        self._slopes = None
        if isinstance(source, DenseEmulator) and not data.observations.faint:
            self._slopes = source.slopes_at(inputs)

    def __call__(self, free: Array) -> Array:
        theta = self._parameters.complete(free)[:, self._used]
        step = max(1, int(_BATCH_SECONDS / self.cost))
        batches = (theta[row : row + step] for row in range(0, len(theta), step))
        with np.errstate(all="ignore"):
            return np.vstack([self._respond(batch, None, False).mean for batch in batches])

    @property
    def has_slopes(self) -> bool:
        return self._slopes is not None

    def slopes(self, point: Array) -> Array:
        """The derivatives at one point, [free parameters, inputs]."""
        assert self._slopes is not None
        theta = self._parameters.complete(point[None])[0]
        slopes = np.zeros((len(theta), self.count))
        slopes[self._used] = self._slopes(theta[self._used])
        return slopes[self._parameters.free_columns]


def exact_slopes(simulators: Sequence[SimulatorMean]) -> Callable[[Array], Array] | None:
    """Those of the misses y − f of all the simulators side by side, if each has them."""
    if not all(simulator.has_slopes for simulator in simulators):
        return None
    return lambda point: -np.hstack([simulator.slopes(point) for simulator in simulators])
