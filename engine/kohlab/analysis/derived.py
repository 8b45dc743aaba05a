"""Derived quantities of a finished run: adding them, and the bands of those that are functions."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from kohlab.analysis.predictions import thinned
from kohlab.analysis.reopen import saved_draws
from kohlab.analysis.study import result_of
from kohlab.analysis.summary import derived_outcome, summarise_derived
from kohlab.analysis.units import units_of
from kohlab.arrays import Array
from kohlab.data.derived import check_derived, curves_of, derived_values
from kohlab.data.types import Dataset
from kohlab.methods import METHODS
from kohlab.outcome import Outcome
from kohlab.priors.parameters import Parameters
from kohlab.problem.file import parse_problem
from kohlab.runs import files
from kohlab.runs.folder import RunFolder
from kohlab.runs.names import check_names

__all__ = ["function_band", "prior_draws", "set_derived"]

_DRAWS = 4096  # which put the ends of a 90% band within 1% of its width


def set_derived(run: RunFolder, derived: Mapping[str, object]) -> None:
    """Replace the run's derived quantities by these, laid out as in a problem file."""
    summary, before = result_of(run), run.derived
    problem = parse_problem(run.problem.model_dump(exclude_unset=True) | {"derived": derived})
    check_names(problem)
    check_derived(problem.derived, run.dataset.parameters)
    run.define(problem.derived)
    (draws, estimate), method = saved_draws(run), METHODS[summary["method"]]
    # The summary does not say how many effective draws an approximation has, but its parameters do.
    effective = next((own["ess_bulk"] for own in summary["parameters"].values()), None)
    outcome = Outcome(
        draws, True, None, np.zeros(0) if method.chains else None, effective, estimate
    )
    found, notes = derived_outcome(run.dataset, outcome)
    moments, quotes = summarise_derived(found, exact=method.has_errors)
    saved = json.loads((run.folder / files.SUMMARY).read_text(encoding="utf-8"))
    for key, new in (("quotes", quotes), ("units", units_of(problem, problem.derived))):
        saved[key] = {k: v for k, v in saved.get(key, {}).items() if k not in before} | new
    outdated = tuple(f"{name} has no value" for name in before)
    notes = [note for note in saved["notes"] if not note.startswith(outdated)] + notes
    files.write_json(run.folder / files.SUMMARY, saved | {"derived": moments, "notes": notes})
    files.table_path(run.folder, "robustness").unlink(missing_ok=True)  # it has a row for each


def prior_draws(dataset: Dataset) -> dict[str, Array]:
    """Of the free parameters and the derived numbers, within the constraints."""
    priors = Parameters(dataset.parameters, dataset.problem.constraints)
    points = priors.sample(_DRAWS, np.random.default_rng(0), least=30)
    free = dict(zip(priors.free, points.T, strict=True))
    return free | derived_values(dataset.problem.derived, dataset.fixed | free)


def function_band(
    dataset: Dataset, name: str, draws: Mapping[str, Array] | pd.DataFrame
) -> pd.DataFrame:
    """`x`, and the quantiles of a derived function there. Blank where a draw has no value."""
    free = {key: np.asarray(draws[key]) for key in dataset.parameters if key in draws}
    values = dataset.fixed | (free and thinned(free, _DRAWS))
    derived = dataset.problem.derived
    x, curves = curves_of(derived[name], values | derived_values(derived, values))
    curves = np.broadcast_to(curves, (len(np.atleast_2d(curves)), len(x)))
    low, middle, high = np.quantile(curves, [0.05, 0.5, 0.95], axis=0)
    return pd.DataFrame({"x": x, "q05": low, "q50": middle, "q95": high})
