"""Conditioning on the observations, for each draw of the unknowns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator
from kohlab.model.likelihood import Hyperparameters, Likelihood
from kohlab.model.linearised import LinearisedEmulator
from kohlab.model.response import Bordered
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
    def join(parts: Sequence[Predictive], axis: int) -> Predictive:
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(Predictive)]
        return Predictive(*(np.concatenate([getattr(p, n) for p in parts], axis) for n in names))


_Batch = Callable[[Array, Hyperparameters], Predictive]


def pieces(likelihood: Likelihood, inputs: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """New inputs in pieces, so that memory does not grow with their number."""
    size = _piece_size(likelihood)
    return (inputs.iloc[start : start + size] for start in range(0, max(len(inputs), 1), size))


def _piece_size(likelihood: Likelihood) -> int:
    """Each piece repeats the work at the observations and any factorisation of the emulator."""
    if likelihood.inferred or not likelihood.dense:
        return 2000
    return int(np.clip(6 * len(likelihood.output), 400, 2000))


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
    """At the observed points, if they are to be left out, and then at `inputs`."""
    prepare = _with_processes if likelihood.dense else _without_processes
    moments = prepare(likelihood, inputs, leave_out)
    cost = draw_cost(likelihood, len(inputs))
    step = int(np.clip(4e-3 / cost, 1, 1000))

    def batch(start: int) -> Predictive:
        rows = slice(start, start + step)
        with np.errstate(all="ignore"):
            return moments(theta[rows], likelihood.split(values[rows]))

    return Predictive.join(map_threads(batch, range(0, len(theta), step), cost * step), axis=0)


def _after_observed(likelihood: Likelihood, inputs: pd.DataFrame) -> pd.DataFrame:
    observed = likelihood.observed.inputs
    return pd.concat([observed, inputs], ignore_index=True) if len(inputs) else observed


def _without_processes(likelihood: Likelihood, inputs: pd.DataFrame, leave_out: bool) -> _Batch:
    """Given a draw, the observations say no more about any other point."""
    size = len(likelihood.output) if leave_out or not len(inputs) else 0
    respond = likelihood.response_at(_after_observed(likelihood, inputs) if size else inputs)

    def moments(theta: Array, hyper: Hyperparameters) -> Predictive:
        mean = respond(theta, hyper.emulator, False).mean[:, 0 if leave_out else size :]
        zero, log_weights = np.zeros_like(mean), np.zeros_like(mean)
        if leave_out:
            residuals, noise = likelihood.output - mean[:, :size], likelihood.noise_variances(hyper)
            log_weights[:, :size] = -likelihood.each_given_the_rest(residuals, noise)
        extra = zero + (hyper.noise**2).sum(1, keepdims=True)
        return Predictive(mean, zero, zero, zero, mean, zero, extra, log_weights)

    return moments


def _with_processes(likelihood: Likelihood, inputs: pd.DataFrame, leave_out: bool) -> _Batch:
    size, together = len(likelihood.output), _after_observed(likelihood, inputs)
    source, wanted = likelihood.source, slice(0 if leave_out else size, None)
    emulated = None
    if likelihood.uncertain and isinstance(source, Emulator | LinearisedEmulator):
        emulated = source.bordered_at(together, size)
    else:
        respond = likelihood.response_at(together)
    discrepancy_at = likelihood.discrepancy and likelihood.discrepancy.bordered_at(together, size)

    def moments(theta: Array, hyper: Hyperparameters) -> Predictive:
        f = emulated(theta, hyper.emulator if hyper.emulator.size else None) if emulated else None
        simulated = f.mean if f else respond(theta, hyper.emulator, False).mean
        priors = f, discrepancy_at(hyper.discrepancy) if discrepancy_at else None
        lower = np.zeros((len(theta), size, size))
        for prior in filter(None, priors):
            lower += prior.border[:, :size]
        likelihood.add_noise(lower, hyper)
        linalg.cholesky(lower)
        whitened = linalg.solve(lower, (likelihood.output - simulated[:, :size])[:, None])

        mean = simulated[:, wanted]
        zero = np.zeros_like(mean)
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
            zero + (hyper.noise**2).sum(1, keepdims=True),
            zero.copy(),
        )
        return _leave_out(result, lower, whitened, rows_sum[:, :size]) if leave_out else result

    return moments


def _given(
    prior: Bordered | None, wanted: slice, lower: Array, whitened: Array, zero: Array
) -> tuple[Array, Array, Array]:
    """A process's shift in mean, its prior variance, and its covariance with y times L⁻ᵀ."""
    if prior is None:
        return zero, zero, zero[..., None]
    rows = linalg.solve(lower, np.ascontiguousarray(prior.border[:, wanted]))
    return np.vecdot(rows, whitened), prior.variances[:, wanted], rows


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
