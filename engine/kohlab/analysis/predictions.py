"""Predictions mixed over the draws of a fit."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from kohlab.analysis.leave_one_out import smoothed
from kohlab.arrays import Array
from kohlab.data.faint import Faint
from kohlab.data.types import Measurements
from kohlab.model.likelihood import Likelihood
from kohlab.model.linearised import Linearised
from kohlab.model.noise_models import NoiseModel
from kohlab.model.posterior import Posterior
from kohlab.model.prediction import Predictive, draw_cost, fitted_and_new, pieces, predict_at
from kohlab.runs.summary import Scores

__all__ = [
    "Part",
    "at_measurements",
    "at_new_inputs",
    "compare",
    "draws_within",
    "mixed_at_new_inputs",
    "scores",
    "spread_out",
    "thinned",
]

Part = Literal["process", "simulator", "discrepancy"]
Draws = Mapping[str, Array]

_NORMAL = NoiseModel()
_SECONDS = 0.7  # nominal work that decides how many draws are mixed
_FEWEST_DRAWS = 24
_MOST_UNDEFINED = 0.05  # of the draws, which is as much as a 90% interval leaves out on one side
_MOST_VALUES = 2_000_000  # draws × measurements, which are all held at once


def thinned(draws: Mapping[str, Array], most: int) -> dict[str, Array]:
    """At most `most` evenly spaced draws of each unknown, chains joined."""
    total = next(iter(draws.values())).size
    rows = np.linspace(0, total - 1, min(most, total)).astype(int)
    return {name: values.ravel()[rows] for name, values in draws.items()}


def at_measurements(
    posterior: Posterior, name: str, draws: Draws, most: int | None = None
) -> Predictive:
    """Draw by draw, at the fitted points (left out in turn) and then the test points."""
    data, likelihood = posterior.dataset.observables[name], posterior.likelihoods[name]
    inputs = data.test.inputs if data.test else data.observations.inputs.iloc[:0]
    room = max(_FEWEST_DRAWS, _MOST_VALUES // (len(likelihood.output) + len(inputs)))
    most = min(most or _affordable(likelihood, len(inputs)), room)
    arguments = spread_out(posterior, name, draws, most)
    return fitted_and_new(likelihood, *arguments, inputs)


def draws_within(posterior: Posterior, seconds: float) -> int:
    """How many draws `at_measurements` can take for all observables in that time, from 2 to 50."""
    cost = sum(
        draw_cost(posterior.likelihoods[name], len(data.test.output) if data.test else 0)
        for name, data in posterior.dataset.observables.items()
    )
    return int(np.clip(seconds / cost, 2, 50))


def compare(posterior: Posterior, name: str, predictive: Predictive) -> pd.DataFrame:
    """The `predictions` table of one observable."""
    data, likelihood = posterior.dataset.observables[name], posterior.likelihoods[name]
    sets: dict[str, Measurements] = {"fitted": data.observations}
    sets |= {"test": data.test} if data.test else {}
    observed = np.concatenate([points.output for points in sets.values()])
    errors = np.concatenate([points.error for points in sets.values()])
    inputs = pd.concat([points.inputs for points in sets.values()], ignore_index=True)
    sides = np.concatenate([0 * p.output if p.sides is None else p.sides for p in sets.values()])
    below, above = np.concatenate([points.bars for points in sets.values()], axis=1)
    scale, model = likelihood.source.scale, likelihood.noise.model
    with np.errstate(all="ignore"):
        weights, ks = smoothed(predictive.log_weights)
        noise = likelihood.noise.reported_variances(errors, inputs) + predictive.extra_variance
        # These move the measurement, and not the process.
        if likelihood.systematics and (shared := data.observations.shared) is not None:
            noise[:, : len(likelihood.output)] += np.diag(shared) / scale.width**2
        spread = _measurement_scale(model, predictive.process_variance, noise)
        shifts = np.concatenate([p.skew.shift if p.skew else 0 * p.output for p in sets.values()])
        standardised = (scale(observed + shifts) - predictive.process_mean) / spread
        log_densities = likelihood.noise.log_terms(standardised**2, spread**2)
        fitted = slice(len(likelihood.output))
        log_densities[:, fitted] = -predictive.log_weights[:, fitted]
        log_score = special.logsumexp(log_densities, b=weights, axis=0) - np.log(scale.width) * (
            sides == 0
        )
    mean, sd = _mix(predictive.process_mean, predictive.process_variance, weights)
    pit = (weights * model.cdf(standardised)).sum(0)
    # Of a limit, the unseen value's PIT is anywhere on its side of this one.
    shares = np.random.default_rng(0).uniform(size=len(pit))
    pit = np.select([sides > 0, sides < 0], [shares * pit, 1 - shares * (1 - pit)], pit)
    for first, points in zip((0, len(likelihood.output)), sets.values(), strict=False):
        if points.faint:
            rows = first + np.flatnonzero(points.faint.error)
            spreads = scale.width * np.sqrt(predictive.process_variance + predictive.extra_variance)
            decades = scale.restore(predictive.process_mean[:, rows]), spreads[:, rows]
            pit[rows], log_score[rows] = _of_faint(
                points.faint.take(rows - first), *decades, weights[:, rows]
            )
    simulator = _mix(predictive.simulator_mean, predictive.simulator_variance)
    discrepancy = _mix(predictive.discrepancy_mean, predictive.discrepancy_variance)
    return pd.DataFrame(
        {
            "observable": name,
            "set": [kind for kind, points in sets.items() for _ in points.labels],
            "label": [label for points in sets.values() for label in points.labels],
            "observed": observed,
            "error": errors,
            "mean": scale.restore(mean),
            "sd": scale.width * sd,
            "sd_measurement": scale.width
            * np.sqrt(sd**2 + model.variance * (weights * noise).sum(0)),
            "simulator_mean": scale.restore(simulator[0]),
            "simulator_sd": scale.width * simulator[1],
            "discrepancy_mean": scale.width * discrepancy[0],
            "discrepancy_sd": scale.width * discrepancy[1],
            "pit": pit,
            "log_score": log_score,
            "pareto_k": ks,
            "limit": sides,
            "error_low": below,
            "error_high": above,
        }
    )


def scores(table: pd.DataFrame) -> Scores:
    """RMSE and coverage of one observable's `predictions` table."""

    def of(kind: str) -> tuple[float | None, float | None]:
        rows = table[(table["set"] == kind) & (table["limit"] == 0)]
        if rows.empty:
            return None, None
        misses = (rows["mean"] - rows["observed"]).to_numpy()
        return float(np.sqrt(np.mean(misses**2))), float(rows["pit"].between(0.05, 0.95).mean())

    (test_rmse, test_coverage), (loo_rmse, loo_coverage) = of("test"), of("fitted")
    return {
        "test_rmse": test_rmse,
        "test_coverage_90": test_coverage,
        "loo_rmse": loo_rmse,
        "loo_coverage_90": loo_coverage,
    }


