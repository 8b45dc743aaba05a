"""A few tiny finished runs, of a plane over the chart of nuclides."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import kohlab
from kohlab.problem.schema import Problem
from kohlab.run import Run
from kohlab.runs import files

CAVEAT = "Made-up <b>masses</b>"
Z, N = (grid.ravel() for grid in np.meshgrid([20, 22, 24], [20, 23, 26, 29]))
TABLE = pd.DataFrame({"Z": Z, "N": N, "y": 2 * Z - N + 0.1 * np.sin(Z * N), "e": 0.1})
PLANE = Problem(
    title="Plane",
    caveat=CAVEAT,
    parameters={
        "a": {"prior": "uniform", "low": 0, "high": 4, "symbol": "a_V"},
        "b": {"prior": "uniform", "low": -2, "high": 0},
    },
    observables={
        "y": {
            "observations": TABLE,
            "formula": "a * Z + b * N",
            "inputs": ["Z", "N"],
            "output": "y",
            "error": "e",
        }
    },
)
SETTINGS = {
    "loose": {"method": "map"},
    "exact": {"method": "map", "discrepancy": "none"},
    "squares": {"method": "chi2"},
}


def prepare(home):
    """One folder down, as `kohlab sweep` leaves them, and a run with an emulator beside it."""
    for name, settings in SETTINGS.items():
        kohlab.fit(PLANE, out=home / "study" / name, **settings)
    saved = Path(__file__).parents[1] / "runs" / "saved" / "format-1-campaign"
    kohlab.fit(saved / "problem.toml", out=home / "emulated")
    return home


def chained(home):
    """The key of a run given two chains of 50 draws, each with a divergence at draw 7."""
    run = Run(shutil.copytree(home / "study" / "exact", home / "chained"))
    chain, draw = np.divmod(np.arange(100), 50)
    draws = run.table("draws").head(100).assign(chain=chain, draw=draw, diverging=draw == 7)
    draws.to_parquet(files.table_path(run.folder, "draws"))
    files.write_json(run.folder / files.SUMMARY, run.summary() | {"method": "mcmc"})
    return "chained"
