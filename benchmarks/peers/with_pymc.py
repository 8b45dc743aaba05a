"""PyMC's entry: the density as a PyTensor graph, sampled by nutpie."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
import pymc as pm
import pytensor
import pytensor.tensor as pt
from benchmarks.peers.chains import Chain, follow, limit_threads
from benchmarks.peers.density import Backend, Density, Held, jax_backend
from benchmarks.peers.measures import Clock, Job, Record
from benchmarks.peers.preparation import Start
from benchmarks.peers.rows import ROWS

__all__ = ["run"]

_BACKEND = Backend(
    pt,
    partial(pt.linalg.cholesky, on_error="nan"),
    partial(pt.linalg.solve_triangular, check_finite=False),
    pt.erfc,
    pt.erfinv,
)


def run(job: Job) -> Record:
    row, density = ROWS[job.row], Density(job.load("model"), _BACKEND)
    start: Start = job.load("start")
    reference = Density.in_numpy(density.model)
    jax_backend()
    limit_threads(start)
    clock = Clock()
    with pm.Model() as model:
        z = pm.Flat("z", shape=len(start.centre))
        held = [emulator and _as_data(emulator, i) for i, emulator in enumerate(start.held)]
        pm.Potential("posterior", density(start.centre + pt.dot(start.scale, z), held))
    # Numba took 6 to 13 times as long to compile, and did not win that back.
    compiled = nutpie.compile_pymc_model(
        model, backend="jax", gradient_backend="jax", freeze_model=False
    )
    sampler = nutpie.sample(
        compiled,
        tune=row.warmup,
        draws=200_000,
        chains=start.chains,
        cores=start.chains,
        seed=job.seed + 1,
        progress_bar=False,
        blocking=False,
        return_raw_trace=True,
    )
    last: list[Any] = []

    def chains(trace: Any) -> list[Chain]:
        """Without copies into Python's lists: looking must take no time from the sampler."""
        made = []
        for draws, statistics in zip(*trace.get_arrow_trace(), strict=True):
            positions = np.array(pa.array(draws["z"]).flatten()).reshape(-1, len(start.centre))
            made.append(positions)
            if len(positions):
                last[:] = positions[-1], pa.array(statistics["logp"])[-1].as_py()
        return made

    # JAX compiles on the first call, and that is set-up, not sampling.
    while not sum(map(len, chains(sampler.inspect()))):
        _wait(sampler)
    record = follow(
        job,
        density.model,
        start,
        clock,
        lambda: chains(sampler.inspect()),
        lambda: chains(sampler.abort()),
    )
    expected = reference(start.centre + start.scale @ last[0], start.held)
    np.testing.assert_allclose(last[1], expected, rtol=1e-6, atol=1e-3)
    return record


def _as_data(held: Held, number: int) -> Held:
    """As constants, large factors would be copied into the compiled code."""
    arrays = held._asdict().items()
    return Held(*(pytensor.shared(a, f"{name}_{number}", shape=a.shape) for name, a in arrays))


def _wait(sampler: Any) -> None:
    """Briefly, and in such a way that a failure of the sampler is raised."""
    with suppress(TimeoutError):
        sampler.wait(timeout=0.05)
