"""Simulations from a long table or from a design and a matrix, and whether they are aligned."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from kohlab import limits
from kohlab.arrays import Array
from kohlab.data.correlated import matrices_for
from kohlab.data.measurements import CANNOT_LOG
from kohlab.data.replicates import averaged, differing, telling_column
from kohlab.data.rows import Findings, Index, Key, Mask, Rows, group_ids
from kohlab.data.types import Campaign, Simulations, logarithm
from kohlab.errors import Complaint, InputError
from kohlab.phrases import counted, listed, quoted
from kohlab.problem.schema import Observable, Parameter, Tables

__all__ = ["read_simulations"]

# Simulations are aligned if they fill this much of the grid of design points against points.
_ALIGNED = 0.6
_MOST_ERROR = 1e6  # times the outputs' range. A larger one says as little, and would overflow.
_NEGATIVE = "an error cannot be below zero. Give one sd."


@dataclass(frozen=True)
class _Listing:
    """Every simulation as given, by its design point and its point. Those may repeat."""

    design: pd.DataFrame
    points: pd.DataFrame
    design_row: Index
    point_row: Index
    output: Array
    error: Array
    place: Callable[[Index], str]
    unused: Callable[[], Iterable[tuple[str, pd.Series]]] = tuple


def read_simulations(
    rows: Rows,
    observations: Rows | None,
    observable: Observable,
    parameters: Mapping[str, Parameter],
    categorical: Collection[str],
) -> tuple[Simulations, list[str]] | None:
    """The simulations and the parameters that vary in them, or None after a complaint.

    `rows` is the table of simulations, or the design of a wide campaign.
    """
    findings, key = rows.findings, (*rows.key[:-1], "simulations")
    before = len(findings.complaints)
    if observable.design is None:
        listing = _from_long_table(rows, observable, parameters, categorical)
    elif observations is None:
        return None
    else:
        listing = _from_matrix(rows, observations, observable, parameters, categorical)
    if observable.transform == "log10" and (listing.output <= 0).any():
        place = listing.place(np.flatnonzero(listing.output <= 0))
        findings.complain(f"{place}: {CANNOT_LOG}", (*key[:-1], "transform"))
    if len(findings.complaints) > before:
        return None
    if np.isnan(listing.output).all():
        raise InputError(f"The simulations for {rows.name} have no outputs. Fill them in.")
    simulations = _assemble(listing, observable, findings, rows.name)
    _check_coverage(simulations, list(listing.design.columns), parameters, rows)
    return simulations, list(listing.design.columns)


def _column(observable: Observable, name: str) -> str:
    return observable.simulation_columns.get(name, name)


def _design(
    rows: Rows, observable: Observable, parameters: Mapping[str, Parameter], needed: Mask
) -> pd.DataFrame:
    """The columns of the parameters, without those that are fixed and do not vary."""
    columns = {}
    for name, parameter in parameters.items():
        column, key = _column(observable, name), ("parameters", name)
        if parameter.fixed is not None and column == name and not rows.has(column):
            continue
        values = rows.numbers(column, (*rows.key[:-1], "parameters"), needed=needed)
        known = values[needed & ~np.isnan(values)]
        if len(known) < 2 or np.ptp(known):
            columns[name] = values
        elif parameter.fixed is None:
            rows.findings.complain(
                f"{rows.name}, column {quoted(column)} is {known[0]:g} in every row, so the "
                f"simulations say nothing of {name}. Vary it, or fix it at that value.",
                key,
            )
        elif not np.isclose(known[0], parameter.fixed, rtol=1e-5, atol=0):
            rows.findings.complain(
                f"{rows.name}, column {quoted(column)} is {known[0]:g} in every row, but {name} "
                f"is fixed at {parameter.fixed:g}. Make them agree.",
                key,
            )
    return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)))


def _from_long_table(
    rows: Rows,
    observable: Observable,
    parameters: Mapping[str, Parameter],
    categorical: Collection[str],
) -> _Listing:
    column = _column(observable, observable.output)
    output = rows.numbers(column, (*rows.key[:-1], "output"))
    done = ~np.isnan(output)
    columns = {name: _column(observable, name) for name in observable.inputs}
    points = rows.inputs(columns, categorical, needed=done)
    design = _design(rows, observable, parameters, done)
    each = np.arange(len(rows))
    error = np.nan_to_num(rows.written_errors(column))
    if isinstance(stated := observable.simulation_error, str):
        key = (*rows.key[:-1], "simulation_error")
        error = rows.numbers(stated, key, needed=done)
        rows.complain(error < 0, stated, _NEGATIVE, key)
    place = partial(rows.place, column=column)
    return _Listing(design, points, each, each, output, error, place, rows.unused)


def _from_matrix(
    rows: Rows,
    observations: Rows,
    observable: Observable,
    parameters: Mapping[str, Parameter],
    categorical: Collection[str],
) -> _Listing:
    assert observable.simulations is not None
    limits.check_limit(rows.name, len(rows) * len(observations), limits.MAX_CELLS, "simulations")

    def grid(field: str, tables: Tables) -> tuple[Array, np.ndarray]:
        """The values, and for each point the name of its matrix."""
        key = (*rows.key[:-1], field)
        values = np.full((len(rows), len(observations)), np.nan)
        source = np.full(len(observations), "", dtype=object)
        for batch, design, own in _batches(rows, tables, key):
            for name, matrix, block, kept in matrices_for(own, observations, key):
                oriented = _oriented(name, matrix, design, len(block), kept, observable.matrix_rows)
                values[np.ix_(batch, block)], source[block] = oriented, name
        observations.complain(source == "", None, f"no matrix in `{field}` is for these.", key)
        return values, source

    output, source = grid("simulations", observable.simulations)
    done = ~np.isnan(output)
    columns = {name: name for name in observable.inputs}
    points = observations.inputs(columns, categorical, needed=done.any(axis=0))
    design = _design(rows, observable, parameters, np.asarray(done.any(axis=1)))
    design_row, point_row = np.indices(output.shape).reshape(2, -1)

    def place(which: Index, source: np.ndarray = source) -> str:
        return (
            f"{listed(dict.fromkeys(source[np.unique(point_row[which])]), 3)} (design: "
            f"{rows.place(design_row[which])}; points: {observations.place(point_row[which])})"
        )

    error = np.zeros_like(output)
    if not isinstance(observable.simulation_error, str | None):
        error, origin = grid("simulation_error", observable.simulation_error)
        blank = np.isnan(error) & done & (origin != "")
        for wrong, message in ((error < 0, _NEGATIVE), (blank, "no error. Give one sd, or 0.")):
            if wrong.any():
                where = place(np.flatnonzero(wrong), origin)
                rows.findings.complain(f"{where}: {message}", (*rows.key[:-1], "simulation_error"))
    return _Listing(design, points, design_row, point_row, output.ravel(), error.ravel(), place)


class _Design(NamedTuple):
    name: str
    selected: Mask  # among its rows before `where`


def _batches(rows: Rows, tables: Tables, key: Key) -> Iterator[tuple[Index, _Design, Tables]]:
    """Each design table's rows with its matrices, which are named "batch" or "batch/data set"."""
    start = 0
    for part in rows.parts:
        own = tables
        if (batch := part.dataset) is not None:
            named = tables if isinstance(tables, dict) else {}
            sets = {k.partition("/")[2]: t for k, t in named.items() if k.startswith(f"{batch}/")}
            if batch not in named and not sets:
                message = f"`{key[-1]}` has no matrix named {quoted(batch)}, as that design is."
                raise InputError(Complaint(message, key))
            own = named.get(batch, sets)
        selected = np.isin(np.arange(len(part.table)), part.rows)
        yield start + np.arange(len(part.rows)), _Design(part.table.name, selected), own
        start += len(part.rows)


