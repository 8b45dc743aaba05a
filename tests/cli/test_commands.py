import inspect
import io
import json
import socket
import subprocess
import sys
import urllib.request

import pandas as pd
import pytest
from typer.testing import CliRunner

import kohlab
import kohlab_examples
from kohlab.cli import COMMANDS, app, fit
from kohlab.problem.schema import FitSettings
from kohlab.runs.quote import cautions_of
from runs.small import OBSERVED, start, write_problem, write_simulator

MORE_OBSERVABLES = """
[observables.twice]
observations = "twice.csv"
inputs = ["x"]
output = "w"
formula = "2 * a * x"
[observables.later]
observations = "later.csv"
inputs = ["t"]
output = "y"
formula = "a * t"
"""


def kohlab_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    OBSERVED.assign(w=2 * OBSERVED["y"]).to_csv(folder / "twice.csv", index=False)
    OBSERVED.rename(columns={"x": "t"}).to_csv(folder / "later.csv", index=False)
    path = write_problem(folder, more=MORE_OBSERVABLES)
    result = kohlab_command("fit", path, "--out", folder / "run", "--method", "map", "--seed", 3)
    assert result.exit_code == 0
    assert "Done" in result.stderr
    assert result.stdout == kohlab_command("summary", folder / "run").stdout
    return kohlab.Run(folder / "run")


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name):
    result = kohlab_command(name, "--help")
    assert result.exit_code == 0
    assert "Usage" in result.stdout


def test_every_setting_is_an_option():
    assert set(FitSettings.model_fields) <= set(inspect.signature(fit.command).parameters)


def test_options_replace_only_their_settings(tmp_path):
    path = write_problem(tmp_path, more='[fit]\nmethod = "map"\nseed = 7\nchains = 3')
    options = ["--seed", 0, "--no-emulator-uncertainty", "--predict-at", "mean"]
    assert kohlab_command("fit", path, "--out", tmp_path / "run", *options).exit_code == 0
    assert kohlab.Run(tmp_path / "run").problem.fit == FitSettings(
        method="map", seed=0, chains=3, emulator_uncertainty=False, predict_at="mean"
    )


def test_summary(run):
    summary = json.loads(kohlab_command("summary", run.folder, "--json").stdout)
    assert summary == run.summary()
    assert summary["seed"] == 3
    lines = kohlab_command("summary", run.folder).stdout.splitlines()
    _, mean, _, sd, *_ = next(line for line in lines if line.startswith("a ")).split()
    moments = summary["parameters"]["a"]
    assert float(sd) == float(f"{moments['sd']:.2g}")
    assert float(mean) == round(moments["mean"], len(sd.partition(".")[2]))


@pytest.mark.parametrize(
    ("table", "options", "observable", "said"),
    [
        ("t\n0.5\n", [], "later", ""),
        ("x\n0.5\n", [], "y", "Predicting y. Use --observable for twice.\n"),
        ("x,w\n0.5,1\n", [], "twice", "Predicting twice. Use --observable for y.\n"),
        ("x\n0.5\n", ["--observable", "twice"], "twice", ""),
    ],
)
def test_predict_chooses_the_observable(run, tmp_path, table, options, observable, said):
    path = tmp_path / "at.csv"
    path.write_text(table)
    result = kohlab_command("predict", run.folder, path, "--part", "simulator", *options)
    cautions = "".join(f"{caution}\n" for caution in cautions_of(run.summary()))
    assert (result.exit_code, result.stderr) == (0, said + cautions)
    expected = run.predict(path, observable, part="simulator")
    printed = pd.read_csv(io.StringIO(result.stdout))
    pd.testing.assert_frame_equal(printed[expected.columns], expected)
    assert list(printed["observable"]) == [observable]


def test_out_of_budget_is_said_wherever_numbers_are(tmp_path):
    path, folder = write_problem(tmp_path), tmp_path / "run"
    result = kohlab_command("fit", path, "--out", folder, "--max-seconds", 0.01, "--min-ess", 10**6)
    assert result.exit_code == 3
    assert "not_converged" in result.stdout
    assert "not_converged" in kohlab_command("summary", folder).stdout
    assert "not_converged" in kohlab_command("predict", folder, tmp_path / "observed.csv").stderr
    assert kohlab_command("resume", folder).exit_code == 3


