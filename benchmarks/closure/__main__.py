"""Closure fits by the default method: do 90% intervals hold the truth, and how narrow are they?

Each problem is a fresh campaign of one of ten deterministic simulators, with measurements that the
same simulator made. `release_0.1.csv` holds what that release gave on the first 20 of each.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.closure import development, held_back
from benchmarks.closure.problems import draw_case
from benchmarks.study import Record, run_study, show

import kohlab

PROBLEMS = 30  # of each simulator
MOST_SECONDS = 60.0
GROUPS = {"development": development.SIMULATORS, "held_back": held_back.SIMULATORS}
RELEASED = Path(__file__).with_name("release_0.1.csv")


def measure(group: str, name: str, number: int) -> Record:
    (simulator,) = (each for each in GROUPS[group] if each.name == name)
    case = draw_case(simulator, number)
    with tempfile.TemporaryDirectory() as folder:
        summary = kohlab.fit(case.problem, Path(folder, "run"), max_seconds=MOST_SECONDS).summary()
    found, truth = pd.DataFrame(summary["parameters"]).T.astype(float), pd.Series(case.truth)
    return case.sizes | {
        "group": group,
        "simulator": name,
        "number": number,
        "converged": summary["status"] == "converged",
        "good": summary["verdict"]["level"] == "good",
        "parameters": len(truth),
        "covered": int(truth.between(found["q05"], found["q95"]).sum()),
        "worst_pull": ((found["mean"] - truth) / found["sd"]).abs().max(),
        "log_sd": np.log(found["sd"]).mean(),
    }


def figures(fits: pd.DataFrame) -> pd.Series:
    both = fits.dropna(subset="log_sd_0.1")
    return pd.Series(
        {
            "fits": len(fits),
            "converged": fits["converged"].sum(),
            "coverage_90": fits["covered"].sum() / fits["parameters"].sum(),
            "good": fits["good"].sum(),
            "worst_good_pull": fits.loc[fits["good"], "worst_pull"].max(),
            "over_4_sd": (fits["worst_pull"] > 4).sum(),
            "sd_ratio": np.exp((both["log_sd"] - both["log_sd_0.1"]).mean()),
            "coverage_0.1": both["covered_0.1"].sum() / both["parameters"].sum(),
            "good_over_4_sd_0.1": (both["good_0.1"] & (both["worst_pull_0.1"] > 4)).sum(),
        }
    )


def main() -> None:
    cells = [
        (group, simulator.name, number)
        for number in range(PROBLEMS)
        for group, simulators in GROUPS.items()
        for simulator in simulators
    ]
    fits = run_study("closure", cells, measure, __doc__).merge(
        pd.read_csv(RELEASED), how="left", on=["simulator", "number"], suffixes=("", "_0.1")
    )
    for key in (fits["simulator"], fits["group"], pd.Series("all", fits.index, name="all")):
        show(fits.groupby(key, sort=False)[list(fits)].apply(figures).reset_index())


if __name__ == "__main__":
    main()
