"""The spot weld under the priors of the R package SAVE (Palomo, Paulo and García-Donato 2015).

SAVE fits a Gaussian process with a nugget to the misses at tuning = 4, by maximum likelihood. It
fixes δ's lengths there, and gives both precisions exponential priors with the estimates as means.
"""

from pathlib import Path

import numpy as np
from scipy import optimize

import kohlab
from kohlab.analysis.what_if import WhatIf
from kohlab.problem.schema import Problem

_BEST_GUESS, _STARTS = 4.0, 30
# The nearest that kohlab has to SAVE's emulator, a product of power exponentials.
EMULATOR = {"kernel": "squared_exponential", "kernel_form": "product", "mean": "constant"}


def under_saves_priors(folder: Path, **emulator: str) -> Problem:
    problem = kohlab.load_problem(folder).with_each_observable(**emulator)
    run = kohlab.fit(problem, method="map")
    table, inputs = (
        WhatIf(run)({"tuning": _BEST_GUESS}),
        run.dataset.observables["diameter"].observations.inputs,
    )
    misses, x = (table["observed"] - table["simulator"]).to_numpy(), inputs.to_numpy()

    def deviance(logs: np.ndarray) -> float:
        *lengths, sd, noise = np.exp(logs)
        squares = (((x[:, None] - x) / lengths) ** 2).sum(2)
        covariance = sd**2 * np.exp(-squares / 2) + noise**2 * np.eye(len(x))
        weights = np.linalg.solve(covariance, np.ones(len(x)))
        centred = misses - weights @ misses / weights.sum()
        return centred @ np.linalg.solve(covariance, centred) + np.linalg.slogdet(covariance)[1]

    # DiceKriging, which SAVE calls, keeps each length below twice its input's range.
    highs = np.log([*2 * np.ptp(x, axis=0), 3, 3])
    starts = highs - np.random.default_rng(0).uniform(0, 3, (_STARTS, len(highs)))
    bounds = np.c_[highs - 7, highs]
    best = min((optimize.minimize(deviance, s, bounds=bounds) for s in starts), key=lambda r: r.fun)
    *lengths, sd, noise = np.exp(best.x)
    priors = {
        "discrepancy_length": {k: {"fixed": own} for k, own in zip(inputs, lengths, strict=True)},
        "discrepancy_sd": {"prior": "gamma_precision", "shape": 1, "rate": sd**2},
        "noise_sd": {"prior": "gamma_precision", "shape": 1, "rate": noise**2},
    }
    own = dict(problem.observables["diameter"]) | {"priors": priors}
    own |= {"discrepancy_kernel": "squared_exponential"}
    return Problem(parameters=problem.parameters, observables={"diameter": own})
