"""The page, timed in Chromium, and every published problem fitted through it.

The cell `timings` also takes the README's screenshot.
"""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from benchmarks.study import Record, reference_data, run_study, show
from playwright.sync_api import expect, sync_playwright
from tests.dashboard.serving import ROOT, Dashboard, serve

import kohlab

FITS_IN_A_ROW = 50
THINKING_MS = 12_000  # a user's look at the page before the first click, while the worker warms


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


def seconds(action: Callable[[], object], done: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    done()
    return time.perf_counter() - started


def fit(tab: Dashboard, home: Path) -> tuple[float, float, kohlab.Run]:
    """Seconds from the click to the first live result in the run and to its end, and the run."""
    before, started = set(home.glob("*/run.json")), time.perf_counter()
    tab.button("Fit").click()
    (info,) = tab.until(lambda: {p for p in home.glob("[!.]*/run.json") if p not in before})
    run = kohlab.Run(info.parent)
    tab.until(lambda: run.table("draws") is not None and (tab.plot("density") or {}).get("points"))
    first = time.perf_counter() - started
    tab.until(lambda: not run.progress().active, 1800)
    assert run.progress().state == "finished", run.progress().message
    tab.reaches("finished")
    return first, time.perf_counter() - started, run


def timings() -> Record:
    with opened() as (tab, _, home, usable):
        tab.page.wait_for_timeout(THINKING_MS)
        reload = seconds(tab.page.reload, tab.button("2 Model").wait_for)
        tab.page.wait_for_timeout(1000)
        first, whole, run = fit(tab, home)
        tab.page.wait_for_timeout(1500)
        tab.page.screenshot(path=ROOT / "assets" / "dashboard.png")
        tab.go("Model")
        tab.type("sd", "0.4")
        tab.page.wait_for_timeout(1000)
        refit = fit(tab, home)[1]
        tab.go("Model")
        tab.type("min_ess", "1000000")
        tab.button("Fit").click()
        tab.reaches("running")
        tab.page.wait_for_timeout(3000)
        marks = {"Model": tab.field("min_ess"), "Result": tab.page.locator(".density").first}
        switches = [
            seconds(lambda name=name: tab.go(name), marks[name].wait_for)
            for name in 3 * list(marks)
        ]
        stop = seconds(tab.button("Stop").click, lambda: tab.reaches("stopped"))
        return {
            "usable": usable,
            "reload": reload,
            "first_plot": first,
            "fit": whole,
            "fit_in_worker": run.summary()["seconds"],
            "refit": refit,
            "page_switch": sorted(switches)[len(switches) // 2],
            "stop": stop,
        }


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
        return (
            published(data / name)
            if kind == "fit"
            else timings()
            if kind == "timings"
            else memory()
        )

    show(run_study("page", cells, measure, __doc__))


if __name__ == "__main__":
    main()
