import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kohlab
from kohlab.rounding import with_error
from problems import aligned, posterior_of, scattered, simulator, some_scores


def in_other_units(problem, factor, offset):
    """The same problem with x, a and y all rescaled and shifted."""
    observable = dict(problem["observables"]["y"])
    for key in ("observations", "simulations"):
        table = observable[key].copy()
        for column in {"x", "a", "y"} & set(table):
            table[column] = factor * table[column] + offset
        observable[key] = table.assign(e=factor * table["e"]) if "e" in table else table
    a = {"prior": "uniform", "low": offset, "high": factor + offset}
    return problem | {
        "parameters": problem["parameters"] | {"a": a},
        "observables": {"y": observable},
    }


@pytest.mark.parametrize("make", [scattered, aligned])
@pytest.mark.parametrize("scheme", ["modular", "integrated"])
@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (1, 1e6), (1e-9, 0)])
def test_units_do_not_change_the_density(make, scheme, factor, offset):
    problem = make(fit={"scheme": scheme}, kernel="matern32")
    plain, changed = posterior_of(problem), posterior_of(in_other_units(problem, factor, offset))
    scores = some_scores(plain)
    np.testing.assert_allclose(
        changed.target().values(scores), plain.target().values(scores), atol=0.01
    )


def test_units_change_only_the_units_of_the_result(tmp_path):
    plain = kohlab.fit(scattered(), tmp_path / "plain").summary()
    changed = kohlab.fit(in_other_units(scattered(), 1000, 1e6), tmp_path / "changed").summary()
    a, moved = plain["parameters"]["a"], changed["parameters"]["a"]
    assert (moved["mean"] - 1e6) / 1000 == pytest.approx(a["mean"], abs=0.06 * a["sd"])
    assert moved["sd"] / 1000 == pytest.approx(a["sd"], rel=0.06)
    for name in ("y.noise_sd", "y.discrepancy_sd", "y.discrepancy_length.x"):
        expected = 1000 * plain["hyperparameters"][name]["q50"]
        assert changed["hyperparameters"][name]["q50"] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("method", ["mcmc", "vi"])
def test_out_of_budget_is_not_converged_and_says_what_to_try(tmp_path, method):
    run = kohlab.fit(scattered(), tmp_path / "run", method=method, min_ess=10**6, max_seconds=0.5)
    summary = run.summary()
    assert summary["status"] == "not_converged" and np.isfinite(summary["parameters"]["a"]["mean"])
    assert "budget" in summary["verdict"]["headline"]
    assert "max_seconds" in " ".join(summary["verdict"]["reasons"])


def test_a_higher_goal_gives_more_effective_draws(tmp_path):
    summary = kohlab.fit(
        scattered(simulations=None, formula="3 + a * x + b * w"), tmp_path / "run", min_ess=30000
    ).summary()
    assert min(p["ess_bulk"] for p in summary["parameters"].values()) >= 30000


def test_draws_do_not_depend_on_the_number_of_threads(tmp_path, monkeypatch):
    draws = []
    for threads in ("1", "2"):
        monkeypatch.setenv("KOHLAB_THREADS", threads)
        run = kohlab.fit(scattered(30, 120), tmp_path / threads)
        draws.append(run.posterior()["posterior"]["a"].to_numpy())
    np.testing.assert_array_equal(*draws)


def test_a_prior_wider_than_the_simulations_is_pointed_out(tmp_path):
    problem = scattered(s=60, fit={"method": "vi", "discrepancy": "none"})
    observable = problem["observables"]["y"]
    observable["simulations"] = observable["simulations"].query("b < 0.3")
    summary = kohlab.fit(problem, tmp_path / "run").summary()
    assert "of b lies outside the simulations' range" in " ".join(summary["verdict"]["reasons"])
    assert summary["verdict"]["level"] == "caution" and any(
        " b" in n or '"b"' in n for n in summary["notes"]
    )


def test_errors_that_are_too_small_are_pointed_out(tmp_path):
    problem = scattered(40, simulations=None, formula="3 + a * x + b * w", extra_noise=False)
    problem["observables"]["y"]["observations"]["e"] = 0.005
    summary = kohlab.fit(problem, tmp_path / "run", method="vi", discrepancy="none").summary()
    assert "uncertainties are too small" in " ".join(summary["verdict"]["reasons"])


