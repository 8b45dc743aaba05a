"""Guesses at which column is what, for the page to start from."""

import itertools
import re
from typing import Any

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.tables.binary import from_frame
from kohlab.tables.table import Table, split_unit
from kohlab.untyped import Untyped

__all__ = ["errors_within", "guess_observable", "noisy_outputs"]

_ERROR = re.compile(
    r"(?i)(?:^|[\W_])(?:err(?:ors?)?|unc(?:ert(?:ainty)?)?|sd|std(?:ev)?|stat|syst?|±)(?:$|[\W_\d])"
    r"|^[a-z]err$"
)
_MONTE_CARLO = re.compile(r"(?i)[\W_](?:mc|noise|sigma)$")
_SIDE = re.compile(r"(?i)(?<![a-z])(?:(low(?:er)?|lo|minus|down)|high|hi|plus|up(?:per)?)(?![a-z])")
_COUNTER = re.compile(
    r"(?i)(?:run|design|sample|sim(?:ulation)?|row|index|id|(?:(?:random|rng|mc)[_ ]?)?seed|job"
    r"|rep(?:lica(?:te)?|eat|etition)?|trial|reali[sz]ation)(?:[_ ]?(?:id|no|number|point))?|#"
)
_NAMED = re.compile(r"(?i)shot|feature|data_?set|detector|channel|experiment|.*[_ ]id")
_OUTPUT = re.compile(r"(?i)y|output|value|result|response|observed|measured")
_TOTAL = re.compile(
    r"(?i)^(?:tot(?:al)?|comb(?:ined)?)(?: err(?:or)?| unc\w*)?\.? -$"
)  # of the other errors
_LIMIT = r"[<>≤≥]?\s*[-+−]?\.?\d[\d.eE+-]*$"
_ROUNDING = 0.02  # of an error that was published with two digits
_MOST_TERMS = 10  # every subset of a table's errors is tried


def guess_observable(
    observations: Table,
    simulations: Table | None = None,
    *,
    covariance: Array | None = None,
    output: str | None = None,
) -> Untyped:
    """Fields of an `Observable`. Each is present, and empty or None where there is no guess."""
    if observations.roles:
        return _as_stated(observations, simulations, covariance, output)
    filled = [c for c in observations.columns if not _is_blank(observations, c)]
    numeric = _numeric(observations)
    errors = [c for c in numeric if _is_error(c, numeric)]
    values = [c for c in numeric if c not in errors and not _is_counter(observations, c)]
    values = values or numeric or observations.columns
    shared = {
        column: found[0]
        for column in filled
        if simulations and (found := simulations.candidates(column, observations.columns))
    }
    output = output or _output(observations, values, errors, shared, simulations)
    measured = {_owner(error, values) for error in errors}
    errors = [c for c in errors if c != output and _owner(c, values) in (None, output)]
    if covariance is not None:
        counted = errors_within(observations, np.diag(covariance))
        errors = [c for c in errors if c not in counted]

    names = [c for c in filled if c not in numeric]
    label = max(names, key=lambda c: observations.text(c).nunique(), default=None)
    if label and 2 * observations.text(label).nunique() <= len(observations):
        label = None
    inputs = [c for c in filled if c != output and (c in values or c in names)]
    if simulations is None:
        inputs = [c for c in inputs if c in values and _varies(observations, c)]
    else:
        inputs = [c for c in inputs if c in shared and _varies(simulations, shared[c])]
    # Beside a column that was set, one with an error of its own is another output.
    inputs = [c for c in inputs if c not in measured] or inputs
    if simulations is not None:
        inputs = _without_redundant(simulations, inputs, shared, label)

    guess: Untyped = {
        "inputs": inputs,
        "output": output,
        "error": _pair_sides(errors),
        "label": label,
        "parameters": None,
        "transform": "log10" if _spans_decades(observations, output) else "none",
        "categorical": [c for c in inputs if c in names or _NAMED.fullmatch(c)],
        "simulation_columns": {},
        "simulation_error": None,
    }
    if simulations is not None:
        own = [c for c in _numeric(simulations) if c not in shared.values()]
        noisy = noisy_outputs(simulations)
        noises = [
            c
            for c in own
            if _ERROR.search(c)
            or c in noisy.values()
            or (_MONTE_CARLO.search(c) and _owner(c, [output]))
        ]
        mine = [c for c in noises if _owner(c, [*_numeric(observations), *noisy]) in (None, output)]
        guess["simulation_error"] = mine[0] if len(mine) == 1 else None
        spare = [
            c
            for c in simulations.columns
            if c not in shared.values()
            and (c not in noisy or output not in shared)
            and simulations.is_numeric(c)
            and _varies(simulations, c)
            and not (_is_counter(simulations, c) or _ERROR.search(c) or c in noises)
        ]
        # A design table shares no column with the observations, and holds no output.
        if output not in shared and spare and (shared or len(values) == 1):
            guess["simulation_columns"] = {output: spare.pop()}
        guess["parameters"] = spare
    return guess


