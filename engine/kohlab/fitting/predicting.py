"""The predictions that a fit ends with, at its fitted and its test points."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from kohlab.analysis.leave_one_out import in_closed_form, moved, refitted
from kohlab.analysis.pointwise import Groups, arviz_groups
from kohlab.analysis.predictions import at_measurements, compare, draws_within
from kohlab.fitting.bayesian import Inferred
from kohlab.fitting.monitor import Ended, Monitor
from kohlab.model.assembly import for_prediction
from kohlab.model.posterior import Posterior
from kohlab.model.prediction import Predictive
from kohlab.outcome import Outcome
from kohlab.parallel import ticking

__all__ = ["final_predictions"]

_SECONDS_AFTER_STOP = 0.1
_DRAWS, _LEAST_EFFECTIVE = 1000, 20  # of a weighted sample, which then beats an approximation's


class Predictions(NamedTuple):
    table: pd.DataFrame
    stopped: bool  # whether Stop was pressed, before them or during them
    for_arviz: Groups


def final_predictions(
    posterior: Posterior, outcome: Outcome, inferred: Inferred | None, monitor: Monitor
) -> Predictions:
    plain: dict[str, Predictive] = {}
    posterior, draws = for_prediction(posterior, outcome.draws, outcome.estimate)
    weighted = inferred.weighted if inferred and draws is outcome.draws else None
    if (
        inferred
        and inferred.approximate
        and weighted
        and weighted.effective_draws > _LEAST_EFFECTIVE
    ):
        draws = posterior.named(weighted.draws(_DRAWS))

    def predictive(name: str, most: int | None) -> Predictive:
        found = at_measurements(posterior, name, draws, most)
        if (shifts := outcome.left_out.get(name)) is not None:
            return moved(posterior.likelihoods[name], found, shifts)
        if not inferred:
            return in_closed_form(posterior.likelihoods[name], found)
        plain[name] = found
        if weighted and not most:
            return refitted(posterior, name, found, inferred.peaks, weighted, monitor.tick)
        return found

    def predictions(most: int | None) -> pd.DataFrame:
        tables = [
            compare(posterior, name, predictive(name, most)) for name in posterior.likelihoods
        ]
        return pd.concat(tables, ignore_index=True)

    if outcome.ending != "stopped":
        monitor.deadline = np.inf
        with suppress(Ended), ticking(monitor.tick):
            return Predictions(predictions(None), False, arviz_groups(posterior, plain))
    outcome.notes.append(
        "The fit was stopped, so its predictions come from a few draws. Resume it to have them all."
    )
    # Whoever pressed Stop is waiting. Where even two draws take long, the live table must do.
    most = draws_within(posterior, _SECONDS_AFTER_STOP)
    live = monitor.writer.run.table("predictions") if most <= 2 else None
    table = (
        predictions(most)
        if live is None
        else live.reindex(columns=live.columns.union(["pareto_k"], sort=False))
    )
    return Predictions(table, True, {})
