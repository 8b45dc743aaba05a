"""A name for a new run that tells it from the others: its problem, its method, and what is new."""

import textwrap
from collections.abc import Iterator
from typing import Any

from kohlab.methods import DEFAULT_METHOD, METHODS
from kohlab.problem.schema import SOURCE_KEYS, Parameter, Problem
from kohlab.run import Run

__all__ = ["method_name", "telling_name"]

# So that a name fits a legend.
_TITLE_LETTERS, _CHANGE_LETTERS = 20, 26
_IN_THE_METHODS_NAME = {"scheme", "discrepancy", "method"}
_COSMETIC = {"symbol", "unit", "input_units", "label"}


def method_name(problem: Problem) -> str:
    variant, fit = problem.variant, problem.fit
    method = METHODS[fit.method]
    if not method.bayesian:
        return method.label
    return variant if fit.method == DEFAULT_METHOD else f"{variant} by {method.label}"


def telling_name(run: Run, first: Run | None, variant: str | None = None) -> str:
    """Such as "Ball drop, M, seed 5", where `first`, the problem's oldest run, had another seed.

    A sweep has already named the `variant` by what it varies.
    """
    title = run.problem.title
    short = textwrap.wrap(title, _TITLE_LETTERS)[:1] or ["Calibration"]
    parts = [
        short[0] + "…" * (len(title) > _TITLE_LETTERS),
        variant or method_name(run.problem),
    ]
    if first and not variant:
        changes = ["new data"] * (_tables(run) != _tables(first))
        changes += _changes(run.problem, first.problem)
        while len(changes) > 1 and len(", ".join(changes)) > _CHANGE_LETTERS:
            changes.pop()
        parts += changes
    return ", ".join(parts)


def _tables(run: Run) -> set[str]:
    checksums = run.info.get("checksums", {})
    return {digest for name, digest in checksums.items() if name.startswith("tables/")}


def _changes(problem: Problem, first: Problem) -> Iterator[str]:
    for name, parameter in problem.parameters.items():
        was = first.parameters.get(name)
        if was is None or any(_differing(parameter, was, _COSMETIC)):
            yield _prior(name, parameter, was)
    for name, observable in problem.observables.items():
        if before := first.observables.get(name):
            yield from _differing(observable, before, _COSMETIC | set(SOURCE_KEYS))
    if problem.constraints != first.constraints:
        yield "other constraints"
    if (kind := problem.fit.discrepancy) not in ("none", "gp", first.fit.discrepancy):
        yield f"{kind} δ"
    yield from _differing(problem.fit, first.fit, _IN_THE_METHODS_NAME)


def _prior(name: str, parameter: Parameter, was: Parameter | None) -> str:
    if parameter.fixed is not None:
        return f"{name} = {parameter.fixed:g}"
    if was and parameter.prior == was.prior:
        return f"{name} {next(_differing(parameter, was, _COSMETIC))}"
    return f"{name} {(parameter.prior or 'free').replace('_', ' ')}"


def _differing(section: Any, before: Any, ignored: set[str]) -> Iterator[str]:
    for key, value in section:
        if key not in ignored and value != getattr(before, key):
            words = key.replace("_", " ")
            if isinstance(value, bool) or value is None:
                yield words if value else f"no {words}"
            elif isinstance(value, int | float):
                yield f"{words} {value:.10g}"
            elif isinstance(value, str) and key != "formula":
                yield f"{words} {value.replace('_', ' ')}"
            else:
                yield f"other {words}"