def in_tensorflow(x, w, a, b):
    import tensorflow as tf

    return 3 + tf.sin(3 * x * a) + b * w + a * b


def changes_its_arguments(x, w, a, b):
    x *= 3 * a
    return 3 + np.sin(x) + b * w + a * b


@pytest.mark.parametrize(
    ("function", "tolerance"),
    [(simulator, 1e-6), (changes_its_arguments, 1e-6), (in_tensorflow, 1e-11)],
)
def test_python_simulators_have_the_formulas_gradient(function, tolerance):
    common = {"simulations": None, "transform": "log10"}
    exact = posterior_of(scattered(formula="3 + sin(3*x*a) + b*w + a*b", **common))
    called = posterior_of(scattered(simulator=function, **common))
    scores = some_scores(exact)
    for found, expected in zip(
        called.target().gradients(scores), exact.target().gradients(scores), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=tolerance)


@pytest.mark.parametrize("function", [simulator, in_tensorflow])
def test_a_python_simulator_fits_like_its_formula(tmp_path, function):
    common = {"simulations": None, "fit": {"discrepancy": "none"}}
    exact = kohlab.fit(
        scattered(formula="3 + sin(3*x*a) + b*w + a*b", **common), tmp_path / "formula"
    )
    problem = scattered(simulator=function, **common)
    run = kohlab.fit(problem, tmp_path / "run")
    for name, expected in exact.summary()["parameters"].items():
        found = run.summary()["parameters"][name]
        assert found["mean"] == pytest.approx(expected["mean"], abs=0.15 * expected["sd"])
    new = pd.DataFrame({"x": [0.5], "w": [0.5]})
    expected = exact.predict(new).iloc[0]
    assert run.predict(new, problem=problem)["mean"][0] == pytest.approx(
        expected["mean"], abs=0.2 * expected["sd"]
    )


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
@pytest.mark.slow
def test_a_tensorflow_simulator_fits_on_one_core(tmp_path):
    script = f"""
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
os.environ.pop("TF_NUM_INTEROP_THREADS")
import kohlab
from engine.test_fitting import in_tensorflow, scattered
problem = scattered(simulator=in_tensorflow, simulations=None)
print(kohlab.fit(problem, {str(tmp_path / "run")!r}, discrepancy="none").summary()["status"])
"""
    ended = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert ended.stdout.strip() == "converged", ended.stderr


def test_a_formula_undefined_over_part_of_the_prior(tmp_path):
    problem = scattered(simulations=None, formula="3 + sin(3*x*a) + sqrt(b - 0.5) * w")
    run = kohlab.fit(problem, tmp_path / "run", discrepancy="none")
    assert run.summary()["status"] == "converged"
    assert float(run.posterior()["posterior"]["b"].min()) >= 0.5
    assert np.isfinite(run.table("predictions")["mean"]).all()


@pytest.mark.parametrize(
    "settings", [{"formula": "3 + sin(3*x*a) + sqrt(b - 0.5) * w", "simulations": None}]
)
@pytest.mark.parametrize("family", ["full_rank", None])
def test_normal_approximations_keep_to_what_is_allowed(tmp_path, settings, family):
    problem = scattered(**settings) | {"constraints": ["a < b + 0.05"]}
    chosen = {"method": "vi", "family": family} if family else {"method": "map"}
    run = kohlab.fit(problem, tmp_path / "run", discrepancy="none", **chosen)
    draws = run.posterior()["posterior"]
    assert bool(((draws["a"] < draws["b"] + 0.05) & (draws["b"] >= 0.5)).all())
    assert np.isfinite(run.table("predictions")["mean"]).all()


@pytest.mark.parametrize(
    ("value", "sd", "shown"),
    [
        (1.65543, 0.0981, ("1.655", "0.098")),
        (-0.00004, 0.0996, ("0.00", "0.10")),
        (1000123.456, 2.5, ("1000123.5", "2.5")),
        (6.62607e-34, 8.1e-38, ("6.62607e-34", "8.1e-38")),
        (5.3e9, 2.04e8, ("5.30e9", "2.0e8")),
        (7.49123456, None, ("7.49123", "")),
    ],
)
def test_sensible_digits(value, sd, shown):
    assert with_error(value, sd) == shown