def _oriented(
    name: str, matrix: Array, design: _Design, points: int, kept: Mask | None, rows_are: str | None
) -> Array:
    """The matrix as design points against points, after `where`."""
    readings, count = {"design": matrix, "points": matrix.T}, int(design.selected.sum())
    fitting = [
        reading
        for kind, reading in readings.items()
        if rows_are in (None, kind)
        and reading.shape[0] in (count, len(design.selected))
        and reading.shape[1] in (points, points if kept is None else len(kept))
    ]
    size = f"{name} is {matrix.shape[0]} × {matrix.shape[1]}"
    if not fitting:
        raise InputError(
            f"{size}, but there are {counted(count, 'design point')} in {design.name} and "
            f"{counted(points, 'observation')}. Give one value for each pair, or other "
            "points as `grid`" + (", and check matrix_rows." if rows_are else ".")
        )
    if len(fitting) > 1:
        raise InputError(
            f'{size}, so its rows could be either. Set matrix_rows = "design" or "points".'
        )
    chosen = fitting[0] if len(fitting[0]) == count else fitting[0][design.selected]
    return chosen if chosen.shape[1] == points else chosen[:, kept]


def _assemble(
    listing: _Listing, observable: Observable, findings: Findings, name: str
) -> Simulations:
    design_ids, design_first = group_ids(listing.design)
    point_ids, point_first = group_ids(listing.points)
    design_of, point_of = design_ids[listing.design_row], point_ids[listing.point_row]
    missing = np.isnan(listing.output)
    kept, output, error = _each_once(listing, design_of, point_of, findings)
    if observable.transform == "log10":
        output, error = (values / np.log(10) for values in logarithm(output, error))

    ran, design_index = np.unique(design_of[kept], return_inverse=True)
    reached, point_index = np.unique(point_of[kept], return_inverse=True)
    design = listing.design.iloc[design_first[ran]].to_numpy(dtype=float)
    points = listing.points.iloc[point_first[reached]].reset_index(drop=True)
    failed = missing & ~np.isin(design_of, ran)
    if failed.any():
        count = counted(len(design_first) - len(ran), "design point")
        place = listing.place(np.flatnonzero(failed))
        findings.notes.append(f"{place}: no output, so {count} left out as failed.")
    if (gaps := missing & ~failed).any():
        place, count = listing.place(np.flatnonzero(gaps)), counted(int(gaps.sum()), "simulation")
        findings.notes.append(f"{place}: no output, so {count} left out.")

    campaign, cells = None, len(ran) * len(reached)
    if len(ran) > 1 and len(kept) > _ALIGNED * cells:
        grid = np.full((len(ran), len(reached)), np.nan)
        grid[design_index, point_index] = output
        campaign = Campaign(design, points, grid)
        if (absent := cells - len(kept) - gaps.sum()) > 0:
            findings.notes.append(
                f"{name} lacks {absent:,} of the {cells:,} pairs of a design point and a point. "
                "The rest are used."
            )
        # One order, so that a long table and a matrix give the same simulations.
        order = np.lexsort((point_index, design_index))
        design_index, point_index = design_index[order], point_index[order]
        output, error = output[order], error[order]
    inputs = points.iloc[point_index].reset_index(drop=True)
    return Simulations(inputs, design[design_index], output, error, campaign)


