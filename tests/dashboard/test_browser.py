"""The page in Chromium, against one `panel serve dashboard` with its real workers."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from kohlab.problem.archive import unpack
from kohlab.problem.file import load_problem

BALL = Path(__file__).parents[1] / "cases" / "ball_drop"
ATTACK = "<img src=x onerror=window.ran=1>"


def upload_ball_drop(tab):
    tab.drop(BALL / "observations.csv", BALL / "simulations.csv")
    tab.shows("30 rows")


def give_a_long_budget(tab):
    tab.go("Model")
    tab.type("min_ess", "1000000")
    tab.type("max_seconds", "600")


def changes_in_place(tab, name):
    first = tab.until(lambda: (plot := tab.plot(name)) and plot["points"] and plot)
    tab.until(lambda: tab.plot(name)["sum"] != first["sum"])
    assert tab.plot(name)["id"] == first["id"]


def first_parameter(tab):
    """The numbers of its quote: a centre and its errors, or a limit and its level."""
    text = tab.page.locator(".parameters tr").nth(1).locator("td").nth(1).inner_text()
    return [float(number) for number in re.findall(r"-?[\d.]+", text.replace("−", "-"))]


def test_one_click_fits_beta_decay_with_the_three_plots_on_one_screen(open_tab, server):
    tab = open_tab()
    expect(tab.button("Fit")).to_be_in_viewport(ratio=1)
    tab.shows("Schematic simulator")
    tab.button("Fit").click()
    tab.reaches("finished")
    expect(tab.page.locator(".verdict")).to_contain_text("test RMSE")
    expect(tab.page.locator(".verdict")).to_contain_text("Schematic simulator")
    mean, sd, *_ = first_parameter(tab)
    assert 0 < mean < 4 and 0 < sd < 0.5
    for name in ("density", "trace", "residuals"):
        expect(tab.page.locator(f".{name} .bk-Figure").first).to_be_in_viewport(ratio=1)
        assert tab.plot(name)["height"] > 80
    assert tab.plot("residuals")["points"] == 25 + 171
    mapped = [part.path for part in psutil.Process(server.pid).memory_maps()]
    assert not any("tensorflow" in path for path in mapped)

    final = tab.plot("density")["sum"]
    tab.button("Replay").click()
    expect(tab.page.locator(".status")).to_contain_text("Replay")
    changes_in_place(tab, "density")
    expect(tab.page.locator(".verdict")).to_contain_text("test RMSE", timeout=60_000)
    tab.until(lambda: tab.plot("density")["sum"] == final, 30)

    tab.go("Understand")
    tab.topic("Corner plot")
    curve = [layer for layer in tab.layers("corner") if layer["kind"] == "Line"][-1]
    assert np.nanmax(np.array(curve["x"], float)) > 2.5  # it reaches the third square
    tab.topic("Hyperparameters")
    curve = tab.layers("hyperparameters")[-1]
    assert np.trapezoid(curve["y"], np.log10(curve["x"])) == pytest.approx(1, abs=0.05)
    tab.topic("Progress against wall time")
    rmse = tab.layers("progress")[-1]["y"][-1]
    tab.go("Result")
    shown = re.search(
        r"test RMSE ([\d.]+)", tab.page.locator(".verdict li", has_text="test RMSE").inner_text()
    )
    assert rmse == pytest.approx(float(shown[1]), abs=0.03)

    tab.go("Emulator")
    tab.shows("inside the 90% intervals", timeout=120_000)
    assert tab.until(lambda: tab.plot("predicted"))["points"] > 500


def test_uploaded_tables_fit_live_through_a_zoom_a_reload_a_dead_worker_and_a_stop(
    open_tab, server
):
    tab = open_tab()
    upload_ball_drop(tab)
    inputs = tab.field("inputs").get_by_role("checkbox", name="x", exact=True)
    expect(inputs).to_be_checked()
    inputs.uncheck()
    inputs.check()
    give_a_long_budget(tab)
    tab.button("Fit").click()
    for name in ("trace", "density", "residuals"):
        changes_in_place(tab, name)
    assert b"Not final" in tab.save("residuals", "SVG")

    whole = tab.plot("trace")["range"]
    box = tab.page.locator(".trace .bk-Figure").bounding_box()
    tab.page.mouse.move(box["x"] + 200, box["y"] + 30)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + 300, box["y"] + 90, steps=4)
    tab.page.mouse.up()
    zoomed = tab.until(
        lambda: (now := tab.plot("trace")["range"])[0] > max(whole[0], 0) and now, 30
    )
    changes_in_place(tab, "trace")
    assert tab.plot("trace")["range"] == zoomed
    tab.page.mouse.dblclick(box["x"] + 250, box["y"] + 60)
    tab.until(lambda: tab.plot("trace")["range"][0] < zoomed[0], 30)

    tab.page.reload()
    tab.reaches("running")
    changes_in_place(tab, "trace")

    for worker in psutil.Process(server.pid).children():
        os.kill(worker.pid, signal.SIGKILL)
    tab.reaches("interrupted")
    tab.shows("ran out of memory")
    tab.button("Resume").click()
    tab.reaches("running")
    changes_in_place(tab, "trace")

    tab.button("Queue").click()
    queued = tab.page.locator(".runs tr", has_text="Queued")
    queued.get_by_role("button", name="Stop").click()
    expect(queued).to_have_count(0)
    tab.page.locator(".runs tr").nth(1).get_by_role("button", name="Delete").click()
    tab.shows("Undo deleting y against x, M")
    tab.go("Result")
    tab.reaches("running")  # the list has a Stop of its own

    tab.button("Stop").click()
    tab.reaches("stopped")
    expect(tab.page.locator(".parameters")).to_contain_text("Not converged")
    assert first_parameter(tab) == pytest.approx([8.37, 95], abs=0.3)
    tab.go("Understand")
    expect(tab.page.locator(".badges")).to_contain_text("Not converged")
    tab.topic("Rank plots")
    assert np.mean([layer["y"] for layer in tab.layers("ranks")]) == pytest.approx(1, abs=0.05)
    tab.go("Runs")
    newest = tab.page.locator(".runs tr").nth(1)
    expect(newest).to_contain_text("Not converged")
    newest.get_by_role("checkbox").check()
    tab.button("Compare 1").click()
    expect(tab.page.locator(".badges:visible")).to_contain_text("1 run")
    cautions = tab.page.locator("details.cautions.bad:visible summary")
    expect(cautions).to_contain_text("Not converged")


def test_vi_draws_its_elbo_and_the_next_fit_takes_over_the_plots(open_tab, server):
    tab = open_tab()
    upload_ball_drop(tab)
    tab.method("VI")
    tab.button("Fit").click()
    tab.reaches("finished")
    tab.shows("ELBO")
    assert tab.until(lambda: tab.plot("trace"), 30)["points"] > 1
    assert first_parameter(tab) == pytest.approx([8.37, 95], abs=0.2)
    assert tab.save("trace", "PDF").startswith(b"%PDF")

    before = tab.plot("density")
    tab.method("MAP")
    tab.button("Fit").click()
    tab.shows("MAP · modular")
    tab.reaches("finished")
    after = tab.until(lambda: (now := tab.plot("density"))["sum"] != before["sum"] and now, 30)
    assert after["id"] == before["id"]
    assert after["colour"] == tab.run(server.home).info["colour"] != before["colour"]
    tab.method("VI")
    tab.button("Fit").click()
    tab.shows("VI · modular")
    tab.reaches("finished")
    tab.go("Understand")
    tab.topic("Progress against wall time")
    curve, history = tab.layers("progress")[0], tab.run(server.home).table("history")
    history = history.dropna(subset="elbo")
    assert curve["x"] == list(history["seconds"])
    assert np.ptp(history["elbo"] - np.sinh(curve["y"])) < 1e-6 * np.ptp(history["elbo"])


def test_a_typed_formula_gives_a_chi2_surface_and_identifiability_and_names_stay_text(
    open_tab, tmp_path
):
    lines = [f"{ATTACK}{x},{x},{1 + 2 * x + 0.1 * (-1) ** x},0.1" for x in range(12)]
    (tmp_path / "line.csv").write_text("\n".join([f"{ATTACK},x,y,y_err", *lines]))
    tab = open_tab()
    tab.drop(tmp_path / "line.csv")
    tab.shows("Type the formula")
    tab.type("formula", "a + b * x")
    tab.type("parameters", "a, b")
    tab.unfold("Title and notes")
    tab.type("title", ATTACK)
    tab.button("Fit").click()  # the parameters have no priors yet, so this leads to them
    expect(tab.field("prior").first).to_be_visible()
    for index in range(2):
        tab.choose("prior", "Uniform", index)
        tab.type("high", "5", index)
    tab.type("symbol", ATTACK)
    tab.method("χ²")
    tab.button("Fit").click()
    tab.reaches("finished")
    assert first_parameter(tab)[0] == pytest.approx(1, abs=0.1)

    tab.until(lambda: tab.plot("residuals"), 30)
    x, y = tab.page.evaluate(
        """() => {
          const plot = [...Bokeh.index.all_views()].map(view => view.model)
            .find(m => m.toolbar && m.name == "residuals")
          const view = Bokeh.index.find_one(plot), box = view.el.getBoundingClientRect()
          const data = plot.renderers.at(-1).data_source.data
          return [box.x + view.frame.x_scale.compute(data.x[3]),
                  box.y + view.frame.y_scale.compute(data.y[3])]
        }"""
    )
    tab.page.mouse.move(x, y, steps=3)
    tab.shows(f"{ATTACK}3")

    tab.go("Understand")
    tab.topic("Identifiability")
    assert tab.until(lambda: tab.plot("surface"), 60)["points"] > 10
    assert tab.until(lambda: tab.plot("identifiability"), 60)["points"] > 4
    for name in ("surface", "identifiability"):
        assert b"<svg" in tab.save(name, "SVG")
    expect(tab.page.locator(".subject")).to_contain_text(ATTACK)
    assert tab.page.evaluate("window.ran") is None


def test_an_edited_prior_is_drawn_saved_and_kept_by_its_own_tab_alone(open_tab, tmp_path):
    tab = open_tab()
    tab.go("Model")
    tab.until(lambda: tab.plot("prior"), 30)
    sums = "[...Bokeh.documents[0].all_models].filter(m => m.toolbar && m.name == 'prior')"
    sums += ".map(m => Math.max(...m.renderers[0].data_source.data.y).toFixed(1))"
    tab.type("sd", "0.1")
    tab.until(lambda: "4.0" in tab.page.evaluate(sums), 30)  # the peak of a normal of sd 0.1
    tab.type("sd", "-3", 1)
    expect(tab.field("sd").nth(1)).to_contain_text("Must be above 0")
    expect(tab.page).to_have_url(re.compile("setup="))
    link = tab.page.url
    tab.page.close()

    reopened, twin, fresh = open_tab(link), open_tab(link), open_tab()
    expect(reopened.field("sd").nth(1).locator("input")).to_have_value("-3")
    reopened.type("sd", "0.4", 1)
    reopened.go("Data")
    with reopened.page.expect_download() as download:
        reopened.page.get_by_text("Save problem and tables").click()
    unpack(Path(download.value.path()).read_bytes(), tmp_path)
    assert [p.sd for p in load_problem(tmp_path).parameters.values()] == [0.1, 0.4, 0.25]

    twin.page.reload()
    expect(twin.field("sd").nth(1).locator("input")).to_have_value("-3", timeout=30_000)
    fresh.go("Model")
    expect(fresh.field("sd").first.locator("input")).to_have_value("0.5")


def test_a_file_larger_than_one_websocket_message_arrives_whole(open_tab, tmp_path):
    rows = 600_000
    with (tmp_path / "simulations.csv").open("w") as file:
        file.write("x,theta,y\n")
        file.writelines(
            f"{i / rows:.12f},{i * 7919 % rows / rows:.12f},{i:.6f}\n" for i in range(rows)
        )
    assert (tmp_path / "simulations.csv").stat().st_size > 21 * 2**20
    tab = open_tab()
    tab.drop(tmp_path / "simulations.csv")
    tab.shows("600,000 rows", timeout=120_000)
