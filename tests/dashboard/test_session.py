"""The page's state, without a browser."""

import io
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import panel as pn
import pytest
import tomli_w

import kohlab_examples
from dashboard.unserved import control, drop, unfold_everything
from kohlab import limits
from kohlab.problem.file import load_problem
from kohlab.problem.schema import FitSettings, Hyperpriors, Observable, Parameter, Problem
from kohlab_dashboard.parts.form import Field
from kohlab_dashboard.state import loading
from kohlab_dashboard.state.draft import map_tables, recent_drafts
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.choices import PRIORS

CASES = Path(__file__).parents[1] / "cases"
BALL = [CASES / "ball_drop" / name for name in ("observations.csv", "simulations.csv")]
EVERYTHING = """
title = "All of it"
caveat = "Made up"
constraints = ["a < b", "b < max(a, 9)"]
[parameters]
a = { prior = "beta", alpha = 2, beta = 3, low = 1e-12, high = 2.000000001, symbol = "α" }
b = { fixed = 3, unit = "MeV" }
c = { levels = [1, 2] }
[observables.y]
observations = { one = "in/t.csv", two = "in/t.csv" }
formula = "a * x + b + c"
inputs = ["x"]
output = "y"
error = ["e", { low = "lo", high = "hi" }]
where = { kind = ["007", "a, b"] }
holdout = 0.25
normalisation_error = 0.05
noise = "student_t"
discrepancy_kernel = "matern"
discrepancy_nu = 0.7
input_units = { x = "s" }
hyperpriors = { noise_sd = { prior = "half_normal", sd = 0.1 } }
[fit]
method = "chi2"
seed = 9007199254740993
emulator_uncertainty = false
"""
TABLE = "kind,x,y,e,lo,hi\n" + "".join(f'"a, b",{x},{2 * x},0.1,0.1,0.2\n' for x in range(1, 9))


def without_tables(problem):
    settings = problem.model_dump()
    map_tables(settings, lambda path: path.name)
    return settings


@pytest.mark.parametrize("name", kohlab_examples.names())
def test_every_example_opens_on_both_set_up_pages_ready_to_fit(session, name):
    session.open_example(name)
    unfold_everything(session)
    assert session.complaints == []
    assert without_tables(session.dataset.problem) == without_tables(load_problem(name))


@pytest.mark.parametrize("order", [1, -1])
def test_a_problem_file_keeps_every_setting_through_the_page_and_a_saved_zip(
    session, tmp_path, order
):
    (tmp_path / "problem.toml").write_text(EVERYTHING)
    expected = without_tables(load_problem(tmp_path))
    drop(session, *[("problem.toml", EVERYTHING), ("t.csv", TABLE)][::order])
    unfold_everything(session)
    assert session.complaints == []
    assert without_tables(session.dataset.problem) == expected

    saved = loading.packed(session.draft.settings, session.store)
    session.open_example("ball-drop")
    drop(session, ("problem.zip", saved))
    assert without_tables(session.dataset.problem) == expected


def test_every_key_of_the_problem_file_has_a_control_except_python_code(session):
    _, fields = unfold_everything(session)
    drop(session, ("problem.toml", EVERYTHING), ("t.csv", TABLE))
    session.draft.put(("observables", "y", "kernel"), "matern")
    fields += unfold_everything(session)[1]
    session.draft.put(("parameters", "a", "per"), "x")
    session.changed(reshape=True)
    fields += unfold_everything(session)[1]
    for family in ("normal", "log_normal", "gamma"):
        session.put(("parameters", "a"), {"prior": family}, reshape=True)
        fields += unfold_everything(session)[1]
    named = {"observations": "t.csv", "inputs": ["x", "kind"], "output": "y", "formula": "a * x"}
    problem = {"parameters": {"a": {"prior": "normal", "mean": 0, "sd": 1}}}
    problem["observables"] = {"y": named | {"discrepancy_size": "1 + x^3"}}
    drop(
        session,
        ("problem.toml", tomli_w.dumps(problem)),
        ("t.csv", "x,kind,y\n1,p,1\n2,q,2\n3,p,4\n"),
    )
    fields += unfold_everything(session, ["discrepancy"])[1]
    offered = {part for field in fields for part in field._key}
    sections = (Problem, Parameter, Observable, Hyperpriors, FitSettings)
    keys = {name for section in sections for name in section.model_fields}
    # The method is beside the Fit button. A sweep is kept as it was loaded.
    assert keys - offered <= {"simulator", "method", "sweep"}


