"""Double-clicks, clicks after typing, Back, and several tabs, in Chromium."""

import io
import re
import shutil
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

from kohlab.run import Run

BALL = Path(__file__).parents[1] / "cases" / "ball_drop"
SLOW_DISK = """() => {
  const read = Blob.prototype.arrayBuffer
  Blob.prototype.arrayBuffer = function () {
    return new Promise(resolve => setTimeout(resolve, 3000)).then(() => read.call(this))
  }
}"""


def setup_of(tab):
    expect(tab.page).to_have_url(re.compile("setup="))
    return re.search(r"setup=(\w+)", tab.page.url)[1]


def test_a_double_click_deletes_one_run_and_erases_none_and_the_bin_outlasts_a_reload(
    open_tab, server
):
    folders = [server.home / "spare" / name for name in ("one", "two")]
    for folder in folders:
        Run(shutil.copytree(server.home / "study" / "exact", folder)).rename(folder.name)
    tab = open_tab(query="view=runs")
    row = tab.listed("spare/one")
    row.get_by_label("note").fill("typed, and then straight to the tick")
    tab.press(row.get_by_role("checkbox"))
    expect(tab.button("Compare 1")).to_be_visible()
    assert Run(folders[0]).note.startswith("typed")

    before = len(list(server.home.glob(".deleted/*")))
    row.get_by_label("name").fill("renamed")
    tab.press(row.get_by_role("button", name="Delete"), times=2)
    expect(tab.button("Undo deleting renamed")).to_be_visible()
    tab.page.reload()
    tab.button(f"Bin ({before + 1})").click()
    tab.press(tab.button("Empty the bin"), times=2)
    tab.button("Keep them").click()
    binned = tab.page.locator(".runs tr", has_text="renamed")
    binned.get_by_role("button", name="Restore").click()
    tab.until(folders[0].exists, 30)
    assert len(list(server.home.glob(".deleted/*"))) == before
    shutil.rmtree(server.home / "spare")


def test_a_count_is_checked_a_click_after_typing_counts_and_back_turns_the_page(open_tab):
    tab = open_tab()
    tab.page.set_viewport_size({"width": 1024, "height": 600})
    tab.go("Model")
    assert (
        tab.until(lambda: tab.page.locator(".prior .bk-Figure").first.bounding_box())["width"] > 150
    )
    tab.type("seed", "3")
    tab.field("sd").first.locator("input").fill("wide")  # whose complaint moves what is below
    tab.press(tab.button("Fixed").nth(1))
    expect(tab.field("fixed")).to_be_visible()
    tab.type("sd", "0.5")
    tab.press(tab.button("▸ More about the method"), times=2)
    expect(tab.button("▾ More about the method")).to_be_visible()
    tab.type("phi", "-1")
    tab.page.get_by_role("button", name="▾ More about the method").click()
    tab.button("Fit").click()
    expect(tab.field("phi").get_by_role("alert")).to_be_in_viewport()
    tab.type("phi", "")
    tab.go("Plan")
    count = tab.page.get_by_label("Design points").first
    count.fill("0")
    count.press("Enter")
    tab.shows("must be a whole number from 1 to")
    count.fill("7")
    with tab.page.expect_download() as download:
        tab.press(tab.button("Download CSV").first)
    assert len(pd.read_csv(io.BytesIO(Path(download.value.path()).read_bytes()))) == 7

    shown = tab.page.locator(".nav .bk-active")
    for step, name in (("go_back", "Model"), ("go_back", "Data"), ("go_forward", "Model")):
        getattr(tab.page, step)()
        expect(shown).to_contain_text(name)
        expect(tab.page).to_have_url(re.compile(f"setup=.*view={name.lower()}"))
    expect(tab.field("seed").locator("input")).to_have_value("3")


