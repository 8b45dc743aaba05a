import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kohlab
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
