"""The list of runs, the queue and every topic's card, without a browser."""

import gc
import itertools
import pickle
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import Future
from pkgutil import resolve_name
from types import SimpleNamespace

import panel as pn
import pytest

from dashboard.prepared import prepare
from kohlab.errors import InputError
from kohlab.figures.style import BLUE, compose, line
from kohlab.fitting import execute
from kohlab.runs.run import Run
from kohlab.workers.service import Workers
from kohlab_dashboard.parts.layout import typeset
from kohlab_dashboard.parts.plot import Plot
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.results import signed
from kohlab_dashboard.views.shell import Shell


class Idle(Workers):
    """Makes runs that nothing fits, and answers questions in this process."""

    def __init__(self, home):
        self.home, self._scheduler = home, None
        self.questions = SimpleNamespace(submit=self._answer)
        self.fits = SimpleNamespace(idle=False)
        self.queued = []

    def resume(self, run, owner):
        self.queued.append(run.name)

    def progress(self, run):
        return run.progress()

    def _answer(self, owner, function, *arguments):
        future = Future()
        try:
            future.set_result(resolve_name(function)(*pickle.loads(pickle.dumps(arguments))))
        except InputError as error:
            future.set_exception(error)
        return future


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("prepared"))


@pytest.fixture
def workers(prepared, tmp_path):
    return Idle(shutil.copytree(prepared, tmp_path / "home"))


def test_all_variants_are_queued_ticked_and_cannot_be_deleted_while_they_wait(workers):
    session = Session(workers, {"run": "emulated"})
    session.sweep(declared=False)
    fits = {e.info["name"]: session.library.find(e.key).problem.fit for e in session.runs.chosen}
    assert list(fits) == ["I", "I−δ", "M", "M−δ", "VI", "χ²"]
    assert (fits["I−δ"].scheme, fits["I−δ"].discrepancy) == ("integrated", "none")
    session.delete(session.runs.selected[0])
    assert "Stop it first" in session.notice and len(session.runs.chosen) == 6


def test_a_second_sweep_fits_only_what_is_missing(workers):
    session = Session(workers, {"run": "study/exact"})
    session.sweep(declared=False)
    ticked = session.runs.selected
    execute(session.library.find(ticked[-1]))
    workers.queued.clear()
    session.sweep(declared=False)
    assert (session.runs.selected, workers.queued) == (ticked, ["M", "M−δ", "VI"])
    session.put(("parameters", "a", "high"), 5)
    session.sweep(declared=False)
    assert not set(session.runs.selected) & set(ticked)


def test_a_deleted_run_outlasts_its_tab_until_the_bin_is_emptied(workers):
    Session(workers, {}).delete("emulated")
    session = Session(workers, {"view": "runs"})
    session.delete("study/exact")
    (empty,) = (b for b in Shell(session).panel.select(pn.widgets.Button) if "bin" in b.label)
    empty.clicks += 1
    assert "2 runs" in empty.label and len(list(workers.home.glob(".deleted/*"))) == 2
    empty.clicks += 1
    assert not list(workers.home.glob(".deleted/*")) and not session.runs.deleted
    assert len(session.runs.entries) == 2


def test_deletions_are_undone_in_turn_and_overwrite_nothing(workers):
    session = Session(workers, {"run": "emulated"})
    for key in ("emulated", "study/exact"):
        session.delete(key)
    assert session.watch.run is None and "run" not in session.link
    shutil.copytree(workers.home / "study" / "loose", workers.home / "study" / "exact")
    session.runs.undo()
    session.runs.undo()
    names = sorted(entry.info["name"] for entry in session.runs.entries)
    assert names == ["emulated", "exact", "loose", "loose", "squares"]


@pytest.mark.parametrize("key", ["../outside", "linked", "study/../emulated", "study", "{path}"])
def test_a_key_reaches_only_a_listed_run(workers, tmp_path, key):
    outside = shutil.copytree(workers.home / "emulated", tmp_path / "outside")
    (workers.home / "linked").symlink_to(outside)
    key = key.format(path=outside)
    session = Session(workers, {"run": key})
    assert session.watch.run is None and "no longer on the server" in session.notice
    session.runs.rename(key, "changed")
    session.delete(key)
    assert Run(outside).name == Run(workers.home / "emulated").name == "emulated"


