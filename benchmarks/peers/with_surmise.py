"""surmise's entry: its own model (PCGPwM, reported errors only, no discrepancy) by PTLMC."""

import numpy as np
import surmise
from benchmarks.peers.measures import (
    Clock,
    Job,
    Record,
    ensemble_ess,
    least_ess,
    peak_megabytes,
    summarise,
)
from surmise.calibrationmethods import directbayeswoodbury

__all__ = ["run"]

CHAINS, TEMPERATURES, HOTTEST = 12, 4, 4.0


def run(job: Job) -> Record:
    model, (design, outputs, observed, errors) = job.load("model"), job.load("tables")
    rng, ensemble = np.random.default_rng(job.seed), CHAINS + TEMPERATURES
    surmise.set_RNG(rng)
    points, calls = np.arange(len(observed), dtype=float)[:, None], []

    class Prior:
        @staticmethod
        def lpdf(theta: np.ndarray) -> np.ndarray:
            if len(theta := np.atleast_2d(theta)) == ensemble:
                calls.append(clock())
            inside = ((theta >= model.low) & (theta <= model.high)).all(1, keepdims=True)
            return np.where(inside, 0.0, -np.inf)

        @staticmethod
        def lpdf_grad(theta: np.ndarray) -> np.ndarray:
            return np.zeros_like(theta)

        @staticmethod
        def rnd(count: int) -> np.ndarray:
            return rng.uniform(model.low, model.high, (count, len(model.names)))

    clock = Clock()
    emulator = surmise.emulator(x=points, theta=design, f=outputs.T, method="PCGPwM")
    emulator_seconds = clock()
    with clock.paused():
        # It cannot be interrupted, so the length of its chains is set beforehand.
        given = {"yvar": errors**2, "cov_diagnosis": directbayeswoodbury.new_cov_diagnosis()}
        timer = Clock()
        for _ in range(3):
            directbayeswoodbury.loglik_grad(given, emulator, design[:ensemble], observed, points)
        affordable = (job.cap - emulator_seconds) / (1.5 * timer() / 3)
    length = int(np.clip(affordable, 300, 600))
    calibrator = surmise.calibrator(
        emu=emulator,
        y=observed,
        x=points,
        thetaprior=Prior,
        yvar=errors**2,
        method="directbayeswoodbury",
        args={
            "sampler": "PTLMC",
            "theta0": None,
            "nSamples": CHAINS * length,
            "nChains": CHAINS,
            "samplesPerChain": length,
            "nTemperatures": TEMPERATURES,
            "maxTemperature": HOTTEST,
            "verbose": False,
        },
    )
    draws = calibrator.info["thetarnd"].reshape(CHAINS, length, -1)
    warmup = (length + 1) // 2
    return summarise(draws) | {
        "seconds": calls[-1],  # which leaves out its last pass over the draws
        "setup_seconds": calls[-length - warmup],
        "emulator_seconds": emulator_seconds,
        "chains": CHAINS,
        "gradients": ensemble * (length + warmup),
        "warmup_gradients": ensemble * warmup,
        "megabytes": peak_megabytes(),
        "ess": ensemble_ess(draws),
        "apparent_ess": least_ess(draws),
    }
