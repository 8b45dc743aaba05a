import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import kohlab
from campaigns import campaign, damped, problem_of
from kohlab.analysis.emulators import check_emulators, choose_emulators
from kohlab.cli import app
from kohlab.closure_test.cases import Cases
from kohlab.closure_test.result import Closure
from kohlab.closure_test.running import carried_on, closure_of_run
from kohlab.data.load import load_data
from kohlab.figures.emulator import errors_by_point, predicted_against_actual
from kohlab.problem.file import as_problem


def line(**settings):
    x = np.linspace(0, 1, 10)
    observable = {"observations": pd.DataFrame({"x": x, "y": 1 + x, "e": 0.1}), "inputs": ["x"]}
    observable |= {"output": "y", "error": "e", "formula": "a + b * x", "extra_noise": False}
    normal = {"prior": "normal", "mean": 1, "sd": 2}
    return {
        "parameters": {"a": normal, "b": normal},
        "observables": {"y": observable | settings},
        "fit": {"discrepancy": "none"},
    }


def cases_of(problem, most=50):
    dataset = load_data(as_problem(problem))
    emulators = {name: choice.emulator for name, choice in choose_emulators(dataset).items()}
    return Cases(dataset, emulators, None, most)


@pytest.mark.parametrize(
    "settings", [{}, {"normalisation_error": 0.2}], ids=["plain", "correlated"]
)
def test_a_line_has_uniform_ranks_and_the_closed_forms_sd(settings):
    problem = line(**settings)
    found = kohlab.closure(problem, 60)
    seen = load_data(as_problem(problem)).observables["y"].observations
    basis = np.column_stack([np.ones(10), seen.inputs.x])
    covariance = 0.01 * np.eye(10) if seen.covariance is None else seen.covariance
    exact = np.linalg.inv(basis.T @ np.linalg.solve(covariance, basis) + np.eye(2) / 4)
    np.testing.assert_allclose(found.parameters["median_sd"], np.sqrt(np.diag(exact)), rtol=0.03)
    assert stats.kstest(found.cases.query("parameter == 'b'")["rank"], "uniform").pvalue > 0.01
    assert found.verdict.level == "good" and found.done == 60


def test_it_passes_a_sound_campaign_and_fails_one_that_ignores_the_emulators_error():
    problem = problem_of(campaign(24), error=1e-5, kernel="matern32", emulator="shared")
    assert kohlab.closure(problem).verdict.level != "bad"
    problem["fit"] |= {"emulator_uncertainty": False, "method": "map"}
    failed = kohlab.closure(problem)
    assert failed.verdict.level == "bad" and failed.done == 24
    assert "hold the truth in only" in failed.verdict.reasons[0]


def test_the_design_point_left_out_informs_nothing_of_its_case():
    runs, fixed = campaign(15), {"kernel": "matern52", "mean": "zero", "emulator": "shared"}
    problem = problem_of(runs, emulator_transform="none", **fixed)
    case = cases_of(problem)(3)
    own = runs.a == case.truth["a"]
    np.testing.assert_allclose(
        case.posterior.likelihoods["y"].observed.output, runs.y[own], atol=0.02
    )
    held = case.posterior.sources["y"]
    assert case.truth["a"] not in held.simulations.design and len(held.simulations.design) == 14
    fresh = type(held)(held.simulations, held.recipe)
    fresh.train(lambda: None)
    inputs, theta = held.simulations.campaign.points, np.array([list(case.truth.values())])
    ours, theirs = (each.at(inputs)(theta, None, False) for each in (held, fresh))
    sd = np.sqrt(np.diag(theirs.covariance[0]))
    assert (np.abs(ours.mean - theirs.mean) < 0.1 * sd).all()
    np.testing.assert_allclose(np.sqrt(np.diag(ours.covariance[0])), sd, rtol=0.1)


