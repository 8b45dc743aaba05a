"""Small problems, and ways to compare runs, for the tests of runs, sweeps and the command line."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd

from kohlab.runs import files

X = np.linspace(0, 1, 8)
OBSERVED = pd.DataFrame({"x": X, "y": 1.2 * X + 0.3 * X**2 + 0.02 * np.cos(17 * X), "dy": 0.03})

_PROBLEM = """
title = "Slope"
[parameters]
a = {{ prior = "uniform", low = 0, high = 3 }}
[observables.y]
observations = "observed.csv"
inputs = ["x"]
output = "y"
error = "dy"
{source}
"""


def write_problem(folder, source='formula = "a * x"', more=""):
    """`source` is a line of the problem file, or "scattered" or "campaign" for simulations."""
    folder.mkdir(exist_ok=True)
    OBSERVED.to_csv(folder / "observed.csv", index=False)
    if source in ("scattered", "campaign"):
        x, a = np.random.default_rng(0).uniform(size=(2, 40)) * [[1], [3]]
        if source == "campaign":
            x, a = (grid.ravel() for grid in np.meshgrid(X, np.linspace(0, 3, 7)))
        simulated = pd.DataFrame({"x": x, "a": a, "y": a * x + 0.05 * np.sin(a + 3 * x)})
        simulated.to_csv(folder / "simulated.csv", index=False)
        source = 'simulations = "simulated.csv"'
    (folder / "problem.toml").write_text(_PROBLEM.format(source=source) + more, encoding="utf-8")
    return folder / "problem.toml"


def write_simulator(folder, body, more=""):
    path = write_problem(folder, 'simulator = "model.py:model"', more)
    imports = "import os, time\nfrom pathlib import Path\nimport numpy as np\n"
    (folder / "model.py").write_text(f"{imports}\ndef model(x, a):\n    {body}\n")
    return path


def assert_same_draws(one, other):
    assert one.posterior().identical(other.posterior())
    assert one.summary()["parameters"] == other.summary()["parameters"]
    pd.testing.assert_frame_equal(one.table("predictions"), other.table("predictions"))


def contents(folder):
    """The checksum of every file but the locks."""
    return {
        path.relative_to(folder).as_posix(): files.checksum(path)
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }


def start(*arguments, **options):
    """The command line in a process of its own."""
    command = [sys.executable, "-m", "kohlab", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes | options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "what was waited for never happened"
        time.sleep(0.01)
    return result