def test_resuming_a_finished_run_does_nothing(run):
    before = run.progress()
    result = kohlab_command("resume", run.folder)
    assert result.exit_code == 0
    assert "nothing to resume" in result.stderr
    assert run.progress() == before


def test_a_python_simulator(tmp_path):
    path, folder = write_simulator(tmp_path, "return 1 / 0"), tmp_path / "run"
    failed = kohlab_command("fit", path, "--out", folder, "--method", "map")
    assert failed.exit_code == 1
    assert "ZeroDivisionError" in failed.stderr
    assert "ZeroDivisionError" in kohlab_command("summary", folder).stdout

    write_simulator(tmp_path, "print('chatter'); return a * x")
    for arguments in (["resume", folder], ["predict", folder, tmp_path / "observed.csv"]):
        refused = kohlab_command(*arguments)
        assert refused.exit_code == 2
        assert "--problem" in refused.stderr
        result = kohlab_command(*arguments, "--problem", path)
        assert result.exit_code == 0
        assert "chatter" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.toml", "--out", "a/run"], "no problem file absent.toml"),
        (["fit", "problem.toml", "--out", "a/run", "--method", "mcmx"], 'Did you mean "mcmc"'),
        (["fit", "problem.toml", "--out", "a/run", "--seed", "-1"], "seed must be at least 0"),
        (["fit", "problem.toml", "--out", "a/run", "--max-seconds", "nan"], "max_seconds"),
        (["fit", "problem.toml", "--out", "a/run"], "no file"),
        (["fit", "problem.toml", "--out", "observed.csv"], "never overwritten"),
        (["fit", "problem.toml"], "--out"),
        (["check", "problem.toml"], "no file"),
        (["sweep", "problem.toml", "--out", "a/runs"], "no file"),
        (["sweep", "ball-drop", "--out", "."], "holds no sweep"),
        (["summary", "."], "not a run"),
        (["resume", "absent"], "not a run"),
        (["examples", "bal-drop", "a"], 'Did you mean "ball-drop"'),
        (["examples", "ball-drop", "."], "never overwritten"),
    ],
)
def test_bad_input(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_problem(tmp_path, 'simulator = "absent.py:model"')
    result = kohlab_command(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["observed.csv", "problem.toml"]


def test_users_text_is_neither_markup_nor_escapes(tmp_path):
    path = write_problem(tmp_path, more='[fit]\nmethod = "map"')
    title = r'title = "[/bold]:smile:\u001b[2J\u009b"'
    path.write_text(path.read_text().replace('title = "Slope"', title))
    for arguments in (["check", path], ["fit", path, "--out", tmp_path / "run"]):
        assert r"[/bold]:smile:\x1b[2J\x9b" in kohlab_command(*arguments).stdout
    assert kohlab_command("summary", tmp_path / "run", "--json").stdout.isascii()
    assert r"[red]\x1b is not a run" in kohlab_command("summary", "[red]\x1b").stderr


def test_an_example_copied_out_passes_the_check(tmp_path):
    listing = kohlab_command("examples").stdout.splitlines()
    assert set(kohlab_examples.names()) <= set(listing)
    assert kohlab_command("examples", "ball-drop", tmp_path / "mine").exit_code == 0
    result = kohlab_command("check", tmp_path / "mine" / "problem.toml")
    assert result.exit_code == 0
    row = next(line for line in result.stdout.splitlines() if line.startswith("height"))
    assert row.split()[:5] == ["height", "30", "100", "200", "dense"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (["summary", "{run}"], {"numpy"}),
        (["predict", "{run}", "{run}/tables/observed.csv"], {"tensorflow", "panel"}),
        (["fit", "{run}/problem.toml", "--out", "new"], {"tensorflow", "panel"}),
    ],
)
def test_a_command_imports_only_what_it_needs(run, tmp_path, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "kohlab"]
    command += [argument.format(run=run.folder) for argument in arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


def test_serve(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with start("serve", "--port", port, "--no-browser", cwd=tmp_path, stderr=None) as server:
        try:
            assert f"localhost:{port}" in server.stdout.readline()
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=120) as page:
                assert b"kohlab" in page.read()
            server.terminate()
            assert server.wait(60) == 0
        finally:
            server.kill()
