import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kohlab
from kohlab.figures import emulator
from kohlab.publish import account
from kohlab.runs.files import FORMAT_VERSION

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("kind", ["scattered", "campaign"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_run_opens_and_predicts_the_same(version, kind):
    run = kohlab.Run(SAVED / f"format-{version}-{kind}")
    expected = pd.read_csv(run.folder.with_suffix(".csv"))
    assert run.summary()["status"] == "converged"
    assert run.parameters.loc["a", "mean"] == pytest.approx(run.posterior()["posterior/a"].mean())
    assert len(run.table("predictions")) == 8
    # Loose enough for a release that mixes another number of the draws.
    predicted = run.predict(expected[["x"]])[expected.columns]
    pd.testing.assert_frame_equal(predicted, expected, rtol=0, atol=0.004)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_only_a_campaign_of_the_first_release_asks_to_be_refitted(version):
    campaign, scattered = (
        kohlab.Run(SAVED / f"format-{version}-{k}") for k in ("campaign", "scattered")
    )
    assert ("should be refitted" in str(campaign)) == (version == 1)
    assert ("should be refitted" in campaign.parameters["cautions"].iloc[0]) == (version == 1)
    assert "refit" not in str(scattered)


def test_a_campaign_of_the_first_release_that_was_cut_short_is_fitted_afresh(tmp_path):
    folder = shutil.copytree(SAVED / "format-1-campaign", tmp_path / "run")
    progress = json.loads((folder / "progress.json").read_text())
    (folder / "progress.json").write_text(json.dumps(progress | {"state": "stopped"}))
    np.savez(folder / "state" / "checkpoint.npz", of_another_posterior=np.zeros(3))
    run = kohlab.resume(folder)
    assert run.info["format_version"] == FORMAT_VERSION and "refit" not in str(run)
    assert "y.emulator_error_scale" in run.summary()["hyperparameters"]


@pytest.mark.parametrize(("saved", "method"), [("hmc", "mcmc"), ("vi", "vi")])
def test_a_stopped_run_of_the_first_release_goes_on_under_its_right_name(tmp_path, saved, method):
    run = kohlab.Run(shutil.copytree(SAVED / f"format-1-stopped-{saved}", tmp_path / "run"))
    assert run.summary()["method"] == method and run.summary()["status"] == "not_converged"
    stages = set()
    kohlab.resume(run, on_progress=lambda progress: stages.add(progress.stage))
    assert not stages & {"Searching for modes", "Warming up", "Climbing the ELBO"}
    run = kohlab.Run(run.folder)
    assert run.summary()["status"] == "converged"
    assert run.summary()["method"] == run.problem.fit.method == method
    assert ("--method=mcmc" in account.command(run)) == (saved == "hmc")


def test_a_campaign_of_the_first_release_pairs_its_points_with_the_measurements():
    run = kohlab.Run(SAVED / "format-1-campaign")
    check = run.table("emulator_check")
    assert check["point_number"].nunique() == 8
    assert check.loc[check["point"] == "x = 1", "reported_error"].eq(0.03).all()
    drawn = emulator.errors_by_point(check, run.dataset.observables["y"].observations, "y")
    assert [len(layer) for layer in drawn] == [8, 8]
