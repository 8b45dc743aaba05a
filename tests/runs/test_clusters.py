"""File systems without flock, limits of control groups, and other machines' ways."""

import errno
import fcntl
import os
import subprocess
import sys
import time

import pytest
from filelock import Timeout

import kohlab
from kohlab import machine
from kohlab.model.user_code import load_function
from kohlab.publish import account
from kohlab.runs import files, locks
from kohlab.runs.faults import explained
from problems import line, on_a_line

ON_ANOTHER_NODE = """
import socket, sys, time
socket.gethostname = lambda: "node-2"
from pathlib import Path
from kohlab.publish import account
from kohlab.runs import locks
locks.LEASE_SECONDS, locks.Lock._take_native = 1.0, lambda *_: False
with locks.Lock(Path(sys.argv[1])):
    print(flush=True)
    time.sleep(60)
"""


def refuse_flock(monkeypatch, code):
    def flock(*_):
        raise OSError(code, "refused")

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.parametrize("code", [524, errno.ENOLCK, errno.ENOSYS])
def test_a_fit_runs_and_two_writers_stay_apart(code, tmp_path, monkeypatch):
    refuse_flock(monkeypatch, code)
    states = set()

    def meanwhile(progress):
        if progress.active and not states:
            states.add(kohlab.Run(tmp_path / "run").progress().state)
            with pytest.raises(kohlab.InputError, match="another process"):
                kohlab.resume(tmp_path / "run")

    run = kohlab.fit(line(on_a_line()), tmp_path / "run", method="map", on_progress=meanwhile)
    run.rename("renamed")
    assert (states, run.summary()["status"], run.name) == ({"running"}, "converged", "renamed")


@pytest.mark.parametrize("code", [None, errno.ENOSYS])
def test_the_lock_of_another_node_holds_until_that_dies(code, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)
    if code:
        refuse_flock(monkeypatch, code)
    path = tmp_path / "fit.lock"
    with subprocess.Popen(
        [sys.executable, "-c", ON_ANOTHER_NODE, path], stdout=subprocess.PIPE
    ) as other:
        try:
            other.stdout.readline()
            time.sleep(1.2)
            assert locks.is_held(path)
            with pytest.raises(Timeout):
                locks.Lock(path).acquire(0.1)
        finally:
            other.kill()
    time.sleep(1.1)
    assert not locks.is_held(path)
    (lock := locks.Lock(path)).acquire(0.1)
    assert locks.is_held(path)
    lock.release()


@pytest.mark.parametrize(
    ("own", "contents"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "50000 100000",
                "job/step/cpu.max": "max 100000",
                "job/memory.max": "5000",
                "job/memory.stat": "anon 1000\nfile 3000",
            },
        ),
        (
            "2:cpu,cpuacct:/job\n1:memory:/job",
            {
                "cpu,cpuacct/job/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "5000",
                "memory/job/memory.stat": "total_rss 1000",
            },
        ),
    ],
)
def test_the_limits_of_a_control_group(own, contents, tmp_path, monkeypatch):
    for name, text in (contents | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.delenv("KOHLAB_THREADS", raising=False)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    for name, value in (
        ("_GROUPS", tmp_path),
        ("_OWN_GROUPS", tmp_path / "own"),
        ("_quota", machine._quota.__wrapped__),
    ):
        monkeypatch.setattr(machine, name, value)
    assert (machine.cores(), machine.free_memory()) == (1, 4000)


def test_each_simulator_imports_the_file_beside_it(tmp_path):
    for value in (1, 2):
        (folder := tmp_path / str(value)).mkdir()
        (folder / "constants_of_mine.py").write_text(f"VALUE = {value}")
        (folder / "model.py").write_text("from constants_of_mine import VALUE\nf = lambda: VALUE")
        assert load_function(f"{folder}/model.py:f")() == value


def test_a_file_that_is_busy_is_tried_again(monkeypatch):
    monkeypatch.setattr(files, "_TRIES", 3)
    answers = [PermissionError(), PermissionError()]

    def read():
        if answers:
            raise answers.pop()
        return "whole"

    assert files.patiently(read) == "whole"


def test_a_folder_whose_name_is_not_utf_8(tmp_path):
    run = kohlab.fit(line(on_a_line()), tmp_path / os.fsdecode(b"caf\xe9"), method="map")
    assert run.name == "caf\ufffd" and len(run.predict(on_a_line())) == 12 and str(run).encode()
    assert account.command(run).encode()


def test_a_library_that_does_not_fit_in_memory():
    error = ImportError("libtensorflow_cc.so.2: failed to map segment from shared object")
    assert "out of memory" in str(explained(error)) and explained(ImportError("no x")) is None
