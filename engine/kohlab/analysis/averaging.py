"""Predictions averaged over several runs of the same observations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy import optimize, special

from kohlab.analysis.comparison import labelled, pointwise_scores
from kohlab.analysis.new_inputs import Rows
from kohlab.analysis.predictions import mixed_at_new_inputs
from kohlab.analysis.reopen import predicting
from kohlab.analysis.study import Trusted, result_of
from kohlab.errors import InputError
from kohlab.parallel import single_threaded_blas
from kohlab.phrases import listed, quoted
from kohlab.runs.folder import RunFolder

__all__ = ["WEIGHTINGS", "Average", "Weighting", "average", "weights_of"]

type Weighting = Literal["stacking", "evidence"]
WEIGHTINGS = ("stacking", "evidence")

_NEGLIGIBLE = 1e-6  # a weight that is not worth its run's predictions


@dataclass(frozen=True)
class Average:
    weights: pd.Series  # by the runs' names
    predictions: pd.DataFrame  # laid out like those of one run


def average(
    runs: Sequence[RunFolder | str | Path],
    inputs: str | Path | pd.DataFrame,
    observable: str | None = None,
    *,
    by: Weighting = "stacking",
    problem: Trusted = None,
) -> Average:
    """The mixture of the runs' predictions, so that where they disagree the interval widens."""
    chosen = [run if isinstance(run, RunFolder) else RunFolder(run) for run in runs]
    weights = weights_of(chosen, by)
    rows = Rows(chosen[0], inputs, observable)
    with single_threaded_blas():
        parts = [
            (*predicting(run, rows.name, problem), Rows(run, inputs, rows.name).inputs, weight)
            for run, weight in zip(chosen, weights, strict=True)
            if weight > _NEGLIGIBLE
        ]
        return Average(weights, rows.around(mixed_at_new_inputs(rows.name, parts, "process")))


def weights_of(runs: Sequence[RunFolder], by: str) -> pd.Series:
    """Stacking best predicts the points left out (Yao et al. 2018). The evidence presumes that
    one of the models is true, and gives all the same odds beforehand."""
    if by not in WEIGHTINGS:
        raise InputError(f"Runs are averaged by {' or '.join(WEIGHTINGS)}, not by {quoted(by)}.")
    named = labelled(runs)
    summaries = {label: result_of(run) for label, run in named.items()}
    if failed := [quoted(name) for name, own in summaries.items() if own["status"] != "converged"]:
        raise InputError(f"Only runs that have converged are averaged. Leave out {listed(failed)}.")
    scores = pointwise_scores(named)
    if by == "evidence":
        scores = np.array(
            [[s["diagnostics"].get("log_evidence")] for s in summaries.values()], float
        )
    if lacking := [quoted(n) for n, own in zip(named, scores, strict=True) if np.isnan(own).any()]:
        what = "evidence" if by == "evidence" else "leave-one-out scores"
        raise InputError(f"An average by {by} needs the {what}, which {listed(lacking)} lacks.")
    densities = special.softmax(scores, axis=0)
    return pd.Series(densities[:, 0] if by == "evidence" else _stacked(densities), list(named))


def _stacked(densities: np.ndarray) -> np.ndarray:
    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # At the best of all positive weights their sum is 1, so that needs no constraint.
        mixed = weights @ densities
        return weights.sum() - np.log(mixed).mean(), 1 - (densities / mixed).mean(1)

    even = np.full(len(densities), 1 / len(densities))
    best = optimize.minimize(loss, even, jac=True, bounds=[(1e-12, None)] * len(even), tol=1e-13).x
    return best / best.sum()
