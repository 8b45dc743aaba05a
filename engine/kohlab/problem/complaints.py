"""Pydantic's validation errors, retold in plain words."""

from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from kohlab.errors import Complaint
from kohlab.phrases import quoted, suggestion
from kohlab.problem.schema import (
    Change,
    Derived,
    FitSettings,
    Hyperpriors,
    JointPriorSettings,
    Observable,
    OwnPrior,
    OwnPriors,
    Parameter,
    Prior,
    Problem,
    Sweep,
)

__all__ = ["complaints_from"]

_SECTIONS: dict[tuple[type, str], type[BaseModel]] = {
    (Problem, "parameters"): Parameter,
    (Problem, "observables"): Observable,
    (Problem, "derived"): Derived,
    (Problem, "joint_prior"): JointPriorSettings,
    (Problem, "fit"): FitSettings,
    (Problem, "sweep"): Sweep,
    (Sweep, "vary"): Change,
    (Change, "parameters"): Parameter,
    (Observable, "hyperpriors"): Hyperpriors,
    (Observable, "priors"): OwnPriors,
    **{(OwnPriors, name): OwnPrior for name in OwnPriors.model_fields},
    **{(Hyperpriors, name): Prior for name in Hyperpriors.model_fields},
}
_FILES = 'a file name, or several named ones such as { a = "a.csv", b = "b.csv" }'
# Keys with several forms, for each of which pydantic would complain.
_FORMS = {
    **dict.fromkeys(("observations", "test", "simulations", "covariance"), _FILES),
    "design": "a file name",
    "simulation_error": "a column name or, with a design table, a file name",
    "error": 'a column name, { variance = "var" }, '
    'a pair such as { low = "down", high = "up" }, a correlated one '
    'such as { column = "sys", correlation = "full" } or { column = "sys", length = { x = 5 } }, '
    "or a list of those",
    "where": 'columns with the values to keep, such as { kind = "mass" }',
    "normalisation_error": "a relative sd above 0, such as 0.05, or a column name",
    "simulator": 'a file and a function, such as "model.py:half_life"',
}
_KINDS = {
    "float": "a number",
    "finite": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text in quotes",
    "list": "a list in square brackets",
    "dict": "a section or a table in braces",
    "model": "a section or a table in braces",
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def complaints_from(error: ValidationError) -> list[Complaint]:
    """One complaint for each setting at fault."""
    found: dict[tuple[str, ...], str] = {}
    for fault in error.errors():
        key, section = _locate(fault["loc"])
        found.setdefault(key, f"{'.'.join(key) or 'The problem'}{_explain(fault, key, section)}")
    return [Complaint(message, key) for key, message in found.items()]


def _locate(location: tuple[Any, ...]) -> tuple[tuple[str, ...], type[BaseModel]]:
    """The key in the file, without pydantic's names for types, and the section that holds it."""
    section: type[BaseModel] = Problem
    parts, used = tuple(map(str, location)), 0
    while used < len(parts):
        inner = _SECTIONS.get((section, parts[used]))
        named = inner in (Parameter, Observable, Derived) or parts[used] == "discrepancy_length"
        used += 3 if inner is Change else 2 if named and section is not Hyperpriors else 1
        if inner is None or used >= len(parts):
            break
        section = inner
    return parts[:used], section


def _explain(fault: Any, key: tuple[str, ...], section: type[BaseModel]) -> str:
    kind, context, name = fault["type"], fault.get("ctx", {}), key[-1] if key else ""
    given = fault["input"]
    instead = f", not {quoted(given)}" if isinstance(given, str | int | float) else ""
    if section is Observable and name in _FORMS and (kind != "missing" or len(fault["loc"]) > 3):
        return f" must be {_FORMS[name]}."
    if kind == "extra_forbidden":
        homes: dict[str, type[BaseModel]] = {
            "[fit]": FitSettings,
            "an observable": Observable,
            "the top of the file": Problem,
        }
        home = next((place for place, model in homes.items() if name in model.model_fields), None)
        advice = f"It belongs in {home}." if home else suggestion(name, list(section.model_fields))
        return f" is not a known key. {advice}"
    if kind == "missing":
        return " is missing. Add it."
    if kind == "value_error":
        return f": {context['error']}."
    if kind == "literal_error":
        choices = _choices(section.model_fields[name].annotation)
        return f" cannot be {quoted(given)}. {suggestion(str(given), choices)}"
    if kind == "too_short":
        return f" needs at least {context['min_length']}, and has {context['actual_length']}."
    if bound := next((b for b in _BOUNDS if b in context), None):
        return f" must be {_BOUNDS[bound]} {context[bound]:g}{instead}."
    if section is Problem and len(key) == 2 and key[0] == "parameters":
        return ' must be such as { prior = "uniform", low = 0, high = 1 } or { fixed = 1 }.'
    if section is OwnPriors:
        form = '{ prior = "half_normal", sd = 1 } or { fixed = 1 }'
        return f" must be such as {form}{', for each input' * ('discrepancy_length' in key)}."
    if section is JointPriorSettings and name == "draws":
        return " must be the name of a table of draws, or of a run's folder."
    if expected := _KINDS.get(kind.split("_")[0]):
        return f" must be {expected}{instead}."
    return f": {fault['msg']}."


def _choices(annotation: Any) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    return [choice for part in get_args(annotation) for choice in _choices(part)]
