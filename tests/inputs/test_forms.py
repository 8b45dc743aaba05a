"""Tables as they are published, and as codes write them."""

import gzip
import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml

import kohlab
from kohlab.data.load import load_data
from kohlab.problem.file import load_problem, parse_problem, save_problem
from kohlab.tables import read_matrix, read_table
from kohlab.tables.guess import guess_observable
from problems import line, on_a_line

FILES = Path(__file__).parents[1] / "files"
CAUSES = {
    "errors_all_blank": "'?y_err.*no values.*formulas",
    "hepdata_block_not_chosen": "2 blocks.*RE",
}


def written(folder, text, name="t.dat"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def loaded(seen, **settings):
    return load_data(parse_problem(line(seen, **settings))).observables["y"]


@pytest.mark.parametrize("form", sorted(path.name for path in FILES.iterdir()))
def test_each_form_gives_its_answer_or_its_cause(form, tmp_path):
    expected = json.loads((FILES / form / "expected.json").read_text())
    if expected.get("refused"):
        with pytest.raises(kohlab.InputError, match=CAUSES[form]):
            load_data(load_problem(FILES / form))
    else:
        found = kohlab.fit(FILES / form, tmp_path / "run").parameters.loc["a", ["mean", "sd"]]
        assert found.to_dict() == pytest.approx(expected["a"], abs=0.005)


@pytest.mark.parametrize(
    ("cell", "value", "low", "high"),
    [
        ("1.84 ± 0.03 ± 0.04", 1.84, 0.05, 0.05),
        ("1.84(3)(4)e-3", 1.84e-3, 5e-5, 5e-5),
        ("1.84(+12-8)", 1.84, 0.08, 0.12),
        ("18.4(+1.2,−0.8)", 18.4, 0.8, 1.2),
        ("-1.84 +0.12 -0.08 ± 0.05", -1.84, np.hypot(0.08, 0.05), 0.13),
    ],
)
def test_several_errors_in_a_cell(cell, value, low, high):
    found = loaded(pd.DataFrame({"x": [0, 1], "y": [cell, "1(1)"]}), error=None).observations
    assert [found.output[0], *np.array(found.bars)[:, 0]] == pytest.approx([value, low, high])


@pytest.mark.parametrize(
    ("text", "second"),
    [
        ("x y\n 1.0E+00-2.0E+00\n 2.0E+00-3.0E+00\n", [-2, -3]),
        ("x y\n 1.00-12.00\n 2.00 -3.00\n", [-12, -3]),
        ("x y\n  1.001200.00\n  2.00   3.00\n", [1200, 3]),
        ("bin y\n0.5-1.0 2.0\n1.0-1.5 3.0\n", [2, 3]),
        ("x y\n1.0 2.0\n2.0******\n", [2, np.nan]),
        ('"x"\t"y"\t"e"\n"1"\t5\t2\t\n"2"\t6\t3\t\n', [2, 3]),
    ],
)
def test_what_fortran_and_r_write(text, second, tmp_path):
    table = read_table(written(tmp_path, text))
    np.testing.assert_array_equal(table.numbers("y").values, second)
    assert any("overflowed" in note for note in table.notes) == ("*" in text)


def test_an_error_that_overflowed_is_not_zero(tmp_path):
    with pytest.raises(kohlab.InputError, match=r't\.dat, column "e", row 3: the error overflowed'):
        loaded(written(tmp_path, "x y e\n1.0 2.0 0.1\n2.0 3.0*****\n"))


def hepdata(folder, inputs, *outputs):
    content = {"independent_variables": inputs, "dependent_variables": list(outputs)}
    return written(folder, yaml.safe_dump(content), f"{len(inputs)}.yaml")


def variable(name, values, **more):
    values = [own if isinstance(own, dict) else {"value": own} for own in values]
    return {"header": {"name": name}, "values": values, **more}


def test_hepdata_errors_of_every_kind(tmp_path):
    sides = [("", -0.3), (0.2, 0.5), (-0.1, 0.4), ("10%", "-5%")]
    points = [{"value": -2, "errors": [{"asymerror": {"plus": a, "minus": b}}]} for a, b in sides]
    bins = variable("x", [{"low": low, "high": low + 2} for low in range(6)])
    path = hepdata(tmp_path, [bins], variable("y", [*points, 1, "-"]))
    guess = guess_observable(read_table(path))
    found = loaded(path, error=guess["error"]).observations
    assert (guess["inputs"], found.inputs["x"].tolist()) == (["x"], [1, 2, 3, 4, 5])
    np.testing.assert_allclose(
        found.bars, [[0.3, 0, 0.1, 0.1, 0], [0, 0.5, 0.4, 0.2, 0]], atol=1e-7
    )


def test_hepdata_blocks_are_pooled_only_when_asked(tmp_path):
    blocks = [variable("y", [n, 2], qualifiers=[{"name": "E", "value": n}]) for n in (7, 13)]
    path = hepdata(tmp_path, [variable("x", [0, 1])], *blocks)
    assert guess_observable(read_table(path))["where"] == {"E": "7"}
    assert loaded(path, error=None, where={"E": 13}).observations.output.tolist() == [13, 2]
    assert len(loaded(path, error=None, inputs=["x", "E"]).observations.output) == 4
    with pytest.raises(kohlab.InputError, match="2 blocks"):
        loaded(path, error=None)


def test_a_hepdata_covariance_follows_the_order_of_the_observations(tmp_path):
    pairs = [variable("x", [1, 2, 2]), variable("x", [1, 1, 2])]
    seen = pd.DataFrame({"x": [2, 1], "y": [0.5, 0.7]})
    found = loaded(seen, error=None, covariance=hepdata(tmp_path, pairs, variable("C", [4, 1, 9])))
    np.testing.assert_array_equal(found.observations.covariance, [[9, 1], [1, 4]])
    with pytest.raises(kohlab.InputError, match="holds correlations"):
        read_matrix(hepdata(tmp_path, pairs, variable("rho", [1, 0.5, 1])))


def test_a_hepdata_covariance_needs_bins_that_hold_the_observations(tmp_path):
    pairs = [
        variable("x", [{"low": a, "high": a + 1} for a in lows]) for lows in ([1, 2, 2], [1, 1, 2])
    ]
    matrix = hepdata(tmp_path, pairs, variable("C", [4, 1, 9]))
    found = loaded(pd.DataFrame({"x": [2.4, 1.4], "y": 0.5}), error=None, covariance=matrix)
    assert found.observations.error.tolist() == [3, 2]
    with pytest.raises(kohlab.InputError, match="match no column"):
        loaded(pd.DataFrame({"x": [24, 14], "y": 0.5}), error=None, covariance=matrix)


def test_hepdata_csv_with_a_long_description_repeated_labels_signs_and_a_total(tmp_path):
    text = (
        "#: table_doi: 1\n#: description: Yields\nwith cuts, 20, 30\nand, 1, 2\n\n"
        '"#: ETA(A,B)",0.0-0.5\nx,y,sys +,sys -,sys +,sys -,total +,total -\n'
        "1,10,1,-1.2,3,-3,9,-9\n2,20,-2,2,4,-4,9,-9\n"
    )
    path = written(tmp_path, text)
    first, second = guess_observable(read_table(path))["error"]
    error = [{"column": first, "correlation": "full"}, second]
    found = loaded(path, error=error, where={"ETA(A,B)": "0.0-0.5"}).observations
    np.testing.assert_allclose(found.covariance, [[10.21, -2.2], [-2.2, 20]])


@pytest.mark.parametrize(("old", "new"), [(",", ";"), (",", "\t"), ("\n1.5,", "\n,,\n1.5,")])
def test_hepdata_csv_that_a_spreadsheet_has_saved(old, new, tmp_path):
    original = FILES / "hepdata_two_blocks" / "t.csv"
    changed = written(tmp_path, original.read_text().replace(old, new))
    pd.testing.assert_frame_equal(read_table(changed).frame, read_table(original).frame)


def test_a_column_without_a_heading_is_not_taken_for_row_names(tmp_path):
    with pytest.raises(kohlab.InputError, match="more cells"):
        read_table(written(tmp_path, "x,y\n1,10,0.1\n2,20,0.2\n"))


@pytest.mark.parametrize("ending", ["npz", "h5"])
def test_a_campaign_in_named_arrays_in_batches_on_its_own_grid(ending, tmp_path):
    grid, rng, path = np.linspace(0, 1, 30), np.random.default_rng(0), tmp_path / f"runs.{ending}"
    arrays = {"grid/x": grid}
    for batch, count in (("first", 12), ("second", 9)):
        a, b = rng.uniform(-4, 4, (2, count))
        arrays |= {f"{batch}/a": a, f"{batch}/b": b, f"{batch}/y": a[:, None] + np.outer(b, grid)}
    if ending == "npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    with pytest.raises(kohlab.InputError, match=rf'several tables.*"runs\.{ending}#'):
        read_table(path)
    batches, seen = ("first", "second"), on_a_line(7)
    problem = line(
        seen,
        {"method": "map"},
        formula=None,
        design={batch: f"{path}#{batch}" for batch in batches},
        simulations={batch: f"{path}#{batch}/y" for batch in batches},
        grid=f"{path}#grid",
    )
    saved = save_problem(problem, tmp_path / "saved")
    assert len([*saved.parent.glob("tables/runs*")]) == 1
    emulated, exact = (
        kohlab.fit(own, tmp_path / n).parameters
        for n, own in (("1", saved), ("2", line(seen, {"method": "map"})))
    )
    np.testing.assert_allclose(emulated[["mean", "sd"]], exact[["mean", "sd"]], atol=0.03)


def test_a_fine_grid_costs_nothing_where_all_curves_start_together(tmp_path):
    grid, a = np.linspace(0, 4, 41), np.linspace(0.5, 2.5, 9)
    seen = pd.DataFrame({"x": [0.33, 1.27, 2.51, 3.86], "e": 0.01}).eval("y = exp(-1.37 * x / 3)")
    simulated = {"design": pd.DataFrame({"a": a}), "grid": pd.DataFrame({"x": grid})}
    simulated |= {"formula": None, "simulations": pd.DataFrame(np.exp(-np.outer(a, grid) / 3))}
    problem = line(seen, {"method": "chi2"}, **simulated) | {"parameters": {"a": {}}}
    found = kohlab.fit(problem, tmp_path / "run").parameters.loc["a"]
    exact = 0.01 / np.linalg.norm(seen.x * seen.y / 3)
    assert found["mean"] == pytest.approx(1.37, abs=0.2 * exact)
    assert found["sd"] == pytest.approx(exact, rel=0.1)


def test_hdf5_never_reads_another_file(tmp_path):
    np.arange(3.0).tofile(tmp_path / "private")
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("x", (3,), "f8", external=[(tmp_path / "private", 0, 24)])
        file["y"], file["name"] = [1.0, 2, 3], ["a", "b", "c"]
    assert read_table(tmp_path / "t.h5").frame.to_dict("list") == {"name": [*"abc"], "y": [1, 2, 3]}


def test_a_table_that_lies_sideways(tmp_path):
    path = written(tmp_path, "x,1,2,4\nmean,5,6,7\nvariance,0.04,0.09,0.16\n")
    named = written(tmp_path, ",pi,K,p\nmean,5,6,7\nvariance,0.04,0.09,0.16\n", "named.csv")
    settings = {"sideways": True, "output": "mean", "error": {"variance": "variance"}}
    found = loaded(path, **settings).observations
    assert found.inputs["x"].tolist() == [1, 2, 4] and found.error == pytest.approx([0.2, 0.3, 0.4])
    found = loaded(named, **settings, inputs=["point"], formula="a + b").observations
    assert found.inputs["point"].tolist() == ["pi", "K", "p"] and found.output.tolist() == [5, 6, 7]


def test_parquet_keeps_its_index_beside_columns_that_cannot_be_used(tmp_path):
    frame = pd.DataFrame({"y": [1.0, 2], "raw": [b"\xff", b"a"], "none": None})
    frame.set_axis(pd.RangeIndex(4, 8, 2, name="x")).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").frame[["x", "y"]].to_numpy().tolist() == [
        [4, 1],
        [6, 2],
    ]


def test_limits_hold_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr("kohlab.limits.MAX_FILE_BYTES", 1000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"1\n" * 5000))
    with pytest.raises(kohlab.InputError, match="when unpacked"):
        read_table(tmp_path / "t.gz")
    with pytest.raises(kohlab.InputError, match="levels"):
        read_table(written(tmp_path, "dependent_variables: " + "[" * 400 + "]" * 400))


@pytest.mark.parametrize("size", [1e160, 1e-160])
def test_outputs_whose_squares_do_not_exist(size):
    with pytest.raises(kohlab.InputError, match="another unit"):
        loaded(on_a_line().assign(y=lambda t: size * t.y, e=size))