def test_a_damaged_run_is_listed_with_its_reason_beside_the_others(workers):
    (workers.home / "emulated" / "run.json").write_text("{")
    session = Session(workers, {"view": "runs"})
    Shell(session)
    *sound, damaged = session.runs.entries
    assert "run.json cannot be read" in damaged.progress.message
    assert [entry.has_result for entry in sound] == [True] * 3


def test_a_link_keeps_its_run_after_the_set_up_has_moved_on(workers):
    session = Session(workers, {"run": "study/exact", "view": "understand", "topic": "corner"})
    link = session.link
    session.draft.run = "study/loose"
    session.changed()
    reopened = Session(workers, link)
    assert (reopened.watch.run.name, reopened.topic) == ("exact", "corner")


@pytest.mark.parametrize(
    "query",
    [
        {"view": "understand", "run": "emulated"},
        {"view": "understand", "run": "study/squares"},
        {"view": "compare", "runs": "study/loose|study/squares|emulated"},
    ],
)
def test_every_topic_on_offer_is_drawn(workers, query):
    session = Session(workers, query)
    page = Shell(session).panel
    (menu,) = (m for m in page.select(pn.widgets.RadioButtonGroup) if "topics" in m.css_classes)
    figures = set(menu.options.values()) - {"tables", "predict"}
    assert len(figures) > 4
    for session.topic in figures:
        assert menu.value == session.topic and page.select(pn.pane.Bokeh), session.topic


@pytest.mark.parametrize(
    ("view", "names"),
    [
        ("data", {"measurements"}),
        ("model", {"prior"}),
        ("priors", {"prior_check"}),
        ("emulator", {"predicted", "standardised", "by-point", "coverage"}),
        ("fit", {"density", "residuals"}),
    ],
)
def test_every_plot_of_the_set_up_and_the_result_is_saved_by_its_buttons(workers, view, names):
    session = Session(workers, {"run": "emulated", "view": view})
    plots = [box for box in Shell(session).panel.select(pn.Column) if "plot" in box.css_classes]
    starts = itertools.cycle({"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG"}.items())
    saved = set()
    for plot in (plot for plot in plots if plot.select(pn.pane.Bokeh)):
        (menu,), (kind, start) = plot.select(pn.widgets.CheckButtonGroup), next(starts)
        menu.value = [kind]
        name, content = session.file
        assert (session.notice, menu.value) == ("", []) and content.startswith(start)
        saved.add(name.removesuffix(f".{kind}"))
    assert saved == names


def test_a_plot_that_was_replaced_is_freed():
    plot = Plot("line")
    plot.show(compose([line([0, 1], [0, 1], BLUE)], "x", "y"))
    first = weakref.ref(plot.panel[0].object.select_one({"name": "line"}))
    for _ in range(2):
        plot.show(compose([line([0, 1], [1, 0], BLUE)], "x", "y"))
    gc.collect()
    assert first() is None


def test_only_symbols_get_subscripts_and_the_rest_stays_text():
    symbols = ["g_A", "T_{1/2}", "m_b", "<b>x_1"]
    text = "g_A T_{1/2} m_b half_life <b>x_1"
    assert typeset(text, symbols) == (
        "g<sub>A</sub> T<sub>1/2</sub> m<sub>b</sub> half_life &lt;b&gt;x<sub>1</sub>"
    )


def test_numbers_get_true_minus_signs_and_names_keep_their_hyphens():
    assert signed("-1.5e-3 to -.2, Sn-132") == "−1.5e−3 to −.2, Sn-132"


def test_every_component_of_our_own_is_known_before_the_first_tab_opens():
    code = """
import pkgutil, panel.custom, kohlab_dashboard.views.shell
early = panel.custom.JSComponent.__subclasses__()
for module in pkgutil.walk_packages(kohlab_dashboard.__path__, "kohlab_dashboard."):
    __import__(module.name)
assert early and early == panel.custom.JSComponent.__subclasses__()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
