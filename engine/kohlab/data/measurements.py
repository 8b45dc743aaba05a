"""Observations and test points, with their errors on the fitted scale."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kohlab import limits
from kohlab.arrays import Array
from kohlab.data.correlated import read_covariance, refuse_counting_twice, smoothed
from kohlab.data.faint import on_log_scale
from kohlab.data.rows import DATASET, Key, Mask, Rows, group_ids
from kohlab.data.types import Measurements
from kohlab.errors import InputError
from kohlab.phrases import counted, quoted
from kohlab.problem.schema import AsymmetricError, Observable

__all__ = ["CANNOT_LOG", "Reading", "error_columns", "held_out", "read_measurements", "written_out"]

CANNOT_LOG = 'zero or less has no logarithm. Correct it, or set transform = "none".'
_NO_ERROR = f"{CANNOT_LOG} With an error, it could be used as it is."
_NOT_PLAIN = f"{CANNOT_LOG} It could be used with normal noise and no covariance matrix."


@dataclass(frozen=True)
class Reading:
    """Measurements before they are split and their normalisation error is folded in."""

    measured: Measurements
    used: Mask  # the rows of the table that have an output
    shares: Array  # each one's relative normalisation error
    groups: Array  # and the number of the group that shares it

    def take(self, keep: Mask, observable: Observable) -> Measurements:
        """Some of the measurements, which then owe nothing to the values of the rest."""
        subset, shares = self.measured.rows(keep), self.shares[keep]
        if not shares.any():
            return subset
        return _with_normalisation(subset, observable, shares, self.groups[keep])


def error_columns(observable: Observable) -> list[str]:
    return [
        column
        for term in _error_terms(observable)
        for column in ([term] if isinstance(term, str) else [term.low, term.high])
    ]


def read_measurements(
    rows: Rows, observable: Observable, categorical: Collection[str]
) -> Reading | None:
    """The measurements, or None after a complaint."""
    key, findings, is_test = rows.key[:-1], rows.findings, rows.key[-1] == "test"
    before = len(findings.complaints)
    output = rows.numbers(observable.output, (*key, "output"))
    used = ~np.isnan(output)
    readable = len(findings.complaints) == before
    if readable and not used.any():
        message = f"{rows.name}, column {quoted(observable.output)} has no values. Fill it in."
        findings.complain(message, (*key, "output"))
    rows.note(~used, observable.output, "no value, so left out.")
    inputs = rows.inputs({name: name for name in observable.inputs}, categorical, needed=used)
    for name in observable.inputs:
        if name not in categorical:
            rows.note(rows.written_errors(name) > 0, name, "an input's error is not used.")
    error = _independent_error(rows, observable, output, is_test)
    labels = written_out(inputs)
    if observable.label and (rows.has(observable.label) or not is_test):
        given = rows.text(observable.label, (*key, "label"))
        labels = given.where(given != "", labels)
    shares, groups = _normalisation_shares(rows, observable, is_test)
    plain = observable.noise == "normal" and observable.covariance is None
    if observable.transform == "log10":
        rows.complain(
            (output <= 0) & ~(error > 0), observable.output, _NO_ERROR, (*key, "transform")
        )
        rows.complain(
            (output <= 0) & (error > 0) & (not plain),
            observable.output,
            _NOT_PLAIN,
            (*key, "transform"),
        )

    matrices = None if is_test else observable.covariance
    covariance = None
    with findings.catching((*key, "covariance")):
        if matrices is not None or shares.any():
            most = limits.MAX_CORRELATED_OBSERVATIONS
            limits.check_limit(rows.name, len(rows), most, "rows with correlated errors")
        if matrices is not None and readable:
            covariance = read_covariance(matrices, rows, error, used, (*key, "covariance"))
            own = np.diag(covariance) - error**2
            refuse_counting_twice(rows, own, used, error_columns(observable))
            covariance = covariance[np.ix_(used, used)]
    if len(findings.complaints) > before:
        return None

    inputs, output, error = inputs[used].reset_index(drop=True), output[used], error[used]
    faint = None
    # Test points bias nothing, and keep their own logarithms if they all have one.
    if observable.transform == "log10" and plain and not (is_test and (output > 0).all()):
        output, error, faint = on_log_scale(inputs, output, error)
        if faint:
            findings.notes.append(
                f"{rows.name}: some errors are large beside their values, so errors are taken as "
                "normal on the linear scale, and a value below its error is shown at that error."
            )
    elif observable.transform == "log10":
        slope = 1 / (output * np.log(10))
        output, error = np.log10(output), error * slope
        covariance = None if covariance is None else covariance * np.outer(slope, slope)
    if covariance is not None:
        error = np.sqrt(np.diag(covariance))
    sets = rows.names(DATASET, key)[used].tolist() if rows.has_everywhere(DATASET) else None
    measured = Measurements(inputs, output, error, labels[used].tolist(), covariance, faint, sets)
    if error.any() and not error.all() and not shares.any():
        blank = used.copy()
        blank[used] = error == 0
        rest = "only the fitted scatter applies" if observable.extra_noise else "taken as exact"
        rows.note(blank, None, f"no error is given, so {rest}.")
    return Reading(measured, used, shares[used], groups[used])


def written_out(inputs: pd.DataFrame) -> pd.Series:
    """Labels such as "Z = 50, N = 82"; with no inputs, the rows' numbers."""
    if inputs.columns.empty:
        return pd.Series(np.arange(1, len(inputs) + 1), index=inputs.index).astype("str")
    words = []
    for name, column in inputs.items():
        codes, values = pd.factorize(column, use_na_sentinel=False)
        if column.dtype.kind == "f":
            short = [f"{value:.6g}" for value in values]
            values = short if len(set(short)) == len(short) else [f"{v:.12g}" for v in values]
        words.append(
            f"{name} = " + pd.Series(values, dtype="str").take(codes).set_axis(inputs.index)
        )
    return sum((", " + word for word in words[1:]), words[0])


