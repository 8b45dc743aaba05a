import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from dashboard.prepared import prepare
from dashboard.serving import Dashboard, serve
from dashboard.unserved import Idle
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.watch import RunWatch


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("prepared"))


@pytest.fixture
def workers(prepared, tmp_path):
    return Idle(shutil.copytree(prepared, tmp_path / "home"))


@pytest.fixture
def session(tmp_path, monkeypatch):
    """A tab on an empty folder, whose fits are made but neither done nor watched."""
    monkeypatch.setattr(RunWatch, "_look", lambda *_: None)  # unserved, it would never pause
    return Session(Idle(tmp_path / "home"), {})


@pytest.fixture(scope="session")
def server(prepared, tmp_path_factory):
    with serve(
        home := shutil.copytree(prepared, tmp_path_factory.mktemp("served") / "home")
    ) as process:
        process.home = home
        yield process


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        reason = "Chromium is not installed"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_tab(browser, server):
    """Opens tabs, and afterwards checks that neither they nor the server met an error."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    tabs, logged = [], len(server.log.read_text())

    def open_tab(url=f"http://localhost:{server.port}/dashboard", query=None):
        tabs.append(Dashboard(context.new_page(), f"{url}?{query}" if query else url))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        stop = tab.button("Stop").first
        if not tab.page.is_closed() and stop.is_visible():
            stop.click()  # or it would hold the worker through the next tests
            tab.button("Fit").wait_for()
    context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []
    assert "Traceback" not in server.log.read_text()[logged:]
