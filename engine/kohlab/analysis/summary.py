"""The summary of a fit: every figure that `kohlab summary` shows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kohlab.analysis.predictions import scores
from kohlab.analysis.quoting import choose_quote
from kohlab.analysis.units import units_of
from kohlab.analysis.verdict import verdict
from kohlab.data.types import Dataset
from kohlab.inference.diagnostics import mixing
from kohlab.methods import METHODS, variant_name
from kohlab.outcome import Outcome
from kohlab.problem.schema import Parameter
from kohlab.runs.provenance import what_was_run

__all__ = ["summarise"]

_DIAGNOSTICS = ("divergences", "modes", "elbo", "pareto_k")
_EMULATOR = tuple(
    f"emulator{ending}"
    for ending in ("", "_kernel", "_mean", "_transform", "_rmse", "_coverage_90", "_explained")
)


def summarise(
    dataset: Dataset,
    outcome: Outcome,
    predictions: pd.DataFrame,
    emulators: Mapping[str, Mapping[str, Any]],
    seconds: float,
) -> dict[str, Any]:
    problem, fit = dataset.problem, dataset.problem.fit
    moments = _moments(outcome, exact=METHODS[fit.method].has_errors)
    quotes = {
        name: choose_quote(
            outcome.draws[name],
            dataset.parameters.get(name) or Parameter(),
            several_modes=name in outcome.figures.get("multimodal", ()),
        ).saved()
        for name in moments
    }
    log_scores = predictions.loc[predictions["set"] == "fitted", "log_score"].to_numpy()
    summary: dict[str, Any] = {
        "status": "converged" if outcome.converged else "not_converged",
        "title": problem.title,
        "caveat": problem.caveat,
        "variant": variant_name(fit.scheme, fit.discrepancy),
        "method": fit.method,
        "seed": fit.seed,
        "seconds": seconds,
        "notes": dataset.notes + outcome.notes,
        "parameters": {name: moments.pop(name) for name in dataset.parameters if name in moments},
        "fixed": {name: p.fixed for name, p in dataset.parameters.items() if p.fixed is not None},
        "hyperparameters": moments,
        "quotes": quotes,
        "units": units_of(problem, [*dataset.parameters, *moments]),
        "observables": {
            name: scores(table) | dict.fromkeys(_EMULATOR) | dict(emulators.get(str(name), {}))
            for name, table in predictions.groupby("observable", sort=False)
        },
        "diagnostics": dict.fromkeys(_DIAGNOSTICS)
        | outcome.figures
        | {
            "draws": next(iter(outcome.draws.values())).size,
            "elpd_loo": log_scores.sum(),
            "elpd_loo_se": np.sqrt(len(log_scores)) * log_scores.std(),
        },
    }
    if not METHODS[fit.method].has_errors:
        for figures in summary["observables"].values():
            figures |= {"test_coverage_90": None, "loo_coverage_90": None}
    summary = _plain(summary)
    summary["what_was_run"] = what_was_run(fit.method, summary["diagnostics"], fit.family)
    summary["verdict"] = verdict(summary, dataset, outcome.draws, outcome.ending)
    return summary


def _moments(outcome: Outcome, exact: bool) -> dict[str, dict[str, Any]]:
    names = [name for name in outcome.draws if ".precision." not in name]
    draws = np.array([outcome.draws[name] for name in names])
    flat = draws.reshape(len(draws), -1)
    quantiles = np.quantile(flat, [0.05, 0.5, 0.95], axis=1)
    columns: dict[str, Any] = {"mean": flat.mean(1), "sd": flat.std(1) if exact else None}
    columns |= dict(zip(("q05", "q50", "q95"), quantiles if exact else [None] * 3, strict=True))
    columns |= {"ess_bulk": None, "r_hat": None}
    if outcome.diverging is not None:
        mixed = mixing(draws)
        columns |= {"ess_bulk": mixed.ess_bulk, "r_hat": mixed.r_hat}
    elif outcome.effective_draws:
        columns["ess_bulk"] = np.full(len(names), outcome.effective_draws)
    if outcome.estimate:
        columns["estimate"] = [float(outcome.estimate[name].item()) for name in names]
    moments = {
        name: {key: None if column is None else column[row] for key, column in columns.items()}
        for row, name in enumerate(names)
    }
    for row in np.flatnonzero(np.ptp(flat, axis=1) == 0):
        moments[names[row]] |= {"mean": flat[row, 0], "sd": None}  # an estimate without an error
    return moments


def _plain(value: Any) -> Any:
    """Python's own types, with null for what is not finite."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
