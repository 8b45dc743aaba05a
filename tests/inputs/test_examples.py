import importlib

import numpy as np
import pandas as pd
import pytest

import kohlab_examples
from kohlab.data.load import load_data
from kohlab.formula import Formula
from kohlab.problem.file import load_problem
from kohlab_examples.beta_decay import make as beta_decay
from kohlab_examples.liquid_drop import make as liquid_drop
from kohlab_examples.tuo_wu import make as tuo_wu


@pytest.mark.parametrize("name", kohlab_examples.names())
def test_tables_are_what_the_script_makes(name):
    if name in ("beta-decay", "liquid-drop"):
        pytest.importorskip("mendeleev", reason="the examples extra is not installed")
    folder = kohlab_examples.folder(name)
    made = importlib.import_module(f"kohlab_examples.{folder.name}.make").tables()
    assert {path.stem for path in folder.glob("*.csv")} == set(made)
    for stem, table in made.items():
        stored = pd.read_csv(folder / f"{stem}.csv")
        pd.testing.assert_frame_equal(stored, table.reset_index(drop=True), check_dtype=False)


@pytest.mark.parametrize("name", kohlab_examples.names())
def test_no_example_extrapolates(name):
    assert not [note for note in load_data(load_problem(name)).notes if "extrapolates" in note]


def test_beta_decay_tests_on_other_nuclei():
    data = load_data(load_problem("beta-decay")).observables["half_life"]
    assert (len(data.observations.labels), len(data.test.labels)) == (25, 171)
    assert not set(data.observations.labels) & set(data.test.labels)


def test_the_phase_space_of_the_neutron():
    assert beta_decay.phase_space(1, 1, 0.782) == pytest.approx(1.6887, rel=2e-3)


def test_the_liquid_drop_formula_is_the_scripts():
    values = {"Z": 82, "N": 126, "aV": 15.8, "aS": 18.3, "aC": 0.714, "aA": 23.2}
    text = load_problem("liquid-drop").observables["binding_energy"].formula
    assert Formula(text, values)(values) == pytest.approx(liquid_drop.simulator(**values))
    assert liquid_drop.simulator(**values) == pytest.approx(1636.4, rel=0.01)


@pytest.mark.parametrize(
    ("phi", "expected"), [(1, [15.335, 37.316, 17978.65]), (4, [26.363, 41.912, 18.808])]
)
def test_the_three_codes_have_the_known_native_norms(phi, expected):
    problem = load_problem("tuo-wu")
    measured = load_data(problem).observables["y"].observations
    values = {"x": (x := measured.inputs["x"].to_numpy()), "code": np.array([[1], [2], [3]])}
    codes = Formula(problem.observables["y"].formula, values)(values)
    np.testing.assert_allclose(codes, tuo_wu.simulator(**values), atol=1e-8)
    misses, kernel = measured.output - codes, np.exp(-phi * np.subtract.outer(x, x) ** 2)
    np.testing.assert_allclose(np.diag(misses @ np.linalg.solve(kernel, misses.T)), expected, 1e-4)
