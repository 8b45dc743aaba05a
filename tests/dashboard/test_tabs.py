"""Tabs without a browser: ten on one real worker, and one that is still loading."""

import time
from types import SimpleNamespace

import panel as pn

from kohlab.sweep.service import Workers
from kohlab_dashboard.state.background import Background
from kohlab_dashboard.state.draft import recent_drafts
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.watch import RunWatch

# In place of the fit: waits for the test's word, and then notes the seed that it was given.
STAND_IN = """
import time

def warm_up():
    pass

def execute(run):
    while not (run.folder.parent / "go").exists():
        time.sleep(0.02)
    with (run.folder.parent / "served").open("a") as served:
        print(run.problem.fit.seed, file=served)
"""


def test_ten_tabs_share_no_settings_take_turns_and_lose_nothing_on_closing(tmp_path, monkeypatch):
    (tmp_path / "stand_in.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(RunWatch, "_look", lambda *_: None)  # unserved, it would never pause
    workers = Workers(tmp_path, size=1, execute="stand_in:execute", warm_up="stand_in:warm_up")
    try:
        first = Session(workers, {})
        first.open_example("ball-drop")
        tabs = [first, *(Session(workers, first.link) for _ in range(9))]
        for number, tab in enumerate(tabs):
            tab.put(("fit", "seed"), 100 + number)
        assert [tab.dataset.problem.fit.seed for tab in tabs] == list(range(100, 110))

        for _ in range(3):
            first.fits.queue()
        for tab in tabs[1:5]:
            tab.fits.start()
        tabs[4].put(("title",), "Edited after the click")
        tabs[9].put(("fit", "seed"), "unfinished")
        fitting, editing, folder = tabs[4].link, tabs[9].link, tabs[4].watch.run.folder
        del tabs, tab, first

        (tmp_path / "served").touch()
        (tmp_path / "go").touch()
        deadline = time.monotonic() + 120
        while len(served := (tmp_path / "served").read_text().split()) < 7:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert served == ["100", "101", "102", "103", "104", "100", "100"]

        reopened = Session(workers, fitting)
        assert reopened.watch.run.folder == folder
        assert reopened.draft.get(("title",)) == "Edited after the click"
        assert "unfinished" in [draft.get(("fit", "seed")) for _, draft in recent_drafts(tmp_path)]
        assert Session(workers, editing).draft.get(("fit", "seed")) == "unfinished"
    finally:
        workers.close()


def test_no_result_is_delivered_between_sending_a_page_and_its_being_drawn(monkeypatch):
    loaded, delivered = [], []
    monkeypatch.setattr(type(pn.state), "onload", lambda _, call: loaded.append(call))
    session = SimpleNamespace(connection_count=0)
    document = SimpleNamespace(
        session_context=SimpleNamespace(session=session), add_next_tick_callback=lambda call: call()
    )
    background = Background(document)
    background.later(0, lambda: delivered.append("before the page is sent"))
    session.connection_count = 1
    background.later(0, lambda: delivered.append("while it is drawn"))
    assert delivered == ["before the page is sent"]
    loaded[0]()
    assert delivered[1:] == ["while it is drawn"]
