import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kohlab
from kohlab.analysis.comparison import labelled
from kohlab.runs.names import from_netcdf, to_netcdf
from kohlab.runs.writer import create_run
from runs.small import OBSERVED, contents, write_problem


def fit_with_names(folder, parameter="a", observable="y", column="x"):
    problem = {
        "title": "<b>[red]Slope\x1b[2J",
        "parameters": {parameter: {"prior": "uniform", "low": 0, "high": 3}},
        "observables": {
            observable: {
                "observations": OBSERVED.rename(columns={"x": column}),
                "simulator": lambda **given: given[parameter] * given[column],
                "inputs": [column],
                "output": "y",
            }
        },
    }
    return kohlab.fit(problem, folder / "run", method="map"), kohlab.Problem(**problem)


@pytest.mark.parametrize(
    "names",
    [
        ("η/s", "dσ/dΩ", "E/A"),
        (".", "chain", "draw"),
        ("50%2F", "../y", "mean"),
        ("posterior", "a b.c", "precision"),
        ("index", "seconds", "<i>"),
        ("a.precision.1", "y.precision", "x"),
    ],
)
def test_awkward_names_work(tmp_path, names):
    run, problem = fit_with_names(tmp_path, *names)
    assert list(run.parameters.index) == [names[0]]
    assert names[0] in run.table("draws")
    assert [from_netcdf(name) for name in run.posterior()["posterior"].data_vars] == [names[0]]
    predicted = run.predict(OBSERVED.rename(columns={"x": names[2]}), problem=problem)
    assert predicted["mean"].to_numpy() == pytest.approx(OBSERVED["y"].to_numpy(), abs=0.1)


def test_the_precisions_of_students_noise_are_saved_but_never_shown(tmp_path):
    run = kohlab.fit(
        write_problem(tmp_path, more='noise = "student_t"'), tmp_path / "run", method="map"
    )
    saved = set(run.posterior()["hyperparameters"].data_vars)
    latent = {f"y.precision.{point + 1}" for point in range(len(OBSERVED))}
    assert saved - set(run.summary()["hyperparameters"]) == latent
    assert saved - set(run.table("draws")) == latent


@pytest.mark.parametrize(
    "name", ["chain", "draw", "diverging", "seconds", "y.noise_sd", " ", "a\0"]
)
def test_impossible_names_are_refused_before_the_fit(tmp_path, name):
    with pytest.raises(kohlab.InputError) as refusal:
        fit_with_names(tmp_path, name)
    assert refusal.value.complaints[0].key[0] == "parameters"
    assert list(tmp_path.iterdir()) == []


@settings(derandomize=True, database=None)
@given(st.text(alphabet="a%2Ff5/.\0é "))
def test_escaping_can_be_undone(name):
    assert "/" not in to_netcdf(name)
    assert from_netcdf(to_netcdf(name)) == name


def test_text_stays_text(tmp_path):
    run, _ = fit_with_names(tmp_path, "<script>", "<img>")
    run.annotate("<iframe>\x9b")
    page = run._repr_html_()
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<img", "<iframe", "<b>[red]"))
    assert "<b>[red]Slope\\x1b[2J" in str(run)
    assert str(run).replace("\n", "").isprintable()


def test_name_and_note_can_be_edited(tmp_path):
    path = write_problem(tmp_path)
    (tmp_path / "private.txt").write_text("not part of the problem")
    run = kohlab.fit(path, tmp_path / "run", method="map")
    before = contents(run.folder)
    run.rename(" First try ")
    run.annotate("Wider prior")
    with pytest.raises(kohlab.InputError, match="blank"):
        run.rename(" ")
    reopened = kohlab.Run(run.folder)
    assert (reopened.name, reopened.note) == ("First try", "Wider prior")
    assert contents(run.folder) | {"run.json": ""} == before | {"run.json": ""}
    assert {name for name in before if not name.startswith("results/")} == {
        "run.json",
        "problem.toml",
        "progress.json",
        "summary.json",
        "posterior.nc",
        "tables/observed.csv",
    }


def test_namesakes_are_numbered_by_age_in_whatever_order_they_are_given(tmp_path):
    problem = kohlab.load_problem(write_problem(tmp_path))
    older, younger = (create_run(problem, tmp_path / folder, name="M") for folder in "ba")
    assert list(labelled([younger, older]).items()) == [("M (2)", younger), ("M", older)]
