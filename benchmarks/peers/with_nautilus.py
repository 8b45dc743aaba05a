"""nautilus's entry: importance nested sampling. Its exploration is kept, which favours it."""

from contextlib import suppress

import numpy as np
from benchmarks.peers.black_box import BlackBox, OutOfTime
from benchmarks.peers.measures import GOALS, Job, Record
from nautilus import Sampler
from scipy import special

__all__ = ["run"]

LIVE, NETWORKS = 500, 2  # a quarter and a half of its defaults, which cost several times the time


def run(job: Job) -> Record:
    box = BlackBox(job)
    sampler = Sampler(
        special.ndtri,
        box.log_likelihood,
        box.model.dimension,
        n_live=LIVE,
        n_networks=NETWORKS,
        vectorized=True,
        pass_dict=False,
        seed=job.seed,
    )
    with suppress(OutOfTime):
        for goal in GOALS:
            sampler.run(n_eff=goal)
            points, log_weights, _ = sampler.posterior()
            box.look(points, np.exp(log_weights), gradual=False)
    return box.race.ended()
