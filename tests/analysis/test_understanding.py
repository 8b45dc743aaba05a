import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import kohlab
from classical.problems import noisy_line, observable, problem, uniform
from kohlab.analysis import draws
from kohlab.analysis.curves import along
from kohlab.analysis.prior_check import prior_predictive
from kohlab.analysis.reopen import reopen
from kohlab.analysis.sensitivity import sobol_indices
from kohlab.analysis.what_if import WhatIf
from kohlab.data.load import load_data
from kohlab.model.joint import joint_at
from kohlab.problem.file import as_problem
from kohlab_examples.ball_drop.make import simulator

X, Y = noisy_line()
DESIGN = np.vander(X, 2, increasing=True)
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN / 0.01 + np.diag([1, 1 / 9]))
MEAN = COVARIANCE @ (DESIGN.T @ Y / 0.01 + [1, 1 / 9])
SDS = np.sqrt(np.diag(COVARIANCE))


def with_draws(monkeypatch, **chains):
    monkeypatch.setattr(draws, "parameter_draws", lambda _, **__: chains)
    monkeypatch.setattr(draws, "saved_draws", lambda _: (chains, None))
    monkeypatch.setattr(draws, "result_of", lambda _: {"method": "mcmc", "parameters": chains})


def test_correlations_and_narrowing_match_the_closed_form(line_run):
    assert_allclose(draws.correlations(line_run), COVARIANCE / np.outer(SDS, SDS), atol=0.02)
    table = draws.narrowing(line_run)
    assert_allclose(table["sd_ratio"], SDS / [1, 3], rtol=0.04)
    assert_allclose(table["shift"], (MEAN - 1) / [1, 3], atol=0.01)


def test_rank_histograms_show_a_chain_apart(monkeypatch, line_run):
    with pytest.raises(kohlab.InputError, match="only MCMC"):
        draws.rank_histograms(line_run)
    with_draws(monkeypatch, a=np.array([[0.0, 2, 4, 1], [3, 5, 6, 7]]))
    table = draws.rank_histograms(None, bins=2)
    assert table["count"].tolist() == [3, 1, 1, 3]
    assert set(table["expected"]) == {2}


def test_the_mode_is_on_the_higher_peak(monkeypatch):
    rng = np.random.default_rng(0)
    peaks = rng.choice([-1.0, 1.0], (4, 500), p=[0.4, 0.6]) + rng.normal(0, 0.05, (4, 500))
    with_draws(monkeypatch, a=peaks, b=rng.normal(1e6, 1, (4, 500)))
    found = draws.mode(None)
    assert found["a"] == pytest.approx(1, abs=0.05)
    assert found["b"] == pytest.approx(1e6, abs=0.4)


def test_a_curve_has_the_closed_form_band(line_run):
    curve = along(line_run, "x", span=(-1, 2), points=7).query("part == 'process'")
    design = np.vander(np.linspace(-1, 2, 7), 2, increasing=True)
    assert_allclose(curve["mean"], design @ MEAN, atol=0.02)
    assert_allclose(curve["sd"], np.sqrt(np.vecdot(design @ COVARIANCE, design)), rtol=0.08)
    with pytest.raises(kohlab.InputError, match='no input "t"'):
        along(line_run, "t")


def test_the_parts_of_a_curve_add_up(ball_run):
    means = along(ball_run, "time", points=9).pivot(index="time", columns="part", values="mean")
    assert_allclose(means["simulator"] + means["discrepancy"], means["process"])
    assert means["discrepancy"].abs().max() > 0.05


def test_other_inputs_are_held_and_names_are_listed(make_run):
    table = pd.DataFrame({"x": X, "z": X[::-1] ** 2, "shot": ["one", "two"] * 10, "y": Y})
    given = observable("b*x + z", X, Y, observations=table, inputs=["x", "z", "shot"])
    run = make_run(problem({"b": uniform(0, 5)}, given), method="chi2")
    slope = run.summary()["parameters"]["b"]["mean"]
    curve = along(run, "x", at={"z": 4}, points=5)
    assert_allclose(curve["mean"], slope * curve["x"] + 4)
    assert along(run, "shot")["shot"].tolist() == ["one", "two"] * 2


def test_what_if_follows_the_simulator(ball_run, line_run):
    what_if = WhatIf(ball_run)
    times = ball_run.dataset.observables["height"].observations.inputs["time"]
    assert_allclose(what_if({"g": 11})["simulator"], simulator(times, 11), atol=5e-3)
    assert what_if.ranges == {"g": (7, 12)}
    assert_allclose(WhatIf(line_run)()["simulator"], DESIGN @ MEAN, atol=1e-3)
    with pytest.raises(kohlab.InputError, match="no free parameter"):
        what_if({"h": 1})


