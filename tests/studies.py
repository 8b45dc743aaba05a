"""Small runs for the tests of figures and exports, made once in a process."""

import functools
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import kohlab

AWKWARD = r"$$\bad{ <b>x</b> & 50% $ {0} #_"
SAVED = Path(__file__).parent / "runs" / "saved" / "format-1-scattered"
_HOME = tempfile.TemporaryDirectory()


def problem():
    """lg T = a + b (N − Z) / 10 on a patch of the chart. Every third nuclide is a test point."""
    z, n = (grid.ravel() for grid in np.meshgrid([26, 28, 30, 32], [46, 48, 50, 52, 54, 56]))
    noise = np.random.default_rng(1).normal(0, 0.1, len(z))
    table = pd.DataFrame({"Z": z, "N": n, "T": 10 ** (1 - 0.05 * (n - z) + noise)})
    table["dT"], table["nuclide"] = 0.2 * table["T"], [f"n{row}" for row in table.index]
    return {
        "title": AWKWARD,
        "caveat": "Schematic simulator",
        "parameters": {
            "a": {"prior": "normal", "mean": 0, "sd": 2, "symbol": "g_A", "unit": AWKWARD},
            "b": {"prior": "normal", "mean": 0, "sd": 1, "symbol": "g₀′", "unit": "MeV fm³"},
        },
        "observables": {
            "half_life": {
                "observations": table[table.index % 3 > 0],
                "test": table[table.index % 3 == 0],
                "formula": "10 ** (a + b * (N - Z) / 10)",
                "inputs": ["Z", "N"],
                "output": "T",
                "error": "dT",
                "label": "nuclide",
                "transform": "log10",
                "symbol": "T_{1/2}",
                "unit": "s",
            }
        },
    }


@functools.cache
def fitted(method):
    return kohlab.fit(problem(), Path(_HOME.name) / method, method=method)


def edited(run, folder, **summary):
    """A copy of the run, with some of its summary replaced."""
    shutil.copytree(run.folder, folder)
    (folder / "summary.json").write_text(json.dumps(run.summary() | summary))
    return kohlab.Run(folder)