def test_a_drop_is_told_of_and_can_be_undone_and_an_unclear_one_is_asked_about(
    open_tab, server, tmp_path
):
    name = "observations (1).csv"
    lines = (BALL / "observations.csv").read_text().splitlines(True)
    (tmp_path / name).write_text("".join(lines[:21]))
    (tmp_path / "tuesday.csv").write_text("".join(lines[:11]))
    tab = open_tab()
    tab.drop(BALL / "observations.csv", BALL / "simulations.csv")
    tab.shows("30 measurements")
    tab.drop(tmp_path / name)
    tab.shows("Replaces observations.csv")
    tab.shows("20 measurements")
    tab.press(tab.button("Undo"), times=2)
    tab.shows("30 measurements")
    tab.drop(tmp_path / "tuesday.csv")
    tab.shows("What should be done")
    tab.button("Fit").click()
    tab.shows("First say what to do with tuesday.csv")
    tab.button("Replace observations.csv").click()
    tab.shows("10 measurements")

    (tmp_path / "tuesday.csv").write_text("".join(lines[:16]))
    tab.method("χ²")
    tab.page.evaluate(SLOW_DISK)
    tab.drop(tmp_path / "tuesday.csv")
    tab.shows("Sending tuesday.csv")
    tab.button("Fit").click()  # before the file has arrived
    assert len(tab.run(server.home).dataset.observables["y"].observations.output) == 15
    tab.reaches("finished")


def test_the_drop_zone_takes_a_dragged_folder_and_the_keyboard(open_tab, server, tmp_path):
    tab, folder = open_tab(), tmp_path / "study"
    shutil.copytree(BALL, folder, ignore=shutil.ignore_patterns("*.json", "*.toml"))
    (folder / "Thumbs.db").write_text("clutter")
    large = "x,y\n" + "".join(f"{row},{row / 7}\n" for row in range(200_000))
    assert len(large) > 4_000_000  # more than one chunk
    (tmp_path / "large.csv").write_text(large)

    box = tab.page.locator(".zone:visible").bounding_box()
    dragged = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    devtools = tab.page.context.new_cdp_session(tab.page)
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": dragged}
        devtools.send("Input.dispatchDragEvent", event)
    tab.shows("30 measurements")
    expect(tab.page.get_by_text("Thumbs.db")).to_have_count(0)

    tab.page.get_by_label("Drop your files here").locator("visible=true").focus()
    with tab.page.expect_file_chooser() as chooser:
        tab.page.keyboard.press("Space")
    chooser.value.set_files(tmp_path / "large.csv")
    tab.shows("What should be done")
    assert next(server.home.rglob("large.csv")).read_text() == large


def test_a_fit_outlasts_a_double_click_and_a_second_tab_and_resumes_after_its_time_limit(
    open_tab, server
):
    tab = open_tab(query="run=study/exact&view=model")
    tab.method("MCMC")
    tab.type("min_ess", "1000000")
    tab.type("max_seconds", "600")
    twin = open_tab(tab.page.url)
    tab.until(lambda: setup_of(twin) != setup_of(tab), 30)
    tab.type("seed", "41")
    tab.press(tab.button("Fit"), times=2)
    tab.reaches("running")
    tab.page.set_viewport_size({"width": 1024, "height": 720})
    expect(tab.button("Stop")).to_be_in_viewport(ratio=1)
    expect(tab.page.locator(".status .run")).to_contain_text("Plane, M−δ")
    twin.page.reload()
    expect(twin.field("seed").locator("input")).to_have_value("0")
    expect(twin.button("Fit")).to_be_visible()

    twin.page.goto(tab.page.url)
    twin.shows("for another tab")
    expect(twin.button("Stop")).to_be_hidden()
    twin.go("Runs")
    twin.page.locator("[data-action=stop]").click()
    twin.button("Leave it").click()
    tab.page.reload()
    tab.reaches("running")
    tab.button("Stop").click()
    tab.reaches("stopped")

    tab.go("Model")
    tab.type("max_seconds", "1")
    tab.button("Fit").click()
    tab.shows("Time limit reached")
    expect(tab.page.locator(".verdict")).not_to_contain_text("max_seconds")
    run = tab.run(server.home)
    seconds, frames = run.progress().seconds, set(run.table("replay_draws")["seconds"])
    tab.button("Resume").click()
    tab.until(lambda: (now := run.progress()).state == "finished" and now.seconds > seconds)
    tab.reaches("finished")
    assert frames < set(run.table("replay_draws")["seconds"])
