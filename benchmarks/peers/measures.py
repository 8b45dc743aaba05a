"""What every contestant is measured by."""

import os
import pickle
import platform
import re
import resource
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

__all__ = [
    "CORES",
    "GOALS",
    "Clock",
    "Job",
    "Race",
    "Record",
    "best_seconds",
    "hardware",
    "least_ess",
    "markdown",
    "peak_megabytes",
    "summarise",
]

Record = dict[str, Any]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
GOALS = 400, 5000  # effective draws


@dataclass(frozen=True)
class Job:
    row: str
    contestant: str
    seed: int
    cap: float
    folder: str

    def save(self, what: str, value: Any) -> None:
        self.path(what).write_bytes(pickle.dumps(value))

    def load(self, what: str) -> Any:
        return pickle.loads(self.path(what).read_bytes())

    def path(self, what: str) -> Path:
        return Path(self.folder) / f"{self.row}.{what}.pickle"


class Clock:
    def __init__(self) -> None:
        self._zero = time.perf_counter()

    def __call__(self) -> float:
        return time.perf_counter() - self._zero

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self()
        yield
        self._zero += self() - before


def best_seconds(work: Callable[[], Any], setup: Callable[[], Any] = lambda: None) -> float:
    """The quickest of at least three calls and half a second."""
    timer, times = timeit.Timer(work, setup), list[float]()
    while len(times) < 3 or sum(times) < 0.5:
        times.append(timer.timeit(1))
    return min(times)


def least_ess(draws: np.ndarray) -> float:
    """The least bulk ESS of draws [chains, draws, parameters]."""
    if draws.shape[1] < 8:
        return 0.0
    return float(np.nan_to_num(array_stats.ess(np.moveaxis(draws, 2, 0), method="bulk")).min())


def summarise(draws: np.ndarray, weights: np.ndarray | None = None) -> Record:
    """Of chains; or of [draws, parameters] with weights, whose ESS is Kish's."""
    flat = draws.reshape(-1, draws.shape[-1])
    ess = least_ess(draws) if weights is None else weights.sum() ** 2 / (weights @ weights)
    if not ess:
        return {"ess": 0.0}
    means = np.average(flat, 0, weights)
    sds = np.sqrt(np.average((flat - means) ** 2, 0, weights))
    return {"ess": float(ess), "means": means.tolist(), "sds": sds.tolist()}


class Race:
    """When a sampler first had each of `GOALS`. Between two looks, its ESS is taken as linear."""

    def __init__(self, cap: float, clock: Clock) -> None:
        self.clock, self._cap, self._last = clock, cap, (clock(), 0.0)
        self.record: Record = {"reached": {}, "ess": 0.0}

    @property
    def running(self) -> bool:
        return self.clock() < self._cap and len(self.record["reached"]) < len(GOALS)

    def look(self, summary: Record, seconds: float, *, gradual: bool = True) -> None:
        """A sampler that is not `gradual` had no answer at all before."""
        before, had = self._last if gradual else (seconds, 0.0)
        for goal in GOALS:
            if summary["ess"] >= goal and str(goal) not in self.record["reached"]:
                at = np.interp(goal, [had, summary["ess"]], [before, seconds])
                self.record["reached"][str(goal)] = float(at)
        self._last = seconds, summary["ess"]
        self.record |= summary

    def ended(self) -> Record:
        return self.record | {"seconds": self.clock(), "megabytes": peak_megabytes()}


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.*)", details.read_text())
    return f"{CORES} cores of {named[1] if named else platform.machine()}, float64"


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows])
