"""Small problems for the engine's tests."""

from pathlib import Path

import numpy as np
import pandas as pd

from kohlab.analysis.emulators import choose_emulators
from kohlab.data.load import load_data
from kohlab.model.assembly import assemble
from kohlab.problem.file import parse_problem

UNIT = {"prior": "uniform", "low": 0, "high": 1}


def simulator(x, w, a, b):
    return 3 + np.sin(3 * x * a) + b * w + a * b


def scattered(n=9, s=30, seed=0, fit=None, **settings):
    """Two inputs and two parameters, with replicates and a blank error."""
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame(rng.uniform(size=(s, 4)), columns=["x", "w", "a", "b"])
    seen = pd.DataFrame(rng.uniform(size=(n, 2)), columns=["x", "w"])
    seen.iloc[-1] = seen.iloc[0]
    seen["y"] = simulator(seen.x, seen.w, 0.6, 0.4) + 0.2 * seen.x + rng.normal(0, 0.05, n)
    seen["e"] = np.r_[np.nan, rng.uniform(0.03, 0.06, n - 1)]
    observable = {
        "observations": seen,
        "simulations": runs.assign(y=simulator(**runs)),
        "inputs": ["x", "w"],
        "output": "y",
        "error": "e",
        "emulator_transform": "none",
    }
    return {
        "parameters": {"a": dict(UNIT), "b": {"prior": "normal", "mean": 0.5, "sd": 0.2}},
        "observables": {"y": observable | settings},
        "fit": fit or {},
    }


def aligned(design=25, points=6, seed=0, fit=None, **settings):
    """The same simulator, with every design point run at every measured point."""
    problem = scattered(points + 1, seed=seed, fit=fit, **settings)
    observable = problem["observables"]["y"]
    thetas = pd.DataFrame(np.random.default_rng(seed).uniform(size=(design, 2)), columns=["a", "b"])
    runs = thetas.merge(observable["observations"][["x", "w"]].iloc[:-1], how="cross")
    observable["simulations"] = runs.assign(y=simulator(**runs))
    return problem


def posterior_of(problem):
    checked = parse_problem(problem, Path.cwd())
    dataset = load_data(checked)
    emulators = {name: choice.emulator for name, choice in choose_emulators(dataset).items()}
    return assemble(dataset, emulators, checked)


def values_at(posterior, scores):
    """Every unknown in the user's units, with the hyperparameters of held emulators."""
    values = {}
    for name, source in posterior.sources.items():
        values |= {f"{name}.form": source.recipe.form, f"{name}.warps": source.warps}
        held = zip(source.unknowns, source.hyperparameters.ravel(), strict=True)
        values |= {unknown.name: value * unknown.unit for unknown, value in held}
    return values | {name: float(value) for name, value in posterior.named(scores).items()}


def some_scores(posterior, count=3, seed=1):
    return 0.6 * np.random.default_rng(seed).standard_normal((count, len(posterior.unknowns)))


NORMAL = {"prior": "normal", "mean": 0, "sd": 2}


def line(seen, fit=None, **settings):
    """a + b x under normal priors, with nothing but the reported errors."""
    observable = {"observations": seen, "formula": "a + b * x", "inputs": ["x"], "output": "y"}
    return {
        "parameters": {"a": dict(NORMAL), "b": dict(NORMAL)},
        "observables": {"y": observable | {"error": "e", "extra_noise": False} | settings},
        "fit": {"discrepancy": "none", "min_ess": 1000} | (fit or {}),
    }


def on_a_line(n=12, seed=0, error=0.3):
    x = np.linspace(0, 1, n)
    y = 1 + 2 * x + np.random.default_rng(seed).normal(0, error, n)
    return pd.DataFrame({"x": x, "y": y, "e": error})


def linear_posterior(basis, y, covariance, prior=None):
    """The mean and covariance, by default under `NORMAL` priors."""
    mean, before = prior or (np.zeros(basis.shape[1]), 4 * np.eye(basis.shape[1]))
    weighted = np.linalg.solve(covariance, basis).T
    after = np.linalg.inv(weighted @ basis + np.linalg.inv(before))
    return after @ (weighted @ y + np.linalg.solve(before, mean)), after


def assert_moments(run, names, means, sds, within=0.12):
    found = run.parameters.loc[list(names)]
    assert run.summary()["status"] == "converged"
    np.testing.assert_allclose((found["mean"] - means) / sds, 0, atol=within)
    np.testing.assert_allclose(found["sd"], sds, rtol=within)


def on_grid(log_density, *axes):
    """Means and sds by quadrature."""
    grids = np.meshgrid(*axes, indexing="ij")
    logs = log_density(*grids)
    weights = np.exp(logs - logs.max())
    means = np.array([np.average(grid, weights=weights) for grid in grids])
    squares = [np.average((g - m) ** 2, weights=weights) for g, m in zip(grids, means, strict=True)]
    return means, np.sqrt(squares)