def _as_stated(
    table: Table, simulations: Table | None, covariance: Array | None, output: str | None
) -> Untyped:
    """Of a file that says which column is what. Of several blocks, the first is taken."""
    roles = table.roles
    assert roles
    output = output or next(iter(roles.errors))
    rows = table.frame[table.text(output) != ""]
    differing = [c for c in roles.qualifiers if rows[c].nunique() > 1]
    telling = [c for c in differing if rows[c].nunique() == rows[differing[-1]].nunique()]
    inputs = [c for c in roles.inputs if rows[c].nunique() > 1]
    plain = from_frame(rows[[*inputs, output]], table.name)
    guess = guess_observable(plain, simulations, output=output)
    errors = roles.errors.get(output, []) if covariance is None else []
    errors = [own for own in errors if not _TOTAL.search(own["low"])] or errors
    where = {c: table.text(c)[rows.index[0]] for c in telling[:1]}
    stated = {"inputs": inputs, "label": None, "error": errors or None}
    return guess | stated | ({"where": where} if where else {})


def noisy_outputs(simulations: Table) -> dict[str, str]:
    """Each column that has one of Monte Carlo errors named after it, with that one."""
    numeric = _numeric(simulations)
    named = [c for c in numeric if re.search(r"(?i)[\W_]mc$", c)]
    rest = [c for c in numeric if c not in named]
    return {owner: c for c in named if (owner := _owner(c, rest))}


def errors_within(table: Table, variance: Array, rows: Any = slice(None)) -> list[str]:
    """The error columns whose squares add up to `variance`, a covariance's diagonal in `rows`."""
    numeric = _numeric(table)
    terms = _sides([c for c in numeric if _is_error(c, numeric)])[:_MOST_TERMS]
    squares = [
        np.nan_to_num(np.mean([np.abs(table.numbers(c).values[rows]) for c in term], axis=0)) ** 2
        for term in terms
    ]
    sd = np.sqrt(np.abs(variance))
    if not terms or squares[0].shape != sd.shape:
        return []

    def gap(chosen: tuple[int, ...]) -> float:
        total = np.sqrt(sum(squares[place] for place in chosen))
        return float(np.max(np.abs(total - sd) / np.maximum(sd, np.finfo(float).tiny ** 0.5)))

    places = range(len(terms))
    best = min((some for n in places for some in itertools.combinations(places, n + 1)), key=gap)
    return [column for place in best for column in terms[place]] if gap(best) <= _ROUNDING else []


def _numeric(table: Table) -> list[str]:
    return [c for c in table.columns if not _is_blank(table, c) and _holds_numbers(table, c)]


def _holds_numbers(table: Table, column: str) -> bool:
    """Limits such as <1.5 count, or a column of them would be taken for names."""
    return table.is_numeric(column) or bool(table.text(column).str.match(_LIMIT).mean() > 0.5)


def _is_blank(table: Table, column: str) -> bool:
    parsed = table.numbers(column)
    return bool(np.isnan(parsed.values).all() and not parsed.bad.any())


