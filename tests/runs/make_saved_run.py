"""Save small runs in the present format, with what they predict.

Run this when the format version rises, and keep the older folders: they show that old runs open.

    PYTHONPATH=tests python tests/runs/make_saved_run.py
"""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

import kohlab
from kohlab.runs.files import FORMAT_VERSION
from runs.small import write_problem

SAVED = Path(__file__).with_name("saved")


def main():
    for kind in ("scattered", "campaign"):
        folder = SAVED / f"format-{FORMAT_VERSION}-{kind}"
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            run = kohlab.fit(write_problem(Path(scratch), kind), folder, method="map")
        # Only the page reads these, and they are most of the bytes.
        for path in [*folder.glob("results/replay_*"), *folder.glob("*.lock")]:
            path.unlink()
        predicted = run.predict(pd.DataFrame({"x": [0.0, 0.35, 0.9]}))
        predicted.to_csv(folder.with_suffix(".csv"), index=False)


if __name__ == "__main__":
    main()
