"""Small problems typed as formulas."""

import numpy as np
import pandas as pd

WIDE = {"prior": "normal", "mean": 0, "sd": 50}


def uniform(low, high):
    return {"prior": "uniform", "low": low, "high": high}


def observable(formula, x, y, error=None, **settings):
    table = pd.DataFrame({"x": x, "y": y} | ({} if error is None else {"e": error}))
    given = {"observations": table, "formula": formula, "inputs": ["x"], "output": "y"}
    return given | ({} if error is None else {"error": "e"}) | settings


def problem(parameters, *observables, **more):
    named = {f"y{number}": given for number, given in enumerate(observables)}
    return {"parameters": parameters, "observables": named} | more


def moments(run):
    """The means, and the sds."""
    found = run.summary()["parameters"].values()
    return np.array([[p["mean"], p["sd"]] for p in found], dtype=float).T


def noisy_line(count=20, seed=0, sd=0.1):
    x = np.linspace(0, 1, count)
    return x, 1 + 2 * x + np.random.default_rng(seed).normal(0, sd, count)


def linear_fit(design, y, covariance):
    """Generalised least squares: the estimate and its covariance."""
    precision = np.linalg.inv(covariance)
    result = np.linalg.inv(design.T @ precision @ design)
    return result @ design.T @ precision @ y, result
