"""However a fit is cut short, resuming it gives the draws of one that was not."""

import multiprocessing
import signal
import time

import numpy as np
import pytest

import kohlab
from kohlab.fitting import bayesian, execute, monitor
from kohlab.runs import files
from kohlab.runs.writer import create_run
from runs.small import (
    assert_same_draws,
    contents,
    start,
    wait_until,
    write_problem,
    write_simulator,
)


def queued(path, folder, **settings):
    return create_run(kohlab.load_problem(path).with_settings(**settings), folder)


def is_sampling(progress):
    return progress.stage.split()[0] in ("Warming", "Sampling", "Climbing", "Checking")


def test_another_seed_gives_other_draws(tmp_path):
    path = write_problem(tmp_path)
    one, same, other = (
        kohlab.fit(path, tmp_path / str(number), method="map", seed=seed)
        for number, seed in enumerate([4, 4, 5])
    )
    assert_same_draws(one, same)
    assert not one.posterior().identical(other.posterior())


@pytest.mark.parametrize("ending", ["stop", pytest.param("interrupt", marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", ["mcmc", "vi"])
def test_a_fit_cut_short_again_and_again(tmp_path, monkeypatch, method, ending):
    monkeypatch.setattr(monitor, "_TICK_SECONDS", 0.0)
    monkeypatch.setattr(bayesian, "_CHECKPOINT_SECONDS", 0.0)
    path = write_problem(tmp_path, "scattered")
    reports = []
    whole = kohlab.fit(path, tmp_path / "whole", method=method, on_progress=reports.append)
    sampling = list(filter(is_sampling, reports))
    run = queued(path, tmp_path / "cut", method=method)

    for share in np.random.default_rng(0).uniform(0.1, 0.3, 3):
        left = [share * len(sampling)]

        def cut(progress, left=left):
            left[0] -= is_sampling(progress)
            if left[0] < 0:
                left[0] = np.inf
                if ending == "interrupt":
                    raise KeyboardInterrupt
                run.request_stop()

        if ending == "stop":
            execute(run, on_progress=cut)
            assert run.progress().state == "stopped"
            assert run.summary()["status"] in ("not_converged", "stopped")
        else:
            with pytest.raises(KeyboardInterrupt, match=r"kohlab.resume"):
                execute(run, on_progress=cut)
            assert run.summary()["status"] == "interrupted"

    assert ending == "interrupt" or run.arrays("checkpoint")["steps"] > 0
    first_frame = run.table("replay_draws")["seconds"].min()
    assert_same_draws(kohlab.resume(run), whole)
    assert run.table("replay_draws")["seconds"].min() == first_frame
    assert contents(run.folder).keys() == contents(whole.folder).keys()


@pytest.mark.slow
def test_kills_at_random_moments(tmp_path):
    # Forked from a process that has done the imports, so that every kill lands in the fit.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["kohlab.api", "h5netcdf", "pyarrow.parquet"])
    path = write_problem(tmp_path, "scattered")

    def launch(name):
        run = queued(path, tmp_path / name, method="map")
        process = context.Process(target=execute, args=(run,))
        process.start()
        wait_until(lambda: run.progress().state != "queued")
        return run, process

    whole, process = launch("whole")
    process.join()
    states = []
    for number, share in enumerate(np.random.default_rng(0).uniform(size=16)):
        run, process = launch(str(number))
        time.sleep(share * whole.progress().seconds)
        process.kill()
        process.join()
        states.append(run.progress().state)
        assert_same_draws(kohlab.resume(run) if run.resumable else run, whole)
        assert files.leftovers(run.folder) == []
    assert "interrupted" in states
    assert set(states) <= {"interrupted", "finished"}


# Checkpoints come at every step, and after the first the fit crawls for as long as `slow` exists.
CRAWLS = """here = Path(__file__).parent
    if (here / "slow").exists():
        from kohlab.fitting import bayesian
        bayesian._CHECKPOINT_SECONDS = 0.0
        time.sleep(0.004 * (here / "run/state/checkpoint.npz").exists())
    return a * x"""


def test_the_command_killed_then_stopped_then_resumed(tmp_path):
    path, folder = (
        write_simulator(tmp_path, CRAWLS, '[fit]\ndiscrepancy = "none"'),
        tmp_path / "run",
    )
    whole = kohlab.fit(path, tmp_path / "whole")
    (tmp_path / "slow").touch()

    with start("fit", path, "--out", folder) as process:
        wait_until(files.arrays_path(folder, "checkpoint").exists)
        process.kill()
    run = kohlab.Run(folder)
    assert run.summary()["status"] == "interrupted"

    killed_at = run.progress().seconds
    with start("resume", folder, "--problem", path) as process:
        # For a moment after the new process has the lock, the progress is still the old one's.
        wait_until(lambda: (now := run.progress()).seconds > killed_at and is_sampling(now))
        process.send_signal(signal.SIGINT)
        output, messages = process.communicate()
    assert process.returncode == 3
    assert "not_converged" in output
    assert "kohlab resume" in messages
    # Nothing but stages and advice: TensorFlow has said nothing.
    strays = [line for line in messages.splitlines() if line and "% " not in line[:5]]
    assert [line.split()[0] for line in strays] == ["Stopping,", "To"]
    assert run.progress().state == "stopped"
    assert run.posterior()["posterior"].to_dataset().to_dataarray().notnull().all()

    (tmp_path / "slow").unlink()
    assert_same_draws(kohlab.resume(folder, problem=path), whole)
    assert run.posterior()["sample_stats/diverging"].dtype == bool


def test_out_of_time_then_resumed(tmp_path):
    path = write_problem(tmp_path)
    run = kohlab.fit(path, tmp_path / "run", max_seconds=0.01, min_ess=1_000_000)
    assert run.summary()["status"] == "not_converged"
    assert "not_converged" in str(run)
    assert list(run.parameters["status"]) == ["not_converged"]
    assert run.resumable
