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


def options(element):
    return element.opts.get(backend="bokeh").kwargs


def read_off(corner, axis, places, square):
    """As a reader would, by the ticks of the square that starts at `square`."""
    ticks = [(at, text) for at, text in options(corner)[axis] if square < at < square + 1]
    at, values = np.array([(at, float(text.replace("−", "-"))) for at, text in ticks]).T
    return np.polyval(np.polyfit(at, values, 1), places)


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
        ("traces", {}, "needs a run by MCMC"),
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
        corners = drawn.loc[given.index, ["x", "y", "x1", "y1"]].to_numpy()
        # All are even, so a cell covers its odd neighbours' room too.
        assert (corners + np.array([1, 1, -1, -1]) == given[["N", "Z"] * 2].to_numpy()).all()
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
    run = edited(runs[0], tmp_path / "run", method="mcmc")
    draws = run.table("draws")
    draws["diverging"] = draws.index.isin([3, 7])
    draws.to_parquet(run.folder / "results" / "draws.parquet")
    corner = panels("corner", run)[0]
    x, y = layers(corner, hv.Scatter, "divergent")[0].array()[:2].T
    assert read_off(corner, "xticks", x, 0) == pytest.approx(draws.loc[[3, 7], "a"])
    assert read_off(corner, "yticks", y, -2) == pytest.approx(draws.loc[[3, 7], "b"])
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
    elbo, rmse = panels("progress", run)
    raw, smooth = (layers(elbo, kind)[0].array()[:, :2] for kind in (hv.Scatter, hv.Curve))
    top = -4 - np.sinh(raw[-1, 1])
    np.testing.assert_allclose(top + np.sinh(raw[:, 1]), history["elbo"])
    assert smooth[1, 1] == pytest.approx(raw[:, 1].mean()) and list(raw[:, 0]) == [1, 2, 3]
    for height, label in elbo.opts.get("plot").kwargs["yticks"]:
        assert float(label.replace("−", "-")) == pytest.approx(top + np.sinh(height))
    assert layers(rmse, hv.Curve)[0].array().tolist() == [[1, 0.5], [3, 0.2]]


def test_sobol_bars_are_named_and_sorted(tmp_path):
    rows = pd.DataFrame({"x": [0.0, 1, 2, 3], "y": [3.1, 4.0, 4.9, 6.2], "kind": list("ppqq")})
    observable = {"observations": rows, "inputs": ["x", "kind"], "output": "y"}
    parameters = {name: {"prior": "normal", "mean": 0, "sd": 1} for name in "ab"}
    observables = {"y": observable | {"formula": "x + a + 2 * b"}}
    run = kohlab.fit({"parameters": parameters, "observables": observables}, tmp_path, method="map")
    panel = panels("sobol", run)[0]
    bars = layers(panel, hv.Polygons, "first order")[0].data[0]
    assert bars["x"][1::4] == pytest.approx([0.8, 0.2], abs=0.03)
    assert panel.opts.get(backend="bokeh").kwargs["yticks"] == [(-1, "a"), (0, "b")]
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


def test_a_corner_plot_takes_any_twenty_parameters(tmp_path):
    names = [f"c{number}" for number in range(21)]
    rows = pd.DataFrame({"x": np.arange(21.0), "y": 10 * np.arange(21.0), "e": 0.5})
    formula = " + ".join(f"{name} * (x == {number})" for number, name in enumerate(names))
    given = {"observations": rows, "inputs": ["x"], "output": "y", "error": "e", "formula": formula}
    parameters = {name: {"prior": "normal", "mean": 0, "sd": 1000} for name in names}
    many = {"parameters": parameters, "observables": {"y": given | {"extra_noise": False}}}
    run = kohlab.fit(many, tmp_path, method="chi2")
    drawn = run.figure("corner", parameters=names[:0:-1])
    corner = drawn.drawing.panels[0]
    x, y = layers(corner, hv.Curve, run.name)[0].array().T
    assert len({(np.floor(a), np.floor(b)) for a, b in zip(x, y, strict=True) if a + b < 99}) == 210
    # The 68% contour of c17 and c5 is a circle of 1.51 sd about (170, 50).
    own = (np.floor(x) == 3) & (np.floor(y) == -16)
    across, up = read_off(corner, "xticks", x[own], 3), read_off(corner, "yticks", y[own], -16)
    assert np.hypot(across - 170, up - 50) == pytest.approx(1.51 * 0.5, rel=0.12)
    assert drawn.export("pdf").startswith(b"%PDF")
    with pytest.raises(kohlab.InputError, match="at most 20"):
        panels("corner", run, parameters=names)


