"""The Data and Model pages never block a fit over something that they do not show."""

import itertools
import re

import pandas as pd
import panel as pn
import pytest

import kohlab
from dashboard.prepared import PLANE
from dashboard.unserved import control, drop, faults, press, text_of, unfold_everything
from kohlab_dashboard.state.draft import recent_drafts
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.choices import PRIORS
from kohlab_dashboard.views.shell import Shell

LINE = "x,y,y_err,kind,spare\n1,2,0.1,a,5\n2,,0.1,a,5\n3,6,0.1,a,5\n4,8,0.1,a,5\n5,-9,,b,5\n"
Y = ("observables", "y")


def set_up_a_polynomial(session, names="a"):
    drop(session, ("line.csv", LINE))
    session.draft.put((*Y, "formula"), " + ".join(f"{n} * x**{i}" for i, n in enumerate(names)))
    session.draft.use_parameters("y", list(names))
    for name in names:
        session.draft.put(("parameters", name), {"prior": "uniform", "low": 0, "high": 3})
    session.changed(reshape=True)


def test_any_two_families_and_then_fixed_and_free_leave_the_second(session):
    set_up_a_polynomial(session)
    session.view = "model"
    shell = Shell(session)
    for first, second in itertools.permutations(["uniform", "normal", "gamma"], 2):
        for family in (first, second):
            control(shell, "parameters", "a", "prior").value = PRIORS[family][0]
        chosen = session.draft.get(("parameters", "a"))
        for kind in ("Fixed", "Free"):
            groups = shell.panel.select(pn.widgets.RadioButtonGroup)
            next(group for group in groups if "Fixed" in group.options).value = kind
            assert session.complaints == []
        assert session.draft.get(("parameters", "a")) == chosen


def test_what_was_said_of_an_input_leaves_and_returns_with_it(session):
    shell, key = Shell(session), ("observables", "half_life")
    control(shell, *key, "inputs").value = ["Z", "N"]
    assert session.complaints == []
    control(shell, *key, "inputs").value = ["Z", "N", "Q"]
    assert session.dataset.problem.observables["half_life"].input_units == {"Q": "MeV"}


def test_every_hyperprior_on_offer_starts_valid_and_a_negative_one_is_refused(session):
    shell, _ = unfold_everything(session)
    key = ("observables", "half_life", "hyperpriors", "discrepancy_length")
    for label in control(shell, *key, "prior").options[::-1]:
        control(shell, *key, "prior").value = label
        assert session.complaints == [], label
    control(shell, *key, "prior").value = "Uniform"
    control(shell, *key, "low").value = "-1"
    assert "cannot be negative" in faults(shell)[key]


@pytest.mark.parametrize(
    ("key", "value", "beside", "words"),
    [
        (("parameters", "e", "high"), "many", None, "Must be a number"),
        (("parameters", "d", "prior"), "log_normal", ("parameters", "d"), "A log normal prior"),
        (("parameters", "e"), {"levels": [1, 2]}, ("parameters", "e", "levels"), "χ², L2 and KO"),
        (("fit", "chains"), 1, None, "Must be at least 2"),
        ((*Y, "noise_dof"), 1, None, "Must be above 2"),
        ((*Y, "discrepancy_kernel"), "matern", (*Y, "discrepancy_nu"), "Give ν"),
        ((*Y, "transform"), "log10", None, "set “Fitted on a scale” to Linear"),
        ((*Y, "where"), {"kind": "c"}, None, "values in the filter"),
        ((*Y, "holdout"), 2, None, "Must be below 1"),
        ((*Y, "normalisation_group"), "kind", (*Y, "normalisation_error"), "Give the error"),
        ((*Y, "inputs"), ["x", "spare"], None, "Untick it under Inputs"),
    ],
)
def test_fit_leads_to_the_control_at_fault_and_speaks_the_pages_words(
    session, key, value, beside, words
):
    set_up_a_polynomial(session, "abcde")
    session.put(key, value)
    session.view = "plan"
    shell = Shell(session)
    session.fits.start()
    ((place, note),) = faults(shell).items()
    assert place == (beside or key) and words in note
    assert not re.search(r"`|observables\.|parameters\.|fit\.|_", note)


def test_a_complaint_on_another_page_of_priors_is_named_and_one_press_away(session):
    set_up_a_polynomial(session, "abcde")
    session.put(("parameters", "e", "high"), "many")
    session.view = "model"
    shell = Shell(session)
    assert "e, high: must be a number" in text_of(shell) and not faults(shell)
    press(shell, "Show me")
    assert list(faults(shell)) == [("parameters", "e", "high")]


def test_data_says_which_rows_and_columns_are_left_out(session):
    set_up_a_polynomial(session)
    session.put((*Y, "where"), {"kind": "a"})
    shown = text_of(Shell(session))
    for words in ("3 measurements", "row 3: no value", "unless kind is a", "no role: spare."):
        assert words in shown


@pytest.mark.parametrize("method", ["map", "chi2"])
def test_a_fit_with_every_parameter_fixed_has_its_verdict_and_its_topics(workers, method):
    problem = PLANE.model_dump() | {"parameters": {"a": {"fixed": 2}, "b": {"fixed": -1}}}
    run = kohlab.fit(problem, out=workers.home / "fixed", method=method)
    session = Session(workers, {"run": "fixed", "view": "fit"})
    shell = Shell(session)
    assert run.summary()["verdict"]["headline"] in text_of(shell)
    session.view = "understand"
    groups = shell.panel.select(pn.widgets.RadioButtonGroup)
    (topics,) = (group for group in groups if "topics" in group.css_classes)
    for session.topic in topics.options.values():
        assert "unexpectedly" not in text_of(shell), session.topic