def test_two_dropped_tables_become_a_new_problem_and_a_corrected_one_replaces_its_namesake(session):
    drop(session, *BALL)
    expected = load_problem(CASES / "ball_drop")
    (found,), (wanted,) = (
        session.dataset.problem.observables.values(),
        expected.observables.values(),
    )
    assert (found.inputs, found.output) == (wanted.inputs, wanted.output)
    assert list(session.dataset.parameters) == list(expected.parameters)
    assert session.draft.get(("caveat",)) is None

    session.put(("observables", session.observable, "unit"), "m")
    drop(session, ("observations.csv", "".join(BALL[0].read_text().splitlines(True)[:11])))
    assert len(session.dataset.observables[session.observable].observations.output) == 10
    assert session.draft.get(("observables", session.observable, "unit")) == "m"


def test_a_published_wide_campaign_is_stacked_by_its_file_names(session):
    if "KOHLAB_REFERENCE_DATA" not in os.environ:
        pytest.skip("KOHLAB_REFERENCE_DATA is not set")
    folder = Path(os.environ["KOHLAB_REFERENCE_DATA"], "jetscape_raa", "as_published")
    drop(session, *sorted(folder.iterdir()))
    assert session.complaints == []
    (data,) = session.dataset.observables.values()
    assert data.simulations.campaign.output.shape == (70, 66)
    assert len(data.parameters) == 5


def test_a_typing_slip_is_kept_and_answered_beside_its_field(session):
    shell, _ = unfold_everything(session)
    control(shell, "parameters", "g0", "sd").value = "0,5"
    (field,) = (field for field in shell.panel.select(Field) if "fault" in field._note.object)
    assert field._key == ("parameters", "g0", "sd")
    assert session.draft.get(("parameters", "g0", "sd")) == "0,5"
    control(shell, "parameters", "g0", "sd").value = "0.25"
    assert session.complaints == [] and session.dataset.parameters["g0"].sd == 0.25


def test_fixing_a_parameter_and_freeing_it_again_restores_its_prior(session):
    shell, _ = unfold_everything(session)
    before = session.dataset.parameters["g0"]
    for kind, fixed in (("Fixed", 1.6), ("Free", None)):
        groups = shell.panel.select(pn.widgets.RadioButtonGroup)
        next(group for group in groups if "Fixed" in group.options).value = kind
        assert session.complaints == [] and session.dataset.parameters["g0"].fixed == fixed
    assert session.dataset.parameters["g0"] == before


def test_any_walk_through_the_families_leaves_a_valid_prior(session):
    shell, _ = unfold_everything(session)
    families = list(PRIORS)
    for index in np.random.default_rng(0).integers(len(families), size=20):
        control(shell, "parameters", "v0", "prior").value = PRIORS[families[index]][0]
        assert Parameter(**session.draft.get(("parameters", "v0"))).prior == families[index]


def test_a_link_gives_a_copy_of_the_set_up_and_old_set_ups_stay_within_reach(session):
    session.put(("fit", "seed"), 5)
    other = Session(session.workers, {"setup": session.draft.id})
    other.put(("fit", "seed"), 6)
    assert Session(session.workers, {"setup": session.draft.id}).draft.get(("fit", "seed")) == 5
    session.open_example("ball-drop")
    seeds = [draft.get(("fit", "seed")) for _, draft in recent_drafts(session.workers.home)]
    assert sorted(filter(None, seeds)) == [5, 6]


def test_a_link_names_no_path(session):
    session.put(("fit", "seed"), 5)
    home = session.workers.home
    shutil.copy(home / ".setups" / f"{session.draft.id}.json", home / "elsewhere.json")
    assert Session(session.workers, {"setup": "../elsewhere"}).draft.get(("fit", "seed")) is None


def zipped(name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (("p.toml", EVERYTHING.replace("formula = ", "simulator = ")), "Python code"),
        (("p.toml", EVERYTHING.replace("in/t", "../t")), "outside"),
        (("p.toml", EVERYTHING.replace("holdout", "holdot")), "holdout"),
        (("p.zip", zipped("../problem.toml", EVERYTHING)), "leaves its folder"),
        (("p.zip", zipped("t.csv", TABLE)), "no problem.toml"),
        (("paper.csv", "%PDF-1.7 and so on"), "PDF"),
        (("big.csv", TABLE * 100), "limit"),
        (("model.py", "import numpy\n\ndef model(x, a):\n    return a * x\n"), "never runs"),
        (("names.csv", "who,where\nAda,Bern\nBo,Oslo\n"), "not a table of numbers"),
    ],
)
def test_a_bad_upload_is_refused_with_its_reason_and_costs_nothing(
    session, monkeypatch, file, reason
):
    before = session.draft.get(())
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 5000)
    monkeypatch.setattr(session, "_check", lambda: None)
    assert reason in drop(session, file).faults[0]
    assert session.draft.settings == before


def test_an_uploads_name_is_no_path(session, tmp_path):
    drop(session, ("../../../escaped.csv", TABLE))
    (stored,) = tmp_path.rglob("escaped.csv")
    assert stored.parent.parent == session.store.folder
