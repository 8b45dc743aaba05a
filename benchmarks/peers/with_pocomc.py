"""pocoMC's entry: preconditioned sequential Monte Carlo, without its estimate of the evidence."""

import numpy as np
import pocomc
from benchmarks.peers.black_box import BlackBox
from benchmarks.peers.measures import Job, Record
from scipy import stats

__all__ = ["run"]

EFFECTIVE, ACTIVE, FLOW = 256, 128, "nsf3"  # each half its default, for speed


def run(job: Job) -> Record:
    box = BlackBox(job)
    sampler = pocomc.Sampler(
        pocomc.Prior([stats.norm()] * box.model.dimension),
        box.log_likelihood,
        n_effective=EFFECTIVE,
        n_active=ACTIVE,
        flow=FLOW,
        vectorize=True,
        random_state=job.seed,
    )

    def sample(goal: int) -> tuple[np.ndarray, np.ndarray]:
        sampler.run(n_total=goal, n_evidence=0, progress=False)  # a second call goes on
        return sampler.posterior(trim_importance_weights=False)[:2]

    return box.goal_by_goal(sample)