def test_recent_set_ups_tell_their_problems_apart(session):
    for name in ("observations.csv", "Cooling_curve_data.csv"):
        session.open_example("ball-drop")
        drop(session, (name, LINE))
        session.draft.use_parameters("y", ["a"])
        session.changed()
    session.open_example("tuo-wu")
    shell = Shell(session)
    press(shell, "▸ Recent set-ups")
    assert "observations.csv · a by" in text_of(shell)
    press(shell, "y against x")
    press(shell, "Cooling curve")
    assert session.draft.title == "Cooling curve"


def test_a_removed_observable_stays_within_reach_and_a_renamed_one_keeps_what_is_shelved(session):
    key = ("observables", "half_life", "label")
    session.draft.shelve(key)
    session.draft.rename_observable("half_life", "T")
    session.draft.unshelve(("observables", "T", "label"))
    session.observable = "T"
    session.remove_observable()
    assert session.draft.names("observables") == ["gamow_teller"]
    kept = (draft for _, draft in recent_drafts(session.workers.home))
    assert "nucleus" in [draft.get(("observables", "T", "label")) for draft in kept]


def test_a_half_filled_condition_is_said_not_to_count(session):
    set_up_a_polynomial(session)
    shell = Shell(session)
    press(shell, "▸ Rows: filter, hold out, stack tables")
    press(shell, "+ Add a condition")
    control(shell, *Y, "where").value = "kind"
    assert "only once its first two boxes are filled" in text_of(shell)


def test_a_table_of_several_outputs_gives_each_its_own_errors(session):
    rows = "".join(f"{t},{t**2},0.1,{2 * t},0.2\n" for t in range(1, 7))
    drop(session, ("ball.csv", "t,fall,fall_err,speed,speed_err\n" + rows))
    shell, key = Shell(session), ("observables", "speed")

    def roles():
        section = session.draft.get(("observables", session.observable))
        return section["inputs"], section["output"], section["error"]

    assert roles() == (["t"], "speed", "speed_err")
    control(shell, *key, "output").value = "fall"
    assert roles() == (["t"], "fall", "fall_err")
    session.add_observable()
    assert roles() == (["t"], "speed", "speed_err")


def test_an_output_that_is_mostly_limits_is_still_the_output(session):
    drop(session, ("faint.csv", "x,y,y_err\n1,3.2,0.5\n2,<1.5,0.5\n3,<1.5,0.5\n4,<1.5,0.5\n"))
    assert (session.draft.get((*Y, "inputs")), session.draft.get((*Y, "error"))) == (["x"], "y_err")


def drop_a_campaign(session, values, **columns):
    """Simulations of y = k x at each of `values`, with columns made from the row's number."""
    rows = [(x, k, k * x) for k in values for x in (1, 2, 3)]
    table = pd.DataFrame(rows, columns=["x", "k", "y"])
    table = table.assign(**{name: make(table.index) for name, make in columns.items()})
    measured = "x,y,y_err\n1,0.1,0.1\n2,0.2,0.1\n3,0.3,0.1\n"
    drop(session, ("obs.csv", measured), ("sims.csv", table.to_csv(index=False)))


@pytest.mark.parametrize("families", [["Log-uniform"], ["Uniform", "Log-uniform"]])
def test_a_log_uniform_prior_starts_with_every_simulated_decade(session, families):
    drop_a_campaign(session, [10.0**-n for n in range(7)])
    shell, _ = unfold_everything(session)
    for family in families:
        control(shell, "parameters", "k", "prior").value = family
    prior = session.dataset.parameters["k"]
    assert (prior.prior, prior.low, prior.high) == ("log_uniform", 1e-6, 1)


def test_the_column_chosen_as_the_simulations_errors_is_no_longer_a_parameter(session):
    drop_a_campaign(session, range(1, 7), jitter=lambda row: 0.1 + row / 1000)
    shell = Shell(session)
    assert control(shell, *Y, "parameters").value == ["k", "jitter"]
    control(shell, *Y, "simulation_error").value = "jitter"
    assert control(shell, *Y, "parameters").value == list(session.dataset.parameters) == ["k"]


@pytest.mark.parametrize("name", ["rep", "Replicate", "trial_no", "random_seed", "realization"])
def test_a_column_that_counts_replicates_is_not_taken_for_a_parameter(session, name):
    drop_a_campaign(session, [*range(1, 7)] * 2, **{name: lambda row: row // 18})
    assert list(session.dataset.parameters) == ["k"]


def test_a_formula_has_no_controls_of_an_emulator_unless_one_is_at_fault(session):
    set_up_a_polynomial(session)
    shell, fields = unfold_everything(session)
    keys = {part for field in fields if field.key[:2] == Y for part in field.key}
    assert {"discrepancy_kernel", "discrepancy_mean", "noise_sd"} <= keys
    assert not {"kernel", "emulator", "kernel_form", "mean", "nugget_sd"} & keys
    assert "Range of simulations" not in control(shell, "parameters", "a", "prior").options
    session.draft.put((*Y, "kernel"), "matern")
    session.draft.put((*Y, "nu"), -1)
    session.changed(reshape=True)
    assert list(faults(shell)) == [(*Y, "nu")]
