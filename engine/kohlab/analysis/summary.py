"""The summary of a fit: every figure that `kohlab summary` shows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kohlab.analysis.predictions import scores
from kohlab.analysis.quoting import choose_quote
from kohlab.analysis.units import units_of
from kohlab.analysis.verdict import verdict
from kohlab.arrays import Array
from kohlab.data.derived import derived_values
from kohlab.data.types import Dataset
from kohlab.inference.diagnostics import MOST_PARETO_K, mixing
from kohlab.methods import METHODS
from kohlab.outcome import Outcome
from kohlab.phrases import counted
from kohlab.problem.schema import Parameter
from kohlab.runs.provenance import what_was_run
from kohlab.runs.summary import NO_EMULATOR, EmulatorFigures, Findings, Moments, SavedQuote, Summary

__all__ = ["derived_outcome", "summarise", "summarise_derived"]


def summarise(
    dataset: Dataset,
    outcome: Outcome,
    predictions: pd.DataFrame,
    emulators: Mapping[str, EmulatorFigures],
    seconds: float,
) -> Summary:
    problem, fit = dataset.problem, dataset.problem.fit
    derived, left_out = derived_outcome(dataset, outcome)
    moments = _moments(outcome, exact=METHODS[fit.method].has_errors)
    quotes = {
        name: choose_quote(
            outcome.draws[name],
            dataset.parameters.get(name) or Parameter(),
            several_modes=name in outcome.figures.get("multimodal", ()),
        ).saved()
        for name in moments
    }
    derived_moments, derived_quotes = summarise_derived(
        derived, exact=METHODS[fit.method].has_errors
    )
    unreliable = int((predictions["pareto_k"] > MOST_PARETO_K).sum())
    doubt = (
        f"The leave-one-out values of {counted(unreliable, 'point')} may flatter the fit: Pareto k "
        f"is above {MOST_PARETO_K} there, and they could not be refitted in the time allowed."
    )
    log_scores = predictions.loc[predictions["set"] == "fitted", "log_score"].to_numpy()
    findings: Findings = {
        "status": "converged" if outcome.converged else "not_converged",
        "title": problem.title,
        "caveat": problem.caveat,
        "variant": problem.variant,
        "method": fit.method,
        "seed": fit.seed,
        "seconds": seconds,
        "notes": dataset.notes + [doubt] * bool(unreliable) + outcome.notes + left_out,
        "parameters": {name: moments.pop(name) for name in dataset.parameters if name in moments},
        "derived": derived_moments,
        "fixed": dataset.fixed,
        "hyperparameters": moments,
        "quotes": quotes | derived_quotes,
        "units": units_of(problem, [*dataset.parameters, *problem.derived, *moments]),
        "observables": {
            str(name): {**scores(table), **NO_EMULATOR, **emulators.get(str(name), NO_EMULATOR)}
            for name, table in predictions.groupby("observable", sort=False)
        },
        "diagnostics": {
            "divergences": None,
            "modes": None,
            "elbo": None,
            "log_evidence": None,
            "log_evidence_se": None,
            "pareto_k": None,
            **outcome.figures,
            "draws": next(iter(outcome.draws.values())).size,
            "loo_unreliable": unreliable,
            "elpd_loo": log_scores.sum(),
            "elpd_loo_se": np.sqrt(len(log_scores)) * log_scores.std(),
        },
    }
    if not METHODS[fit.method].has_errors:
        for figures in findings["observables"].values():
            figures["test_coverage_90"] = figures["loo_coverage_90"] = None
    plain: Findings = _plain(findings)
    plain["what_was_run"] = what_was_run(fit.method, plain["diagnostics"], fit.family)
    return {**plain, "verdict": verdict(plain, dataset, outcome.draws, outcome.ending)}


def derived_outcome(dataset: Dataset, outcome: Outcome) -> tuple[Outcome, list[str]]:
    """The derived numbers' draws, and a note of each that some draws give no value."""

    def of(draws: Mapping[str, Array]) -> dict[str, Array]:
        free = {name: draws[name] for name in dataset.parameters if name in draws}
        return derived_values(dataset.problem.derived, dataset.fixed | free) if free else {}

    draws = of(outcome.draws)
    notes = [
        f"{name} has no value for {share:.1%} of the posterior, so it is not quoted."
        for name, own in draws.items()
        if (share := np.isnan(own).mean())
    ]
    return replace(outcome, draws=draws, estimate=outcome.estimate and of(outcome.estimate)), notes


def summarise_derived(
    derived: Outcome, *, exact: bool
) -> tuple[dict[str, Moments], dict[str, SavedQuote]]:
    if not derived.draws:
        return {}, {}
    quotes = {name: choose_quote(own, Parameter()).saved() for name, own in derived.draws.items()}
    return _plain(_moments(derived, exact=exact)), _plain(quotes)


def _moments(outcome: Outcome, *, exact: bool) -> dict[str, Moments]:
    mixed = None if outcome.diverging is None else mixing(np.array([*outcome.draws.values()]))
    moments: dict[str, Moments] = {}
    for row, (name, draws) in enumerate(outcome.draws.items()):
        varies = np.ptp(draws) != 0  # or it is an estimate without an error
        q05, q50, q95 = np.quantile(draws, [0.05, 0.5, 0.95]) if exact else [None] * 3
        moments[name] = {
            "mean": draws.mean() if varies else draws.flat[0],
            "sd": draws.std() if exact and varies else None,
            "q05": q05,
            "q50": q50,
            "q95": q95,
            "ess_bulk": (outcome.effective_draws or None) if mixed is None else mixed.ess_bulk[row],
            "r_hat": None if mixed is None else mixed.r_hat[row],
        }
        if outcome.estimate:
            moments[name]["estimate"] = float(outcome.estimate[name].item())
    return moments


def _plain(value: Any) -> Any:
    """Python's own types, with null for what is not finite."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
