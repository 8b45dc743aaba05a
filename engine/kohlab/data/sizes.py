"""The formulas that use the simulator's own value: a discrepancy's size, and a response."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np

from kohlab.arrays import Array
from kohlab.data.rows import Findings
from kohlab.data.types import ObservableData
from kohlab.errors import InputError
from kohlab.formula import Formula
from kohlab.phrases import listed, quoted
from kohlab.priors.parameters import Parameters
from kohlab.problem.schema import Parameter, Problem

__all__ = [
    "SIMULATOR",
    "check_sizes",
    "responding_parameters",
    "response_formula",
    "shaping_parameters",
    "size_formula",
]

SIMULATOR = "simulator"  # the name of its value, in a formula
_FACTOR = re.compile(r"\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*(?:$|\*[^*][^+-]*$)")
_DRAWS, _MOST_POINTS = 200, 2000  # at which a size must have a value at least once


def size_formula(problem: Problem, observable: str) -> Formula | None:
    own = problem.observables[observable]
    names = [*own.inputs, *problem.parameters, SIMULATOR]
    return None if own.discrepancy_size is None else Formula(own.discrepancy_size, names)


def response_formula(problem: Problem, observable: str) -> Formula | None:
    """Checked to be linear in the simulator."""
    own = problem.observables[observable]
    if own.response is None:
        return None
    formula = Formula(own.response, [*own.inputs, *problem.parameters, SIMULATOR])
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(0.1, 2, _DRAWS) for name in formula.variables}
    low, middle, high = (formula(values | {SIMULATOR: at}) for at in (-1.0, 1.0, 3.0))
    linear = np.isclose(low + high, 2 * middle, atol=1e-9 * np.nanmax(np.abs([0, *np.ravel(high)])))
    if SIMULATOR not in formula.variables or not (linear | np.isnan(middle)).all():
        raise InputError(
            f"The response {quoted(own.response)} must be linear in {SIMULATOR}, such as "
            f"norm * {SIMULATOR} + offset."
        )
    return formula


def responding_parameters(problem: Problem) -> set[str]:
    names: set[str] = set()
    for observable in problem.observables:
        with suppress(InputError):  # the observable complains of it
            names.update(own.variables if (own := response_formula(problem, observable)) else ())
    return names & set(problem.parameters)


def shaping_parameters(problem: Problem, observables: Iterable[str] | None = None) -> set[str]:
    """Those in the sizes of some observables, by default of all."""
    names: set[str] = set()
    for observable in problem.observables if observables is None else observables:
        with suppress(InputError):  # the observable complains of it
            names.update(size.variables if (size := size_formula(problem, observable)) else ())
    return names & set(problem.parameters)


def check_sizes(
    problem: Problem,
    parameters: Mapping[str, Parameter],
    observables: Mapping[str, ObservableData],
    findings: Findings,
) -> None:
    """Refuse a size that never has a value, or is always 0. The data stand in for the simulator."""
    for name, data in observables.items():
        if not (size := size_formula(problem, name)):
            continue
        if several := [
            own
            for own in size.variables
            if own in problem.parameters and problem.parameters[own].per
        ]:
            message = (
                f"A discrepancy's size cannot use {listed(several)}, which has several values."
            )
            findings.complain(message, ("observables", name, "discrepancy_size"))
            continue
        priors, measured = Parameters(parameters, []), data.observations
        cube = np.random.default_rng(0).uniform(size=(_DRAWS, len(priors.free)))
        theta = priors.complete(priors.from_cube(cube))
        rows = np.arange(len(measured.output))[:: -(-len(measured.output) // _MOST_POINTS)]
        logged, output = problem.observables[name].transform == "log10", measured.output[rows]
        values = {SIMULATOR: 10**output if logged else output}
        values |= dict(zip(parameters, theta.T[..., None], strict=True))
        values |= {
            str(k): c.to_numpy()[rows] for k, c in measured.inputs.select_dtypes("number").items()
        }
        sizes, key = size(values), ("observables", name, "discrepancy_size")
        what = f"The discrepancy's size {quoted(size.text)}"
        if len(undefined := rows[np.isnan(sizes).all(0)]):
            where = listed((quoted(measured.labels[i]) for i in undefined[:3]), 3, len(undefined))
            message = f"{what} has no value at {where} for any draw from the priors. Check those."
            findings.complain(message, key)
        elif not np.nan_to_num(sizes).any():
            findings.complain(f'{what} is 0 everywhere. Use discrepancy = "none".', key)
        elif not problem.observables[name].priors.discrepancy_factor:
            findings.notes += _idle_factors(size, values, parameters)


def _idle_factors(
    size: Formula, values: Mapping[str, Array], parameters: Iterable[str]
) -> list[str]:
    """Without `discrepancy_factor` only a size's shape counts, which may not be what was meant."""

    def shape(**changed: Array) -> Array:
        sizes = size({**values, **changed})
        with np.errstate(all="ignore"):
            return sizes / np.linalg.norm(sizes, axis=-1, keepdims=True)

    idle = [number[1]] if (number := _FACTOR.match(size.text)) and float(number[1]) != 1 else []
    idle += [
        name
        for name in parameters
        if name in size.variables
        and np.ptp(values[name])
        and np.allclose(shape(), shape(**{name: values[name][::-1]}), equal_nan=True)
    ]
    return [
        f"Only the shape of the discrepancy's size {quoted(size.text)} counts, so {listed(idle)} "
        "has no effect. To have it count, fix `discrepancy_factor` at 1, or give that a prior."
    ] * bool(idle)
