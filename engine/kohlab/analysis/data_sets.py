"""Each data set against the model: its χ², and the bands of the prior and of the posterior."""

import numpy as np
import pandas as pd

from kohlab.analysis.predictions import Part, at_new_inputs
from kohlab.analysis.reopen import predicting, reopen
from kohlab.analysis.study import Trusted, result_of
from kohlab.data.types import Measurements
from kohlab.errors import InputError
from kohlab.model.means import SimulatorMean
from kohlab.parallel import single_threaded_blas
from kohlab.runs.folder import RunFolder

__all__ = ["bands", "chi2_by_set"]

_PRIOR_DRAWS = 512
_MOST_POINTS = 1000  # of an observable, which is more than a panel can show


def chi2_by_set(run: RunFolder) -> pd.DataFrame:
    """The simulator's, by the reported errors and their correlations in the set. Limits aside."""
    result_of(run)
    if (table := run.table("predictions")) is None:
        raise InputError(f"The run {run.folder} is damaged: it has no table of predictions.")
    found = []
    for name, data in run.dataset.observables.items():
        rows = table[(table["observable"] == name) & (table["set"] == "fitted")]
        sets, measured = data.observations.sets, (rows["limit"] == 0).to_numpy()
        for own in dict.fromkeys(sets[measured]):
            keep = measured & (sets == own)
            mine = rows[keep]
            chi2 = _chi2(data.observations.rows(keep), mine["simulator_mean"].to_numpy())
            found.append((name, own, len(mine), chi2))
    columns = ["observable", "dataset", "points", "chi2"]
    return pd.DataFrame(found, columns=columns)


def _chi2(points: Measurements, simulated: np.ndarray) -> float:
    misses, (below, above) = simulated - points.output, points.bars
    if not (below + above).all():
        return np.nan
    if points.covariance is None and not points.sources:
        with np.errstate(divide="ignore"):
            return float(((misses / np.where(misses > 0, above, below)) ** 2).sum())
    covariance = np.diag(points.error**2) if points.covariance is None else points.covariance
    covariance = covariance + (0 if points.shared is None else points.shared)
    misses = simulated - points.stand_in
    return float(misses @ np.linalg.lstsq(covariance, misses)[0])


def bands(run: RunFolder, part: Part = "simulator", *, problem: Trusted = None) -> pd.DataFrame:
    """In the user's units, at the fitted points and at those of an observable that is predicted.

    `row` is the place among the observable's points. The prior's band is the simulator's.
    """
    result_of(run)
    tables = []
    with single_threaded_blas():
        fitted = reopen(run, problem)
        prior = fitted.parameters.sample(_PRIOR_DRAWS, np.random.default_rng(0), least=30)
        for name, data in run.dataset.every.items():
            posterior, draws = predicting(run, name, problem, fitted)
            points = data.observations
            rows = np.arange(0, len(points.output), -(-len(points.output) // _MOST_POINTS))
            inputs = points.inputs.iloc[rows].reset_index(drop=True)
            simulator = SimulatorMean(posterior, name, inputs)
            simulated = pd.DataFrame(simulator.scale.restore(simulator(prior)))
            low, high = simulated.quantile([0.05, 0.95]).to_numpy()
            if run.problem.observables[name].transform == "log10":
                low, high = 10**low, 10**high
            about = {"observable": name, "dataset": points.sets[rows], "row": rows}
            table = pd.DataFrame(about).assign(label=np.array(points.labels, object)[rows])
            found = at_new_inputs(posterior, name, draws, inputs, part)
            found = found[["mean", "sd", "q05", "q50", "q95"]]
            tables.append(table.assign(prior_q05=low, prior_q95=high).join(found))
    return pd.concat(tables, ignore_index=True)
