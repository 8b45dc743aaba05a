"""Following a peer's NUTS chains until they have enough effective draws, or time is up."""

import time
from collections.abc import Callable

import numpy as np
from benchmarks.peers.density import Density, Model
from benchmarks.peers.measures import CORES, Clock, Job, Race, Record, summarise
from benchmarks.peers.preparation import Start
from benchmarks.peers.rows import ROWS
from threadpoolctl import threadpool_limits

__all__ = ["Chain", "follow", "limit_threads"]

Chain = np.ndarray  # the positions so far, warm-up included, [transitions, dimension]


def limit_threads(start: Start) -> None:
    """Share the cores between the chains, for the rest of this process."""
    threadpool_limits(CORES // start.chains, user_api="blas")


def follow(
    job: Job,
    model: Model,
    start: Start,
    clock: Clock,
    peek: Callable[[], list[Chain]],
    stop: Callable[[], object],
) -> Record:
    """Call as the chains begin: all before then is set-up."""
    setup, warmup, count = clock(), ROWS[job.row].warmup, len(model.names)
    race = Race(job.cap, clock)

    def kept(chains: list[Chain]) -> np.ndarray:
        length = min(map(len, chains))
        z = np.array([positions[warmup:length] for positions in chains])
        return Density.in_numpy(model).theta((start.centre + z @ start.scale.T)[..., :count])

    while race.running:
        time.sleep(0.1 + 0.1 * (clock() - setup))
        if chains := peek():
            seconds = clock()
            race.look(summarise(kept(chains)), seconds)
    stop()
    return race.ended() | {"setup_seconds": setup, "chains": start.chains}
