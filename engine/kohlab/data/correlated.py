"""Errors that measurements share: covariance matrices and normalisation errors."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.spatial import distance

from kohlab.arrays import Array
from kohlab.data.rows import DATASET, Index, Key, Mask, Rows, group_ids
from kohlab.errors import Complaint, InputError
from kohlab.phrases import listed, quoted, suggestion
from kohlab.problem.schema import Tables
from kohlab.tables import Table, read_matrix, read_table
from kohlab.tables.guess import errors_within
from kohlab.tables.read import bins_of

__all__ = ["matrices_for", "read_covariance", "refuse_counting_twice", "smoothed"]

_MOST_SMOOTHED = 500


def matrices_for(
    tables: Tables, rows: Rows, key: Key
) -> Iterator[tuple[str, Array, Index, Mask | None]]:
    """Each matrix with its name and the observations that it is for.

    The last item marks those among the rows before `where`, which the matrix may cover instead.
    """
    blocks: list[tuple[Path | pd.DataFrame, Index, Mask | None]]
    if not isinstance(tables, dict):
        blocks = [(tables, np.arange(len(rows)), rows.selected)]
    else:
        datasets = rows.names(DATASET, key).to_numpy()
        parts = {part.dataset: part for part in rows.parts if part.dataset is not None}
        blocks = []
        for dataset, source in tables.items():
            covered = np.flatnonzero(datasets == dataset)
            part = parts.get(dataset)
            if len(covered):
                kept = np.isin(np.arange(len(part.table)), part.rows) if part else None
                blocks.append((source, covered, kept))
            elif part is None and rows.selected.all():
                advice = suggestion(dataset, list(dict.fromkeys(datasets)))
                raise InputError(f"{rows.name} has no data set {quoted(dataset)}. {advice}")
    for source, covered, kept in blocks:
        title = f"The {' '.join(key[1:])} table"
        table = read_table(source, title)
        rows.findings.notes += table.notes
        matrix = read_matrix(source, title)
        if (bins := bins_of(table)) is not None:
            order = _order_of(table, bins, rows, covered)
            matrix = matrix[np.ix_(order, order)]
        yield table.name, matrix, covered, kept


def _order_of(matrix: Table, bins: pd.Index, rows: Rows, covered: Index) -> Index:
    """The observations' places among the bins, by a column that names them or lies in them."""
    assert matrix.roles
    axis, numeric = matrix.roles.inputs[0], bins.dtype.kind == "f"
    columns = [
        np.asarray(
            rows.numbers(name, rows.key, check=False) if numeric else rows.text(name, rows.key)
        )[covered]
        for name in rows.parts[0].table.columns
        if rows.has_everywhere(name)
    ]
    ways = [bins.get_indexer(own) for own in columns]
    if numeric and f"{axis} LOW" in matrix.columns:
        low, high = (
            matrix.frame.groupby(axis)[[f"{axis} LOW", f"{axis} HIGH"]]
            .first()
            .reindex(bins)
            .to_numpy(float)
            .T
        )
        inside = ((low <= own[:, None]) & (own[:, None] < high) for own in columns)
        ways += [np.where(own.any(1), own.argmax(1), -1) for own in inside]
    elif numeric and bins[0] in (0, 1) and (np.diff(bins) == 1).all():  # they only count
        ways.append(np.arange(len(bins)))
    for places in ways:
        if places.min() >= 0 and len(set(places)) == len(places):
            return places
    raise InputError(f"The bins of {matrix.name} match no column of {rows.name}. Check the table.")


def read_covariance(tables: Tables, rows: Rows, error: Array, used: Mask, key: Key) -> Array:
    """The covariance of the rows, with their independent errors added to its diagonal."""
    total = np.diag(error**2)
    covered = np.zeros(len(rows), dtype=bool)
    for name, matrix, block, kept in matrices_for(tables, rows, key):
        if kept is not None and matrix.shape == (len(kept), len(kept)):
            matrix = matrix[np.ix_(kept, kept)]
        if matrix.shape != (len(block), len(block)):
            raise InputError(
                f"{name} is {matrix.shape[0]} × {matrix.shape[1]}, but there are {len(block)} "
                "observations. Give one row and one column for each, in their order."
            )
        covered[block] = True
        matrix = np.where(np.outer(used[block], used[block]), matrix, 0.0)
        _check_entries(name, matrix, error[block], used[block])
        total[np.ix_(block, block)] += (matrix + matrix.T) / 2
        fitted = block[used[block]]
        _, failed_at = linalg.lapack.dpotrf(total[np.ix_(fitted, fitted)], lower=True)
        if failed_at:
            raise InputError(
                f"{name} is not positive definite, from row {fitted[failed_at - 1] - block[0] + 1} "
                "of the matrix on. Give it with more digits, or add the independent errors with "
                "`error`."
            )
        if error[block].any():
            rows.findings.notes.append(f"The errors in {rows.name} are added to those in {name}.")
    rows.note(used & ~covered, None, "no covariance is given, so the errors are independent.")
    return total


