import copy
import io
import random
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kohlab_examples
from kohlab.errors import InputError
from kohlab.problem import schema
from kohlab.problem.archive import pack, unpack
from kohlab.problem.file import load_confined, load_problem, parse_problem, save_problem
from kohlab.tables import read_matrix, read_table

FILE = '[parameters]\na = {{}}\n[observables.y]\noutput = "y"\nobservations = {!r}\n{}\n'


def problem_with(**fields):
    observable = {"observations": "o.csv", "output": "y", "formula": "a"} | fields
    return {"parameters": {"a": {}}, "observables": {"y": observable}}


def test_every_fault_has_one_complaint_with_its_key():
    mapping = problem_with(kernal="x", transform="log", error={"low": "a"}, inputs="x", seed=1)
    mapping["observables"]["y"]["hyperpriors"] = {"noise_sd": {"prior": "gamma", "shap": 1}}
    mapping["parameters"] |= {"b": {"prior": "uniform", "low": 2, "high": 1}, "c": {"sd": -1}}
    with pytest.raises(InputError) as caught:
        parse_problem(mapping | {"fit": {"chains": 1}})
    found = {".".join(complaint.key): complaint.message for complaint in caught.value.complaints}
    expected = {
        "observables.y.kernal": 'Did you mean "kernel"',
        "observables.y.transform": 'Did you mean "log10"',
        "observables.y.error": "a column name",
        "observables.y.inputs": "a list",
        "observables.y.seed": "belongs in [fit]",
        "observables.y.hyperpriors.noise_sd.shap": 'Did you mean "shape"',
        "parameters.b": "must be less than high",
        "parameters.c.sd": "above 0",
        "fit.chains": "at least 2",
    }
    assert len(caught.value.complaints) == len(expected)
    assert [key for key, words in expected.items() if words not in found[key]] == []


def test_loading_reads_no_table_and_imports_no_code(write, tmp_path):
    write("raise SystemExit", "model.py")
    problem = load_problem(write(FILE.format("none.csv", 'simulator = "model.py:f"'), "p.toml"))
    assert problem.observables["y"].observations == tmp_path / "none.csv"
    assert problem.observables["y"].simulator == f"{tmp_path}/model.py:f"


def test_saving_keeps_tables_of_one_name_apart_and_never_copies_code(tmp_path):
    for name, text in (("a/t.csv", "y\r\n1\r\n"), ("b/T.csv", "y\n2\n")):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(text.encode())
    frame = pd.DataFrame({"y": [0.1 + 0.2, np.nan], "name": ["=007", "#NaN"], "mixed": [1, "a"]})
    observations = {"a": "a/t.csv", "b": "b/T.csv", "again": "a/t.csv"}
    mapping = problem_with(observations=observations, test=frame, formula=None, simulator=np.sin)
    for _ in range(2):
        path = save_problem(parse_problem(mapping, tmp_path), tmp_path / "saved")
    saved = load_confined(path, allow_simulator=True).observables["y"]
    assert saved.observations["a"].read_bytes() == b"y\r\n1\r\n"
    assert saved.observations["b"].read_bytes() == b"y\n2\n"
    assert saved.simulator == "<Python function sin>"
    assert len(list((tmp_path / "saved/tables").iterdir())) == 3
    pd.testing.assert_frame_equal(
        read_table(saved.test).frame, read_table(frame).frame, check_exact=True
    )


words, numbers = st.text(max_size=12), st.floats(allow_nan=False, allow_infinity=False)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    title=words,
    name=words,
    parameters=st.dictionaries(
        words,
        st.just({})
        | st.fixed_dictionaries({"fixed": numbers, "unit": words})
        | st.fixed_dictionaries({"prior": st.just("normal"), "mean": numbers, "sd": st.just(1e-9)}),
        min_size=1,
    ),
    fields=st.fixed_dictionaries(
        {},
        optional={
            "inputs": st.lists(words),
            "parameters": st.lists(words),
            "where": st.dictionaries(words, words | numbers | st.lists(words | numbers)),
            "error": st.lists(words | st.fixed_dictionaries({"low": words, "high": words})),
            "extra_noise": st.booleans(),
            "hyperpriors": st.just({"noise_sd": {"prior": "half_normal", "sd": 2}}),
        },
    ),
    seed=st.integers(0, 2**63 - 1),
)
def test_a_saved_problem_loads_as_itself(tmp_path_factory, title, name, parameters, fields, seed):
    folder = tmp_path_factory.mktemp("round_trip")
    (folder / "tables").mkdir()
    (folder / "tables/o.csv").write_text("y\n1\n")
    observable = problem_with(observations="tables/o.csv", **fields)["observables"]["y"]
    mapping = {"title": title, "parameters": parameters, "observables": {name: observable}}
    problem = parse_problem(mapping | {"fit": {"seed": seed}}, folder)
    assert load_problem(save_problem(problem, folder)) == problem


