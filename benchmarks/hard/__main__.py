"""Fit every hard posterior by every Bayesian method, and count the wrong results called good."""

import tempfile
from pathlib import Path

import numpy as np
from benchmarks.hard.answers import saved
from benchmarks.hard.problems import NAMES, hard
from benchmarks.study import Record, run_study, show

import kohlab
from kohlab.methods import BAYESIAN

SEEDS, SECONDS = 3, 20
MOST_SHIFT, MOST_STRETCH = 0.25, 0.25  # of a mean, in sds, and of an sd, as a share of it


def measure(name: str, method: str, seed: int) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"method": method, "seed": seed, "max_seconds": SECONDS}
        summary = kohlab.fit(hard(name).problem, Path(folder, "run"), **settings).summary()
    means, sds = np.array([[p["mean"], p["sd"]] for p in summary["parameters"].values()], float).T
    exact = {key: np.array(values) for key, values in saved()[name].items()}
    shift = float(np.max(np.abs(means - exact["means"]) / exact["sds"]))
    stretch = float(max(sds / exact["sds"] - 1, key=abs))
    return {
        "method": method,
        "level": summary["verdict"]["level"],
        "converged": summary["status"] == "converged",
        "right": shift <= MOST_SHIFT and abs(stretch) <= MOST_STRETCH,
        "shift": shift,
        "stretch": stretch,
        "seconds": summary["seconds"],
    }


def main() -> None:
    cells = [(name, method, seed) for seed in range(SEEDS) for method in BAYESIAN for name in NAMES]
    fits = run_study("hard", cells, measure, __doc__)
    fits["wrong_converged"] = ~fits["right"] & fits["converged"]
    fits["wrong_good"] = ~fits["right"] & (fits["level"] == "good")
    groups = fits.groupby("method", sort=False)
    counts = groups[["converged", "right", "wrong_converged", "wrong_good"]].sum()
    show(counts.assign(fits=groups.size(), seconds=groups["seconds"].median()).reset_index())
    print(fits.loc[~fits["right"], ["cell", "level", "shift", "stretch"]].to_string(index=False))


if __name__ == "__main__":
    main()
