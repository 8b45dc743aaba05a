"""Running a peer's NUTS chains until they have as many effective draws as kohlab, or time is up."""

import time
from collections.abc import Callable

import numpy as np
from benchmarks.peers.density import Density, Model
from benchmarks.peers.measures import (
    CORES,
    Clock,
    Job,
    Record,
    least_ess,
    peak_megabytes,
    summarise,
)
from benchmarks.peers.preparation import Start
from benchmarks.peers.rows import ROWS
from threadpoolctl import threadpool_limits

__all__ = ["Chain", "follow", "limit_threads", "tree_depth"]

# A chain so far, warm-up included: positions [transitions, dimension], and gradients for each.
Chain = tuple[np.ndarray, np.ndarray]

_TIMING_SECONDS = 4.0


def limit_threads(start: Start) -> None:
    """Share the cores between the chains, for the rest of this process."""
    threadpool_limits(CORES // start.chains, user_api="blas")


def tree_depth(start: Start) -> int:
    """Where only gradients are timed, short transitions let the run end soon."""
    return 10 if start.searched else 2


def follow(
    job: Job,
    model: Model,
    start: Start,
    clock: Clock,
    peek: Callable[[], list[Chain]],
    stop: Callable[[], list[Chain]],
) -> Record:
    """Call as the chains begin: all before then is set-up."""
    setup, warmup, count = clock(), ROWS[job.row].warmup, len(model.names)
    # Slow compilation must not leave a run with nothing to extrapolate from.
    ends = max(job.cap if start.searched else 0, setup + _TIMING_SECONDS)

    def kept(chains: list[Chain]) -> np.ndarray:
        length = min(len(positions) for positions, _ in chains)
        z = np.array([positions[warmup:length] for positions, _ in chains])
        return Density.in_numpy(model).theta((start.centre + z @ start.scale.T)[..., :count])

    while clock() < ends:
        time.sleep(max(0.0, min(0.25 + 0.12 * (clock() - setup), ends - clock())))
        if start.searched and (chains := peek()) and least_ess(kept(chains)) >= job.goal:
            break
    chains = stop()
    return {
        "seconds": clock(),
        "setup_seconds": setup,
        "chains": start.chains,
        "gradients": sum(int(steps.sum()) for _, steps in chains),
        "warmup_gradients": sum(int(steps[:warmup].sum()) for _, steps in chains),
        "megabytes": peak_megabytes(),
    } | summarise(kept(chains))
