import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from filelock import FileLock

from kohlab.errors import FitError, InputError
from kohlab.problem.schema import Problem
from kohlab.runs.writer import create_run
from kohlab.sweep.service import Workers
from kohlab.workers.pool import Pool
from kohlab.workers.process import WorkerDiedError

PROBLEM = Problem(
    parameters={"a": {"prior": "uniform", "low": 0, "high": 1}},
    observables={
        "y": {
            "observations": pd.DataFrame({"x": [1.0, 2.0], "y": [1.0, 2.0]}),
            "formula": "a * x",
            "inputs": ["x"],
            "output": "y",
        }
    },
)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(autouse=True)
def importable_stand_ins(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)


@pytest.fixture
def pool():
    pool = Pool(1, warm_up="pretend:warm_up")
    yield pool
    pool.close()


@pytest.fixture
def workers(tmp_path):
    workers = Workers(tmp_path, size=1, execute="pretend:execute", warm_up="pretend:warm_up")
    yield workers
    workers.close()


def reaches(workers, run, state):
    eventually(lambda: workers.progress(run).state == state)


def test_one_process_serves_job_after_job_and_survives_their_errors(pool):
    first = pool.submit("tab", "os:getpid").result(60)
    with pytest.raises(InputError, match="no such column"):
        pool.submit("tab", "pretend:refuse").result(60)
    with pytest.raises(FitError, match="ValueError: expected a nonnegative"):
        pool.submit("tab", "math:sqrt", -1).result(60)
    assert pool.submit("tab", "os:getpid").result(60) == first != os.getpid()


def test_owners_take_turns_however_many_jobs_one_has_queued(pool, tmp_path):
    blocker = pool.submit("a", "pretend:wait_for", tmp_path / "go")
    eventually(blocker.running)
    jobs = [(owner, pool.submit(owner, "time:monotonic_ns")) for owner in "aaabbc"]
    (tmp_path / "go").touch()
    order = sorted(jobs, key=lambda job: job[1].result(60))
    assert "".join(owner for owner, _ in order) == "bcabaa"


def test_the_same_idle_process_serves_each_job_so_that_its_emulators_are_reused():
    pool = Pool(2, warm_up="os:getpid")
    try:
        eventually(lambda: pool._free == {0, 1})
        served = set()
        for _ in range(6):
            served.add(pool.submit("tab", "os:getpid").result(60))
            eventually(lambda: pool._free == {0, 1})
        assert len(served) == 1
    finally:
        pool.close()


def test_a_worker_that_dies_while_idle_is_replaced_before_it_costs_a_job(pool):
    first = pool.submit("tab", "os:getpid").result(60)
    os.kill(first, signal.SIGKILL)
    eventually(lambda: has_ended(first))
    assert pool.submit("tab", "os:getpid").result(60) != first


def test_a_worker_that_cannot_start_fails_jobs_rather_than_holding_them():
    pool = Pool(1, warm_up="pretend:die")
    with pytest.raises(WorkerDiedError, match="status 7"):
        pool.submit("tab", "os:getpid").result(60)
    pool.close()


def test_a_killed_fit_is_marked_and_resumes_on_a_new_worker(workers):
    run = workers.start(PROBLEM, "tab")
    reaches(workers, run, "running")
    assert workers.ask("tab", "builtins:repr", run).result(60) == repr(run)  # not held up
    os.kill(workers.fits.pids[0], signal.SIGKILL)
    reaches(workers, run, "interrupted")
    assert "memory" in run.progress().message

    (workers.home / "go").touch()
    workers.resume(run, "tab")
    reaches(workers, run, "finished")


def test_stop_takes_a_waiting_run_out_of_the_queue_and_ends_a_running_one(workers):
    running, waiting = (workers.start(PROBLEM, tab) for tab in "ab")
    reaches(workers, running, "running")
    assert workers.progress(waiting).state == "queued"
    workers.stop(waiting)
    assert workers.progress(waiting).state == "stopped"
    assert workers.progress(running).state == "running"
    workers.stop(running)
    reaches(workers, running, "stopped")


def test_no_worker_outlives_a_killed_server_and_its_runs_can_be_resumed(workers, tmp_path):
    runs = [create_run(PROBLEM, tmp_path / name) for name in ("running", "waiting")]
    script = """
import sys, pathlib
from kohlab.run import Run
from kohlab.sweep.service import Workers
home = pathlib.Path(sys.argv[1])
workers = Workers(home, size=1, execute="pretend:execute", warm_up="pretend:warm_up")
for name in ("running", "waiting"):
    workers.resume(Run(home / name), "tab")
print(flush=True)
input()
"""
    command = [sys.executable, "-c", script, str(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        reaches(workers, runs[0], "running")
        assert workers.progress(runs[1]).state == "queued"  # in the other server's queue
        children = [child.pid for child in psutil.Process(server.pid).children()]
        server.kill()
    assert len(children) == 2
    eventually(lambda: all(map(has_ended, children)))

    (tmp_path / "go").touch()
    for run in runs:
        reaches(workers, run, "interrupted")
        workers.resume(run, "tab")
        reaches(workers, run, "finished")


def test_with_a_scheduler_fits_go_to_dask_and_a_stopped_one_resumes_there(tmp_path):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        workers = Workers(tmp_path, scheduler=cluster.scheduler_address)
        try:
            run = workers.start(PROBLEM.with_settings(method="chi2"), "tab")
            assert workers.progress(run).state == "queued" and workers.fits.pids == []
            workers.stop(run)
            eventually(lambda: workers.progress(run).state == "stopped")
            workers.resume(run, "tab")
            cluster.scale(1)
            eventually(lambda: workers.progress(run).state == "finished")
            assert run.summary()["parameters"]["a"]["mean"] == pytest.approx(1, abs=0.01)
        finally:
            workers.close()


def test_a_blank_scheduler_address_is_refused_and_leaves_no_run(tmp_path):
    workers = Workers(tmp_path, scheduler=" ")
    try:
        with pytest.raises(InputError, match="scheduler"):
            workers.start(PROBLEM, "tab")
        assert list(tmp_path.iterdir()) == []
    finally:
        workers.close()


def test_a_run_that_a_living_sweep_has_queued_is_not_interrupted(tmp_path):
    workers, run = Workers(tmp_path, scheduler=" "), create_run(PROBLEM, tmp_path / "study" / "M")
    try:
        with FileLock(tmp_path / "study" / "sweep.lock"):
            assert workers.progress(run).state == "queued"
        assert workers.progress(run).state == "interrupted"
    finally:
        workers.close()


def test_an_owners_short_jobs_go_first():
    pool, order = Pool(0, warm_up="os:getpid"), []
    jobs = [pool.submit("one", "builtins:float", s, seconds=s) for s in (30, 2, 9, 2.5)]
    for job in jobs:
        job.add_done_callback(lambda done: order.append(done.result()))
    threading.Thread(target=pool._serve, args=(0,), daemon=True).start()
    jobs[0].result(60)
    pool.close()
    assert order[:3] == [2, 2.5, 9]
