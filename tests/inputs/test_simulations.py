import numpy as np
import pandas as pd
import pytest

from kohlab.data.load import load_data, load_inputs
from kohlab.data.snapping import snap
from kohlab.errors import InputError
from kohlab.problem.file import load_problem, parse_problem
from kohlab.tables import read_table
from kohlab.tables.guess import guess_observable

X, A = np.array([1, 2, 4, 5]) / 3, np.linspace(1, 2, 6)
GRID = np.outer(A, X)
LONG = pd.DataFrame({"a": np.repeat(A, 4), "x": np.tile(X, 6), "y": GRID.ravel()})
SEEN = pd.DataFrame({"x": X, "y": 1.5 * X})


def simulated(dataset):
    return dataset.observables["y"].simulations


def test_a_campaign_keeps_what_did_not_fail(load):
    table = pd.concat([LONG, LONG.iloc[[0]]], ignore_index=True).drop(index=13)
    table.loc[[4, 5, 6, 7, 10], "y"] = np.nan
    dataset = load(SEEN, simulations=table)
    expected = GRID.copy()
    expected[2, 2] = expected[3, 1] = np.nan
    np.testing.assert_array_equal(simulated(dataset).campaign.output, np.delete(expected, 1, 0))
    got = simulated(dataset)
    np.testing.assert_array_equal(got.output, got.parameters[:, 0] * got.inputs.x)
    assert len(got.output) == 18
    for words in ("1 exact duplicate", "1 design point left out", "1 simulation left", "lacks 1 "):
        assert words in " ".join(dataset.notes)
    assert (dataset.parameters["a"].low, dataset.parameters["a"].high) == (1, 2)


def test_scattered_simulations_are_no_campaign(load):
    table = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=["x", "a", "out"])
    dataset = load(SEEN, simulations=table, simulation_columns={"y": "out"})
    assert simulated(dataset).campaign is None
    np.testing.assert_array_equal(simulated(dataset).output, table.out)
    assert "rows 3 and 4: outside the simulations' range" in dataset.notes[0]


@pytest.mark.parametrize("matrix", [GRID, GRID.T])
def test_a_matrix_is_read_either_way_round(load, matrix):
    wide = {"simulations": pd.DataFrame(matrix), "design": pd.DataFrame({"a": A})}
    np.testing.assert_array_equal(simulated(load(SEEN, **wide)).campaign.output, GRID)
    chosen = load(SEEN.assign(k=[1, 0, 1, 1]), where={"k": 1}, **wide)
    np.testing.assert_array_equal(simulated(chosen).campaign.output, GRID[:, [0, 2, 3]])


def test_a_square_matrix_must_say_what_its_rows_are(load):
    wide = {"simulations": pd.DataFrame(GRID[:4].T), "design": pd.DataFrame({"a": A[:4]})}
    with pytest.raises(InputError, match="matrix_rows"):
        load(SEEN, **wide)
    got = simulated(load(SEEN, matrix_rows="points", **wide))
    np.testing.assert_array_equal(got.campaign.output, GRID[:4])


@pytest.mark.parametrize("table", [LONG, LONG.assign(b=3.0)])
def test_a_fixed_parameter_needs_no_varying_column(load, table):
    dataset = load(SEEN, {"b": {"fixed": 3}, "a": {}}, simulations=table)
    assert dataset.observables["y"].parameters == ["a"]


@pytest.mark.parametrize(
    ("table", "priors", "message"),
    [
        (LONG.assign(b=3.0), {"a": {}, "b": {"fixed": 4}}, "Make them agree"),
        (LONG.assign(b=3.0), {"a": {}, "b": {}}, 'column "b" is 3 in every row'),
        (LONG, {"a": {}, "b": {}}, 'no column "b"'),
        (LONG, {"a": {"prior": "normal", "mean": 1500, "sd": 100}}, "lies outside"),
        (LONG.head(8), None, "2 design points: too few"),
        (LONG.assign(y=1.0), None, "same in every simulation"),
        (LONG.iloc[::4], None, 'input "x" is .* in every simulation'),
        (
            pd.concat([LONG.assign(w=1), LONG.assign(w=2, y=LONG.y + 1)]),
            None,
            "rows 1 and 25: the same inputs",
        ),
    ],
)
def test_unusable_simulations(load, table, priors, message):
    with pytest.raises(InputError, match=message):
        load(SEEN, priors, simulations=table)


