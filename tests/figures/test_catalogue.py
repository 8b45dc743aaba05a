import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Outline
from scipy import stats

import kohlab
from kohlab.api import as_problem
from kohlab.figures import catalogue
from kohlab.figures.contours import contour_lines
from kohlab.publish.tables import table
from kohlab.runs.colours import RUN_COLOURS, run_colours
from kohlab.runs.writer import create_run
from studies import SAVED, edited, fitted, problem


@pytest.fixture(scope="module")
def runs():
    return [fitted("map"), fitted("chi2")]


def layers(panel, kind, label=None):
    return [layer for layer in panel if type(layer) is kind and label in (None, layer.label)]


def panels(name, runs, **options):
    return kohlab.figure(name, runs, **options).drawing.panels


def test_only_figures_that_apply_are_offered(runs):
    pair = {entry.name for entry in catalogue.applicable(runs)}
    emulated = {entry.name for entry in catalogue.applicable(SAVED)}
    assert {"nuclides", "corner", "ranking", "sobol"} <= pair - emulated
    assert {"emulator", "proposals"} <= emulated - pair
    assert not {"traces", "ranks"} & (pair | emulated)
    assert "ranking" not in {entry.name for entry in catalogue.applicable([runs[0], SAVED])}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cornr", {}, "corner"),
        ("traces", {}, "needs a run by HMC"),
        ("corner", {"axis": "N"}, "no option"),
        ("densities", {"parameters": ["c"]}, "no free parameter"),
        ("residuals", {"observable": "mass"}, "no observable mass"),
        ("nuclides", {"colour_by": "size"}, "one of residual"),
        ("what_if", {"axis": "A"}, "no input A"),
    ],
)
def test_a_wrong_request_is_explained(runs, name, options, message):
    with pytest.raises(kohlab.InputError, match=message):
        panels(name, runs, **options)


def test_densities_show_the_prior_the_posterior_and_two_sigma(runs):
    panel = panels("densities", runs, parameters=["b"])[0]
    prior, posterior = layers(panel, hv.Area, "prior")[0], layers(panel, hv.Curve, "map")[0]
    assert prior["y"] == pytest.approx(stats.norm.pdf(prior["x"]), rel=1e-3)
    mean = np.trapezoid(posterior["x"] * posterior["y"], posterior["x"])
    assert mean == pytest.approx(runs[0].parameters.loc["b", "mean"], abs=0.01)
    centre, sd = runs[1].parameters.loc["b", ["mean", "sd"]]
    assert layers(panel, hv.Curve, "chi2")[0]["x"] == pytest.approx([centre] * 2)
    dashed = layers(panel, hv.Curve)[-1]["x"]
    assert dashed[[0, -1]] == pytest.approx([centre - 2 * sd, centre + 2 * sd])


@pytest.mark.parametrize(("rho", "scale"), [(0, 1), (0.999, 1e-9), (-0.7, 1e6)])
def test_contours_enclose_their_share_of_fresh_draws(rho, scale):
    normal = stats.multivariate_normal([3, -1], [[1, rho], [rho, 1]], seed=0)
    draws, fresh = normal.rvs(4000) * [scale, 1], normal.rvs(20000)
    for path, share in zip(contour_lines(*draws.T), (0.68, 0.95), strict=True):
        inside = Outline(path / [scale, 1]).contains_points(fresh)
        assert inside.mean() == pytest.approx(share, abs=0.02)


def test_log_ratios_are_of_prediction_over_measurement_and_share_the_tables_keys(runs):
    rows = table("predictions", runs).frame.set_index(["run", "key"])
    measured = pd.concat(problem()["observables"]["half_life"][k] for k in ("observations", "test"))
    for run, panel in zip(runs, panels("residuals", runs), strict=True):
        drawn = pd.concat(layer.dframe() for layer in layers(panel, hv.Scatter))
        truth = measured.set_index("nuclide").loc[drawn["name"], "T"].to_numpy()
        predicted = 10 ** rows.loc[run.name].loc[drawn["key"], "mean"].to_numpy()
        assert drawn["key"].nunique() == 24
        assert drawn["x"].to_numpy() == pytest.approx(truth)
        assert drawn["y"].to_numpy() == pytest.approx(np.log10(predicted / truth))


@pytest.mark.parametrize(
    ("colour_by", "column"), [("discrepancy", "discrepancy_mean"), ("uncertainty", "sd")]
)
def test_each_nuclide_sits_at_its_own_n_and_z(runs, colour_by, column):
    panel = panels("nuclides", runs, colour_by=colour_by)[0]
    drawn = layers(panel, hv.Rectangles)[0].dframe().set_index("name")
    for kind in ("observations", "test"):
        given = problem()["observables"]["half_life"][kind].set_index("nuclide")
        corners = drawn.loc[given.index, ["x", "y"]].to_numpy()
        assert (corners + 0.5 == given[["N", "Z"]].to_numpy()).all()
    expected = runs[0].table("predictions").set_index("label").loc[drawn.index, column]
    assert drawn["value"].to_numpy() == pytest.approx(expected.to_numpy())
    assert [layers(panel, kind)[0].data for kind in (hv.VLine, hv.HLine)] == [50, 28]


def test_what_if_follows_the_formula(runs):
    moved = runs[0].figure("what_if", axis="N").changed(values={"a": 2.0, "b": -1.0})
    drawn = layers(moved.drawing.panels[0], hv.Scatter, "simulator")[0]
    given = problem()["observables"]["half_life"]["observations"]
    assert drawn["y"] == pytest.approx(10 ** (2 - (given["N"] - given["Z"]).to_numpy() / 10))


