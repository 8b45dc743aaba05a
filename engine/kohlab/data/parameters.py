"""Checks of the parameters against the simulations, the formulas and the constraints."""

from collections.abc import Mapping

import numpy as np

from kohlab import priors
from kohlab.arrays import Array
from kohlab.data.joint_prior import jointly
from kohlab.data.rows import Findings
from kohlab.data.sizes import shaping_parameters
from kohlab.data.types import ObservableData
from kohlab.errors import InputError
from kohlab.formula import Formula
from kohlab.phrases import listed, quoted
from kohlab.priors.parameters import Parameters
from kohlab.priors.tied import Tied
from kohlab.problem.schema import Parameter, Problem

__all__ = ["check_against_priors", "idle_parameters", "reach", "resolve_parameters", "slack"]

_DRAWS = 100_000
_CROWDED = 0.1  # of the mean spacing
_NEAREST = 2  # values, at least, that show how crowded an end of a sample is


def slack(values: Array) -> float:
    """How far past its extremes a sample still covers: a random design stops short of its box."""
    return float(np.ptp(values) * np.clip(3 / len(np.unique(values)), 0.01, 0.05))


def reach(values: Array) -> tuple[float, float]:
    """The range that a sample covers. It has less slack at an end where its values crowd, as at
    the low end of a logarithmic spacing."""
    distinct = np.unique(values)
    return _lowest(distinct), -_lowest(-distinct[::-1])


def _lowest(distinct: Array) -> float:
    inner = min(max(_NEAREST, len(distinct) // 10), len(distinct) - 1)
    near = distinct[inner] - distinct[0]
    margin = min(slack(distinct), near / 2)
    if distinct[0] > 0 and near * len(distinct) < _CROWDED * inner * np.ptp(distinct):
        margin = min(margin, distinct[0] / 2)
    return float(distinct[0] - margin)


def resolve_parameters(
    problem: Problem, observables: Mapping[str, ObservableData], findings: Findings
) -> dict[str, Parameter]:
    """The parameters, each with a prior, a fixed value or levels."""
    resolved, shaping = {}, shaping_parameters(problem)
    for name, parameter in (problem.parameters | jointly(problem, findings)).items():
        users = {key: data for key, data in observables.items() if name in data.parameters}
        simulated = {
            key: sims.design[:, data.simulated.index(name)]
            for key, data in users.items()
            if (sims := data.simulations) and name in data.simulated
        }
        tied = isinstance(parameter, Tied)
        with findings.catching(("parameters", name)):
            if not users and parameter.fixed is None and name not in shaping and not tied:
                raise InputError(f"No observable uses the parameter {name}. Use it or remove it.")
            if not users and parameter.fixed is not None and name not in shaping:
                findings.notes.append(f"{name} is fixed, and no simulator here varies it.")
            if parameter.prior is None and parameter.fixed is None and parameter.levels is None:
                parameter = _uniform_over(name, parameter, list(simulated.values()))
            resolved[name] = parameter
            for observable, values in simulated.items():
                _compare_with_range(name, parameter, observable, values, findings)
    return resolved


def idle_parameters(
    problem: Problem, parameters: Mapping[str, Parameter], observables: Mapping[str, ObservableData]
) -> dict[str, Parameter]:
    """Those free ones that only shape a discrepancy which is off, fixed at their prior's median."""
    active = [name for name in observables if problem.discrepancy_of(name) != "none"]
    used = shaping_parameters(problem, active)
    used |= {name for data in observables.values() for name in data.parameters}
    return {
        name: Parameter(fixed=float(priors.quantile(own, 0.5)), symbol=own.symbol, unit=own.unit)
        for name, own in parameters.items()
        if own.prior and name not in used and not isinstance(own, Tied)
    }


def _uniform_over(name: str, parameter: Parameter, simulated: list[Array]) -> Parameter:
    if not simulated:
        raise InputError(f"{name} has no simulations to take a range from. Give it a prior.")
    low, high = max(values.min() for values in simulated), min(values.max() for values in simulated)
    if low >= high:
        raise InputError(f"The observables' simulations share no range of {name}. Check its units.")
    return parameter.model_copy(update={"prior": "uniform", "low": float(low), "high": float(high)})


def _compare_with_range(
    name: str, parameter: Parameter, observable: str, values: Array, findings: Findings
) -> None:
    low, high, ends = values.min(), values.max(), reach(values)
    covered = f"the simulations of {observable}, which cover {low:.6g} to {high:.6g}"
    if parameter.prior is None:
        chosen = _possible_values(parameter)
        if outside := [f"{value:g}" for value in chosen if not low <= value <= high]:
            findings.notes.append(
                f"{name} = {listed(outside)} is outside {covered}. The emulator extrapolates there."
            )
        return
    least, lower, upper, most = priors.quantile(parameter, [1e-6, 0.005, 0.995, 1 - 1e-6])
    if least >= high or most <= low:
        raise InputError(
            f"The prior of {name} lies outside {covered}. Check its units, or simulate there."
        )
    if lower < ends[0] or upper > ends[1]:
        findings.notes.append(
            f"The prior of {name} reaches beyond {covered}. The emulator extrapolates there."
        )


def check_against_priors(
    problem: Problem,
    parameters: Mapping[str, Parameter],
    observables: Mapping[str, ObservableData],
    findings: Findings,
) -> None:
    """Refuse constraints that the priors never meet, and formulas that never have a value."""
    formulas = {name: o for name, o in problem.measured.items() if o.formula is not None}
    if not formulas and not problem.constraints:
        return
    count = _DRAWS if problem.constraints else 1000
    cube = np.random.default_rng(0).uniform(size=(count, len(parameters)))
    whole = Parameters(parameters, [])
    points = whole.from_cube(cube[:, whole.free_columns])
    for text in problem.constraints:
        points = points[Parameters(parameters, [text]).allowed(points)]
        if not len(points):
            findings.complain(
                f"None of {count:,} draws from the priors meets {quoted(text)} and the constraints "
                "before it. Loosen it, or narrow the priors to where it holds.",
                ("constraints",),
            )
            return
    draws = dict(zip(parameters, whole.complete(points[:1000]).T, strict=True))
    for name, observable in formulas.items():
        measured, logged = observables[name].observations, observable.transform == "log10"
        formula = Formula(observable.formula or "", [*observable.inputs, *parameters])
        inputs = {
            key: column.to_numpy()
            for key, column in measured.inputs.items()
            if key in observable.inputs
        }
        undefined = np.arange(len(measured.output))
        for draw in range(min(len(points), 1000)):
            at = {key: column[undefined] for key, column in inputs.items()}
            value = formula(at | {key: values[draw] for key, values in draws.items()})
            undefined = undefined[
                np.broadcast_to(~(value > (0 if logged else -np.inf)), len(undefined))
            ]
            if not len(undefined):
                break
            undefined = undefined[:10_000]
        else:
            where = listed((quoted(measured.labels[i]) for i in undefined[:3]), 3, len(undefined))
            findings.complain(
                f"The formula of {name} has no {'positive ' if logged else ''}value at {where} "
                "for any draw from the priors. Check the formula, the priors and those rows.",
                ("observables", name, "formula"),
            )


def _possible_values(parameter: Parameter) -> Array:
    return np.array(parameter.levels or parameter.fixed, dtype=float, ndmin=1)