def at_new_inputs(
    posterior: Posterior, name: str, draws: Draws, inputs: pd.DataFrame, part: Part
) -> pd.DataFrame:
    """Mean, sd and quantiles in the user's units.

    For the process there are two more intervals: `value` adds the fitted scatter, and
    `measurement` a reported error as well.
    """
    return mixed_at_new_inputs(name, [(posterior, draws, inputs, 1.0)], part)


def mixed_at_new_inputs(
    name: str, models: Sequence[tuple[Posterior, Draws, pd.DataFrame, float]], part: Part
) -> pd.DataFrame:
    """The same of a mixture: each model with its draws, the inputs as it reads them, and a weight.

    The scatter has the shape that the heaviest gives it, and each one's own variance.
    """
    posterior, _, inputs, _ = max(models, key=lambda own: own[3])
    likelihood = posterior.likelihoods[name]
    logged = posterior.dataset.problem.observables[name].transform == "log10"
    model, tables = likelihood.noise.model, []
    drawn = [
        spread_out(own, name, draws, _affordable(own.likelihoods[name], len(inputs)))
        for own, draws, _, _ in models
    ]
    counts = np.array([len(theta) for theta, _ in drawn])
    weights = np.repeat([own[3] for own in models] / counts, counts) if len(models) > 1 else None
    for piece in pieces(likelihood, inputs.reset_index(drop=True)):
        parts = [
            _components(own.likelihoods[name], *arguments, rows.iloc[piece.index], part, model)
            for (own, _, rows, _), arguments in zip(models, drawn, strict=True)
        ]
        means, variances, scatter, noise = np.concatenate(parts, axis=1)
        columns = dict(zip(("mean", "sd"), _mix(means, variances, weights), strict=True))
        levels, sds = {"q05": 0.05, "q50": 0.5, "q95": 0.95}, np.sqrt(variances)
        quantiles = {key: _quantile(means, sds, p, _NORMAL, weights) for key, p in levels.items()}
        value = {}
        if part == "process":
            shape = model if scatter.any() else _NORMAL
            sds = _measurement_scale(shape, variances, scatter)
            value = {
                f"value_{k}": _quantile(means, sds, p, shape, weights) for k, p in levels.items()
            }
            sds = _measurement_scale(model, variances, noise)
            for key in ("q05", "q95"):
                quantiles[f"measurement_{key}"] = _quantile(means, sds, levels[key], model, weights)
        if logged:
            with np.errstate(over="ignore", invalid="ignore"):  # far from the simulations
                value, quantiles = ({k: 10**v for k, v in d.items()} for d in (value, quantiles))
                quantiles |= {f"log10_{key}": moment for key, moment in columns.items()}
                variances = variances * np.log(10) ** 2
                means = 10**means * np.exp(variances / 2)
                moments = _mix(means, means**2 * np.expm1(variances), weights)
            columns = dict(zip(columns, moments, strict=True))
        tables.append(pd.DataFrame(value | columns | quantiles))
    return pd.concat(tables, ignore_index=True)


