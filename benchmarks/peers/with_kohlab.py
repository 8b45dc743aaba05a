"""kohlab's entry: `kohlab.fit` as a user calls it, with its tracing, predictions and saving."""

import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import h5netcdf  # noqa: F401  (kohlab imports these on first use, and imports are not counted)
import numpy as np
import pyarrow.parquet  # noqa: F401
import xarray  # noqa: F401
from benchmarks.peers.export import model_of, posterior_of, typical_scores
from benchmarks.peers.measures import Clock, Job, Record, elbo, peak_megabytes, summarise
from benchmarks.peers.rows import ROWS

import kohlab.inference.hmc
from kohlab.inference.vi import Vi
from kohlab.model.posterior import Posterior
from kohlab.parallel import single_threaded_blas

__all__ = ["run"]


def run(job: Job) -> Record:
    row = ROWS[job.row]
    problem, settings = row.problem(), {"scheme": row.scheme, "method": row.method}
    if row.method == "vi":
        settings["family"] = "full_rank"
    path: list[tuple[float, np.ndarray, np.ndarray]] = []
    advance = Vi.advance

    def watched(state: Vi, *arguments: Any) -> None:
        climbing = state.climbing
        if not path:
            path.append((clock(), state.mixture.means[0], state.mixture.scales[0]))
        advance(state, *arguments)
        if climbing:
            path.append((clock(), state.mixture.means[0], state.mixture.scales[0]))

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Vi, "advance", watched):
        clock = Clock()
        fitted = kohlab.fit(problem, Path(folder) / "run", seed=job.seed, **settings)
        record = {"seconds": clock(), "megabytes": peak_megabytes()}
        record["status"], draws = fitted.summary()["status"], fitted.posterior()["posterior"]

    with single_threaded_blas():
        posterior = posterior_of(problem, seed=job.seed, **settings)  # the emulators are remembered
        _hand_over(job, posterior)
        if path:
            steps = np.unique(np.geomspace(1, len(path), 10).round().astype(int)) - 1
            values = posterior.target().values
            record["elbos"] = [(path[i][0], elbo(values, *path[i][1:])) for i in steps]
    names = posterior.parameters.free
    return record | summarise(np.stack([draws[name].to_numpy() for name in names], -1))


def _hand_over(job: Job, posterior: Posterior) -> None:
    """Leave the peers the model, and kohlab's densities to check theirs against."""
    model = model_of(posterior)
    points = typical_scores(model, 2)
    job.save("model", model)
    job.save("check", (points, *posterior.target().gradients(points)))
    if "surmise" in ROWS[job.row].peers:
        (data,) = posterior.dataset.observables.values()
        assert data.simulations and data.simulations.campaign
        campaign, observed = data.simulations.campaign, data.observations
        at = observed.inputs.merge(campaign.points.reset_index(names="_at"), how="left")["_at"]
        tables = campaign.design, campaign.output[:, at], observed.output, observed.error
        job.save("tables", tables)
