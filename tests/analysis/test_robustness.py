"""The robustness test, against closed forms of a linear model."""

import json

import numpy as np
import pandas as pd
import pytest
from benchmarks.discrepancy import problems
from scipy import stats
from typer.testing import CliRunner

import kohlab
from kohlab.cli import app
from kohlab.errors import InputError
from kohlab.robustness_test.running import carried_on, kept_robustness

X = np.linspace(0.1, 1, 6)
TABLES = {
    name: pd.DataFrame({"x": X, "y": np.random.default_rng(seed).normal(slope * X, 0.1), "e": 0.1})
    for seed, (name, slope) in enumerate({"A": 2.0, "B": 2.0, "C": 2.6}.items())
}
ALL = pd.concat(TABLES, names=["dataset"]).reset_index(level=0).reset_index(drop=True)


def exact(table, prior_sd=0.1):
    precision = table.x @ table.x / 0.01 + prior_sd**-2
    mean = (table.x @ table.y / 0.01 + 2 / prior_sd**2) / precision
    marginal = 0.01 * np.eye(len(table)) + prior_sd**2 * np.outer(table.x, table.x)
    return mean, precision**-0.5, stats.multivariate_normal(2 * table.x, marginal).logpdf(table.y)


@pytest.fixture(scope="module")
def run():
    own = problems.observable(X, X, 0.1, "a * x") | {"observations": TABLES, "extra_noise": False}
    prior = {"prior": "normal", "mean": 2, "sd": 0.1}
    return kohlab.fit({"parameters": {"a": prior}, "observables": {"y": own}}, discrepancy="none")


@pytest.fixture(scope="module")
def found(run):
    return kohlab.robustness(run)


@pytest.mark.parametrize(
    ("label", "expected", "how"),
    [
        ("looser priors", exact(ALL, 0.2), "reweighted"),
        ("tighter priors", exact(ALL, 0.05), None),
        ("without A", exact(ALL[ALL.dataset != "A"]), None),
        ("without C", exact(ALL[ALL.dataset != "C"]), "refitted"),
    ],
)
def test_variations_match_closed_forms(found, label, expected, how):
    row = found.variations.set_index("variation").loc[label]
    mean, sd, evidence = expected
    assert abs(row["mean"] - mean) < 0.2 * sd and row["sd"] == pytest.approx(sd, rel=0.15)
    assert how in (None, row["how"])
    if row["group"] == "prior":
        assert row["log_evidence"] == pytest.approx(evidence, abs=0.15)


def test_another_model_equals_a_fit_of_it(run, found):
    summary = kohlab.fit(run.problem.with_each_observable(extra_noise=True), method="vi").summary()
    row, a = (
        found.variations.set_index("variation").loc["extra scatter"],
        summary["parameters"]["a"],
    )
    assert abs(row["mean"] - a["mean"]) < 0.25 * a["sd"]
    assert row["log_evidence"] == pytest.approx(summary["diagnostics"]["log_evidence"], abs=0.2)


def test_it_names_the_data_set_that_disagrees_and_gives_a_systematic_error(run, found):
    assert found.verdict["level"] == "caution" and "without C" in " ".join(found.verdict["reasons"])
    counted = found.variations[found.counted]
    assert set(counted["group"]) == {"model", "prior"}
    assert found.parameters.loc["a", "systematic"] == counted["shift"].abs().max()
    assert kept_robustness(run).summary() == found.summary()
    assert found.verdict["headline"] in run.figure("robustness").caption


def test_the_command_and_the_page_get_the_same(run, found):
    printed = json.loads(CliRunner().invoke(app, ["robustness", str(run.folder), "--json"]).stdout)
    assert printed == found.summary()
    later = carried_on(run.folder, type(found)(found.variations.iloc[:-1], found.planned))
    assert later.summary() == found.summary()


def test_a_first_look_is_refused(run):
    with pytest.raises(InputError, match="needs a run by MCMC"):
        kohlab.robustness(kohlab.fit(run.problem, method="map"))
