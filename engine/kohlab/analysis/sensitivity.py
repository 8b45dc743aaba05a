"""Sobol indices: which parameters move each observable, as they range over their priors."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.sparse.csgraph import connected_components
from scipy.stats import qmc

from kohlab.analysis.reopen import reopen
from kohlab.analysis.study import Trusted, result_of
from kohlab.arrays import Array
from kohlab.errors import FitError
from kohlab.model.means import SimulatorMean
from kohlab.parallel import single_threaded_blas
from kohlab.priors.joint import Block
from kohlab.priors.parameters import Parameters
from kohlab.runs.folder import RunFolder

__all__ = ["sobol_indices"]

_MOST_POINTS = 100
_SECONDS = 1.0
_BATCHES = 8  # stretches of the Sobol sequence, each even by itself, whose scatter gives the errors


def sobol_indices(run: RunFolder, *, problem: Trusted = None) -> pd.DataFrame:
    """First-order and total shares of the simulator's variance, with their standard errors.

    Each observed point counts by the variance in units of its own error. `reach` is how many errors
    a parameter moves all the points by, in quadrature. Indices presume independence, so parameters
    that a constraint or a joint prior ties share one row.
    """
    result_of(run)
    priors, rows = Parameters(run.dataset.parameters, run.problem.constraints), []
    names, groups = np.array(list(priors.free)), _independent_groups(priors)
    with single_threaded_blas():
        posterior = reopen(run, problem)
        for name, data in run.dataset.observables.items():
            used = [group for group in groups if set(names[group]) & set(data.parameters)]
            if not used:
                continue
            inputs = data.observations.inputs
            taken = np.random.default_rng(0).permutation(len(inputs))[:_MOST_POINTS]
            simulator = SimulatorMean(posterior, name, inputs.iloc[taken])
            errors = _errors(run, name)[taken] / simulator.scale.width
            power = int(np.clip(np.log2(_SECONDS / simulator.cost / (len(used) + 2)), 9, 12))
            a, b = _two_samples(priors, 2**power, run.problem.fit.seed)
            mixed = (np.where(group, b, a) for group in used)
            outputs = np.array([simulator(points).T for points in (a, b, *mixed)])
            if not np.isfinite(outputs).all():
                raise FitError(
                    f"The simulator of {name} gives no number in part of the priors, so it has no "
                    "Sobol indices. Narrow the priors, or add a constraint."
                )
            outputs /= errors[:, None]
            batches = [_shares(own) for own in np.split(outputs, _BATCHES, axis=2)]
            shares, ses = _shares(outputs), np.std(batches, axis=0, ddof=1) / np.sqrt(_BATCHES)
            variance = outputs[:2].var(axis=(0, 2)).mean() * len(inputs)
            for group, *figures in zip(
                used, *shares, *ses, np.sqrt(shares[1] * variance), strict=True
            ):
                rows.append((name, ", ".join(names[group]), *figures))
    columns = ["first_order", "total", "first_order_se", "total_se", "reach"]
    return pd.DataFrame(rows, columns=["observable", "parameter", *columns])


def _errors(run: RunFolder, name: str) -> Array:
    """The reported ones. Where there is none, the width that the fit gives a measurement."""
    errors, table = run.dataset.observables[name].observations.error, run.table("predictions")
    assert table is not None
    fitted = table.loc[(table["observable"] == name) & (table["set"] == "fitted"), "sd_measurement"]
    return np.where(errors > 0, errors, fitted.median() if fitted.median() > 0 else 1.0)


def _independent_groups(priors: Parameters) -> list[np.ndarray]:
    """Masks over the free parameters."""
    blocks = [own.prior if isinstance(own.prior, Block) else own.name for own in priors.unknowns]
    tied = np.array([[first == second for first in blocks] for second in blocks], float)
    for constraint in priors.constraints:
        involved = [name in constraint.variables for name in priors.free]
        tied += np.outer(involved, involved)
    count, labels = connected_components(tied)
    return [labels == label for label in range(count)]


def _two_samples(priors: Parameters, count: int, seed: int) -> tuple[Array, Array]:
    rng = np.random.default_rng([seed, 5])
    if priors.constraints:
        return priors.sample(count, rng), rng.permutation(priors.sample(count, rng))
    a, b = np.hsplit(qmc.Sobol(2 * len(priors.free), rng=rng).random(count), 2)
    return priors.from_cube(a), priors.from_cube(b)


def _shares(outputs: Array) -> Array:
    """From [2 + groups, points, samples] to first-order and total indices, [2, groups]."""
    variances = outputs[:2].var(axis=(0, 2))
    moved = variances > 1e-24
    if not moved.any() or len(outputs) == 3:  # a lone group has all the variance
        return np.full((2, len(outputs) - 2), float(moved.any()))
    a, b, *mixed = outputs[:, moved]
    found = stats.sobol_indices(func={"f_A": a, "f_B": b, "f_AB": np.array(mixed)}, n=a.shape[1])
    indices = np.reshape([found.first_order, found.total_order], (2, len(a), -1))
    return np.clip(np.average(indices, axis=1, weights=variances[moved]), 0, 1)
