import shlex
import subprocess
import sys

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import kohlab
from kohlab.cli import app
from kohlab.publish import account
from studies import AWKWARD, SAVED, edited, fitted


def invoke(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


def test_the_report_stands_alone_and_text_stays_text(tmp_path):
    run = edited(fitted("map"), tmp_path / "first", status="not_converged")
    run.rename(AWKWARD)
    run.annotate("<script>1</script>")
    result = invoke("report", run.folder, fitted("chi2").folder, "--out", tmp_path / "r.html")
    assert result.exit_code == 0
    assert "not_converged" in result.stderr
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    page = BeautifulSoup(text, "html.parser")
    assert page.h1.text == AWKWARD
    assert not page.select("script, link, iframe, td b, h2 b")
    assert all(image["src"].startswith("data:image/png") for image in page.select("img"))
    drawn = {image["alt"] for image in page.select("img")}
    assert {
        "Posterior densities",
        f"Chart of nuclides, {AWKWARD}",
        "Leave-one-out ranking",
    } <= drawn
    assert "Not drawn" not in text
    assert str(tmp_path) not in text
    warnings = [paragraph.text for paragraph in page.select(".warning")]
    assert warnings[0].startswith(f"{AWKWARD}: not_converged")
    assert warnings[1] == "Schematic simulator"
    rows = [[cell.text for cell in row.select("td")] for row in page.select("tr")]
    assert ["half_life", "T1/2 (s)", "Z, N", "16", "8"] in rows
    assert ["b", "g₀′", "MeV fm³", "normal: mean 0, sd 1"] in rows
    assert f"numpy {run.info['versions']['numpy']}" in page.text


def test_the_reports_command_gives_the_same_result(tmp_path, monkeypatch):
    run = edited(fitted("chi2"), tmp_path / "-it's $HOME; a run")
    monkeypatch.chdir(tmp_path)
    assert invoke(*shlex.split(account.command(run))[1:]).exit_code == 0
    again = kohlab.Run(f"{run.folder}-again")
    pd.testing.assert_frame_equal(again.parameters, run.parameters)


def test_export_lists_writes_and_does_not_overwrite(tmp_path):
    assert "densities:" in invoke("export", SAVED).stdout
    words = ("export", SAVED, "--what", "parameters", "--out", tmp_path / "table.csv")
    (tmp_path / "table.csv").write_text("mine")
    assert invoke(*words).exit_code == 2
    assert (tmp_path / "table.csv").read_text() == "mine"
    assert invoke(*words, "--overwrite").exit_code == 0
    assert pd.read_csv(tmp_path / "table.csv")["parameter"].tolist() == ["a"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--what", "densities", "--out", "a.jpg"], "png, svg, pdf"),
        (["--what", "density", "--out", "a.png"], "densities"),
        ([SAVED, "--what", "draws", "--out", "a.csv"], "only one"),
        (["--what", "scores", "--out", "a.csv", "--axis", "x"], "figures only"),
        (["--what", "densities", "--out", "a.png", "--width", "900"], "2 to 20"),
        (["--what", "run"], "both"),
    ],
)
def test_export_explains_a_wrong_request(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke("export", SAVED, *words)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_exporting_needs_no_tensorflow():
    script = (
        "import sys, kohlab; kohlab.Run(sys.argv[1]).figure('predictions').export('svg');"
        "import kohlab.publish.exporting, kohlab.publish.reporting;"
        "sys.exit('tensorflow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, SAVED]).returncode == 0
