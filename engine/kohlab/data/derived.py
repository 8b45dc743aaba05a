"""Quantities that follow from the parameters: numbers, and functions of one variable."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kohlab.arrays import Array
from kohlab.errors import Complaint, InputError
from kohlab.formula import Formula
from kohlab.phrases import quoted
from kohlab.problem.schema import Derived

__all__ = ["check_derived", "curves_of", "derived_values"]

_POINTS = 101


def check_derived(derived: Mapping[str, Derived], parameters: Iterable[str]) -> None:
    """Each may use the parameters, and the numbers that are derived before it."""
    known = list(parameters)
    for name, given in derived.items():
        try:
            for taken in {name, *given.over} & {*known}:
                raise InputError(f"{quoted(taken)} is the name of a parameter. Choose another.")
            if not Formula(given.formula, [*known, *given.over]).variables:
                raise InputError(f"The formula {quoted(given.formula)} uses no parameter.")
        except InputError as error:
            raise InputError(Complaint(f"derived.{name}: {error}", ("derived", name))) from None
        known += [name] * (not given.over)


def derived_values(derived: Mapping[str, Derived], values: Mapping[str, Any]) -> dict[str, Array]:
    """The numbers, for `values` of all the parameters. NaN where one has no value."""
    found: dict[str, Array] = {}
    for name, given in derived.items():
        if not given.over:
            found[name] = Formula(given.formula, [*values, *found])({**values, **found})
    return found


def curves_of(given: Derived, values: Mapping[str, Any]) -> tuple[Array, Array]:
    """Of a function: points over its range, and its values there, [draws, points]."""
    ((variable, ends),) = given.over.items()
    x, columns = (
        np.linspace(ends[0], ends[1], _POINTS),
        {k: np.reshape(v, (-1, 1)) for k, v in values.items()},
    )
    return x, Formula(given.formula, [*values, variable])(columns | {variable: x})
