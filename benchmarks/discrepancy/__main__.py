"""Shaped, orthogonal and scaled discrepancies, false cautions, the spot weld, and robustness."""

import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.discrepancy import problems, spot_weld
from benchmarks.study import Record, reference_data, run_study, show

import kohlab
from kohlab.runs.summary import Summary

DRAWS, SOUND = 20, 100
CAUTIONS = {
    "misses": "The simulator misses",
    "scatter": "The scatter of",
    "unlearnt": "taught nothing",
    "widened": "prior alone widens",
}


def fitted(problem: object, **settings: object) -> Summary:
    with tempfile.TemporaryDirectory() as folder:
        return kohlab.fit(problem, Path(folder, "run"), **settings).summary()


def recovery(known: problems.Known) -> Record:
    summary, record = fitted(known.problem), {}
    for name, truth in known.truth.items():
        found = summary["parameters"][name]
        record |= {
            f"{name}_pull": abs(found["mean"] - truth) / found["sd"],
            f"{name}_sd": found["sd"] / abs(truth),
            f"{name}_in_90": bool(found["q05"] < truth < found["q95"]),
        }
    reasons = " ".join(summary["verdict"]["reasons"])
    told = {key: words in reasons for key, words in CAUTIONS.items()}
    level = summary["verdict"]["level"]
    return record | told | {"good": level == "good", "reasons": reasons * (level != "good")}


def measure(study: str, name: str, number: int) -> Record:
    if study == "recovery":
        make = {"unshaped": lambda seed: problems.dragged_ball(seed, None)}
        return recovery((make.get(name) or getattr(problems, name))(number))
    if study == "narrowing":
        g = fitted(problems.ball_drop(number), discrepancy=name)["parameters"]["g"]
        return {"mean": g["mean"], "sd": g["sd"]}
    if study == "robustness":
        with tempfile.TemporaryDirectory() as folder:
            run, began = kohlab.fit(name, Path(folder, "run")), time.perf_counter()
            rows = kohlab.robustness(run).variations.drop_duplicates("number")
        return {"seconds": time.perf_counter() - began, **rows["how"][1:].value_counts()}
    folder = reference_data() / "spot_weld"
    emulator = spot_weld.EMULATOR if "emulator" in name else {}
    problem = kohlab.load_problem(folder).with_each_observable(**emulator)
    problem = spot_weld.under_saves_priors(folder, **emulator) if "priors" in name else problem
    with tempfile.TemporaryDirectory() as scratch:
        draws = kohlab.fit(problem, Path(scratch, "run")).table("draws")["tuning"]
    return {
        "mean": draws.mean(),
        "sd": draws.std(),
        "below_3": np.mean(draws < 3),
        "above_6": np.mean(draws > 6),
    }


def main() -> None:
    counts = {
        "dragged_ball": DRAWS,
        "unshaped": DRAWS // 4,
        "truncated_series": 4 * DRAWS,
        "sound": SOUND,
    }
    cells = [("narrowing", k, n) for k in ("gp", "orthogonal", "scaled") for n in (30, 120, 480)]
    cells += [("recovery", name, n) for name, count in counts.items() for n in range(count)]
    choices = "default", "priors", "emulator", "priors and emulator"
    cells += [("spot_weld", name, 0) for name in choices if reference_data()]
    cells += [("robustness", "beta-decay", 0)]
    table = run_study("discrepancy", cells, measure, __doc__)
    repeated = table["cell"].str[0] == "recovery"
    show(table[~repeated])
    for name, rows in table[repeated].groupby(table["cell"].str[1]):
        figures = rows.drop(columns=["cell", "reasons"]).dropna(axis=1).astype(float)
        print(name, len(rows), figures.agg(["mean", "max"]).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
