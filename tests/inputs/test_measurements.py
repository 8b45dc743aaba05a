import random

import numpy as np
import pandas as pd
import pytest

from kohlab.data.load import load_inputs
from kohlab.errors import InputError

THREE = pd.DataFrame({"x": [1.0, 2, 3], "y": [10.0, 20, 40], "e": [1.0, 2, 3]})
COVARIANCE = np.array([[4.0, 1, 0], [1, 9, 2], [0, 2, 16]])


def observed(dataset):
    return dataset.observables["y"].observations


def test_all_faults_are_listed_at_once_and_only_for_used_columns(load, write):
    path = write("# title\nx,y,e,junk\n1,15%,1,?!\n\ntwo,2,1,a\n3,-1,,5\n4,4,-1,6\n,5,1,7\n")
    with pytest.raises(InputError) as caught:
        load(path, error="e", transform="log10")
    assert [(c.key[-1], c.message.split(":")[0]) for c in caught.value.complaints] == [
        ("output", 'table.csv, column "y", row 3'),
        ("inputs", 'table.csv, column "x", row 5'),
        ("inputs", 'table.csv, column "x", row 8'),
        ("error", 'table.csv, column "e", row 7'),
        ("transform", 'table.csv, column "y", row 6'),
    ]
    assert "is a percentage" in str(caught.value)


def test_errors_add_in_quadrature_and_a_pair_is_one_error(load, write):
    path = write("x,y,stat,lo,hi\n1,10,3,-3,5\n2,20,,2,\n3,1.84(8),,,\n4,5,,,\n5,,1,1,1\n")
    dataset = load(path, error=["stat", {"low": "lo", "high": "hi"}], asymmetric_errors="mean")
    np.testing.assert_allclose(observed(dataset).error, [5, 2, 0.08, 0])
    notes = " ".join(dataset.notes)
    assert "row 6: no value, so left out" in notes
    assert "Their mean is used" in notes


def test_log10_carries_errors_and_covariance(load):
    got = observed(load(THREE, covariance=pd.DataFrame(COVARIANCE), error="e", transform="log10"))
    slope = np.diag((np.log10(THREE.y + 1e-5) - np.log10(THREE.y - 1e-5)) / 2e-5)
    np.testing.assert_allclose(got.covariance, slope @ (COVARIANCE + np.diag([1, 4, 9])) @ slope)
    np.testing.assert_allclose(got.error**2, np.diag(got.covariance))
    np.testing.assert_allclose(got.output, np.log10(THREE.y))


def test_covariance_follows_where_missing_rows_and_blocks(load):
    matrix = pd.DataFrame(COVARIANCE)
    corner = COVARIANCE[1:, 1:]
    assert (
        observed(load(THREE, covariance=matrix, where={"x": [2, 3]})).covariance == corner
    ).all()
    gap = THREE.assign(y=[np.nan, 1, 2])
    assert (observed(load(gap, covariance=matrix)).covariance == corner).all()
    blocks = {"b": 2 * matrix, "a": matrix}
    stacked = observed(load({"a": THREE, "b": THREE}, covariance=blocks, inputs=["dataset", "x"]))
    assert (stacked.covariance == np.kron(np.diag([1, 2]), COVARIANCE)).all()
    assert stacked.labels[3] == "dataset = b, x = 1"


@pytest.mark.parametrize(
    ("matrix", "fields", "message"),
    [
        (np.eye(2), {}, "2 × 2, but there are 3"),
        (np.triu(COVARIANCE), {}, "row 1, column 2 .*symmetric"),
        ([[1, 2, 0], [2, 1, 0], [0, 0, 1]], {}, "not positive definite, from row 2"),
        (np.diag([1, 4, 9]), {"error": "e"}, "count twice"),
        (np.eye(3), {"error": "e"}, "correlation matrix"),
    ],
)
def test_bad_covariances(load, matrix, fields, message):
    with pytest.raises(InputError, match=message):
        load(THREE, covariance=pd.DataFrame(matrix), **fields)


@pytest.mark.parametrize("held", [["stat", "sys"], ["sys"]])
@pytest.mark.parametrize("named", [["stat"], ["sys"], ["stat", "sys"]])
def test_no_error_that_a_covariance_holds_is_counted_again(load, held, named):
    table = THREE.assign(stat=[0.5, 0.3, 2], sys=[1, 2, 3])
    variance = (table[held] ** 2).sum(axis=1)
    fields = {"covariance": pd.DataFrame(np.diag(variance) + 0.1 - 0.1 * np.eye(3)), "error": named}
    if set(named) & set(held):
        with pytest.raises(InputError, match="count twice"):
            load(table, **fields)
    else:
        assert observed(load(table, **fields)).error == pytest.approx(
            np.hypot(table.stat, table.sys)
        )


def test_normalisation_is_shared_within_each_group(load):
    table = THREE.assign(lab=["a", "b", "a"], e=0.0)
    fields = {"normalisation_error": 0.1, "normalisation_group": "lab", "transform": "log10"}
    expected = (0.1 / np.log(10)) ** 2 * np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]])
    np.testing.assert_allclose(observed(load(table, **fields)).covariance, expected)


