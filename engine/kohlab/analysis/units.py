"""The unit of each number that a fit reports."""

from collections.abc import Iterable

from kohlab.problem.schema import Observable, Problem

__all__ = ["fitted_unit", "units_of"]


def fitted_unit(observable: Observable) -> str:
    """Of a difference on the fitted scale, such as an RMSE."""
    return "decades" if observable.transform == "log10" else observable.unit or ""


def units_of(problem: Problem, names: Iterable[str]) -> dict[str, str]:
    """Of those of the named parameters and hyperparameters that have one."""
    return {name: unit for name in names if (unit := _unit(problem, name))}


def _unit(problem: Problem, name: str) -> str | None:
    for own in (name, name.partition("[")[0], name.removesuffix(".spread")):
        if given := problem.parameters.get(own) or problem.derived.get(own):
            return given.unit
    for own, observable in problem.observables.items():
        if name.startswith(f"{own}."):
            kind, _, axis = name.removeprefix(f"{own}.").partition(".")
            if kind.endswith("_sd"):
                return fitted_unit(observable)
            if kind.endswith("_length"):
                return observable.input_units.get(axis) or _unit(problem, axis)
    return None
