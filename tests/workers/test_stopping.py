"""Stop is heard at the very end of a fit, too."""

import pytest

import kohlab
from kohlab.fitting import execute, monitor, predicting
from kohlab.runs.writer import create_run
from runs.small import assert_same_draws, write_problem


@pytest.mark.parametrize("method", ["mcmc", "map"])
@pytest.mark.parametrize("seconds_to_spare", [0.1, 0.0])
def test_a_fit_stopped_while_predicting_keeps_its_draws_and_resumes_to_the_whole_result(
    tmp_path, monkeypatch, method, seconds_to_spare
):
    monkeypatch.setattr(monitor, "_TICK_SECONDS", 0.0)
    monkeypatch.setattr(predicting, "_SECONDS_AFTER_STOP", seconds_to_spare)
    problem = kohlab.load_problem(write_problem(tmp_path)).with_settings(method=method)
    whole, run = kohlab.fit(problem, tmp_path / "whole"), create_run(problem, tmp_path / "cut")

    execute(run, on_progress=lambda now: now.stage == "Predicting" and run.request_stop())
    assert run.progress().state == "stopped"
    assert run.posterior()["posterior"].identical(whole.posterior()["posterior"])
    assert "from a few draws" in run.summary()["notes"][-1]
    assert not run.table("predictions").equals(whole.table("predictions"))

    assert_same_draws(kohlab.resume(run), whole)
    assert run.summary()["notes"] == whole.summary()["notes"]
