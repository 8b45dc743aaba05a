"""Joint priors, parameters for each data set, and responses."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kohlab
from problems import NORMAL, assert_moments, line, linear_posterior, on_a_line, on_grid


def test_a_covariance(tmp_path):
    seen, prior = on_a_line(4), (np.array([0.5, 1.0]), np.array([[0.04, 0.05], [0.05, 0.09]]))
    joint = {"parameters": ["a", "b"], "mean": prior[0].tolist(), "covariance": prior[1].tolist()}
    problem = line(seen) | {"parameters": {"a": {}, "b": {}}, "joint_prior": joint}
    mean, after = linear_posterior(np.c_[np.ones(4), seen.x], seen.y, 0.09 * np.eye(4), prior)
    assert_moments(kohlab.fit(problem, tmp_path / "run"), "ab", mean, np.sqrt(np.diag(after)))


@pytest.mark.parametrize(
    ("first", "function"),
    [("b + a^2", lambda a, b: b + a**2), ("a^2 + 0.1 * b", lambda a, b: a**2 + 0.1 * b)],
    ids=["curved", "two peaks"],
)
def test_fitting_one_and_then_another_is_fitting_both(first, function, tmp_path):
    def measuring(formula, y, e):
        return line(pd.DataFrame({"y": [y], "e": e}), formula=formula, inputs=[])

    before = kohlab.fit(measuring(first, 1.5, 0.2), tmp_path / "first", min_ess=3000)
    problem = measuring("a + b", 0.3, 1.0) | {
        "joint_prior": {"parameters": ["a", "b"], "draws": before}
    }
    run = kohlab.fit(problem, tmp_path / "second", min_ess=2000)

    def log_density(a, b):
        return -0.5 * (((function(a, b) - 1.5) / 0.2) ** 2 + (a + b - 0.3) ** 2 + (a**2 + b**2) / 4)

    assert_moments(run, "ab", *on_grid(log_density, *[np.linspace(-7, 7, 700)] * 2), within=0.15)
    before.folder.rename(tmp_path / "moved")
    assert kohlab.Run(run.folder).dataset.parameters.keys() == {"a", "b"}


def _shots():
    tables = [on_a_line(4, seed).assign(shot=name) for seed, name in enumerate("pqr")]
    return pd.concat(tables).assign(y=lambda t: t.y + np.repeat([-0.4, 0, 0.5], 4))


def test_a_value_for_each_shot(tmp_path):
    seen = _shots()
    problem = line(seen)
    problem["parameters"]["a"]["per"] = "shot"
    basis = np.c_[pd.get_dummies(seen.shot), seen.x].astype(float)
    mean, after = linear_posterior(basis, seen.y, 0.09 * np.eye(12))
    run = kohlab.fit(problem, tmp_path / "run")
    assert_moments(run, ["a[p]", "a[q]", "a[r]", "b"], mean, np.sqrt(np.diag(after)))
    found = run.predict(pd.DataFrame({"x": [0.0], "shot": "r"}))
    assert found["mean"].item() == pytest.approx(mean[2], abs=0.03)
    with pytest.raises(kohlab.InputError, match="no value for the shot"):
        run.predict(pd.DataFrame({"x": [0.0], "shot": "s"}))


def test_pooled_values(tmp_path):
    seen = _shots()
    problem = line(seen)
    problem["parameters"] |= {"a": NORMAL | {"per": "shot", "pooled": True}, "b": {"fixed": 2}}
    means = (seen.y - 2 * seen.x).groupby(seen.shot).mean().to_numpy()

    def log_density(centre, spread):
        each = stats.norm.logpdf(means, centre[..., None], np.hypot(spread, 0.15)[..., None])
        return each.sum(-1) + stats.norm.logpdf(centre, 0, np.sqrt(4 - spread**2))

    expected = on_grid(log_density, np.linspace(-4, 5, 500), np.linspace(0.002, 1.998, 500))
    assert_moments(kohlab.fit(problem, tmp_path / "run"), ["a", "a.spread"], *expected)


def test_a_response_acts_on_an_emulator(tmp_path):
    seen = on_a_line(8, error=0.1)
    runs = pd.DataFrame({"a": np.linspace(0, 4, 15)}).merge(seen[["x"]], how="cross")
    simulations = runs.assign(y=1 + runs.a * runs.x)
    problem = line(seen, formula=None, simulations=simulations, response="n * simulator + c")
    problem["parameters"] = {
        "a": {"prior": "uniform", "low": 0, "high": 4},
        "n": NORMAL | {"mean": 1, "sd": 0.1},
        "c": {"fixed": -0.1},
    }

    def log_density(a, n):
        misses = n[..., None] * (1 + a[..., None] * seen.x.to_numpy()) - 0.1 - seen.y.to_numpy()
        return -50 * ((misses**2).sum(-1) + (n - 1) ** 2)

    expected = on_grid(log_density, np.linspace(0, 4, 300), np.linspace(0.5, 1.5, 300))
    assert_moments(kohlab.fit(problem, tmp_path / "run"), "an", *expected)


def test_a_response_must_be_linear():
    with pytest.raises(kohlab.InputError, match="linear"):
        kohlab.fit(line(on_a_line(), response="simulator^2"))
