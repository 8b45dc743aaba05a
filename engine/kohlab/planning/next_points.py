"""The next design points: where the emulators' error matters most to the posterior.

That error matters by tr(Σ⁻¹ C(θ)), with C the emulator's covariance at the observed points and Σ
that of the observations. Points are chosen one by one to lower its posterior mean the most. A
Gaussian process's variance does not depend on its outputs, so each choice allows for those before.
"""

import numpy as np
import pandas as pd

from kohlab.analysis.predictions import thinned
from kohlab.analysis.reopen import reopen, saved_draws
from kohlab.analysis.study import Trusted, check_count, result_of
from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.methods import BAYESIAN
from kohlab.model import linalg
from kohlab.model.composed import Composed
from kohlab.model.emulators.base import Emulator
from kohlab.model.posterior import Posterior
from kohlab.model.process import Factor
from kohlab.parallel import single_threaded_blas
from kohlab.planning.space_filling import design_table
from kohlab.runs.folder import RunFolder

__all__ = ["MOST_POINTS", "next_design"]

MOST_POINTS = 500

_TARGETS = 200  # posterior draws over which the error is averaged
_MOST_INPUTS = 40  # observed points that stand for all
_MOST_CURVES = 4  # of the processes' correlations over θ that are averaged
_WIDER = 1.2


def next_design(run: RunFolder, points: int, *, problem: Trusted = None) -> pd.DataFrame:
    """One row for each design point, the most useful first. Run each at the observed inputs."""
    check_count("design points", points, MOST_POINTS)
    summary, dataset = result_of(run), run.dataset
    if not any(data.simulations for data in dataset.observables.values()):
        raise InputError("This run calls its simulator directly, so it needs no simulations.")
    if summary["method"] not in BAYESIAN or not summary["parameters"]:
        raise InputError(
            "Proposals need a posterior of free parameters. Fit with mcmc, hmc, vi or map first."
        )
    rng, draws = np.random.default_rng([run.problem.fit.seed, 7]), saved_draws(run)[0]
    with single_threaded_blas():
        posterior = reopen(run, problem)
        if any(isinstance(source, Composed) for source in posterior.sources.values()):
            raise InputError(
                "Design points cannot be proposed beside a `response`, or a parameter with `per`."
            )
        sample = np.column_stack([draws[name].ravel() for name in posterior.parameters.free])
        targets = rng.permutation(sample)[:_TARGETS]
        candidates = _candidates(posterior, sample, max(300, 3 * points), rng)
        together = np.vstack([targets, candidates])
        covariances = [
            _weighted_error(posterior, name, source, thinned(draws, 20), together, rng)
            for name, source in posterior.sources.items()
            if isinstance(source, Emulator)
        ]
        chosen = _greedy(np.array(covariances), len(targets), points)
    return design_table(dataset.parameters, candidates[chosen])


def _candidates(posterior: Posterior, sample: Array, count: int, rng: np.random.Generator) -> Array:
    """The posterior widened, since its edges need neighbours too, and some of the prior."""
    priors = posterior.parameters
    a, b, c = rng.choice(sample, (3, 20 * count))
    # A difference of two draws has the posterior's shape, and a random size suits separate peaks.
    near = a + (b - c) * rng.uniform(0, _WIDER, (len(a), 1))
    low, high = np.array([priors.given[name].support for name in priors.free]).T
    near = near[((near >= low) & (near <= high)).all(1) & priors.allowed(near)][:count]
    return np.vstack([near, priors.sample(count + count // 5 - len(near), rng)])


def _weighted_error(
    posterior: Posterior,
    name: str,
    emulator: Emulator,
    draws: dict[str, Array],
    points: Array,
    rng: np.random.Generator,
) -> Array:
    """The covariance of the emulator's error between `points`, with tr(Σ⁻¹ C) on its diagonal."""
    likelihood, parameters = posterior.likelihoods[name], posterior.parameters
    used = parameters.columns(posterior.dataset.observables[name].parameters)
    theta = parameters.complete(points)[:, used]
    rows = rng.permutation(len(likelihood.output))[:_MOST_INPUTS]
    inputs = likelihood.observed.inputs.iloc[rows]
    respond = emulator.at(inputs)
    errors = []
    for batch in np.array_split(theta, len(theta) // 16):
        covariance = respond(batch, None, False).covariance
        assert covariance is not None
        errors.append(linalg.symmetric(covariance))
    error = np.concatenate(errors)

    (fitted, values), noise = posterior.arguments(name, draws), likelihood.noise
    variances = np.median(noise.variances(likelihood.own(noise, values)), 0)
    total = error[:_TARGETS].mean(0) + np.diag(variances[rows])
    if noise.correlations is not None:
        total += noise.correlations[np.ix_(rows, rows)]
    for term in likelihood.biases:
        bias = term.at(inputs)(fitted, likelihood.own(term, values), False)
        total += linalg.symmetric(np.asarray(bias.covariance).mean(0))
    sizes = np.sqrt(np.maximum(np.tensordot(error, np.linalg.pinv(total, hermitian=True)), 0))
    return _correlation(emulator, inputs, theta) * np.outer(sizes, sizes)


def _correlation(emulator: Emulator, inputs: pd.DataFrame, theta: Array) -> Array:
    """Between values of θ, averaged over a few inputs or leading components."""
    held, correlations = emulator.held, []
    parts = min(len(held.lower), _MOST_CURVES)
    leading = Factor(
        held.hyperparameters[:parts],
        held.lower[:parts],
        held.whitened[:parts],
        None,
        held.log_evidence,
    )
    for curve in emulator.coordinates(inputs.iloc[:_MOST_CURVES], theta).swapaxes(0, 1):
        given = emulator.process.conditional(leading, np.tile(curve, (parts, 1, 1)), joint=True)
        sds = np.sqrt(np.maximum(linalg.diagonal(given.covariance), 1e-300))
        correlations.append(linalg.symmetric(given.covariance) / (sds[:, None] * sds[..., None]))
    return np.concatenate(correlations).mean(0)


def _greedy(covariances: Array, targets: int, count: int) -> list[int]:
    """Candidates follow the targets in `covariances` [observables, points, points]."""
    chosen: list[int] = []
    for _ in range(count):
        variances = np.maximum(linalg.diagonal(covariances), 1e-300)
        shared = covariances[:, targets:, :targets]
        gains = (np.vecdot(shared, shared) / variances[:, targets:]).sum(0)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        column = covariances[:, targets + chosen[-1]] / np.sqrt(
            variances[:, targets + chosen[-1], None]
        )
        covariances -= column[:, None] * column[..., None]
    return chosen