@pytest.mark.parametrize("table", ["../o.csv", "x/../../o.csv", "C:/o.csv", "link.csv", "absolute"])
def test_a_confined_problem_names_only_its_own_files(tmp_path, table):
    (tmp_path / "in").mkdir()
    (tmp_path / "o.csv").write_text("y\n1\n")
    (tmp_path / "in/link.csv").symlink_to(tmp_path / "o.csv")
    table = str(tmp_path / "in/o.csv") if table == "absolute" else table
    (tmp_path / "in/problem.toml").write_text(FILE.format(table, 'formula = "a"'))
    with pytest.raises(InputError, match="outside the problem's folder"):
        load_confined(tmp_path / "in/problem.toml")


def test_a_confined_problem_never_names_code_that_came_with_it(tmp_path):
    path = tmp_path / "in/problem.toml"
    path.parent.mkdir()
    for code, allowed in (
        ("model.py", True),
        (path.parent / "m.py", True),
        (tmp_path / "m.py", False),
    ):
        path.write_text(FILE.format("o.csv", f'simulator = "{code}:f"'))
        with pytest.raises(InputError, match="Python code"):
            load_confined(path, allow_simulator=allowed)
    assert load_confined(path, allow_simulator=True).observables["y"].simulator


def test_mangled_problems_are_accepted_or_complained_of():
    text = (kohlab_examples.folder("beta-decay") / "problem.toml").read_text(encoding="utf-8")
    generator, refused = random.Random(0), 0
    junk = [None, -1, 1e400, 10**400, "", "x", [], [[]], {}, {"a": {}}, {1: 2}, True, {"low": 1}]
    for _ in range(1500):
        section = mapping = tomllib.loads(text)
        while isinstance(section[key := generator.choice(list(section))], dict):
            if generator.random() < 0.2 or not section[key]:
                break
            section = section[key]
        key = generator.choice([key, key, "levels", "where", "fit", "design", "hyperpriors"])
        section[key] = copy.deepcopy(generator.choice(junk))
        try:
            parse_problem(mapping)
        except InputError as error:
            assert all(complaint.key for complaint in error.complaints)
            refused += 1
    assert refused > 1000


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, "content")
    return buffer.getvalue()


def test_an_archive_round_trip_overwrites_nothing(tmp_path):
    data = pack(save_problem(load_problem("logistic"), tmp_path / "a").parent)
    unpack(data, tmp_path / "b")
    assert load_confined(tmp_path / "b").observables["y"].test.is_file()
    with pytest.raises(InputError, match="overwrite"):
        unpack(data, tmp_path / "b")


def test_a_wrapping_folder_is_removed(tmp_path):
    unpack(zipped("mine/problem.toml", "mine/tables/a.csv", "__MACOSX/mine/._a"), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["problem.toml", "tables"]


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "absolute", "good/x"])
def test_a_bad_archive_leaves_nothing_behind(tmp_path, name):
    with pytest.raises(InputError):
        unpack(zipped("good", str(tmp_path / "x") if name == "absolute" else name), tmp_path / "in")
    assert list(tmp_path.rglob("*")) == [tmp_path / "in"]


def test_damaged_archives_unpack_whole_or_not_at_all(tmp_path):
    generator, good = random.Random(0), zipped("a", "b/c")
    for attempt in range(400):
        data = bytearray(good)
        data[generator.randrange(len(data))] = generator.randrange(256)
        try:
            unpack(bytes(data), folder := tmp_path / str(attempt))
        except InputError:
            assert not list(folder.iterdir())
        else:
            assert {path.read_text() for path in folder.rglob("*") if path.is_file()} <= {"content"}


def test_a_matrix_without_names_is_saved_whole(tmp_path):
    matrix = np.random.default_rng(0).random((3, 3))
    path = save_problem(
        parse_problem(
            problem_with(observations=pd.DataFrame({"y": [1]}), covariance=pd.DataFrame(matrix))
        ),
        tmp_path,
    )
    np.testing.assert_array_equal(
        read_matrix(load_problem(path).observables["y"].covariance), matrix
    )


def test_the_manual_names_every_key():
    manual = (Path(__file__).parents[2] / "docs/problem-file.md").read_text(encoding="utf-8")
    sections = (
        schema.Problem,
        schema.Parameter,
        schema.Observable,
        schema.Hyperpriors,
        schema.FitSettings,
    )
    assert [key for s in sections for key in s.model_fields if f"`{key}`" not in manual] == []
