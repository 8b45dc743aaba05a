"""Parameters that have one value for each data set or shot."""

from collections.abc import Mapping
from dataclasses import replace

from kohlab.data.types import ObservableData, member_name
from kohlab.errors import Complaint, InputError
from kohlab.methods import BAYESIAN
from kohlab.priors.marginal import spread_of
from kohlab.priors.tied import Population, Tied
from kohlab.problem.schema import Parameter, Problem

__all__ = ["with_members"]

_MOST_MEMBERS = 200


def with_members(
    problem: Problem, parameters: Mapping[str, Parameter], observables: Mapping[str, ObservableData]
) -> tuple[dict[str, Parameter], dict[str, ObservableData]]:
    """With each such parameter replaced by its members and, if pooled, by their population."""
    expanded, takes = dict[str, Parameter](), {name: list[str]() for name in observables}
    for name, given in parameters.items():
        users = {key: data for key, data in observables.items() if name in data.parameters}
        if given.per is None:
            expanded[name] = given
            continue
        measured = (
            part for data in users.values() for part in (data.observations, data.test) if part
        )
        values = list(dict.fromkeys(value for part in measured for value in part.inputs[given.per]))
        if len(values) > _MOST_MEMBERS:
            message = (
                f"{name} would have {len(values):,} values, one for each {given.per}, and "
                f"the limit is {_MOST_MEMBERS}. Name a column with fewer."
            )
            raise InputError(Complaint(message, ("parameters", name, "per")))
        expanded |= _members(name, given, values, given.pooled and problem.fit.method in BAYESIAN)
        for key in users:
            takes[key] += [member_name(name, value) for value in values]
    return expanded, {
        key: replace(
            data,
            parameters=[name for name in data.parameters if not parameters[name].per] + takes[key],
            per={name: per for name in data.parameters if (per := parameters[name].per)},
        )
        for key, data in observables.items()
    }


def _members(name: str, given: Parameter, values: list[str], pooled: bool) -> dict[str, Parameter]:
    plain, symbol = given.model_copy(update={"per": None, "pooled": False}), given.symbol
    found = {
        member_name(name, value): plain.model_copy(
            update={"symbol": symbol and member_name(symbol, value)}
        )
        for value in values
    }
    if not pooled:
        return found
    spread = {"prior": "uniform", "low": 0, "high": spread_of(plain), "unit": given.unit}
    found = {f"{name}.spread": Parameter.model_validate(spread), name: plain} | found
    block = Population(plain)
    return {key: Tied(**dict(own), block=block) for key, own in found.items()}
