"""The evidence, the ELBO and leave-one-out, against closed forms and quadrature."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import kohlab
from kohlab.analysis.comparison import loo_ranking
from kohlab.analysis.reopen import reopen
from problems import UNIT, aligned, scattered, values_at
from twin import Twin

X = np.linspace(0, 1, 8)
Y = 3 + 2 * X + np.random.default_rng(0).normal(0, 0.1, 8)


@pytest.fixture
def fit(tmp_path_factory):
    return lambda problem, method="map", **settings: kohlab.fit(
        problem, tmp_path_factory.mktemp("evidence") / "run", method=method, **settings
    )


def line(sd=5.0, formula="a + b * x", names="ab", **settings):
    seen = pd.DataFrame({"x": X, "y": Y, "e": 0.1})
    own = {"observations": seen, "inputs": ["x"], "output": "y", "error": "e", "formula": formula}
    return {
        "parameters": {name: {"prior": "normal", "mean": 0, "sd": sd} for name in names},
        "observables": {"y": own | {"extra_noise": False} | settings},
        "fit": {"discrepancy": "none"},
    }


def evidence_of(run):
    figures = run.summary()["diagnostics"]
    assert figures["log_evidence_se"] < 0.06
    return figures["log_evidence"]


def exact_evidence(sd=5.0, powers=2):
    design = np.vander(X, powers)
    return stats.multivariate_normal(cov=sd**2 * design @ design.T + 0.01 * np.eye(8)).logpdf(Y)


@pytest.mark.parametrize("method", ["mcmc", "hmc", "vi", "map"])
def test_an_overfitted_polynomial(cases, fit, method):
    expected = json.loads((cases / "overfit" / "expected.json").read_text())["figures"]
    summary = (run := fit(cases / "overfit", method)).summary()
    assert evidence_of(run) == pytest.approx(expected["log_evidence"], abs=0.1)
    assert summary["observables"]["y"]["loo_rmse"] == pytest.approx(expected["loo_rmse"], rel=0.1)
    assert summary["diagnostics"]["elpd_loo"] == pytest.approx(expected["elpd_loo"], abs=0.5)
    assert summary["diagnostics"]["loo_unreliable"] == 0


def test_chi2_leaves_out_as_refits_do(fit):
    formula, design = "a + b*x + c*x^2 + d*x^3 + f*x^4", np.vander(X, 5)
    table = fit(line(50, formula, "abcdf"), "chi2").table("predictions")
    for point, row in table.iterrows():
        rest = np.delete(design, point, 0)
        slopes = design[point] @ np.linalg.pinv(rest)
        mean, sd = slopes @ np.delete(Y, point), 0.1 * np.linalg.norm(slopes)
        assert (row["mean"], row["sd"]) == pytest.approx((mean, sd), rel=1e-3)
        score = stats.norm(mean, np.hypot(sd, 0.1)).logpdf(Y[point])
        assert row["log_score"] == pytest.approx(score, abs=0.01)


def test_a_constraint_renormalises_the_prior(fit):
    """The posterior lies wholly in the quarter of the prior that is left."""
    problem = line() | {"constraints": ["a > 0", "b > 0"]}
    assert evidence_of(fit(problem)) == pytest.approx(exact_evidence() + np.log(4), abs=0.1)


def test_under_log10_it_is_a_density_of_the_values(fit):
    problem = line(1.0, "10^(a + b * x)", transform="log10")
    design, errors = np.vander(X, 2), 0.1 / (Y * np.log(10))
    expected = stats.multivariate_normal(cov=design @ design.T + np.diag(errors**2))
    expected = expected.logpdf(np.log10(Y)) - np.log(Y * np.log(10)).sum()
    assert evidence_of(fit(problem)) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("scheme", ["modular", "integrated"])
def test_it_is_given_the_simulations(fit, scheme):
    """By the twin, over a Sobol sequence in the unknowns, whose priors are kept narrow for that."""
    narrow = {"prior": "log_normal", "log_mean": 0, "log_sd": 0.15}
    priors = {"emulator_length": narrow, "emulator_sd": narrow}
    problem = scattered(4, 12, fit={"discrepancy": "none"}, hyperpriors=priors, extra_noise=False)
    problem["observables"]["y"]["observations"]["e"] = 0.15
    posterior = reopen(run := fit(problem, scheme=scheme))
    cube = stats.qmc.Sobol(len(posterior.unknowns), rng=0).random(1024)
    twins = [Twin(posterior.dataset, "y", values_at(posterior, u)) for u in special.ndtri(cube)]
    joint, alone = np.transpose([(twin.log_joint(), twin.log_simulations()) for twin in twins])
    expected = special.logsumexp(joint) - special.logsumexp(alone) - 4 * np.log(twins[0].spread)
    assert evidence_of(run) == pytest.approx(expected, abs=0.1)


def test_a_campaigns_evidence_is_without_the_anchor(fit):
    problem = aligned(10, 5, fit={"discrepancy": "none"}, extra_noise=False)
    problem["observables"]["y"]["observations"]["e"] = 0.05
    problem["parameters"]["b"] = UNIT
    posterior = reopen(run := fit(problem))
    scores = special.ndtri(stats.qmc.Sobol(3, rng=0).random(2**16))
    values = posterior.target().values(scores) - stats.norm.logpdf(scores).sum(1)
    expected = special.logsumexp(values, b=2.0**-16) - 6 * np.log(
        posterior.sources["y"].scale.width
    )
    assert evidence_of(run) == pytest.approx(expected, abs=0.1)


def test_the_elbo_climbs_from_the_prior_to_the_evidence(fit):
    history = (run := fit(line(), "vi")).table("history").dropna(subset="elbo")
    misses = (Y**2 + 25 * (1 + X**2)).sum() / 0.01
    assert history["elbo"].iloc[0] == pytest.approx(-misses / 2, rel=0.3)
    assert history["elbo"].iloc[-1] == pytest.approx(exact_evidence(), abs=0.05)
    assert run.summary()["diagnostics"]["elbo"] == pytest.approx(exact_evidence(), abs=0.05)
    assert history["seconds"].is_monotonic_increasing


def test_bayes_factors_say_what_they_hang_on(fit):
    runs = [fit(line()), fit(line(50)), fit(line(5, "a + b*x + c*x^2", "abc")), fit(line(), "chi2")]
    table = loo_ranking(runs).set_index("run").sort_index()
    expected = np.array([exact_evidence(), exact_evidence(50), exact_evidence(5, 3), np.nan])
    np.testing.assert_allclose(table["log_bayes_factor"], expected - expected[0], atol=0.15)
    assert list(table["hangs_on"]) == ["", "a, b", "c", ""]


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_arviz_takes_the_draws(fit):
    import arviz as az
    import matplotlib.pyplot as plt

    tree = (run := fit(line(), "hmc")).posterior()
    found = az.loo(tree).elpd
    assert found == pytest.approx(run.summary()["diagnostics"]["elpd_loo"], abs=0.3)
    drawn = tree["posterior_predictive"]["y"].mean(["chain", "draw"])
    np.testing.assert_allclose(drawn, np.polyval(np.polyfit(X, Y, 1), X), atol=0.02)
    for plot in (az.plot_ppc_dist, az.plot_energy):
        assert plot(tree, backend="matplotlib").viz["figure"].item().axes[0].lines
    plt.close("all")
