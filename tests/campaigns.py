"""A small campaign of a damped oscillation, with or without Monte Carlo noise."""

import numpy as np
import pandas as pd
from scipy.stats import qmc

X = np.linspace(0, 3, 12)
TRUTH = {"a": 1.1, "b": 0.45}


def damped(x, a, b):
    return a * np.exp(-b * x) * np.cos(x) + 1.5


def campaign(count, noise=0.0, seed=0, simulator=damped, repeats=1):
    rng = np.random.default_rng([seed, count])
    design = qmc.scale(qmc.LatinHypercube(2, rng=rng).random(count), [0.5, 0.1], [1.5, 1])
    runs = pd.DataFrame(design, columns=["a", "b"]).merge(pd.DataFrame({"x": X}), how="cross")
    runs = pd.concat([runs] * repeats, ignore_index=True)
    return runs.assign(y=rng.normal(simulator(**runs), noise), mc=noise)


def problem_of(runs, error=0.005, simulator=damped, **settings):
    """The measurements are exact, so that any miss is the emulator's."""
    seen = pd.DataFrame({"x": X, "y": simulator(X, **TRUTH), "e": error})
    observable = {"observations": seen, "simulations": runs, "inputs": ["x"], "output": "y"}
    return {
        "parameters": {
            "a": {"prior": "uniform", "low": 0.5, "high": 1.5},
            "b": {"prior": "uniform", "low": 0.1, "high": 1},
        },
        "observables": {"y": observable | {"error": "e", "extra_noise": False} | settings},
        "fit": {"discrepancy": "none"},
    }
