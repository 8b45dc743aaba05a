"""A group's server: behind a password, with its fits on a Dask cluster. All on loopback."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from dashboard.serving import Dashboard, serve

RIDGE = Path(__file__).parents[1] / "cases" / "ridge"
PASSWORD = "only-a-test"


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared(cluster, tmp_path_factory):
    home = tmp_path_factory.mktemp("shared")
    login = "--basic-auth", PASSWORD, "--cookie-secret", PASSWORD
    with serve(home, *login, KOHLAB_SCHEDULER=cluster.scheduler_address) as process:
        process.home, process.url = home, f"http://localhost:{process.port}/dashboard"
        yield process
    assert "Traceback" not in process.log.read_text()


@pytest.fixture
def log_in(browser, shared):
    """Each user has a browser profile of their own, and opens a small problem."""
    tabs = []

    def log_in():
        tabs.append(tab := Dashboard(browser.new_page(), shared.url, PASSWORD))
        tab.drop(RIDGE / "problem.toml", RIDGE / "observations.csv")
        tab.shows("20 measurements")
        tab.method("MAP")
        return tab

    yield log_in
    for tab in tabs:
        tab.page.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


def test_a_fit_from_the_page_waits_for_the_cluster_and_is_done_there(log_in, cluster, shared):
    cluster.scale(0)
    tab = log_in()
    tab.button("Fit").click()
    tab.reaches("queued")
    tab.until(lambda: cluster.scheduler.tasks)
    tab.button("Stop").click()
    tab.reaches("stopped")
    tab.button("Resume").click()
    tab.reaches("queued")
    cluster.scale(1)
    tab.reaches("finished")
    expect(tab.page.locator(".verdict")).to_contain_text(
        tab.run(shared.home).summary()["verdict"]["headline"]
    )


def test_two_users_behind_a_password_share_their_runs_and_nothing_else(
    log_in, browser, cluster, shared
):
    cluster.scale(1)
    users = log_in(), log_in()
    for seed, user in enumerate(users, 11):
        user.go("Model")
        user.type("seed", str(seed))
    for user in users:
        user.button("Fit").click()
    for user in users:
        user.reaches("finished")
    runs = [user.run(shared.home) for user in users]
    assert [run.problem.fit.seed for run in runs] == [11, 12]
    assert runs[0].name != runs[1].name and runs[0].info["colour"] != runs[1].info["colour"]

    users[0].go("Runs")
    users[0].listed(runs[1].folder.name).get_by_role("button", name="Delete").click()
    users[0].shows("Undo deleting")
    users[1].go("Understand")
    users[1].shows("The open run has been deleted")

    stranger = browser.new_page()
    stranger.goto(users[0].page.url)
    stranger.locator("[name=username]").fill("stranger")
    stranger.locator("[name=password]").fill("a guess")
    stranger.keyboard.press("Enter")
    expect(stranger.get_by_text("Invalid username or password")).to_be_visible()
    stranger.context.close()