@pytest.mark.parametrize("reported", [True, False])
def test_a_normalisation_error_does_not_pull_the_fit_low(load, reported):
    generator, x = np.random.default_rng(0), np.linspace(0, 1, 60)
    shape = 2 + np.sin(5 * x)

    def fit(covariance, y):
        weights = np.linalg.solve(covariance, shape)
        return weights @ y / (weights @ shape)

    ours, naive = [], []
    for _ in range(20):
        y = shape + generator.normal(0, 0.1, 60)
        table = pd.DataFrame({"x": x, "y": y, "e": 0.1 * reported})
        covariance = observed(load(table, error="e", normalisation_error=0.05)).covariance
        ours.append(fit(covariance + np.eye(60) * 0.01 * (not reported), y))
        naive.append(fit(0.01 * np.eye(60) + 0.05**2 * np.outer(y, y), y))
    assert np.mean(naive) < 0.9
    assert np.mean(ours) == pytest.approx(1, abs=0.02)


def test_holdout_keeps_replicates_together_whatever_the_seed_order_or_units(load):
    table = pd.DataFrame({"x": np.repeat(np.arange(20.0), 3), "y": np.arange(60.0)})
    data = load(table, holdout=0.25).observables["y"]
    assert len(data.test.output) == 15
    assert not set(data.test.inputs.x) & set(data.observations.inputs.x)
    other = table.assign(x=table.x * 1e3 + 1e6).sample(frac=1, random_state=1)
    again = load(other, holdout=0.25, top={"fit": {"seed": 5}}).observables["y"]
    assert set(again.test.output) == set(data.test.output)


UNIT = {"prior": "uniform", "low": 0, "high": 1}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"priors": {"a": UNIT, "b": UNIT}}, "No observable uses the parameter b"),
        ({"priors": {"a": UNIT, "x": UNIT}}, "also a parameter"),
        ({"priors": {"a": {}}}, "Give it a prior"),
        ({"priors": {"a": {"levels": [1, 2]}}}, "only the methods"),
        ({"top": {"constraints": ["a > 3"]}}, "None of"),
        ({"top": {"constraints": ["a > b"]}}, "unknown name"),
        ({"formula": "sqrt(a * (x - 2.5))"}, 'no value at "x = 1" and "x = 2"'),
        ({"formula": "-a", "transform": "log10"}, "no positive value"),
        ({"categorical": ["x"]}, "holds names"),
        ({"where": {"x": 7}}, "No row"),
        ({"where": {"kind": "a"}}, 'no column "kind"'),
        ({"output": "yy"}, 'Did you mean "y"'),
        ({"normalisation_error": 5}, "a fraction"),
        ({"error": ["e", "e"]}, "listed twice"),
    ],
)
def test_impossible_problems(load, fields, message):
    with pytest.raises(InputError, match=message):
        load(THREE, **fields)


@pytest.mark.parametrize(
    ("text", "fields", "message"),
    [
        ("n,x,y\na,1,2\nb,2,5\nTotal,3,7\n", {}, "row 4: a total"),
        ("x,y\n1 cm,2\n2 cm,5\n", {"formula": "a"}, '"1 cm" is not a number'),
        ('x,y\n0.5,"1,234"\n', {}, "thousands separator"),
        ("x,y\n1,2\n1,3\n", {"formula": "a"}, "in every row"),
    ],
)
def test_tables_that_would_mislead(load, write, text, fields, message):
    with pytest.raises(InputError, match=message):
        load(write(text), **fields)


def test_new_inputs_are_checked_like_observations(load, write):
    dataset = load(THREE)
    assert load_inputs(dataset, "y", write("X;other\n1,5;a\n")).to_dict("list") == {"x": [1.5]}
    with pytest.raises(InputError, match="row 3"):
        load_inputs(dataset, "y", write("x\n1\nfew\n"))


def test_held_out_values_do_not_reach_the_fitted_covariance(load):
    table = pd.DataFrame({"x": np.arange(20.0), "y": 5 + np.sin(np.arange(20.0)), "e": 0.3})
    fields = {"holdout": 0.3, "error": "e", "normalisation_error": 0.1}
    data = load(table, **fields).observables["y"]
    table.loc[table.x.isin(data.test.inputs.x), "y"] = 99
    np.testing.assert_array_equal(
        observed(load(table, **fields)).covariance, data.observations.covariance
    )


def test_spoiling_cells_never_silently_loses_or_changes_another_row(load, write):
    generator = random.Random(0)
    junk = ["", "NA", "-", "oops", "m", ">1", "#", "#1", '"', "a b", "a,b", "a;b", "x", "(s)", "*"]
    for _ in range(400):
        rows = [[f"n{i}", f"{i}.5", f"{i}.25", "0.1"] for i in range(generator.choice([2, 3, 8]))]
        spoilt = generator.choice([0, 0, 1, len(rows) - 1])
        for column in generator.sample(range(4), generator.randint(1, 4)):
            rows[spoilt][column] = generator.choice(junk)
        head = generator.choice(["", "# ", "A title\n"])
        separator = generator.choice([",", ";", "\t", " ", "  "])
        text = head + "\n".join(map(separator.join, [["name", "x", "y", "e"], *rows]))
        try:
            dataset = load(write(text), error="e")
        except InputError:
            continue
        got = observed(dataset)
        plain = got if got.sides is None else got.rows(got.sides == 0)
        assert (plain.output == plain.inputs.x - 0.25).all(), text
        assert set(got.output) >= {i + 0.25 for i in range(len(rows)) if i != spoilt}, text
        held_numbers = any(cell.endswith("5") for cell in rows[spoilt])
        assert len(got.output) == len(rows) or dataset.notes or not held_numbers, text