def test_a_few_hundred_draws_give_one_smooth_contour_for_each_share():
    rng = np.random.default_rng(0)
    for _ in range(20):
        for path in contour_lines(*np.repeat(rng.standard_normal((150, 2)), 3, axis=0).T):
            assert np.isfinite(path).all()  # a gap would start another island


def test_one_wild_nuclide_does_not_take_the_colour_from_the_rest(runs, tmp_path):
    run = edited(runs[0], tmp_path / "run")
    rows = run.table("predictions")
    rows.loc[0, "mean"] += 50
    rows.to_parquet(run.folder / "results" / "predictions.parquet")
    drawn = run.figure("nuclides")
    cells = layers(drawn.drawing.panels[0], hv.Rectangles)[0]
    assert np.median(np.abs(cells["value"])) > 0.2 * options(cells)["clim"][1]
    assert "1 lie beyond the colour scale; the largest is 50" in drawn.caption


def test_a_curve_ends_where_the_data_of_its_line_end(tmp_path):
    given = problem()
    rows = given["observables"]["half_life"]
    rows |= {key: rows[key].query("18 <= N - Z <= 24") for key in ("observations", "test")}
    run = kohlab.fit(given, tmp_path, method="chi2")
    for z, span in ((26, [46, 50]), (32, [50, 56]), (29, [47, 53])):  # the last through the hull
        curve = layers(panels("predictions", run, axis="N", at={"Z": z})[0], hv.Curve)[0]
        assert curve["x"][[0, -1]] == pytest.approx(span)
    assert "Outside the measurements" in run.figure("predictions", span=(0, 99)).caption


def test_a_log_uniform_parameter_is_drawn_in_its_logarithm(tmp_path):
    given = problem()
    given["parameters"]["a"] = {"prior": "log_uniform", "low": 1e-3, "high": 1e5}
    given["observables"]["half_life"]["formula"] = "a * 10 ** (b * (N - Z) / 10)"
    run = edited(kohlab.fit(given, tmp_path / "map", method="map"), tmp_path / "run", method="mcmc")
    decades = np.log10(run.table("draws")["a"])
    first, second = panels("densities", run)
    assert (options(first)["logx"], options(second)["logx"]) == (True, False)
    assert layers(first, hv.Area, "prior")[0]["y"] == pytest.approx(1 / 8, rel=1e-3)
    curve = layers(first, hv.Curve)[0]
    normal = stats.norm(decades.mean(), decades.std()).pdf(np.log10(curve["x"]))
    assert curve["y"] == pytest.approx(normal, abs=0.08 * normal.max())
    assert options(panels("joint", run)[0])["logx"] and options(panels("traces", run)[0])["logy"]
    bar = layers(panels("narrowing", run)[0], hv.Polygons)[0].data[0]["x"][1]
    assert bar == pytest.approx(decades.std() / (8 / 12**0.5), rel=0.03)
    ticks = [
        (at, float(text)) for at, text in options(panels("corner", run)[0])["xticks"] if at < 1
    ]
    x, y = layers(panels("corner", run)[0], hv.Curve, run.name)[0].array().T
    top = x[np.nanargmax(np.where(x < 1, y, np.nan))]
    line = np.polyfit([at for at, _ in ticks], np.log10([value for _, value in ticks]), 1)
    assert np.polyval(line, top) == pytest.approx(decades.mean(), abs=0.2 * decades.std())
