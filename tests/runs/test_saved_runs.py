from pathlib import Path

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
