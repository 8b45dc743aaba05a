"""Seconds for everything but sampling, at the usual size and at ten times it.

The usual size is a logistic problem of 50 observations and 200 simulations, a formula with 10,000
observations, and a table of 100,000 rows. Each job is timed once. Only the commands count imports.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from benchmarks.study import Record, run_study, show

import kohlab
from kohlab.analysis.emulators import check_emulators
from kohlab.analysis.identifiability import identifiability
from kohlab.data.load import load_data
from kohlab.problem.file import as_problem
from kohlab.tables import read_table
from kohlab_examples.logistic import make as logistic

_SEED = 11  # which no example or test uses
_FORMULA = "(1 + theta1) / (1 + exp(-1 - x - theta2 * t)) + 1"


def jobs(times: int, folder: Path) -> dict[str, Callable[[], Any]]:
    """In order: the fits reuse the emulator, and later jobs open the run of `map`."""
    rng = np.random.default_rng(_SEED)
    numbers = pd.DataFrame(rng.normal(size=(100_000 * times, 6)), columns=list("abcdef"))
    text = numbers.to_csv(index=False)
    (folder / "plain.csv").write_text(text)
    (folder / "european.csv").write_text(text.translate(str.maketrans(",.", ";,")))
    emulated = _problem(logistic.tables(50 * times, 200 * times, seed=_SEED))
    many = logistic.tables(10_000 * times, seed=_SEED)["observations"]
    formula = _problem({"observations": many, "formula": _FORMULA})
    new = pd.DataFrame(rng.uniform(-10, 10, (10_000, 2)), columns=["t", "x"])
    saved = partial(kohlab.Run, folder / "map")

    def open_run() -> Any:
        run = saved()
        return run.summary(), run.dataset, run.posterior(), run.table("predictions")

    def command(*words: str | Path) -> bytes:
        return subprocess.check_output([sys.executable, "-m", "kohlab", *words])

    return {
        "read a CSV table": lambda: read_table(folder / "plain.csv").frame,
        "the same with decimal commas": lambda: read_table(folder / "european.csv").frame,
        "fit and cross-validate the emulator": lambda: check_emulators(load_data(emulated)),
        **{
            f"fit by {method}": partial(kohlab.fit, emulated, folder / method, method=method)
            for method in ("map", "chi2", "l2", "ko")
        },
        "fit the formula by chi2": partial(kohlab.fit, formula, folder / "formula", method="chi2"),
        "identifiability": lambda: identifiability(saved()),
        "open a run": open_run,
        "predict 10,000 points": lambda: saved().predict(new),
        "kohlab --help": partial(command, "--help"),
        "kohlab summary": partial(command, "summary", folder / "map"),
    }


def measure(times: int) -> Record:
    record = {}
    with tempfile.TemporaryDirectory() as folder:
        kohlab.fit("tuo-wu", Path(folder, "imports"), method="chi2").posterior()
        for label, job in jobs(times, Path(folder)).items():
            started = time.perf_counter()
            job()
            record[label] = time.perf_counter() - started
    return record


def _problem(tables: dict[str, Any]) -> kohlab.Problem:
    parameters = {
        name: {"prior": "uniform", "low": low, "high": high}
        for name, (low, high) in logistic.RANGES.items()
    }
    observable = tables | {"inputs": list(logistic.INPUTS), "output": "y"}
    return as_problem({"parameters": parameters, "observables": {"y": observable}})


if __name__ == "__main__":
    results = run_study("everyday", [(1,), (10,)], measure, __doc__)
    results.index = [f"seconds at {times}×" for (times,) in results.pop("cell")]
    show(results.T.reset_index(names="job"))
