"""Running a classical method, and casting its result as draws."""

from collections.abc import Callable

import numpy as np

from kohlab.classical.chi2 import ChiSquare, scatter_about
from kohlab.classical.ko import KennedyOHagan
from kohlab.classical.l2 import project
from kohlab.classical.result import Result
from kohlab.classical.space import Space
from kohlab.classical.truth import Truths
from kohlab.model.posterior import Posterior
from kohlab.outcome import Outcome
from kohlab.parallel import single_threaded_blas
from kohlab.runs.summary import Diagnostics

__all__ = ["estimate"]


def estimate(posterior: Posterior, tick: Callable[[], None] = lambda: None) -> Outcome:
    space, fit = Space(posterior, tick), posterior.dataset.problem.fit
    with single_threaded_blas():
        if fit.method == "chi2":
            result = ChiSquare(space).result()
        elif fit.method == "l2":
            result = project(space, Truths(space))
        else:
            result = KennedyOHagan(space, Truths(space)).result(fit.phi)
        return _outcome(space, result)


def _outcome(space: Space, result: Result) -> Outcome:
    best, posterior = result.minima[0], space.posterior
    point = dict(zip(space.names, best.point, strict=True))
    draws = dict(zip(space.names, result.draws.T, strict=True))
    for name, scatter in (result.scatters or scatter_about(space, best.point)).items():
        if posterior.dataset.problem.observables[name].extra_noise:
            key = f"{name}.noise_sd"
            point[key] = scatter * posterior.sources[name].scale.width
            draws[key] = np.full(len(result.draws), point[key])
    figures: Diagnostics = {"objective": best.value, "cautions": result.cautions, **result.figures}
    if len(space.discrete):
        figures["levels"] = [
            {"level": space.levels_of(minimum.point), "objective": minimum.value}
            for minimum in space.best_of_each_level(result.minima)
        ]
    notes = result.notes + [
        f"{name} is taken to have normal noise: only the Bayesian methods allow others."
        for name, settings in posterior.dataset.problem.measured.items()
        if settings.noise != "normal"
    ]
    if sum(bool(own.observed.sources) for own in posterior.likelihoods.values()) > 1:
        notes.append("Errors that observables share are taken as each one's own.")
    return Outcome(
        {name: values[None] for name, values in draws.items()},
        best.converged and result.converged,
        estimate={name: np.full((1, 1), value) for name, value in point.items()},
        figures=figures,
        notes=notes,
        left_out=result.left_out,
    )
