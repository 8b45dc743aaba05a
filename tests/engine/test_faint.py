"""Under log10, measurements whose errors are as large as their values, or that are below zero."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import kohlab
from engine.test_log_density import check_gradient
from problems import posterior_of
from twin import kernel

X = np.linspace(0, 6, 60)
Y = np.random.default_rng(0).normal(10 * np.exp(-0.7 * X), 0.8)


def decay(discrepancy="none", rows=slice(None), **settings):
    seen = pd.DataFrame({"x": X, "y": Y, "e": 0.8})[rows]
    own = {"observations": seen, "inputs": ["x"], "output": "y", "error": "e"}
    own |= {"formula": "a * exp(-b * x)", "transform": "log10", "extra_noise": False}
    return {
        "parameters": {
            "a": {"prior": "uniform", "low": 1, "high": 20},
            "b": {"prior": "uniform", "low": 0, "high": 2},
        },
        "observables": {"y": own | settings},
        "fit": {"discrepancy": discrepancy},
    }


@pytest.mark.parametrize("method", ["chi2", "mcmc"])
def test_the_fit_is_that_on_the_linear_scale(tmp_path, method):
    assert (Y < 0).sum() >= 5
    summary = kohlab.fit(decay(), tmp_path / "run", method=method).summary()
    best, covariance = optimize.curve_fit(
        lambda x, a, b: a * np.exp(-b * x), X, Y, sigma=0.8 + 0 * X, absolute_sigma=True
    )
    a, b = grid = np.meshgrid(np.linspace(1, 20, 400), np.linspace(0, 2, 400))
    heights = stats.norm(a[..., None] * np.exp(-b[..., None] * X), 0.8).logpdf(Y).sum(2)
    if method == "mcmc":
        points, weights = np.reshape(grid, (2, -1)), special.softmax(heights.ravel())
        best, covariance = points @ weights, np.cov(points, aweights=weights)
    for own, mean, sd in zip(
        summary["parameters"].values(), best, np.diag(covariance) ** 0.5, strict=True
    ):
        assert abs(own["mean"] - mean) < 0.12 * sd and own["sd"] == pytest.approx(sd, rel=0.05)
    assert summary["verdict"]["level"] == "good" and "linear scale" in summary["notes"][0]
    if method == "mcmc":
        expected = special.logsumexp(heights, b=1 / 399**2)
        assert summary["diagnostics"]["log_evidence"] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("discrepancy", ["none", "gp"])
def test_the_likelihood_beside_scatter_and_a_discrepancy(discrepancy):
    """Against the mean over draws of δ and the scatter."""
    rows, rng = slice(None, None, 4), np.random.default_rng(1)
    posterior = posterior_of(decay(discrepancy, rows, extra_noise=True))
    for scores in rng.normal(
        [0, -0.4, -0.6, 0, -0.3][: len(posterior.unknowns)], 0.15, (4, len(posterior.unknowns))
    ):
        v, x = posterior.named(scores), X[rows, None]
        covariance = v["y.noise_sd"] ** 2 * np.eye(15)
        if discrepancy == "gp":
            covariance += kernel(x, x, v["y.discrepancy_length.x"], v["y.discrepancy_sd"])
        true = (
            v["a"]
            * np.exp(-v["b"] * x.T)
            * 10 ** rng.multivariate_normal(0 * x[:, 0], covariance, 100_000)
        )
        expected = special.logsumexp(stats.norm(true, 0.8).logpdf(Y[rows]).sum(1), b=1e-5)
        found = posterior.target().values(scores[None])[0] - stats.norm.logpdf(scores).sum()
        assert found == pytest.approx(expected, abs=0.25 if discrepancy == "gp" else 0.06)


@pytest.mark.parametrize("seed", range(3, 7))
def test_chi2_with_scatter_where_every_point_is_faint(tmp_path, seed):
    problem = decay(extra_noise=True)
    seen = problem["observables"]["y"]["observations"]
    seen["y"] = np.random.default_rng(seed).normal(3 * np.exp(-0.5 * X), 0.8)
    summary = kohlab.fit(problem, tmp_path / "run", method="chi2").summary()
    best = optimize.curve_fit(lambda x, a, b: a * np.exp(-b * x), X, seen.y)[0]
    for own, mean in zip(summary["parameters"].values(), best, strict=True):
        assert abs(own["mean"] - mean) < 0.3 * own["sd"]
    assert summary["observables"]["y"]["loo_rmse"] < 1.5


def test_a_faint_point_among_bright_neighbours_keeps_its_own_level():
    problem = decay(extra_noise=True)
    seen = problem["observables"]["y"]["observations"]
    seen["y"] = np.where(seen.index == 30, 1.5, 1e4)
    observed = posterior_of(problem).likelihoods["y"].observed
    assert observed.faint.stand_in[30] == pytest.approx(np.log10(1.5), abs=0.15)


@pytest.mark.parametrize("settings", [{}, {"normalisation_error": 0.1}])
@pytest.mark.parametrize("discrepancy", ["none", "gp"])
def test_its_gradient(discrepancy, settings):
    check_gradient(
        posterior_of(decay(discrepancy, slice(None, None, 4), extra_noise=True, **settings))
    )


@pytest.mark.parametrize(
    ("settings", "advice"),
    [({"error": None}, "With an error"), ({"noise": "student_t"}, "normal noise")],
)
def test_what_cannot_be_treated_is_refused(settings, advice):
    with pytest.raises(kohlab.InputError, match=f"no logarithm.*{advice}"):
        posterior_of(decay(**settings))
