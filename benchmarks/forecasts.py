"""`kohlab.measure_next` against refits, each with an outcome that the first fit predicts."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.study import Record, run_study, show

import kohlab
from kohlab.tables import read_table

OUTCOMES = 6
# The example, what is measured, and what is to be narrowed.
STUDIES = {"dragged-ball": ("acceleration", "g"), "beta-decay": ("half_life", None)}
FOLDER = tempfile.TemporaryDirectory()


@cache
def first_fit(name: str) -> tuple[kohlab.Run, pd.DataFrame]:
    run, (observable, target) = kohlab.fit(name, Path(FOLDER.name, name)), STUDIES[name]
    return run, kohlab.measure_next(run, observable=observable, target=target)


def measure(name: str, rank: str, outcome: int) -> Record:
    (run, ranked), observable = first_fit(name), STUDIES[name][0]
    candidate = ranked.iloc[[0 if rank == "best" else -1]]
    problem, (target,) = run.problem.model_copy(deep=True), candidate["target"]
    own, rng = problem.observables[observable], np.random.default_rng(outcome)
    drawn = run.predict_draws(candidate[own.inputs], observable, draws=OUTCOMES, scatter=True)
    value = drawn[f"draw_{outcome + 1}"].item()
    error = candidate["error"].item()
    error *= value / candidate["expected"].item() if own.transform == "log10" else 1
    new = candidate[own.inputs].assign(**{own.output: rng.normal(value, error), own.error: error})
    own.observations = pd.concat([read_table(own.observations).frame, new], ignore_index=True)
    refit = kohlab.fit(problem, Path(FOLDER.name, f"{name}-{rank}-{outcome}"))
    before, after = (fit.parameters.loc[target, "sd"] for fit in (run, refit))
    about = {"example": name, "candidate": rank, "target": target}
    return about | {"forecast": candidate["sd_ratio"].item(), "refits": after / before}


def main() -> None:
    cells = [(n, rank, i) for n in STUDIES for rank in ("best", "worst") for i in range(OUTCOMES)]
    table = run_study("forecasts", cells, measure, __doc__)
    groups = table.groupby(["example", "candidate", "target"], sort=False)[["forecast", "refits"]]
    show(groups.agg(lambda ratios: np.sqrt(np.mean(ratios**2))).reset_index())


if __name__ == "__main__":
    main()
