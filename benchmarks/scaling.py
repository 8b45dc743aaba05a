"""Time and memory of a default fit against size. Each fit has a process to itself."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.study import Record, run_study, show
from scipy.stats import qmc

SIZES = {
    "campaign": (100, 300, 1000),  # design points, each with as many outputs
    "scattered": (1000, 5000, 20000),  # simulations
    "observations": (250, 1000, 2500),
    "spectrum": (1000, 10_000, 100_000),  # observations on one axis, of a formula
    "surface": (2500, 20_000),  # observations over two inputs
    "parameters": (3, 10, 30),
}


def simulator(x: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Each parameter drives its own harmonic, and neighbours interact."""
    orders = np.arange(1, theta.shape[-1] + 1)
    amplitudes = theta + 0.3 * theta * np.roll(theta, 1, axis=-1)
    return (amplitudes * np.cos(np.pi * orders * x[..., None]) / np.sqrt(orders)).sum(-1) + 2 * x


def long_table(inputs: list[str], size: int) -> dict:
    """A peak on a slope, with a wave that the formula lacks."""
    rng = np.random.default_rng(size)
    table = pd.DataFrame(rng.uniform(size=(size, len(inputs))), columns=inputs)
    peak = 3 * np.exp(-(((table["x"] - 0.4) / 0.1) ** 2))
    table["y"] = peak + table[inputs[-1]] + 0.1 * np.sin(5 * table.sum(axis=1))
    table["y"] += rng.normal(0, 0.1, size)
    formula = f"height * exp(-((x - centre) / 0.1)**2) + slope * {inputs[-1]}"
    ranges = {"height": (0, 10), "centre": (0, 1), "slope": (-5, 5)}
    observable = {"observations": table, "formula": formula, "inputs": inputs, "output": "y"}
    return {
        "parameters": {
            name: {"prior": "uniform", "low": low, "high": high}
            for name, (low, high) in ranges.items()
        },
        "observables": {"y": observable},
    }


def problem_of(kind: str, size: int) -> dict:
    if kind in ("spectrum", "surface"):
        return long_table(["x"] if kind == "spectrum" else ["x", "w"], size)
    rng = np.random.default_rng(size)
    names = [f"p{i + 1}" for i in range(size if kind == "parameters" else 4)]
    points = {"campaign": size, "observations": size, "parameters": 100}.get(kind, 50)
    x = np.sort(rng.uniform(size=points))
    y = (
        simulator(x, rng.uniform(0.3, 0.7, len(names)))
        + 0.1 * np.exp(x)
        + rng.normal(0, 0.05, points)
    )
    if kind in ("campaign", "parameters"):
        design = qmc.LatinHypercube(len(names), rng=rng).random(size if kind == "campaign" else 500)
        theta, at = np.repeat(design, points, axis=0), np.tile(x, len(design))
    else:
        cube = qmc.LatinHypercube(len(names) + 1, rng=rng).random(
            size if kind == "scattered" else 300
        )
        theta, at = cube[:, 1:], cube[:, 0]
    runs = pd.DataFrame(theta, columns=names).assign(x=at, y=simulator(at, theta))
    observable = {"observations": pd.DataFrame({"x": x, "y": y}), "simulations": runs}
    return {
        "parameters": {name: {} for name in names},
        "observables": {"y": observable | {"inputs": ["x"], "output": "y"}},
    }


def fit(kind: str, size: int) -> Record:
    import kohlab.inference.mcmc  # so that the import is not timed

    problem, started, used = problem_of(kind, size), time.perf_counter(), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        summary = kohlab.fit(problem, Path(folder, "run")).summary()
    return {
        "status": summary["status"],
        "emulator": summary["observables"]["y"].get("emulator"),
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - used,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "least_ess": min(p["ess_bulk"] or 0 for p in summary["parameters"].values()),
    }


def measure(kind: str, size: int) -> Record:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(fit, kind, size).result()


if __name__ == "__main__":
    cells = [(kind, size) for kind, sizes in SIZES.items() for size in sizes]
    show(run_study("scaling", cells, measure, __doc__))
