"""Conditioning on the observations, for each draw of the unknowns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.likelihood import Likelihood
from kohlab.parallel import map_threads

__all__ = ["Predictive", "draw_cost", "fitted_and_new", "pieces", "predict_at"]


@dataclass(frozen=True)
class Predictive:
    """Normal moments, [draws, points], in standardised units."""

    simulator_mean: Array
    simulator_variance: Array
    discrepancy_mean: Array
    discrepancy_variance: Array
    process_mean: Array
    process_variance: Array
    extra_variance: Array  # σ²
    # For leave-one-out: what turns draws given all the data into draws without this point.
    log_weights: Array

    @staticmethod
    def join(parts: Sequence["Predictive"], axis: int) -> "Predictive":
        names = [field.name for field in fields(Predictive)]
        return Predictive(*(np.concatenate([getattr(p, n) for p in parts], axis) for n in names))


def pieces(likelihood: Likelihood, inputs: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """New inputs in pieces, so that time and memory grow in proportion to their number."""
    size = max(len(likelihood.output), 500 if likelihood.inferred else 200)
    size = size if likelihood.dense else 2000
    return (inputs.iloc[start : start + size] for start in range(0, max(len(inputs), 1), size))


def draw_cost(likelihood: Likelihood, count: int) -> float:
    """Nominal seconds for one draw at `count` new inputs."""
    size = len(likelihood.output)
    piece = min(count, max(size, 200))
    each = likelihood.source.cost(size + piece, likelihood.inferred)
    each += linalg.seconds(elements=20 * (size + piece))
    if likelihood.dense:
        each += linalg.seconds(size**2 * (4 * size + 2 * piece), 2 * (size + piece) ** 2)
    return each * max(1.0, count / max(piece, 1))


def predict_at(
    likelihood: Likelihood, theta: Array, values: Array, inputs: pd.DataFrame
) -> Predictive:
    return _condition(likelihood, theta, values, inputs, leave_out=False)


def fitted_and_new(
    likelihood: Likelihood, theta: Array, values: Array, inputs: pd.DataFrame
) -> Predictive:
    """The observed points, each left out in turn, followed by `inputs`."""
    parts = [
        _condition(likelihood, theta, values, piece, leave_out=number == 0)
        for number, piece in enumerate(pieces(likelihood, inputs))
    ]
    return Predictive.join(parts, axis=1)


def _condition(
    likelihood: Likelihood, theta: Array, values: Array, inputs: pd.DataFrame, leave_out: bool
) -> Predictive:
    size, count = len(likelihood.output), len(inputs)
    together = likelihood.observed.inputs
    if len(inputs):
        together = pd.concat([together, inputs], ignore_index=True)
    respond = likelihood.response_at(together)
    discrepancy_at = likelihood.discrepancy.at(together) if likelihood.discrepancy else None
    wanted = slice(0 if leave_out else size, size + count)

    def batch(rows: slice) -> Predictive:
        hyper = likelihood.split(values[rows])
        with np.errstate(all="ignore"):
            moments = respond(theta[rows], hyper.emulator, False)
        mean, noise = moments.mean[:, wanted], likelihood.noise_variances(hyper)
        residuals = likelihood.output - moments.mean[:, :size]
        zero = np.zeros_like(mean)
        extra = zero + (hyper.noise**2).sum(1, keepdims=True)
        if not likelihood.dense:
            log_weights = zero.copy()
            if leave_out:
                log_weights[:, :size] = -likelihood.each_given_the_rest(residuals, noise)
            return Predictive(mean, zero, zero, zero, mean, zero, extra, log_weights)

        priors = [
            moments.covariance,
            discrepancy_at(hyper.discrepancy, False)[0] if discrepancy_at else None,
        ]
        lower = np.zeros((len(mean), size, size))
        for prior in priors:
            lower += 0.0 if prior is None else prior[:, :size, :size]
        likelihood.add_noise(lower, hyper)
        linalg.cholesky(lower)
        whitened = linalg.solve(lower, residuals[:, None])

        (f_shift, f_prior, f_rows), (d_shift, d_prior, d_rows) = (
            _given(prior, wanted, lower, whitened, zero) for prior in priors
        )
        rows_sum = f_rows + d_rows
        result = Predictive(
            mean + f_shift,
            np.maximum(f_prior - np.vecdot(f_rows, f_rows), 0),
            d_shift,
            np.maximum(d_prior - np.vecdot(d_rows, d_rows), 0),
            mean + f_shift + d_shift,
            np.maximum(f_prior + d_prior - np.vecdot(rows_sum, rows_sum), 0),
            extra,
            zero.copy(),
        )
        return _leave_out(result, lower, whitened, rows_sum[:, :size]) if leave_out else result

    cost = draw_cost(likelihood, count)
    step = int(np.clip(4e-3 / cost, 1, 1000))
    batches = [slice(start, start + step) for start in range(0, len(theta), step)]
    return Predictive.join(map_threads(batch, batches, cost * step), axis=0)


def _given(
    prior: Array | None, wanted: slice, lower: Array, whitened: Array, zero: Array
) -> tuple[Array, Array, Array]:
    """A process's shift in mean, its prior variance, and its covariance with y times L⁻ᵀ."""
    if prior is None:
        return zero, zero, zero[..., None]
    size = lower.shape[1]
    rows = prior[:, wanted, :size].copy()
    if wanted.start == 0:
        rows[:, :size] = linalg.symmetric(rows[:, :size])
    linalg.solve(lower, rows)
    return np.vecdot(rows, whitened), linalg.diagonal(prior)[:, wanted], rows


def _leave_out(given_all: Predictive, lower: Array, whitened: Array, rows: Array) -> Predictive:
    """Take each observation's own pull out of the process: a rank-one downdate of K⁻¹."""
    size = lower.shape[1]
    weights = linalg.solve(lower, whitened.copy(), transposed=True)[:, 0]
    columns = linalg.solve(lower, np.tile(np.eye(size), (len(lower), 1, 1)))  # of L⁻¹
    precision, pull = np.vecdot(columns, columns), (rows * columns).sum(-1)
    mean, variance = given_all.process_mean.copy(), given_all.process_variance.copy()
    mean[:, :size] -= pull * weights / precision
    variance[:, :size] += pull**2 / precision
    given_all.log_weights[:, :size] = 0.5 * (weights**2 / precision - np.log(precision))
    return replace(given_all, process_mean=mean, process_variance=variance)