def test_joint_draws_keep_the_correlations(line_run):
    x = np.array([-1, 0.5, 3])
    curves = line_run.predict_draws(pd.DataFrame({"x": x}), draws=2000).set_index("x")
    design = np.vander(x, 2, increasing=True)
    assert_allclose(np.cov(curves), design @ COVARIANCE @ design.T, rtol=0.15, atol=3e-4)
    with pytest.raises(kohlab.InputError, match="at most 2,000 points"):
        line_run.predict_draws(pd.DataFrame({"x": np.arange(2001)}))
    with pytest.raises(kohlab.InputError, match="number of draws"):
        line_run.predict_draws(pd.DataFrame({"x": x}), draws=0)


@pytest.mark.parametrize("part", ["process", "simulator", "discrepancy"])
def test_joint_draws_have_the_predicted_margins(ball_run, part):
    inputs = pd.DataFrame({"time": [0.3, 0.3, 0.9]})
    curves = ball_run.predict_draws(inputs, draws=1500, part=part).set_index("time").to_numpy()
    predicted = ball_run.predict(inputs, part=part)
    assert (np.abs(curves.mean(1) - predicted["mean"]) < 0.12 * predicted["sd"]).all()
    assert_allclose(curves.std(1), predicted["sd"], rtol=0.12)
    assert np.corrcoef(curves)[0, 1] > 0.99


def test_the_joint_covariance_is_that_of_kriging(make_run, line):
    run = make_run(line, discrepancy="gp")
    likelihood, new = reopen(run).likelihoods["y0"], np.array([0.33, 0.4, 1.5])
    length, sd, width = 0.3, 0.7, Y.std()
    mean, covariance = joint_at(likelihood, pd.DataFrame({"x": new}))(
        np.array([1.0, 1.0]), np.array([length, sd])
    )
    z = np.sqrt(5) * np.abs(np.subtract.outer(*[np.r_[X, new]] * 2)) / length
    prior = (sd * width) ** 2 * (1 + z + z**2 / 3) * np.exp(-z)
    gain = prior[20:, :20] @ np.linalg.inv(prior[:20, :20] + 0.01 * np.eye(20))
    assert_allclose(Y.mean() + width * mean, 1 + new + gain @ (Y - 1 - X), rtol=1e-6)
    assert_allclose(width**2 * covariance, prior[20:, 20:] - gain @ prior[:20, 20:], atol=1e-8)


def test_sobol_indices_of_the_ishigami_function(make_run):
    angles = dict.fromkeys("abc", uniform(-np.pi, np.pi))
    given = observable("x*(sin(a) + 7*sin(b)^2 + 0.1*c^4*sin(a))", X, Y, 1.0)
    table = sobol_indices(make_run(problem(angles, given), discrepancy="none"))
    assert_allclose(table["first_order"], [0.3139, 0.4424, 0], atol=0.02)
    assert_allclose(table["total"], [0.5576, 0.4424, 0.2437], atol=0.02)


def test_sobol_indices_weigh_points_by_variance_and_group_tied_parameters(make_run, line_run):
    share = 20 / (20 + 9 * X @ X)
    assert_allclose(sobol_indices(line_run)["total"], [share, 1 - share], atol=0.01)
    cube = dict.fromkeys("abc", uniform(0, 1))
    tied = problem(cube, observable("b - a + c", X, Y, 1.0), constraints=["a < b"])
    table = sobol_indices(make_run(tied, discrepancy="none"))
    assert table["parameter"].tolist() == ["a, b", "c"]
    assert_allclose(table["total"], [0.4, 0.6], atol=0.04)  # variances 1/18 and 1/12


def test_the_prior_predictive_of_a_line(line):
    table = prior_predictive(load_data(as_problem(line)))
    exact = stats.norm(1 + X, np.sqrt(1 + 9 * X**2 + 0.01))
    assert_allclose(table["pit"], exact.cdf(Y), atol=0.02)
    assert_allclose(table["measurement_q95"], exact.ppf(0.95), rtol=0.05)


def test_the_prior_predictive_has_the_discrepancy_and_shows_a_conflict():
    narrow = {"prior": "log_normal", "log_mean": np.log(2), "log_sd": 1e-6}
    given = observable("a", X, Y, 0.1, extra_noise=False, hyperpriors={"discrepancy_sd": narrow})
    table = prior_predictive(load_data(as_problem(problem({"a": uniform(20, 20.001)}, given))))
    width = (table["measurement_q95"] - table["measurement_q05"]).mean()
    assert width == pytest.approx(3.29 * np.hypot(2 * Y.std(), 0.1), rel=0.05)
    assert table["pit"].max() < 1e-6