def _each_once(
    listing: _Listing, design_of: Index, point_of: Index, findings: Findings
) -> tuple[Index, Array, Array]:
    """One row for each pair of design point and point that has an output; that, and its error."""
    done = np.flatnonzero(~np.isnan(listing.output))
    output, error, point = listing.output[done], listing.error[done], point_of[done]
    if error.any():
        # A count of 0 has an error of √0, yet it is no more exact than a count of 1.
        error = np.where((error == 0) & (output == 0), error[error > 0].min(), error)
        error = np.minimum(error, _MOST_ERROR * np.ptp(output))
    cell, first = group_ids(pd.DataFrame({"design": design_of[done], "point": point}))
    if len(first) == len(done):
        return done, output, error
    repeats = np.setdiff1d(done, done[first], assume_unique=True)
    if not (differs := differing(output, cell, first)).any():
        findings.notes.append(
            f"{listing.place(repeats)}: {counted(len(repeats), 'exact duplicate')} of earlier "
            "simulations merged."
        )
        return done[first], output[first], error[first]
    others = ((name, column.iloc[done]) for name, column in listing.unused())
    if name := telling_column(output, cell, point, others):
        raise InputError(
            f"{listing.place(done[cell == cell[differs][0]])}: the same inputs and parameters give "
            f"different outputs, and the column {quoted(name)} explains the difference. Make it an "
            "input or a parameter, or pick one value with `where`. If it only numbers replicates, "
            "remove it."
        )
    # Points may differ in size and so in noise, but scattered ones have too little to go by.
    shared = len(first) > 2 * len(np.unique(point))
    means, errors, birge = averaged(output, error, cell, point[first] * shared)
    findings.notes.append(
        f"{listing.place(repeats)}: {counted(len(repeats), 'replicate')} of earlier simulations, "
        "averaged as Monte Carlo noise. If an input or parameter tells them apart, add it."
    )
    if birge > 1:
        findings.notes.append(
            f"The replicates scatter {birge:.3g} times as much as their errors say, so those are "
            "raised by that factor."
        )
    return done[first], means, errors


def _check_coverage(
    simulations: Simulations, names: list[str], parameters: Mapping[str, Parameter], rows: Rows
) -> None:
    """Refuse simulations from which no emulator can be learnt."""
    key, campaign = rows.key[:-1], simulations.campaign
    dimensions = sum(parameters[name].levels is None for name in names)
    numbers = (campaign.points if campaign else simulations.inputs).select_dtypes("float")
    if campaign:
        count, noun = len(campaign.design), "design point"
    else:
        count, noun = len(simulations.output), "simulation"
        dimensions += len(numbers.columns)
    if count < dimensions + 2:
        raise InputError(
            f"{rows.name} has {counted(count, noun)}: too few for "
            f"{counted(dimensions, 'dimension')}. Give at least {dimensions + 2}, "
            f"and better {10 * max(dimensions, 1)}."
        )
    for name, column in numbers.items():
        if column.min() == column.max():
            message = f"The input {quoted(name)} is {column.iloc[0]:g} in every simulation"
            rows.findings.complain(
                f"{message} of {rows.name}. Remove it from `inputs`.", (*key, "inputs")
            )
    if not np.ptp(simulations.output):
        message = f"The output is the same in every simulation of {rows.name}. Check the column."
        rows.findings.complain(message, (*key, "output"))
