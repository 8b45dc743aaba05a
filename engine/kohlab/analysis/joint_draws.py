"""Joint draws at new inputs, for a downstream code that needs the correlations between points."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from kohlab.analysis.new_inputs import WARNING, Rows, warnings_in
from kohlab.analysis.predictions import Part, thinned
from kohlab.analysis.reopen import predicting
from kohlab.analysis.study import Trusted, check_count
from kohlab.errors import InputError
from kohlab.model import linalg
from kohlab.model.joint import joint_at
from kohlab.parallel import map_threads, single_threaded_blas
from kohlab.runs.folder import RunFolder

__all__ = ["MOST_DRAWS", "MOST_POINTS", "only_numbers", "predict_draws"]

MOST_POINTS, MOST_DRAWS = 2000, 10_000

_SECONDS = 2.0  # nominal work that decides how many of the fit's draws are mixed


def predict_draws(
    run: RunFolder,
    table: str | Path | pd.DataFrame,
    observable: str | None = None,
    *,
    draws: int = 200,
    scatter: bool = False,
    part: Part = "process",
    problem: Trusted = None,
) -> pd.DataFrame:
    """The inputs, then one column for each draw, in the user's units.

    `scatter` adds the fitted scatter to each point on its own. Reported errors are never added.
    """
    check_count("draws", draws, MOST_DRAWS)
    if scatter and part != "process":
        raise InputError(f"The scatter is about the whole process, not about the {part}.")
    rows = Rows(run, table, observable)
    name, inputs = rows.name, rows.inputs
    if len(inputs) > MOST_POINTS:
        raise InputError(
            f"Joint draws take at most {MOST_POINTS:,} points, and the table has {len(inputs):,}. "
            "Keep only those whose correlations matter, or predict without draws."
        )
    rng = np.random.default_rng([run.problem.fit.seed, 4])
    with single_threaded_blas():
        posterior, fitted = predicting(run, name, problem)
        likelihood = posterior.likelihoods[name]
        size = len(likelihood.known) + len(inputs)
        cost = linalg.seconds(size**3, 3 * size**2) + likelihood.source.cost(
            size, likelihood.inferred
        )
        # Where a factor is costly, it serves several draws.
        most = max(50, int(_SECONDS / cost)) if likelihood.dense else draws
        theta, values = posterior.arguments(name, thinned(fitted, min(draws, most)))
        moments = joint_at(likelihood, inputs, part)
        owners = rng.permutation(np.linspace(0, len(theta), draws, endpoint=False).astype(int))
        curves = rng.standard_normal((draws, len(inputs)))

        def fill(index: int) -> None:
            mean, covariance = moments(theta[index], values[index])
            factor = np.empty((len(inputs), 0)) if covariance is None else linalg.root(covariance)
            own = owners == index
            curves[own] = mean + curves[own, : factor.shape[1]] @ factor.T

        map_threads(fill, range(len(theta)), cost * likelihood.dense)
    if scatter:
        noise = likelihood.noise
        sds = np.sqrt(noise.scatter_variance(likelihood.own(noise, values), inputs))[owners]
        curves += sds * rng.normal(size=curves.shape) * noise.model.widenings(rng, curves.shape)
    scale = likelihood.source.scale
    curves = scale.width * curves if part == "discrepancy" else scale.restore(curves)
    if run.problem.observables[name].transform == "log10":
        curves = 10**curves
    columns = pd.DataFrame(curves.T, columns=[f"draw_{i + 1}" for i in range(draws)])
    return rows.around(columns)


def only_numbers(drawn: pd.DataFrame) -> pd.DataFrame:
    """For a code that reads every column after the inputs. Extrapolation is a Python warning."""
    for text in warnings_in(drawn):
        warnings.warn(text, stacklevel=3)
    return drawn.drop(columns=WARNING, errors="ignore")