def refuse_counting_twice(rows: Rows, variance: Array, used: Mask, errors: Collection[str]) -> None:
    """Refuse those of the columns `errors` that the matrices, with diagonal `variance`, hold."""
    start = 0
    for part in rows.parts:
        own = start + np.flatnonzero(used[start : start + len(part.rows)])
        held = errors_within(part.table, variance[own], part.rows[own - start]) if len(own) else []
        start += len(part.rows)
        if twice := [c for name in errors for c in part.table.candidates(name) if c in held]:
            message = (
                f"The covariance matrix already holds {listed(map(quoted, twice))}, which would "
                "count twice. Take that out of `error`."
            )
            raise InputError(Complaint(message, (*rows.key[:-1], "error")))


def _check_entries(name: str, matrix: Array, error: Array, used: Mask) -> None:
    variance = np.diag(matrix)
    sd = np.sqrt(np.abs(variance))
    for wrong, message in (
        (np.isnan(matrix), "no value. Give the whole matrix"),
        (np.diag(variance < 0), "a variance below zero. Correct it"),
        (
            np.abs(matrix - matrix.T) > 1e-3 * np.outer(sd, sd),
            "differs from its mirror image. A covariance is symmetric",
        ),
    ):
        if wrong.any():
            row, column = np.argwhere(wrong)[0] + 1
            raise InputError(f"{name}, row {row}, column {column} of the matrix: {message}.")
    if not error[used].any():
        return
    if np.allclose(sd[used], error[used], rtol=0.02, atol=0):
        raise InputError(
            f"The diagonal of {name} already holds the errors, which would count twice. "
            "Remove `error`."
        )
    if (variance[used] == 1).all():
        raise InputError(
            f"{name} has ones on its diagonal, like a correlation matrix. Multiply each entry by "
            "the errors of its row and its column, and remove `error`."
        )


def smoothed(inputs: pd.DataFrame, values: Array, error: Array, *, extra_noise: bool) -> Array:
    """The measured values with their noise smoothed away by a small Gaussian process.

    A normalisation error that is scaled by the noisy values themselves pulls a fit low
    (D'Agostini, Nucl. Instrum. Meth. A 346, 306). One scaled by smooth values does not.
    """
    if len(values) > _MOST_SMOOTHED:
        # Neighbours are smoothed together, which keeps the cost linear.
        order = np.argsort(group_ids(inputs, sort=True)[0], kind="stable")
        joined = np.empty_like(values)
        for part in np.array_split(order, 2):
            joined[part] = smoothed(
                inputs.iloc[part], values[part], error[part], extra_noise=extra_noise
            )
        return joined
    if len(values) < 2 or not np.ptp(values):
        return values
    known = bool((error > 0).all())
    in_logs = bool((values > 3 * error).all())
    target = np.log(values) if in_logs else values
    noise = (error / values if in_logs else error) if known else np.full(len(values), target.std())
    centre = np.average(target, weights=noise**-2.0)

    numbers = inputs.select_dtypes("float")
    span = (numbers.max() - numbers.min()).replace(0, 1)
    names = 1e3 * group_ids(inputs.drop(columns=numbers.columns))[0]
    placed = np.column_stack([((numbers - numbers.min()) / span).to_numpy(dtype=float), names])
    apart = distance.cdist(placed, placed)

    # With noise variance c and signal variance a c, the evidence is a sum over eigenvalues.
    ratios = target.var() * np.logspace(10, -4, 57)[:, None]
    best, fit = np.inf, target
    for length in (0.02, 0.06, 0.2, 0.6, 2.0):
        r = np.sqrt(5) * apart / length
        strength, basis = linalg.eigh((1 + r + r * r / 3) * np.exp(-r) / np.outer(noise, noise))
        scores = basis.T @ ((target - centre) / noise)
        spread = 1 + ratios * strength.clip(min=0)
        misfit = (scores**2 / spread).mean(axis=1)
        c = misfit.clip(1, None if extra_noise else 1) if known else misfit
        # Ties go to the least smoothing, and reported errors are doubted only for good reason.
        cost = len(values) * (misfit / c + np.log(c)) + np.log(spread).sum(axis=1)
        cost += 4 * np.log(c) * known + 1e-3 * np.arange(len(ratios))
        if cost.min() < best:
            best = cost.min()
            fit = centre + noise * (basis @ (scores * (1 - 1 / spread[cost.argmin()])))
    return np.exp(fit) if in_logs else fit
