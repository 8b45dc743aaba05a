"""Limits, correlated errors and asymmetric errors, against closed forms and quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kohlab
from kohlab.publish.tables import table
from problems import (
    NORMAL,
    aligned,
    assert_moments,
    line,
    linear_posterior,
    on_a_line,
    on_grid,
    posterior_of,
    some_scores,
)


def test_upper_limits(cases, tmp_path):
    run = kohlab.fit(cases / "upper_limits" / "problem.toml", tmp_path / "run", min_ess=1500)
    assert_moments(run, ["rate"], 0.911483, 0.168551)
    arrows = [layer for layer in run.figure("bands").drawing.panels[0] if "Label" in layer.vdims]
    assert sum(map(len, arrows)) == run.table("predictions")["limit"].sum() > 0


def test_limits_beside_correlations_have_their_orthant_probability(tmp_path):
    x, errors = np.arange(4.0), {"column": "s", "length": {"x": 2}}
    seen = pd.DataFrame({"x": x, "y": ["1.0", "<0.4", ">0.6", "1.5"], "e": 0.3, "s": 0.6})
    problem = line(seen, error=["e", errors])
    problem["parameters"]["b"] = {"fixed": 0}
    run = kohlab.fit(problem, tmp_path / "run")
    covariance = run.dataset.observables["y"].observations.covariance
    known, hidden = [0, 3], [1, 2]
    gain = covariance[np.ix_(hidden, known)] @ np.linalg.inv(covariance[np.ix_(known, known)])
    rest = covariance[np.ix_(hidden, hidden)] - gain @ covariance[np.ix_(known, hidden)]

    def log_density(grid):
        misses, flip = np.array([1.0, 1.5]) - grid[:, None], np.array([1, -1])
        room = (np.array([0.4, 0.6]) - grid[:, None] - misses @ gain.T) * flip
        orthant = stats.multivariate_normal(cov=rest * np.outer(flip, flip)).cdf(room)
        measured = stats.multivariate_normal(cov=covariance[np.ix_(known, known)]).logpdf(misses)
        return measured + np.log(orthant + 1e-300) + stats.norm.logpdf(grid, 0, 2)

    assert_moments(run, ["a"], *on_grid(log_density, np.linspace(-2, 4, 150)))


def test_a_limit_far_away_says_nothing_beside_a_discrepancy(tmp_path):
    seen, fit = on_a_line(), {"discrepancy": "gp"}
    priors = {"discrepancy_length": {"x": {"fixed": 0.5}}}
    plain = kohlab.fit(line(seen, fit, priors=priors), tmp_path / "plain", min_ess=3000).parameters
    more = pd.concat([seen.astype({"y": str}), pd.DataFrame({"x": [0.55], "y": "<900", "e": 0.3})])
    run = kohlab.fit(line(more, fit, priors=priors), tmp_path / "limit")
    assert_moments(run, "ab", plain["mean"], plain["sd"])


def test_a_classical_method_refuses_a_limit_by_its_row(cases):
    with pytest.raises(kohlab.InputError, match=r"observations\.csv.*row.*needs a Bayesian"):
        kohlab.fit(cases / "upper_limits" / "problem.toml", method="chi2")


@pytest.mark.parametrize("method", ["mcmc", "chi2"])
def test_an_error_that_is_fully_correlated(method, tmp_path):
    seen = on_a_line().assign(s=lambda t: 0.4 * (t.x - 0.2))
    problem = line(seen, {"method": method}, error=["e", {"column": "s", "correlation": "full"}])
    basis, prior = np.c_[np.ones(12), seen.x], (np.zeros(2), 1e9 * np.eye(2))
    covariance = 0.09 * np.eye(12) + np.outer(seen.s, seen.s)
    mean, after = linear_posterior(basis, seen.y, covariance, prior if method == "chi2" else None)
    run = kohlab.fit(problem, tmp_path / "run")
    assert_moments(run, "ab", mean, np.sqrt(np.diag(after)))
    misses = basis @ mean - seen.y
    (chi2,) = table("data_sets", run).frame["chi2"]
    assert chi2 == pytest.approx(misses @ np.linalg.solve(covariance, misses), abs=0.1)


def test_a_source_that_two_observables_share(tmp_path):
    first, second = on_a_line().assign(s=0.5), on_a_line(8, 1).assign(s=-0.3)
    error = ["e", {"column": "s", "correlation": "full", "source": "luminosity"}]
    problem = line(first, error=error)
    problem["observables"]["z"] = line(second, error=error)["observables"]["y"]
    both = pd.concat([first, second])
    covariance = 0.09 * np.eye(20) + np.outer(both.s, both.s)
    mean, after = linear_posterior(np.c_[np.ones(20), both.x], both.y, covariance)
    assert_moments(kohlab.fit(problem, tmp_path / "run"), "ab", mean, np.sqrt(np.diag(after)))


def test_an_asymmetric_error_keeps_its_sides(tmp_path):
    seen = pd.DataFrame({"x": [0.0], "y": 2.0, "down": 0.1, "up": 0.9})
    problem = line(seen, error={"low": "down", "high": "up"}, formula="a", inputs=[])
    problem["parameters"] = {"a": {"prior": "uniform", "low": -5, "high": 9}}
    run = kohlab.fit(problem, tmp_path / "run", min_ess=3000)

    def log_density(a):
        return -0.5 * ((a - 2) / np.where(a > 2, 0.9, 0.1)) ** 2

    assert_moments(run, "a", *on_grid(log_density, np.linspace(-5, 9, 5000)))
    assert run.parameters.loc["a", "q05"] > 1.85


def test_asymmetric_errors_beside_a_correlated_one(tmp_path):
    y = 5 - np.random.default_rng(0).exponential(0.6, 30)
    seen = pd.DataFrame({"y": y, "down": 0.15, "up": 1.0, "s": 0.2})
    error = [{"low": "down", "high": "up"}, {"column": "s", "correlation": "full"}]
    run = kohlab.fit(line(seen, error=error, formula="a + 0 * b", inputs=[]), tmp_path / "run")

    def log_density(a, pull):
        misses = (a + 0.2 * pull)[..., None] - y
        pulls = misses / np.where(misses > 0, 1.0, 0.15)
        return -0.5 * ((pulls**2).sum(-1) + pull**2 + a**2 / 4)

    means, sds = on_grid(log_density, np.linspace(3, 6.5, 400), np.linspace(-5, 5, 200))
    assert_moments(run, "a", means[0], sds[0])


def _with_everything(kind):
    problem = aligned(fit={"scheme": "integrated" if kind == "integrated" else "modular"})
    own = problem["observables"]["y"]
    seen = own["observations"].assign(shot=[*"ppqqrrp"], s=0.05, up=0.09, down=0.02).fillna(0.05)
    if kind == "limits":
        seen["y"] = [
            f"{sign}{y}" for sign, y in zip(["", "<", "", ">", "<", "", ""], seen.y, strict=True)
        ]
        own["error"] = ["e", {"column": "s", "correlation": "full", "source": "beam"}]
    elif kind == "asymmetric":
        own["error"] = ["e", {"low": "down", "high": "up"}]
    else:
        own |= {
            "response": "n * simulator + c * x",
            "transform": "log10" if kind == "log10" else "none",
        }
        problem["parameters"] |= {
            "n": NORMAL | {"mean": 1, "sd": 0.1, "per": "shot"},
            "c": NORMAL | {"sd": 0.1},
        }
        problem["parameters"]["a"] |= {"per": "shot", "pooled": True}
    own["observations"] = seen
    return problem


@pytest.mark.parametrize("kind", ["limits", "asymmetric", "response", "log10", "integrated"])
def test_gradients_match_finite_differences(kind):
    posterior = posterior_of(_with_everything(kind))
    scores = some_scores(posterior, 2)
    steps = 1e-5 * np.eye(scores.shape[1])
    up, down = (
        np.array([posterior.log_density(scores + sign * step, False)[0] for step in steps])
        for sign in (1, -1)
    )
    found = posterior.log_density(scores, True)[1]
    np.testing.assert_allclose(found, (up - down).T / 2e-5, rtol=2e-3, atol=2e-3)
