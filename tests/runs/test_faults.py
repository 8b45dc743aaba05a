import errno
import itertools
import json
import resource
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import kohlab
from kohlab import FitError, InputError
from kohlab.fitting import execute
from kohlab.runs import files
from kohlab.runs.writer import RunWriter, create_run
from runs.small import (
    OBSERVED,
    assert_same_draws,
    contents,
    start,
    write_problem,
    write_simulator,
)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return kohlab.fit(write_problem(folder, "scattered"), folder / "run", method="map")


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "copy")


def everything_in(folder):
    run = kohlab.Run(folder)
    names = ("draws", "predictions", "history", "emulator_check", "replay_draws")
    tables = [run.table(name) for name in (*names, "replay_predictions")]
    return str(run), run.predict(OBSERVED).to_csv(), [t is None or t.shape for t in tables]


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "missing": Path.unlink,
    "a list": lambda path: path.write_text("[1]"),
    "another object": lambda path: path.write_text('{"state": 3, "status": "converged"}'),
    "null": lambda path: path.write_text("null"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_named(finished, tmp_path, damage):
    for number, name in enumerate(contents(finished.folder)):
        folder = shutil.copytree(finished.folder, tmp_path / str(number))
        DAMAGE[damage](folder / name)
        before = contents(folder)
        if damage == "missing" and name.startswith("results/"):
            assert kohlab.Run(folder).table(Path(name).stem) is None
            continue
        named = "no fitted emulator|" * (damage == "missing") + Path(name).name
        with pytest.raises(InputError, match=named):
            everything_in(folder)
        assert contents(folder) == before


def test_a_table_that_lost_its_last_row_is_noticed(copy):
    table = copy / "tables" / "observed.csv"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match=r"observed.csv.*has changed"):
        kohlab.Run(copy).predict(OBSERVED)


def test_a_newer_format_is_left_alone(copy):
    (copy / "run.json").write_text('{"format_version": 3, "all": "different"}')
    before = contents(copy)
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        kohlab.resume(copy)
    assert contents(copy) == before


def test_a_refused_resumption_keeps_the_result(copy):
    progress = json.loads((copy / "progress.json").read_text())
    files.write_json(copy / "progress.json", progress | {"state": "stopped"})
    summary = json.loads((copy / "summary.json").read_text()) | {"status": "not_converged"}
    files.write_json(copy / "summary.json", summary)
    files.arrays_path(copy, "checkpoint").write_bytes(b"PK half")
    with pytest.raises(InputError, match=r"checkpoint.npz"):
        kohlab.resume(copy)
    assert kohlab.Run(copy).summary() == summary


def test_nothing_is_overwritten(copy, tmp_path):
    path, before = write_problem(tmp_path / "problem"), contents(copy)
    for taken in (copy, copy / "run.json", copy / "tables"):
        with pytest.raises(InputError, match="never overwritten"):
            kohlab.fit(path, taken, method="map")
    with pytest.raises(InputError, match="already converged"):
        kohlab.resume(copy)
    with pytest.raises(InputError, match="No run can be made"):
        kohlab.fit(path, copy / "run.json" / "below", method="map")
    assert contents(copy) == before


def test_one_writer_at_a_time(tmp_path):
    run = create_run(kohlab.load_problem(write_problem(tmp_path)), tmp_path / "run")
    with RunWriter(run):
        with pytest.raises(InputError, match="another process"):
            kohlab.resume(run)
        assert run.progress().state == "running"


def test_a_link_in_a_run_is_not_written_through(tmp_path):
    run = create_run(kohlab.load_problem(write_problem(tmp_path)), tmp_path / "run")
    (tmp_path / "mine").mkdir()
    (run.folder / "results").symlink_to(tmp_path / "mine")
    with pytest.raises(InputError, match="is a link"):
        kohlab.resume(run)
    assert contents(tmp_path / "mine") == {}


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 5, 8, 11])
def test_a_disk_that_fills(finished, tmp_path, monkeypatch, writes):
    path, count, replace = write_problem(tmp_path, "scattered"), itertools.count(), Path.replace

    def until_full(source, target):
        if next(count) > writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", until_full)
        with pytest.raises(FitError, match="disk is full"):
            kohlab.fit(path, tmp_path / "run", method="map")
    assert list(tmp_path.rglob(".*")) == []
    if (tmp_path / "run").exists():
        assert_same_draws(kohlab.resume(tmp_path / "run"), finished)