@pytest.mark.parametrize(
    ("prior", "note"),
    [({"prior": "uniform", "low": 0, "high": 2}, "reaches beyond"), ({"fixed": 5}, "is outside")],
)
def test_priors_past_the_simulations_are_pointed_out(load, prior, note):
    assert note in load(SEEN, {"a": prior}, simulations=LONG).notes[0]


def test_names_match_across_tables_and_unknown_ones_are_refused(load, write):
    table = LONG.assign(x=np.tile([104, 105, 106, 107], 6))
    dataset = load(write("x,y\n104.0,1\n106,2\n"), simulations=table, categorical=["x"])
    assert dataset.observables["y"].observations.inputs.x.tolist() == ["104", "106"]
    with pytest.raises(InputError, match='row 1: no simulation has "140"'):
        load_inputs(dataset, "y", pd.DataFrame({"x": [140]}))


def test_rounded_points_become_the_campaigns_own(load):
    dataset = load(SEEN.round(3), simulations=LONG, test=SEEN.astype("float32"))
    data = dataset.observables["y"]
    for inputs in (
        data.observations.inputs,
        data.test.inputs,
        load_inputs(dataset, "y", SEEN.round(2)),
    ):
        np.testing.assert_array_equal(inputs.x, X)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (0.3048, 0), (1e3, 1e9)])
def test_snapping_ignores_units_and_offsets(scale, offset):
    def snapped(ours, theirs):
        frames = [pd.DataFrame({"x": np.array(x) * scale + offset}) for x in (ours, theirs)]
        return np.isin(snap(*frames).x, frames[1].x).tolist()

    assert snapped(X.round(3), X) == [True] * 4
    assert snapped(X, X.round(3)) == [True] * 4
    assert snapped([1.03, 2.2, 2.96], [1.0, 2, 3]) == [False] * 3
    assert snapped([1, 1.5, 2], [1.0, 2, 3]) == [True, False, True]
    assert snapped([1.00001, 0.99999, 2], [1.0, 2, 3]) == [False, False, True]


def test_published_matrices_give_the_same_data_as_the_long_tables(reference_data):
    folder = reference_data / "jetscape_raa"
    long = load_data(load_problem(folder)).observables["raa"]
    files = {}
    for name in long.observations.inputs["dataset"].unique():
        (files[name],) = (folder / "as_published").glob(f"Data_{name.replace('_', '*_')}_*")
    observable = {
        "observations": files,
        "simulations": {k: str(v).replace("Data_", "Prediction_") for k, v in files.items()},
        "design": folder / "as_published/Design.dat",
        "simulation_columns": {"A_plus_C": "A+C", "A_over_A_plus_C": "A/(A+C)"},
        "inputs": ["dataset", "x"],
        "output": "y",
        "error": [{"low": f"{kind},low", "high": f"{kind},high"} for kind in ("stat", "sys")],
    }
    parameters = {name: {} for name in long.parameters}
    problem = parse_problem({"parameters": parameters, "observables": {"raa": observable}})
    wide = load_data(problem).observables["raa"]
    for ours, theirs, fields in (
        (wide.observations, long.observations, ("inputs", "output", "error")),
        (wide.simulations, long.simulations, ("inputs", "parameters", "output")),
        (wide.simulations.campaign, long.simulations.campaign, ("design", "points", "output")),
    ):
        for field in fields:
            np.testing.assert_array_equal(getattr(ours, field), getattr(theirs, field))


@pytest.mark.parametrize("name", ["al5083_flyer", "jetscape_raa", "spot_weld"])
def test_guesses_match_the_published_problems(reference_data, name):
    problem = load_problem(reference_data / name)
    (observable,) = problem.observables.values()
    guess = guess_observable(
        read_table(observable.observations), read_table(observable.simulations)
    )
    assert guess["parameters"] == list(problem.parameters)
    for field in ("inputs", "output", "error", "transform"):
        assert guess[field] == getattr(observable, field)