def test_a_prior_unlike_the_design_gives_way_to_the_designs_range():
    problem = problem_of(campaign(40))
    problem["parameters"]["a"] = {"prior": "normal", "mean": 1, "sd": 0.05}
    cases = cases_of(problem)
    assert len(cases) == 40 and cases.dataset.parameters["a"].prior == "uniform"
    assert "prior of a" in cases.notes[1]


def test_scattered_simulations_are_tested_by_half_of_them():
    runs = campaign(80).groupby(["a", "b"]).sample(1, random_state=0)
    runs["x"] += np.random.default_rng(0).uniform(-0.1, 0.1, 80)
    problem = problem_of(runs.assign(y=damped(runs.x, runs.a, runs.b)))
    assert len(cases_of(problem)(0).posterior.sources["y"].simulations.output) == 40
    found = kohlab.closure(problem | {"fit": {"discrepancy": "none", "method": "map"}}, 30)
    assert "half of them" in found.notes[1] and found.parameters["coverage_90"].min() > 0.7


def test_measurements_without_errors_take_the_fitted_scatter():
    problem = line(error=None, extra_noise=True)
    seen = problem["observables"]["y"]["observations"]
    seen["y"] += 0.05 * np.resize([1, -1], 10)
    case = cases_of(problem)(0)
    misses = (
        case.posterior.likelihoods["y"].observed.output - case.truth["a"] - case.truth["b"] * seen.x
    )
    assert 0.02 < misses.std() < 0.1


def test_a_page_gets_the_same_cases_in_turns(monkeypatch):
    monkeypatch.setattr("kohlab.closure_test.running._TURN_SECONDS", 0.0)
    dataset, found, turns = load_data(as_problem(line())), None, 0
    while not (found and found.finished):
        found, turns = carried_on(dataset, 70, found), turns + 1
    assert turns > 1
    pd.testing.assert_frame_equal(found.cases, kohlab.closure(line(), 70).cases)


def test_the_command_leaves_nothing_but_the_result_in_its_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run = kohlab.fit(line(), "run", method="chi2")
    before = set(tmp_path.rglob("*"))
    printed = CliRunner().invoke(app, ["closure", "run", "--cases", "7", "--json"])
    assert set(tmp_path.rglob("*")) - before == {run.folder / "results" / "closure.parquet"}
    kept = closure_of_run(run)
    assert json.loads(printed.stdout) == kept.summary() and kept.done == 7
    assert kept.verdict.headline in run.figure("closure").notes
    assert CliRunner().invoke(app, ["closure", "run", "--cases", "0"]).exit_code == 2


@pytest.mark.parametrize(
    ("shift", "width", "level"),
    [(0, 1, "good"), (1, 1, "bad"), (0, 2, "bad"), (0, 1.4, "caution")],
)
def test_the_verdict_on_known_pulls(shift, width, level):
    pulls = shift + width * stats.norm.ppf((np.arange(25) + 0.5) / 25)
    table = {"case": range(25), "parameter": "a", "truth": 0.0, "mean": pulls, "sd": 1.0}
    table = pd.DataFrame(table).assign(pull=pulls, rank=stats.norm.cdf(-pulls), converged=True)
    assert Closure.of(table, 25, []).verdict.level == level


def test_the_emulators_plots_pair_points_and_show_small_ones():
    def steep(x, a, b):
        return damped(x, a, b) * 10 ** (-2 * x)

    problem = problem_of(campaign(10, simulator=steep), simulator=steep, label="name")
    seen = problem["observables"]["y"]["observations"]
    seen["name"], seen["e"] = ["low"] * 6 + ["high"] * 6, 0.01 * seen.y
    dataset = load_data(as_problem(problem))
    check = check_emulators(dataset)[0]
    emulator, reported = errors_by_point(check, dataset.observables["y"].observations, "y")
    assert list(emulator["x"]) == list(reported["x"]) == list(range(1, 13))
    np.testing.assert_allclose(reported["y"], seen.e)
    cloud = predicted_against_actual(check, "y").values()[1]
    assert pd.Series(cloud["x"]).groupby(check["point_number"]).std().min() > 0.9
