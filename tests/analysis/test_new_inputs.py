"""Predictions at a user's table, on the beta decay example and its 171 test nuclei."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import kohlab
from kohlab.analysis.identifiability import identifiability
from kohlab.cli import app


@pytest.fixture(scope="module")
def run(make_run):
    return make_run("beta-decay")


@pytest.fixture(scope="module")
def nuclei(run):
    return pd.read_csv(run.problem.observables["half_life"].test, comment="#")


def test_the_leading_interval_holds_nine_half_lives_in_ten(run, nuclei):
    found = run.predict(nuclei)
    assert list(found)[:7] == ["nucleus", "Z", "N", "Q", "value_q05", "value_q50", "value_q95"]
    assert found["nucleus"].equals(nuclei["nucleus"])
    true = nuclei["half_life"]
    assert true.between(found["value_q05"], found["value_q95"]).mean() == pytest.approx(
        0.9, abs=0.05
    )
    assert true.between(found["q05"], found["q95"]).mean() < 0.75


@pytest.mark.parametrize(("scatter", "prefix"), [(True, "value_"), (False, "")])
@pytest.mark.filterwarnings("ignore:.* rows")
def test_joint_draws_fill_either_interval(run, nuclei, scatter, prefix):
    rows = nuclei.iloc[40:43]
    drawn = run.predict_draws(rows, draws=4000, scatter=scatter)
    assert list(drawn["nucleus"]) == list(rows["nucleus"])
    ends = np.quantile(drawn.filter(like="draw_"), [0.05, 0.95], axis=1).T
    expected = run.predict(rows)[[f"{prefix}q05", f"{prefix}q95"]]
    assert np.log10(ends) == pytest.approx(np.log10(expected.to_numpy()), abs=0.08)


def test_without_a_fitted_scatter_the_two_intervals_are_one(line_run):
    found = line_run.predict(pd.DataFrame({"x": [0.5]})).iloc[0]
    assert (found["value_q05"], found["value_q95"]) == (found["q05"], found["q95"])
    assert "warning" not in found
    with pytest.raises(kohlab.InputError, match="whole process"):
        line_run.predict_draws(pd.DataFrame({"x": [0.5]}), part="simulator", scatter=True)


def test_each_row_beyond_the_data_is_flagged(run, tmp_path):
    rows = "name,Z,N,Q\ninside,36,62,10\nfar,36,62,900\ncorner,22,140,5\nfast,20,36,12.5\n"
    (tmp_path / "at.csv").write_text(rows)
    result = CliRunner().invoke(app, ["predict", str(run.folder), str(tmp_path / "at.csv")])
    table = pd.read_csv(io.StringIO(result.stdout), index_col="name", keep_default_na=False)
    assert table.loc["inside", "warning"] == ""
    assert table.loc["far", "warning"].startswith("Outside the simulations (Q from")
    assert table.loc["corner", "warning"].startswith("Far from the simulations in this combination")
    assert table.loc["fast", "warning"].startswith("Outside the measurements (")
    assert "1 of 4 rows: Outside the simulations" in result.stderr
    assert table.loc["far", ["observable", "unit"]].tolist() == ["half_life", "s"]
    with pytest.warns(UserWarning) as caught:
        assert list(run.predict_draws(tmp_path / "at.csv", draws=1))[-2:] == ["Q", "draw_1"]
    assert any("Outside the simulations" in str(each.message) for each in caught)


def test_an_estimate_pinned_to_a_bound_does_not_agree(run):
    found = identifiability(run)
    assert "v0" in found.doubtful and "g0" not in found.doubtful
    assert "disagree" in found.sentence
    assert "For v0, KO is pinned to the bound -2," in found.sentence
