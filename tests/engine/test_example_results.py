"""What the bundled examples are there to show."""

import pandas as pd
import pytest

import kohlab


def test_beta_decay_predicts_the_test_nuclei(tmp_path):
    summary = kohlab.fit("beta-decay", tmp_path / "run").summary()
    figures = summary["observables"]["half_life"]
    assert summary["status"] == "converged" and "chematic" in summary["caveat"]
    assert figures["test_rmse"] <= 0.65 and 0.83 <= figures["test_coverage_90"] <= 0.97


def test_the_liquid_drops_discrepancy_shows_the_shell_closures(tmp_path):
    run, plain = (kohlab.fit("liquid-drop", tmp_path / m, method=m) for m in ("vi", "chi2"))
    rmse, least_squares = (
        r.summary()["observables"]["binding_energy"]["test_rmse"] for r in (run, plain)
    )
    assert rmse < least_squares / 3
    # Along a chain of isotopes or isotones, δ has a ridge at the magic number.
    for protons, neutrons, across in [
        (56, 82, "N"),
        (84, 126, "N"),
        (40, 50, "N"),
        (50, 70, "Z"),
        (82, 120, "Z"),
    ]:
        chain = pd.DataFrame({"Z": [protons] * 3, "N": [neutrons] * 3})
        chain[across] += [-4, 0, 4]
        before, at, after = run.predict(chain, part="discrepancy")["mean"]
        assert at - (before + after) / 2 > 1.5  # MeV


@pytest.mark.parametrize("name", ["falling_ball", "spot_weld"])
def test_published_problems_converge(reference_data, tmp_path, name):
    run = kohlab.fit(reference_data / name / "problem.toml", tmp_path / "run")
    assert run.summary()["status"] == "converged"
