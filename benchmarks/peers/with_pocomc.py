"""pocoMC's entry: preconditioned sequential Monte Carlo, without its estimate of the evidence."""

from contextlib import suppress

import pocomc
from benchmarks.peers.black_box import BlackBox, OutOfTime
from benchmarks.peers.measures import GOALS, Job, Record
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
    with suppress(OutOfTime):
        for goal in GOALS:
            sampler.run(n_total=goal, n_evidence=0, progress=False)  # a second call goes on
            points, weights, *_ = sampler.posterior(trim_importance_weights=False)
            box.look(points, weights, gradual=False)
    return box.race.ended()
