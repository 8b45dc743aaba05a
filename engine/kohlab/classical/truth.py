"""The true process ζ, estimated by a Gaussian process on the observations alone."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.classical.space import Space
from kohlab.data.types import Dataset
from kohlab.errors import InputError
from kohlab.inference.climbing import climb
from kohlab.inference.modes import laplace_scale
from kohlab.model import linalg
from kohlab.model.joint import joint_at
from kohlab.model.posterior import Posterior
from kohlab.model.response import Moments, Response
from kohlab.model.scaling import Scale
from kohlab.problem.schema import FitSettings, OwnPriors, Prior

__all__ = ["MOST_OBSERVATIONS", "Truths"]

MOST_OBSERVATIONS = 4000
_SMALL = 200  # larger sets are first fitted on this many points

_ORDER_ONE = Prior.model_validate({"prior": "log_normal", "log_mean": 0, "log_sd": 1})
_PRIORS = {
    "discrepancy_sd": _ORDER_ONE,
    "discrepancy_length": _ORDER_ONE,
    "noise_sd": Prior.model_validate({"prior": "half_normal", "sd": 0.5}),
}


class Truths:
    """Of each observable, fitted when first asked for, in its simulator's standardised units."""

    def __init__(self, space: Space) -> None:
        self._space, self._dataset = space, space.posterior.dataset
        self._fits: dict[str, tuple[Posterior, Array]] = {}
        for name, data in self._dataset.observables.items():
            if (count := len(data.observations.output)) > MOST_OBSERVATIONS:
                raise InputError(
                    f"{name} has {count:,} observations, and the L2 and KO estimates take at most "
                    f"{MOST_OBSERVATIONS:,}. Average replicates, or use chi2."
                )

    def at(self, name: str, inputs: pd.DataFrame) -> tuple[Array, Array]:
        """The mean, and a root of the covariance."""
        model, values = self._fit(name)
        mean, covariance = joint_at(model.likelihoods[name], inputs)(np.empty(0), values)
        assert covariance is not None
        own, wanted = model.sources[name].scale, self._space.posterior.sources[name].scale
        return wanted(own.restore(mean)), linalg.root(covariance) * own.width / wanted.width

    def noise(self, name: str) -> float:
        """σ, the scatter about ζ beyond the reported errors."""
        if not self._dataset.problem.observables[name].extra_noise:
            return 0.0
        model, values = self._fit(name)
        ratio = model.sources[name].scale.width / self._space.posterior.sources[name].scale.width
        likelihood = model.likelihoods[name]
        return float(likelihood.own(likelihood.noise, values[None])[0, 0] * ratio)

    def _fit(self, name: str) -> tuple[Posterior, Array]:
        if name not in self._fits:
            count, tick = len(self._dataset.observables[name].observations.output), self._space.tick
            rows = np.sort(np.random.default_rng(0).permutation(count)[:_SMALL])
            model = self._model(name, rows)
            # Two explanations compete: a wiggly signal, and a smooth one under noise.
            wiggly = np.array([-2.0 if "noise" in u.name else -1.0 for u in model.unknowns])
            peaks = [climb(model.target(tick), s, tolerance=0.02) for s in (wiggly, 0 * wiggly)]
            peak = max(peaks, key=lambda peak: peak.value)
            if count > _SMALL:
                scale = laplace_scale(model.target(tick), peak.point) * np.sqrt(_SMALL / count)
                model = self._model(name, np.arange(count))
                peak = climb(model.target(tick), peak.point, scale, tolerance=0.1)
            self._fits[name] = model, model.prior.values(peak.point[None])[0]
        return self._fits[name]

    def _model(self, name: str, rows: np.ndarray) -> Posterior:
        """The KOH model of a constant simulator, whose δ is then ζ itself."""
        problem, data = self._dataset.problem, self._dataset.observables[name]
        settings, observed = problem.observables[name], data.observations
        width = float(self._space.posterior.sources[name].scale.width)
        changed = {
            "noise": "normal",
            "discrepancy": None,
            "discrepancy_size": None,
            "separate_kinds": False,
            "priors": OwnPriors(),
            "discrepancy_mean": "linear" if settings.discrepancy_mean == "linear" else "constant",
            "hyperpriors": settings.hyperpriors.model_copy(update=_PRIORS),
        }
        problem = problem.model_copy(
            update={
                "observables": {name: settings.model_copy(update=changed)},
                "constraints": [],
                "fit": FitSettings(),
            }
        )
        chosen = replace(observed.rows(np.isin(np.arange(len(observed.output)), rows)), sources={})
        data = replace(data, parameters=[], observations=chosen, simulations=None)
        constant = _Constant(Scale.of_spread(observed.output, fallback=width))
        return Posterior(Dataset(problem, {}, {name: data}, []), {name: constant})


@dataclass(frozen=True)
class _Constant:
    scale: Scale

    def at(self, inputs: pd.DataFrame) -> Response:
        return lambda theta, _, __: Moments(
            np.zeros((len(theta), len(inputs))), None, lambda _, __: (np.zeros_like(theta), None)
        )

    def cost(self, count: int, inferred: bool) -> float:
        return linalg.seconds(elements=count)
