"""Each rule of the search and the samplers, on a problem that needs it: with it, and without.

A rule is switched off through its constant. Seconds are of the processor, and include the search.
"""

import time
from contextlib import nullcontext
from functools import cache
from unittest import mock

import numpy as np
from benchmarks.hard.answers import saved
from benchmarks.hard.problems import NAMES, hard
from benchmarks.peers.rows import ROWS
from benchmarks.study import Record, run_study, show

import kohlab
from kohlab.fitting import warm_up

SEEDS, SECONDS = 2, 40
# The constant, the value that switches the rule off, the problem and the method.
RULES = {
    "wide search": ("model.starts.worth_exploring", lambda _: False, "period-long", "map"),
    "outposts": ("model.starts._PERTURBED", 0, "rosenbrock", "mcmc"),
    "flow": ("inference.adaptation._MOST_FLOW_DIMENSIONS", 0, "line-1e-3", "mcmc"),
    "reaching": ("inference.adaptation._REACHES", 0, "rosenbrock", "mcmc"),
    "scouts": ("inference.mcmc._SCOUTED", 0, "cubic-1e-2", "mcmc"),
    "long tails": ("inference.diagnostics._TAIL_FACTORS", (0.5, 0.5), "cubic-1e-2", "mcmc"),
    "warming up again": ("inference.mcmc._CRAWLING", 0, "jetscape_raa", "mcmc"),
    "surrogate": ("inference.adaptation._MOST_SURROGATE_ERROR", 0, "beta-decay-M", "mcmc"),
    "flow's coordinates": ("inference.adaptation._FLOW_TRUSTED", 2, "ball-drop", "hmc"),
    "half a turn": ("inference.mcmc._TURN", 1e3, "Chwirut2", "hmc"),
}


@cache
def fitted(name: str, method: str, seed: int, rule: str | None) -> Record:
    began, error = time.process_time(), np.nan
    with mock.patch(f"kohlab.{RULES[rule][0]}", RULES[rule][1]) if rule else nullcontext():
        problem = hard(name).problem if name in NAMES else ROWS[name].problem()
        own = {} if name in NAMES else {"scheme": ROWS[name].scheme}
        outcome = kohlab.Model(problem, method=method, seed=seed, max_seconds=SECONDS, **own).fit()
    if name in NAMES:
        draws, exact = (
            np.array([outcome.draws[key].ravel() for key in hard(name).boxes]),
            saved()[name],
        )
        gaps = [draws.mean(1) - exact["means"], draws.std(1) - exact["sds"]]
        error = np.abs(np.divide(gaps, exact["sds"])).max()
    return {"seconds": time.process_time() - began, "converged": outcome.converged, "error": error}


def measure(rule: str, state: str, seed: int) -> Record:
    name, method = RULES[rule][2:]
    about = {"rule": rule, "problem": f"{name} by {method}", "state": state}
    return about | fitted(name, method, seed, rule if state == "off" else None)


def main() -> None:
    warm_up()
    cells = [
        (rule, state, seed)
        for rule, (_, _, name, _) in RULES.items()
        if name in NAMES or not ROWS[name].skipped
        for state in ("on", "off")
        for seed in range(SEEDS)
    ]
    groups = run_study("rules", cells, measure, __doc__).groupby(
        ["rule", "problem", "state"], sort=False
    )
    show(groups.agg({"seconds": "mean", "converged": "sum", "error": "max"}).reset_index())


if __name__ == "__main__":
    main()
