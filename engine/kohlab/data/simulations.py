"""Simulations from a long table or from a design and a matrix, and whether they are aligned."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kohlab import limits
from kohlab.arrays import Array
from kohlab.data.correlated import matrices_for
from kohlab.data.measurements import CANNOT_LOG
from kohlab.data.rows import Findings, Index, Mask, Rows, group_ids
from kohlab.data.types import Campaign, Simulations
from kohlab.errors import InputError
from kohlab.problem.schema import Observable, Parameter
from kohlab.problem.wording import counted, listed, quoted

__all__ = ["read_simulations"]

# Simulations are aligned if they fill this much of the grid of design points against points.
_ALIGNED = 0.6


@dataclass(frozen=True)
class _Listing:
    """Every simulation as given, by its design point and its point. Those may repeat."""

    design: pd.DataFrame
    points: pd.DataFrame
    design_row: Index
    point_row: Index
    output: Array
    place: Callable[[Index], str]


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
    return _Listing(design, points, each, each, output, lambda which: rows.place(which, column))


def _from_matrix(
    rows: Rows,
    observations: Rows,
    observable: Observable,
    parameters: Mapping[str, Parameter],
    categorical: Collection[str],
) -> _Listing:
    assert observable.simulations is not None
    key = (*rows.key[:-1], "simulations")
    limits.check_limit(rows.name, len(rows) * len(observations), limits.MAX_CELLS, "simulations")
    output = np.full((len(rows), len(observations)), np.nan)
    source = np.full(len(observations), "", dtype=object)
    for name, matrix, block, kept in matrices_for(observable.simulations, observations, key):
        output[:, block] = _oriented(name, matrix, rows, len(block), kept, observable.matrix_rows)
        source[block] = name
    observations.complain(source == "", None, "no matrix in `simulations` is for these.", key)
    done = ~np.isnan(output)
    columns = {name: name for name in observable.inputs}
    points = observations.inputs(columns, categorical, needed=done.any(axis=0))
    design = _design(rows, observable, parameters, done.any(axis=1))
    design_row, point_row = np.indices(output.shape).reshape(2, -1)

    def place(which: Index) -> str:
        return (
            f"{listed(dict.fromkeys(source[np.unique(point_row[which])]), 3)} (design: "
            f"{rows.place(design_row[which])}; points: {observations.place(point_row[which])})"
        )

    return _Listing(design, points, design_row, point_row, output.ravel(), place)


def _oriented(
    name: str, matrix: Array, design: Rows, points: int, kept: Mask | None, rows_are: str | None
) -> Array:
    """The matrix as design points against points, after `where`."""
    readings = {"design": matrix, "points": matrix.T}
    fitting = [
        reading
        for kind, reading in readings.items()
        if rows_are in (None, kind)
        and reading.shape[0] in (len(design), len(design.selected))
        and reading.shape[1] in (points, points if kept is None else len(kept))
    ]
    size = f"{name} is {matrix.shape[0]} × {matrix.shape[1]}"
    if not fitting:
        raise InputError(
            f"{size}, but there are {counted(len(design), 'design point')} in {design.name} and "
            f"{counted(points, 'observation')}. Give one value for each pair"
            + (", and check matrix_rows." if rows_are else ".")
        )
    if len(fitting) > 1:
        raise InputError(
            f'{size}, so its rows could be either. Set matrix_rows = "design" or "points".'
        )
    chosen = fitting[0] if len(fitting[0]) == len(design) else fitting[0][design.selected]
    return chosen if chosen.shape[1] == points else chosen[:, kept]


def _assemble(
    listing: _Listing, observable: Observable, findings: Findings, name: str
) -> Simulations:
    design_ids, design_first = group_ids(listing.design)
    point_ids, point_first = group_ids(listing.points)
    design_of, point_of = design_ids[listing.design_row], point_ids[listing.point_row]
    missing = np.isnan(listing.output)
    kept = _without_duplicates(listing, design_of * len(point_first) + point_of, findings)
    output = listing.output[kept]
    output = np.log10(output) if observable.transform == "log10" else output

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
        place, count = listing.place(np.flatnonzero(gaps)), counted(gaps.sum(), "simulation")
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
        design_index, point_index = np.nonzero(~np.isnan(grid))
        output = grid[design_index, point_index]
    inputs = points.iloc[point_index].reset_index(drop=True)
    return Simulations(inputs, design[design_index], output, campaign)


def _without_duplicates(listing: _Listing, pairs: Index, findings: Findings) -> Index:
    """The simulations that have an output, each pair of design point and point once."""
    done = np.flatnonzero(~np.isnan(listing.output))
    ids, first = group_ids(pd.DataFrame({"pair": pairs[done]}))
    if len(first) == len(done):
        return done
    output = listing.output[done]
    differs = np.abs(output - output[first[ids]]) > 1e-9 * np.minimum(
        np.ptp(output), np.abs(output)
    )
    if differs.any():
        example = done[ids == ids[differs][0]]
        others = len(np.unique(ids[differs])) - 1
        raise InputError(
            f"{listing.place(example)}: the same inputs and parameters give different outputs"
            + (f", as in {counted(others, 'other set')} of rows" if others else "")
            + ". Add the input or parameter that tells them apart, or keep their mean."
        )
    repeats = np.setdiff1d(done, done[first], assume_unique=True)
    findings.notes.append(
        f"{listing.place(repeats)}: {counted(len(repeats), 'exact duplicate')} of earlier "
        "simulations merged."
    )
    return done[first]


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
