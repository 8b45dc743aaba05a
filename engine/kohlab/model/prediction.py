"""Conditioning on the observations, for each draw of the unknowns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.gridded import Gridded
from kohlab.model.likelihood import Likelihood
from kohlab.model.normal import Normal
from kohlab.model.response import Bordered
from kohlab.parallel import map_threads

__all__ = ["Predictive", "draw_cost", "fitted_and_new", "pieces", "predict_at"]

_PIECE, _PIECE_OVER_DATA = (400, 2000), 6  # new inputs at a time, and for each observation
_BATCH_SECONDS, _MOST_DRAWS = 4e-3, 1000  # of one batch of draws, which then stays in cache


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
    # At a point that is left out, and else 0: its miss from what the others predict, in sds, and
    # −log p(y | the others), which turns draws given all the data into draws without it.
    pulls: Array
    log_weights: Array

    @staticmethod
    def join(parts: Sequence[Predictive], axis: int) -> Predictive:
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(Predictive)]
        return Predictive(*(np.concatenate([getattr(p, n) for p in parts], axis) for n in names))


_Batch = Callable[[Array, Array], Predictive]


def pieces(likelihood: Likelihood, inputs: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """New inputs in pieces, so that memory does not grow with their number."""
    size = _piece_size(likelihood)
    return (inputs.iloc[start : start + size] for start in range(0, max(len(inputs), 1), size))


def _piece_size(likelihood: Likelihood) -> int:
    """Each piece repeats the work at the observations and any factorisation of the emulator."""
    if likelihood.inferred or not likelihood.dense:
        return _PIECE[1]
    return int(np.clip(_PIECE_OVER_DATA * len(likelihood.known), *_PIECE))


def draw_cost(likelihood: Likelihood, count: int) -> float:
    """Nominal seconds for one draw at `count` new inputs."""
    size = len(likelihood.known)
    piece = min(count, max(size, _PIECE[0] // 2))
    each = likelihood.source.cost(size + piece, likelihood.inferred)
    each += linalg.seconds(elements=20 * (size + piece))
    if likelihood.dense:
        each += linalg.seconds(size**2 * (4 * size + 2 * piece), 2 * (size + piece) ** 2)
    each += sum(term.extra_cost(size + piece) for term in likelihood.biases)
    each += 4 * likelihood.cost * isinstance(likelihood, Gridded)
    return each * max(1.0, count / max(piece, 1))


def predict_at(
    likelihood: Likelihood, theta: Array, values: Array, inputs: pd.DataFrame
) -> Predictive:
    return _condition(likelihood, theta, values, inputs, leave_out=False)


def fitted_and_new(
    likelihood: Likelihood, theta: Array, values: Array, inputs: pd.DataFrame
) -> Predictive:
    """The observed points, each left out in turn, followed by `inputs`."""
    new = list(pieces(likelihood, inputs))
    if isinstance(likelihood, Gridded) and len(inputs):  # whose observed points go by themselves
        new.insert(0, inputs.iloc[:0])
    parts = [
        _condition(likelihood, theta, values, piece, leave_out=number == 0)
        for number, piece in enumerate(new)
    ]
    return Predictive.join(parts, axis=1)


def _condition(
    likelihood: Likelihood, theta: Array, values: Array, inputs: pd.DataFrame, leave_out: bool
) -> Predictive:
    """At the observed points, if they are to be left out, and then at `inputs`."""
    prepare = _with_processes if likelihood.dense else _without_processes
    if isinstance(likelihood, Gridded) and leave_out:
        moments = _on_the_grid(likelihood)
    else:
        moments = prepare(likelihood, inputs, leave_out)
    cost = draw_cost(likelihood, len(inputs))
    step = int(np.clip(_BATCH_SECONDS / cost, 1, _MOST_DRAWS))

    def batch(start: int) -> Predictive:
        rows = slice(start, start + step)
        with np.errstate(all="ignore"):
            return moments(theta[rows], values[rows])

    return Predictive.join(map_threads(batch, range(0, len(theta), step), cost * step), axis=0)


def _after_observed(likelihood: Likelihood, inputs: pd.DataFrame) -> pd.DataFrame:
    observed = likelihood.known
    return pd.concat([observed, inputs], ignore_index=True) if len(inputs) else observed


def _without_processes(likelihood: Likelihood, inputs: pd.DataFrame, leave_out: bool) -> _Batch:
    """Given a draw, the observations say no more about any other point."""
    size, noise = len(likelihood.output) if leave_out or not len(inputs) else 0, likelihood.noise
    at = _after_observed(likelihood, inputs) if size else inputs
    responses = {term: term.at(at) for term in (likelihood.simulator, *likelihood.biases)}

    def moments(theta: Array, values: Array) -> Predictive:
        simulated, *biases = (
            respond(theta, likelihood.own(term, values), False).mean[:, 0 if leave_out else size :]
            for term, respond in responses.items()
        )
        mean = sum(biases, simulated)
        zero, left_out = np.zeros_like(mean), np.zeros((2, *mean.shape))
        own = likelihood.own(noise, values)
        if leave_out:
            residuals = likelihood.output - mean[:, :size]
            for term in likelihood.systematics:
                residuals -= term.at(at.iloc[:size])(
                    theta, likelihood.own(term, values), False
                ).mean
            left_out[..., :size] = _scored(likelihood, *noise.each_given_the_rest(residuals, own))
        extra = zero + noise.scatter_variance(own, at.iloc[0 if leave_out else size :])
        return Predictive(simulated, zero, mean - simulated, zero, mean, zero, extra, *left_out)

    return moments


def _with_processes(likelihood: Likelihood, inputs: pd.DataFrame, leave_out: bool) -> _Batch:
    size, together = len(likelihood.known), _after_observed(likelihood, inputs)
    wanted, terms = slice(0 if leave_out else size, None), likelihood.terms
    responses = {term: term.bordered_at(together, size) for term in terms}

    def moments(theta: Array, values: Array) -> Predictive:
        priors = {term: at(theta, likelihood.own(term, values)) for term, at in responses.items()}
        blocks = [priors[term].border[:, :size].copy() for term in terms if term.random]
        residuals = likelihood.residuals([p.mean[:, :size] for p in priors.values()], theta, values)
        normal, filled = likelihood.conditioned(
            residuals, likelihood.covariance(blocks, values), values
        )

        zero = np.zeros_like(priors[terms[0]].mean[:, wanted])
        nothing = _Given(zero, zero, zero[..., None])
        simulator, *biases = (
            _given(normal, priors[term], wanted)
            if term.random
            else nothing._replace(mean=priors[term].mean[:, wanted])
            for term in (likelihood.simulator, *likelihood.biases)
        )
        bias = reduce(_Given.plus, biases) if biases else nothing
        process = simulator.plus(bias)
        mean, variance, left_out = process.mean, process.variance, np.zeros((2, *zero.shape))
        noise, own = likelihood.noise, likelihood.own(likelihood.noise, values)
        if leave_out:
            shift, growth, misses, totals = normal.leave_out(process.rows[:, :size])
            mean[:, :size] += shift
            variance[:, :size] += growth
            if noise.precisions:  # a point's own is integrated out, or its weight has no variance
                rest = np.maximum(totals - noise.variances(own), 0)
                totals = noise.reported + noise.scatter_variance(own) + rest / noise.model.variance
            left_out[..., :size] = _scored(likelihood, misses + residuals - filled, totals)
        extra = zero + noise.scatter_variance(own, together.iloc[wanted])
        parts = simulator.mean, simulator.variance, bias.mean, bias.variance
        return Predictive(*parts, mean, variance, extra, *left_out)

    return moments


def _on_the_grid(likelihood: Gridded) -> _Batch:
    """At the observed points, each left out by taking its own noise back out of the process."""
    noise = likelihood.noise

    def moments(theta: Array, values: Array) -> Predictive:
        simulated, *biases = parts = likelihood.moments(theta, values)
        of_simulator = likelihood.covariance([simulated.covariance], values)
        of_bias = likelihood.covariance((bias.covariance for bias in biases), values)
        whole, own = (
            likelihood.compressed(of_simulator + of_bias, values),
            likelihood.own(noise, values),
        )
        variances = noise.variances(own)
        misses = np.broadcast_to(likelihood.misses_of(parts), variances.shape)[:, None]
        shift = likelihood.grid.spread(np.vecmat(whole.at_nodes(misses)[:, 0], of_simulator))
        simulator = likelihood.at_observed(likelihood.simulator, simulated.mean) + shift
        left = whole.left()
        of_each = (
            (whole.left(of_simulator), whole.left(of_bias))
            if likelihood.uncertain
            else (0 * left, left)
        )
        after, kept = (
            whole.weighted(misses)[:, 0] * variances,
            np.maximum(1 - left / variances, 1e-12),
        )
        return Predictive(
            simulator,
            of_each[0],
            likelihood.output - after - simulator,
            of_each[1],
            likelihood.output - after / kept,
            left / kept,
            np.zeros_like(left) + noise.scatter_variance(own),
            *_scored(likelihood, after / kept, variances / kept),
        )

    return moments


def _scored(likelihood: Likelihood, misses: Array, variances: Array) -> tuple[Array, Array]:
    noise, pulls = likelihood.noise, misses / np.sqrt(variances)
    terms = noise.log_terms(pulls**2, variances)
    if likelihood.skewed:
        terms += likelihood.skewed.gains(misses, variances)
    if limits := likelihood.limits:
        terms[:, limits.rows] = noise.model.log_cdf((limits.sides * pulls)[:, limits.rows])[0]
    return pulls, -terms


class _Given(NamedTuple):
    """A sum of terms, given the observations."""

    mean: Array
    prior_variance: Array
    rows: Array  # R of `Normal.condition`

    @property
    def variance(self) -> Array:
        return np.maximum(self.prior_variance - np.vecdot(self.rows, self.rows), 0)

    def plus(self, other: _Given) -> _Given:
        return _Given(*map(np.add, self, other, strict=True))


def _given(normal: Normal, prior: Bordered, wanted: slice) -> _Given:
    shift, rows = normal.condition(prior.border[:, wanted])
    return _Given(prior.mean[:, wanted] + shift, prior.variances[:, wanted], rows)
