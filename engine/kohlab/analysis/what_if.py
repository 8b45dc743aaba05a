"""The simulator at the observed points for any θ, fast enough to follow a slider."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kohlab.analysis.draws import mode
from kohlab.analysis.reopen import reopen
from kohlab.analysis.scales import is_logarithmic
from kohlab.analysis.study import Trusted
from kohlab.errors import InputError
from kohlab.model.means import SimulatorMean
from kohlab.parallel import single_threaded_blas
from kohlab.phrases import quoted, suggestion
from kohlab.priors import quantile
from kohlab.problem.schema import Parameter
from kohlab.runs.folder import RunFolder

__all__ = ["WhatIf"]


class WhatIf:
    """Make it once for a run, and call it with values of the free parameters.

    >>> what_if = WhatIf(run)
    >>> what_if({"g": 9.81})
    """

    def __init__(self, run: RunFolder, *, problem: Trusted = None) -> None:
        self.mode = mode(run)
        # For sliders: the prior's bounds or, without one, nearly all of it.
        self.ranges = {
            name: _range(run.dataset.parameters[name], value) for name, value in self.mode.items()
        }
        self.logarithmic = {n for n in self.mode if is_logarithmic(run.dataset.parameters[n])}
        with single_threaded_blas():
            posterior = reopen(run, problem)
            self._simulators = [SimulatorMean(posterior, name) for name in posterior.likelihoods]
        self._parameters = posterior.parameters
        tables = [
            pd.DataFrame(
                {
                    "observable": name,
                    "label": likelihood.observed.labels,
                    "observed": likelihood.observed.output,
                    "error": likelihood.observed.error,
                }
            )
            for name, likelihood in posterior.likelihoods.items()
        ]
        self._table = pd.concat(tables, ignore_index=True)
        self()  # which factorises the emulators now, not at the first move

    def __call__(self, values: Mapping[str, float] | None = None) -> pd.DataFrame:
        """A row for each fitted point, on the fitted scale. What is not given stays at the mode."""
        point = self._point(values or {})
        with single_threaded_blas():
            means = [simulator.scale.restore(simulator(point)[0]) for simulator in self._simulators]
        simulated = np.concatenate(means)
        return self._table.assign(simulator=np.where(np.isfinite(simulated), simulated, np.nan))

    def allowed(self, values: Mapping[str, float]) -> bool:
        """Whether the constraints hold."""
        return bool(self._parameters.allowed(self._point(values))[0])

    def _point(self, values: Mapping[str, float]) -> np.ndarray:
        for name, value in values.items():
            if name not in self.mode:
                advice = suggestion(name, list(self.mode))
                raise InputError(f"This run has no free parameter {quoted(name)}. {advice}")
            if not np.isfinite(value):
                raise InputError(f"{name} must be a finite number, not {value}.")
        return np.array([[*{**self.mode, **values}.values()]], dtype=float)


def _range(parameter: Parameter, start: float) -> tuple[float, float]:
    if parameter.levels:
        return min(parameter.levels), max(parameter.levels)
    bounds = np.array(parameter.support)
    ends = [*np.where(np.isfinite(bounds), bounds, quantile(parameter, [0.001, 0.999])), start]
    return float(min(ends)), float(max(ends))