def _varies(table: Table, column: str) -> bool:
    return bool(table.frame[column].nunique() > 1)


def _is_counter(table: Table, column: str) -> bool:
    values = table.numbers(column).values
    unnamed_index = column == "column1" and table.has_header and (np.diff(values) == 1).all()
    return bool(unnamed_index or (_COUNTER.fullmatch(column) and (values % 1 == 0).all()))


def _is_error(column: str, columns: list[str]) -> bool:
    name = split_unit(column)[0]
    if _ERROR.search(name):
        return True
    # A bare sigma is an error beside y, and a cross section beside its own error.
    if name.lower() in ("sigma", "σ"):
        return len(columns) > 2 and not any(_ERROR.search(other) for other in columns)
    rest = re.fullmatch(r"(?:[dDΔδσ]|delta|sigma)_?(.+)|(.+)_sigma", name)
    return bool(rest and (rest[1] or rest[2]) in (split_unit(other)[0] for other in columns))


def _owner(error: str, values: list[str]) -> str | None:
    """The column that an error column is named after."""

    def words(name: str) -> set[str]:
        return set(re.split(r"[\W_]+", split_unit(name)[0].lower())) - {""}

    stem = words(error) | words(re.sub(r"^(?:delta|[dDΔδσ])|err$", "", error))
    return max((c for c in values if words(c) <= stem), key=len, default=None)


def _output(
    table: Table,
    values: list[str],
    errors: list[str],
    shared: dict[str, str],
    simulations: Table | None,
) -> str:
    owners = {_owner(error, values) for error in errors}

    def merit(column: str) -> tuple[bool, bool, bool, int]:
        # An output takes a new value in nearly every simulation, and tends to come last.
        position = table.columns.index(column)
        if simulations is not None and column in shared:
            position += len(table.columns) * (shared[column] == simulations.columns[-1])
        has_error = column in owners or table.numbers(column).errors is not None
        return has_error, bool(_OUTPUT.fullmatch(column)), _varies(table, column), position

    best = max(values, key=merit)
    if merit(best)[0] or len(shared) < 2 or best in shared:
        return best
    unmatched = simulations is not None and simulations.columns[-1] not in shared.values()
    return best if unmatched else max((c for c in values if c in shared), key=merit, default=best)


def _without_redundant(
    simulations: Table, inputs: list[str], shared: dict[str, str], label: str | None
) -> list[str]:
    """Drop numbers that only describe a named group, and a label that numbers already imply."""
    frame = simulations.frame.iloc[:100_000]

    def implied(column: str, by: list[str]) -> bool:
        keys = [shared[c] for c in by]
        return bool(by) and frame.groupby(keys)[shared[column]].nunique().max() <= 1

    numbers = [c for c in inputs if simulations.is_numeric(shared[c])]
    if label in inputs and label and implied(label, numbers):
        inputs = [c for c in inputs if c != label]
    names = [c for c in inputs if c not in numbers]
    return [c for c in inputs if c in names or not implied(c, names)]


def _sides(errors: list[str]) -> list[tuple[str, ...]]:
    """Each error as its one column, or as its low and its high one."""
    groups: dict[str, list[str]] = {}
    for column in errors:
        groups.setdefault(_SIDE.sub("", column), []).append(column)
    terms: list[tuple[str, ...]] = []
    for group in groups.values():
        lows = [c for c in group if (side := _SIDE.search(c)) and side[1]]
        if len(group) == 2 and len(lows) == 1:
            terms.append((lows[0], next(c for c in group if c not in lows)))
        else:
            terms += [(column,) for column in group]
    return terms


def _pair_sides(errors: list[str]) -> Any:
    terms = [{"low": t[0], "high": t[1]} if len(t) == 2 else t[0] for t in _sides(errors)]
    return terms[0] if len(terms) == 1 else terms or None


def _spans_decades(table: Table, column: str) -> bool:
    values = pd.Series(table.numbers(column).values).dropna()
    if values.empty or values.min() <= 0:
        return False
    low, high = values.quantile([0.1, 0.9])
    return bool(high > 100 * low)
