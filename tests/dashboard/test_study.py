"""The manual's worked study, set up from its two tables through the page's controls."""

import panel as pn
import pytest

import kohlab_examples
from dashboard.unserved import control, drop, unfold_everything
from kohlab.problem.file import load_problem
from kohlab_dashboard.parts.form import Field

FOLDER = kohlab_examples.folder("fireball")
KEYS = {"inputs", "output", "error", "simulation_error"}


def fill_a_new_line(session, key, *values):
    field = next(own for own in unfold_everything(session)[0].panel.select(Field) if own.key == key)
    field.select(pn.widgets.Button)[-1].clicks += 1
    boxes = field.select(lambda item: isinstance(item, pn.widgets.Select | pn.widgets.TextInput))
    for box, value in zip(boxes, values, strict=False):
        box.value = value


def test_the_steps_arrive_at_the_examples_problem(session):
    drop(session, FOLDER / "observations.csv", FOLDER / "simulations.csv")
    for name in ("v2", "multiplicity", "mean_pt"):
        assert session.observable == name
        fill_a_new_line(
            session, ("observables", name, "error", "correlated"), f"{name}_sys", "full"
        )
        session.add_observable()
    fill_a_new_line(
        session, ("derived",), "viscosity", "eta + slope * (T - 0.155)", "T = 0.155 to 0.35"
    )
    found, expected = session.dataset, load_problem("fireball")
    assert session.complaints == [] and list(found.predicted) == ["v3"]
    assert list(found.parameters) == list(expected.parameters)
    assert found.problem.derived["viscosity"].over == expected.derived["viscosity"].over
    for name, own in expected.observables.items():
        assert found.problem.observables[name].model_dump(include=KEYS) == own.model_dump(
            include=KEYS
        )


def test_a_response_a_value_for_each_name_and_a_joint_prior(session):
    drop(session, ("t.csv", "shot,x,y,y_err\np,1,2,0.1\np,2,4,0.1\nq,1,3,0.1\nq,2,6,0.1\n"))
    session.draft.put(("observables", "y", "formula"), "a * x + b")
    session.draft.use_parameters("y", ["a", "b"])
    session.changed(reshape=True)
    control(unfold_everything(session)[0], "observables", "y", "response").value = "n * simulator"
    session.put(("parameters", "n"), {"prior": "normal", "mean": 1, "sd": 0.2}, reshape=True)
    shell = unfold_everything(session)[0]
    control(shell, "parameters", "n", "per").value = "shot"
    control(shell, "joint_prior").value = "A mean and a covariance"
    control(shell, "joint_prior", "parameters").value = ["a", "b"]
    control(shell, "joint_prior", "mean").value = "2, 0"
    control(shell, "joint_prior", "covariance").value = "1, 0.1; 0.1, 0.25"
    assert session.complaints == []
    assert list(session.dataset.parameters) == ["a", "b", "n[p]", "n[q]"]
    assert session.dataset.parameters["b"].sd == pytest.approx(0.5)


def test_a_dropped_hepdata_table_is_guessed(session, cases):
    drop(session, cases.with_name("files") / "hepdata_two_blocks" / "t.csv")
    guessed = session.draft.get(("observables", "YIELD"))
    assert (guessed["inputs"], guessed["where"]) == (["PT [GEV]"], {"RE": "A A --> K+ X"})
    assert guessed["error"] == [{"low": "stat -", "high": "stat +"}]
