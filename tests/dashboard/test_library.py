"""The list of runs, the queue and every topic's card, without a browser."""

import gc
import itertools
import shutil
import subprocess
import sys
import weakref

import panel as pn
import pytest
from markupsafe import escape

import kohlab
from dashboard.prepared import PLANE
from dashboard.unserved import press
from kohlab.figures.style import BLUE, compose, line
from kohlab.fitting import execute
from kohlab.run import Run
from kohlab.runs.colours import run_colours
from kohlab.runs.quote import cautions_of, quotes_of
from kohlab_dashboard.parts.layout import typeset
from kohlab_dashboard.parts.plot import Plot
from kohlab_dashboard.parts.sheet import Sheet
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.differences import what_differs
from kohlab_dashboard.views.results import signed
from kohlab_dashboard.views.shell import Shell


def test_all_variants_are_queued_ticked_and_cannot_be_deleted_while_they_wait(workers):
    session = Session(workers, {"run": "emulated"})
    session.fits.sweep(declared=False)
    fits = {e.info["name"]: session.library.find(e.key).problem.fit for e in session.runs.chosen}
    fits = {name.removeprefix("Slope, "): fit for name, fit in fits.items()}
    assert list(fits) == ["I", "I−δ", "M", "M−δ", "VI", "χ²"]
    assert (fits["I−δ"].scheme, fits["I−δ"].discrepancy) == ("integrated", "none")
    session.delete(session.runs.selected[0])
    assert "Stop it first" in session.notice and len(session.runs.chosen) == 6


def test_a_second_sweep_fits_only_what_is_missing(workers):
    session = Session(workers, {"run": "study/exact"})
    session.fits.sweep(declared=False)
    ticked = session.runs.selected
    execute(session.library.find(ticked[-1]))
    workers.queued.clear()
    session.fits.sweep(declared=False)
    assert (session.runs.selected, workers.queued) == (
        ticked,
        ["Plane, VI", "Plane, M−δ", "Plane, M"],  # the short ones first
    )
    session.put(("parameters", "a", "high"), 5)
    session.fits.sweep(declared=False)
    assert not set(session.runs.selected) & set(ticked)


def test_a_deleted_run_outlasts_its_tab_until_the_bin_is_emptied(workers):
    Session(workers, {}).delete("emulated")
    session = Session(workers, {"view": "runs"})
    session.delete("study/exact")
    shell = Shell(session)
    press(shell, "Bin (2)")
    press(shell, "Empty the bin")
    assert len(list(workers.home.glob(".deleted/*"))) == 2
    press(shell, "Erase 2 runs for good")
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
    figures = set(menu.options.values()) - {"tables", "predict", "derived"}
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
    first = weakref.ref(plot.panel.select(pn.pane.Bokeh)[0].object.select_one({"name": "line"}))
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


def test_each_run_has_a_telling_name_and_a_colour_whatever_it_is_ticked_with(session):
    session.open_example("ball-drop")
    edits = [
        (("fit", "seed"), None),
        (("fit", "seed"), None),
        (("parameters", "g"), {"fixed": 9.8}),
        (("fit", "seed"), 5),
        (("fit", "discrepancy"), "none"),
    ]
    for key, value in edits + [(("fit", "seed"), seed) for seed in range(6, 13)]:
        session.put(key, value)
        session.fits.queue()
    runs = [session.library.find(key) for key in session.runs.selected]
    assert [run.name.removeprefix("Ball drop, ") for run in runs[:5]] == [
        *("M", "M (2)", "M, g = 9.8"),
        *("M, g = 9.8, seed 5", "M−δ, g = 9.8, seed 5"),
    ]
    own = [run.info["colour"] for run in runs]
    assert len(set(own)) == 12 and run_colours(runs[::-1]) == own[::-1]
    session.runs.rename(session.runs.selected[1], "Ball drop, M")
    assert "Another run" in session.notice and runs[1].name == "Ball drop, M (2)"


def test_the_list_quotes_each_run_with_its_cautions(workers):
    bounded = PLANE.model_copy(deep=True)
    bounded.parameters["a"].high = 1.9
    run = kohlab.fit(bounded, out=workers.home / "bounded", method="map", discrepancy="none")
    (sheet,) = Shell(Session(workers, {"view": "runs"})).panel.select(Sheet)
    (row,) = (row for row in sheet.content.split("<tr>") if 'data-key="bounded"' in row)
    cautions, quote = cautions_of(run.summary()), quotes_of(run.summary())["a"]
    assert len(cautions) > 1 and quote.kind != "mean"
    for text in (str(quote), *cautions, run.info["colour"]):
        assert escape(text) in row


def test_what_another_tab_has_deleted_restored_or_erased_is_said_plainly(workers):
    one, other = (Session(workers, {"run": "study/exact"}) for _ in range(2))
    one.delete("study/exact")
    other.fits.resume()
    assert "has been deleted" in other.notice and other.watch.run is None
    assert not (workers.home / "study" / "exact").exists()

    other.runs.look()
    other.runs.restore(other.runs.binned[0].key)
    assert other.library.find("study/exact").name == "exact"
    one.runs.undo()
    assert "no longer in the bin" in one.notice and not one.runs.deleted

    other.open_run("study/exact")
    one.delete("study/exact")
    other.view = "understand"
    assert "has been deleted" in other.notice


def test_back_returns_to_an_earlier_run_and_forward_to_the_later_edits(workers):
    session = Session(workers, {"run": "study/exact", "view": "fit"})
    earlier = session.link, session.draft.id
    session.open_run("emulated")
    later = session.link, session.draft.id
    session.put(("fit", "seed"), 8)
    session.return_to(*earlier)
    assert (session.watch.run.name, session.draft.title) == ("exact", "Plane")
    session.return_to(*later)
    assert (session.watch.run.name, session.draft.get(("fit", "seed"))) == ("emulated", 8)


def test_what_differs_is_in_the_words_of_the_controls(session):
    session.open_example("ball-drop")
    session.draft.rename_observable("height", "h.top")
    session.changed(reshape=True)
    session.fits.queue()
    own = ("observables", "h.top")
    session.put((*own, "mean"), "linear")
    session.put((*own, "extra_noise"), False)
    session.put((*own, "hyperpriors", "nugget_sd"), {"prior": "half_normal", "sd": 1})
    session.put(("constraints",), ["g > 8"])
    session.put(("fit", "discrepancy"), "none")
    session.fits.queue()
    rows = what_differs([session.library.find(key) for key in session.runs.selected]).rows
    assert {setting: values for setting, *values in rows} == {
        "Constraints": ["", "g > 8"],
        "Model discrepancy": ["Allow for it", "None"],
        "h.top, Emulator's mean": ["Automatic", "Linear"],
        "h.top, Scatter beyond the errors": ["Fit it", "None"],
        "h.top, Hyperpriors, Nugget sd, Prior": ["", "Half-normal"],
        "h.top, Hyperpriors, Nugget sd, sd": ["", "1"],
    }
