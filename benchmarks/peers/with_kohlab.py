"""kohlab's entry: `kohlab.fit` as a user calls it, with its tracing, predictions and saving."""

import tempfile
from pathlib import Path

import h5netcdf  # noqa: F401  (kohlab imports these on first use, and imports are not counted)
import numpy as np
import pyarrow.parquet  # noqa: F401
import xarray  # noqa: F401
from benchmarks.peers.export import model_of, posterior_of, typical_scores
from benchmarks.peers.measures import GOALS, Clock, Job, Record, peak_megabytes, summarise
from benchmarks.peers.rows import ROWS

import kohlab.inference.hmc
from kohlab.parallel import single_threaded_blas

__all__ = ["run"]


def run(job: Job) -> Record:
    row, entry = ROWS[job.row], job.contestant.removeprefix("kohlab-")
    problem, settings = row.problem(), {"scheme": row.scheme, "seed": job.seed}
    goal = GOALS[0] if entry == "hmc" else int(entry)
    own = {"method": "hmc", "max_seconds": job.cap} if entry == "hmc" else {"min_ess": goal}
    with tempfile.TemporaryDirectory() as folder:
        clock = Clock()
        fitted = kohlab.fit(problem, Path(folder) / "run", **settings, **own)
        record = {"seconds": clock(), "megabytes": peak_megabytes()}
        summary, draws = fitted.summary(), fitted.posterior()["posterior"]
    reached = {str(goal): record["seconds"]} if summary["status"] == "converged" else {}

    with single_threaded_blas():
        posterior = posterior_of(problem, **settings)  # the emulators are remembered
        if entry == str(GOALS[0]):
            # For the peers: the model, and kohlab's densities to check theirs against.
            job.save("model", model := model_of(posterior))
            points = typical_scores(model, 2)
            job.save("check", (points, *posterior.target().gradients(points)))
    chains = np.stack([draws[name].to_numpy() for name in posterior.parameters.free], -1)
    return record | summarise(chains) | {"reached": reached}
