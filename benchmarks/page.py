"""The page, timed in Chromium, and every published problem fitted through it.

The cell `timings` also takes the README's screenshot.
"""

import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from benchmarks.study import Record, reference_data, run_study, show
from playwright.sync_api import expect, sync_playwright
from tests.dashboard.serving import ROOT, Dashboard, serve

import kohlab

FITS_IN_A_ROW = 50
# Times are taken in the page, since each call from here adds tens of milliseconds.
_CLICK_TIME = 'addEventListener("click", event => window.clicked = event.timeStamp, true)'
_WHEN = """test => new Promise(done => {
  const look = () => [...Bokeh.index.all_views()].some(test)
    ? requestAnimationFrame(() => setTimeout(() => done(performance.now() - window.clicked)))
    : setTimeout(look, 15)
  look()
})"""
_FIRST_POSTERIOR = f"""({_WHEN})(({{model}}) => model.name == "density" &&
  model.renderers?.at(-1).data_source.get_length() > 1)"""
_STOPWATCH = f"""([selector, text]) => {{
  window.answered = ({_WHEN})(({{el, shadow_el}}) => el?.matches?.(selector)
    && el.checkVisibility() && (!text || holds(shadow_el)))
  function holds(root) {{
    return [...root.children].some(child => child.shadowRoot ? holds(child.shadowRoot)
      : child.tagName == "DIV" && child.textContent.includes(text))
  }}
}}"""


@contextmanager
def opened() -> Iterator[tuple[Dashboard, psutil.Process, Path, float]]:
    """A tab, the server, its folder of runs, and the seconds from its start to a usable page."""
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        started = time.perf_counter()
        with serve(home) as server:
            tab = Dashboard(page, f"http://localhost:{server.port}/dashboard")
            yield tab, psutil.Process(server.pid), Path(home), time.perf_counter() - started


def answer(tab: Dashboard, action: Callable[[], object], selector: str, text: str = "") -> float:
    """Seconds from the action's click to the frame that shows `selector` with that text."""
    tab.page.evaluate(_CLICK_TIME)
    tab.page.evaluate(_STOPWATCH, [selector, text])
    action()
    return tab.page.evaluate("window.answered") / 1000


def start(tab: Dashboard, home: Path) -> kohlab.Run:
    before = set(home.glob("*/run.json"))
    tab.button("Fit").click()
    (info,) = tab.until(lambda: {p for p in home.glob("[!.]*/run.json") if p not in before})
    return kohlab.Run(info.parent)


def finish(tab: Dashboard, run: kohlab.Run) -> float:
    """Wait without touching the page, and return the fit's own seconds."""
    tab.until(lambda: not run.progress().active, 1800)
    assert run.progress().state == "finished", run.progress().message
    return run.summary()["seconds"]


def fit(tab: Dashboard, home: Path) -> tuple[float, float, kohlab.Run]:
    """Seconds from the click to the first posterior on the page and to the verdict, and the run."""
    tab.page.evaluate(_CLICK_TIME)
    run = start(tab, home)
    tab.until(lambda: run.table("draws") is not None)
    first = tab.page.evaluate(_FIRST_POSTERIOR) / 1000
    finish(tab, run)
    tab.page.locator(".status[data-state=finished]").wait_for()
    return first, tab.page.evaluate("performance.now() - window.clicked") / 1000, run


def cost_of_watching(tab: Dashboard, home: Path) -> float:
    """The share by which the same fit takes longer with Result on show than with no tab at all."""
    tab.go("Model")
    tab.type("min_ess", "1000")
    watched = unwatched = 0.0
    for _ in range(2):
        watched += finish(tab, start(tab, home))
        tab.reaches("finished")
        address, run = tab.page.url, start(tab, home)
        tab.page.goto("about:blank")
        unwatched += finish(tab, run)
        tab.page.goto(address)
        tab.reaches("finished")
    return watched / unwatched - 1


