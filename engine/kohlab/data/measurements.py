"""Observations and test points, with their errors on the fitted scale."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kohlab import limits
from kohlab.arrays import Array
from kohlab.data.correlated import read_covariance, refuse_counting_twice, smoothed
from kohlab.data.errors import Errors, error_columns, read_errors, spread
from kohlab.data.faint import LARGE, LN_10, on_log_scale
from kohlab.data.rows import DATASET, Mask, Rows, group_ids
from kohlab.data.skew import Skew
from kohlab.data.systematics import correlated_covariance, modes_of
from kohlab.data.types import Measurements, Simulations
from kohlab.errors import InputError
from kohlab.phrases import quoted
from kohlab.problem.schema import Observable

__all__ = ["CANNOT_LOG", "Reading", "held_out", "placeholders", "read_measurements", "written_out"]

_MOST_PLACEHOLDERS, _SILENT = 300, 1e6  # and their error, in the outputs' sd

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


def read_measurements(
    rows: Rows, observable: Observable, categorical: Collection[str]
) -> Reading | None:
    """The measurements, or None after a complaint."""
    key, findings, is_test = rows.key[:-1], rows.findings, rows.key[-1] == "test"
    before = len(findings.complaints)
    output = rows.numbers(observable.output, (*key, "output"), limits=True)
    sides = rows.sides(observable.output)
    if is_test:
        rows.note(sides != 0, observable.output, "a limit is no test point, so left out.")
        output, sides = np.where(sides, np.nan, output), 0 * sides
    used = ~np.isnan(output)
    readable = len(findings.complaints) == before
    if readable and not used.any():
        message = f"{rows.name}, column {quoted(observable.output)} has no values. Fill it in."
        findings.complain(message, (*key, "output"))
    rows.note(~used, observable.output, "no value, so left out.")
    largest = np.abs(output[used]).max(initial=0) or 1.0
    if (
        observable.transform == "none"
        and not 1 / limits.MAX_MAGNITUDE < largest < limits.MAX_MAGNITUDE
    ):
        findings.object_to(
            f"{rows.place(np.abs(output) == largest, observable.output)}: the largest value is "
            f"{largest:.3g}, whose square cannot be worked with. Choose another unit, or log10.",
            (*key, "output"),
        )
    inputs = rows.inputs({name: name for name in observable.inputs}, categorical, needed=used)
    for name in observable.inputs:
        if name not in categorical:
            rows.note(rows.written_errors(name) > 0, name, "an input's error is not used.")
    errors = read_errors(rows, observable, output, is_test)
    _settle_asymmetry(rows, errors, observable, output, sides)
    skew = Skew(errors.low, errors.high)
    error = np.sqrt(errors.normal**2 + skew.variance)
    labels = written_out(inputs)
    if observable.label and (rows.has(observable.label) or not is_test):
        given = rows.text(observable.label, (*key, "label"))
        labels = given.where(given != "", labels)
    shares, groups = _normalisation_shares(rows, observable, is_test)
    plain = observable.noise == "normal" and observable.covariance is None and not errors.correlated
    if observable.transform == "log10":
        rows.complain(
            (output <= 0) & (sides != 0), observable.output, CANNOT_LOG, (*key, "transform")
        )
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
        if matrices is not None or shares.any() or errors.correlated:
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
    sides, skew, sources, faint = sides[used], skew.take(used), {}, None
    with findings.catching((*key, "error")):
        for number, (term, sds) in enumerate(errors.correlated, 1):
            if term.source:
                sources[term.source] = sds[used]
            else:
                own = correlated_covariance(term, sds[used], inputs, rows, used)
                if skew.variance.any():  # which is exact only for points that are independent
                    name = f"{key[-1]}.{number}"
                    sources |= {f"{name}.{i}": mode for i, mode in enumerate(modes_of(own).T, 1)}
                    continue
                covariance = own + (np.diag(error**2) if covariance is None else covariance)
    # Test points bias nothing, and keep their own logarithms if they all have one.
    plain &= not skew.variance.any() and not (is_test and (output > 0).all())
    if observable.transform == "log10" and plain:
        limited = np.where(sides, error / (np.where(sides, output, 1) * LN_10), 0)
        output, error, faint = on_log_scale(inputs, output, error * (sides == 0))
        error += limited
        if faint:
            faint = replace(faint, stand_in_sd=faint.stand_in_sd + limited)
            findings.notes.append(
                f"{rows.name}: some errors are large beside their values, so errors are taken as "
                "normal on the linear scale, and a value below its error is shown at that error."
            )
    elif observable.transform == "log10":
        slope, before_skew = 1 / (output * LN_10), skew.variance
        skew = Skew(-np.log10(1 - skew.low / output), np.log10(1 + skew.high / output))
        change = skew.variance - before_skew * slope**2
        output, error = np.log10(output), np.sqrt((error * slope) ** 2 + change)
        if covariance is not None:
            covariance = covariance * np.outer(slope, slope) + np.diag(change)
        sources = {name: sds * slope for name, sds in sources.items()}
    if covariance is not None:
        error = np.sqrt(np.diag(covariance))
    sets = rows.names(DATASET, key)[used].tolist() if rows.has_everywhere(DATASET) else None
    measured = Measurements(
        inputs,
        output,
        error,
        labels[used].tolist(),
        covariance,
        faint,
        sets,
        sides if sides.any() else None,
        skew if skew.variance.any() else None,
        sources,
    )
    if error.any() and not error.all() and not shares.any():
        blank = used.copy()
        blank[used] = error == 0
        rest = "only the fitted scatter applies" if observable.extra_noise else "taken as exact"
        rows.note(blank, None, f"no error is given, so {rest}.")
    return Reading(measured, used, shares[used], groups[used])


def _settle_asymmetry(
    rows: Rows, errors: Errors, observable: Observable, output: Array, sides: Array
) -> None:
    """Where asymmetric errors cannot be used as they are, their mean is."""
    skewed, why = errors.low + errors.high > 0, ""
    errors.symmetrise(skewed & (sides != 0))
    if observable.noise != "normal":
        why = "the noise is not normal"
    elif (
        observable.transform == "log10"
        and (np.maximum(errors.low, errors.normal / LARGE) >= output).any()
    ):
        why = "some errors are too large for a logarithm"
    if why and skewed.any():
        errors.symmetrise(skewed)
        rows.findings.notes.append(
            f"{rows.name}: {why}, so the mean of a low and a high error is one sd."
        )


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


def placeholders(
    observable: Observable, points: pd.DataFrame | None, simulations: Simulations | None
) -> Measurements:
    """For an observable that is only predicted: the points where it is shown, without a say."""
    inputs = pd.DataFrame(dict.fromkeys(observable.inputs, 0.0), range(1))
    inputs = inputs.astype(dict.fromkeys(observable.categorical, "str"))
    if (known := simulations.inputs if points is None and simulations else points) is not None:
        inputs = known.iloc[group_ids(known)[1][:_MOST_PLACEHOLDERS]].reset_index(drop=True)
    output = simulations.output if simulations else np.zeros(1)
    error = _SILENT * output.std() or 1.0
    ones = np.ones(len(inputs))
    return Measurements(inputs, output.mean() * ones, error * ones, written_out(inputs).tolist())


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


def _normalisation_shares(rows: Rows, observable: Observable, is_test: bool) -> tuple[Array, Array]:
    """Each row's relative normalisation error, and the number of the group that shares it."""
    size, key = observable.normalisation_error, (*rows.key[:-1], "normalisation_error")
    if size is None or (is_test and isinstance(size, str) and not rows.has(size)):
        return np.zeros(len(rows)), np.zeros(len(rows))
    shares = spread(rows, size, key) if isinstance(size, str) else np.full(len(rows), size)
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