def _components(
    likelihood: Likelihood,
    theta: Array,
    values: Array,
    inputs: pd.DataFrame,
    part: Part,
    model: NoiseModel,
) -> Array:
    """[4, draws, inputs]: means, variances, and `model`'s squared scales of scatter and of noise.

    Where a few draws have no value, others stand in for them. Where many have none, all is NaN.
    """
    predictive, scale = predict_at(likelihood, theta, values, inputs), likelihood.source.scale
    offset = 0.0 if part == "discrepancy" else scale.centre
    square = scale.width**2 * likelihood.noise.model.variance / model.variance
    # An observable that has never been measured has no typical error.
    typical = likelihood.noise.typical_variances(inputs) * likelihood.is_measured
    found = np.array(
        [
            offset + scale.width * getattr(predictive, f"{part}_mean"),
            scale.width**2 * getattr(predictive, f"{part}_variance"),
            square * predictive.extra_variance,
            square * (typical + predictive.extra_variance),
        ]
    )
    undefined = ~np.isfinite(found).all(0)
    for column in np.flatnonzero(undefined.any(0)):
        lacking = undefined[:, column]
        if lacking.mean() > _MOST_UNDEFINED:
            found[..., column] = np.nan
        else:
            others = np.random.default_rng(0).choice(np.flatnonzero(~lacking), lacking.sum())
            found[:, lacking, column] = found[:, others, column]
    return found


def _affordable(likelihood: Likelihood, count: int) -> int:
    """How many draws to mix at `count` new inputs. Reaching 100 is worth a longer wait."""
    cost = draw_cost(likelihood, count)
    return int(np.clip(_SECONDS / cost, np.clip(10 / cost, _FEWEST_DRAWS, 100), 1000))


def spread_out(posterior: Posterior, name: str, draws: Draws, most: int) -> tuple[Array, Array]:
    """θ and the hyperparameters of at most `most` evenly spaced draws."""
    theta, values = posterior.arguments(name, thinned(draws, most))
    source = posterior.sources[name]
    return source.matched(theta) if isinstance(source, Linearised) else theta, values


def _of_faint(faint: Faint, means: Array, sds: Array, weights: Array) -> tuple[Array, Array]:
    """The PIT and the log score, on the measurements' own scale."""
    decades = np.minimum(means + sds * np.random.default_rng(0).standard_normal(sds.shape), 150)
    below = special.ndtr((faint.value - 10**decades) / faint.error)
    return (weights * below).sum(0), special.logsumexp(faint.log_density(decades), 0, weights)


def _mix(means: Array, variances: Array, weights: Array | None = None) -> tuple[Array, Array]:
    mean = np.average(means, axis=0, weights=weights)
    return mean, np.sqrt(np.average(variances + (means - mean) ** 2, axis=0, weights=weights))


def _measurement_scale(model: NoiseModel, process: Array, noise: Array) -> Array:
    """Normal ζ plus heavy-tailed ε is taken to have ε's shape, and their variance."""
    return np.sqrt(noise + process / model.variance)


def _quantile(
    means: Array, spreads: Array, level: float, model: NoiseModel, weights: Array | None
) -> Array:
    """Of a mixture, by false position between its components' own quantiles."""
    if not np.nansum(spreads):
        method: Any = "linear" if weights is None else "inverted_cdf"
        return np.quantile(means, level, axis=0, weights=weights, method=method)
    own = means + spreads * model.quantile(level)
    spreads = np.maximum(spreads, 1e-300)

    def excess(x: Array) -> Array:
        share = np.average(model.cdf((x - means) / spreads), 0, weights)
        return special.ndtri(np.clip(share, 1e-9, 1 - 1e-9)) - special.ndtri(level)

    # On the probit scale a near-normal mixture is nearly a line, so few steps are needed.
    a, b = own.min(0), own.max(0)
    at_a, at_b = excess(a), excess(b)
    for _ in range(40):
        if not (np.abs(at_b) > 1e-4).any():
            break
        gap = at_b - at_a
        x = b - at_b * (b - a) / np.where(gap == 0, np.inf, gap)
        at_x = excess(x)
        crossed = at_x * at_b < 0
        a, at_a = np.where(crossed, b, a), np.where(crossed, at_b, at_a / 2)
        b, at_b = x, at_x
    return b
