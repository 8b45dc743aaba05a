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
from scipy import stats

__all__ = [
    "CORES",
    "ELBO_TOLERANCE",
    "Clock",
    "Job",
    "Record",
    "best_seconds",
    "elbo",
    "ensemble_ess",
    "hardware",
    "least_ess",
    "markdown",
    "peak_megabytes",
    "summarise",
]

Record = dict[str, Any]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
ELBO_TOLERANCE = 0.2  # how far below kohlab's final ELBO the finishing line lies
_ELBO_DRAWS = 512


@dataclass(frozen=True)
class Job:
    row: str
    contestant: str
    seed: int
    cap: float
    goal: float  # kohlab's ESS, or its final ELBO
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


def ensemble_ess(draws: np.ndarray) -> float:
    """`least_ess` for chains that swap places at every step, which hides their autocorrelation.

    Their average is untouched by swaps. Its ESS, times the draws that one average is worth, is
    the bulk ESS that the chains would show if each could be followed.
    """
    count = draws[..., 0].size
    ranks = stats.rankdata(draws.reshape(count, -1), axis=0).reshape(draws.shape)
    scores = stats.norm.ppf(ranks / (count + 1))
    averages = scores.mean(0, keepdims=True)
    worth = scores.var((0, 1)) / averages.var((0, 1))
    return float(min(least_ess(averages[..., [i]]) * share for i, share in enumerate(worth)))


def summarise(draws: np.ndarray) -> Record:
    record: Record = {"ess": least_ess(draws), "draws": draws[..., 0].size}
    if record["ess"]:
        record |= {"means": draws.mean((0, 1)).tolist(), "sds": draws.std((0, 1)).tolist()}
    return record


def elbo(
    log_densities: Callable[[np.ndarray], np.ndarray], mean: np.ndarray, scale: np.ndarray
) -> float:
    """Of N(mean, scale scaleᵀ). All get the same draws, so differences are sharper than values."""
    noise = stats.qmc.MultivariateNormalQMC(np.zeros(len(mean)), rng=0).random(_ELBO_DRAWS // 2)
    noise = np.vstack([noise, -noise])
    log_q = -0.5 * (noise**2 + np.log(2 * np.pi)).sum(1) - np.linalg.slogdet(scale)[1]
    return float(np.mean(log_densities(mean + noise @ scale.T) - log_q))


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.*)", details.read_text())
    return f"{CORES} cores of {named[1] if named else platform.machine()}, float64"


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows])
