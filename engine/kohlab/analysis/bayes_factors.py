"""Bayes factors between runs of the same observations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kohlab.analysis.study import result_of
from kohlab.runs.folder import RunFolder

__all__ = ["bayes_factors"]


def bayes_factors(runs: Mapping[str, RunFolder]) -> pd.DataFrame:
    """By label, against the run of the highest evidence. Without an evidence, there is no number.

    `hangs_on` names the unknowns that the data pin down in one run of the pair, under a prior that
    the other does not share. Doubling such a prior's width about halves that run's evidence.
    """
    figures = {label: result_of(run)["diagnostics"] for label, run in runs.items()}
    columns = ["log_evidence", "log_evidence_se"]
    table = pd.DataFrame(list(figures.values()), list(figures), columns).astype(float)
    evidence, error = (table[column] for column in columns)
    best = str(evidence.fillna(-np.inf).idxmax())

    def hangs_on(label: str) -> str:
        pair = [(runs[key], figures[key].get("pinned", [])) for key in (label, best)]
        names = dict.fromkeys(name for _, pinned in pair for name in pinned)
        unshared = (name for name in names if _prior(pair[0][0], name) != _prior(pair[1][0], name))
        return ", ".join(unshared) if np.isfinite(evidence[label]) else ""

    return table.assign(
        log_bayes_factor=evidence - evidence[best],
        log_bayes_factor_se=np.hypot(error, error[best]) * (table.index != best),
        hangs_on=[hangs_on(label) for label in figures],
    )


def _prior(run: RunFolder, name: str) -> object:
    """Equal in two runs that give an unknown the same prior."""
    if name in run.dataset.parameters:
        return run.dataset.parameters[name].model_dump(exclude={"symbol", "unit"})
    for observable, settings in run.problem.observables.items():
        kind = name.removeprefix(f"{observable}.")
        if kind.startswith(("emulator", "nugget")) or kind.partition(".")[0].isdigit():
            return None  # the evidence is given the simulations, which pay for these
        if kind != name and name in result_of(run)["hyperparameters"]:
            return run.problem.fit.hyperpriors, dict(settings.hyperpriors).get(
                kind.partition(".")[0]
            )
    return None
