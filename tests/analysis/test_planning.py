import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from typer.testing import CliRunner

import kohlab
from classical.problems import observable, problem, uniform
from kohlab.analysis.reopen import reopen
from kohlab.cli import app
from kohlab.planning import first_design, next_design
from kohlab.problem.file import as_problem

UNSIMULATED = {"observations": "none.csv", "simulations": "none.csv", "output": "y"}


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return pd.read_csv(io.StringIO(result.stdout)) if result.exit_code == 0 else result


def slices(shares):
    return sorted((shares * len(shares)).astype(int))


def test_each_slice_of_each_prior_has_one_point():
    parameters = {
        "a": uniform(2, 4),
        "b": {"prior": "normal", "mean": 5, "sd": 2},
        "c": {"fixed": 7},
        "d": {"levels": [1, 5, 9]},
    }
    design = first_design(as_problem(problem(parameters, UNSIMULATED)), 30)
    assert slices((design["a"] - 2) / 2) == list(range(30))
    assert slices(stats.norm(5, 2).cdf(design["b"])) == list(range(30))
    assert set(design["c"]) == {7}
    assert design["d"].value_counts().tolist() == [10, 10, 10]


@pytest.mark.parametrize("seed", range(3))
def test_a_constrained_design_is_latin_in_what_the_constraint_leaves(seed):
    square = problem(dict.fromkeys("ab", uniform(0, 1)), UNSIMULATED, constraints=["a < b"])
    design = first_design(as_problem(square), 25, seed=seed)
    assert (design["a"] < design["b"]).all()
    assert slices(1 - (1 - design["a"]) ** 2) == slices(design["b"] ** 2) == list(range(25))


def test_a_design_that_cannot_be_made_is_refused():
    for parameter, constraints, points, message in (
        ({}, [], 5, "Give a prior to a"),
        (uniform(0, 1), ["a > 2"], 5, "Only 0 of"),
        (uniform(0, 1), [], 0, "number of design points"),
        ({"fixed": 1}, [], 5, "nothing to design"),
    ):
        given = as_problem(problem({"a": parameter}, UNSIMULATED, constraints=constraints))
        with pytest.raises(kohlab.InputError, match=message):
            first_design(given, points)


@pytest.mark.parametrize("emulator", ["shared", "components", "dense"])
def test_proposals_cut_the_emulators_error_where_the_posterior_lies(make_run, emulator):
    x = np.linspace(0.1, 1, 6)

    def fitted(design):
        rows = design.merge(pd.DataFrame({"x": x}), how="cross")
        rows["y"] = rows["a"] * np.sin(rows["w"] * rows["x"])
        given = observable(None, x, 1.3 * np.sin(5 * x), 0.02, simulations=rows, emulator=emulator)
        return make_run(problem(priors, given | {"extra_noise": False}), discrepancy="none")

    def error(run):
        source = reopen(run).sources["y0"]
        mean = source.at(pd.DataFrame({"x": x}))(np.array([[1.3, 5.0]]), None, False).mean
        return np.abs(source.scale.restore(mean) - 1.3 * np.sin(5 * x)).max()

    priors = {"a": uniform(0.5, 2), "w": uniform(1, 9)}
    design = first_design(as_problem(problem(priors, UNSIMULATED)), 12)
    before = fitted(design)
    added = next_design(before, 5)
    assert len(added.drop_duplicates()) == 5
    assert error(fitted(pd.concat([design, added]))) < error(before) / 3


def test_proposals_need_an_emulator(line_run):
    with pytest.raises(kohlab.InputError, match="needs no simulations"):
        next_design(line_run, 3)


def test_the_commands(tmp_path, line_run, ball_run):
    path = tmp_path / "problem.toml"
    path.write_text(
        '[parameters]\ng = { prior = "uniform", low = 7, high = 12 }\n[observables.h]\n'
        'observations = "later.csv"\nsimulations = "later.csv"\noutput = "h"\n'
    )
    assert slices((command("design", path, "--points", 5)["g"] - 7) / 5) == list(range(5))
    assert_allclose(command("design", ball_run.folder, "--points", 3), next_design(ball_run, 3))
    assert command("surface", line_run.folder, "a", "b")["delta_chi2"].min() < 1e-9
    assert command("surface", line_run.folder, "a", "z").exit_code == 2
    table = command("identify", ball_run.folder)
    assert_allclose(table["posterior_mean"], ball_run.summary()["parameters"]["g"]["mean"])
    assert command("identify", ball_run.folder, "--levels").exit_code == 2
    (tmp_path / "new.csv").write_text("x\n0\n1\n")
    table = command("predict", line_run.folder, tmp_path / "new.csv", "--draws", 2)
    assert list(table) == ["x", "draw_1", "draw_2"]
