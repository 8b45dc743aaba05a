"""Default settings against closed forms, quadrature and another library's long chains."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kohlab

# mean in sds, sd, a mode's share
TOLERANCES = {"mcmc": (0.15, 0.12, 0.06), "hmc": (0.15, 0.12, 0.06), "vi": (0.25, 0.25, 0.1)}
EACH_METHOD = pytest.mark.parametrize("method", list(TOLERANCES))
# HMC is slow, and shares its warm-up with MCMC, so it takes only the hardest.
FAST_METHODS = pytest.mark.parametrize("method", ["mcmc", "vi"])
FRESH = pytest.mark.parametrize("seed", [1, 2])
WIDE = {"prior": "normal", "mean": 0, "sd": 50}


def check(run, expected, tolerances):
    summary = run.summary()
    assert summary["status"] == "converged"
    for name, exact in expected.items():
        found = summary["parameters"][name]
        assert abs(found["mean"] - exact["mean"]) < tolerances[0] * exact["sd"]
        assert found["sd"] == pytest.approx(exact["sd"], rel=tolerances[1])
        assert found["ess_bulk"] >= 400 and (found["r_hat"] or 1) <= 1.01
        if "share_positive" in exact:
            share = float((run.posterior()["posterior"][name] > 0).mean())
            assert share == pytest.approx(exact["share_positive"], abs=tolerances[2])


def direct(table, parameters, **settings):
    observable = {"observations": table, "inputs": ["x"], "output": "y", "extra_noise": False}
    return {
        "parameters": parameters,
        "observables": {"y": observable | settings},
        "fit": {"discrepancy": "none"},
    }


def quadrature(grid, log_density):
    weights = np.exp(log_density - log_density.max())
    mean = np.average(grid, weights=weights)
    return {
        "mean": mean,
        "sd": np.sqrt(np.average((grid - mean) ** 2, weights=weights)),
        "share_positive": np.average(grid > 0, weights=weights),
    }


def linear(x, y, covariance):
    basis = np.column_stack([np.ones_like(x), x])
    weighted = np.linalg.solve(covariance, basis).T
    posterior = np.linalg.inv(weighted @ basis + np.eye(2) / 50**2)
    means, sds = posterior @ weighted @ y, np.sqrt(np.diag(posterior))
    return {name: {"mean": means[i], "sd": sds[i]} for i, name in enumerate("ab")}


@pytest.mark.parametrize("method", ["mcmc", "vi", pytest.param("hmc", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "case",
    [
        "ball_drop",
        pytest.param("logistic", marks=pytest.mark.slow),
        "two_modes",
        "ridge",
        "correlated_errors",
        "log_scale_at_bound",
        "noisy_campaign",
        "log_spaced_design",
    ],
)
def test_case(cases, tmp_path, case, method):
    run = kohlab.fit(cases / case / "problem.toml", tmp_path / "run", method=method)
    # These two depend a little on the hyperpriors, and their answers are themselves sampled.
    tolerances = (0.3, 0.25) if case in ("ball_drop", "logistic") else TOLERANCES[method]
    check(run, json.loads((cases / case / "expected.json").read_text()), tolerances)
    reasons = " ".join(run.summary()["verdict"]["reasons"])
    assert ("separate peaks" in reasons) == (case == "two_modes")
    assert ("lower bound" in reasons) == (case in ("log_scale_at_bound", "ball_drop"))


@FAST_METHODS
@FRESH
def test_fresh_ridge(tmp_path, method, seed):
    rng = np.random.default_rng(seed)
    x, errors = 100 + rng.uniform(size=20), rng.uniform(0.05, 0.3, 20)
    table = pd.DataFrame({"x": x, "y": rng.normal(2 + 0.3 * x, errors), "e": errors})
    problem = direct(table, {"a": WIDE, "b": WIDE}, formula="a + b * x", error="e")
    run = kohlab.fit(problem, tmp_path / "run", method=method, seed=seed)
    check(run, linear(x, table.y, np.diag(errors**2)), TOLERANCES[method])


@FAST_METHODS
@FRESH
def test_fresh_correlated_errors(tmp_path, method, seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(size=15))
    covariance = 0.1 * np.exp(-np.abs(np.subtract.outer(x, x)) / 2) + 1e-3 * np.eye(15)
    table = pd.DataFrame({"x": x, "y": rng.multivariate_normal(1 - 2 * x, covariance)})
    problem = direct(table, {"a": WIDE, "b": WIDE}, formula="a + b * x")
    problem["observables"]["y"]["covariance"] = pd.DataFrame(covariance)
    run = kohlab.fit(problem, tmp_path / "run", method=method, seed=seed)
    check(run, linear(x, table.y, covariance), TOLERANCES[method])


@FAST_METHODS
@FRESH
def test_fresh_log_scale_at_a_bound(tmp_path, method, seed):
    rng = np.random.default_rng(seed)
    x, grid = np.linspace(0, 4, 10), np.linspace(1, 3, 200001)
    logs = rng.normal(3 - 0.97 * x, 0.1)
    table = pd.DataFrame({"x": x, "y": 10**logs, "e": 0.1 * np.log(10) * 10**logs})
    rate = {"rate": {"prior": "uniform", "low": 1, "high": 3}}
    problem = direct(table, rate, formula="10 ** (3 - rate * x)", error="e", transform="log10")
    run = kohlab.fit(problem, tmp_path / "run", method=method, seed=seed)
    exact = quadrature(grid, stats.norm(3 - grid[:, None] * x, 0.1).logpdf(logs).sum(1))
    check(run, {"rate": exact}, TOLERANCES[method])
    assert float(run.posterior()["posterior"]["rate"].min()) >= 1


@FAST_METHODS
@FRESH
def test_fresh_two_modes_through_an_emulator(tmp_path, method, seed):
    rng = np.random.default_rng(seed)
    x, grid = np.linspace(0.1, 1, 12), np.linspace(-2, 2, 40001)
    table = pd.DataFrame({"x": x, "y": rng.normal(rng.uniform(0.8, 2) * x, 0.05), "e": 0.05})
    design = stats.qmc.LatinHypercube(2, rng=rng).random(150) * [1, 4] - [0, 2]
    runs = pd.DataFrame(design, columns=["x", "k"]).assign(y=lambda t: t.k**2 * t.x)
    centre = rng.uniform(-0.5, 0.5)
    k = {"k": {"prior": "truncated_normal", "mean": centre, "sd": 1, "low": -2, "high": 2}}
    problem = direct(table, k, simulations=runs, error="e")
    run = kohlab.fit(problem, tmp_path / "run", method=method, seed=seed)
    likelihood = stats.norm(grid[:, None] ** 2 * x, 0.05).logpdf(table.y).sum(1)
    check(run, {"k": quadrature(grid, likelihood - (grid - centre) ** 2 / 2)}, TOLERANCES[method])


@EACH_METHOD
def test_many_narrow_modes_of_unequal_width(tmp_path, method):
    table, grid = (
        pd.DataFrame({"x": [1.0, 1.0], "y": [0.5, 0.52], "e": 0.03}),
        np.linspace(-2, 3.5, 400001),
    )
    prior = {"k": {"prior": "uniform", "low": -2, "high": 3.5}}
    run = kohlab.fit(
        direct(table, prior, formula="sin(x * k^2)", error="e"), tmp_path / "run", method=method
    )
    likelihood = stats.norm(np.sin(grid[:, None] ** 2), 0.03).logpdf(table.y).sum(1)
    check(run, {"k": quadrature(grid, likelihood)}, TOLERANCES[method])


@EACH_METHOD
def test_a_curved_ridge(tmp_path, method):
    table = pd.DataFrame({"x": [1.0, 1.0], "y": [1.0, 1.02], "e": 0.05})
    prior = {"prior": "uniform", "low": 0.1, "high": 4}
    problem = direct(table, {"a": prior, "b": prior}, formula="a * b * x", error="e")
    a, b = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0.1, 4, 1500)] * 2))
    exact = quadrature(a, stats.norm((a * b)[:, None], 0.05).logpdf(table.y).sum(1))
    check(
        kohlab.fit(problem, tmp_path / "run", method=method),
        {"a": exact, "b": exact},
        TOLERANCES[method],
    )


@EACH_METHOD
@pytest.mark.parametrize("slope", [1.2, 0.5])  # the constraint cuts the posterior, or presses on it
def test_a_constraint(tmp_path, method, slope):
    x = np.linspace(0, 1, 10)
    table = pd.DataFrame({"x": x, "y": 1 + slope * x, "e": 0.1})
    problem = direct(table, {"a": WIDE, "b": WIDE}, formula="a + b * x", error="e")
    run = kohlab.fit(problem | {"constraints": ["a < b"]}, tmp_path / "run", method=method)
    a, gap = (
        axis.ravel()
        for axis in np.meshgrid(np.linspace(0.4, 1.6, 600), np.arange(0.5, 2000) / 2000)
    )
    likelihood = stats.norm(a[:, None] + (a + gap)[:, None] * x, 0.1).logpdf(table.y).sum(1)
    check(
        run,
        {"a": quadrature(a, likelihood), "b": quadrature(a + gap, likelihood)},
        TOLERANCES[method],
    )
    draws = run.posterior()["posterior"]
    assert bool((draws["a"] < draws["b"]).all())


@EACH_METHOD
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_long_tails_that_a_discrepancy_gives(tmp_path, method, seed):
    """Given δ's length and sd, a is normal. So two dimensions of quadrature give its moments."""
    x = np.linspace(0, 1, 25)
    y = 2 * np.cos(2 * np.pi * x) + np.random.default_rng(seed).normal(0.3 * x, 0.02)
    table, basis = pd.DataFrame({"x": x, "y": y, "e": 0.02}), np.cos(2 * np.pi * x)
    problem = direct(table, {"a": WIDE}, formula="a * cos(2*pi*x)", error="e")
    problem["observables"]["y"]["discrepancy_kernel"] = "matern32"
    run = kohlab.fit(problem, tmp_path / "run", method=method, seed=seed, discrepancy="gp")

    rows = []
    for log_length in np.linspace(-4, 4, 70):
        z = np.sqrt(3) * np.abs(np.subtract.outer(x, x)) / np.exp(log_length)
        spectrum, axes = np.linalg.eigh((1 + z) * np.exp(-z))
        sds = np.geomspace(1e-3, 3, 90)
        variances = (y.std() * sds[:, None]) ** 2 * spectrum + 0.02**2
        f, d = basis @ axes, y @ axes
        precision, pull = (f * f / variances).sum(1) + 50**-2, (f * d / variances).sum(1)
        misfit = (d * d / variances + np.log(variances)).sum(1) - pull**2 / precision
        prior = np.log(sds) - 0.5 * (log_length**2 + (sds / 0.5) ** 2)
        rows.append([prior - 0.5 * (misfit + np.log(precision)), pull / precision, 1 / precision])
    log_weights, means, variances = np.hstack(rows)
    between = quadrature(means, log_weights)
    within = quadrature(variances, log_weights)["mean"]
    exact = {"mean": between["mean"], "sd": np.sqrt(between["sd"] ** 2 + within)}
    check(run, {"a": exact}, TOLERANCES["mcmc"])


