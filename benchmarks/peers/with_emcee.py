"""emcee's entry: differential-evolution moves, from a small ball at the best mode."""

import emcee
import numpy as np
from benchmarks.peers.black_box import BlackBox
from benchmarks.peers.measures import Job, Record

__all__ = ["run"]

WALKERS, BALL = (32, 3), 0.01  # at least, and for each dimension; and its radius
BURN_IN = 0.2  # the share of the steps so far that is dropped
FIRST_LOOK, LOOKS = 100, 1.2  # steps, and their growth between two looks


def run(job: Job) -> Record:
    box, rng = BlackBox(job), np.random.default_rng(job.seed)
    model, race = box.model, box.race
    walkers = max(WALKERS[0], WALKERS[1] * model.dimension)
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.DESnookerMove(), 0.2)]
    np.random.seed(job.seed)  # emcee copies the global state
    sampler = emcee.EnsembleSampler(
        walkers, model.dimension, model.log_density, moves=moves, vectorize=True
    )
    start = model.modes[0] + BALL * rng.standard_normal((walkers, model.dimension))
    chain, due = [], FIRST_LOOK
    for state in sampler.sample(start, iterations=None, store=False):
        chain.append(state.coords.copy())
        if len(chain) >= due or not race.running:
            box.look(np.swapaxes(chain[int(BURN_IN * len(chain)) :], 0, 1))
            due *= LOOKS
        if not race.running:
            break
    return race.ended()
