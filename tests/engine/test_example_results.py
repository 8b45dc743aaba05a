"""What the bundled examples are there to show."""

import pandas as pd
import pytest

import kohlab
from kohlab.analysis.identifiability import identifiability


def test_beta_decay_predicts_the_test_nuclei(tmp_path):
    summary = kohlab.fit("beta-decay", tmp_path / "run").summary()
    figures = summary["observables"]["half_life"]
    assert summary["status"] == "converged" and "chematic" in summary["caveat"]
    assert figures["test_rmse"] <= 0.65 and 0.83 <= figures["test_coverage_90"] <= 0.97


@pytest.mark.slow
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
@pytest.mark.slow
def test_published_problems_converge(reference_data, tmp_path, name):
    run = kohlab.fit(reference_data / name / "problem.toml", tmp_path / "run")
    assert run.summary()["status"] == "converged"


def spot_weld(reference_data):
    problem = kohlab.load_problem(reference_data / "spot_weld")
    return problem.model_copy(update={"parameters": {"tuning": kohlab.Parameter()}})


@pytest.mark.parametrize("seed", range(3))
def test_a_mode_that_only_a_bent_emulator_allows_is_found(reference_data, seed):
    run = kohlab.fit(spot_weld(reference_data), scheme="integrated", method="map", seed=seed)
    assert run.summary()["diagnostics"]["modes"] == 3
    assert (run.table("draws")["tuning"] > 6.5).mean() > 0.03


@pytest.mark.slow
def test_a_vague_l2_projection_does_not_hide_that_ko_drifts(reference_data):
    run = kohlab.fit(spot_weld(reference_data), method="vi")
    assert "KO gives 2.2 to 5.0" in identifiability(run).sentence
