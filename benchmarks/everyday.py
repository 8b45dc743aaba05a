"""Seconds for everything but sampling, at the usual size and at ten times it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.study import Record, run_study, show

import kohlab
from kohlab.analysis.emulators import check_emulators
from kohlab.data.load import load_data
from kohlab.problem.file import as_problem
from kohlab.tables import read_table
from kohlab_examples.logistic import make as logistic


def measure(times: int) -> Record:
    """The usual size is 50 observations, 200 simulations, and a table of 100,000 rows."""
    tables = logistic.tables(50 * times, 200 * times, seed=11)
    observable = tables | {"inputs": ["t", "x"], "output": "y"}
    parameters = {name: {} for name in logistic.RANGES}
    problem = as_problem({"parameters": parameters, "observables": {"y": observable}})
    rng = np.random.default_rng(11)
    new = pd.DataFrame(rng.uniform(-10, 10, (10_000, 2)), columns=["t", "x"])
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), [sys.executable, "-m", "kohlab"]
        pd.DataFrame(rng.normal(size=(100_000 * times, 6)), columns=list("abcdef")).to_csv(
            folder / "large.csv", index=False
        )
        jobs = {
            "read a table": lambda: read_table(folder / "large.csv").frame,
            "emulator and cross-validation": lambda: check_emulators(load_data(problem)),
            **{
                m: lambda m=m: kohlab.fit(problem, folder / m, method=m)
                for m in ("map", "chi2", "l2", "ko")
            },
            "open a run": lambda: (
                (run := kohlab.Run(folder / "map")).summary(),
                run.dataset,
                run.posterior(),
            ),
            "predict 10,000 points": lambda: kohlab.Run(folder / "map").predict(new),
            "kohlab --help": lambda: subprocess.check_output([*command, "--help"]),
            "kohlab summary": lambda: subprocess.check_output(
                [*command, "summary", folder / "map"]
            ),
        }
        record = {}
        for label, job in jobs.items():
            started = time.perf_counter()
            job()
            record[label] = time.perf_counter() - started
    return record


if __name__ == "__main__":
    results = run_study("everyday", [(1,), (10,)], measure, __doc__)
    show(results.set_index("cell").T.reset_index())
