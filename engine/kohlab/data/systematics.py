"""Systematic errors that are correlated between points, and between observables."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.rows import DATASET, Mask, Rows
from kohlab.data.types import Measurements, ObservableData
from kohlab.errors import Complaint, InputError
from kohlab.phrases import quoted
from kohlab.problem.schema import CorrelatedError, Problem

__all__ = ["correlated_covariance", "modes_of", "with_sources"]

_JITTER = 1e-9  # of each variance, since a smooth correlation alone is singular
_LEFT_OVER = 1e-4  # of the largest, in the variances of a source's modes that are dropped


def correlated_covariance(
    term: CorrelatedError, sds: Array, inputs: pd.DataFrame, rows: Rows, used: Mask
) -> Array:
    """Of the `used` rows, within each group: by default each data set, or else all."""
    groups = np.zeros(len(sds), int)
    if column := term.group or (DATASET if rows.has(DATASET) else None):
        groups = pd.factorize(rows.names(column, (*rows.key[:-1], "error"), needed=used)[used])[0]
    covariance = np.diag(_JITTER * sds**2)
    for group in np.unique(groups):
        own = np.flatnonzero(groups == group)
        shared = _correlation(term, inputs.iloc[own]) * np.outer(sds[own], sds[own])
        covariance[np.ix_(own, own)] += shared
    return covariance


def _correlation(term: CorrelatedError, inputs: pd.DataFrame) -> Array:
    squares = np.zeros((len(inputs), len(inputs)))
    for name, length in term.length.items():
        if name not in inputs or inputs[name].dtype.kind != "f":
            raise InputError(f"A correlation length needs an input of numbers, not {quoted(name)}.")
        x = inputs[name].to_numpy()
        length = float(length[:-1]) / 100 * (np.ptp(x) or 1) if isinstance(length, str) else length
        squares += (np.subtract.outer(x, x) / length) ** 2
    return np.exp(-squares / 2)


def with_sources(
    problem: Problem, observables: Mapping[str, ObservableData]
) -> dict[str, ObservableData]:
    """With each named source's sds replaced by its modes, which observables then share."""
    terms: dict[str, CorrelatedError] = {}
    for name in observables:
        for term in problem.observables[name].error_terms:
            named = isinstance(term, CorrelatedError) and term.source
            if named and terms.setdefault(named, term).length != term.length:  # type: ignore[arg-type, union-attr]
                message = f"The source {quoted(named)} must have one correlation everywhere."
                raise InputError(Complaint(message, ("observables", name, "error")))
    modes = {
        name: {key: own for key, own in data.observations.sources.items() if key not in terms}
        for name, data in observables.items()
    }
    for source, term in terms.items():
        users = {
            n: d.observations for n, d in observables.items() if source in d.observations.sources
        }
        for name, shapes in zip(users, _modes(term, list(users.values())), strict=True):
            sds = users[name].sources[source]
            numbered = term.length and shapes.shape[1] > 1
            for number, shape in enumerate(shapes.T):
                modes[name][source + f".{number + 1}" * bool(numbered)] = sds * shape
    return {
        name: replace(data, observations=replace(data.observations, sources=modes[name]))
        for name, data in observables.items()
    }


def _modes(term: CorrelatedError, users: list[Measurements]) -> list[Array]:
    """For each user, [points, modes]: a root of the correlation over all their points."""
    if not term.length:
        return [np.ones((len(own.output), 1)) for own in users]
    inputs = pd.concat([own.inputs for own in users], join="inner", ignore_index=True)
    root = modes_of(_correlation(term, inputs))
    return np.split(root, np.cumsum([len(own.output) for own in users])[:-1])


def modes_of(covariance: Array) -> Array:
    """[points, modes], the largest first: a root, without what hardly changes the correlations."""
    sds = np.sqrt(np.diag(covariance))
    units = np.where(sds > 0, sds, 1)
    variances, axes = np.linalg.eigh(covariance / np.outer(units, units))
    root = (axes * np.sqrt(np.abs(variances)))[:, variances > _LEFT_OVER * variances[-1]][:, ::-1]
    # An eigenvector's sign may differ between machines, and saved draws must keep their meaning.
    return sds[:, None] * root * np.sign(np.exp(np.linspace(0, 1, len(root))) @ root)
