"""Very many observations: the grid against the dense covariance, and its choice."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kohlab
from engine.test_log_density import check_gradient
from kohlab.analysis.information import constraint_map
from kohlab.data.types import DENSE
from kohlab.model.gridded import Gridded
from kohlab.model.joint import joint_at
from kohlab.model.posterior import Posterior
from kohlab.model.prediction import fitted_and_new
from kohlab.model.resolution import resolved
from problems import NORMAL, assert_moments, line, on_grid, posterior_of, scattered, some_scores
from twin import kernel


def spectrum(count, wiggles=3, **settings):
    rng = np.random.default_rng(0)
    x, errors = rng.uniform(size=count), rng.uniform(0.2, 0.4, count)
    y = rng.normal(1 + 2 * x + 0.3 * np.sin(wiggles * x), errors)
    seen = pd.DataFrame({"x": x, "y": y, "e": errors, "kind": rng.choice(["p", "q"], count)})
    return line(seen, {"discrepancy": "gp"}, **{"extra_noise": True} | settings)


def curves_of_design_points():
    problem = scattered(640, 90)
    own = problem["observables"]["y"]
    own["simulations"][["a", "b"]] = np.repeat(own["simulations"][["a", "b"]][:18].to_numpy(), 5, 0)
    own["simulations"] = own["simulations"].eval("y = 3 + sin(3 * x * a) + b * w + a * b")
    return problem


PROBLEMS = {
    "a line": lambda: spectrum(620),
    "names and a size": lambda: spectrum(
        620, inputs=["x", "kind"], discrepancy_size="1 + simulator"
    ),
    "an emulator": lambda: scattered(640, 60),
    "an anchored emulator": curves_of_design_points,
    "integrated": lambda: scattered(640, 60, fit={"scheme": "integrated"}),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_grid_gives_what_the_dense_covariance_gives(name):
    problem = PROBLEMS[name]()
    problem["observables"]["y"]["observations"]["e"] = 0.3
    coarse = posterior_of(problem)
    data = coarse.dataset.observables["y"]
    pair = [
        Posterior(
            replace(coarse.dataset, observables={"y": replace(data, resolution=r)}), coarse.sources
        )
        for r in (1, DENSE)
    ]
    assert [isinstance(own.likelihoods["y"], Gridded) for own in pair] == [True, False]
    scores, new, found = some_scores(coarse, 2) / 3, data.observations.inputs.iloc[:4], []
    assert coarse.needs_anchor == ("anchored" in name)
    for posterior in pair:
        posterior.anchor_at(scores)
        own, arguments = (
            posterior.likelihoods["y"],
            posterior.arguments("y", posterior.named(scores)),
        )
        joint = joint_at(own, new)(*(each[0] for each in arguments))
        found.append(
            (posterior.log_density(scores, False)[0], fitted_and_new(own, *arguments, new), joint)
        )
    (density, predicted, joint), (exact, expected, dense) = found
    np.testing.assert_allclose(density, exact, atol=0.1)
    for key, values in vars(expected).items():
        np.testing.assert_allclose(
            getattr(predicted, key), values, atol=0.02 * np.abs(values).max(), err_msg=key
        )
    for ours, theirs in zip(joint, dense, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.01 * np.abs(theirs).max())
    check_gradient(pair[0])


def test_a_fit_matches_quadrature_and_opens_again(tmp_path):
    priors = {"discrepancy_length": {"x": {"fixed": 0.05}}}
    priors["discrepancy_sd"] = {"prior": "uniform", "low": 0, "high": 1}
    problem = spectrum(900, 40, extra_noise=False, priors=priors, formula="a + 2 * x")
    problem["parameters"] = {"a": NORMAL}
    seen, run = problem["observables"]["y"]["observations"], kohlab.fit(problem, tmp_path / "run")
    x, e = seen[["x"]].to_numpy(), seen.e.to_numpy()
    eigenvalues, axes = np.linalg.eigh(kernel(x, x, 0.05, 1.0) / np.outer(e, e))
    y, ones = ((seen.y - 2 * seen.x) / e).to_numpy() @ axes, 1 / e @ axes

    def log_density(a, sd):
        variances = 1 + sd[..., None] ** 2 * eigenvalues
        return -0.5 * (
            ((y - a[..., None] * ones) ** 2 / variances + np.log(variances)).sum(-1) + a**2 / 4
        )

    means, sds = on_grid(log_density, np.linspace(0.3, 1.7, 90), np.linspace(0.05, 0.7, 70))
    assert_moments(run, "a", means[0], sds[0], within=0.1)
    assert run.summary()["diagnostics"]["grid_error"]["y"] < 0.05
    assert 0 < run.dataset.observables["y"].resolution < DENSE
    assert run.predict(seen[:3])["sd"].max() < 0.1 and constraint_map(
        run
    ).sum().item() == pytest.approx(1)


def test_wiggles_between_all_nodes_end_in_the_dense_covariance():
    fine = resolved(posterior_of(spectrum(620, 500)), 0)
    assert fine.dataset.observables["y"].resolution == DENSE


@pytest.mark.parametrize("count", [400, 20_000])
def test_a_faint_ripple_is_found(count):
    """Both tables hold the same 24 sd of it. δ's length must be near 1 / ω."""
    x, error = np.linspace(0, 10, count), 0.05 * np.sqrt(count / 20_000)
    y = np.random.default_rng(0).normal(1 + 0.5 * x + 0.012 * np.sin(20 * x), error)
    seen = pd.DataFrame({"x": x, "y": y, "e": error})
    model = kohlab.Model(line(seen, {"discrepancy": "gp"}, extra_noise=False))
    best = model.values(model.modes[0])
    assert 0.03 < best["y.discrepancy_length.x"] < 0.2
    assert 0.005 < best["y.discrepancy_sd"] < 0.02
