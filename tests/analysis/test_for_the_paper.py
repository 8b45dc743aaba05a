"""Derived quantities, bands, averages and forecasts, on models with closed forms."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import kohlab
from kohlab.analysis.data_sets import bands
from kohlab.analysis.derived import function_band, prior_draws
from kohlab.analysis.information import PRIOR, constraint_map
from kohlab.analysis.sensitivity import sobol_indices
from kohlab.cli import app
from problems import assert_moments, line, linear_posterior, on_a_line

SEEN = on_a_line()
BASIS = np.c_[np.ones(12), SEEN.x]
MEAN, COVARIANCE = linear_posterior(BASIS, SEEN.y, 0.09 * np.eye(12))
Z95 = stats.norm.ppf(0.95)


def sd_of(*weights):
    return np.sqrt(np.array(weights) @ COVARIANCE @ weights)


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    problem = line(SEEN, {"min_ess": 3000})
    problem["derived"] = {
        "sum": {"formula": "a + b", "unit": "m"},
        "curve": {"formula": "a + b * T", "over": {"T": [0, 2]}},
    }
    design = pd.DataFrame(np.random.default_rng(0).uniform(-6, 6, (25, 2)), columns=["a", "b"])
    problem["observables"] |= {
        "gap": {"simulations": design.assign(gap=design.a - design.b), "output": "gap"},
        "far": {
            "formula": "a + b * t",
            "inputs": ["t"],
            "output": "far",
            "test": pd.DataFrame({"t": [2.0, 3.0]}),
        },
    }
    return kohlab.fit(problem, tmp_path_factory.mktemp("runs") / "line")


def test_a_derived_number_and_a_function(run):
    assert_moments(run, ["sum"], MEAN.sum(), sd_of(1, 1))
    assert run.summary()["derived"]["sum"].keys() == run.summary()["parameters"]["a"].keys()
    after = function_band(run.dataset, "curve", run.table("draws")).iloc[-1]
    assert after["q95"] == pytest.approx(MEAN @ [1, 2] + Z95 * sd_of(1, 2), abs=0.15 * sd_of(1, 2))
    before = function_band(run.dataset, "curve", prior_draws(run.dataset)).iloc[-1]
    assert before["q95"] == pytest.approx(Z95 * np.sqrt(20), rel=0.02)


def test_one_is_added_to_a_finished_run_and_removed(run, tmp_path):
    copy = kohlab.Run(shutil.copytree(run.folder, tmp_path / "copy"))
    assert "twice" in command("derive", copy.folder, "twice", "2 * sum", "--unit", "m")
    copy = kohlab.Run(copy.folder)
    assert_moments(copy, ["twice"], 2 * MEAN.sum(), 2 * sd_of(1, 1))
    assert "twice" in json.loads(command("summary", copy.folder, "--json"))["derived"]
    assert "twice" in copy.table("draws") and "twice" in copy.posterior()["posterior"]
    for name, formula in (("bad", "c + 1"), ("a", "b"), ("sum", None)):
        with pytest.raises(kohlab.InputError):
            copy.derive(name, formula)
    copy.derive("twice", None)
    assert copy.summary()["derived"] == run.summary()["derived"]
    assert copy.summary()["quotes"] == run.summary()["quotes"]


def test_observables_that_are_only_predicted(run):
    assert_moments(run, "ab", MEAN, np.sqrt(np.diag(COVARIANCE)))
    found = bands(run).groupby("observable").last()
    for name, weights in (("y", (1, 1)), ("gap", (1, -1)), ("far", (1, 3))):
        sd = sd_of(*weights)
        assert found.loc[name, "mean"] == pytest.approx(MEAN @ weights, abs=0.15 * sd)
        assert found.loc[name, "sd"] == pytest.approx(sd, rel=0.1)
        assert found.loc[name, "prior_q95"] == pytest.approx(2 * Z95 * np.hypot(*weights), rel=0.1)
    assert run.predict(pd.DataFrame({"t": [3.0]}), "far")["sd"].item() == pytest.approx(sd, rel=0.1)


def test_a_prediction_from_least_squares_that_takes_one_of_the_parameters(tmp_path):
    problem = line(SEEN, {"method": "chi2"})
    problem["observables"]["twice"] = {"formula": "2 * b", "output": "twice"}
    run = kohlab.fit(problem, tmp_path / "run")
    assert bands(run)["sd"].iloc[-1] == pytest.approx(2 * run.parameters.loc["b", "sd"], rel=0.1)


def test_robustness_has_the_derived_numbers(run):
    found = kohlab.robustness(run)
    assert list(found.parameters.index) == ["a", "b", "sum"] and found.verdict["level"] == "good"


@pytest.mark.parametrize("name", ["bands", "functions", "densities", "corner", "constraints"])
def test_figures_print(run, name):
    assert run.figure(name).export("svg") and run.figure(name).plot


def test_the_shares_of_the_map_are_the_weights_of_a_mean(tmp_path):
    errors = {"fine": 0.5, "rough": 1.0}
    tables = {name: pd.DataFrame({"y": [0.2], "e": error}) for name, error in errors.items()}
    problem = line(tables, formula="a + 0 * b", inputs=[])
    found = constraint_map(kohlab.fit(problem, tmp_path / "run", method="map"))
    assert list(found.index) == ["y, fine", "y, rough", PRIOR]
    np.testing.assert_allclose(found, np.array([[4, 0], [1, 0], [0.25, 5.25]]) / 5.25, atol=1e-3)


def test_sobol_indices_weigh_by_the_errors(tmp_path):
    seen = pd.DataFrame({"x": [0.0, 1.0], "y": 0.0, "e": [1000, 0.5]})
    problem = line(seen, formula="1000 * a * (1 - x) + b * x")
    found = sobol_indices(kohlab.fit(problem, tmp_path / "run", method="map"))
    np.testing.assert_allclose(found["total"], [0.2, 0.8], atol=0.01)
    np.testing.assert_allclose(found["reach"], [2, 4], rtol=0.03)
    assert found["total_se"].between(1e-6, 0.02).all()


@pytest.mark.parametrize(
    ("target", "at", "weights"),
    [("b", None, (0, 1)), ("sum", None, (1, 1)), ("far", {"t": 5}, (1, 5))],
)
def test_the_forecast_of_a_linear_model_is_exact(run, target, at, weights):
    candidates = pd.DataFrame({"x": [0.5, -1.0, 3.0], "error": [0.1, 0.5, np.nan]})
    found = kohlab.measure_next(run, candidates, target=target, at=at)
    for x, error, ratio in found[["x", "error", "sd_ratio"]].to_numpy():
        after = linear_posterior(np.array([[1, x]]), [0], [[error**2]], (MEAN, COVARIANCE))[1]
        assert ratio == pytest.approx(
            np.sqrt(weights @ after @ weights) / sd_of(*weights), abs=0.03
        )
    assert found.set_index("x")["error"].to_dict() == pytest.approx({0.5: 0.1, -1: 0.5, 3: 0.3})
    assert found["sd_ratio"].is_monotonic_increasing


def test_the_forecast_beside_a_discrepancy_matches_a_refit(tmp_path):
    priors = {"discrepancy_sd": {"fixed": 0.5}, "discrepancy_length": {"x": {"fixed": 0.4}}}
    where, new = pd.DataFrame({"x": [1.6]}), pd.DataFrame({"x": [1.5], "y": 4.0, "e": 0.1})
    before, after = (
        kohlab.fit(line(seen, {"discrepancy": "gp"}, priors=priors), tmp_path / name, min_ess=2500)
        for name, seen in (("before", SEEN), ("after", pd.concat([SEEN, new])))
    )
    ratios = {
        "b": after.parameters.loc["b", "sd"] / before.parameters.loc["b", "sd"],
        "y": (after.predict(where)["sd"] / before.predict(where)["sd"]).item(),
    }
    new.to_csv(tmp_path / "new.csv", index=False)
    for target, ratio in ratios.items():
        text = command(
            "measure", before.folder, tmp_path / "new.csv", "--target", target, "--at", "x=1.6"
        )
        assert pd.read_csv(io.StringIO(text))["sd_ratio"].item() == pytest.approx(ratio, abs=0.05)


def test_averages(tmp_path):
    seen, x, runs, normals, evidences, scores = on_a_line(error=1.0), 3.0, [], [], [], []
    for power in (1, 3):
        runs.append(kohlab.fit(line(seen, formula=f"a + b * x^{power}"), tmp_path / str(power)))
        basis, at = np.c_[np.ones(12), seen.x**power], np.array([1, x**power])
        mean, after = linear_posterior(basis, seen.y, np.eye(12))
        normals.append(stats.norm(at @ mean, np.sqrt(at @ after @ at)))
        evidences.append(
            stats.multivariate_normal(cov=np.eye(12) + 4 * basis @ basis.T).pdf(seen.y)
        )
        scores.append(np.exp(runs[-1].table("predictions")["log_score"].to_numpy()))
    found = kohlab.average(runs, pd.DataFrame({"x": [x]}), by="evidence")
    np.testing.assert_allclose(found.weights, np.array(evidences) / sum(evidences), atol=0.03)
    for key, level in (("q05", 0.05), ("q50", 0.5), ("q95", 0.95)):
        below = found.weights @ [normal.cdf(found.predictions[key].item()) for normal in normals]
        assert below == pytest.approx(level, abs=0.03)
    shares = np.linspace(0, 1, 1001)
    best = shares[np.log(np.c_[shares, 1 - shares] @ scores).sum(1).argmax()]
    assert kohlab.average(runs, seen).weights.iloc[0] == pytest.approx(best, abs=0.005)
    seen.to_csv(tmp_path / "at.csv", index=False)
    assert (
        len(command("average", *(own.folder for own in runs), tmp_path / "at.csv").splitlines())
        == 13
    )
    assert kohlab.figure("average", runs, by="evidence").export("svg")


def test_a_prediction_is_blank_where_the_model_has_no_value(tmp_path):
    run = kohlab.fit(line(SEEN, formula="a + b * x + 0 * sqrt(b - x + 1)"), tmp_path / "run")
    b = run.table("draws")["b"]
    found = run.predict(pd.DataFrame({"x": 1 + b.quantile([0.01, 0.5]).to_numpy()}))
    assert found["q50"].isna().tolist() == [False, True]
    assert "no value" in found["warning"][1]