def test_a_curve_shows_only_the_measurements_that_lie_on_it(runs):
    main, discrepancy = panels("predictions", runs, axis="N", at={"Z": 28})
    names = {name for layer in layers(main, hv.Scatter) for name in layer["name"]}
    assert names == {f"n{row}" for row in range(1, 24, 4)}
    curve = layers(main, hv.Curve, "simulator + discrepancy")[0]
    assert np.log10(curve["y"]) == pytest.approx(1 - 0.05 * (curve["x"] - 28), abs=0.15)
    assert layers(discrepancy, hv.Curve)[0]["y"] == pytest.approx(1, abs=0.3)


def test_bars_and_cells_hold_the_numbers_of_the_draws(runs):
    draws = runs[0].table("draws")
    cell = layers(panels("correlations", runs)[0], hv.Rectangles)[0]["value"]
    assert cell == pytest.approx([np.corrcoef(draws["a"], draws["b"])[0, 1]], abs=0.01)
    lengths = layers(panels("narrowing", runs)[0], hv.Polygons, "map")[0].data[0]["x"][1::4]
    assert lengths == pytest.approx(runs[0].parameters["sd"].to_numpy() / [2, 1], rel=0.03)


def test_the_ranking_and_coverage_follow_the_pointwise_scores(runs):
    rows = [run.table("predictions").query("set == 'fitted'") for run in runs]
    gap = abs(rows[0]["log_score"].sum() - rows[1]["log_score"].sum())
    drawn = [layer["x"][0] for layer in layers(panels("ranking", runs)[0], hv.Scatter)]
    assert drawn == pytest.approx([0, -gap])
    curve = layers(panels("coverage", runs)[0], hv.Curve, "map")[0]
    assert curve["y"][10] == pytest.approx(100 * rows[0]["pit"].between(0.25, 0.75).mean())


def test_divergent_draws_are_marked(runs, tmp_path):
    run = edited(runs[0], tmp_path / "run", method="hmc")
    draws = run.table("draws")
    draws["diverging"] = draws.index.isin([3, 7])
    draws.to_parquet(run.folder / "results" / "draws.parquet")
    marks = layers(panels("corner", run)[2], hv.Scatter, "divergent")[0]
    assert (marks.array() == draws.loc[[3, 7], ["a", "b"]].to_numpy()).all()
    marks = layers(panels("traces", run)[1], hv.Scatter, "divergent")[0]
    assert (marks["y"] == draws.loc[[3, 7], "b"].to_numpy()).all()


def test_a_run_keeps_a_colour_that_its_neighbours_lack(tmp_path):
    same = as_problem(problem())
    made = [create_run(same, tmp_path / str(number)) for number in range(len(RUN_COLOURS))]
    colours = run_colours(made)
    assert set(colours) == set(RUN_COLOURS)
    assert run_colours(made[::-2]) == colours[::-2]
    stranger = create_run(same, tmp_path / "elsewhere" / "run")
    borrowed, kept = run_colours([stranger, made[0]])
    assert kept == colours[0] != borrowed


def test_progress_draws_what_the_history_recorded(runs, tmp_path):
    run = edited(runs[0], tmp_path / "run")
    history = {"seconds": [1.0, 2, 3], "step": [1, 2, 3], "elbo": [-9, -5, -4]}
    history["test_rmse.half_life"] = [0.5, np.nan, 0.2]
    pd.DataFrame(history).to_parquet(run.folder / "results" / "history.parquet")
    elbo, rmse = (layers(panel, hv.Curve)[0].array().tolist() for panel in panels("progress", run))
    assert (elbo, rmse) == ([[1, -9], [2, -5], [3, -4]], [[1, 0.5], [3, 0.2]])


def test_sobol_bars_are_named_and_sorted(tmp_path):
    rows = pd.DataFrame({"x": [0.0, 1, 2, 3], "y": [3.1, 4.0, 4.9, 6.2], "kind": list("ppqq")})
    observable = {"observations": rows, "inputs": ["x", "kind"], "output": "y"}
    parameters = {name: {"prior": "normal", "mean": 0, "sd": 1} for name in "ab"}
    observables = {"y": observable | {"formula": "x + a + 2 * b"}}
    run = kohlab.fit({"parameters": parameters, "observables": observables}, tmp_path, method="map")
    panel = panels("sobol", run)[0]
    bars = layers(panel, hv.Polygons, "first order")[0].data[0]
    assert bars["x"][1::4] == pytest.approx([0.8, 0.2], abs=0.03)
    assert panel.opts.get(backend="bokeh").kwargs["yticks"] == [(0, "b"), (-1, "a")]
    named = panels("predictions", run, axis="kind")[0]
    assert named.opts.get(backend="bokeh").kwargs["xticks"] == [(0, "p"), (1, "q")]


def test_an_observable_of_one_point_and_one_parameter_has_sobol_indices(tmp_path):
    rows = pd.DataFrame({"y": [2.0], "e": [0.2]})
    observables = {
        name: {"observations": rows, "output": "y", "error": "e", "formula": formula}
        for name, formula in (("first", "a"), ("second", "a + b"))
    }
    parameters = {name: {"prior": "normal", "mean": 0, "sd": 1} for name in "ab"}
    run = kohlab.fit({"parameters": parameters, "observables": observables}, tmp_path, method="map")
    assert layers(panels("sobol", run)[0], hv.Polygons, "first order")[0].data[0]["x"][1] == 1