def controls(tab: Dashboard) -> Record:
    """Each kind of control during an endless fit, as the median of five uses, and then Stop."""
    tab.go("Model")
    tab.type("min_ess", "1000000")
    tab.button("Fit").click()
    tab.reaches("running")
    tab.page.wait_for_timeout(3000)
    uses = [
        ("model_page", partial(tab.go, "Model"), ".field-min_ess"),
        ("switch", tab.button("Integrated").click, ".field-scheme", "distort it"),
        ("switch", tab.button("Modular").click, ".field-scheme", "alone"),
        ("result_page", partial(tab.go, "Result"), ".density"),
        ("theme", tab.button("Dark").click, ".frame.dark"),
        ("theme", tab.button("Light").click, ".frame:not(.dark)"),
    ]
    times = defaultdict(list)
    for kind, *use in 5 * uses:
        times[kind].append(answer(tab, *use))
        tab.page.wait_for_timeout(300)
    record = {kind: statistics.median(each) for kind, each in times.items()}
    record["new_page"] = answer(tab, partial(tab.go, "Runs"), ".runs")
    tab.go("Result")
    return record | {"stop": answer(tab, tab.button("Stop").click, ".verdict", "was stopped")}


def timings() -> Record:
    with opened() as (tab, server, home, usable):
        wait_for_rest(server)
        started = time.perf_counter()
        tab.page.reload()
        tab.button("2 Model").wait_for()
        record = {"usable": usable, "reload": time.perf_counter() - started}
        wait_for_rest(server)
        record["first_plot"], record["fit"], run = fit(tab, home)
        record["fit_in_worker"] = run.summary()["seconds"]
        tab.page.wait_for_timeout(1500)
        tab.page.screenshot(path=ROOT / "assets" / "dashboard.png")
        tab.go("Model")
        tab.field("sd").first.locator("input").fill("0.4")
        record["preview"] = answer(
            tab, tab.page.get_by_text("Fitting").first.click, ".priors", "preview"
        )
        tab.page.wait_for_timeout(1000)
        _, record["refit"], run = fit(tab, home)
        record["refit_in_worker"] = run.summary()["seconds"]
        record["watching"] = cost_of_watching(tab, home)
        return record | controls(tab)


def wait_for_rest(server: psutil.Process) -> None:
    """A user's look at the page before the first click, while the workers warm."""
    while sum(worker.cpu_percent(1) for worker in server.children()) > 3:
        pass


def memory() -> Record:
    with opened() as (tab, server, home, _):
        tab.drop(*(ROOT / "tests" / "cases" / "two_modes").glob("*.[ct][so]*"))
        tab.shows("12 rows")
        record = {}
        for number in range(1, FITS_IN_A_ROW + 1):
            fit(tab, home)
            if number in (10, 30, FITS_IN_A_ROW):
                workers = sum(child.memory_info().rss for child in server.children())
                record[f"server_mb_{number}"] = server.memory_info().rss / 1e6
                record[f"workers_mb_{number}"] = workers / 1e6
        return record


def published(folder: Path) -> Record:
    problem = kohlab.load_problem(folder / "problem.toml")
    with opened() as (tab, _, home, _):
        tab.drop(folder / "problem.toml", *folder.glob("[os][bi]*.csv"))
        tab.shows(problem.title)
        tab.shows(" rows")
        _, whole, run = fit(tab, home)
        assert run.problem.title == problem.title
        expect(tab.page.locator(".verdict")).to_contain_text(run.summary()["verdict"]["headline"])
        return {"status": run.summary()["status"], "seconds": whole}


def main() -> None:
    data = reference_data()
    cells = [("timings", number) for number in range(3)] + [("memory", FITS_IN_A_ROW)]
    cells += (
        [("fit", path.parent.name) for path in sorted(data.glob("*/problem.toml"))] if data else []
    )

    def measure(kind: str, name: str | int) -> Record:
        if kind == "fit":
            return published(data / name)
        return timings() if kind == "timings" else memory()

    show(run_study("page", cells, measure, __doc__))


if __name__ == "__main__":
    main()
