"""Wherever a run's numbers leave the engine, they are quoted alike and keep their cautions."""

import io

import pandas as pd
import pytest
import xarray as xr
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import kohlab
from kohlab.cli import app
from kohlab.publish.exporting import export
from kohlab.publish.tables import TABLES, table
from kohlab.runs.quote import quotes_of
from kohlab.sweep.comparison import Comparison
from studies import edited, fitted, problem

NOVEL = "A caution that no outlet knows of."


@pytest.fixture(scope="module")
def run(limit_run, tmp_path_factory):
    verdict = limit_run.summary()["verdict"]
    verdict["reasons"].append(NOVEL)
    return edited(limit_run, tmp_path_factory.mktemp("cautioned") / "run", verdict=verdict)


@pytest.fixture(scope="module")
def limit(run):
    quote = str(quotes_of(run.summary())["g"])
    assert quote.startswith("< 8.")
    return quote


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0
    return " ".join(result.output.split())


@pytest.mark.parametrize("name", ["parameters", "scores", "predictions"])
def test_tables(run, name):
    made = table(name, [run, fitted("chi2")])
    cautions = pd.read_csv(io.StringIO(made.csv())).groupby("run")["cautions"].first()
    assert NOVEL in cautions[run.name] and pd.isna(cautions["chi2"])
    assert f"{run.name}: {NOVEL}" in made.latex()


def test_every_table_has_them_in_latex(run):
    assert all(NOVEL in table(name, [run, run]).latex() for name in TABLES)


def test_the_limit_is_quoted_and_the_mean_is_not(run, limit):
    made = table("parameters", run)
    assert made.grid.rows == [["g (m/s²)", limit]]
    assert made.frame.loc[0, ["quote", "kind", "unit"]].tolist() == [limit, "upper_limit", "m/s²"]
    assert rf"${limit.removesuffix(' (95%)')}$ (95\%)" in made.latex()


def test_draws(run):
    assert NOVEL in pd.read_csv(io.BytesIO(export("draws", run, "csv")))["cautions"][0]
    with xr.open_datatree(io.BytesIO(export("draws", run, "nc")), engine="h5netcdf") as tree:
        assert NOVEL in tree.attrs["cautions"]


def test_the_command_line(run, limit, tmp_path):
    (tmp_path / "at.csv").write_text("time\n0.5\n")
    for words in (["summary"], ["identify"]):
        printed = command(*words, run.folder)
        assert NOVEL in printed and limit in printed
    assert NOVEL in command("predict", run.folder, tmp_path / "at.csv", "--draws", 2)
    assert NOVEL in command(
        "export", run.folder, "--what", "densities", "--out", tmp_path / "a.svg"
    )
    assert NOVEL in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_sweep(run, limit):
    comparison = Comparison({"M": run}, {"M": run.summary()})
    row = comparison.table().iloc[0]
    assert (row["quote.g"], row["unit.g"]) == (limit, "m/s²") and NOVEL in row["cautions"]
    assert all(text in str(comparison) for text in (limit, NOVEL, "g (m/s²)"))


def test_the_report(run, limit, tmp_path, monkeypatch):
    monkeypatch.setattr("kohlab.publish.reporting.applicable", lambda *_, **__: [])  # no figures
    page = BeautifulSoup(kohlab.report(run, tmp_path / "r.html").read_text("utf-8"), "html.parser")
    assert NOVEL in page.select_one(".verdict").text
    assert [cell.text for cell in page.select("td")].count(limit) == 2
    assert f"{run.parameters.loc['g', 'mean']:.2f} ±" not in page.text


def test_fixed_parameters_and_units_are_in_the_tables(tmp_path):
    given = problem()
    given["parameters"]["b"] = {"fixed": -0.5, "unit": "MeV"}
    run = kohlab.fit(given, tmp_path, method="chi2")
    parameters, scores, predictions = (
        table(n, run) for n in ("parameters", "scores", "predictions")
    )
    assert parameters.grid.rows[1] == ["b (MeV)", "-0.5 (fixed)"]
    assert parameters.frame.loc[1, ["mean", "kind", "unit"]].tolist() == [-0.5, "fixed", "MeV"]
    assert scores.grid.rows[0][1] == "half_life (decades)"
    assert predictions.grid.rows[0][0] == "lg(half_life / s)"
    assert predictions.frame.loc[0, "unit"] == "lg(T_{1/2} / s)"
    assert predictions.latex().count(r"\begin{tabular}") == 1
    lines = [line.split() for line in str(run).splitlines()]
    assert ["b", "-0.5", "(fixed)", "MeV"] in lines
    assert run.summary()["units"]["half_life.noise_sd"] == "decades"


def test_many_runs_get_a_row_each():
    grid = table("parameters", [fitted("chi2")] * 6).grid
    assert (grid.header[0], len(grid.header), len(grid.rows)) == ("run", 3, 6)
