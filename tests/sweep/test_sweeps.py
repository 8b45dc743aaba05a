import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pandas as pd
import psutil
import pytest

import kohlab
from kohlab.runs.writer import create_run
from kohlab.sweep import Cluster, run_sweep, variants
from runs.small import (
    assert_same_draws,
    contents,
    start,
    wait_until,
    write_problem,
    write_simulator,
)

EMULATED = """
[sweep]
variants = []
[sweep.vary.method]
mode.fit.method = "map"
squares.fit.method = "chi2"
[sweep.vary.prior]
wide = {}
narrow.parameters.a = { prior = "normal", mean = 1.4, sd = 0.1 }
"""
DIRECT = """
[fit]
method = "map"
[sweep]
variants = []
[sweep.vary.prior]
wide = {}
broken.parameters.a = { prior = "uniform", low = 4, high = 5 }
narrow.parameters.a = { prior = "uniform", low = 1, high = 2 }
"""
# The first call of all notes its process, and waits to be killed.
STALLS_ONCE = """marker = Path(__file__).with_name("stalled")
    if a > 3.5:
        raise ValueError("out of range")
    try:
        marker.symlink_to(str(os.getpid()))
    except FileExistsError:
        return a * x
    time.sleep(600)"""


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    path, ports = write_problem(folder, "scattered", EMULATED), []
    others = psutil.Process().children(recursive=True)

    def look(stage, fraction):
        for child in set(psutil.Process().children(recursive=True)) - set(others):
            ports.extend(child.net_connections())

    comparison = run_sweep(path, folder / "sweep", workers=2, on_progress=look)
    assert ports == []
    assert set(comparison.statuses.values()) == {"converged"}
    return path, folder / "sweep", comparison


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """A real scheduler and two worker processes, on loopback."""
    pytest.importorskip("distributed", reason="the cluster extra is not installed")
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def launch(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=folder)).kill)

        launch("scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            launch("worker", address, "--nthreads", "1", "--no-nanny")
        yield address


def test_a_sweep_gives_what_single_fits_give(local, tmp_path):
    path, folder, comparison = local
    table = pd.read_csv(folder / "comparison.csv", index_col="fit")
    grid = variants(kohlab.load_problem(path))
    assert list(table.index) == list(grid)
    for name, problem in grid.items():
        alone = kohlab.fit(problem, tmp_path / name)
        assert_same_draws(alone, comparison.runs[name])
        assert table.loc[name, "mean.a"] == pytest.approx(alone.parameters.loc["a", "mean"])
        assert kohlab.Run(folder / table.loc[name, "run"]).name == name
        assert name in str(comparison)
    assert len(list(folder.glob("emulators/*.npz"))) == 1


def test_again_does_only_what_is_missing(local, tmp_path):
    path, original, comparison = local
    folder = shutil.copytree(original, tmp_path / "sweep")
    lost = comparison.runs["mode, wide"].folder.name
    shutil.rmtree(folder / lost)
    before = contents(folder)
    stamp = next(folder.glob("emulators/*.npz")).stat().st_mtime_ns
    again = run_sweep(path, folder)
    after = contents(folder)
    assert {name for name in before if before[name] != after[name]} <= {"comparison.csv"}
    assert next(folder.glob("emulators/*.npz")).stat().st_mtime_ns == stamp
    assert_same_draws(again.runs["mode, wide"], comparison.runs["mode, wide"])


def test_changed_data_are_not_answered_with_old_runs(local, tmp_path):
    _, original, comparison = local
    folder = shutil.copytree(original, tmp_path / "sweep")
    path = write_problem(tmp_path, "scattered", EMULATED)
    assert set(run_sweep(path, folder).statuses.values()) == {"converged"}
    assert contents(folder) == contents(original)
    with (tmp_path / "observed.csv").open("a") as table:
        table.write("0.5,0.9,0.03\n")
    changed = run_sweep(path, folder, should_stop=lambda: True)
    assert "converged" not in changed.statuses.values()
    for run in comparison.runs.values():
        assert contents(folder / run.folder.name) == contents(run.folder)


def test_a_cluster_gives_the_local_results(local, scheduler, tmp_path):
    path, _, comparison = local
    remote = run_sweep(path, tmp_path / "sweep", scheduler=scheduler)
    for name, run in comparison.runs.items():
        assert_same_draws(remote.runs[name], run)
    assert len(list(tmp_path.glob("sweep/emulators/*.npz"))) == 1

    queued = create_run(comparison.runs["mode, wide"].problem, tmp_path / "one")
    with closing(Cluster(scheduler)) as cluster:
        cluster.submit(queued).result(120)
    assert_same_draws(queued, comparison.runs["mode, wide"])


@pytest.mark.parametrize("where", ["local", "cluster"])
def test_a_killed_worker_and_a_failing_fit_lose_no_other_run(request, tmp_path, where):
    address = request.getfixturevalue("scheduler") if where == "cluster" else None
    path, marker = write_simulator(tmp_path, STALLS_ONCE, DIRECT), tmp_path / "stalled"
    with ThreadPoolExecutor(1) as thread:
        sweep = thread.submit(run_sweep, path, tmp_path / "sweep", scheduler=address)
        wait_until(lambda: marker.is_symlink() or sweep.done())
        psutil.Process(int(str(marker.readlink()))).kill()
        comparison = sweep.result()
    assert comparison.statuses == {"wide": "converged", "broken": "failed", "narrow": "converged"}
    assert "out of range" in str(comparison)
    grid = variants(kohlab.load_problem(path))
    for name in ("wide", "narrow"):
        assert_same_draws(comparison.runs[name], kohlab.fit(grid[name], tmp_path / name))


def test_the_command_stopped_and_run_again(tmp_path):
    slow = 'time.sleep(0.02 * Path(__file__).with_name("slow").exists()); return a * x'
    refused = "levels.parameters.a = { levels = [1, 2] }\n"
    path, folder = write_simulator(tmp_path, slow, DIRECT + refused), tmp_path / "sweep"
    (tmp_path / "slow").touch()
    with start("sweep", path, "--out", folder, "--workers", 1) as process:
        wait_until(
            lambda: any("running" in p.read_text() for p in folder.glob("[!.]*/progress.json"))
        )
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert (output.count("stopped"), output.count("queued")) == (1, 2)
    assert not any(worker.is_running() for worker in workers)

    (tmp_path / "slow").unlink()
    process = start("sweep", path, "--out", folder)
    output, messages = process.communicate(timeout=120)
    assert process.returncode == 1
    assert output.count(" converged") == 3
    assert "levels: a has levels" in output
    assert "4 of 4 fits ended" in messages
