"""Saying what is known of the discrepancy, and the robustness test, on the page."""

import panel as pn
import pytest

import kohlab
from dashboard.prepared import PLANE
from dashboard.unserved import control, faults, text_of
from kohlab_dashboard.state.preview import Previews
from kohlab_dashboard.state.sizes import SIZES, parsed
from kohlab_dashboard.state.watch import Snapshot
from kohlab_dashboard.views.shell import Shell

KEY = ("observables", "height")


@pytest.fixture
def shell(session):
    session.open_example("ball-drop")
    shell = Shell(session)
    session.view = "discrepancy"
    return shell


@pytest.mark.parametrize("kind", SIZES)
def test_a_size_is_known_again_from_its_formula(kind):
    slots = {"input": "p T", "at": "-2.5e-3", "new": "r1", "order": "4", "typical": "50"}
    assert parsed(SIZES[kind].formula(slots)) == (kind, {s: slots[s] for s in SIZES[kind].slots})


def test_a_size_brings_its_parameter_and_takes_it_away(session, shell):
    control(shell, *KEY, "size").value = SIZES["growing"].label
    control(shell, *KEY, "size_at").value = "0"
    problem = session.dataset.problem
    assert problem.observables["height"].discrepancy_size == "abs(time - 0)^r"
    assert list(problem.parameters) == ["g", "r"] and not session.complaints
    assert "its best fit beside this discrepancy" in text_of(shell)
    control(shell, *KEY, "size").value = SIZES["truncated"].label
    problem = session.dataset.problem
    assert list(problem.parameters) == ["g", "Lambda"]
    assert problem.observables["height"].priors.discrepancy_factor.prior == "log_normal"
    control(shell, *KEY, "discrepancy_size").value = "log(time - 2)"
    assert "has no value" in faults(shell)[(*KEY, "discrepancy_size")]
    control(shell, *KEY, "size").value = SIZES["same"].label
    assert list(session.dataset.problem.parameters) == ["g"] and not session.complaints


def test_priors_in_the_users_units_are_set_and_unset(session, shell):
    length, sd = (*KEY, "priors", "discrepancy_length", "time"), (*KEY, "priors", "discrepancy_sd")
    control(shell, *length, "fixed").value = "0.3"
    control(shell, *sd, "fixed").value = "1"
    control(shell, *sd, "prior").value = "Half-normal"
    control(shell, *sd, "sd").value = "0.05"
    priors = session.dataset.problem.observables["height"].priors
    assert (priors.discrepancy_length["time"].fixed, priors.discrepancy_sd.sd) == (0.3, 0.05)
    assert "δ's length along time (s)" in [w.label for w in shell.panel.select(pn.widgets.Select)]
    control(shell, *length, "fixed").value = ""
    control(shell, *sd, "prior").value = "From the data's scale"
    assert not session.dataset.problem.observables["height"].priors.by_unknown("")
    assert not session.complaints


def test_the_dragged_ball_in_two_clicks(open_tab):
    tab = open_tab()
    tab.page.locator(".examples select").select_option("dragged-ball")
    tab.shows("the discrepancy grows as")
    tab.button("Fit").click()
    tab.shows("rests on the size that you gave the discrepancy", timeout=120_000)
    tab.button("Robustness").click()
    tab.page.locator(".robustness-summary progress").wait_for(timeout=120_000)
    tab.shows("g depends on the model or the priors", timeout=240_000)


def test_a_changed_prior_is_previewed_only_while_nothing_else_has_changed(session):
    run = kohlab.fit(PLANE, session.workers.home / "plane", discrepancy="none")
    session.open_run(run.folder.name)
    shell, session.watch.snapshot, session.view = Shell(session), Snapshot.of(run), "model"
    previews, fitted = Previews(session), run.summary()["parameters"]["a"]
    assert previews.current() is None
    session.put(("parameters", "a", "low"), fitted["mean"])
    assert "reweighted" in text_of(shell)
    assert previews.current().draws["preview"]["a"].min() > fitted["mean"]
    session.put(("parameters", "a", "low"), 3.5)
    assert "too far" in text_of(shell)
    session.put(("parameters", "a", "low"), fitted["mean"])
    session.put(("fit", "discrepancy"), "gp")
    assert previews.current() is None and "reweighted" not in text_of(shell)