def held_out(inputs: pd.DataFrame, share: float) -> Mask:
    """Mark about `share` of the distinct inputs, so that replicates stay together.

    The split depends on neither the fit's seed, the order of the rows nor the units.
    """
    ids, first = group_ids(inputs, sort=True)
    if len(first) < 2:
        raise InputError("`holdout` needs observations at two or more different inputs. Remove it.")
    count = int(np.clip(round(share * len(first)), 1, len(first) - 1))
    # RandomState's stream is frozen, so that a saved run keeps its split under any NumPy.
    return np.isin(ids, np.random.RandomState(len(first)).permutation(len(first))[:count])


def _error_terms(observable: Observable) -> list[str | AsymmetricError]:
    error = observable.error
    return error if isinstance(error, list) else [] if error is None else [error]


def _independent_error(rows: Rows, observable: Observable, output: Array, is_test: bool) -> Array:
    """All error columns, and errors written as in 1.84(8), added in quadrature."""
    key = (*rows.key[:-1], "error")
    written = np.nan_to_num(rows.written_errors(observable.output))
    total = np.zeros(len(rows))
    for term in _error_terms(observable):
        column = term if isinstance(term, str) else term.low
        if column == observable.output:
            if not written.any() and not is_test:
                message = f"{quoted(column)} is the output, and holds no errors such as 1.84(8)."
                rows.findings.complain(f"{rows.name}: {message} Name another column.", key)
        elif not rows.has(column) and (is_test or written.any()):
            rows.findings.notes.append(f"{rows.name} has no error column {quoted(column)}.")
        elif isinstance(term, str):
            total = np.hypot(total, np.nan_to_num(_spread(rows, term, key)))
        else:
            total = np.hypot(total, _symmetrised(rows, term, output, key))
    both = (written > 0) & (total > 0)
    rows.complain(
        both & np.allclose(written[both], total[both], rtol=1e-6, atol=0),
        observable.output,
        "the error is written here and in its own column, and would count twice. Remove `error`.",
        key,
    )
    rows.note(both, observable.output, "the error written here is added to the error columns.")
    return np.hypot(total, written)


def _spread(rows: Rows, column: str, key: Key) -> Array:
    values = rows.numbers(column, key)
    rows.complain(values < 0, column, "an error cannot be below zero. Give one sd.", key)
    return values


def _symmetrised(rows: Rows, term: AsymmetricError, output: Array, key: Key) -> Array:
    low, high = rows.numbers(term.low, key), _spread(rows, term.high, key)
    rows.complain(
        np.full(len(rows), len(rows) > 2 and ((low > 0) & (low < output) & (output < high)).all()),
        term.low,
        f"this and {quoted(term.high)} look like bounds. Give their distances from the value.",
        key,
    )
    low = np.abs(low)  # often written with its sign
    low, high = np.where(np.isnan(low), high, low), np.where(np.isnan(high), low, high)
    if unequal := int((np.abs(low - high) > 0).sum()):
        rows.findings.notes.append(
            f"{rows.name}: {quoted(term.low)} and {quoted(term.high)} differ in "
            f"{counted(unequal, 'row')}. Their mean is used as one sd."
        )
    return np.nan_to_num((low + high) / 2)


def _normalisation_shares(rows: Rows, observable: Observable, is_test: bool) -> tuple[Array, Array]:
    """Each row's relative normalisation error, and the number of the group that shares it."""
    size, key = observable.normalisation_error, (*rows.key[:-1], "normalisation_error")
    if size is None or (is_test and isinstance(size, str) and not rows.has(size)):
        return np.zeros(len(rows)), np.zeros(len(rows))
    shares = _spread(rows, size, key) if isinstance(size, str) else np.full(len(rows), size)
    rows.complain(shares >= 1, None, "a normalisation error is a fraction: 0.05 for 5%.", key)
    group = observable.normalisation_group or (DATASET if rows.has(DATASET) else None)
    if group is None or (is_test and not rows.has(group)):
        return np.nan_to_num(shares), np.zeros(len(rows))
    names = rows.names(group, (*key[:-1], "normalisation_group"), needed=shares > 0)
    return np.nan_to_num(shares), pd.factorize(names)[0]


def _with_normalisation(
    measured: Measurements, observable: Observable, shares: Array, groups: Array
) -> Measurements:
    given = measured.covariance
    covariance = np.diag(measured.error**2) if given is None else given.copy()
    for group in np.unique(groups[shares > 0]):
        members = np.flatnonzero(groups == group)
        # In decades a common factor is a common shift, whatever the values.
        shift = shares[members] / np.log(10)
        if observable.transform == "none":
            shift = shares[members] * smoothed(
                measured.inputs.iloc[members],
                measured.output[members],
                measured.error[members],
                extra_noise=observable.extra_noise,
            )
        covariance[np.ix_(members, members)] += np.outer(shift, shift)
    faint = measured.faint and replace(measured.faint, shared=(shares / np.log(10)) ** 2)
    return replace(measured, error=np.sqrt(np.diag(covariance)), covariance=covariance, faint=faint)
