"""Aliases, many modes and narrow valleys: fresh draws of the benchmark's kinds."""

import json
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.hard.__main__ import measure
from benchmarks.hard.problems import CERTIFIED, hard, nist

import kohlab
from kohlab.inference import exploration


@pytest.fixture
def fitted(tmp_path):
    return lambda problem, **settings: kohlab.fit(problem, tmp_path / "run", **settings).summary()


@pytest.mark.parametrize(
    ("method", "draw"), [("mcmc", None), ("vi", 11), ("chi2", 12), ("map", 13)]
)
def test_the_true_period_among_its_aliases(cases, fitted, method, draw):
    problem, truth = cases / "period_alias", 0.801546
    if draw:
        problem, truth = (own := hard("period-30", draw)).problem, own.truth[1]
    summary = fitted(problem, method=method)
    found = summary["parameters"]["P"]
    assert abs(found["mean"] - truth) < 3 * found["sd"] < 0.01
    assert summary["diagnostics"]["search_saturated"]


def test_a_search_that_has_not_saturated_says_so(fitted, monkeypatch):
    monkeypatch.setattr(exploration, "_MOST_WORK", 0.05)
    own = hard("period-long", 11)
    noise = replace(own, y=np.random.default_rng(0).normal(0, 1, len(own.x)), defaults=False)
    summary = fitted(noise.problem, method="map")
    assert "still finding new solutions" in " ".join(summary["verdict"]["reasons"])
    assert summary["diagnostics"]["log_evidence"] is None
    assert "evidence is withheld" in " ".join(summary["notes"])


def test_sixty_four_equal_modes(cases, fitted):
    summary = fitted(cases / "many_modes")
    assert summary["diagnostics"]["modes"] >= 62 and summary["status"] == "converged"
    for name, exact in json.loads((cases / "many_modes" / "expected.json").read_text()).items():
        found = summary["parameters"][name]
        assert abs(found["mean"]) < 0.15 and found["sd"] == pytest.approx(exact["sd"], rel=0.03)


def test_chi2_finds_the_certified_minimum_of_enso(fitted):
    own = nist("ENSO")
    own.boxes |= dict.fromkeys(("b4", "b7"), (2.0, 100.0))
    assert fitted(own.problem, method="chi2")["diagnostics"]["chi2"] == pytest.approx(159, abs=1e-3)


@pytest.mark.parametrize("name", ["Hahn1", "DanWood", "Bennett5"])
def test_map_has_the_certified_errors(fitted, name):
    summary = fitted(nist(name).problem, method="map")
    sds = [own["sd"] for own in summary["parameters"].values()]
    np.testing.assert_allclose(sds, CERTIFIED[name]["sds"], rtol=0.1)
    assert "too small" not in str(summary["verdict"])


@pytest.mark.parametrize(("name", "method"), [("line-1e-6", "vi"), ("rosenbrock", "mcmc")])
def test_a_part_of_the_benchmark(name, method):
    found = measure(name, method, seed=3)
    assert found["right"] and found["converged"]
