"""The prior predictive check: could the model, before any fit, have given these observations?"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from kohlab.analysis.emulators import choose_emulators
from kohlab.arrays import Array
from kohlab.data.types import Dataset
from kohlab.errors import FitError
from kohlab.model.assembly import assemble
from kohlab.model.likelihood import Likelihood
from kohlab.model.means import SimulatorMean
from kohlab.model.posterior import Posterior
from kohlab.model.size import check_size
from kohlab.parallel import single_threaded_blas
from kohlab.priors.parameters import Parameters
from kohlab.problem.schema import Problem

__all__ = ["prior_predictive"]

_SECONDS = 1.0
_PIECE = 2000  # observations at a time


def prior_predictive(dataset: Dataset, *, problem: Problem | None = None) -> pd.DataFrame:
    """For each observation, what the priors expect of the simulator and of a measurement.

    Values are on the fitted scale. `problem` supplies Python simulators.
    """
    dataset = replace(dataset, problem=dataset.problem.with_settings(scheme="modular"))
    check_size(dataset)
    rng = np.random.default_rng([dataset.problem.fit.seed, 6])
    priors, tables = Parameters(dataset.parameters, dataset.problem.constraints), []
    with single_threaded_blas():
        emulators = {name: choice.emulator for name, choice in choose_emulators(dataset).items()}
        posterior = assemble(dataset, emulators, problem)
        for name, likelihood in posterior.likelihoods.items():
            count = int(np.clip(_SECONDS / SimulatorMean(posterior, name).cost, 200, 1000))
            points = priors.sample(count, rng, least=30)
            draws = posterior.named(rng.standard_normal((len(points), len(posterior.unknowns))))
            values = posterior.arguments(name, draws)[1]
            for start in range(0, len(likelihood.output), _PIECE):
                rows = slice(start, start + _PIECE)
                tables.append(_check(posterior, name, rows, points, values, rng))
    return pd.concat(tables, ignore_index=True)


def _check(
    posterior: Posterior,
    name: str,
    rows: slice,
    points: Array,
    values: Array,
    rng: np.random.Generator,
) -> pd.DataFrame:
    likelihood = posterior.likelihoods[name]
    observed, scale = likelihood.observed, likelihood.source.scale
    simulated = SimulatorMean(posterior, name, observed.inputs.iloc[rows])(points)
    possible = np.isfinite(simulated).all(1)  # a fit takes the rest as impossible too
    if not possible.any():
        raise FitError(f"The simulator of {name} gives no number at any draw from the priors.")
    simulated = simulated[possible]
    used = posterior.parameters.columns(posterior.dataset.observables[name].parameters)
    theta = posterior.parameters.complete(points[possible])[:, used]
    sds = np.sqrt(_variances(likelihood, rows, theta, values[possible], rng))
    measured = simulated + sds * rng.standard_normal(sds.shape)
    table = {
        "observable": name,
        "label": observed.labels[rows],
        "observed": observed.output[rows],
        "error": observed.error[rows],
    }
    for prefix, sample in (("simulator", simulated), ("measurement", measured)):
        quantiles = scale.restore(np.quantile(sample, [0.05, 0.5, 0.95], axis=0))
        table |= {
            f"{prefix}_{q}": row for q, row in zip(("q05", "q50", "q95"), quantiles, strict=True)
        }
    pit = special.ndtr((likelihood.output[rows] - simulated) / sds).mean(0)
    return pd.DataFrame(table | {"pit": pit})


def _variances(
    likelihood: Likelihood, rows: slice, theta: Array, values: Array, rng: np.random.Generator
) -> Array:
    """Of δ + ε at each point, for each draw of the hyperparameters."""
    noise, inputs = likelihood.noise, likelihood.observed.inputs.iloc[rows]
    variances = noise.reported[rows] + noise.scatter_variance(likelihood.own(noise, values), inputs)
    variances = variances * noise.model.widenings(rng, variances.shape) ** 2
    for term in likelihood.biases:
        with np.errstate(all="ignore"):  # a size may have no value in part of the priors
            own = term.bordered_at(inputs, 1)(theta, likelihood.own(term, values)).variances
        variances += np.nan_to_num(own)
    return variances
