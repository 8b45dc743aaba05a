"""`kohlab.Model`, against the closed form of a straight line."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kohlab
from kohlab.inference.backend import tf
from kohlab.runs.provenance import what_was_run
from problems import aligned

X = np.linspace(0, 1, 6)
Y = 1 + 2 * X + 0.1 * np.cos(9 * X)
COVARIANCE = 0.01 * (np.eye(6) + 0.5)


def line(**settings):
    observable = {
        "observations": pd.DataFrame({"x": X, "y": Y, "e": 0.1}),
        "inputs": ["x"],
        "output": "y",
        "error": "e",
        "formula": "a + b * x",
        "extra_noise": False,
    }
    prior = {"prior": "normal", "mean": 1, "sd": 3}
    return {"parameters": {"a": prior, "b": prior}, "observables": {"y": observable | settings}}


@pytest.fixture(scope="module")
def model():
    return kohlab.Model(line(), discrepancy="none")


def test_the_density_is_prior_times_likelihood(model):
    u = np.random.default_rng(0).normal(0, 0.2, (2, 3, 2))
    values = model.values(u)
    assert (model.names, model.dimension) == (["a", "b"], 2)
    np.testing.assert_allclose(values["b"], 1 + 3 * u[..., 1])
    curves = values["a"][..., None] + values["b"][..., None] * X
    exact = stats.norm.logpdf(u).sum(-1) + stats.norm.logpdf(Y, curves, 0.1).sum(-1)
    assert np.ptp(model.log_density(u) - exact) < 1e-9


@pytest.mark.parametrize("shape", [(2,), (3, 2), (2, 3, 2)])
def test_tensorflow_gets_the_same_density_and_its_gradient(model, shape):
    u, step = np.random.default_rng(0).normal(0, 0.2, shape), np.array([1e-6, 0])
    with tf.GradientTape() as tape:
        tape.watch(tensor := tf.constant(u))
        value = tf.function(model.target_log_prob_fn, autograph=False)(tensor)
    np.testing.assert_allclose(value, model.log_density(u))
    slope = (model.log_density(u + step) - model.log_density(u - step)) / 2e-6
    np.testing.assert_allclose(tape.gradient(value, tensor)[..., 0], slope, rtol=1e-5)


def test_a_fit_in_memory_has_the_draws_of_a_run(tmp_path):
    problem = aligned(12, 5)
    outcome, run = kohlab.Model(problem).fit(), kohlab.fit(problem, tmp_path / "run")
    assert outcome.converged
    np.testing.assert_array_equal(outcome.draws["a"], run.posterior()["posterior/a"])


@pytest.mark.parametrize(
    ("settings", "covariance"),
    [
        ({}, 0.01 * np.eye(6)),
        ({"noise": "student_t", "noise_dof": 10}, 0.0125 * np.eye(6)),
        ({"error": None, "covariance": pd.DataFrame(COVARIANCE)}, COVARIANCE),
    ],
)
def test_simulated_data_have_the_noise_of_the_model(settings, covariance):
    model = kohlab.Model(line(**settings), discrepancy="none")
    data = np.array([model.simulate([0, 1], seed=seed)["y"]["y"] for seed in range(600)])
    np.testing.assert_allclose(data.mean(0), 1 + 4 * X, atol=0.02)
    np.testing.assert_allclose(np.cov(data.T), covariance, atol=0.003)


def test_simulated_data_have_the_discrepancy():
    model = kohlab.Model(line())
    u = np.zeros(model.dimension)
    data = np.array([model.simulate(u, seed=seed)["y"]["y"] for seed in range(600)])
    expected = np.hypot(model.values(u)["y.discrepancy_sd"], 0.1)
    np.testing.assert_allclose(data.std(0), expected, rtol=0.12)


def test_what_is_impossible_or_misshapen_is_refused():
    model = kohlab.Model(line() | {"constraints": ["a < b"]}, discrepancy="none")
    assert model.log_density([1.0, 0.0]) == -np.inf
    with pytest.raises(kohlab.InputError, match="not zero"):
        model.simulate([1.0, 0.0])
    with pytest.raises(kohlab.InputError, match="2 unknowns: a and b"):
        model.log_density(np.zeros((2, 3)))
    with pytest.raises(kohlab.InputError, match="no posterior"):
        kohlab.Model(line(), method="chi2")


def test_the_sentence_admits_a_divergence_check_without_power():
    few, many = (
        what_was_run("mcmc", {"nuts_transitions": count, "divergences": 0, "draws": 5000}, "")
        for count in (32, 1200)
    )
    assert "32 NUTS transitions" in few and "too few" in few
    assert "1,200 NUTS transitions" in many and "too few" not in many
