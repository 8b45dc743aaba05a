"""Which measurement would most narrow a parameter, a derived number or a prediction."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from kohlab.analysis.new_inputs import Rows
from kohlab.analysis.predictions import spread_out, thinned
from kohlab.analysis.reopen import chosen_observable, predicting, reopen, saved_draws
from kohlab.analysis.study import Trusted, result_of
from kohlab.arrays import Array
from kohlab.data.errors import error_columns, spread
from kohlab.data.load import load_inputs
from kohlab.data.measurements import written_out
from kohlab.data.rows import Findings
from kohlab.data.rows import Rows as Cells
from kohlab.errors import InputError
from kohlab.methods import METHODS
from kohlab.model.joint import joint_at
from kohlab.model.likelihood import Likelihood
from kohlab.model.posterior import Posterior
from kohlab.model.prediction import draw_cost, pieces, predict_at
from kohlab.parallel import single_threaded_blas
from kohlab.phrases import quoted, suggestion
from kohlab.runs.folder import RunFolder
from kohlab.runs.summary import quantities_of

__all__ = ["measure_next", "targets_of"]

_MOST_CANDIDATES = 5000
_SECONDS, _DRAWS = 4.0, (500, 4000)  # nominal; 500 draws give a squared correlation to ±0.04
_MOST_TARGET_POINTS = 50
_FOR_COVARIANCES, _PIECE = 24, 200  # draws, and candidates at a time. These vary little by draw.


def targets_of(run: RunFolder) -> list[str]:
    """An observable stands for its prediction."""
    return list(dict.fromkeys([*quantities_of(result_of(run)), *run.problem.observables]))


def measure_next(
    run: RunFolder | str | Path,
    candidates: str | Path | pd.DataFrame | None = None,
    observable: str | None = None,
    *,
    target: str | None = None,
    at: Mapping[str, float | str] | None = None,
    error: float | str | None = None,
    problem: Trusted = None,
) -> pd.DataFrame:
    """Candidate measurements, the best first, with the sd that each alone would leave `target`.

    It is the linear Bayes forecast (Goldstein and Wooff 2007), so a refit does at least as well on
    average. A prediction is that `at` some inputs, or else over the observable's own points.
    Without a target, it is the parameter that a candidate can narrow most.
    `error` is a number or such as "5%", for candidates whose table has no errors.
    """
    run = run if isinstance(run, RunFolder) else RunFolder(run)
    if not METHODS[result_of(run)["method"]].bayesian:
        raise InputError("Forecasting a measurement needs a run by MCMC, HMC, VI or MAP.")
    targets = targets_of(run)
    if target is not None and target not in targets:
        raise InputError(
            f"This run has no {quoted(target)} to narrow. {suggestion(target, targets)}"
        )
    name = chosen_observable(run, observable)
    table = _usual_candidates(run, name) if candidates is None else candidates
    rows = Rows(run, table, name)
    if len(rows.inputs) > _MOST_CANDIDATES:
        raise InputError(
            f"There are {len(rows.inputs):,} candidates, and the limit is {_MOST_CANDIDATES:,}."
        )
    with single_threaded_blas():
        fitted = reopen(run, problem)
        posterior = predicting(run, name, problem, fitted)[0]
        likelihood, scale = posterior.likelihoods[name], posterior.sources[name].scale
        most = int(np.clip(_SECONDS / draw_cost(likelihood, len(rows.inputs)), *_DRAWS))
        draws = thinned(saved_draws(run)[0], most)
        means, variances, scatter = _moments(posterior, name, draws, rows.inputs)
        expected = scale.restore(means.mean(0))
        errors = _errors(run, name, table, error, expected)
        typical = likelihood.noise.typical_variances(rows.inputs)
        if name in run.dataset.predicted and np.isnan(errors).any():
            raise InputError(
                f"{name} has not been measured yet, so give the error that you expect."
            )
        reported = np.where(np.isnan(errors), typical, (errors / scale.width) ** 2)
        total = means.var(0) + variances + likelihood.noise.model.variance * (reported + scatter)
        if target is None:
            free = {key: draws[key] for key in result_of(run)["parameters"]}
            gains = {
                key: np.nanmax(_removed(own[:, None], 0, 0, means, total))
                for key, own in free.items()
            }
            target = str(pd.Series(gains).fillna(0).idxmax())
        if target in quantities_of(result_of(run)):
            values, own, shared = draws[target][:, None], np.zeros(1), np.zeros(())
        else:
            other, points = predicting(run, target, problem, fitted)[0], _points(run, target, at)
            values, own, _ = _moments(other, target, draws, points)
            shared = np.zeros(())
            if target == name and likelihood.dense:
                arguments = spread_out(posterior, name, draws, _FOR_COVARIANCES)
                shared = _covariances(likelihood, *arguments, points, rows.inputs)
    removed = _removed(values, own, shared, means, total)
    errors = scale.width * np.sqrt(reported)
    if run.problem.observables[name].transform == "log10":
        expected, errors = 10**expected, np.log(10) * errors * 10**expected
    ratios = np.sqrt(np.clip(1 - removed, 0, 1))
    found = {"expected": expected, "error": errors, "sd_ratio": ratios, "target": target}
    return rows.around(pd.DataFrame(found)).sort_values(
        "sd_ratio", kind="stable", ignore_index=True
    )


def _removed(
    values: Array, own: Array | float, shared: Array | float, means: Array, total: Array
) -> Array:
    """The share of the target's variance, by candidate. Given a draw, it has `own` and `shared`."""
    covariances = (values - values.mean(0)).T @ (means - means.mean(0)) / len(means) + shared
    return (covariances**2).sum(0) / total / (values.var(0) + own).sum()


