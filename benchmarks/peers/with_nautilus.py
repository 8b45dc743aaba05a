"""nautilus's entry: importance nested sampling. Its exploration is kept, which favours it."""

import numpy as np
from benchmarks.peers.black_box import BlackBox
from benchmarks.peers.measures import Job, Record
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

    def sample(goal: int) -> tuple[np.ndarray, np.ndarray]:
        sampler.run(n_eff=goal)
        points, log_weights, _ = sampler.posterior()
        return points, np.exp(log_weights)

    return box.goal_by_goal(sample)
