"""What a reader sees of a result in Chromium: its quote, its cautions, and plots that fit."""

import io
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import kohlab
from kohlab.runs.quote import quotes_of

MISFITS = Path(__file__).with_name("misfits.js").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def limit(server, limit_run):
    shutil.copytree(limit_run.folder, server.home / "read" / "limit")
    return str(quotes_of(limit_run.summary())["g"])


@pytest.fixture(scope="module")
def awkward(server):
    """Long names, long numbers and a logarithm, in 21 parameters."""
    names = [f"coupling_{number}" for number in range(21)]
    rows = pd.DataFrame({"momentum_transfer": range(21), "y": 123456.0, "e": 3.0})
    rows = pd.concat([rows.assign(detector=f"forward calorimeter {side}") for side in "AB"])
    formula = " + ".join(f"{n} * (momentum_transfer == {i})" for i, n in enumerate(names))
    parameters = {name: {"prior": "normal", "mean": 123000, "sd": 5000} for name in names}
    parameters[names[1]] = {"prior": "log_uniform", "low": 1e2, "high": 1e8}
    given = {"observations": rows, "output": "y", "error": "e", "formula": formula}
    given |= {"inputs": ["momentum_transfer", "detector"], "extra_noise": False}
    problem = {"parameters": parameters, "observables": {"cross_section": given}}
    for name, method in (("first", "map"), ("second", "chi2")):
        run = kohlab.fit(problem, server.home / "read" / name, method=method, discrepancy="none")
        run.rename(f"The {name} fit of the forward calorimeters, with wide priors")


def test_a_limit_and_its_caution_are_on_every_page(open_tab, limit):
    tab, caution = open_tab(query="run=read/limit&view=fit"), "g piles up on its lower bound"
    expect(tab.page.locator(".parameters td").nth(1)).to_have_text(limit)
    expect(tab.page.locator(".verdict")).to_contain_text(caution)
    tab.button("Present").click()
    expect(tab.page.locator(".cautions:visible")).to_be_in_viewport(ratio=1)
    tab.button("End presentation").click()
    tab.go("Understand")
    tab.page.locator(".cautions:visible summary", has_text=caution).click()
    tab.shows("unless the bound is physical")
    assert caution in tab.download("Caption").decode()
    tab.topic("Tables")
    expect(tab.page.locator(".table-parameters td").nth(1)).to_have_text(limit)

    tab = open_tab(query="runs=read/limit|study/squares&view=compare&topic=tables")
    expect(tab.page.locator(".cautions summary")).to_contain_text(f"limit: {caution}")
    expect(tab.page.locator(".table-parameters td").nth(1)).to_have_text(limit)
    tab.topic("Posterior densities")
    tab.layers("densities")
    tab.page.locator(".key", has_text="limit").click()
    faded = "[...Bokeh.documents[0].all_models].filter(m => m.muted).map(m => m.name)"
    assert [name.split()[-1] for name in tab.page.evaluate(faded)] == ["limit"]


def test_predict_keeps_its_table_and_labels_and_warns(open_tab, tmp_path):
    tab = open_tab(query="run=study/loose&view=understand&topic=predict")
    (tmp_path / "new.csv").write_text("name,Z,N\n<b>near</b>,22,24\nfar,22,90\n")
    tab.shows("Drop a table with the columns")
    tab.drop(tmp_path / "new.csv")
    tab.shows("1 of 2 rows: Outside the measurements (N from 20 to 29)")
    tab.topic("Coverage")
    tab.topic("Predict at new inputs")
    expect(tab.page).to_have_url(re.compile("topic=predict.*new.csv"))
    tab.page.reload()
    tab.shows("y at the rows of new.csv")
    near, far = (tab.page.locator(".predicted tr").nth(row) for row in (1, 2))
    expect(near.locator("td").first).to_have_text("<b>near</b>")
    expect(far.locator(".chip")).to_have_attribute("title", re.compile("^Outside"))
    expect(near.locator(".chip")).to_have_count(0)
    whole, trend = (
        pd.read_csv(io.BytesIO(tab.download(f"Download {what}")), index_col="name")
        for what in ("joint draws", "trend draws")
    )
    assert whole.filter(like="draw_").iloc[0].std() > trend.filter(like="draw_").iloc[0].std()
    assert (
        whole.loc["far", "warning"].startswith("Outside")
        and "first look" in whole["cautions"]["far"]
    )

    stranger = open_tab(
        query="run=study/loose&view=understand&topic=predict&understand.inputs=../x"
    )
    stranger.shows("Predictions appear here")


def test_a_corner_plot_takes_any_choice(open_tab, awkward):
    tab = open_tab(query="run=read/first&view=understand&topic=corner")
    names = """() => [...Bokeh.index.all_views()].find(v => v.frame && v.model.name == "corner")
      ?.model.below[1].major_label_overrides.size"""
    tab.until(lambda: tab.page.evaluate(names) == 5)
    tab.button("First 20").click()
    tab.until(lambda: tab.page.evaluate(names) == 20)
    assert settled_faults(tab) == []
    tab.page.get_by_role("checkbox", name="coupling_20").check()
    tab.shows("at most 20 parameters")
    tab.page.get_by_role("checkbox", name="coupling_3").uncheck()
    tab.until(lambda: tab.page.evaluate(names) == 20)
    drawn = set(re.findall(r"coupling_(\d+)", tab.download("SVG").decode()))
    assert drawn == {str(number) for number in range(21) if number != 3}


def settled_faults(tab):
    """A layout takes a few frames, so only what stays wrong counts."""
    for _ in range(200):
        if not (faults := tab.page.evaluate(MISFITS)):
            break
        tab.page.wait_for_timeout(100)
    return faults


@pytest.mark.parametrize(("width", "mode"), [(1024, ""), (1280, "&present=1")])
def test_ticks_menus_and_legends_fit(open_tab, awkward, width, mode):
    for query, plot in (
        ("run=read/first&view=fit", "density"),
        ("run=read/first&view=understand&topic=predictions", "predictions"),
        ("runs=read/first|read/second&view=compare&topic=densities", "densities"),
        ("runs=read/first|read/second&view=compare&topic=narrowing", "narrowing"),
    ):
        tab = open_tab(query=query + mode)
        tab.page.set_viewport_size({"width": width, "height": 720})
        tab.layers(plot)
        assert settled_faults(tab) == [], query
        tab.page.close()


def test_a_log_uniform_parameter_has_a_log_axis_and_a_log_slider(open_tab, awkward):
    tab = open_tab(query="run=read/first&view=fit")
    tab.layers("density")
    scales = """[...Bokeh.index.all_views()].filter(v => v.frame && v.model.name == "density")
      .map(v => v.model.x_scale.type)"""
    tab.until(lambda: tab.page.evaluate(scales) == ["LinearScale", "LogScale", "LinearScale"], 30)
    tab.go("Understand")
    tab.topic("What if")
    tab.layers("what_if")
    slider = tab.page.get_by_role("slider").nth(1)
    assert float(slider.get_attribute("aria-valuemax")) == 8
    slider.press("Home")
    tab.until(lambda: min(tab.layers("what_if")[-1]["y"]) == pytest.approx(100), 30)