def _usual_candidates(run: RunFolder, name: str) -> pd.DataFrame:
    """The test points and any that a campaign holds. Without those, the measured ones again."""
    data, label = run.dataset.every[name], run.problem.observables[name].label
    known = data.test or data.observations
    if known.inputs.columns.empty:
        return pd.DataFrame({"candidate": [name]})
    table, campaign = known.inputs, data.simulations and data.simulations.campaign
    names = pd.Series(known.labels)
    if campaign and list(campaign.points) == list(table):
        table = pd.concat([table, data.observations.inputs, campaign.points], ignore_index=True)
        names = pd.concat(
            [names, pd.Series(data.observations.labels), written_out(campaign.points)]
        )
    named = table.assign(**{label: names.to_numpy()}) if label and label not in table else table
    return named[~table.duplicated()].iloc[:: -(-len(table) // _MOST_CANDIDATES)]


def _points(run: RunFolder, name: str, at: Mapping[str, float | str] | None) -> pd.DataFrame:
    if at:
        return load_inputs(run.dataset, name, pd.DataFrame([at]))
    data = run.dataset.every[name]
    inputs = (data.test or data.observations).inputs
    return inputs.iloc[:: -(-len(inputs) // _MOST_TARGET_POINTS)].reset_index(drop=True)


def _moments(
    posterior: Posterior, name: str, draws: Mapping[str, Array], inputs: pd.DataFrame
) -> tuple[Array, Array, Array]:
    """Standardised: each draw's prediction, the mean variance about that, and the scatter's."""
    likelihood = posterior.likelihoods[name]
    arguments = spread_out(posterior, name, draws, _DRAWS[1])
    found = (predict_at(likelihood, *arguments, piece) for piece in pieces(likelihood, inputs))
    parts = [(p.process_mean, p.process_variance.mean(0), p.extra_variance.mean(0)) for p in found]
    means, variances, scatter = map(np.hstack, zip(*parts, strict=True))
    return means, variances, scatter


def _covariances(
    likelihood: Likelihood, theta: Array, values: Array, points: pd.DataFrame, inputs: pd.DataFrame
) -> Array:
    """[points, inputs] given a draw, through δ and the emulator's error, on average."""
    found = np.zeros((len(points), len(inputs)))
    for start in range(0, len(inputs), _PIECE):
        own = slice(start, start + _PIECE)
        moments = joint_at(likelihood, pd.concat([points, inputs.iloc[own]], ignore_index=True))
        for draw in zip(theta, values, strict=True):
            if (covariance := moments(*draw)[1]) is not None:
                found[:, own] += covariance[: len(points), len(points) :] / len(theta)
    return found


def _errors(
    run: RunFolder, name: str, table: str | Path | pd.DataFrame, error: object, expected: Array
) -> Array:
    """On the fitted scale, and NaN where none is given."""
    settings, findings = run.problem.observables[name], Findings()
    logged, text = settings.transform == "log10", str(error).strip()
    sizes = 10**expected if logged else np.abs(expected)
    try:
        given = np.nan if error is None else float(text.removesuffix("%"))
    except ValueError:
        given = 0.0
    if given <= 0 or np.isinf(given):
        raise InputError(
            f'The error must be a positive number, or such as "5%", not {quoted(text)}.'
        )
    errors = given * (sizes / 100 if text.endswith("%") else np.ones_like(sizes))
    own = ["error", *(term for term in error_columns(settings) if term in settings.error_terms)]
    cells = Cells(Path(table) if isinstance(table, str) else table, ("candidates",), own, findings)
    if columns := ["error"] if cells.has("error") else [c for c in own if cells.has(c)]:
        stated = np.sqrt(np.nansum([spread(cells, c, cells.key) ** 2 for c in columns], axis=0))
        errors = np.where(stated > 0, stated, errors)
    findings.raise_any()
    return errors / (np.log(10) * sizes) if logged else errors
