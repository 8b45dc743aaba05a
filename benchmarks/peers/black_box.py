"""`kohlab.Model` for samplers that need no gradient. Making it is on the clock."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from benchmarks.peers.measures import GOALS, Clock, Job, Race, Record, summarise
from benchmarks.peers.rows import ROWS

import kohlab
import kohlab.in_memory  # imports are not counted

__all__ = ["BlackBox"]


class OutOfTime(Exception):
    pass


class BlackBox:
    """The prior is a standard normal, and each batch of values uses all the cores."""

    def __init__(self, job: Job) -> None:
        row = ROWS[job.row]
        problem, clock = row.problem(), Clock()
        self.model = kohlab.Model(problem, scheme=row.scheme, seed=job.seed)
        self.race = Race(job.cap, clock)
        self.race.record["setup_seconds"] = clock()

    def log_likelihood(self, u: np.ndarray) -> np.ndarray:
        if not self.race.running:
            raise OutOfTime
        return self.model.log_density(u) + 0.5 * np.vecdot(u, u)

    def goal_by_goal(self, sample: Callable[[int], tuple[np.ndarray, np.ndarray]]) -> Record:
        """For a sampler that gives points and weights only once it has reached a goal."""
        with suppress(OutOfTime):
            for goal in GOALS:
                self.look(*sample(goal), gradual=False)
        return self.race.ended()

    def look(self, u: np.ndarray, weights: np.ndarray | None = None, gradual: bool = True) -> None:
        """Looking is not on the clock."""
        seconds = self.race.clock()
        with self.race.clock.paused():
            values = self.model.values(u)
            theta = np.stack([values[name] for name in self.model.problem.parameters], -1)
            self.race.look(summarise(theta, weights), seconds, gradual=gradual)