def test_the_command_under_a_limit_on_file_size(finished, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    path, folder = write_problem(tmp_path, "scattered"), tmp_path / "run"
    process = start("fit", path, "--out", folder, "--method", "map", preexec_fn=limit)
    messages = process.communicate()[1]
    assert process.returncode == 1
    assert "disk is full" in messages
    assert "Traceback" not in messages
    assert "disk is full" in kohlab.Run(folder).summary()["message"]
    assert_same_draws(kohlab.resume(folder), finished)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", "raised ZeroDivisionError at a = "),
        ("return x * np.nan", "no finite result"),
        ("return x[:3]", "one number for each"),
        ("return np.ones(2**55)", "MemoryError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return 'high'", "numbers"),
    ],
)
def test_a_simulator_that_fails(tmp_path, body, message):
    with pytest.raises(FitError, match=message):
        kohlab.fit(write_simulator(tmp_path, body), tmp_path / "run", method="map")
    summary = kohlab.Run(tmp_path / "run").summary()
    assert summary["status"] == "failed"
    assert message in summary["message"]


def test_a_simulator_with_no_value_in_places(tmp_path):
    path = write_simulator(tmp_path, "return a * x if a < 2.5 else x * np.nan")
    summary = kohlab.fit(path, tmp_path / "run", method="map", discrepancy="none").summary()
    assert summary["parameters"]["a"]["mean"] == pytest.approx(1.44, abs=0.05)
    assert any("gave no number" in note for note in summary["notes"])


def test_out_of_memory(finished, tmp_path):
    def exhaust(progress):
        if progress.stage == "Predicting":
            bytearray(sys.maxsize // 2)

    path = write_problem(tmp_path, "scattered")
    with pytest.raises(FitError, match="ran out of memory"):
        kohlab.fit(path, tmp_path / "run", method="map", on_progress=exhaust)
    assert_same_draws(kohlab.resume(tmp_path / "run"), finished)


def test_refused_input_leaves_no_folder(tmp_path):
    path = write_problem(tmp_path, 'simulator = "absent.py:model"')
    with pytest.raises(InputError, match=r"absent.py"):
        kohlab.fit(path, tmp_path / "new" / "deeper" / "run")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["observed.csv", "problem.toml"]


@pytest.mark.parametrize("place", ["model.py", "{run}/model.py", "{beside}/model.py"])
def test_a_run_never_executes_code(tmp_path, place):
    path = write_simulator(tmp_path / "mine", "return a * x")
    folder = kohlab.fit(path, tmp_path / "run", method="map").folder
    assert not list(folder.rglob("*.py"))
    assert len(kohlab.Run(folder).predict(OBSERVED, problem=path)) == len(OBSERVED)

    # The run as someone else might send it: unfinished, and naming code of their own.
    for where in (folder, tmp_path):
        (where / "model.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nmodel = max")
    problem = (folder / "problem.toml").read_text()
    theirs = place.format(run=folder, beside=tmp_path)
    (folder / "problem.toml").write_text(problem.replace(str(path.with_name("model.py")), theirs))
    for name, change in (("run.json", {"checksums": {}}), ("progress.json", {"state": "running"})):
        files.write_json(folder / name, json.loads((folder / name).read_text()) | change)
    for use in (execute, lambda run: run.predict(pd.DataFrame({"x": [0.5]}))):
        with pytest.raises(InputError, match="never"):
            use(kohlab.Run(folder))
    assert not (tmp_path / "ran").exists()