def test_student_noise_shrugs_off_a_miss_of_three_decades(tmp_path):
    x, grid = np.linspace(0, 1, 12), np.linspace(-1, 3, 40001)
    logs = np.random.default_rng(0).normal(1 + x, 0.1) + 3 * (x == 0)
    table = pd.DataFrame({"x": x, "y": 10**logs, "e": 0.1 * np.log(10) * 10**logs})
    prior = {"a": {"prior": "uniform", "low": -1, "high": 3}}
    problem = direct(
        table, prior, formula="10^(a + x)", error="e", transform="log10", noise="student_t"
    )
    exact = quadrature(grid, stats.t(4, grid[:, None] + x, 0.1).logpdf(logs).sum(1))
    check(kohlab.fit(problem, tmp_path / "run"), {"a": exact}, TOLERANCES["mcmc"])
    assert abs(exact["mean"] - 1) < 0.1


def test_mean_field_shrinks_the_ridge_and_says_so(cases, tmp_path):
    run = kohlab.fit(
        cases / "ridge/problem.toml", tmp_path / "run", method="vi", family="mean_field"
    )
    summary, seen = run.summary(), pd.read_csv(cases / "ridge/observations.csv")
    assert summary["parameters"]["a"]["sd"] == pytest.approx(
        (seen.y_err**-2).sum() ** -0.5, rel=0.15
    )
    assert summary["status"] == "not_converged" and summary["verdict"]["level"] == "bad"
