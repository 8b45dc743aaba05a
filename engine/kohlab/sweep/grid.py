"""The problems that a sweep fits, by name."""

import itertools
import math
from collections.abc import Collection, Iterable

from kohlab.errors import Complaint, InputError
from kohlab.phrases import quoted, suggestion
from kohlab.problem.file import parse_problem
from kohlab.problem.overrides import FitOverrides
from kohlab.problem.schema import Change, Problem
from kohlab.untyped import Untyped

__all__ = ["MOST_FITS", "all_variants", "variants"]

MOST_FITS = 2000

_VARIANTS: dict[str, FitOverrides] = {
    "I": {"scheme": "integrated", "discrepancy": "gp", "method": "mcmc"},
    "I−δ": {"scheme": "integrated", "discrepancy": "none", "method": "mcmc"},
    "M": {"scheme": "modular", "discrepancy": "gp", "method": "mcmc"},
    "M−δ": {"scheme": "modular", "discrepancy": "none", "method": "mcmc"},
    "VI": {"scheme": "integrated", "discrepancy": "gp", "method": "vi"},
    "χ²": {"scheme": "modular", "discrepancy": "none", "method": "chi2"},
    "L2": {"scheme": "modular", "method": "l2"},
    "KO": {"scheme": "modular", "method": "ko"},
}
_TYPED = {"I-delta": "I−δ", "I-δ": "I−δ", "M-delta": "M−δ", "M-δ": "M−δ", "chi2": "χ²"}


def all_variants(problem: Problem) -> dict[str, Problem]:
    """I, I−δ, M and M−δ by MCMC, I by VI, and χ², as far as they apply to the problem."""
    return {
        name: _changed(problem, name, [_variant(name, problem)]) for name in _applicable(problem)
    }


def variants(problem: Problem) -> dict[str, Problem]:
    """The grid declared under `[sweep]`, or else all variants."""
    if (sweep := problem.sweep) is None:
        return all_variants(problem)
    chosen = _applicable(problem) if sweep.variants is None else _spelt(sweep.variants)
    _check_known(chosen, _VARIANTS, "variants")
    axes = [{name: _variant(name, problem) for name in chosen}] if chosen else []
    axes += sweep.vary.values()
    labels = [label for axis in axes for label in axis]
    if not labels or len(set(labels)) < len(labels):
        raise _complaint("vary", "a sweep needs choices, each with a name of its own.")
    if (count := math.prod(map(len, axes))) > MOST_FITS:
        raise _complaint("vary", f"the grid has {count:,} fits, and the limit is {MOST_FITS:,}.")
    skipped = [
        {name if name in labels else _TYPED.get(name, name) for name in s} for s in sweep.skip
    ]
    _check_known(itertools.chain(*skipped), labels, "skip")

    grid = {}
    for cell in itertools.product(*(axis.items() for axis in axes)):
        choices = dict(cell)
        if not any(names <= choices.keys() for names in skipped):
            if (name := ", ".join(choices)) in grid:
                raise _complaint("vary", f"two fits would be called {quoted(name)}.")
            grid[name] = _changed(problem, name, choices.values())
    if not grid:
        raise _complaint("skip", "it leaves no fit to do.")
    return grid


def _applicable(problem: Problem) -> list[str]:
    if any(parameter.levels for parameter in problem.parameters.values()):
        return ["χ²", "L2", "KO"]
    # Without an emulator, the two schemes are one model.
    emulated = any(each.simulations is not None for each in problem.observables.values())
    return ["I", "I−δ"] * emulated + ["M", "M−δ", "VI", "χ²"]


def _spelt(names: Iterable[str]) -> list[str]:
    return [_TYPED.get(name, name) for name in names]


def _variant(name: str, problem: Problem) -> Change:
    """One with δ keeps the problem's kinds, if it has any. One without has none anywhere."""
    fit, own = dict(_VARIANTS[name]), {key: {"discrepancy": None} for key in problem.observables}
    if fit.get("discrepancy") == "gp" and not problem.variant.endswith("−δ"):
        fit["discrepancy"], own = problem.fit.discrepancy, {}
    return Change(fit=fit, observables=own)


def _changed(problem: Problem, name: str, changes: Iterable[Change]) -> Problem:
    content: Untyped = dict(problem) | {
        "sweep": None,
        "fit": dict(problem.fit),
        "parameters": dict(problem.parameters),
        "observables": {key: dict(each) for key, each in problem.observables.items()},
    }
    for change in changes:
        _check_known(change.parameters, problem.parameters, "vary")
        _check_known(change.observables, problem.observables, "vary")
        content["fit"] |= change.fit
        for key, parameter in change.parameters.items():
            shown = problem.parameters[key].model_dump(include={"symbol", "unit"})
            content["parameters"][key] = shown | parameter.model_dump(exclude_defaults=True)
        for key, settings in change.observables.items():
            content["observables"][key] |= settings
    try:
        return parse_problem(content)
    except InputError as error:
        faults = (f"In the sweep's fit {quoted(name)}, {c.message}" for c in error.complaints)
        raise InputError(*(Complaint(fault, ("sweep",)) for fault in faults)) from None


def _check_known(names: Iterable[str], known: Collection[str], key: str) -> None:
    for name in names:
        if name not in known:
            typed = [alias for alias, meant in _TYPED.items() if meant in known and alias.isascii()]
            advice = suggestion(name, [*known, *typed])
            raise _complaint(key, f"{quoted(name)} is not known. {advice}")


def _complaint(key: str, message: str) -> InputError:
    return InputError(Complaint(f"sweep.{key}: {message}", ("sweep", key)))
