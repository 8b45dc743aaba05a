"""Runs, Compare, Understand and Plan in Chromium, on the prepared runs."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from playwright.sync_api import expect

from dashboard.prepared import CAVEAT, TABLE, chained
from kohlab.run import Run
from kohlab.runs.colours import run_colours

ATTACK = '"><img src=x onerror=window.ran=1>'


def csv(content):
    return pd.read_csv(io.BytesIO(content))


def test_runs_are_named_compared_exported_deleted_and_restored(open_tab, server):
    tab = open_tab(query="view=runs")
    runs = {name: Run(server.home / "study" / name) for name in ("loose", "exact", "squares")}
    note = tab.listed("study/exact").get_by_label("note")
    note.fill(ATTACK)
    note.press("Enter")
    tab.until(lambda: runs["exact"].note == ATTACK, 30)
    name = tab.listed("study/exact").get_by_label("name")
    for text in ("no δ", "exact"):
        name.fill(text)
        name.press("Enter")
        tab.until(lambda: Run(runs["exact"].folder).name == text, 30)  # noqa: B023
        expect(tab.listed("study/exact").get_by_label(f"Select {text}")).to_be_visible()
    tab.listed("study/exact").get_by_role("button", name="Delete").click()
    expect(tab.listed("study/exact")).to_have_count(0)
    assert not runs["exact"].folder.exists()
    tab.button("Undo deleting exact").click()
    expect(note).to_have_value(ATTACK)

    for name in runs:
        tab.listed(f"study/{name}").get_by_role("checkbox").press("Space")
    differing = tab.page.locator(".differences tr", has_text="Method").locator("td")
    expect(differing).to_have_text(["Method", "MAP", "MAP", "χ²"])
    tab.button("Compare 3").click()
    tab.shows(CAVEAT)
    colours = run_colours(list(runs.values()))
    assert set(colours) <= {layer["colour"] for layer in tab.layers("densities")}
    assert tab.download("PDF").startswith(b"%PDF")
    tab.topic("Coverage")
    curves = [layer for layer in tab.layers("coverage") if layer["colour"] in colours]
    assert [(curve["y"][0], curve["y"][-1]) for curve in curves] == [(0, 100)] * 3
    tab.topic("Residuals")
    assert sorted(tab.layers("residuals")[-1]["x"]) == pytest.approx(sorted(TABLE["y"]))
    tab.topic("Leave-one-out ranking")
    best = [layer for layer in tab.layers("ranking") if layer["x"] == [0] and layer["y"] == [0]]
    assert best[0]["colour"] in colours

    tab.topic("Tables")
    expect(tab.page.locator(".table-parameters tr").nth(2)).to_contain_text(re.compile("b−[01]"))
    table = csv(tab.download("CSV")).set_index(["run", "parameter"])
    assert table.loc[("squares", "b"), "mean"] == pytest.approx(-1, abs=0.03)
    assert set(table["caveat"]) == {CAVEAT}
    assert b"\\begin{tabular}" in tab.download("LaTeX")

    tab.topic("Joint contours")
    tab.button("Dark").click()
    tab.button("Present").click()
    expect(tab.page).to_have_url(re.compile("topic=joint.*present"))
    again = open_tab(tab.page.url)
    assert set(colours) <= {layer["colour"] for layer in again.layers("joint")}
    again.shows(CAVEAT)
    expect(again.page.locator(".card:has(.joint)")).to_have_css(
        "background-color", "rgb(31, 31, 31)"
    )
    axis = "[...Bokeh.index.all_views()].find(v => v.visuals?.axis_label_text).visuals"
    assert again.page.evaluate(f"{axis}.axis_label_text.values().font_size") == "20px"
    expect(again.button("Fit")).to_be_hidden()

    again.button("End presentation").click()
    again.go("Runs")
    again.listed("study/squares").get_by_role("button", name="Copy and edit").click()
    expect(again.field("low").nth(1).locator("input")).to_have_value("-2")
    expect(again.page.locator(".method option:checked")).to_have_text("χ²")
    assert tab.page.evaluate("window.ran") is None


def test_a_run_is_understood_by_sliders_selection_and_new_inputs(open_tab, tmp_path):
    tab = open_tab(query="run=study/exact&view=understand&topic=what_if")
    tab.shows(CAVEAT)
    at_mode = np.array(tab.layers("what_if")[-1]["y"])
    assert at_mode == pytest.approx(TABLE["y"], abs=0.3)
    tab.page.get_by_role("slider").first.press("Home")  # a = 0, which leaves b N
    tab.until(lambda: max(tab.layers("what_if")[-1]["y"]) < 0, 30)
    assert tab.layers("what_if")[-1]["y"] == pytest.approx(-TABLE["N"], rel=0.03)

    assert tab.download("PNG").startswith(b"\x89PNG")
    tab.topic("Prior narrowing")
    assert 0 < max(x for layer in tab.layers("narrowing") for x in layer["x"]) < 0.1
    tab.topic("Sobol indices")
    assert max(max(layer["x"], default=0) for layer in tab.layers("sobol")) > 0.7
    tab.topic("Predictions along an input")
    curve = next(layer for layer in tab.layers("predictions") if layer["kind"] == "Line")
    assert np.polyfit(curve["x"], curve["y"], 1)[0] == pytest.approx(-1, abs=0.03)
    tab.page.locator("select:visible", has_text="along Z").select_option(label="along Z")
    expect(tab.page).to_have_url(re.compile("axis=along"))
    again = open_tab(tab.page.url)
    curve = next(layer for layer in again.layers("predictions") if layer["kind"] == "Line")
    assert np.polyfit(curve["x"], curve["y"], 1)[0] == pytest.approx(2, abs=0.06)
    again.page.close()

    tab.topic("Select points")
    tab.layers("nuclides")
    tab.drag("residuals", (TABLE["y"].max() - 0.5, -0.15), (TABLE["y"].max() + 0.3, 0.15))
    tab.shows("1 of 12 selected")
    expect(tab.page.locator(".points tr:has(:checked)")).to_contain_text("Z = 24, N = 20")
    tab.page.get_by_role("checkbox", name="Z = 20, N = 29").check()
    for name in ("nuclides", "residuals"):
        wanted = {"Z = 24, N = 20", "Z = 20, N = 29"}
        tab.until(lambda: set(tab.layers(name)[-1]["selected"]) == wanted, 30)  # noqa: B023

    tab.topic("Predict at new inputs")
    (tmp_path / "new.csv").write_text("Z,N\n10,50\n11,51\n")
    tab.shows("Drop a table with the columns Z and N")
    tab.drop(tmp_path / "new.csv")
    expect(tab.page.locator(".predicted td").nth(2)).to_have_text(re.compile("−(29|30)"))
    assert list(csv(tab.download("Download predictions"))["mean"]) == pytest.approx(
        [-30, -29], 0.03
    )
    draws = csv(tab.download("Download trend draws")).filter(like="draw_").to_numpy()
    assert draws.shape == (2, 500) and np.corrcoef(draws)[0, 1] > 0.99


def test_a_result_has_subscripts_save_buttons_and_true_colours(open_tab, server):
    tab, run = open_tab(query="run=study/exact&view=fit"), Run(server.home / "study" / "exact")
    expect(tab.page.locator(".parameters sub")).to_have_text("V")
    assert tab.until(lambda: tab.plot("density"), 30)["label"] == "a\u2063_{V}"
    width = "text => document.createElement('canvas').getContext('2d').measureText(text).width"
    widths = [tab.page.evaluate(width, text) for text in ("a", "a\u2063_{V}", "aV")]
    assert widths[0] < widths[1] < widths[2]
    expect(tab.page.locator(".residuals .save")).to_have_css("opacity", "0")
    assert b"Made-up" in tab.save("density", "SVG")

    tab.go("Understand")
    tab.topic("Correlations")
    draws = run.table("draws")
    assert tab.layers("correlations")[0]["value"] == pytest.approx([draws["a"].corr(draws["b"])])
    tab.topic("Chart of nuclides")
    tab.layers("nuclides")
    rows, fills = run.table("predictions").set_index("label"), tab.fills("nuclides")
    miss = rows["mean"] - rows["observed"]
    clear = miss[miss.abs() > 0.1 * miss.abs().max()]
    assert {name: fills[name][0] > fills[name][2] for name in clear.index} == dict(clear > 0)
    assert min(fills, key=lambda name: sum(fills[name])) == miss.abs().idxmax()


def test_traces_show_each_chain_and_mark_its_divergences(open_tab, server):
    tab = open_tab(query=f"run={chained(server.home)}&view=understand&topic=traces")
    *chains, divergent = tab.layers("traces")
    draws = Run(server.home / "chained").table("draws")
    assert [chain["y"] for chain in chains] == [list(own) for _, own in draws.groupby("chain")["a"]]
    assert (divergent["x"], divergent["y"]) == ([7, 7], list(draws["a"][[7, 57]]))


def test_a_run_leaves_as_files_and_opens_on_another_page(open_tab, server, tmp_path):
    tab = open_tab(query="run=emulated&view=understand")
    mean = Run(server.home / "emulated").summary()["parameters"]["a"]["mean"]
    assert csv(tab.download("Draws as CSV"))["a"].mean() == pytest.approx(mean, rel=0.01)
    with xr.open_datatree(io.BytesIO(tab.download("Draws as NetCDF"))) as tree:
        assert float(tree["posterior"]["a"].mean()) == pytest.approx(mean, rel=0.01)
    report = tab.download("Report").decode()
    assert "Slope" in report and "kohlab fit" in report
    (tmp_path / "run.zip").write_bytes(tab.download("Run as zip"))

    tab.go("Plan")
    expect(tab.page.locator(".next-design td")).to_have_count(10)
    assert float(tab.page.locator(".next-design td").first.inner_text()) == pytest.approx(mean, 0.3)

    colleague = open_tab(query="view=runs")
    colleague.drop(tmp_path / "run.zip")
    colleague.reaches("finished")
    shown = colleague.page.locator(".parameters td").nth(1).inner_text()
    assert float(shown.split(" ± ")[0]) == pytest.approx(mean, abs=0.01)
    assert "run=emulated" not in colleague.page.url


def test_a_design_and_a_prior_check_need_no_fit_and_a_declared_sweep_is_one_button(
    open_tab, tmp_path
):
    tab = open_tab()
    tab.page.locator(".examples select").select_option(label="Your own problem")
    tab.go("Plan")
    tab.page.get_by_label("Parameters").fill("a, b")
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".first-design td")).to_have_count(100)
    design = csv(tab.download("Download CSV"))
    assert all(sorted((50 * design[name]).astype(int)) == list(range(50)) for name in "ab")

    TABLE.to_csv(tmp_path / "plane.csv", index=False)
    (tmp_path / "problem.toml").write_text(
        """
        parameters.a = { prior = "uniform", low = 5, high = 6 }
        sweep.variants = ["chi2", "KO"]
        [observables.y]
        observations = "plane.csv"
        formula = "a * Z"
        inputs = ["Z", "N"]
        output = "y"
        """
    )
    tab.go("Data")
    tab.drop(tmp_path / "problem.toml", tmp_path / "plane.csv")
    tab.shows("12 rows")
    tab.go("Model")
    tab.button("Check against the data").click()
    tab.shows("12 of 12 measurements lie outside")

    tab.go("Runs")
    tab.button("Fit the declared sweep").click()
    ticked = tab.page.locator(".runs tr:has(:checked)")
    expect(ticked.get_by_role("button", name="Delete")).to_have_count(2, timeout=120_000)
    assert [box.input_value() for box in ticked.get_by_label("name").all()] == [
        "Calibration, KO",
        "Calibration, χ²",
    ]
    ticked.first.get_by_role("button", name="Open").click()
    expect(tab.page.locator(".parameters td").nth(1)).to_have_text("5 (at its bound)")
    tab.until(lambda: [5, 5] in [layer["x"] for layer in tab.layers("density")], 30)

    tab.go("Runs")
    tab.button("Fit all variants").click()
    expect(ticked).to_have_count(4)
    names = [box.input_value() for box in ticked.get_by_label("name").all()]
    # A formula has no scheme to vary, and χ² is the older run, of the declared sweep.
    assert names == [f"Calibration, {variant}" for variant in ("VI", "M−δ", "M", "χ²")]
    for row in ticked.all():
        row.locator("[data-action=stop]").evaluate_all("all => all.forEach(stop => stop.click())")
    expect(ticked.get_by_role("button", name="Delete")).to_have_count(4, timeout=120_000)
    expect(ticked.get_by_role("button", name="Resume").first).to_be_visible()
