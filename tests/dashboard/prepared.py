"""A few tiny finished runs, of a plane over the chart of nuclides."""

from pathlib import Path

import numpy as np
import pandas as pd

import kohlab
from kohlab.problem.schema import Problem

CAVEAT = "Made-up <b>masses</b>"
Z, N = (grid.ravel() for grid in np.meshgrid([20, 22, 24], [20, 23, 26, 29]))
TABLE = pd.DataFrame({"Z": Z, "N": N, "y": 2 * Z - N + 0.1 * np.sin(Z * N), "e": 0.1})
PLANE = Problem(
    title="Plane",
    caveat=CAVEAT,
    parameters={
        "a": {"prior": "uniform", "low": 0, "high": 4},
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
